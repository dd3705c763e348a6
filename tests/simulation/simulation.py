"""One seed's run: real nodes under faults, then a time of healing, then the checks."""

import asyncio
import hashlib
import logging
import traceback
from collections import Counter, defaultdict
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from itertools import count

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.catalog import Catalog
from shunter.core.message import Message
from shunter.ledger.database import Database
from shunter.ledger.store import UNSENT_SECONDS, Ledger
from shunter.observability.tracing import Tracing
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.outbox import Outbox
from shunter.server.node import Node
from shunter.server.roles import ROLES, Roles
from shunter.system.keyring import Key
from tests.simulation import catalogs, files, guards, outages, overlaps, promises, undo
from tests.simulation.agents import Agents
from tests.simulation.broker import Broker
from tests.simulation.bus import Bus
from tests.simulation.case import cases_of
from tests.simulation.chance import Chance
from tests.simulation.database import Line
from tests.simulation.forger import Forger
from tests.simulation.pauses import Scanner
from tests.simulation.people import People
from tests.simulation.processes import PROCESS, Process, SimulatedLoop
from tests.simulation.providers import Providers

REQUESTS = 400
_ARRIVING_SECONDS = 15
_FAULTY_SECONDS = 25
_SETTLING_SECONDS = 300
_LAYOUTS = (
    [ROLES] * 2,
    [ROLES] * 3,
    [
        ("router", "keeper"),
        ("router", "validator", "fallback"),
        ("worker", "validator"),
        ("worker", "fallback", "keeper"),
    ],
    [("router", "validator", "fallback", "keeper")] * 2 + [("worker",)] * 3,
)


@dataclass
class Outcome:
    seed: int
    breaks: list
    faults: Counter
    endings: Counter
    transcript: str
    """A hash of every record, payment and fault, with its time."""


def simulate(seed, requests=REQUESTS, kind=None):
    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        sim = (kind or Simulation)(seed, runner.get_loop())
        log = logging.getLogger("shunter")
        handler, propagate, log.propagate = _Errors(sim), log.propagate, False
        log.addHandler(handler)
        try:
            runner.run(sim.run(requests))
        finally:
            log.removeHandler(handler)
            log.propagate = propagate
    endings = Counter(f"{r['status']}: {r['reason']}" for r in sim.people.latest.values())
    cases = cases_of(sim)
    breaks = [b for b in promises.broken(sim, cases) if sim.is_checked(b.promise)]
    sim.chance.struck["lapsed lease"] = sum(case.lapses for case in cases.values())
    sim.chance.struck += overlaps.tally(cases)
    return Outcome(seed, breaks, sim.chance.struck, endings, sim.transcript.hexdigest())


class Simulation:
    bus_type, line_type = Bus, Line

    def __init__(self, seed, loop):
        self.seed, self.loop = seed, loop
        self.chance = Chance(seed)
        self.transcript = hashlib.sha256()
        self.notes = defaultdict(list)  # by request; None for what befell the machinery
        self.errors = []
        self.handlers = defaultdict(list)  # the processes that were given a topic's key
        self.waiting = {}  # what the ledger lists at the end
        self.database = Database("sqlite://")
        if seed % 4 == 3:  # Its ledger is encrypted, which changes nothing else about the seed.
            self.database.keys.current = key = Key(bytes(32))
            self.database.keys.given[key.id] = key
        self.broker = Broker(self)
        self.providers = Providers(self)
        self.airline = undo.Airline(self)
        self.agents = Agents(self)
        self.people = People(self)
        self.scanner = Scanner(self, seed)
        self.interrupters = overlaps.Interrupters(self, seed)
        Forger(self)
        self.catalogs = {}  # by version, as data
        self.first_catalog = files.add_to(undo.add_to(catalogs.first(self.chance), seed))
        outages.arrange(self, seed)
        overlaps.arrange(self.first_catalog, seed)
        self._catalog = None
        functions = self.agents.functions() | self.providers.functions()
        functions |= self.airline.functions()
        functions["desk:guard"] = partial(guards.guard, self.chance)
        functions["desk:notify"] = self.people.notify
        self._code = CodeLoader(given=functions | {"desk:open_ticket": self.people.open_ticket})
        self._tracing = Tracing()
        self.processes = []
        self._numbers = count(1)
        self._latency = self.chance.choice((0.01, 0.03, 0.06))
        self._over = False
        loop.set_exception_handler(self._loop_error)

    def is_checked(self, promise):
        return True

    def latency(self):
        return self.chance.random() * self._latency

    def note(self, request_id, text):
        self.notes[request_id].append((self.loop.time(), text))
        self.transcript.update(f"{self.loop.time()} {text}".encode())

    async def run(self, requests):
        await self.database.migrate()
        self._apply(self.first_catalog)
        layout = self.chance.choice(_LAYOUTS)
        keeping = [asyncio.create_task(self._keep_running(Roles(roles))) for roles in layout]
        for number in range(requests):
            at = self.chance.uniform(0, _ARRIVING_SECONDS)
            self.loop.outside(at, self.people.request, number)
        for _ in range(_FAULTY_SECONDS):
            await asyncio.sleep(1)
            self._disrupt()
        self.chance.heal()
        await self._settle()
        await self.scanner.read_what_is_kept()
        await self.interrupters.read_the_turns()
        self._over = True
        for process in self.processes:
            process.end()
        await asyncio.gather(*keeping)
        await self.database.close()

    async def _settle(self):
        """Until nothing has happened for so long that any unpublished output would have shown."""
        ledger = Ledger(self.database, "", embedded=False)
        quiet, records = 0, 0
        for _ in range(_SETTLING_SECONDS):
            await asyncio.sleep(1)
            before, records = records, len(self.broker.history["events"])
            done = (
                before == records
                and self.broker.drained
                and not self.people.pending
                and await ledger.next_in_outbox() is None  # A notice may be waiting for its retry.
                and all(process.frozen is None for process in self.processes)
                and all(
                    result and (result["final"] or result["waits"])
                    for result in map(self.people.latest.get, self.people.requests)
                )
            )
            quiet = quiet + 1 if done else 0
            if quiet > UNSENT_SECONDS:
                self.waiting = {result.request_id: result for result in await ledger.waiting()}
                if all(r["final"] or key in self.waiting for key, r in self.people.latest.items()):
                    return
        self.waiting = {result.request_id: result for result in await ledger.waiting()}
        self.errors.append(f"it had not come to rest {_SETTLING_SECONDS} s after the last fault")

    def _disrupt(self):
        chance = self.chance
        alive = [process for process in self.processes if not process.dead]
        for what in ("ledger", "bus"):
            if chance.of(f"{what} outage"):
                seconds = chance.uniform(0.5, 8)
                for process in alive:
                    process.cut_off(what, seconds)
        if alive and chance.of("process cut off"):
            chance.choice(alive).cut_off(chance.choice(("ledger", "bus")), chance.uniform(1, 10))
        if alive and chance.of("graceful restart"):
            chance.choice(alive).stopping.set()
        if chance.of("catalog change"):
            self._apply(catalogs.changed(self.first_catalog, chance))
        if chance.of("tool outage"):
            self.providers.down_until = self.loop.time() + chance.uniform(1, 4)

    def _apply(self, data):
        self._catalog = Catalog.model_validate(data)
        self.catalogs[self._catalog.version] = data
        self.note(None, f"the catalog {self._catalog.version} is published")
        self.broker.append(Message.of(self._catalog))

    async def _keep_running(self, roles):
        while not self._over:
            process = Process(self, f"p{next(self._numbers)}")
            self.processes.append(process)
            ledger = overlaps.WatchedLedger(self, self.line_type(self, process))
            view = ClusterView(process.name, self._catalog, self.loop.now)
            outbox = Outbox(view, self.bus_type(self, process), ledger, self._tracing)
            node = Node(outbox, self._code, roles, catalogs.fit, alone=False)
            context = Context()
            context.run(PROCESS.set, process)
            life = self.loop.create_task(_live(node, process), context=context)
            await asyncio.wait(
                [life, process.gone, node.tasks.broken], return_when="FIRST_COMPLETED"
            )
            if node.tasks.broken.done() and not process.dead:
                self._fail(f"{process.name} broke", node.tasks.broken.result())
            if life.done() and not life.cancelled() and life.exception():
                self._fail(f"{process.name} raised", life.exception())
            if life.done() and not process.dead:
                for subscription in process.subscriptions:
                    await subscription.close()
            process.end()
            life.cancel()
            await node.close()
            await asyncio.sleep(0 if self._over else self.chance.uniform(0.1, 3))

    def _fail(self, what, error):
        self.errors.append(f"{what}:\n{''.join(traceback.format_exception(error))}")

    def _loop_error(self, loop, context):
        """A task that died with nobody to see it. `Stopped` is how an agent is meant to unwind."""
        error = context.get("exception")
        if isinstance(error, Exception) and not self._over:
            self._fail(context["message"], error)


async def _live(node, process):
    await node.start()
    await process.stopping.wait()
    await node.drain()


class _Errors(logging.Handler):
    def __init__(self, sim):
        super().__init__(logging.ERROR)
        self._sim = sim

    def emit(self, record):
        self._sim.errors.append(f"logged: {record.getMessage()}")
