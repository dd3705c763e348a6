"""Deciding a recorded request again, under another catalog and otherwise as things then stood.

The ledger has the request, unmasked, and the turns of its session. Its first `routed` event has
the rest: the time, each candidate's health, load and record, what the session or the judge
supplied, and the decision itself. So only the catalog differs, and no agent or judge is asked.

What came after that decision hung on what agents said, which cannot be had again. Of a handoff or
a plan's step it is only checked that the agent which took it still may.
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
from shunter.decision import World
from shunter.fleet import CircuitState, Fleet, of_agent
from shunter.policy import facts
from shunter.router.admission import first_packet
from shunter.router.choosing import choose
from shunter.router.explaining import explain
from shunter.router.opinions import wants_judge
from shunter.router.reading import Reader
from shunter.router.routing import route

_BY_CATALOG = ("edge", "permission", "risk", "language")
_FROM_PARENT = ("max_handoffs", "budget_exhausted", "deadline_exceeded")


@dataclass(frozen=True)
class Way:
    intent: str | None
    outcome: str
    """An agent's name, or what happens in its place."""
    reason: str | None = None

    @classmethod
    def of(cls, data: dict[str, Any]) -> "Way":
        intents = [data.get("intent")]
        if data["outcome"] == "plan":
            intents += data.get("secondary") or []
        return cls("+".join(filter(None, intents)) or None, data["outcome"], data.get("reason"))


@dataclass(frozen=True)
class Change:
    at: Literal["first", "handoff", "step"]
    was: Way
    now: Way
    why: str


class NotReplayed(Exception):
    """Its message says which kind of request this is, so that they can be counted."""


def replay(stored: Packet, events: Sequence[Event], reader: Reader) -> list[Change]:
    """`events` are the request's, in reading order. It blocks while the text is read."""
    routed = [e for e in events if e.type == "routed" and e.trace_id == stored.trace.trace_id]
    decided = [event for event in routed if event.data["outcome"] != "judge"]
    if not decided:
        raise NotReplayed("not routed yet")
    first, data = decided[0], decided[0].data
    if stored.continues:
        raise NotReplayed("answered an earlier request's question")
    unread = data["layer"] == "classifier" and "scores" not in data
    spent = stored.request.parent and data.get("reason") in _FROM_PARENT
    if unread or spent or data["outcome"] == "cancelled":
        raise NotReplayed("stopped before the catalog had a say")

    world = World("router", reader.catalog, _FleetAsRecorded(data.get("candidates", [])), first.at)
    request = stored.request
    if (running := stored.plan) and running.source == "request":  # the keeper has moved it there
        request = request.but(plan=Plan(steps=running.steps, planner=running.planner))
    packet = first_packet(request, stored.request_id, stored.trace, None, world).but(
        permissions=stored.permissions,
        ancestors=stored.ancestors,
        history=stored.history,
        goal=reader.read(request, stored.history),
    )
    now, why = _first_route(packet, stored, data, routed[0] is not first, world)
    if now != Way.of(data):
        return [Change("first", Way.of(data), now, world.event(packet, "routed", why).summary)]
    return list(_later(packet, decided, world))


def _first_route(
    packet: Packet, stored: Packet, data: dict[str, Any], judge_asked: bool, world: World
) -> tuple[Way, str]:
    packet = facts.gather(packet, world.catalog, world.now)
    packet = _supplied(packet, stored, data, "session", world) if stored.history else packet
    if world.policy.judge and wants_judge(packet):
        judged = data["layer"] == "judge"
        if not judge_asked or (judged and data["intent"] not in world.catalog.intents):
            return Way(None, "judge"), "the classifier is unsure, so the judge would be asked"
        if judged:
            opinion = {name: data[name] for name in ("intent", "layer", "confidence")}
            packet = packet.but(goal=packet.goal.but(**opinion))
            packet = _supplied(packet, stored, data, "judge", world)
    summary, again = explain(route(packet, "first", world), world)
    return Way.of(again), summary


def _supplied(
    packet: Packet,
    stored: Packet,
    data: dict[str, Any],
    source: Literal["session", "judge"],
    world: World,
) -> Packet:
    """With the fields that the source gave. The event has any that an agent has since replaced."""
    found = {}
    for name, shown in data.get("fields", {}).items():
        fact = stored.facts.get(name)
        if name not in packet.facts and (fact is None or fact.source != "text"):
            found[name] = fact.value if fact and fact.source == source else shown
    return facts.learn(packet, found, source, world.catalog, world.now)


def _later(packet: Packet, decided: Sequence[Event], world: World) -> Iterator[Change]:
    last_on: dict[str, str] = {}
    for event in decided:
        data, sender = event.data, last_on.get(event.branch)
        if "agent" not in data:
            continue
        last_on[event.branch] = data["agent"]
        handoff = data["step"] == "handoff"
        if handoff or (data["step"] == "first" and data["layer"] in ("plan", "consult")):
            goal = Goal(intent=data["intent"], sender=sender if handoff else None)
            if objection := _objection(packet.but(goal=goal), data["agent"], world):
                now = Way(data["intent"], "not allowed", objection[0])
                why = f"{data['agent']}: {objection[1]}"
                yield Change("handoff" if handoff else "step", Way.of(data), now, why)


def _objection(packet: Packet, agent: str, world: World) -> tuple[str, str] | None:
    catalog, name = world.catalog, str(packet.goal.intent)
    if name not in catalog.intents and name not in catalog.capability_intents:
        return "unknown_intent", f"the catalog has no intent {name}"
    intent = catalog.intent(name)
    if lacking := packet.lacks(intent.permissions):
        return "permission", f"{name} needs {', '.join(lacking)}"
    if intent.review:
        return "review_required", f"{name} is for a person"
    found = choose(packet, name, "first", world, widen=True).candidates
    own = [candidate for candidate in found if candidate.agent == agent]
    if any(candidate.excluded not in _BY_CATALOG for candidate in own):
        return None
    return (str(own[0].excluded), own[0].detail) if own else ("capability", f"it cannot do {name}")


class _FleetAsRecorded(Fleet):
    """An agent that was no candidate then is taken to be idle and well."""

    def __init__(self, candidates: Sequence[dict[str, Any]]) -> None:
        super().__init__()
        self._candidates = candidates

    def _of(self, subject: str) -> dict[str, Any]:
        own = (c for c in self._candidates if subject.startswith(of_agent(c["agent"], [])))
        return next(own, {})

    def workers(self, agent: str, policy: Policy, now: datetime) -> list[Load]:
        absent = self._of(of_agent(agent, [])).get("excluded") in ("no_worker", "drained")
        return [] if absent else [Load(capacity=1)]

    def load(self, agent: str, concurrency: int, policy: Policy, now: datetime) -> float:
        tenths: float = self._of(of_agent(agent, [])).get("scores", {}).get("load", 0)
        return tenths + 0.05  # the middle of its tenth, since the ranking rounds down again

    def tally(self, subject: str) -> Tally:
        good, bad, handoffs, seconds = self._of(subject).get("record", (0, 0, 0, 0))
        return Tally(good=good, bad=bad, handoffs=handoffs, seconds=seconds)

    def circuit(self, subject: str, policy: Policy, now: datetime) -> CircuitState:
        shut = self._of(subject).get("excluded") in ("circuit_open", "tool_down")
        return "open" if shut else "closed"
