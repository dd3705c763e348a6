"""This module makes the router's changes to the ledger, and does no I/O itself.

It admits a new request once, however often its record arrives. It also turns each routing decision
into the branch's next state and the records to publish.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from shunter.contracts.event import Event
from shunter.contracts.file import references
from shunter.contracts.packet import MAIN, Goal, Packet, Step, Trace
from shunter.contracts.request import DEFAULT_PRIORITY, Request
from shunter.contracts.verdict import End, Hold, Route, Verdict
from shunter.core import fence, held_tasks
from shunter.core.dead_letters import dead_letter
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.edits import Edit
from shunter.core.fleet import Dispatch
from shunter.core.last_release import without_new_fields
from shunter.core.ledger_entry import Branch, Entry, Key
from shunter.core.message import Delivery
from shunter.core.rules import approvers, caller_messages, doubts, grounds, inheritance
from shunter.core.rules.attachments import event_data, remark
from shunter.core.rules.retries import obstacle
from shunter.core.takeovers import obeyed
from shunter.core.tenant_limits import Standings
from shunter.router import canaries, retries, sessions, takeovers
from shunter.router.explanations import explain
from shunter.router.judge_policy import wants_judge, with_opinion
from shunter.router.judge_prompt import Opinion
from shunter.router.new_turn import NewTurn
from shunter.router.routing import Routing, route
from shunter.router.turning_away import turn_away

_NO_GOAL = Goal()  # shared, because pydantic would deep-copy a default for each request
_AFTER_THE_TOPIC = 2**48  # A task that a worker holds has its offset as its place.


class Arrival(NamedTuple):
    """An arrival is a parsed request, with the record that it came in, its id and its trace."""

    delivery: Delivery
    request: Request
    request_id: str
    fingerprint: str
    trace: Trace
    upstream_span: str | None
    ignored_fields: Sequence[str] = ()

    @property
    def key(self) -> Key:
        return self.request.tenant, self.request_id

    @property
    def stop(self) -> End | Hold | None:
        """Return what follows in place of routing, if a guard stopped the request."""
        return self.delivery.screening.stop if self.delivery.screening else None


class Refusal(NamedTuple):
    """A refusal is the dead letter of a request that cannot be routed, and what then follows."""

    cause: str
    detail: str
    next: End | Hold


@dataclass
class Admission:
    """An admission is a new request with its intent, its parent and its session.

    It is made anew for each try of its transaction, which holds the session's lock.
    """

    arrival: Arrival
    goal: Goal
    """What its text asks for by itself."""
    parent: Packet | None = None
    began: datetime | None = None
    """When the router began to work on the request."""
    standings: Standings = field(default_factory=Standings)
    refusal: Refusal | None = None
    turn: int = 0
    session: Sequence[Entry] = ()
    _packet: Packet | None = field(default=None, init=False)
    """The first packet of a turn or a retry, once it is known to be new."""
    _turn: NewTurn | None = field(default=None, init=False)
    _retried: Entry | None = field(default=None, init=False)

    @property
    def session_key(self) -> Key | None:
        request = self.arrival.request
        return (request.tenant, request.session_id) if request.session_id else None

    def edits(self) -> list[Edit]:
        """Return the edits that admit the request, and that change the earlier turns.

        They must be made in this order and in one transaction. Otherwise a question could be
        answered twice, or a side effect could begin after its withdrawal had been admitted.
        """
        own, refusal = self.arrival.key, self.refusal
        admit = partial(self._refuse, refusal) if refusal else self._admit
        if retried := self.arrival.request.retries:
            if refusal:
                return [(own, admit)]
            # A retry is read as it was the first time, and not as a reply to what came since.
            hand_over = (own[0], retried), self._hand_over
            return [(own, self._check_if_new), hand_over, (own, admit)]
        if self.session_key:
            self._turn = NewTurn(self.session, self.goal, lambda: self._packet, bool(refusal))
            return [(own, self._check_if_new), *self._turn.edits(), (own, admit)]
        return [(own, admit)]

    def _check_if_new(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        # A retry that was cancelled early still takes the claims, for its own retry.
        is_absent = entry is None or (
            entry.state == "forestalled" and bool(self.arrival.request.retries)
        )
        if is_absent and not _refuse_if_forgotten(self.arrival, entry, ctx):
            self._packet = self._first_packet(ctx)
        return NOTHING

    def _first_packet(self, ctx: DecisionContext) -> Packet:
        arrival = self.arrival
        packet = first_packet(arrival.request, arrival.request_id, arrival.trace, self.parent, ctx)
        return packet.but(turn=self.turn, withheld=bool(arrival.stop))

    def _hand_over(self, original: Entry | None, ctx: DecisionContext) -> Decision:
        self._retried = original
        return retries.hand_over(original) if self._packet else NOTHING

    def _refuse(self, refusal: Refusal, entry: Entry | None, ctx: DecisionContext) -> Decision:
        next = takeovers.stop_in(self.session, refusal.next, ctx.now)
        return reject(self.arrival, refusal.cause, refusal.detail, next, entry, ctx, self)

    def _admit(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        arrival, turn = self.arrival, self._turn
        if refusal := _refuse_if_forgotten(arrival, entry, ctx):
            return refusal
        if entry is not None and entry.state != "forestalled":
            return _answer_duplicate(arrival, entry, ctx)
        if arrival.request.retries and (why := obstacle(self._retried)):
            detail = f"{arrival.request.retries} cannot be retried: {why}"
            return Decision(
                [dead_letter(arrival.delivery, ctx, "not_retried", detail, arrival.key)]
            )
        forestalled, turn = entry is not None, turn if self._packet else None
        packet = self._packet or self._first_packet(ctx)
        goal = turn.reading(ctx).goal if turn else self.goal
        if self.parent:
            lacking = grounds.inherited_by_handoff(self.parent, ctx.catalog)
            goal = doubts.with_earlier_doubts(goal, self.parent.goal).but(inherited=lacking)
        packet = packet.but(goal=goal)
        if turn:
            packet = turn.informed(packet, ctx)
        else:
            packet = sessions.with_session_facts(packet, (), ctx)
        entry = _new_entry(arrival, packet, ctx)
        if self._retried is not None:
            packet, entry = retries.take_up(packet, entry, self._retried, ctx)
            entry = takeovers.held_if_taken(entry, self.session, ctx.now)
        # A message that only takes up or ends an open turn adds nothing to its tenant's load.
        is_repair = turn is not None and turn.is_a_repair(ctx)
        if not (forestalled or is_repair or isinstance(arrival.stop, End)):
            if over := self.standings.refusal(packet.request.tenant, ctx.now):
                received = _received_event(arrival, packet, ctx)
                return turn_away(entry, packet, over, ctx).after(received)
        self.standings.count(packet.request.tenant)
        routing = None
        if forestalled:
            routing = Routing(packet, End(status="cancelled", reason="cancelled"))
        elif arrival.stop:
            routing = Routing(packet, takeovers.stop_in(self.session, arrival.stop, ctx.now))
        elif turn:
            entry, packet, routing = turn.take_its_place(entry, packet, ctx)
        dispatched = _dispatch(entry, routing or _first_route(packet, ctx), None, ctx, self.began)
        return dispatched.after(_received_event(arrival, packet, ctx))


def _first_route(packet: Packet, ctx: DecisionContext) -> Routing:
    if (judge := ctx.policy.judge) and wants_judge(packet):
        # The timer fires only if this router dies before the judge's opinion is written.
        return Routing(packet, Route(why="resume", delay=judge.timeout + ctx.policy.lease))
    return route(packet, "first", ctx)


@dataclass
class AfterJudge:
    """This decision routes a request that the classifier was unsure of, by the judge's opinion.

    If the judge chose no intent, the request is routed as an unsure one.
    """

    packet: Packet
    opinion: Opinion
    _was_in_time: bool = field(default=False, init=False)

    def __call__(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        if fence.admits(entry, self.packet, "sleeping", "moving"):
            self._was_in_time = True
            routing = route(with_opinion(self.packet, self.opinion, ctx), "first", ctx)
            return _dispatch(entry, routing, None, ctx, entry.branch.since)
        if self._was_in_time:  # This is a retry of a write whose acknowledgement was lost.
            return NOTHING
        # The call has been paid for, so it still needs an event.
        summary = "the request had moved on, so the judge's opinion is discarded"
        return Decision([ctx.event(self.packet, "overdue", summary, outcome="judge")])


def reject(
    arrival: Arrival,
    cause: str,
    detail: str,
    next: End | Hold,
    entry: Entry | None,
    ctx: DecisionContext,
    as_a_turn: Admission | None = None,
) -> Decision:
    """Dead-letter a request. If its id is new, admit it too, so that the caller gets one result."""
    if refusal := _refuse_if_forgotten(arrival, entry, ctx):
        return refusal
    dead = dead_letter(arrival.delivery, ctx, cause, detail, arrival.key)
    if arrival.request.retries and (entry is None or entry.state == "forestalled"):
        return Decision([dead])  # Admitted here, it would lack the claims of what it retries.
    if entry is not None and entry.state != "forestalled":
        same = entry.fingerprint == arrival.fingerprint
        return _answer_duplicate(arrival, entry, ctx) if same else Decision([dead])
    packet = first_packet(arrival.request, arrival.request_id, arrival.trace, None, ctx)
    packet = packet.but(withheld=bool(arrival.stop))
    if as_a_turn:  # The latest turns are all that is read of a session.
        packet = packet.but(turn=as_a_turn.turn, obeyed=obeyed(as_a_turn.session))
    dispatched = _dispatch(_new_entry(arrival, packet, ctx), Routing(packet, next), None, ctx)
    return dispatched.after(dead, _received_event(arrival, packet, ctx))


def reroute(
    verdict: Verdict, goal: Goal | None, entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Route a packet again, as a verdict asks. `goal` is given if its intent was still open."""
    packet = fence.accept(entry, verdict, ctx)
    if entry is None or packet is None or not isinstance(verdict.next, Route):
        return NOTHING
    if goal and not (goal.remark and ctx.upgrading):
        earlier = {} if packet.gathering else packet.unclear
        packet = packet.but(goal=goal, unclear=earlier | goal.unclear)
    if packet.gathering:  # The burst is over, and `goal` is that of its whole text.
        is_in_doubt = packet.tentative or (packet.goal.layer == "session" and packet.continues)
        whole = {"unresolved": packet.goal.secondary, "tentative": bool(is_in_doubt)}
        routing = _first_route(packet.but(gathering=False, **whole), ctx)
    else:
        routing = route(packet, verdict.next.why, ctx)
    return _dispatch(entry, routing, verdict.cause, ctx)


def first_packet(
    request: Request, request_id: str, trace: Trace, parent: Packet | None, ctx: DecisionContext
) -> Packet:
    packet = Packet(
        request_id=request_id,
        request=request.but(attachments=[]) if request.attachments else request,
        attachments=references(request.attachments),
        language=caller_messages.language_of(request),
        trace=trace,
        constraints=request.constraints,
        permissions=request.permissions,
        goal=_NO_GOAL,
        budget=ctx.budget_for(request),
        canaries=canaries.drawn(request, ctx.catalog),
    )
    packet = _inherit(packet, parent, ctx) if parent else packet
    if ctx.upgrading:  # The last release drops a request's new fields, and refuses them in a plan.
        return without_new_fields(packet.but(requesters=approvers.requesters(packet)))
    return packet


def _inherit(packet: Packet, parent: Packet, ctx: DecisionContext) -> Packet:
    """Limit a child request to the budget, permissions and constraints of its parent.

    Submitting a request counts as a handoff, so an agent gains nothing by it.
    """
    left = parent.budget.but(handoffs=parent.budget.handoffs - 1)
    # An agent is not the caller, so it may not set a field that only the context can give.
    vouched = ctx.catalog.context_fields
    context = packet.request.context | {name: parent.request.context.get(name) for name in vouched}
    priority = inheritance.priority(parent.request.priority, packet.request.priority)
    return packet.but(
        request=packet.request.but(context=context, priority=priority),
        budget=inheritance.budget(left, packet.budget),
        ancestors=parent.ancestors + parent.path,
        requesters=approvers.requesters(parent),
        permissions=[p for p in packet.permissions if p in parent.permissions],
        constraints=inheritance.constraints(parent.constraints, packet.constraints),
        tentative=parent.tentative,
    )


def _refuse_if_forgotten(
    arrival: Arrival, entry: Entry | None, ctx: DecisionContext
) -> Decision | None:
    """Dead-letter a request that may have run before retention removed it from the ledger.

    A record with no timestamp is never taken to be too old.
    """
    oldest = (ctx.now.timestamp() - ctx.policy.retention.ids) * 1000
    if entry is None and 0 < arrival.delivery.timestamp < oldest:
        detail = "the record is older than policy.retention.ids, so it may have run before"
    elif entry is not None and entry.state == "forgotten":
        detail = f"the request {arrival.request_id} has ended, and has left the ledger"
    else:
        return None
    return Decision([dead_letter(arrival.delivery, ctx, "forgotten", detail, arrival.key)])


def _answer_duplicate(arrival: Arrival, entry: Entry, ctx: DecisionContext) -> Decision:
    """Handle an id that is already in use: repeat its result, or dead-letter other content."""
    if entry.fingerprint != arrival.fingerprint:
        detail = f"the id {arrival.request_id} was already used for a request with other content"
        return Decision([dead_letter(arrival.delivery, ctx, "conflict", detail, arrival.key)])
    return Decision([entry.result] if entry.result else [])


def _new_entry(arrival: Arrival, packet: Packet, ctx: DecisionContext) -> Entry:
    return Entry(arrival.fingerprint, Branch("moving", packet, ctx.now, None))


def _received_event(arrival: Arrival, packet: Packet, ctx: DecisionContext) -> Event:
    request, screening = packet.request, arrival.delivery.screening
    origin = f", from {request.parent}" if request.parent else ""
    origin += f", a retry of {request.retries}" if request.retries else ""
    if request.priority != DEFAULT_PRIORITY:
        origin += f", at priority {request.priority}"
    origin += remark(arrival.request.attachments)
    for name in arrival.ignored_fields:
        why = "by policy" if name in ctx.policy.ignore_fields else "since its value does not fit"
        origin += f", with its {name} ignored {why}"
    return ctx.event(
        packet.but(branch=MAIN),
        "received",
        f"a request in {packet.language}{origin}{screening.remark if screening else ''}",
        span_id=packet.trace.span_id,
        parent_span_id=arrival.upstream_span,
        text=request.text,
        attachments=event_data(arrival.request.attachments),
        language=packet.language,
        session_id=request.session_id,
        parent=request.parent,
        retry_of=request.retries,
        priority=None if request.priority == DEFAULT_PRIORITY else request.priority,
        ignored_fields=list(arrival.ignored_fields) or None,
        replaced_by=list(screening.replaced_by) or None if screening else None,
        continues=packet.continues.request_id if packet.continues else None,
    )


def _dispatch(
    entry: Entry,
    routing: Routing,
    cause: str | None,
    ctx: DecisionContext,
    began: datetime | None = None,
) -> Decision:
    """Carry out a routing decision: queue the task, set a timer, or publish a verdict."""
    packet = fence.next_version(entry, routing.packet)
    summary, data = explain(routing, ctx)
    # A request's first decision carries the time that it took.
    is_final = data["outcome"] not in ("judge", "gather")
    seconds = (ctx.now - began).total_seconds() if began and is_final else None
    event = ctx.event(packet, "routed", summary, cause=cause, seconds=seconds, **data)
    match routing.next:
        case Step() as step:
            chosen = routing.choice.chosen
            dispatch = Dispatch(step.agent, chosen.probes if chosen else ())
            if ctx.fleet.is_full(step.agent, ctx.policy, ctx.now):
                place = _AFTER_THE_TOPIC + ctx.fleet.dispatched
                entry, held = held_tasks.hold(entry, packet, place, ctx.now, "concurrency", ctx)
                return Decision([event, held], entry, dispatch=dispatch)
            # If another agent could take the task, the keeper checks early that this one has
            # a worker.
            pickup = ctx.policy.pickup
            seconds = min(ctx.policy.lease / 3, pickup) if step.standby else pickup
            due = min(ctx.after(seconds), packet.budget.deadline)
            queued = fence.advance(entry, "queued", packet, ctx, due)
            return Decision([event, packet], queued, dispatch=dispatch)
        case Route(why=why, delay=delay):
            asleep = fence.advance_to_timer(entry, packet, Route(why=why), event.id, ctx, delay)
            return Decision([event], asleep)
        case next:
            entry, verdict = fence.advance_to_verdict(entry, packet, next, event.id, ctx)
            return Decision([event, verdict], entry)
