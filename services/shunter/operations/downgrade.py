"""This module opens the ledger to the last release again, if nothing new is in use.

It drops nothing. That release ignores the new tables and columns, and the next upgrade needs them
to agree with the journal.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import eq

from sqlalchemy import func, literal, select, tuple_

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, parse
from shunter.contracts.policy import Policy
from shunter.core import last_release
from shunter.core.last_release_models import TABLES, VALUES
from shunter.core.ledger_entry import Entry, Key
from shunter.errors import ShunterError
from shunter.ledger import expiry, purge
from shunter.ledger.column_rewrites import rewrite
from shunter.ledger.compression import MARKER, MaybeCompressed
from shunter.ledger.paging import pages
from shunter.ledger.revisions import TablesBusy
from shunter.ledger.store import Ledger
from shunter.ledger.tables import (
    branches,
    events,
    metadata,
    once_keys,
    outbox,
    purged_events,
    requests,
    signals,
)
from shunter.operations.once_spellings import respell_lasting, respelt
from shunter.operations.status import catalog_in_force
from shunter.router.request_formats import RequestParser
from shunter.server.upgrade import is_old, listed, refuse_if_shared, running
from shunter.worker import effect_keys

# Rows in any other new table stand in the way.
_HARMLESS_TABLES = """
    sign_ins usage purged_events catalogs checkpoints replays
    rates tool_permits tenants_open tenant_spending
""".split()  # noqa: SIM905
_CHECKED_TABLES = (
    "signals",
    "files",
    "file_contents",
    "keys",
    "once_keys",
    "index_pairing",
    "history",
)


@dataclass
class Downgrade:
    bus: Bus
    ledger: Ledger
    catalog: Catalog | None
    forgets: bool
    """Whether ended requests that the last release cannot read are to be removed."""
    to_forget: list[Key] = field(default_factory=list)
    to_respell: list[Key] = field(default_factory=list)
    """These hold a `once_per` name under a spelling that the last release would not look for."""

    @property
    def policy(self) -> Policy:
        return self.catalog.policy if self.catalog else Policy()


async def downgrade(
    bus: Bus, ledger: Ledger, *, dry_run: bool, forget_ended: bool, all_prefixes: bool
) -> int:
    """Let the last release start again, or raise. Return how many ended requests are removed."""
    is_open = await ledger.database.is_upgrading()
    if not (dry_run or is_open):
        await refuse_if_shared(ledger, all_prefixes, "has stopped, and has passed a --dry-run")
    plan = Downgrade(bus, ledger, await catalog_in_force(bus), forget_ended)
    # Only these two can be new before the finish, since they may be published with no ledger.
    checks = (_catalog, _unread_requests) if is_open else _CHECKS
    if in_use := [line for check in checks async for line in check(plan)]:
        opening = f"Shunter {last_release.NAME} cannot take over, since these are in use:"
        raise ShunterError("\n  ".join([opening, *in_use]))
    if not (dry_run or is_open):
        for key in plan.to_respell:
            await ledger.claim(key, lambda entry, _: (respelt(entry, plan.catalog), None))
        if plan.catalog:
            await respell_lasting(ledger, plan.catalog)
        if kept := await purge.purge_now(ledger, plan.to_forget, plan.policy.retention.ids):
            raise ShunterError(
                f"{kept} of the ended requests cannot be removed, since the outcome of a side "
                "effect is unknown. Start this version again, and resolve them."
            )
        await _dissolve_partitions(ledger)
        await _decompress(ledger)
        await ledger.database.admit_code_since(last_release.REVISION)
    return len(plan.to_forget)


async def _dissolve_partitions(ledger: Ledger) -> None:
    try:
        await expiry.dissolve(ledger)
    except TablesBusy:
        raise ShunterError(
            "A long transaction, such as a backup, has the ledger's partitions. Run this again "
            "once it has ended."
        ) from None


async def _decompress(ledger: Ledger) -> None:
    """Store all that is compressed as plain JSON, which is what reading its column gives."""
    for column in (c for table in metadata.sorted_tables for c in table.c):
        if isinstance(column.type, MaybeCompressed):
            first = func.substr(column, 1, len(MARKER))
            await rewrite(ledger.database, column, partial(eq, first, MARKER), column)


async def _processes(plan: Downgrade) -> AsyncIterator[str]:
    clock, lease = plan.ledger.database.clock, plan.policy.lease
    if names := await running(plan.bus, clock, lease, lambda beat: not is_old(beat)):
        yield f"Processes of this version: {listed(names)}. Stop them, last of all."


async def _catalog(plan: Downgrade) -> AsyncIterator[str]:
    if plan.catalog and (keys := last_release.new_keys(plan.catalog)):
        yield f"New keys in the catalog: {listed(keys, 20)}. Apply a catalog without them."


async def _requests(plan: Downgrade) -> AsyncIterator[str]:
    """An open request must not lose what is new in it. One that has ended is only ever read."""
    users: defaultdict[tuple[bool, str], dict[Key, None]] = defaultdict(dict)
    async for key, entry, new_events in _entries(plan.ledger):
        has_ended = entry.state in ("ended", "forestalled")
        found = last_release.new_in_entry(entry)
        features = [new.feature for new in found if new.is_unreadable or not has_ended]
        for feature in features or [f"the event `{name}`" for name in new_events]:
            users[has_ended, feature][key] = None
        if not has_ended and _has_a_folded_key(entry, plan.catalog):
            users[False, "a side effect that the last release would not recognise"][key] = None
        if respelt(entry, plan.catalog).claims != entry.claims:
            plan.to_respell.append(key)
    ended: dict[Key, None] = {}
    for (has_ended, feature), keys in sorted(users.items()):
        ids = listed([request_id for _, request_id in keys])
        if not has_ended:
            yield f"Open requests with {feature}: {ids}. Let them end, or cancel them."
        elif plan.forgets:
            ended |= keys
        else:
            yield f"Ended requests with {feature}: {ids}. Give --forget-ended to remove them."
    plan.to_forget = list(ended)


def _has_a_folded_key(entry: Entry, catalog: Catalog | None) -> bool:
    """The provider knows the key, so it cannot be changed. See `worker/effect_keys.py`."""
    return any(
        claim.key != effect_keys.key_for(entry.packet, claim.tool, tool, claim.arguments, {}, ())
        for claim in entry.claims
        if catalog and (tool := catalog.tools.get(claim.tool)) and tool.distinct_by
    )


async def _entries(ledger: Ledger) -> AsyncIterator[tuple[Key, Entry, set[str]]]:
    """Yield each request's key and entry, and the types of its events that are new."""
    ours = (branches.c.request == requests.c.key) & branches.c.prefix.in_(ledger.on_either_bus)
    query = select(*requests.c["key", "tenant", "request_id"])
    query = query.where(select(branches).where(ours).exists())
    async for rows in pages(ledger.database, query, [requests.c.key], lambda _, rows: rows):
        if not (keys := [(row.tenant, row.request_id) for row in rows]):
            return
        new_events = await _new_events(ledger, keys)
        for key, entry in (await ledger.read(keys)).items():
            yield key, entry, new_events[key]


async def _new_events(ledger: Ledger, keys: list[Key]) -> defaultdict[Key, set[str]]:
    """The last release fails on a request's whole history if it cannot read one event of it."""
    theirs = tuple_(events.c.tenant, events.c.request_id).in_(keys)
    query = select(events).filter_by(prefix=ledger.prefix).where(theirs)
    found: defaultdict[Key, set[str]] = defaultdict(set)
    for row in await ledger.database.read(lambda connection: connection.execute(query).all()):
        for line in row.lines.split(b"\n"):
            with suppress(Unreadable):
                if (name := str(parse(line).get("type"))) not in VALUES["Event.type"]:
                    found[row.tenant, row.request_id].add(name)
    return found


async def _unread_requests(plan: Downgrade) -> AsyncIterator[str]:
    """The last release would run a timed request at once, and repeat a retry's side effects."""
    topic, users = topics.REQUESTS.name, defaultdict[str, list[str]](list)
    reader = await plan.bus.read(topic, from_start=True, unserved_by=topics.group("router", topic))
    try:
        async for delivery in reader.backlog():
            with suppress(Unreadable):
                request = RequestParser().read(delivery, plan.policy.ignore_fields)
                for feature in {new.feature for new in last_release.new_in(request)}:
                    users[feature].append(request.request_id or delivery.place)
    finally:
        await reader.close()
    for feature, ids in sorted(users.items()):
        yield f"Unread requests with {feature}: {listed(ids)}. Let this version's router read them."


async def _tables(plan: Downgrade) -> AsyncIterator[str]:
    allowed = {f"shunter_{name}" for name in (*TABLES, *_HARMLESS_TABLES, *_CHECKED_TABLES)}
    for name in sorted(metadata.tables.keys() - allowed):
        one = select(literal(1)).select_from(metadata.tables[name]).limit(1)
        if await plan.ledger.database.read(lambda c: c.scalar(one)):  # noqa: B023
            yield f"The table {name} has rows, which the last release would ignore."


async def _signals(plan: Downgrade) -> AsyncIterator[str]:
    ledger = plan.ledger
    kept = select(func.count()).where(
        signals.c.prefix == ledger.prefix,
        signals.c.address.is_not(None),
        signals.c.expires > ledger.database.clock().timestamp(),
    )
    if number := await ledger.database.read(lambda connection: connection.scalar(kept)):
        yield f"Signals that no request has claimed: {number:,}. Wait until they have expired."


async def _outbox(plan: Downgrade) -> AsyncIterator[str]:
    """A process that was killed may have left records here that the last release cannot read."""
    unsent = select(outbox.c.id).filter_by(prefix=plan.ledger.swept_by).limit(1)
    if await plan.ledger.database.read(lambda connection: connection.scalar(unsent)):
        yield "Records that are not published yet. Let a keeper run, and stop it with SIGTERM."


async def _encryption(plan: Downgrade) -> AsyncIterator[str]:
    if key := plan.ledger.database.keys.current:
        yield f"Encryption, with the key {key.id}. It cannot be turned off again."


async def _index_database(plan: Downgrade) -> AsyncIterator[str]:
    if await plan.ledger.index_database.refresh():
        yield "An event index in a database of its own. Run: shunter index move --back"


async def _erasures(plan: Downgrade) -> AsyncIterator[str]:
    ledger, now = plan.ledger, plan.ledger.database.clock().timestamp()
    hashed = select(once_keys.c.key).filter_by(prefix=ledger.prefix).limit(1)
    if await ledger.database.read(lambda connection: connection.scalar(hashed)):
        yield "Hashed `once_per` side effects, which it would make again. This is for good."
    # An erased request's mark lasts for `ids` from the erasure.
    lately = now + plan.policy.retention.ids - (topics.EVENTS.retention or 0)
    marks = select(purged_events.c.request).filter_by(prefix=ledger.prefix).limit(1)
    recent = marks.where(purged_events.c.changed > lately)
    if await ledger.database.read(lambda connection: connection.scalar(recent)):
        yield "An erasure, which its reindex would undo. Wait until a week has passed since."


# Each yields a line for every new thing that is in use. The line names it, and says what to do.
_CHECKS: tuple[Callable[[Downgrade], AsyncIterator[str]], ...] = (
    _processes,
    _encryption,
    _index_database,
    _catalog,
    _requests,
    _unread_requests,
    _tables,
    _signals,
    _outbox,
    _erasures,
)
