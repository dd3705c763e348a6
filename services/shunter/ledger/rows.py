"""This module turns entries into rows and back, in batches, inside the caller's transaction."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, null, select

from shunter.contracts.codec import digest, dumps, encode, parse, validate
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.result import Result
from shunter.core.later_turns import LaterTurns
from shunter.core.ledger_entry import ERASED, TOMBSTONE, Branch, Claim, Entry, Key
from shunter.core.mailbox import content_of
from shunter.core.rules import pauses
from shunter.core.transitions import BranchState
from shunter.ledger import history, once_keys
from shunter.ledger.batches import Batch, Inserts, among
from shunter.ledger.database import Database
from shunter.ledger.hash_key import HASH_KEY_ROW
from shunter.ledger.tables import branches, claims, identity, outbox, payloads, requests, signals

log = logging.getLogger(__name__)

_REQUEST = ("key", "tenant", "request_id", "fingerprint", "state", "result", "claims", "forks")
_INDEXED_BYTES = 2000
_KEYS = 2048  # Each transaction of a request needs its key three times.
_BRANCH = (branches.c.state.label("stage"), *branches.c["record", "since", "due"])
_NOT_HELD = dict.fromkeys(("agent", "priority", "tenant", "place"))


class Rows:
    def __init__(self, database: Database, prefix: str, swept_by: str) -> None:
        self._database, self._prefix, self._swept_by = database, prefix, swept_by
        self.log_unreadable = lru_cache(maxsize=4096)(_log_unreadable)
        """This logs that a request's rows cannot be parsed, once for each request."""
        self._digest = lru_cache(maxsize=_KEYS)(digest)
        dialect = database.dialect
        self._entries = (
            select(*requests.c[_REQUEST], *requests.c["revision", "later"], *_BRANCH)
            .join(branches, (branches.c.request == requests.c.key) & (branches.c.branch == MAIN))
            .where(among(dialect, requests.c.key))
            .order_by(requests.c.key)  # All lock in this order, so none deadlocks.
        )
        self._locked_entries = self._entries.with_for_update()
        self._open_branches = (
            select(*branches.c["request", "branch"], *_BRANCH)
            .where(among(dialect, branches.c.request))
            .where(branches.c.branch != MAIN, branches.c.state != "done")
            .order_by(branches.c.branch)
        )
        self._claims = (
            select(claims.c.request, claims.c.claim)
            .where(among(dialect, claims.c.request))
            .order_by(claims.c.position)
        )
        self._write = Inserts(
            dialect,
            new=requests.insert(),
            changed=database.upsert(requests),
            moved=database.upsert(branches),
            claimed=database.upsert(claims),
            stored=database.upsert(payloads),
            consumed=database.upsert(signals),
            output=outbox.insert(),
        )

    def key(self, *parts: str) -> str:
        return self._digest(self._prefix, *parts)

    def load(
        self, connection: Connection, keys: Collection[Key], *, lock: bool, again: bool = False
    ) -> dict[Key, Entry]:
        """Load the entries of these requests, and lock their rows if `lock` is set.

        With `lock`, a row that cannot be parsed raises, here or when a decision looks at it.
        Without it, every row is parsed now, and a request with such a row is logged and left out.
        """
        query = self._locked_entries if lock else self._entries
        rows = connection.execute(query, {"among": [self.key(*key) for key in keys]}).all()
        held = ((row[0], row[at]) for row in rows for at in (5, -3) if row[4] == "ended")
        if not (values := history.Values(connection, held)).is_complete and not (lock or again):
            return self.load(connection, keys, lock=False, again=True)
        with_claims = [row[0] for row in rows if row[6]]
        forked = [row[0] for row in rows if row[7] and row[4] == "open"]
        made: dict[str, list[bytes]] = {}
        opened: dict[str, dict[str, Any]] = {}
        if with_claims:
            for key, claim in connection.execute(self._claims, {"among": with_claims}):
                made.setdefault(key, []).append(claim)
        # A statement that waited for a lock would not see the branches opened meanwhile.
        if forked:
            for key, name, *row in connection.execute(self._open_branches, {"among": forked}):
                opened.setdefault(key, {})[name] = row
        entries: dict[Key, Entry] = {}
        for key, tenant, request_id, fingerprint, state, result, _, forks, *rest in rows:
            revision, later, *main = rest
            if state == "ended":
                result, main[1] = (
                    values.of(key, "result", result),
                    values.of(key, "record", main[1]),
                )
            try:
                result = None if result is None else validate(Result, parse(result))
                entry = Entry(
                    fingerprint, _branch(*main), state, result, forks=forks, revision=revision
                )
                if later is not None:
                    entry = entry.but(later=LaterTurns.model_validate(parse(later)))
                if key in made:
                    claimed = tuple(Claim.model_validate(parse(claim)) for claim in made[key])
                    entry = entry.but(claims=claimed)
                if key in opened:
                    entry = entry.but(others={n: _branch(*row) for n, row in opened[key].items()})
                for branch in () if lock else entry.branches.values():
                    branch.packet  # noqa: B018 (it parses the record)
            except Exception:
                self.log_unreadable((tenant, request_id))
                if lock:
                    raise
            else:
                entries[tenant, request_id] = entry
        return entries

    def packet(self, connection: Connection, key: Key, branch: str) -> Packet | None:
        query = select(*_BRANCH).filter_by(request=self.key(*key), branch=branch)
        row = connection.execute(query).first()
        if row is None or not history.is_pointer(row.record):
            return _branch(*row).packet if row else None
        entry = self.load(connection, [key], lock=False).get(key)
        return entry.packet if entry else None

    def result(self, connection: Connection, key: Key) -> Result | None:
        stored = connection.scalar(select(requests.c.result).filter_by(key=self.key(*key)))
        if not history.is_pointer(stored):
            return None if stored is None else validate(Result, parse(stored))
        entry = self.load(connection, [key], lock=False).get(key)
        return entry.result if entry else None

    def all_branches(
        self, connection: Connection, request_keys: Collection[str]
    ) -> dict[str, dict[str, Branch]]:
        """Return every branch of these requests, even those that are done, the main one first."""
        query = select(*branches.c["request", "branch"], *_BRANCH).order_by(branches.c.branch)
        found: defaultdict[str, dict[str, Branch]] = defaultdict(dict)
        query = query.where(branches.c.request.in_(request_keys))
        for _ in range(2):
            rows = connection.execute(query).all()
            values = history.Values(connection, ((row.request, row.record) for row in rows))
            if values.is_complete:
                break
        for key, name, state, record, *times in rows:
            found[key][name] = _branch(state, values.of(key, "record", record), *times)
        return found

    def erased(self, connection: Connection, keys: Collection[Key]) -> set[Key]:
        """Return those of the requests that have been erased."""
        named = {self.key(*key): key for key in keys}
        query = (
            select(requests.c.key).filter_by(fingerprint=ERASED).where(requests.c.key.in_(named))
        )
        return {named[key] for key in connection.scalars(query)}

    def tombstones(self, connection: Connection, keys: Collection[Key]) -> dict[Key, Entry]:
        """Return the requests that retention has removed. `load` does not find them."""
        named = {self.key(*key): key for key in keys}
        query = select(requests.c.key).filter_by(state="forgotten").where(requests.c.key.in_(named))
        return {named[key]: TOMBSTONE for key in connection.scalars(query)}

    def payloads(self, connection: Connection, key: Key, keys: Collection[str]) -> dict[str, bytes]:
        wanted = select(payloads.c.key, payloads.c.value).where(payloads.c.key.in_(keys))
        query = wanted.filter_by(request=self.key(*key))
        return {name: value for name, value in connection.execute(query)}  # noqa: C416

    def rival(
        self, connection: Connection, key: Key, once: Collection[str]
    ) -> tuple[str, Claim] | None:
        """Return the id and claim of another request that holds one of these `once_per` keys.

        The same statement asks whether any claim has ever moved to `once_keys`. So a claim that is
        just moving there is seen in one place or the other, and most ledgers need no second query.
        """
        names = [self.key(name) for name in once]
        held = (
            select(requests.c.request_id, claims.c.claim)
            .outerjoin(requests, requests.c.key == claims.c.request)  # A claim may outlive it.
            .where(among(connection.dialect, claims.c.once), claims.c.request != self.key(*key))
        )
        any_moved = select(null(), null()).where(identity.c.row == HASH_KEY_ROW)
        rows = connection.execute(held.union_all(any_moved), {"among": names}).all()
        for request_id, stored in rows:
            if stored is not None:
                claim = Claim.model_validate(parse(stored))
                return request_id or claim.made_by or "", claim
        moved = once_keys.find(connection, names) if rows else None
        return (moved.made_by or "", moved) if moved else None

    def save(
        self,
        connection: Connection,
        before: Mapping[Key, Entry],
        after: Mapping[Key, Entry],
        output: Batch = (),
        period: float | None = None,
    ) -> None:
        """Write the rows that differ between `before` and `after`, and the new outbox rows.

        A new request is a plain insert, so that of two processes that admit it, one fails.
        With `period`, the requests that end here keep their packets and results in partitions.
        """
        rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        consumed: dict[str, dict[str, Any]] = {}
        for key, names in sorted((self.key(*names), names) for names in after):
            entry, old = after[names], before.get(names)
            if old is None:
                rows["new"].append(self._request_row(key, entry))
            elif _summary(old) != _summary(entry):
                rows["changed"].append(self._request_row(key, entry))
            known = old.branches if old else {}
            for name, branch in entry.branches.items():
                if known.get(name) is not branch:
                    rows["moved"].append(self._branch_row(key, name, branch))
                    if branch.packet.trail:
                        consumed |= self.signal_rows(known.get(name), branch)
            rows["claimed"] += [
                {
                    "request": key,
                    "key": claim.key,
                    "position": position,
                    "state": claim.state,
                    "once": claim.once and self.key(claim.once),
                    "claim": encode(claim),
                }
                for position, claim in enumerate(entry.claims)
                if old is None or not any(claim is known for known in old.claims)
            ]
            rows["stored"] += [
                {"request": key, "key": name, "value": value}
                for name, value in entry.payloads.items()
                if old is None or name not in old.payloads
            ]
        if period:
            ended = {self.key(*key) for key, entry in before.items() if entry.state == "ended"}
            ending = [
                row
                for row in (*rows["new"], *rows["changed"])
                if row["state"] == "ended" and row["key"] not in ended
            ]
            history.put_away(
                connection, self._database, self._prefix, period, ending, rows["moved"]
            )
        # Release a key before it is retaken.
        rows["claimed"].sort(key=lambda row: row["once"] is not None)
        self._write(connection, **rows, consumed=list(consumed.values()), output=output)

    def _branch_row(self, key: str, name: str, branch: Branch) -> dict[str, Any]:
        packet = branch.packet
        awaits = pauses.awaited(packet, packet.wait) if branch.state == "pending" else None
        record = branch.held if isinstance(branch.held, bytes) else encode(branch.held)
        return {
            "request": key,
            "branch": name,
            "prefix": self._swept_by,
            "version": branch.packet.version,
            "state": branch.state,
            "record": self._database.compressed(record) if branch.state == "done" else record,
            "since": branch.since.timestamp(),
            "due": branch.due and branch.due.timestamp(),
            "awaits": awaits and self.key(awaits),
            "outage": (outage := branch.outage) and _queue_name(outage.agents),
            "ready": outage and outage.ready.timestamp(),
            **(_queue_of(branch.packet) if branch.is_held else _NOT_HELD),
        }

    def signal_rows(self, old: Branch | None, branch: Branch) -> dict[str, dict[str, Any]]:
        """Return a row, by its key, for each signal that a branch has newly consumed."""
        found = pauses.consumed(branch.packet)
        rows = {}
        for signal in found[len(pauses.consumed(old.packet)) :] if found and old else found:
            key = self.key(signal.address, str(signal.signal_id))
            rows[key] = {
                "key": key,
                "prefix": self._prefix,
                "tenant": self.key(signal.tenant),
                "address": None,
                "position": 0,
                "content": content_of(signal),
                "signal": None,
                "expires": branch.since.timestamp(),
            }
        return rows

    def _request_row(self, key: str, entry: Entry) -> dict[str, Any]:
        request = entry.packet.request
        return {
            "key": key,
            "tenant": request.tenant,
            "request_id": entry.packet.request_id,
            "session": request.session_id and self.key(request.tenant, request.session_id),
            "turn": entry.packet.turn,
            "fingerprint": entry.fingerprint,
            "state": entry.state,
            "claims": len(entry.claims),
            "forks": entry.forks,
            "result": entry.result and self._database.compressed(encode(entry.result)),
            "changed_at": entry.branch.since.timestamp(),
            "revision": entry.revision,
            "later": entry.later and encode(entry.later),
        }


def _queue_name(agents: list[list[str]]) -> str:
    """Name an outage's queue by its agents, or by the first of them if an index needs it short."""
    while len(name := dumps(sorted(agents))) > _INDEXED_BYTES and agents[1:]:
        agents = agents[:-1]
    return name.decode()


def _queue_of(packet: Packet) -> dict[str, Any]:
    request, step = packet.request, packet.step
    return dict(
        zip(_NOT_HELD, (step.agent, request.priority, request.tenant, step.place), strict=True)
    )


def _log_unreadable(key: Key) -> None:
    log.error("The request %s of tenant %s has a ledger row that cannot be parsed", key[1], key[0])


def _summary(entry: Entry) -> tuple[Any, ...]:
    return entry.state, entry.result, len(entry.claims), entry.forks, entry.revision, entry.later


def _branch(state: BranchState, record: bytes, since: float, due: float | None) -> Branch:
    at = datetime.fromtimestamp
    return Branch(state, record, at(since, UTC), None if due is None else at(due, UTC))
