"""Consulting another agent. The run ends, and is made again once the answer is in hand."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from shunter.contracts.packet import Packet, Part
from shunter.contracts.report import Action, Consult, Consultation

_AT_ONCE = 20


class Consultations:
    """Those of one run."""

    def __init__(self, packet: Packet, hold: Callable[[Action], NoReturn]) -> None:
        self._hold = hold
        self._asks: list[Consultation] = []
        self._record: list[tuple[Consultation, Part]] = []
        self.own: list[Consultation] = []
        """Those that this agent has made for this goal, and that the record would answer."""
        for number, step in enumerate(packet.trail):
            if not (step.report and isinstance(step.report.action, Consult)):
                continue
            # What failed is not asked again in this attempt, but may be in a retry or by another.
            ours = step.agent == packet.step.agent and number >= packet.goal.since
            stands = ours and not any(later.failure for later in packet.trail[number:])
            known = [
                (ask, part)
                for ask, part in zip(step.report.action.asks, step.consulted, strict=False)
                if part.status == "completed" or stands
            ]
            self._record += known
            self.own += [ask for ask, _ in known if ours and ask not in self.own]

    async def part_for(self, ask: Consultation) -> Part:
        """From the record. Otherwise this run is over."""
        for known, part in self._record:
            if known == ask:
                return part
        if ask not in self._asks:
            self._asks.append(ask)
        await asyncio.sleep(0)  # so that all in one `gather` are asked together
        return self._hold(Consult(asks=self._asks[:_AT_ONCE]))
