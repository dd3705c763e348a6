"""This module describes a search of the index, and the token that leads to its next page."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, and_, false, or_, tuple_

from shunter.contracts.base import Id
from shunter.contracts.codec import dumps
from shunter.errors import ShunterError
from shunter.ledger.index.summary import WAITS, Summary
from shunter.ledger.tables import FOR_A_PERSON, TROUBLED, UNUSUAL, summaries

ORDER = (summaries.c.changed, summaries.c.request_id, summaries.c.tenant)
_TOKEN = TypeAdapter(tuple[float, Id, Id])


@dataclass(frozen=True, kw_only=True)
class Search:
    """A request is found if it matches every field that is given."""

    tenant: str | None = None
    request_id: str | None = None
    trace_id: str | None = None
    session_id: str | None = None
    any_id: str | None = None
    """An id that is the request's own, its trace's or its session's."""
    agent: str | None = None
    failed_agent: str | None = None
    degraded: bool = False
    """Whether only degraded results are wanted."""
    intent: str | None = None
    statuses: Collection[str] = ()
    reason: str | None = None
    since: datetime | None = None
    """This and `until` are compared with the time of a request's latest event."""
    until: datetime | None = None

    @property
    def reads_what_it_skips(self) -> bool:
        """Whether only the index by time serves it, so that with few matches it reads them all."""
        by_id = self.request_id or self.trace_id or self.session_id or self.any_id
        is_unusual = self.statuses and "completed" not in self.statuses
        if by_id or is_unusual or self.degraded or self.failed_agent:
            return False
        return any((self.tenant, self.agent, self.intent, self.reason))

    def condition(self, prefix: str) -> ColumnElement[bool]:
        named = ("tenant", "request_id", "trace_id", "session_id", "intent", "reason")
        equal = {name: value for name in named if (value := getattr(self, name)) is not None}
        words = (*equal.values(), *self.statuses, self.any_id, self.agent, self.failed_agent)
        if any("\0" in word for word in words if word):
            return false()
        column = summaries.c
        terms: list[Any] = [column[name] == value for name, value in equal.items()]
        # The concatenation keeps the query planner from preferring the index by time to the id's.
        by_id = (self.trace_id, self.session_id, self.any_id) != (None, None, None)
        terms.append((column.prefix.concat("") if by_id else column.prefix) == prefix)
        if (id := self.any_id) is not None:
            own = and_(column.prefix == prefix, column.request_id == id)
            terms.append(or_(own, column.trace_id == id.lower(), column.session_id == id))
        for name, agent in {"agents": self.agent, "failed_agents": self.failed_agent}.items():
            if agent is not None:
                terms.append(column[name].contains(f" {agent} ", autoescape=True))
        if self.degraded:
            terms.append(column.degraded.is_not(None))
        if self.degraded or self.failed_agent is not None:
            terms.append(TROUBLED)  # This leads the planner to a small partial index.
        if self.statuses:
            terms.append(column.status.in_(self.statuses))
            # Without one of these, no partial index is used. The first has nothing that has ended.
            if set(self.statuses) <= set(WAITS):
                terms.append(FOR_A_PERSON)
            elif "completed" not in self.statuses:
                terms.append(UNUSUAL)
        if self.since is not None:
            terms.append(column.changed >= self.since.timestamp())
        if self.until is not None:
            terms.append(column.changed < self.until.timestamp())
        return and_(*terms)


@dataclass(frozen=True)
class Page:
    requests: list[Summary]
    next: str | None
    """The token to give as `after` for the next page, or None on the last page."""


def page_token(changed: float, request_id: str, tenant: str) -> str:
    return urlsafe_b64encode(dumps([changed, request_id, tenant])).decode()


def after_token(token: str, *, oldest_first: bool) -> ColumnElement[bool]:
    try:
        changed, *key = _TOKEN.validate_json(urlsafe_b64decode(token))
    except ValueError:
        raise ShunterError("That page token is not one of ours. Start again without it.") from None
    column, rest = ORDER[0], tuple_(*ORDER[1:])
    if oldest_first:
        return and_(column >= changed, or_(column > changed, rest > tuple(key)))
    return and_(column <= changed, or_(column < changed, rest < tuple(key)))
