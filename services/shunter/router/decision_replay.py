"""This module routes a recorded request again under another catalog, to show what would change.

The ledger has the request, unmasked, and the turns of its session. Its first `routed` event has the
rest: the time, each candidate's health, load and results, what the session or the judge supplied,
and the decision itself. So only the catalog differs, and no guard, agent or judge is asked.

Whatever followed that decision depended on what agents said, which cannot be repeated. So for a
handoff or a plan's step, the replay checks only that the agent which took it still could.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from shunter.contracts.event import Event
from shunter.contracts.heartbeat import Load, Tally
from shunter.contracts.packet import Goal, Packet
from shunter.contracts.plan import Plan
from shunter.contracts.policy import Policy
from shunter.core.decision import DecisionContext
from shunter.core.fleet import CircuitState, Fleet, of_agent
from shunter.core.rules import facts
from shunter.router.admission import first_packet
from shunter.router.agent_choice import choose
from shunter.router.explanations import explain
from shunter.router.intent_detection import IntentDetector
from shunter.router.judge_policy import wants_judge
from shunter.router.routing import route

_BY_CATALOG = ("edge", "permission", "risk", "language")
_FROM_PARENT = ("max_handoffs", "budget_exhausted", "deadline_exceeded")


@dataclass(frozen=True)
class RoutingOutcome:
    intent: str | None
    outcome: str
    """The chosen agent's name, or what happens instead, such as `question` or `plan`."""
    reason: str | None = None

    @classmethod
    def of(cls, data: dict[str, Any]) -> "RoutingOutcome":
        intents = [data.get("intent")]
        if data["outcome"] == "plan":
            intents += data.get("secondary") or []
        return cls("+".join(filter(None, intents)) or None, data["outcome"], data.get("reason"))


@dataclass(frozen=True)
class Change:
    at: Literal["first", "handoff", "step"]
    was: RoutingOutcome
    now: RoutingOutcome
    why: str


class NotReplayed(Exception):
    """The request cannot be replayed. The message names the kind of reason, for counting."""


def replay(stored: Packet, events: Sequence[Event], reader: IntentDetector) -> list[Change]:
    """Return the decisions that the detector's catalog would change.

    `events` are the request's own, in reading order. This blocks while the text is classified.
    """
    routed = [e for e in events if e.type == "routed" and e.trace_id == stored.trace.trace_id]
    routed = [event for event in routed if event.data["outcome"] != "gather"]
    decided = [event for event in routed if event.data["outcome"] != "judge"]
    if not decided:
        raise NotReplayed("not routed yet")
    first, data = decided[0], decided[0].data
    if stored.continues:
        raise NotReplayed("answered an earlier request's question")
    if stored.goal.remark not in (None, "greeting", "thanks", "goodbye"):
        raise NotReplayed("was about an earlier turn")
    if data["layer"] == "guard":
        raise NotReplayed("stopped by a guard")
    unread = data["layer"] == "classifier" and not data.keys() & {"scores", "remark"}
    spent = stored.request.parent and data.get("reason") in _FROM_PARENT
    if unread or spent or data["outcome"] == "cancelled":
        raise NotReplayed("stopped before the catalog had a say")

    fleet = _FleetAsRecorded(data.get("candidates", []), in_outage=data["outcome"] == "outage")
    ctx = DecisionContext("router", reader.catalog, fleet, first.at)
    request = stored.request
    if (running := stored.plan) and running.source == "request":  # the keeper has moved it there
        request = request.but(plan=Plan(steps=running.steps, planner=running.planner))
    packet = first_packet(request, stored.request_id, stored.trace, None, ctx).but(
        permissions=stored.permissions,
        ancestors=stored.ancestors,
        history=stored.history,
        goal=reader.read(request, stored.history),
    )
    if stored.history:  # A later turn draws no canary of its own.
        packet = packet.but(canaries=stored.canaries)
    now, why = _first_route(packet, stored, data, routed[0] is not first, ctx)
    if now != (was := RoutingOutcome.of(data)):
        return [Change("first", was, now, ctx.event(packet, "routed", why).summary)]
    return list(_later_changes(packet, decided, ctx))


def _first_route(
    packet: Packet, stored: Packet, data: dict[str, Any], judge_asked: bool, ctx: DecisionContext
) -> tuple[RoutingOutcome, str]:
    packet = facts.gather(packet, ctx.catalog, ctx.now)
    if stored.history:
        packet = _with_supplied_fields(packet, stored, data, "session", ctx)
    if ctx.policy.judge and wants_judge(packet):
        judged = data["layer"] == "judge"
        if not judge_asked or (judged and data["intent"] not in ctx.catalog.intents):
            why = "the classifier is unsure, so the judge would be asked"
            return RoutingOutcome(None, "judge"), why
        if judged:
            opinion = {name: data[name] for name in ("intent", "layer", "confidence")}
            packet = packet.but(goal=packet.goal.but(**opinion))
            packet = _with_supplied_fields(packet, stored, data, "judge", ctx)
    summary, again = explain(route(packet, "first", ctx), ctx)
    return RoutingOutcome.of(again), summary


def _with_supplied_fields(
    packet: Packet,
    stored: Packet,
    data: dict[str, Any],
    source: Literal["session", "judge"],
    ctx: DecisionContext,
) -> Packet:
    """Return the packet with the fields that the session or the judge supplied.

    If an agent has since replaced such a field in the ledger, its value is taken from the event.
    """
    found = {}
    for name, shown in data.get("fields", {}).items():
        fact = stored.facts.get(name)
        if name not in packet.facts and (fact is None or fact.source != "text"):
            found[name] = fact.value if fact and fact.source == source else shown
    return facts.learn(packet, found, source, ctx.catalog, ctx.now)


def _later_changes(
    packet: Packet, decided: Sequence[Event], ctx: DecisionContext
) -> Iterator[Change]:
    """Yield a change for each handoff or step whose agent would no longer be allowed."""
    last_on: dict[str, str] = {}
    for event in decided:
        data, sender = event.data, last_on.get(event.branch)
        if "agent" not in data:
            continue
        last_on[event.branch] = data["agent"]
        handoff = data["step"] == "handoff"
        if handoff or (data["step"] == "first" and data["layer"] in ("plan", "consult")):
            goal = Goal(intent=data["intent"], sender=sender if handoff else None)
            if objection := _objection(packet.but(goal=goal), data["agent"], ctx):
                now = RoutingOutcome(data["intent"], "not allowed", objection[0])
                why = f"{data['agent']}: {objection[1]}"
                yield Change("handoff" if handoff else "step", RoutingOutcome.of(data), now, why)


def _objection(packet: Packet, agent: str, ctx: DecisionContext) -> tuple[str, str] | None:
    catalog, name = ctx.catalog, str(packet.goal.intent)
    if name not in catalog.intents and name not in catalog.capability_intents:
        return "unknown_intent", f"the catalog has no intent {name}"
    intent = catalog.intent(name)
    if lacking := packet.missing_permissions(intent.permissions):
        return "permission", f"{name} needs {', '.join(lacking)}"
    if intent.review:
        return "review_required", f"{name} is for a person"
    found = choose(packet, name, "first", ctx, widen=True).candidates
    own = [candidate for candidate in found if candidate.agent == agent]
    if any(candidate.excluded not in _BY_CATALOG for candidate in own):
        return None
    return (str(own[0].excluded), own[0].detail) if own else ("capability", f"it cannot do {name}")


class _FleetAsRecorded(Fleet):
    """This is the fleet as an event recorded it. An agent that it omits is idle and healthy."""

    def __init__(self, candidates: Sequence[dict[str, Any]], *, in_outage: bool) -> None:
        super().__init__()
        self._candidates, self._in_outage = candidates, in_outage

    def unchanged_since(self, agent: str, now: datetime) -> datetime:
        return super().unchanged_since(agent, now) if self._in_outage else now

    def _candidate_for(self, subject: str) -> dict[str, Any]:
        own = (c for c in self._candidates if subject.startswith(of_agent(c["agent"], [])))
        return next(own, {})

    def workers(self, agent: str, policy: Policy, now: datetime) -> list[Load]:
        excluded = self._candidate_for(of_agent(agent, [])).get("excluded")
        return [] if excluded in ("no_worker", "drained") else [Load(capacity=1)]

    def load(self, agent: str, concurrency: int, policy: Policy, now: datetime) -> float:
        tenths: float = self._candidate_for(of_agent(agent, [])).get("scores", {}).get("load", 0)
        return tenths + 0.05  # the middle of its tenth, since the ranking rounds down again

    def tally(self, subject: str) -> Tally:
        good, bad, handoffs, seconds = self._candidate_for(subject).get("record", (0, 0, 0, 0))
        return Tally(good=good, bad=bad, handoffs=handoffs, seconds=seconds)

    def circuit(self, subject: str, policy: Policy, now: datetime) -> CircuitState:
        is_open = self._candidate_for(subject).get("excluded") in ("circuit_open", "tool_down")
        return "open" if is_open else "closed"
