"""One agent's consumer. It takes as many tasks as the agent has free slots, and waits for none."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from shunter.bus.loop import BATCH, POLL_SECONDS, Service
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, parse, remember, validate
from shunter.contracts.heartbeat import Load
from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Lookup
from shunter.host import Host
from shunter.ledger.edits import Edit, edit_of
from shunter.ledger.store import Decided
from shunter.worker import reconciling, steps
from shunter.worker.crew import Crew
from shunter.worker.run import Run


class Worker(Service[Packet | Lookup]):
    role = "worker"

    def __init__(self, host: Host, agent: str, crew: Crew) -> None:
        super().__init__(host)
        self.agent = agent
        self.topic = topics.tasks(agent)
        self.working: set[asyncio.Task[None]] = set()
        self._crew = crew
        self._slots_taken = 0
        self._freed = asyncio.Event()
        self._offered = 0
        self._last_queue = host.clock()  # there may be one, until polls show otherwise

    @property
    def _capacity(self) -> int:
        agent = self.host.catalog.agents.get(self.agent)
        return agent.concurrency if agent else 0

    def load(self) -> Load:
        # Slots held only by threads that outlived their timeout are no queue that moves.
        if self.working and self._slots_taken >= self._capacity:
            self._last_queue = self.host.clock()
        recent = (
            self.host.clock() - self._last_queue
        ).total_seconds() < self.host.catalog.policy.lease
        return Load(running=self._slots_taken, capacity=self._capacity, queueing=recent)

    async def room(self) -> int:
        if self._slots_taken >= self._capacity:
            self._freed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(5 * POLL_SECONDS):
                    await self._freed.wait()
        self._offered = min(BATCH, max(0, self._capacity - self._slots_taken))
        return self._offered

    def parse(self, delivery: Delivery) -> Packet | Lookup:
        data = parse(delivery.value)
        if str(data.get("schema")).startswith("shunter.lookup/"):
            return validate(Lookup, data)
        packet = validate(Packet, data)
        if not packet.trail:
            raise Unreadable("invalid", "the packet holds no task")
        remember(packet, delivery.value or b"")  # for the fence, which first compares bytes
        return packet

    async def decide(self, batch: Sequence[tuple[Delivery, Packet | Lookup]]) -> Decided:
        if len(batch) >= self._offered:
            self._last_queue = self.host.clock()
        edits = [self._edit(packet) for _, packet in batch if isinstance(packet, Packet)]
        decided = await self.host.ledger.change(edits, self.world)
        started = [
            d.entry for d in decided.decisions if d.entry and d.entry.branch.state == "running"
        ]
        for entry in started:
            self._begin(Run(self.host, entry, self._crew.spawn))
        for _, lookup in batch:
            if isinstance(lookup, Lookup):
                self._track(self._crew.spawn(self._look_up(lookup)))
        return decided

    def _edit(self, packet: Packet) -> Edit:
        if steps.is_suspect(packet, self.world()) and not self._crew.take_turn(packet):
            return edit_of(packet, partial(steps.defer, packet))
        return edit_of(packet, steps.Start(self.host.name, self.agent, packet))

    def _begin(self, run: Run) -> None:
        self._slots_taken += 1
        task = self._crew.spawn(self._crew.work(run))
        task.add_done_callback(partial(self._release, run))
        self._track(task)

    def _release(self, run: Run, _: object) -> None:
        # A function that could not be stopped keeps its slot, or `concurrency` would not hold.
        if run.job is not None and not run.job.task.done():
            run.job.task.add_done_callback(partial(self._release, run))
        else:
            self._slots_taken -= 1
            self._freed.set()

    def _track(self, task: asyncio.Task[None]) -> None:
        self.working.add(task)
        task.add_done_callback(self.working.discard)

    async def _look_up(self, lookup: Lookup) -> None:
        for entry in (await self.host.ledger.read([(lookup.tenant, lookup.request_id)])).values():
            if (branch := entry.branches.get(lookup.branch)) and branch.state == "looking":
                entry = entry.on(lookup.branch)
                await reconciling.look_up(self.host, entry.packet, entry.claims_in("started"))
