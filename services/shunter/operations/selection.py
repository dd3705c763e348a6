"""This module finds the requests that an operator means, by status, reason, agent, tenant and time.

It searches the event index, which trails the ledger by a moment.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import field_validator, model_validator

from shunter.contracts.base import Id
from shunter.contracts.catalog_section import Names
from shunter.core.ledger_entry import Key
from shunter.errors import ShunterError
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.index.summary import ENDINGS, IN_PROGRESS, WAITS
from shunter.ledger.store import Ledger
from shunter.operations.operator_input import OperatorInput
from shunter.system.clock import ago, wall_clock

STATUSES = tuple(dict.fromkeys((IN_PROGRESS, "pending", *WAITS, *ENDINGS)))
_PAGE = 1000


class Selection(OperatorInput):
    """A request is selected if it matches every field that is given. At least one must be."""

    status: Names = []  # noqa: RUF012 (pydantic copies it)
    """The statuses, of which it must have one. `in_progress` means that it waits for nothing."""
    reason: Id | None = None
    """The reason of its status, such as `agents_exhausted`."""
    agent: Id | None = None
    """An agent that it was routed to."""
    tenant: Id | None = None
    """Its tenant. By default, every tenant's requests are selected."""
    since: datetime | None = None
    """The earliest time of its latest event, or a duration such as `2h` for that long ago."""
    until: datetime | None = None
    """The time before which its latest event must lie, or a duration for that long ago."""

    @field_validator("since", "until", mode="before")
    @classmethod
    def _read_time(cls, given: Any) -> Any:
        if isinstance(given, str):
            with suppress(ShunterError):
                return ago(given, wall_clock())
            with suppress(ValueError):
                given = datetime.fromisoformat(given)
        if given is not None and not isinstance(given, datetime):
            raise ValueError("expected a duration such as 2h, or a time such as 2030-01-31T09:00Z")
        return given and given.replace(tzinfo=given.tzinfo or UTC)

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if unknown := [status for status in self.status if status not in STATUSES]:
            raise ValueError(f"there is no status {unknown[0]}; use {', '.join(STATUSES)}")
        if not any(getattr(self, name) for name in Selection.model_fields):
            raise ValueError("select by at least one of status, reason, agent, tenant and time")
        return self


async def find(ledger: Ledger, selection: Selection, statuses: tuple[str, ...]) -> list[Key]:
    """Return the selected requests that have one of these statuses, the oldest first."""
    named = selection.model_dump(include={"reason", "agent", "tenant", "since", "until"})
    search, index = Search(statuses=statuses, **named), Index(ledger)
    found: dict[Key, None] = {}  # A request that changes meanwhile is on two pages.
    after = None
    while True:
        page = await index.search(search, limit=_PAGE, after=after, oldest_first=True)
        found |= dict.fromkeys((each.tenant, each.request_id) for each in page.requests)
        if (after := page.next) is None:
            return list(found)
