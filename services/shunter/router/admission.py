"""The router's advances: admitting a request once, and dispatching a packet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from shunter.bus.letters import dead_letter
from shunter.bus.message import Delivery
from shunter.contracts.event import Event
from shunter.contracts.packet import MAIN, Goal, Packet, Step, Trace
from shunter.contracts.request import Request
from shunter.contracts.verdict import End, Hold, Route, Verdict
from shunter.decision import NOTHING, Decision, World
from shunter.ledger import fence, payloads
from shunter.ledger.edits import Edit, edit_of
from shunter.ledger.entry import Branch, Entry, Key
from shunter.policy import doubts, inheriting, replies, wording
from shunter.router import continuing, sessions
from shunter.router.explaining import explain
from shunter.router.opinions import wants_judge, with_opinion
from shunter.router.routing import Routing, route
from shunter.router.shortlist import Opinion

_UNREAD = Goal()  # as a default, pydantic would copy it deeply for each request


class Arrival(NamedTuple):
    """A request as it came in."""

    delivery: Delivery
    request: Request
    request_id: str
    fingerprint: str
    trace: Trace
    upstream_span: str | None

    @property
    def key(self) -> Key:
        return self.request.tenant, self.request_id


@dataclass
class Admission:
    """A request that has been read, with what the ledger held of its parent and its session."""

    arrival: Arrival
    goal: Goal
    parent: Packet | None = None
    turn: int = 0
    session: Sequence[Entry] = ()
    began: datetime | None = None
    """When the router took it up."""
    _is_new: bool = field(default=False, init=False)
    _superseded: Entry | None = field(default=None, init=False)

    def edits(self) -> list[Edit]:
        """To be made in this order, in one transaction, so that a question is answered once."""
        own = self.arrival.key
        if not self.session or self.session[-1].packet.wait is None:
            return [(own, self._admit)]
        return [
            (own, self._look),
            edit_of(self.session[-1].packet, self._supersede),
            (own, self._admit),
        ]

    def _look(self, entry: Entry | None, world: World) -> Decision:
        self._is_new = entry is None and not _too_late(self.arrival, entry, world)
        self._superseded = None
        return NOTHING

    def _supersede(self, last: Entry | None, world: World) -> Decision:
        text = self.arrival.request.text
        if not (self._is_new and fence.admits(last, self.session[-1].packet, "waiting")):
            return NOTHING
        if self.arrival.request.plan or not sessions.answers(text, self.goal, last, world):
            return NOTHING
        last.fetch(payloads.keys_in(branch.packet for branch in last.branches.values()))
        self._superseded = last
        return sessions.supersede(last, self.arrival.request_id, text, world)

    def _admit(self, entry: Entry | None, world: World) -> Decision:
        arrival, text = self.arrival, self.arrival.request.text
        if refusal := _too_late(arrival, entry, world):
            return refusal
        if entry is not None and entry.state != "forestalled":
            return _again(arrival, entry, world)
        packet = first_packet(
            arrival.request, arrival.request_id, arrival.trace, self.parent, world
        )
        goal = doubts.kept(self.goal, self.parent.goal) if self.parent else self.goal
        packet = sessions.follow(packet.but(goal=goal, turn=self.turn), self.session, world)
        judge, forestalled = world.policy.judge, entry is not None
        entry = _entry(arrival, packet, world)
        if forestalled:
            routing = Routing(packet, End(status="cancelled", reason="cancelled"))
        elif self._superseded is not None:
            packet, claims = sessions.take_over(packet, self._superseded, world)
            entry = entry.but(claims=tuple(claims))
            entry, packet = continuing.carried(entry, packet, self._superseded, world)
            withdrawn = replies.withdraws(text, packet.rulings[-1].wait, world.catalog)
            routing = (
                Routing(packet, replies.WITHDRAWN) if withdrawn else route(packet, "resume", world)
            )
        elif judge and wants_judge(packet):
            # The timer fires only if this router dies before the judge's opinion is written.
            routing = Routing(packet, Route(why="resume", delay=judge.timeout + world.policy.lease))
        else:
            routing = route(packet, "first", world)
        return _dispatch(entry, routing, None, world, self.began).after(
            _received(arrival, packet, world)
        )


def judged(packet: Packet, opinion: Opinion, entry: Entry | None, world: World) -> Decision:
    """Route a request that the classifier was unsure of. With no opinion, that verdict stands."""
    if not fence.admits(entry, packet, "sleeping", "moving"):
        return NOTHING
    routing = route(with_opinion(packet, opinion, world), "first", world)
    return _dispatch(entry, routing, None, world, entry.branch.since)


def turn_away(
    arrival: Arrival, cause: str, detail: str, next: End | Hold, entry: Entry | None, world: World
) -> Decision:
    """Dead-letter a request. If its id is new it is taken, so that the caller gets one result."""
    if refusal := _too_late(arrival, entry, world):
        return refusal
    letter = dead_letter(arrival.delivery, world, cause, detail, arrival.key)
    if entry is not None and entry.state != "forestalled":
        same = entry.fingerprint == arrival.fingerprint
        return _again(arrival, entry, world) if same else Decision([letter])
    packet = first_packet(arrival.request, arrival.request_id, arrival.trace, None, world)
    dispatched = _dispatch(_entry(arrival, packet, world), Routing(packet, next), None, world)
    return dispatched.after(letter, _received(arrival, packet, world))


def reroute(verdict: Verdict, goal: Goal | None, entry: Entry | None, world: World) -> Decision:
    """`goal` is the new reading, for a packet whose intent was open."""
    packet = fence.accept(entry, verdict, world)
    if entry is None or packet is None or not isinstance(verdict.next, Route):
        return NOTHING
    routing = route(packet.but(goal=goal) if goal else packet, verdict.next.why, world)
    return _dispatch(entry, routing, verdict.cause, world)


def first_packet(
    request: Request, request_id: str, trace: Trace, parent: Packet | None, world: World
) -> Packet:
    packet = Packet(
        request_id=request_id,
        request=request,
        language=wording.language_of(request),
        trace=trace,
        constraints=request.constraints,
        permissions=request.permissions,
        goal=_UNREAD,
        budget=world.budget_for(request),
    )
    return _inherit(packet, parent, world) if parent else packet


def _inherit(packet: Packet, parent: Packet, world: World) -> Packet:
    """Coming in by the front door counts as a handoff, and gains nothing that the parent lacked."""
    left = parent.budget.but(handoffs=parent.budget.handoffs - 1)
    # An agent is no caller, and cannot vouch for a field that only the context may give.
    vouched = world.catalog.context_fields
    context = packet.request.context | {name: parent.request.context.get(name) for name in vouched}
    return packet.but(
        request=packet.request.but(context=context),
        budget=inheriting.budget(left, packet.budget),
        ancestors=parent.ancestors + parent.path,
        permissions=[p for p in packet.permissions if p in parent.permissions],
        constraints=inheriting.constraints(parent.constraints, packet.constraints),
        tentative=parent.tentative,
    )


def _too_late(arrival: Arrival, entry: Entry | None, world: World) -> Decision | None:
    """Refuse what may have run before retention removed it. A record need not have a time."""
    oldest = (world.now.timestamp() - world.policy.retention.ids) * 1000
    if entry is None and 0 < arrival.delivery.timestamp < oldest:
        detail = "the record is older than policy.retention.ids, so it may have run before"
    elif entry is not None and entry.state == "forgotten":
        detail = f"the request {arrival.request_id} has ended, and has left the ledger"
    else:
        return None
    return Decision([dead_letter(arrival.delivery, world, "forgotten", detail, arrival.key)])


def _again(arrival: Arrival, entry: Entry, world: World) -> Decision:
    if entry.fingerprint != arrival.fingerprint:
        detail = f"the id {arrival.request_id} was already used for a request with other content"
        return Decision([dead_letter(arrival.delivery, world, "conflict", detail, arrival.key)])
    return Decision([entry.result] if entry.result else [])


def _entry(arrival: Arrival, packet: Packet, world: World) -> Entry:
    return Entry(arrival.fingerprint, Branch("moving", packet, world.now, None))


def _received(arrival: Arrival, packet: Packet, world: World) -> Event:
    request = packet.request
    return world.event(
        packet.but(branch=MAIN),
        "received",
        f"a request in {packet.language}" + (f", from {request.parent}" if request.parent else ""),
        span_id=packet.trace.span_id,
        parent_span_id=arrival.upstream_span,
        text=request.text,
        language=packet.language,
        session_id=request.session_id,
        parent=request.parent,
        continues=packet.continues.request_id if packet.continues else None,
    )


def _dispatch(
    entry: Entry, routing: Routing, cause: str | None, world: World, began: datetime | None = None
) -> Decision:
    packet = fence.next_version(entry, routing.packet)
    summary, data = explain(routing, world)
    # A request's first decision carries the time that it took.
    seconds = (world.now - began).total_seconds() if began and data["outcome"] != "judge" else None
    event = world.event(packet, "routed", summary, cause=cause, seconds=seconds, **data)
    match routing.next:
        case Step() as step:
            chosen = routing.choice.chosen
            world.fleet.sent(step.agent, chosen.probes if chosen else (), world.now)
            # With somebody standing by, the keeper looks early at whether the workers are there.
            seconds = (
                min(world.policy.lease / 3, world.policy.pickup)
                if step.standby
                else world.policy.pickup
            )
            due = min(world.after(seconds), packet.budget.deadline)
            return Decision([event, packet], fence.advance(entry, "queued", packet, world, due))
        case Route(why=why, delay=delay):
            asleep = fence.sleep(entry, packet, Route(why=why), event.id, world, delay)
            return Decision([event], asleep)
        case next:
            entry, verdict = fence.pass_on(entry, packet, next, event.id, world)
            return Decision([event, verdict], entry)
