"""The decision that a request would get, with every agent idle and healthy."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from shunter.contracts.heartbeat import Heartbeat, Load
from shunter.contracts.packet import Trace
from shunter.contracts.request import Request
from shunter.contracts.verdict import Hold
from shunter.decision import World
from shunter.fleet import Fleet
from shunter.policy.masking import Mask
from shunter.router import sessions
from shunter.router.admission import first_packet
from shunter.router.explaining import explain
from shunter.router.judge import second_opinion
from shunter.router.opinions import wants_judge, with_opinion
from shunter.router.reading import Reader
from shunter.router.routing import route


def preview(request: Request, reader: Reader) -> dict[str, Any]:
    now, catalog = datetime.now(UTC), reader.catalog
    idle = {name: Load(capacity=agent.concurrency) for name, agent in catalog.agents.items()}
    world = World("router", catalog, Fleet([Heartbeat(process="", at=now, agents=idle)]), now)
    packet = first_packet(
        request, str(request.request_id), Trace(trace_id="", span_id=""), None, world
    )
    packet = sessions.follow(packet.but(goal=reader.read(request)), [], world)
    if catalog.policy.judge and wants_judge(packet):
        text = Mask(packet, catalog).text(packet.text)
        packet = with_opinion(
            packet, asyncio.run(second_opinion(catalog, text, packet.goal, [])), world
        )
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
