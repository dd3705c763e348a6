"""The keeper's consumers apply outcomes and commands to the ledger, and call the review hook."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, get_args

from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.guards import Guards
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, parse, validate
from shunter.contracts.command import Command
from shunter.contracts.result import Result
from shunter.contracts.signal import Signal
from shunter.contracts.takeover import SessionCommand, SessionVerb
from shunter.contracts.verdict import Verdict
from shunter.core.dead_letters import CRASHED, dead_letter
from shunter.core.decision import NOTHING, Decision
from shunter.core.edits import Decide, Edit
from shunter.core.last_release import UPGRADING
from shunter.core.mailbox import Mailbox
from shunter.core.message import Delivery
from shunter.core.rules.attachments import MISSING
from shunter.core.screening import Screening
from shunter.keeper import signals
from shunter.keeper.commands import addressed_branch, apply_command
from shunter.keeper.settlement import refresh_waiting_result
from shunter.keeper.takeovers import SessionChange
from shunter.keeper.wait_hook import HOOK_SECONDS, is_hook_call
from shunter.ledger.sessions import Session
from shunter.ledger.signals import SignalStore
from shunter.ledger.store import Decided, Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer, GuardedConsumer, R
from shunter.usercode.jobs import Job

_HOOK_PAUSES = (0, 1, 5)

_Order = Command | Signal | SessionCommand
_Commands = Sequence[tuple[Delivery, _Order]]


def _with_fresh_result(decide: Decide) -> Decide:
    return lambda entry, ctx: refresh_waiting_result(entry, decide(entry, ctx), ctx)


class KeeperConsumer(Consumer[R]):
    role = "keeper"

    def __init__(self, view: ClusterView, ledger: Ledger) -> None:
        super().__init__(view)
        self._ledger, self._signals = ledger, SignalStore(ledger)


class OutcomeConsumer(KeeperConsumer[Verdict]):
    topic = topics.OUTCOMES.name
    record_type = Verdict

    def wants(self, delivery: Delivery) -> bool:
        return not is_hook_call(delivery)

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        def edits(mailbox: Mailbox) -> list[Edit]:
            return [signals.edit_for(verdict, mailbox) for _, verdict in batch]

        awaited = [(v.packet.request.tenant, at) for _, v in batch if (at := signals.awaited_by(v))]
        if awaited:
            return await self._signals.open_waits(awaited, edits, self.ctx)
        return await self._ledger.change(edits(Mailbox()), self.ctx)

    def take_shortcuts(self, records: Sequence[Verdict]) -> Sequence[tuple[Verdict, Decide]]:
        """Take all but the waits for signals, which need a lock that comes before the request's."""
        apply, empty = signals.apply_outcome, Mailbox()
        return [(v, partial(apply, v, empty)) for v in records if not signals.awaited_by(v)]


class CommandConsumer(KeeperConsumer[_Order], GuardedConsumer[_Order]):
    topic = topics.COMMANDS.name

    def __init__(self, view: ClusterView, ledger: Ledger, code: CodeLoader) -> None:
        super().__init__(view, ledger)
        self._code = code

    def parse(self, delivery: Delivery) -> _Order:
        data = parse(delivery.value)
        if data.get("command") in get_args(SessionVerb):
            order = validate(SessionCommand, data)
            return order if order.command_id else order.but(command_id=delivery.place)
        if data.get("command") != "signal":
            for name in Command.unusable(data, self.view.catalog.policy.ignore_fields):
                del data[name]
            return validate(Command, data)
        signal = validate(Signal, data)
        return signal if signal.signal_id else signal.but(signal_id=delivery.place)

    async def abandon(self, delivery: Delivery, record: _Order, detail: str) -> Decided:
        if not isinstance(record, Command):
            return Decided.of([self._letter(delivery, record, CRASHED, detail)])
        return await super().abandon(delivery, record, detail)

    def rounds(self, batch: _Commands) -> list[_Commands]:
        """Split the batch into runs of commands and runs of signals, in the topic's order.

        A session command has a round of its own, since it must see what the last one did.
        """
        runs = groupby(batch, lambda i: i[0] if type(i[1]) is SessionCommand else type(i[1]))
        return [list(run) for _, run in runs]

    def lane(self, record: _Order) -> str:
        return record.tenant if record.command == "answer" else ""

    def order_keys(self, delivery: Delivery, record: _Order | Unreadable) -> list[Hashable]:
        if isinstance(record, Signal):
            return [record.address]
        if isinstance(record, SessionCommand):
            return [("session", record.tenant, record.session_id)]
        return [(record.tenant, record.request_id)] if isinstance(record, Command) else []

    async def screen(self, delivery: Delivery, record: _Order) -> Screening | None:
        if not isinstance(record, Command) or record.command != "answer":
            return None
        key, reply = (record.tenant, record.request_id), record.text or ""
        entry = (await self._ledger.read([key])).get(key)
        packet = addressed_branch(record, entry).packet if entry else None
        if packet is None or packet.wait is None or packet.wait.wait_id != record.wait_id:
            # The decision will refuse or ignore this reply, unless that wait opens in between.
            return Screening.failed(reply, "the reply came before its question")
        guards = Guards(self.view.catalog.policy, self._code)
        replying = packet.request.but(attachments=record.attachments)
        return await guards.screen_reply(reply, replying, key[1], packet.wait.question)

    async def decide(self, batch: _Commands) -> Decided:
        if not self.view.fleet.upgrading:
            return await self._apply(batch)
        whys = [await self._ledger.database.refusal_of(order) for _, order in batch]
        allowed = [each for each, why in zip(batch, whys, strict=True) if not why]
        decided = await self._apply(allowed) if allowed else Decided([], [])
        letters = [
            self._letter(*e, UPGRADING, why) for e, why in zip(batch, whys, strict=True) if why
        ]
        return replace(decided, messages=[*decided.messages, *Decided.of(letters).messages])

    def _letter(self, delivery: Delivery, order: _Order, cause: str, detail: str) -> Decision:
        if isinstance(order, Signal):
            return signals.refuse(delivery, order, cause, detail, self.ctx())
        key = (order.tenant, order.request_id) if isinstance(order, Command) else None
        letter = dead_letter(delivery, self.ctx(), cause, detail, key)
        return Decision([letter.but(tenant=order.tenant)])

    async def _apply(self, batch: _Commands) -> Decided:
        if isinstance(order := batch[0][1], SessionCommand):
            change = partial(self._session_edits, batch[0][0], order)
            return await self._ledger.change(change, self.ctx, from_callers=True)
        if came := [(d, record) for d, record in batch if isinstance(record, Signal)]:
            deliver = partial(signals.deliver, came)
            return await self._signals.receive([s for _, s in came], deliver, self.ctx)
        edits = [await self._edit_for(d, c) for d, c in batch if isinstance(c, Command)]
        return await self._ledger.change(edits, self.ctx, from_callers=True)

    def _session_edits(
        self, delivery: Delivery, command: SessionCommand, connection: Any
    ) -> list[Edit]:
        key = (command.tenant, command.session_id)
        session = self._ledger.sessions.lock(connection, [key]).get(key, Session())
        return SessionChange(delivery, command, *session).edits()

    async def _edit_for(self, delivery: Delivery, command: Command) -> Edit:
        key = (command.tenant, command.request_id)
        if detail := await self._ledger.files.receive(key, command.attachments, self.view.clock):
            return key, lambda _, ctx: Decision([dead_letter(delivery, ctx, MISSING, detail, key)])
        return key, _with_fresh_result(partial(apply_command, delivery, command.light))


def _is_review(result: Result) -> bool:
    return any(wait.kind == "review" for wait in result.waits)


class ReviewHookConsumer(KeeperConsumer[Result]):
    """This calls `policy.on_review` for each result that waits in review.

    It reads results like any upstream system, so a slow ticket system holds up no request.
    """

    topic = topics.RESULTS.name
    record_type = Result
    has_lanes = True

    def __init__(self, view: ClusterView, ledger: Ledger, code: CodeLoader) -> None:
        super().__init__(view, ledger)
        self._code = code
        self._in_flight: set[str] = set()

    def lane(self, record: Result) -> str | None:
        """Give reviews a lane, so that a call that hangs or is retried delays no later review."""
        return "on_review" if _is_review(record) else None

    async def decide(self, batch: Sequence[tuple[Delivery, Result]]) -> Decided:
        reviews = {r.id: (d, r) for d, r in batch if _is_review(r) and r.id not in self._in_flight}
        self._in_flight.update(reviews)  # A repeated result may arrive during the first's call.
        try:
            # Skip reviews that have ended, which a new hook finds on an old topic.
            keys = {(r.tenant, r.request_id) for _, r in reviews.values()}
            entries = await self._ledger.read(keys)
            current = {e.result.id for e in entries.values() if e.result and e.waiting}
            calls = [self._call_hook(d, r) for d, r in reviews.values() if r.id in current]
            return Decided.of(await asyncio.gather(*calls))
        finally:
            self._in_flight.difference_update(reviews)

    async def _call_hook(self, delivery: Delivery, result: Result) -> Decision:
        hook = self.view.catalog.policy.on_review
        if hook is None:
            return NOTHING
        for pause in _HOOK_PAUSES:
            await asyncio.sleep(pause)
            ending = await Job(self._code.lazy(hook), result).within(HOOK_SECONDS)
            if ending.error is None:
                return NOTHING
        detail = f"{hook} raised {type(ending.error).__name__}"
        key = (result.tenant, result.request_id)
        return Decision([dead_letter(delivery, self.ctx(), "hook_failed", detail, key)])
