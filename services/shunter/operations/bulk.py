"""This module retries, cancels, denies or reassigns many requests, at a steady pace.

The requests are chosen once, so that an operator can see them first. Each is read from the ledger
again just before its turn, and is skipped if it no longer matches.
"""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shunter.bus.interface import Bus
from shunter.contracts import limits
from shunter.contracts.base import Id, Model, Text
from shunter.contracts.command import Command
from shunter.contracts.rate import Rate
from shunter.contracts.request import Request, retry_id
from shunter.core.ledger_entry import Entry, Key
from shunter.core.message import Message
from shunter.core.rules import retries
from shunter.errors import Refused
from shunter.ledger.index.summary import ENDINGS
from shunter.ledger.store import Ledger
from shunter.operations import selection
from shunter.operations.selection import STATUSES, Selection
from shunter.operations.status import catalog_in_force

Action = Literal["retry", "cancel", "deny", "reassign"]

_FOR_PEOPLE = {"question": "needs_input", "approval": "needs_approval", "review": "needs_review"}
_APPLIES_TO: dict[Action, tuple[str, ...]] = {
    "retry": ENDINGS,
    "cancel": tuple(status for status in STATUSES if status not in ENDINGS),
    "deny": (*_FOR_PEOPLE.values(), "pending"),
    "reassign": (*_FOR_PEOPLE.values(), "pending"),
}
_READ_AT_ONCE = 200
_STEP_SECONDS = 0.1


class Bulk(Selection):
    """This is one action on all the requests that are selected."""

    command: Action
    """What to do. With no `status` or `reason`, `retry` takes only requests that have `failed`."""
    to: Id | None = None
    """For `reassign`, the agent that takes the requests."""
    intent: Id | None = None
    """For `reassign`, the intent, if that agent serves several."""
    by: Id | None = None
    """Who decides this. `reassign` needs it."""
    text: Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)] | None = None
    """A note to record with each command."""
    rate: Rate = Rate("20/s")
    """How fast to go."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """How many requests to act on at most, the oldest first."""
    dry_run: bool = False
    """Whether only to say which requests are selected."""

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        possible = _APPLIES_TO[self.command]
        if other := [status for status in self.status if status not in possible]:
            listed = ", ".join(possible)
            raise ValueError(f"{self.command} is for {listed}, and not for {other[0]}")
        if self.command == "reassign" and not (self.to and self.by):
            raise ValueError("reassign needs to, which names the agent, and by")
        if self.command != "reassign" and (self.to or self.intent):
            raise ValueError("to and intent are only for reassign")
        return self

    def within(self, seconds: float, most: int) -> Self:
        """Return this action for at most so many requests, and no more than it sends in time."""
        in_time = max(1, int(self.rate.per_second * seconds))
        return self.but(limit=min(most, in_time, self.limit or most))

    @property
    def statuses(self) -> tuple[str, ...]:
        if self.command == "retry" and not self.reason:
            return tuple(self.status) or ("failed",)
        return tuple(self.status) or _APPLIES_TO[self.command]


class Chosen(Model):
    """This is one request that is selected."""

    tenant: str
    """The tenant of the request."""
    request_id: str
    """The id of the request."""
    status: str
    """Its status when it was selected."""
    reason: str | None = None
    """The reason of that status."""
    wait_ids: tuple[str, ...] = ()
    """For `deny` and `reassign`, the waits to settle. One that opens later is left alone."""
    retry_id: str | None = None
    """For `retry`, the id of the new request."""


class BulkReport(Model):
    """This says what a bulk action has selected, and what it has sent."""

    count: int
    """How many requests matched."""
    sent: int = 0
    """For how many a command or a retry was published. The services act on those in their turn."""
    requests: list[Chosen]
    """The requests that were taken, the oldest first. With a `limit`, there may be more."""


async def choose(bus: Bus, ledger: Ledger, bulk: Bulk) -> BulkReport:
    """Find the requests that the action applies to, and change nothing."""
    if bulk.command == "retry":
        await ledger.database.refuse_if_upgrading("A retry")
    if bulk.to and (catalog := await catalog_in_force(bus)) and bulk.to not in catalog.serving:
        raise Refused(f"The catalog has no agent {bulk.to}. It has: {', '.join(catalog.serving)}.")
    keys, chosen = await selection.find(ledger, bulk, bulk.statuses), list[Chosen]()
    for start in range(0, len(keys), _READ_AT_ONCE):
        matching = await _matching(ledger, bulk, keys[start : start + _READ_AT_ONCE])
        chosen += [each for each, _ in matching]
    return BulkReport(count=len(chosen), requests=chosen[: bulk.limit])


async def carry_out(
    bus: Bus,
    ledger: Ledger,
    bulk: Bulk,
    report: BulkReport,
) -> BulkReport:
    """Publish the action for each chosen request that still matches. It is safe to stop at any
    point, and to run again.
    """
    loop, sent = asyncio.get_running_loop(), 0
    size = max(1, min(_READ_AT_ONCE, int(bulk.rate.per_second * _STEP_SECONDS)))
    next_step = loop.time()
    for start in range(0, 0 if bulk.dry_run else len(report.requests), size):
        await asyncio.sleep(next_step - loop.time())
        next_step = loop.time() + size * bulk.rate.interval
        shown = {(c.tenant, c.request_id): c for c in report.requests[start : start + size]}
        records = []
        for now, entry in await _matching(ledger, bulk, list(shown)):
            waits = [w for w in now.wait_ids if w in shown[entry.packet.key].wait_ids]
            records.append(_records(bulk, entry, waits))
        await bus.publish([Message.of(record) for each in records for record in each])
        sent += sum(map(bool, records))
    return report.but(sent=sent)


async def _matching(ledger: Ledger, bulk: Bulk, keys: Sequence[Key]) -> list[tuple[Chosen, Entry]]:
    entries = await ledger.read(keys)
    retried: set[Key] = set()
    if bulk.command == "retry":
        retried = set(await ledger.read([(key[0], retry_id(*key)) for key in keys]))
    found = []
    for key in keys:
        if key in entries and (key[0], retry_id(*key)) not in retried:
            if chosen := _match(bulk, entries[key]):
                found.append((chosen, entries[key]))
    return found


def _match(bulk: Bulk, entry: Entry) -> Chosen | None:
    """Return the request as chosen, if the ledger shows that the action applies to it now."""
    (tenant, request_id), result = entry.packet.key, entry.result
    waits = [b.packet.wait for b in entry.waiting.values() if b.packet.wait]
    states: list[tuple[str, str | None, str]]
    if bulk.command == "retry":
        can = result is not None and not retries.obstacle(entry)
        states = [(result.status, result.reason, "")] if result and can else []
    elif entry.state != "open" or any(w.undo or w.kind == "takeover" for w in waits):
        states = []  # A person must read the review of an undo, and is busy with a takeover.
    elif waits:
        if bulk.command != "cancel":  # No command settles a timer or the wait for a signal.
            waits = [wait for wait in waits if wait.needs_person or wait.kind == "outage"]
        states = [(_FOR_PEOPLE.get(w.kind, "pending"), w.reason, w.wait_id) for w in waits]
    else:
        states = [("in_progress", None, "")]
    states = [s for s in states if s[0] in bulk.statuses and bulk.reason in (None, s[1])]
    if not states:
        return None
    return Chosen(
        tenant=tenant,
        request_id=request_id,
        status=states[0][0],
        reason=states[0][1],
        wait_ids=tuple(state[2] for state in states if bulk.command in ("deny", "reassign")),
        retry_id=retry_id(tenant, request_id) if bulk.command == "retry" else None,
    )


def _records(bulk: Bulk, entry: Entry, wait_ids: Sequence[str]) -> Sequence[Request | Command]:
    if bulk.command == "retry":
        return [retries.request_for(entry)]
    tenant, request_id = entry.packet.key
    command = Command(command="cancel", request_id=request_id, tenant=tenant)
    command = command.but(by=bulk.by, text=bulk.text, agent=bulk.to, intent=bulk.intent)
    if bulk.command == "cancel":
        return [command]
    return [command.but(command=bulk.command, wait_id=wait_id) for wait_id in wait_ids]
