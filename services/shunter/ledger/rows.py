"""Entries to rows and back, a batch at a time, inside a transaction that the caller holds."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, select

from shunter.contracts.codec import digest, encode, parse, validate
from shunter.contracts.packet import Packet
from shunter.contracts.result import Result
from shunter.contracts.verdict import Verdict
from shunter.ledger.database import Database
from shunter.ledger.entry import Branch, Claim, Entry, Key
from shunter.ledger.tables import branches, claims, requests

_ENTRIES = (
    select(requests, branches.c.state.label("stage"), *branches.c["record", "since", "due"])
    .join(branches, branches.c.request == requests.c.key)
    .where(requests.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(requests.c.key)  # every transaction locks in this order, so none deadlocks
)
_LOCKED_ENTRIES = _ENTRIES.with_for_update()
_CLAIMS = (
    select(claims.c.request, claims.c.claim)
    .where(claims.c.request.in_(bindparam("keys", expanding=True)))
    .order_by(claims.c.position)
)


class Rows:
    def __init__(self, database: Database, prefix: str, swept_by: str) -> None:
        self._prefix, self._swept_by = prefix, swept_by
        self._put_request = database.upsert(requests)
        self._put_branch = database.upsert(branches)
        self._put_claim = database.upsert(claims)

    def key(self, *parts: str) -> str:
        return digest(self._prefix, *parts)

    def load(
        self, connection: Connection, keys: Collection[Key], *, lock: bool
    ) -> dict[Key, Entry]:
        query = _LOCKED_ENTRIES if lock else _ENTRIES
        rows = connection.execute(query, {"keys": [self.key(*key) for key in keys]}).all()
        claimed = defaultdict(list)
        if with_claims := [row.key for row in rows if row.claims]:
            for request, claim in connection.execute(_CLAIMS, {"keys": with_claims}):
                claimed[request].append(Claim.model_validate(parse(claim)))
        return {
            (row.tenant, row.request_id): Entry(
                fingerprint=row.fingerprint,
                state=row.state,
                result=row.result and validate(Result, parse(row.result)),
                branch=Branch(
                    row.stage, _record(row.record), _time(row.since), row.due and _time(row.due)
                ),
                claims=tuple(claimed[row.key]),
            )
            for row in rows
        }

    def rival(self, connection: Connection, key: Key, once: str) -> tuple[str, Claim] | None:
        """The other request, and its claim, that holds a `once_per` effect."""
        row = connection.execute(
            select(requests.c.request_id, claims.c.claim)
            .join(requests, requests.c.key == claims.c.request)
            .where(claims.c.once == self.key(once), claims.c.request != self.key(*key))
        ).first()
        return row and (row.request_id, Claim.model_validate(parse(row.claim)))

    def save(
        self, connection: Connection, before: Mapping[Key, Entry], after: Mapping[Key, Entry]
    ) -> None:
        """Write what differs. A new request is a plain insert, so that of two, one fails."""
        new, changed, moved, claimed = [], [], [], []
        for key, entry in sorted((self.key(*key), entry) for key, entry in after.items()):
            old = before.get(entry.packet.key)
            if old is None:
                new.append(self._request_row(key, entry))
            elif (old.state, old.result, len(old.claims)) != (
                entry.state,
                entry.result,
                len(entry.claims),
            ):
                changed.append(self._request_row(key, entry))
            if old is None or old.branch is not entry.branch:
                moved.append(self._branch_row(key, entry.branch))
            claimed += [
                {
                    "request": key,
                    "key": claim.key,
                    "position": position,
                    "once": claim.once and self.key(claim.once),
                    "claim": encode(claim),
                }
                for position, claim in enumerate(entry.claims)
                if old is None or not any(claim is known for known in old.claims)
            ]
        claimed.sort(key=lambda row: row["once"] is not None)  # let go, before another takes it
        for statement, rows in (
            (requests.insert(), new),
            (self._put_request, changed),
            (self._put_branch, moved),
            (self._put_claim, claimed),
        ):
            if rows:
                connection.execute(statement, rows)

    def _branch_row(self, key: str, branch: Branch) -> dict[str, Any]:
        return {
            "request": key,
            "branch": branch.packet.branch,
            "prefix": self._swept_by,
            "version": branch.packet.version,
            "state": branch.state,
            "record": encode(branch.record),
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
            "result": entry.result and encode(entry.result),
            "changed_at": entry.branch.since.timestamp(),
        }


def _record(stored: bytes) -> Packet | Verdict:
    data = parse(stored)
    return validate(Verdict, data) if "packet" in data else validate(Packet, data)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
