"""The fallback's service: it decides what follows a failed run, and needs no ledger for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.verdict import Verdict
from shunter.core.message import Delivery
from shunter.fallback.retry_policy import recover
from shunter.ledger.store import Decided
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer
from shunter.runtime.service import Service


@dataclass
class Fallback(Service):
    view: ClusterView

    def consumers(self) -> Sequence[Consumer[Verdict]]:
        return [FailureConsumer(self.view)]


class FailureConsumer(Consumer[Verdict]):
    role = "fallback"
    topic = topics.FAILURES.name

    def parse(self, delivery: Delivery) -> Verdict:
        verdict = decode(Verdict, delivery.value)
        if verdict.failure is None or not verdict.packet.trail:
            raise Unreadable("invalid", "the verdict names no failed step")
        return verdict

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        ctx = self.ctx()
        return Decided.of([recover(d, v, v.failure, ctx) for d, v in batch if v.failure])
