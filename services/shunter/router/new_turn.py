"""This module admits a request as the next turn of its session, and does no I/O itself.

`repair/` decides what the message means for the turns that are open. This applies that decision,
to them and to the new request, while all of them are locked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from shunter.contracts.packet import Goal, Packet
from shunter.contracts.verdict import End, Route
from shunter.core import interruptions, payloads, takeovers
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.edits import Edit
from shunter.core.ledger_entry import Entry, Key
from shunter.core.rules import consent, facts, replies
from shunter.router import canaries, continuation, plan_continuation, sessions
from shunter.router.follow_ups import in_context
from shunter.router.open_turns import OpenTurn, is_open
from shunter.router.repair.holds import unread
from shunter.router.repair.message import Message, Reading
from shunter.router.repair.reading import only_as_an_answer
from shunter.router.routing import Routing, route
from shunter.router.takeovers import ForAPerson


@dataclass
class NewTurn:
    session: Sequence[Entry]
    """The session's turns, as they were read under its lock."""
    goal: Goal
    """What the message asks for by itself."""
    packet: Callable[[], Packet | None]
    """This returns the new request's first packet, or None if the request is not new."""
    is_refused: bool = False
    """Whether the request is not to be routed, so that its text counts as unread."""
    _locked: dict[Key, Entry | None] = field(default_factory=dict, init=False)
    _reading: Reading | None = field(default=None, init=False)
    _taken: Entry | None = field(default=None, init=False)
    """The turn whose place it takes."""
    _person: ForAPerson | None = field(default=None, init=False)

    def edits(self) -> list[Edit]:
        """Return the edits that look at each open turn under its lock, and then change it."""
        keys = [entry.packet.key for entry in self.session if is_open(entry)]
        return [(key, partial(step, key)) for step in (self._look, self._change) for key in keys]

    def reading(self, ctx: DecisionContext) -> Reading:
        if self._reading is None:
            packet, recent = self.packet(), self._recent(ctx)
            assert packet is not None
            request = packet.request.but(attachments=packet.attachments)
            turns = [OpenTurn(e, ctx) for e in reversed(self._turns()) if is_open(e)]
            if ctx.upgrading:
                history = sessions.history(recent, ctx.catalog)
                goal = in_context(request, self.goal, history, ctx.catalog, chats=False)
                turns = [] if self.is_refused else turns
                self._reading = only_as_an_answer(Message(request, goal, recent, turns, ctx))
            elif packet.withheld or self.is_refused:
                self._reading = unread(Message(request, self.goal, recent, turns, ctx))
            else:
                history = sessions.history(recent, ctx.catalog)
                goal = in_context(request, self.goal, history, ctx.catalog)
                self._person = ForAPerson(Message(request, goal, recent, turns, ctx), self._turns())
                self._reading = self._person.read()
        return self._reading

    def is_a_repair(self, ctx: DecisionContext) -> bool:
        reading = self.reading(ctx)
        if self._person and self._person.is_for_a_takeover:
            return True
        return bool(reading.continues or (reading.goal.remark and (reading.ends or reading.holds)))

    def informed(self, packet: Packet, ctx: DecisionContext) -> Packet:
        """Return the packet with its session's history, facts and open question."""
        reading = self.reading(ctx)
        recent = self._recent(ctx)
        packet = sessions.with_session_facts(canaries.inherited(packet, recent), recent, ctx)
        packet = sessions.with_repeated_secrets(packet, self._turns(), ctx.catalog)
        packet = packet.but(obeyed=takeovers.obeyed(self.session))
        over = {*reading.ends, reading.continues and reading.continues.key}
        question = sessions.open_question([e for e in self._turns() if e.packet.key not in over])
        return packet.but(open_question=question, tentative=packet.tentative or reading.tentative)

    def take_its_place(
        self, entry: Entry, packet: Packet, ctx: DecisionContext
    ) -> tuple[Entry, Packet, Routing | None]:
        """Return the new request's entry and packet, with its routing if it is no first route."""
        reading, earlier = self.reading(ctx), self._taken
        if routing := self._person and self._person.routing(packet):
            return entry, packet, routing
        if earlier and reading.how == "answers":
            return _as_a_reply(entry, packet, earlier, reading.tentative, ctx)
        if earlier:
            packet = continuation.start_over(packet, earlier, ctx)
            packet = packet.but(
                facts={n: f for n, f in packet.facts.items() if n not in reading.voids}
            )
            packet = facts.learn(packet, reading.values, "reply", ctx.catalog, ctx.now)
            packet = packet.but(tentative=packet.tentative or reading.tentative)
        if earlier and reading.how == "joins":
            before = [e for e in self._recent(ctx) if e.packet.turn < earlier.packet.turn]
            goal = earlier.packet.goal if earlier.packet.goal.intent else packet.goal
            packet = continuation.joined(packet.but(goal=goal), before, ctx)
        if (gather := ctx.policy.gather) and self._may_go_on(packet, ctx):
            packet = packet.but(gathering=True)
            return entry, packet, Routing(packet, Route(why="resume", delay=gather))
        return entry, packet, None

    def _may_go_on(self, packet: Packet, ctx: DecisionContext) -> bool:
        """Return whether the caller's next message may be the rest of this one."""
        request = packet.request
        if self._taken:
            return self._taken.packet.gathering
        is_about_a_turn = packet.goal.remark and (
            self.reading(ctx).ends or any(map(is_open, self._turns()))
        )
        return not (request.intent or request.plan or request.parent or is_about_a_turn)

    def _turns(self) -> list[Entry]:
        turns = (self._locked.get(entry.packet.key, entry) for entry in self.session)
        return [entry for entry in turns if entry]

    def _recent(self, ctx: DecisionContext) -> list[Entry]:
        return sessions.recent_requests(self._turns(), ctx)

    def _look(self, key: Key, entry: Entry | None, ctx: DecisionContext) -> Decision:
        self._locked[key] = entry.at_rest if entry and entry.state != "forgotten" else None
        return NOTHING

    def _change(self, key: Key, entry: Entry | None, ctx: DecisionContext) -> Decision:
        if entry is None or (packet := self.packet()) is None:
            return NOTHING
        reading, entry, by = self.reading(ctx), entry.at_rest, packet.request_id
        if reading.continues and reading.continues.key == key:
            self._taken = entry
            if reading.how != "answers":
                end = End(status="cancelled", reason="superseded", detail=f"started over as {by}")
                return interruptions.end(entry, end, by, ctx)
            entry.fetch(payloads.keys_in((b.packet for b in entry.branches.values()), ctx.catalog))
            return continuation.supersede(entry, by, packet.request.text, ctx)
        if key in reading.ends:
            decision = interruptions.end(entry, reading.ends[key], by, ctx)
            self._locked[key] = decision.entry
            return decision
        if key not in reading.holds:
            return NOTHING
        return interruptions.hold(entry, self._with_its_secrets(packet, ctx), ctx)

    def _with_its_secrets(self, packet: Packet, ctx: DecisionContext) -> Packet:
        """Return the packet with all that must be masked where another turn shows its text."""
        reading, text = self.reading(ctx), packet.request.text
        wait = reading.continues and reading.continues.question
        if wait and wait.field and (value := replies.value_in(text, wait, ctx.catalog)):
            packet = facts.learn(packet, {wait.field: value}, "reply", ctx.catalog, ctx.now)
        return sessions.with_repeated_secrets(packet, self._turns(), ctx.catalog)


def _as_a_reply(
    entry: Entry, packet: Packet, waiting: Entry, is_in_doubt: bool, ctx: DecisionContext
) -> tuple[Entry, Packet, Routing]:
    packet, claims = continuation.take_over(packet, waiting, ctx)
    packet = packet.but(tentative=packet.tentative or is_in_doubt)
    entry = entry.but(claims=tuple(claims), later=waiting.later)
    entry, packet = plan_continuation.carry_over(entry, packet, waiting, ctx)
    ruling = packet.rulings[-1]
    if replies.withdraws(packet.request.text, ruling.wait, ctx.catalog):
        return entry, packet, Routing(packet, replies.WITHDRAWN)
    if entry.later and consent.allows(ruling, packet, ctx.catalog):
        entry = entry.with_consent()
    return entry, packet, route(packet, "resume", ctx)
