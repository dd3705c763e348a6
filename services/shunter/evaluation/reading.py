"""Trying a case by reading its text, as the router does. No agent runs."""

import asyncio
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from shunter.contracts.packet import Goal, Trace
from shunter.contracts.request import Request
from shunter.decision import World
from shunter.evaluation.cases import Case
from shunter.evaluation.trial import Trial
from shunter.fleet import Fleet
from shunter.policy.masking import Mask
from shunter.router.reading import Reader


def read_all(cases: Iterable[Case], reader: Reader) -> list[Trial]:
    """One at a time, so that the judge is not crowded and each is timed alone."""
    trials = []
    with asyncio.Runner() as runner:
        for case in cases:
            request, began = case.request(), time.perf_counter()
            goal = reader.read(request)
            if goal.intent is None and reader.catalog.policy.judge:
                goal = runner.run(_judged(request, goal, reader))
            trials.append(Trial(case, goal, time.perf_counter() - began))
    return trials


async def _judged(request: Request, goal: Goal, reader: Reader) -> Goal:
    from shunter.router.admission import first_packet
    from shunter.router.judge import second_opinion
    from shunter.router.opinions import wants_judge, with_opinion

    catalog = reader.catalog
    world = World("router", catalog, Fleet([]), datetime.now(UTC))
    packet = first_packet(request, "eval", Trace(trace_id="", span_id=""), None, world)
    packet = packet.but(goal=goal)
    if not wants_judge(packet):
        return goal
    opinion = await second_opinion(catalog, Mask(packet, catalog).text(packet.text), goal, ())
    return with_opinion(packet, opinion, world).goal
