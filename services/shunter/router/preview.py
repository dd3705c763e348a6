"""This module shows how a request would be routed if every agent were idle and healthy."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.guards import Guards
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat, Load
from shunter.contracts.packet import Goal, Packet, Trace
from shunter.contracts.request import Request
from shunter.contracts.verdict import Hold
from shunter.core.decision import DecisionContext
from shunter.core.fleet import Fleet
from shunter.core.screening import Screening
from shunter.router import sessions
from shunter.router.admission import first_packet
from shunter.router.explanations import explain
from shunter.router.intent_detection import IntentDetector
from shunter.router.judge import ask_judge
from shunter.router.judge_policy import wants_judge, with_opinion
from shunter.router.routing import Routing, route


def screen(request: Request, catalog: Catalog, code: CodeLoader) -> Screening:
    """Run the catalog's guards on a request with no session. This blocks."""
    if not catalog.policy.guards:
        return Screening(request.text)
    guards = Guards(catalog.policy, code)
    return asyncio.run(guards.screen_request(request, request.request_id or "-"))


def read(request: Request, reader: IntentDetector) -> Goal:
    """Return the goal of a request with no session, asking the judge if need be. This blocks."""
    goal = reader.read(request)
    if goal.intent is None and reader.catalog.policy.judge:
        return _judged_packet(request, goal, _idle_context(reader.catalog)).goal
    return goal


def _idle_context(catalog: Catalog) -> DecisionContext:
    now = datetime.now(UTC)
    idle = {name: Load(capacity=agent.concurrency) for name, agent in catalog.agents.items()}
    fleet = Fleet([Heartbeat(process="", at=now, agents=idle)])
    return DecisionContext("router", catalog, fleet, now)


def _packet(request: Request, ctx: DecisionContext) -> Packet:
    no_trace = Trace(trace_id="", span_id="")
    return first_packet(request, request.request_id or "-", no_trace, None, ctx)


def _judged_packet(request: Request, goal: Goal, ctx: DecisionContext) -> Packet:
    packet = sessions.with_session_facts(_packet(request, ctx).but(goal=goal), [], ctx)
    if ctx.policy.judge and wants_judge(packet):
        return with_opinion(packet, asyncio.run(ask_judge(packet, ctx.catalog)), ctx)
    return packet


def first_routing(
    request: Request, reader: IntentDetector, screening: Screening
) -> tuple[Routing, DecisionContext]:
    """Route a request with no session, asking the judge if need be. This blocks."""
    ctx = _idle_context(reader.catalog)
    request = screening.applied_to(request)
    if screening.stop:
        return Routing(_packet(request, ctx).but(withheld=True), screening.stop), ctx
    return route(_judged_packet(request, reader.read(request), ctx), "first", ctx), ctx


def described(routing: Routing, ctx: DecisionContext, remark: str = "") -> dict[str, Any]:
    """Return the data of the `routed` event that a decision would get, with any question."""
    summary, data = explain(routing, ctx)
    event = ctx.event(routing.packet, "routed", summary + remark, **data)
    question = routing.next.wait.question if isinstance(routing.next, Hold) else None
    empty: dict[str, Any] = {"scores": {}, "secondary": [], "fields": {}}
    about = {"question": question, "summary": event.summary, "catalog": event.catalog}
    return dict.fromkeys(("intent", "agent", "reason")) | empty | event.data | about
