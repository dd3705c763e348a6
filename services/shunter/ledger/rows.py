"""Entries to rows and back, a batch at a time, inside a transaction that the caller holds."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from shunter.contracts.codec import digest, encode, parse, validate
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.result import Result
from shunter.ledger.batches import Batch, Inserts, among
from shunter.ledger.database import Database
from shunter.ledger.entry import TOMBSTONE, Branch, BranchState, Claim, Entry, Key
from shunter.ledger.tables import branches, claims, outbox, payloads, requests

_REQUEST = ("key", "tenant", "request_id", "fingerprint", "state", "result", "claims", "forks")
_BRANCH = (branches.c.state.label("stage"), *branches.c["record", "since", "due"])


class Rows:
    def __init__(self, database: Database, prefix: str, swept_by: str) -> None:
        self._prefix, self._swept_by = prefix, swept_by
        dialect = database.dialect
        self._entries = (
            select(*requests.c[_REQUEST], *_BRANCH)
            .join(branches, (branches.c.request == requests.c.key) & (branches.c.branch == MAIN))
            .where(among(dialect, requests.c.key))
            .order_by(requests.c.key)  # every transaction locks in this order, so none deadlocks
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
            output=outbox.insert(),
        )

    def key(self, *parts: str) -> str:
        return digest(self._prefix, *parts)

    def load(
        self, connection: Connection, keys: Collection[Key], *, lock: bool
    ) -> dict[Key, Entry]:
        query = self._locked_entries if lock else self._entries
        rows = connection.execute(query, {"among": [self.key(*key) for key in keys]}).all()
        entries: dict[Key, Entry] = {}
        with_claims: dict[str, Key] = {}
        forked: dict[str, dict[str, Branch]] = {}
        for key, tenant, request_id, fingerprint, state, result, claimed, forks, *main in rows:
            result = result and validate(Result, parse(result))
            others: dict[str, Branch] = {}
            entry = Entry(fingerprint, _branch(*main), state, result, others=others, forks=forks)
            entries[tenant, request_id] = entry
            if claimed:
                with_claims[key] = tenant, request_id
            if forks and state == "open":
                forked[key] = others
        if with_claims:
            for key, claim in connection.execute(self._claims, {"among": list(with_claims)}):
                entry = entries[with_claims[key]]
                made = (*entry.claims, Claim.model_validate(parse(claim)))
                entries[with_claims[key]] = entry.but(claims=made)
        # A statement that waited for a lock would not see the branches opened meanwhile.
        if forked:
            for key, name, *row in connection.execute(self._open_branches, {"among": list(forked)}):
                forked[key][name] = _branch(*row)
        return entries

    def packet(self, connection: Connection, key: Key, branch: str) -> Packet | None:
        query = select(*_BRANCH).filter_by(request=self.key(*key), branch=branch)
        row = connection.execute(query).first()
        return _branch(*row).packet if row else None

    def tombstones(self, connection: Connection, keys: Collection[Key]) -> dict[Key, Entry]:
        """Those that retention has removed. They have no branch, so `load` does not find them."""
        named = {self.key(*key): key for key in keys}
        query = select(requests.c.key).filter_by(state="forgotten").where(requests.c.key.in_(named))
        return {named[key]: TOMBSTONE for key in connection.scalars(query)}

    def payloads(self, connection: Connection, key: Key, keys: Collection[str]) -> dict[str, bytes]:
        query = select(payloads.c.key, payloads.c.value).where(
            payloads.c.request == self.key(*key), payloads.c.key.in_(keys)
        )
        return {name: value for name, value in connection.execute(query)}  # noqa: C416

    def rival(self, connection: Connection, key: Key, once: str) -> tuple[str, Claim] | None:
        """The other request, and its claim, that holds a `once_per` effect."""
        row = connection.execute(
            select(requests.c.request_id, claims.c.claim)
            .outerjoin(requests, requests.c.key == claims.c.request)  # it outlives its request
            .where(claims.c.once == self.key(once), claims.c.request != self.key(*key))
        ).first()
        if row is None:
            return None
        claim = Claim.model_validate(parse(row.claim))
        return row.request_id or claim.made_by or "", claim

    def save(
        self,
        connection: Connection,
        before: Mapping[Key, Entry],
        after: Mapping[Key, Entry],
        output: Batch = (),
    ) -> None:
        """Write what differs. A new request is a plain insert, so that of two, one fails."""
        new, changed, moved, claimed, stored = [], [], [], [], []
        for key, names in sorted((self.key(*names), names) for names in after):
            entry, old = after[names], before.get(names)
            if old is None:
                new.append(self._request_row(key, entry))
            elif _summary(old) != _summary(entry):
                changed.append(self._request_row(key, entry))
            known = old.branches if old else {}
            moved += [
                self._branch_row(key, name, branch)
                for name, branch in entry.branches.items()
                if known.get(name) is not branch
            ]
            claimed += [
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
            stored += [
                {"request": key, "key": name, "value": value}
                for name, value in entry.payloads.items()
                if old is None or name not in old.payloads
            ]
        claimed.sort(key=lambda row: row["once"] is not None)  # let go, before another takes it
        self._write(
            connection,
            new=new,
            changed=changed,
            moved=moved,
            claimed=claimed,
            stored=stored,
            output=output,
        )

    def _branch_row(self, key: str, name: str, branch: Branch) -> dict[str, Any]:
        return {
            "request": key,
            "branch": name,
            "prefix": self._swept_by,
            "version": branch.packet.version,
            "state": branch.state,
            "record": branch.held if isinstance(branch.held, bytes) else encode(branch.held),
            "since": branch.since.timestamp(),
            "due": branch.due and branch.due.timestamp(),
        }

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
            "result": entry.result and encode(entry.result),
            "changed_at": entry.branch.since.timestamp(),
        }


def _summary(entry: Entry) -> tuple[Any, ...]:
    return entry.state, entry.result, len(entry.claims), entry.forks


def _branch(state: BranchState, record: bytes, since: float, due: float | None) -> Branch:
    at = datetime.fromtimestamp
    return Branch(state, record, at(since, UTC), None if due is None else at(due, UTC))
