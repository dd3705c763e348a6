"""The validator's I/O: running users' own validators."""

import asyncio
from collections.abc import Sequence
from copy import deepcopy

from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.packet import Packet
from shunter.contracts.report import Answer, Failure, Report
from shunter.jobs import Job, describe
from shunter.ledger.store import Decided
from shunter.policy import facts
from shunter.policy.masking import Mask
from shunter.validator.draft import Draft
from shunter.validator.judging import judge

VALIDATOR_SECONDS = 10


class Validation(Service[Packet]):
    role = "validator"
    topic = topics.REPORTS.name

    def parse(self, delivery: Delivery) -> Packet:
        packet = decode(Packet, delivery.value)
        if not packet.trail or packet.step.report is None:
            raise Unreadable("invalid", "the packet holds no report")
        return packet

    async def decide(self, batch: Sequence[tuple[Delivery, Packet]]) -> Decided:
        world = self.world()
        reports = [(p, await self._whole(p, r)) for _, p in batch if (r := p.step.report)]
        checks = {
            index: self._objection(packet, report, report.action, names, world.catalog)
            for index, (packet, report) in enumerate(reports)
            if isinstance(report.action, Answer) and (names := _validators(packet, world.catalog))
        }
        objections = dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))
        return Decided.of(
            [judge(p, r, objections.get(i), world) for i, (p, r) in enumerate(reports)]
        )

    async def _whole(self, packet: Packet, report: Report) -> Report:
        """With its answer, if that was stored by reference. Only this needs the ledger."""
        if not (isinstance(report.action, Answer) and (key := report.action.stored)):
            return report
        found = await self.host.ledger.fetch(packet.key, [key])
        text, output = found.get(key) or (report.action.text, None)
        return report.but(action=Answer(text=text, output=output))

    async def _objection(
        self, packet: Packet, report: Report, answer: Answer, names: list[str], catalog: Catalog
    ) -> Failure | None:
        step = packet.step
        declared = facts.declared_for(step, catalog)
        draft = Draft(
            answer=answer.text,
            output=answer.output,
            calls=report.calls,
            text=Mask(packet, catalog, declared).text(packet.text),
            inputs=facts.inputs(packet, declared, catalog),
            intent=step.intent,
            agent=step.agent,
        )
        for name in names:
            # A copy, since a packet that a validator changed would not pass the fence.
            ending = await Job(self.host.code.lazy(name), deepcopy(draft)).within(VALIDATOR_SECONDS)
            if ending.error is not None:
                detail = f"{name} raised {describe(ending.error)}"
                return Failure(kind="quality", reason="validator_error", detail=clip(detail))
            if ending.value is False or (isinstance(ending.value, str) and ending.value):
                detail = ending.value or f"{name} refused it"
                return Failure(kind="quality", reason="validator_refused", detail=clip(detail))
        return None


def _validators(packet: Packet, catalog: Catalog) -> list[str]:
    agent = catalog.agents.get(packet.step.agent)
    return catalog.policy.validators + (agent.validators if agent else [])
