"""The router's I/O: it reads texts off the loop, then decides in the ledger."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from shunter.bus.letters import CRASHED
from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode, digest
from shunter.contracts.request import Request, identify, read_request
from shunter.contracts.verdict import End, Verdict, review
from shunter.decision import World
from shunter.host import Host
from shunter.ledger.store import Decided, Edit
from shunter.router import admission
from shunter.router.admission import Arrival
from shunter.router.reading import Reader


class Intake(Service[Request]):
    role = "router"
    topic = topics.REQUESTS.name

    def __init__(self, host: Host, reader: Callable[[], Reader]) -> None:
        super().__init__(host)
        self._reader = reader

    def parse(self, delivery: Delivery) -> Request:
        return read_request(delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Request]]) -> Decided:
        reader = self._reader()
        goals = await asyncio.to_thread(lambda: [reader.read(request) for _, request in batch])
        parents = await self.host.ledger.read({(r.tenant, r.parent) for _, r in batch if r.parent})
        edits: list[Edit] = []
        for (delivery, request), goal in zip(batch, goals, strict=True):
            arrival = self._arrival(delivery, request, request.fingerprint())
            parent = parents.get((request.tenant, request.parent or ""))
            edits.append(
                (
                    arrival.key,
                    partial(admission.admit, arrival, goal, parent.packet if parent else None),
                )
            )
        return await self.host.ledger.change(edits, _under(reader, self.world))

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        edits: list[Edit] = []
        nameless = []
        for delivery, error in batch:
            if (named := identify(delivery.value)) is None:
                nameless.append((delivery, error))
                continue
            arrival = self._arrival(delivery, named, digest((delivery.value or b"").hex()))
            end = End(status="rejected", reason=error.cause, detail=error.detail)
            edits.append(
                (arrival.key, partial(admission.turn_away, arrival, error.cause, error.detail, end))
            )
        decided = await self.host.ledger.change(edits, self.world)
        letters = await super().refuse(nameless)
        return replace(decided, messages=[*decided.messages, *letters.messages])

    async def abandon(self, delivery: Delivery, record: Request, detail: str) -> Decided:
        arrival = self._arrival(delivery, record, record.fingerprint())
        hold = partial(admission.turn_away, arrival, CRASHED, detail, review(CRASHED, detail))
        return await self.host.ledger.change([(arrival.key, hold)], self.world)

    def _arrival(self, delivery: Delivery, request: Request, fingerprint: str) -> Arrival:
        place = digest(delivery.topic, delivery.partition, delivery.offset, delivery.timestamp)
        request_id = request.request_id or f"r-{place[:20]}"
        trace, upstream = self.host.telemetry.begin(
            delivery.traceparent, delivery.tracestate, place, request.tenant, request_id
        )
        return Arrival(delivery, request, request_id, fingerprint, trace, upstream)


class Rerouting(Service[Verdict]):
    role = "router"
    topic = topics.ROUTING.name

    def __init__(self, host: Host, reader: Callable[[], Reader]) -> None:
        super().__init__(host)
        self._reader = reader

    def parse(self, delivery: Delivery) -> Verdict:
        return decode(Verdict, delivery.value)

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        reader = self._reader()
        packets = [verdict.packet for _, verdict in batch]
        goals = await asyncio.to_thread(
            lambda: [None if p.goal.intent else reader.read_again(p) for p in packets]
        )
        edits: list[Edit] = [
            (verdict.packet.key, partial(admission.reroute, verdict, goal))
            for (_, verdict), goal in zip(batch, goals, strict=True)
        ]
        return await self.host.ledger.change(edits, _under(reader, self.world))


def _under(reader: Reader, world: Callable[[], World]) -> Callable[[], World]:
    """A batch is routed under the catalog that it was read under, even if a new one has come."""
    return lambda: replace(world(), catalog=reader.catalog)
