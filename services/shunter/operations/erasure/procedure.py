"""This module erases one person from the ledger.

The steps are:

1. Find all that is theirs. Refuse if a request of theirs is open, or cancel it and look again.
2. Let the outbox publish what it has of theirs, so that a caller who waits gets their result.
3. Remove it all in one transaction, which also leaves a record for the journal.
4. Delete the bytes of their files, and their events if the index has a database of its own.
5. Rewrite an SQLite file.

A crash leaves either all of step 3 done or none of it. The last two steps are made in every run, so
an erasure that was interrupted is simply run again.
"""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlalchemy import Connection

from shunter.bus.interface import Bus, History
from shunter.contracts.catalog import Catalog
from shunter.contracts.command import Command
from shunter.contracts.journal import Erased
from shunter.core.ledger_entry import Entry, Key
from shunter.core.message import Message
from shunter.core.personal_data import Obstacle
from shunter.errors import Refused
from shunter.ledger import checkpoint, lasting_claims
from shunter.ledger.erasure import records, removal, search
from shunter.ledger.file_stores import StoreUnavailable
from shunter.ledger.index import removals
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.paging import PAGE
from shunter.ledger.store import Ledger
from shunter.operations.erasure.findings import Findings
from shunter.operations.erasure.models import ErasedRequest, Erasure, ErasureReport, LeftRequest
from shunter.operations.status import catalog_in_force
from shunter.system.clock import Clock

log = logging.getLogger(__name__)

CANCEL_SECONDS = 60
_POLL_SECONDS = 0.1
_OUTBOX_POLLS = 100
_SWEEP_SECONDS = 3  # An outbox row that is overdue by more than this has no keeper to publish it.
_SEARCHES = 5
_NAMED = 5  # A refusal names this many requests for each obstacle.

_WAY_OUT: dict[Obstacle, str] = {
    "open": "Still open: {}. Let them end, or have the erasure cancel them.",
    "unknown_effect": "With a side effect of unknown outcome: {}. Settle that with `resolve`.",
    "unreadable": "With a side effect that cannot be read from the ledger: {}. Repair its row.",
}
_NOT_ENDED = (
    "Cancelled, but still open: {}. Settle any review of theirs, and check that a keeper runs."
)
_ON_KAFKA = (
    "Kafka's topics keep their records for their own retention: by default 7 days, and 14 for dead "
    "letters."
)
_IN_POSTGRES = "PostgreSQL's files keep deleted rows until a vacuum and later writes replace them."
_OUTSIDE = (
    "Backups, exported traces, logs, and whatever agents, tools and models were sent are outside "
    "the ledger."
)


async def erase(
    bus: Bus, ledger: Ledger, erasure: Erasure, clock: Clock, by: str | None = None
) -> ErasureReport:
    """Erase a person, or raise `Refused` having erased nothing. `by` names who asks for it."""
    await ledger.database.refuse_if_upgrading("Erasing a person")
    if (await checkpoint.read(ledger)).checkpoint.behind:
        raise Refused(
            "The ledger is behind what Kafka has seen. Run `shunter ledger recover` first."
        )
    if (catalog := await catalog_in_force(bus)) is None:
        raise Refused("No catalog is in force. Check that Kafka and the prefix are the services'.")
    cancelled: set[str] = set()
    for _ in range(_SEARCHES):
        found = await Findings.of(ledger, catalog, erasure)
        if erasure.dry_run or not (obstacles := found.obstacles):
            with suppress(removal.Outdated):
                report = await _carry_out(found, catalog, erasure, clock)
                break
        elif erasure.cancel and {*obstacles.values()} == {"open"} and obstacles.keys() - cancelled:
            await _cancel(bus, ledger, {(erasure.tenant, name) for name in obstacles}, by)
            cancelled.update(obstacles)
        else:
            raise Refused(_refusal(obstacles, cancelled))
    else:
        raise Refused("Nothing was erased, since the person's requests keep changing. Try again.")
    elsewhere = [] if erasure.dry_run else await _destroy_bytes(ledger)
    elsewhere += [_ON_KAFKA] * isinstance(bus, History)
    index = ledger.index_database
    databases = (ledger.database, index.open() if index.is_apart else ledger.database)
    elsewhere += [_IN_POSTGRES] * any(each.dialect.name == "postgresql" for each in databases)
    if not erasure.dry_run:
        count, who = len(report.requests), by or "An operator"
        log.info("%s has erased %d requests of the tenant %s", who, count, erasure.tenant)
    not_reached = [*report.not_reached, *elsewhere, _OUTSIDE]
    return report.but(cancelled=len(cancelled), not_reached=not_reached)


async def _carry_out(
    found: Findings, catalog: Catalog, erasure: Erasure, clock: Clock
) -> ErasureReport:
    ledger, keys, states, unhashed = found.ledger, found.keys, found.states, 0
    if erasure.dry_run:
        async for page in lasting_claims.kept_whole(ledger, catalog):
            unhashed += sum(not found.owners.isdisjoint(owners) for *_, owners in page)
    else:
        await lasting_claims.hash_those_kept_whole(ledger, catalog, found.owners)
    receipts = [] if erasure.dry_run else await _left_in_the_outbox(ledger, keys, clock)
    on_the_bus = await records.on_the_bus(ledger, found.relation_to)
    erased = Erased(
        until=clock().timestamp() + catalog.policy.retention.ids,
        requests=sorted(states),
        quoting=found.quoting,
        signals=sorted(found.signals),
        once_keys=await search.lasting_effects(ledger, found.owners),
    )
    files, turns = await removal.count_files(ledger, states), found.turns

    def work(connection: Connection) -> None:
        removal.lock(connection, states, turns)
        records.remove_from_the_outbox(connection, ledger, receipts, keys)
        records.remove_from_the_bus(connection, on_the_bus)
        removal.remove(connection, ledger, erased, sorted(keys))
        removal.tell_the_journal(connection, ledger, erased, clock())

    if not erasure.dry_run:
        await ledger.database.write(work)
    chosen, obstacles = sorted(found.choice.chosen.items()), found.obstacles
    unread = (
        f"Records of theirs that no service has read yet: {on_the_bus.unread}. Erase again later."
    )
    return ErasureReport(
        dry_run=erasure.dry_run,
        requests=[ErasedRequest(request_id=n, why=w, obstacle=obstacles.get(n)) for n, w in chosen],
        files=files,
        signals=len(erased.signals),
        earlier_effects=len(erased.once_keys) + unhashed,
        records=len(on_the_bus.served) + len(on_the_bus.repeats),
        left=[LeftRequest(request_id=n, why=why) for n, why in sorted(found.choice.left.items())],
        not_reached=[unread] * bool(on_the_bus.unread),
    )


async def _cancel(bus: Bus, ledger: Ledger, keys: set[Key], by: str | None) -> None:
    """Cancel requests, and wait a while for each to end, or to need a person for an undo."""

    def is_closing(entry: Entry) -> bool:
        waits = (branch.packet.wait for branch in entry.waiting.values())
        return entry.state in ("open", "closing") and not any(w and w.undo for w in waits)

    commands = [Command(command="cancel", tenant=t, request_id=r, by=by) for t, r in sorted(keys)]
    await bus.publish([Message.of(command) for command in commands])
    for _ in range(int(CANCEL_SECONDS / _POLL_SECONDS)):
        some = await ledger.read(sorted(keys)[:PAGE])
        closing = {key for key, entry in some.items() if is_closing(entry)}
        if not (keys := closing | set(sorted(keys)[PAGE:])):
            return
        await asyncio.sleep(_POLL_SECONDS)


def _refusal(obstacles: dict[str, Obstacle], cancelled: Collection[str]) -> str:
    said = ["Nothing was erased."]
    for obstacle, way_out in _WAY_OUT.items():
        if ids := [name for name, each in obstacles.items() if each == obstacle]:
            more = f" and {len(ids) - _NAMED:,} more" if ids[_NAMED:] else ""
            sentence = _NOT_ENDED if obstacle == "open" and ids[0] in cancelled else way_out
            said.append(sentence.format(", ".join(ids[:_NAMED]) + more))
    return " ".join(said)


async def _left_in_the_outbox(ledger: Ledger, keys: set[Key], clock: Clock) -> list[str]:
    """Wait for the rows with these requests' records to be published, and return any that stay."""
    rows: dict[str, float | None] = {}
    for _ in range(_OUTBOX_POLLS if keys else 0):
        rows = await records.in_the_outbox(ledger, keys)
        if all(due is None or due + _SWEEP_SECONDS < clock().timestamp() for due in rows.values()):
            break
        await asyncio.sleep(_POLL_SECONDS)
    return list(rows)


async def _destroy_bytes(ledger: Ledger) -> list[str]:
    """Delete what outlasts a transaction, and say what of it could not be reached."""
    failures = []
    try:
        await removal.delete_files(ledger)
        if ledger.files.bucket is None and await removal.has_undeleted_files(ledger):
            raise StoreUnavailable("Some files are in a bucket, and SHUNTER_FILES is not set here.")
    except StoreUnavailable as error:
        failures.append(f"{error} A keeper deletes the files as soon as it can reach them.")
    try:
        await removals.catch_up(ledger)
    except IndexUnavailable as error:
        failures.append(
            f"The event index still has their events, until a keeper reaches it. {error}"
        )
    with suppress(IndexUnavailable):  # The ledger's own file comes first.
        if not await removal.compact(ledger):
            failures.append(
                "SQLite's write-ahead log is in use, and may hold the data. Erase again."
            )
    return failures


async def erase_again(ledger: Ledger, erasures: Sequence[Erased]) -> None:
    """Repeat the journal's erasures in a ledger that is being recovered.

    Nothing is refused. Each request had ended, whatever a backup says of it.
    """
    named = await search.names_of(ledger, {key for each in erasures for key in each.requests})
    keys = set(named.values())  # An index that is apart did not go back in time with the ledger.
    receipts = list(await records.in_the_outbox(ledger, keys))

    def work(connection: Connection) -> None:
        checkpoint.require_behind(connection, ledger.prefix)
        records.remove_from_the_outbox(connection, ledger, receipts, keys)
        for erased in erasures:
            removal.remove(
                connection, ledger, erased, [named[k] for k in erased.requests if k in named]
            )

    await ledger.database.write(work)
    for failure in await _destroy_bytes(ledger):
        log.warning("%s", failure)
