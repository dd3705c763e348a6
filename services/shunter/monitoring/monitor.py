"""A process's liveness, readiness and metrics.

The two probes ask different things. A process is *ready* while it has its bus and its ledger. It
is *live* unless a restart would help: a consumer has work and gets nowhere, although both are
there. So an outage makes every process unready, and has none of them killed.
"""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.metrics_core import Metric as Family

from shunter import rates
from shunter.bus.loop import Loop
from shunter.contracts import topics
from shunter.errors import ShunterError
from shunter.ledger.vitals import vitals
from shunter.monitoring import metrics, survey
from shunter.monitoring.meter import Families, family
from shunter.node import Node
from shunter.worker.service import Worker

log = logging.getLogger(__name__)

# A process uses both the bus and the ledger every second.
_AWAY_SECONDS = 5
# Two minutes by default, which is longer than a review hook with all its tries.
_STALL_LEASES = 8
_SURVEY_SECONDS = 4


class Monitor:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._host = node.host
        self._progress: dict[str, tuple[object, datetime]] = {}
        """For each consumer, a sign of how far it has got, and since when it has had work there."""
        self._stalled: dict[str, bool] = {}
        self._surveying = asyncio.Lock()

    def not_ready(self) -> list[str]:
        problems = [f"the {name} is away" for name, there in self._reach().items() if not there]
        return problems if self._node.serving else [*problems, "the process is stopping"]

    def not_live(self) -> list[str]:
        return [
            f"the consumer of {topic} has work and has made no progress in {self._limit:g} s"
            for topic, stalled in self._stalled.items()
            if stalled
        ]

    @property
    def _limit(self) -> float:
        return _STALL_LEASES * self._host.catalog.policy.lease

    def _reach(self) -> dict[str, bool]:
        now = self._host.clock()
        return {
            name: (now - at).total_seconds() < _AWAY_SECONDS
            for name, at in self._node.reached.items()
        }

    async def run(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._limit / 8))
            loops = dict(self._node.loops)
            signs = dict(
                zip(loops, await asyncio.gather(*map(self._sign, loops.values())), strict=True)
            )
            # The process's own heartbeat is always on its way back to it.
            echo = self._host.fleet.beats.get(self._host.name)
            self._judge(signs | {topics.WORKERS.name: echo.at if echo else "none"})

    async def _sign(self, loop: Loop[Any]) -> object:
        """None if the consumer has nothing that it should be getting on with."""
        if loop.serving:
            return loop.batches
        service = loop.service
        if isinstance(service, Worker) and service.working:
            if (load := service.load()).running >= load.capacity:
                return None  # its agents may take minutes, and their timeouts bound that
        with suppress(Exception):  # it may have been stopped meanwhile, or lost its partitions
            async with asyncio.timeout(_AWAY_SECONDS):
                return loop.batches if await loop.subscription.behind() else None
        return None

    def _judge(self, signs: dict[str, object]) -> None:
        now, excused = self._host.clock(), not all(self._reach().values())
        before, was_stalled = self._progress, self._stalled
        self._progress = {
            topic: before[topic] if topic in before and before[topic][0] == sign else (sign, now)
            for topic, sign in signs.items()
            if sign is not None and not excused
        }
        self._stalled = dict.fromkeys(signs, False) | {
            topic: (now - since).total_seconds() >= self._limit
            for topic, (_, since) in self._progress.items()
        }
        for topic, stalled in self._stalled.items():
            if stalled and not was_stalled.get(topic):
                log.error("The consumer of %s makes no progress. Restart this process.", topic)

    async def exposition(self) -> bytes:
        """With the default registry, which has the process's own figures and those of agents."""
        families = [*self._host.meter.collect(), *self._of_process()]
        if "keeper" in self._node.roles.services and all(self._reach().values()):
            async with self._surveying:
                parts = await asyncio.gather(
                    *map(_if_in_time, [self._of_queues(), self._of_ledger()])
                )
            families += chain(self._of_agents(), *parts)
        return await asyncio.to_thread(
            lambda: generate_latest(Families(families)) + generate_latest(REGISTRY)
        )

    def _of_process(self) -> Iterator[Family]:
        healthy, roles = self._host.catalog.policy.healthy, self._node.roles
        yield family(metrics.ROLE, {(role,): 1 for role in roles.services})
        yield family(metrics.REACHABLE, {(name,): there for name, there in self._reach().items()})
        yield family(metrics.STALLED, {(topic,): s for topic, s in self._stalled.items()})
        yield family(
            metrics.RATE_HEALTHY,
            {
                (rate.name, end): bound
                for rate in rates.RATES
                for end, bound in rate.healthy(healthy)
                if bound is not None
            },
        )

    async def _of_queues(self) -> list[Family]:
        catalog = self._host.catalog
        owners = {topics.tasks(agent): agent for agent in catalog.agents}
        lags = {
            (topics.in_full("", topic), owners.get(topic, "")): lag
            for topic, lag in (await survey.lags(self._host.bus, catalog)).items()
        }
        return [
            family(metrics.LAG, {labels: lag.behind for labels, lag in lags.items()}),
            family(metrics.OFFSET, {labels: lag.served for labels, lag in lags.items()}),
        ]

    def _of_agents(self) -> list[Family]:
        host = self._host
        agents = survey.agents(host.catalog, host.fleet, {}, host.fleet.drained, host.clock())
        return [
            family(metrics.WORKERS, {(a.name,): a.workers for a in agents}),
            family(metrics.RUNNING, {(a.name,): a.running for a in agents}),
            family(metrics.CAPACITY, {(a.name,): a.capacity for a in agents}),
            family(metrics.QUEUEING, {(a.name,): a.queueing for a in agents}),
            family(metrics.DRAINED, {(a.name,): a.drained for a in agents}),
            family(metrics.CIRCUIT_OPEN, {(a.name,): a.circuit != "closed" for a in agents}),
        ]

    async def _of_ledger(self) -> list[Family]:
        found, now = await vitals(self._host.ledger), self._host.clock()
        waited = now - (found.waiting_since or now)
        return [
            family(metrics.WAITING, {(): found.waiting}),
            family(metrics.OLDEST_WAITING, {(): waited.total_seconds()}),
            family(metrics.UNKNOWN_EFFECTS, {(): found.unknown_effects}),
        ]


async def _if_in_time(families: Awaitable[list[Family]]) -> list[Family]:
    """What cannot be had is left out, so that the scrape still tells the rest."""
    try:
        return await asyncio.wait_for(families, _SURVEY_SECONDS)
    except (TimeoutError, ShunterError) as error:
        log.warning("Some metrics are left out: %s", str(error) or "no answer in time")
        return []
