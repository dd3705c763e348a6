"""Adding a batch of events, inside the caller's transaction.

A request's summary row is locked while its events are added, and remembers which it has seen. So
a repeated event is neither stored nor counted twice, and positions have no gaps.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any

import orjson
from sqlalchemy import Connection, literal_column, select

from shunter import rates
from shunter.contracts.codec import encode
from shunter.contracts.event import Event
from shunter.index.summary import Summary
from shunter.ledger import tables
from shunter.ledger.batches import Inserts, among
from shunter.ledger.database import Database
from shunter.ledger.entry import Key
from shunter.ledger.tables import summaries

MINUTE, HOUR = 60, 3600
ALL = ""
"""In place of a tenant or an agent."""
EDGES = ("first", "handoff", "substitute")
REPORTS, REPORTED_SECONDS = "reports", "reported_seconds"

_MARK_BYTES = 8


class Writer:
    def __init__(self, database: Database, prefix: str) -> None:
        self._prefix = prefix
        dialect = database.dialect
        self._lock = (
            select(summaries)
            .where(summaries.c.prefix == prefix, among(dialect, summaries.c.request_id))
            .order_by(summaries.c.request_id, summaries.c.tenant)
            .with_for_update()
        )
        more = tables.counts.c.amount + literal_column("excluded.amount")
        self._write = Inserts(
            dialect,
            new=summaries.insert(),  # of two that add one, one fails and starts again
            changed=database.upsert(summaries),
            stored=tables.events.insert(),
            counts=database.upsert(tables.counts, amount=more),
        )

    def add(self, connection: Connection, batch: Sequence[tuple[Event, bytes]]) -> int:
        """Each event comes with its bytes. Returns how many were new."""
        arrived: defaultdict[Key, list[tuple[Event, bytes]]] = defaultdict(list)
        for item in batch:
            arrived[item[0].tenant, item[0].request_id].append(item)
        rows = connection.execute(self._lock, {"among": [request_id for _, request_id in arrived]})
        found = [(summary_of(row), row[-1]) for row in rows]
        known = {(summary.tenant, summary.request_id): (summary, seen) for summary, seen in found}

        new: list[dict[str, Any]] = []
        changed: list[dict[str, Any]] = []
        stored: list[dict[str, Any]] = []
        added: list[Event] = []
        for key, items in sorted(arrived.items()):
            summary, seen = known.get(key) or (Summary.begun_by(items[0][0]), b"")
            lines = []
            for event, value in items:
                mark = blake2b(event.id.encode(), digest_size=_MARK_BYTES).digest()
                if mark in seen:
                    continue
                seen += mark
                lines.append(encode(event) if b"\n" in value else value)
                added.append(event)
                if event.trace_id != summary.trace_id and event.at > summary.changed:
                    summary = Summary.begun_by(event)  # the id was forgotten, and is in use again
                if event.trace_id == summary.trace_id:
                    summary.note(event)
            if lines:
                name = {"prefix": self._prefix, "tenant": key[0], "request_id": key[1]}
                (changed if key in known else new).append(name | _row(summary, seen))
                stored.append(name | {"last": len(seen) // _MARK_BYTES, "lines": b"\n".join(lines)})
        self._write(connection, new=new, counts=self._counts(added), changed=changed, stored=stored)
        return len(added)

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
            for key, amount in sorted(sums.items())  # one order of locking, so no deadlock
        ]


def _counted(event: Event) -> Iterator[tuple[str, str, float]]:
    """The counts that an event adds to, each with the agent that it is about and the amount."""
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
    """The name of the count of tasks that came to an agent in this way. Their sender has it."""
    return f"{step}:{to}"


def _row(summary: Summary, seen: bytes) -> dict[str, Any]:
    return {
        "trace_id": summary.trace_id,
        "session_id": summary.session_id,
        "text": summary.text,
        "status": summary.status,
        "reason": summary.reason,
        "intent": summary.intent,
        "agents": f" {' '.join(summary.agents)} ",
        "began": summary.earliest,
        "changed": summary.latest,
        "branches": orjson.dumps(summary.branches),
        "seen": seen,
    }


def summary_of(row: Sequence[Any]) -> Summary:
    """By position, since SQLAlchemy is slow to find a column by its name."""
    _, request_id, tenant, trace_id, *shown, agents, began, changed, branches, _ = row
    summary = Summary(tenant, request_id, trace_id, began, changed, *shown)
    summary.agents, summary.branches = agents.split(), orjson.loads(branches)
    return summary
