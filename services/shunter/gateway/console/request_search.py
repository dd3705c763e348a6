"""This module turns what was typed into the list's filters into a search of the index.

A filter takes a value as the console prints it, such as "Deadline exceeded", as well as its code.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from shunter.errors import did_you_mean
from shunter.gateway.problems import Problem
from shunter.ledger.index.search import Page, Search
from shunter.ledger.index.store import Index
from shunter.ledger.index.summary import ENDINGS, IN_PROGRESS, PENDING, WAITS

STATUSES = (*ENDINGS, "degraded", "waiting", *WAITS, PENDING, IN_PROGRESS)
"""These include two that no request has: `degraded` is a kind of `completed`, and `waiting` is
any wait for a person.
"""

_FILTERS = ("id", "status", "reason", "agent", "failed", "intent", "tenant", "since", "until")
# A search reads about so many requests: first a few, which mostly fill its page, and then more.
_REACHES = (2000, 500_000)


def filters_in(
    given: Mapping[str, str], agents: Iterable[str], intents: Iterable[str]
) -> dict[str, str]:
    """Return the filters that were given, spelt as the index spells them."""
    filters = {name: given[name].strip() for name in _FILTERS if name in given}
    for name in filters.keys() & {"status", "reason"}:
        filters[name] = code_of(filters[name])
    for name, known in {"agent": [*agents], "failed": [*agents], "intent": [*intents]}.items():
        if (typed := filters.get(name)) and typed not in known:
            filters[name] = next((each for each in known if code_of(each) == code_of(typed)), typed)
    return filters


def search_for(filters: Mapping[str, str]) -> Search:
    status = filters.get("status")
    if status and status not in STATUSES:
        hint = did_you_mean(status, STATUSES) or f"; use one of {', '.join(STATUSES)}."
        raise Problem("invalid", f"There is no status {status}{hint}")
    return Search(
        any_id=filters.get("id"),
        tenant=filters.get("tenant"),
        agent=filters.get("agent"),
        failed_agent=filters.get("failed"),
        intent=filters.get("intent"),
        reason=filters.get("reason"),
        statuses=WAITS if status == "waiting" else () if status in (None, "degraded") else [status],
        degraded=status == "degraded",
        since=_time(filters.get("since")),
        until=_time(filters.get("until")),
    )


async def find(
    index: Index, filters: Mapping[str, str], limit: int, after: str | None
) -> tuple[Page, datetime | None]:
    """Return a page of matches and, if the search gave up before the oldest, how far it went."""
    search, since = search_for(filters), None
    if not search.reads_what_it_skips:
        return await index.search(search, limit=limit, after=after), None
    for reach in _REACHES:
        edge = await index.time_of(reach, Search(since=search.since, until=search.until))
        since = edge and edge.replace(second=0, microsecond=0)  # The form takes whole minutes.
        if since and search.since and since <= search.since:
            since = None
        within = replace(search, since=since or search.since)
        page = await index.search(within, limit=limit, after=after)
        if page.next or since is None:
            return page, None
    return page, since


def where_the_agent_failed(filters: Mapping[str, str]) -> dict[str, str] | None:
    """Return the filters that somebody probably means who asks for an agent's failed requests.

    A request whose agent fails seldom ends as `failed`, since another agent or a person takes it.
    """
    if filters.get("status") != "failed" or "agent" not in filters or "failed" in filters:
        return None
    others = {name: value for name, value in filters.items() if name not in ("agent", "status")}
    return others | {"failed": filters["agent"]}


def code_of(words: str) -> str:
    """Return the code of a status or a reason, which the pages print with spaces."""
    return re.sub(r"[\s-]+", "_", words.lower())


def _time(text: str | None) -> datetime | None:
    try:
        at = datetime.fromisoformat(text) if text else None
    except ValueError:
        raise Problem("invalid", "Write a time as 2026-03-02T03:15, in UTC.") from None
    return at and at.replace(tzinfo=at.tzinfo or UTC)
