"""This module applies a catalog and rolls one back, so that nobody's change is lost unnoticed.

Kafka cannot write a record on a condition. So the ledger decides the order of catalogs, and the
topic follows it: a catalog is first recorded in the history, and then published.
"""

from collections.abc import Sequence

from shunter.bus.interface import Bus
from shunter.catalog import checks
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode
from shunter.core.message import Message
from shunter.errors import Refused, ShunterError
from shunter.ledger import catalog_history
from shunter.ledger.catalog_history import Applied
from shunter.ledger.store import Ledger
from shunter.operations.status import catalog_in_force
from shunter.server.startup import prepare_for
from shunter.server.upgrade import finish_for

NONE = "none"
"""In place of a version, this says that no catalog is in force."""


async def history(bus: Bus, ledger: Ledger) -> tuple[list[Applied], Catalog | None]:
    """Return the catalogs that have been applied, the oldest first, and the one in force."""
    recorded, in_force = await catalog_history.entries(ledger), await catalog_in_force(bus)
    return catalog_history.with_current(recorded, in_force), in_force


async def apply(
    bus: Bus, ledger: Ledger, catalog: Catalog, *, by: str, if_version: str | None = None
) -> None:
    """Put a catalog in force. Raise `Refused` if that would replace another than `if_version`."""
    await bus.ensure([topics.CATALOG])
    number = None
    while number is None:
        # The ledger is read first, so the topic has whatever it says is published.
        seen, in_force = await catalog_history.entries(ledger), await catalog_in_force(bus)
        known = catalog_history.with_current(seen, in_force)
        is_repeat = bool(known) and known[-1].version == catalog.version
        if not is_repeat:
            _refuse_unless(if_version, known)
        await prepare_for(bus, catalog)
        await finish_for(bus, ledger, ledger.database.clock, catalog)
        if is_repeat and known == seen:
            number = seen[-1].number
        else:
            number = await catalog_history.append(ledger, seen, in_force, catalog, by)
    while True:
        try:
            await bus.publish([Message.of(catalog)])
        except ShunterError as error:
            unsure = f"The catalog {catalog.version} may not be in force. Apply it again."
            raise ShunterError(f"{error}\n{unsure}") from None
        await catalog_history.mark_published(ledger, number)
        # A later catalog may have reached the topic before this one, and has to end up last.
        last = (await catalog_history.entries(ledger))[-1]
        if last.number == number:
            return
        number, catalog = last.number, await _catalog_of(ledger, last)


async def roll_back(
    bus: Bus, ledger: Ledger, to: str | None, *, by: str, if_version: str | None = None
) -> Catalog:
    """Apply an earlier catalog again, by default the last before the one in force. Return it."""
    known, in_force = await history(bus, ledger)
    if to is not None:
        catalog = await earlier(ledger, known, in_force, to)
    else:
        others = [e for e in known if e.published and in_force and e.version != in_force.version]
        if not others:
            raise Refused("The history has no earlier catalog. See: shunter catalog history")
        # "The one before" means something else once somebody has applied another.
        catalog, if_version = await _catalog_of(ledger, others[-1]), if_version or known[-1].version
    await apply(bus, ledger, catalog, by=by, if_version=if_version)
    return catalog


async def earlier(
    ledger: Ledger, known: Sequence[Applied], in_force: Catalog | None, name: str
) -> Catalog:
    """Return the catalog of the history that has this number or version."""
    found = [entry for entry in known if name in (str(entry.number), entry.version)]
    if not found:
        raise Refused(f"The history has no catalog {name}. See: shunter catalog history")
    if in_force and in_force.version == found[-1].version:
        return in_force
    return await _catalog_of(ledger, found[-1])


def _refuse_unless(expected: str | None, known: Sequence[Applied]) -> None:
    last = known[-1] if known else None
    if expected in (None, last.version if last else NONE):
        return
    if last is None:
        raise Refused(f"No catalog is in force, so {expected} is not. Check --kafka and --prefix.")
    who = f", which {last.by} applied at {last.at:%F %T} UTC" if last.at else ""
    if not last.published:
        who += " and has not finished publishing"
    raise Refused(
        f"Nothing was applied: the latest catalog is not {expected} but {last.version}{who}. "
        "Take in that change, see shunter catalog diff, and give the new version."
    )


async def _catalog_of(ledger: Ledger, entry: Applied) -> Catalog:
    """Return a stored catalog, unless the services would refuse it today."""
    try:
        catalog = decode(Catalog, await catalog_history.stored(ledger, entry.number))
        if errors := [problem for problem in checks.problems(catalog) if problem.error]:
            raise Unreadable("invalid", errors[0].message)
    except Unreadable as error:
        raise Refused(f"The catalog {entry.version} cannot be used any more: {error}") from None
    return catalog
