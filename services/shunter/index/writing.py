"""Adding a batch of events, in five statements at most, inside the caller's transaction.

A request's summary row is locked while its events are added, and remembers which it has seen. So
a repeated event is neither stored nor counted twice, and positions have no gaps.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

import orjson
from sqlalchemy import Connection, Row, literal_column, select

from shunter import rates
from shunter.contracts.codec import encode
from shunter.contracts.event import Event
from shunter.index.summary import Summary
from shunter.ledger import tables
from shunter.ledger.batches import among, putting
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
        self._add_summaries = putting(dialect, summaries.insert())
        self._put_summaries = putting(dialect, database.upsert(summaries))
        self._add_events = putting(dialect, tables.events.insert())
        more = tables.counts.c.amount + literal_column("excluded.amount")
        self._add_counts = putting(dialect, database.upsert(tables.counts, amount=more))

    def add(self, connection: Connection, batch: Sequence[tuple[Event, bytes]]) -> int:
        """Each event comes with its bytes. Returns how many were new."""
        arrived: defaultdict[Key, list[tuple[Event, bytes]]] = defaultdict(list)
        for item in batch:
            arrived[item[0].tenant, item[0].request_id].append(item)
        rows = connection.execute(self._lock, {"among": [request_id for _, request_id in arrived]})
        known = {(row.tenant, row.request_id): row for row in rows}

        new: list[dict[str, Any]] = []
        changed: list[dict[str, Any]] = []
        stored: list[dict[str, Any]] = []
        added: list[Event] = []
        for key, items in sorted(arrived.items()):
            row = known.get(key)
            summary = summary_of(row) if row else Summary.begun_by(items[0][0])
            seen = dict.fromkeys(_marks(row.seen) if row else ())
            lines = []
            for event, value in items:
                mark = blake2b(event.id.encode(), digest_size=_MARK_BYTES).digest()
                if mark in seen:
                    continue
                seen[mark] = None
                lines.append(encode(event) if b"\n" in value else value)
                added.append(event)
                if event.trace_id != summary.trace_id and event.at > summary.changed:
                    summary = Summary.begun_by(event)  # the id was forgotten, and is in use again
                if event.trace_id == summary.trace_id:
                    summary.note(event)
            if lines:
                name = {"prefix": self._prefix, "tenant": key[0], "request_id": key[1]}
                (changed if row else new).append(name | _row(summary, seen))
                stored.append(name | {"last": len(seen), "lines": b"\n".join(lines)})
        self._add_summaries(connection, new)  # of two that add one, one fails and starts again
        self._put_summaries(connection, changed)
        self._add_events(connection, stored)
        self._add_counts(connection, self._counts(added))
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


def _marks(seen: bytes) -> Iterator[bytes]:
    return (seen[at : at + _MARK_BYTES] for at in range(0, len(seen), _MARK_BYTES))


def _row(summary: Summary, seen: Iterable[bytes]) -> dict[str, Any]:
    return {
        "trace_id": summary.trace_id,
        "session_id": summary.session_id,
        "text": summary.text,
        "status": summary.status,
        "reason": summary.reason,
        "intent": summary.intent,
        "agents": f" {' '.join(summary.agents)} ",
        "began": summary.began.timestamp(),
        "changed": summary.changed.timestamp(),
        "branches": orjson.dumps(summary.branches),
        "seen": b"".join(seen),
    }


def summary_of(row: Row[Any]) -> Summary:
    return Summary(
        tenant=row.tenant,
        request_id=row.request_id,
        trace_id=row.trace_id,
        began=datetime.fromtimestamp(row.began, UTC),
        changed=datetime.fromtimestamp(row.changed, UTC),
        session_id=row.session_id,
        text=row.text,
        status=row.status,
        reason=row.reason,
        intent=row.intent,
        agents=row.agents.split(),
        branches={name: tuple(state) for name, state in orjson.loads(row.branches).items()},
    )
