"""The router's I/O: it reads texts off the loop, then decides in the ledger."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from shunter.bus.letters import CRASHED
from shunter.bus.loop import Service
from shunter.bus.message import Delivery
from shunter.contracts import limits, topics
from shunter.contracts.codec import Unreadable, decode, digest
from shunter.contracts.packet import MAIN, Goal, Packet
from shunter.contracts.request import Request
from shunter.contracts.verdict import End, Verdict, review
from shunter.decision import World
from shunter.errors import ShunterError
from shunter.host import Host
from shunter.ledger.edits import Edit, edit_of
from shunter.ledger.store import Decided
from shunter.patience import Patience
from shunter.router import admission, sessions
from shunter.router.admission import Admission, Arrival
from shunter.router.judge import consult
from shunter.router.reading import Reader
from shunter.router.upstream import Upstream, trace_of

# Fewer than other services take, so that a backlog gives way to the requests that are under way.
_AT_ONCE = 128


class Intake(Service[Request]):
    role = "router"
    topic = topics.REQUESTS.name
    upstream = Upstream()

    def __init__(self, host: Host, reader: Callable[[], Reader]) -> None:
        super().__init__(host)
        self._reader = reader
        self._judging: set[asyncio.Task[None]] = set()

    async def room(self) -> int:
        return _AT_ONCE

    def parse(self, delivery: Delivery) -> Request:
        return self.upstream.read(delivery)

    def rounds(
        self, batch: Sequence[tuple[Delivery, Request]]
    ) -> list[Sequence[tuple[Delivery, Request]]]:
        """A session's second request in a batch has to see its first in the ledger."""
        turns: Counter[tuple[str, str | None]] = Counter()
        rounds = defaultdict(list)
        for delivery, request in batch:
            session = (request.tenant, request.session_id)
            rounds[turns[session]].append((delivery, request))
            turns[session] += request.session_id is not None
        return list(rounds.values())

    async def decide(self, batch: Sequence[tuple[Delivery, Request]]) -> Decided:
        reader, ledger, began = self._reader(), self.host.ledger, self.host.clock()
        world = _under(reader, self.world)
        requests = [request for _, request in batch]
        known = await ledger.sessions(
            {(r.tenant, r.session_id) for r in requests if r.session_id}, limits.TURNS
        )
        pasts = [known.get((r.tenant, r.session_id or ""), []) for r in requests]
        recent = [sessions.remembered(past, world()) if past else [] for past in pasts]
        readings = [
            partial(reader.read, request, sessions.history(turns, reader.catalog))
            for request, turns in zip(requests, recent, strict=True)
        ]
        named = all(request.intent or request.plan for request in requests)
        goals = [reading() for reading in readings] if named else await _read(readings)
        edits: list[Edit] = []
        for (delivery, request), goal, past, turns in zip(batch, goals, pasts, recent, strict=True):
            edits += Admission(
                self._arrival(delivery, request, request.fingerprint()),
                goal,
                await self._parent_of(request),
                turn=past[-1].packet.turn + 1 if past else 0,
                session=turns,
                began=began,
            ).edits()
        decided = await ledger.change(edits, world)
        for decision in decided.decisions:
            if decision.entry and decision.entry.branch.state == "sleeping":
                if decision.entry.packet.goal.intent is None:
                    task = asyncio.create_task(self._consult(decision.entry.packet, reader))
                    self._judging.add(task)
                    task.add_done_callback(self._judging.discard)
        return decided

    async def _parent_of(self, request: Request) -> Packet | None:
        if request.parent is None:
            return None
        packet = partial(self.host.ledger.packet, (request.tenant, request.parent))
        return (request.parent_branch and await packet(request.parent_branch)) or await packet(MAIN)

    async def _consult(self, packet: Packet, reader: Reader) -> None:
        """Beside the loop, so that it holds nobody up. Should it die, the packet's timer fires."""
        began = self.host.clock()
        opinion = await consult(packet, reader.catalog)
        edit = partial(admission.judged, packet, opinion)
        decided = await self.host.ledger.change([edit_of(packet, edit)], _under(reader, self.world))
        await self.host.publish(decided, began)

    async def close(self) -> None:
        for task in self._judging:
            task.cancel()
        await asyncio.gather(*self._judging, return_exceptions=True)

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        edits: list[Edit] = []
        nameless = []
        for delivery, error in batch:
            if (named := self.upstream.identify(delivery)) is None:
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
        place = delivery.place
        request_id = request.request_id or f"r-{place[:20]}"
        trace, upstream = self.host.telemetry.begin(
            *trace_of(delivery), place, request.tenant, request_id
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
        unread = {n: v.packet for n, (_, v) in enumerate(batch) if v.packet.goal.intent is None}
        found = await _read([partial(reader.read_again, packet) for packet in unread.values()])
        goals = dict(zip(unread, found, strict=True))
        edits = [
            edit_of(verdict.packet, partial(admission.reroute, verdict, goals.get(n)))
            for n, (_, verdict) in enumerate(batch)
        ]
        return await self.host.ledger.change(edits, _under(reader, self.world))


async def _read(readings: Sequence[Callable[[], Goal]]) -> list[Goal]:
    """Off the loop. An encoder behind an endpoint may be away, which is no request's fault."""
    patiently = Patience("The encoder", lambda error: isinstance(error, ShunterError), waits=True)

    async def read(part: Sequence[Callable[[], Goal]]) -> list[Goal]:
        return await patiently(lambda: asyncio.to_thread(lambda: [reading() for reading in part]))

    # In two threads, so that one is in the encoder while the other waits for the GIL.
    halves = readings[: len(readings) // 2], readings[len(readings) // 2 :]
    return [
        goal for half in await asyncio.gather(*map(read, filter(None, halves))) for goal in half
    ]


def _under(reader: Reader, world: Callable[[], World]) -> Callable[[], World]:
    """A batch is routed under the catalog that it was read under, even if a new one has come."""
    return lambda: replace(world(), catalog=reader.catalog)
