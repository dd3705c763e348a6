"""The fallback needs nothing but its topic."""

from collections.abc import Sequence

from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.verdict import Verdict
from shunter.fallback.recovery import recover
from shunter.ledger.store import Decided


class Fallback(Service[Verdict]):
    role = "fallback"
    topic = topics.FAILURES.name

    def parse(self, delivery: Delivery) -> Verdict:
        verdict = decode(Verdict, delivery.value)
        if verdict.failure is None or not verdict.packet.trail:
            raise Unreadable("invalid", "the verdict names no failed step")
        return verdict

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        world = self.world()
        return Decided.of([recover(d, v, v.failure, world) for d, v in batch if v.failure])
