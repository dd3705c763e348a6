"""The keeper's I/O: two topics that it decides on, and the hook for reviews."""

import asyncio
from collections.abc import Sequence
from functools import partial

from shunter.bus.letters import dead_letter
from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.codec import decode
from shunter.contracts.command import Command
from shunter.contracts.result import Result
from shunter.contracts.verdict import Verdict
from shunter.decision import NOTHING, Decision
from shunter.jobs import Job
from shunter.keeper.commands import obey
from shunter.keeper.settling import keep, retold
from shunter.ledger.edits import Decide, edit_of
from shunter.ledger.store import Decided

HOOK_SECONDS = 30
_HOOK_PAUSES = (0, 1, 5)


def _told(decide: Decide) -> Decide:
    return lambda entry, world: retold(entry, decide(entry, world), world)


class Outcomes(Service[Verdict]):
    role = "keeper"
    topic = topics.OUTCOMES.name

    def parse(self, delivery: Delivery) -> Verdict:
        return decode(Verdict, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        edits = [edit_of(verdict.packet, _told(partial(keep, verdict))) for _, verdict in batch]
        return await self.host.ledger.change(edits, self.world)


class Commands(Service[Command]):
    role = "keeper"
    topic = topics.COMMANDS.name

    def parse(self, delivery: Delivery) -> Command:
        return decode(Command, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Command]]) -> Decided:
        edits = [((c.tenant, c.request_id), _told(partial(obey, d, c))) for d, c in batch]
        return await self.host.ledger.change(edits, self.world)


class ReviewHook(Service[Result]):
    """Reads results like any upstream system, so a slow ticket system holds up no request."""

    role = "keeper"
    topic = topics.RESULTS.name

    def parse(self, delivery: Delivery) -> Result:
        return decode(Result, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Result]]) -> Decided:
        due = [(d, r) for d, r in batch if any(wait.kind == "review" for wait in r.waits)]
        reviews = {result.id: (delivery, result) for delivery, result in due}.values()
        # Not those already dealt with, as when the hook is new and the topic is not.
        entries = await self.host.ledger.read({(r.tenant, r.request_id) for _, r in reviews})
        current = {e.result.id for e in entries.values() if e.result and e.waiting}
        return Decided.of(
            await asyncio.gather(*(self._tell(d, r) for d, r in reviews if r.id in current))
        )

    async def _tell(self, delivery: Delivery, result: Result) -> Decision:
        hook = self.host.catalog.policy.on_review
        if hook is None:
            return NOTHING
        for pause in _HOOK_PAUSES:
            await asyncio.sleep(pause)
            ending = await Job(self.host.code.lazy(hook), result).within(HOOK_SECONDS)
            if ending.error is None:
                return NOTHING
        detail = f"{hook} raised {type(ending.error).__name__}"
        key = (result.tenant, result.request_id)
        return Decision([dead_letter(delivery, self.world(), "hook_failed", detail, key)])
