"""This module adds a batch of events to the index, inside the caller's transaction.

A request's summary row is locked while its events are added, and remembers which it has seen. So
a repeated event is neither stored nor counted twice, and positions have no gaps. The events of a
request that was purged or erased are counted, but not stored.

A request's summary and its events are all in one place: the tables themselves, or the partitions of
the period in which it began.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import orjson
from sqlalchemy import Connection, Table, Text, literal, literal_column, select

from shunter.contracts.codec import digest, encode
from shunter.contracts.event import Event
from shunter.core.ledger_entry import Key
from shunter.ledger import partitions, tables
from shunter.ledger.batches import Inserts, among
from shunter.ledger.database import Database
from shunter.ledger.index import usage
from shunter.ledger.index.event_rows import NewEvents, rows_for
from shunter.ledger.index.summary import Summary
from shunter.ledger.tables import purged_events, summaries
from shunter.observability import rates

log = logging.getLogger(__name__)

MINUTE, HOUR = 60, 3600
ALL = ""
"""In place of a tenant or an agent, this stands for all of them."""
EDGES = ("first", "handoff", "substitute")
REPORTS, REPORTED_SECONDS = "reports", "reported_seconds"

_MARK_BYTES = 8
_PLACE = literal_column("shunter_summaries.tableoid::regclass::text", Text)


def dropped_key(prefix: str) -> str:
    """Return the key of the row of `purged_events` that says up to when partitions were dropped."""
    return digest(prefix, "dropped")


class Writer:
    def __init__(self, database: Database, prefix: str) -> None:
        self._prefix, self._database = prefix, database
        dialect = database.dialect
        self._lock = (
            select(summaries, _PLACE if dialect.name == "postgresql" else literal(summaries.name))
            .where(summaries.c.prefix == prefix, among(dialect, summaries.c.request_id))
            .order_by(summaries.c.request_id, summaries.c.tenant)
            .with_for_update()
        )
        more = tables.counts.c.amount + literal_column("excluded.amount")
        used = {n: tables.usage.c[n] + literal_column(f"excluded.{n}") for n in usage.AMOUNTS}
        self._purged = (
            select(purged_events)
            .where(among(dialect, purged_events.c.request))
            .order_by(purged_events.c.request)
            .with_for_update()
        )
        self._dropped = select(purged_events.c.changed).filter_by(request=dropped_key(prefix))
        self._write_to = lru_cache(64)(lambda name: Inserts(dialect, **_inserts(database, name)))
        self._write = Inserts(
            dialect,
            **_inserts(database, summaries.name),
            purged=database.upsert(purged_events),
            counts=database.upsert(tables.counts, amount=more),
            usage=database.upsert(tables.usage, **used),
        )

    def add(
        self,
        connection: Connection,
        batch: Sequence[tuple[Event, bytes]],
        period: float | None,
        *,
        alone: bool,
    ) -> int:
        """Add events as `Index.add` describes, and return how many were new."""
        if alone and partitions.of(connection, summaries, self._prefix):
            partitions.keep_writers_out(connection, summaries)
        arrived: defaultdict[Key, list[tuple[Event, bytes]]] = defaultdict(list)
        for item in batch:
            arrived[item[0].tenant, item[0].request_id].append(item)
        rows = connection.execute(self._lock, {"among": [request_id for _, request_id in arrived]})
        found = {(row[2], row[1]): row for row in rows}
        known = {key: (summary_of(r[:-1]), r[-3], r[-2] or b"") for key, r in found.items()}
        purged, used = self._purged_among(connection, arrived), usage.Additions()
        # Since the summaries were locked, no partition can be dropped.
        existing = partitions.of(connection, summaries, self._prefix) if period else []
        dropped_until = (connection.scalar(self._dropped) if period or alone else 0) or 0

        def place_of(key: Key) -> str:
            if key in found:
                return str(found[key][-1])
            end = partitions.end_of(arrived[key][0][0].at.timestamp(), period) if period else 0
            name = partitions.name_of(summaries, self._prefix, end) if existing else None
            return name if name and name in existing else summaries.name

        placed: defaultdict[str, defaultdict[str, list[dict[str, Any]]]]
        placed = defaultdict(lambda: defaultdict(list))
        stored: defaultdict[str, list[NewEvents]] = defaultdict(list)
        added: list[Event] = []
        unstored: list[Event] = []
        marked: dict[Key, dict[str, Any]] = {}
        for key, items in sorted(arrived.items()):
            summary, seen, counted = known.get(key) or (Summary.begun_by(items[0][0]), b"", b"")
            lines, gone = [], purged.get(key)
            for event, value in items:
                mark = blake2b(event.id.encode(), digest_size=_MARK_BYTES).digest()
                if mark in seen or (gone and mark in gone["seen"]):
                    continue
                is_unknown = dropped_until and not (gone or key in known)
                if is_unknown and event.at.timestamp() < dropped_until:
                    continue  # It has been counted, and has gone with its partition.
                if gone and event.at.timestamp() <= gone["changed"]:
                    gone["seen"] += mark
                    gone["counted"] = used.add(event, gone["counted"] or b"")
                    marked[key] = gone
                    unstored.append(event)
                    continue
                seen += mark
                lines.append(encode(event) if b"\n" in value else value)
                added.append(event)
                counted = used.add(event, counted)
                if event.trace_id != summary.trace_id and event.at > summary.changed:
                    summary = Summary.begun_by(event)  # The id was purged, and is in use again.
                if event.trace_id == summary.trace_id:
                    summary.note(event)
            if lines:
                name = {"prefix": self._prefix, "tenant": key[0], "request_id": key[1]}
                place, row = place_of(key), name | _row(summary, seen, counted)
                placed[place]["changed" if key in known else "new"].append(row)
                stored[place].append(NewEvents(key, lines, len(seen) // _MARK_BYTES, summary.final))
        for place, new in sorted(stored.items()):
            table = _events_beside(place)
            placed[place]["stored"] = rows_for(connection, self._database, table, self._prefix, new)
        sums = {"counts": self._counts(added + unstored), "usage": used.rows(self._prefix)}
        marks = list(marked.values())
        own = placed.pop(summaries.name, defaultdict(list))
        for partition, batches in sorted(placed.items()):
            self._write_to(partition)(connection, **batches)
        self._write(connection, **own, purged=marks, **sums)
        return len(added)

    def _purged_among(self, connection: Connection, keys: Iterable[Key]) -> dict[Key, Any]:
        named = {digest(self._prefix, *key): key for key in keys}
        rows = connection.execute(self._purged, {"among": list(named)})
        columns = [str(column.name) for column in purged_events.c]  # orjson needs plain keys.
        return {named[row.request]: dict(zip(columns, row, strict=True)) for row in rows}

    def _counts(self, events: Iterable[Event]) -> list[dict[str, Any]]:
        finest: defaultdict[tuple[str, int, str, str], float] = defaultdict(float)
        for event in events:
            at = int(event.at.timestamp())
            for name, agent, amount in _counted(event):
                finest[event.tenant, at - at % MINUTE, agent, name] += amount
        sums: defaultdict[tuple[str, int, int, str, str], float] = defaultdict(float)
        for (tenant, at, agent, name), amount in finest.items():
            for width in (MINUTE, HOUR):
                for whose in (tenant, ALL):
                    for by in {agent, ALL}:
                        sums[whose, width, at - at % width, by, name] += amount
        columns = ("tenant", "width", "start", "agent", "name")
        return [
            dict(zip(columns, key, strict=True), prefix=self._prefix, amount=amount)
            for key, amount in sorted(sums.items())  # All lock in this order, so none deadlocks.
        ]


def _inserts(database: Database, name: str) -> dict[str, Any]:
    """Return the statements that write requests to `summaries` or to one of its partitions."""
    shown, events = partitions.as_table(summaries, name), _events_beside(name)
    # If two processes add one summary, one fails and starts again.
    return {"new": shown.insert(), "changed": database.upsert(shown), "stored": events.insert()}


def _events_beside(name: str) -> Table:
    """Return the table of the events whose summaries are in the table of that name."""
    return partitions.as_table(tables.events, partitions.sibling(name, summaries, tables.events))


def _counted(event: Event) -> Iterator[tuple[str, str, float]]:
    """Yield the counts that an event adds to, each as its name, its agent and the amount."""
    data = event.data
    agent = ALL if event.type == "routed" else data.get("agent", ALL)
    for name, amount in rates.amounts(event).items():
        yield name, agent, amount
    if event.type == "routed" and data.get("step") in EDGES:
        yield edge(data["step"], data["agent"]), data.get("sender", ALL), 1
    elif event.type == "reported":
        yield REPORTS, agent, 1
        yield REPORTED_SECONDS, agent, event.seconds or 0


def edge(step: str, to: str) -> str:
    """Return the name of the count of tasks that reached an agent in this way.

    The count is stored under the agent that sent them.
    """
    return f"{step}:{to}"


def _row(summary: Summary, seen: bytes, counted: bytes) -> dict[str, Any]:
    return {
        "trace_id": summary.trace_id,
        "session_id": summary.session_id,
        "text": summary.text,
        "status": summary.status,
        "reason": summary.reason,
        "intent": summary.intent,
        "agents": f" {' '.join(summary.agents)} ",
        "failed_agents": f" {' '.join(summary.failed_agents)} " if summary.failed_agents else None,
        "degraded": summary.degraded or None,
        "began": summary.earliest,
        "changed": summary.latest,
        "branches": orjson.dumps(summary.branches),
        "seen": seen,
        "counted": counted,
    }


def summary_of(row: Sequence[Any]) -> Summary:
    """Build a summary from its row, by position, since SQLAlchemy is slow to find names."""
    _, request_id, tenant, trace_id, *shown, began, changed, branches, _, _ = row
    *shown, agents, failed_agents, degraded = shown
    summary = Summary(tenant, request_id, trace_id, began, changed, *shown)
    summary.agents, summary.failed_agents = agents.split(), (failed_agents or "").split()
    summary.degraded = bool(degraded)
    try:
        summary.branches = dict(orjson.loads(branches))
    except (TypeError, ValueError):  # the rest still serves, and the events can rebuild this
        log.warning("The index's summary of the request %s cannot be parsed in full", request_id)
    return summary
