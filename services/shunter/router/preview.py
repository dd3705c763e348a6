"""The decision that a request would get, with every agent idle and healthy."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat, Load
from shunter.contracts.packet import Goal, Packet, Trace
from shunter.contracts.request import Request
from shunter.contracts.verdict import Hold
from shunter.decision import World
from shunter.fleet import Fleet
from shunter.router import sessions
from shunter.router.admission import first_packet
from shunter.router.explaining import explain
from shunter.router.judge import consult
from shunter.router.opinions import wants_judge, with_opinion
from shunter.router.reading import Reader
from shunter.router.routing import route


def read(request: Request, reader: Reader) -> Goal:
    """The whole funnel's reading of a request with no session. It blocks while the judge thinks."""
    goal = reader.read(request)
    if goal.intent is None and reader.catalog.policy.judge:
        return _judged(request, goal, _idle(reader.catalog)).goal
    return goal


def _idle(catalog: Catalog) -> World:
    now = datetime.now(UTC)
    idle = {name: Load(capacity=agent.concurrency) for name, agent in catalog.agents.items()}
    return World("router", catalog, Fleet([Heartbeat(process="", at=now, agents=idle)]), now)


def _judged(request: Request, goal: Goal, world: World) -> Packet:
    packet = first_packet(
        request, request.request_id or "-", Trace(trace_id="", span_id=""), None, world
    )
    packet = sessions.follow(packet.but(goal=goal), [], world)
    if world.policy.judge and wants_judge(packet):
        return with_opinion(packet, asyncio.run(consult(packet, world.catalog)), world)
    return packet


def preview(request: Request, reader: Reader) -> dict[str, Any]:
    world = _idle(reader.catalog)
    packet = _judged(request, reader.read(request), world)
    routing = route(packet, "first", world)
    summary, data = explain(routing, world)
    event = world.event(routing.packet, "routed", summary, **data)
    question = routing.next.wait.question if isinstance(routing.next, Hold) else None
    always: dict[str, Any] = {
        "intent": None,
        "agent": None,
        "reason": None,
        "scores": {},
        "secondary": [],
        "fields": {},
    }
    return (
        always
        | event.data
        | {"question": question, "summary": event.summary, "catalog": event.catalog}
    )
