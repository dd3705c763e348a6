"""The worker's service: it runs agents, with one consumer for each agent's topic of tasks."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from shunter.bus.interface import Bus
from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.ledger.store import Ledger
from shunter.runtime.background_tasks import Spawn, Work
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer
from shunter.runtime.outbox import Outbox
from shunter.runtime.service import Service
from shunter.worker.leases import Leases
from shunter.worker.reconciliation import Reconciliation
from shunter.worker.remote_health import watch_remote_agents
from shunter.worker.run import Run
from shunter.worker.shadows import Shadows
from shunter.worker.task_consumer import TaskConsumer
from shunter.worker.tool_queues import ToolQueues
from shunter.worker.undo_runner import UndoRunner
from shunter.worker.watchdog import Watchdog


class Worker(Service):
    def __init__(
        self,
        view: ClusterView,
        bus: Bus,
        ledger: Ledger,
        outbox: Outbox,
        code: CodeLoader,
        spawn: Spawn,
        agents: Callable[[Catalog], list[str]],
        alone: bool,
    ) -> None:
        """`agents` returns those of a catalog's agents that this process is to run.

        A process that is `alone` has no other to take its tasks while its event loop is blocked.
        """
        self._view, self._code, self._agents = view, code, agents
        self._shadows = Shadows(outbox, code, spawn)
        self._leases = leases = Leases(view, ledger, outbox, self._shadows.follow)
        self._watchdog = Watchdog(view, None if alone else ledger, leases.runs)
        self._queues = ToolQueues(view, ledger, spawn)
        reconciliation = Reconciliation(view, ledger, outbox, code, self._queues)
        new_run = partial(Run, view, bus, ledger, code, reconciliation, spawn)
        undos = UndoRunner(view, ledger, outbox, code, reconciliation, spawn)
        self._new = partial(TaskConsumer, outbox, leases, reconciliation, undos, new_run, spawn)
        # An agent that leaves and comes back keeps its consumer, whose runs still fill its slots.
        self._by_agent: dict[str, TaskConsumer] = {}

    def consumers(self) -> Sequence[Consumer[Any]]:
        agents = [a for a in self._agents(self._view.catalog) if a not in self._view.fleet.drained]
        self._by_agent |= {a: self._new(a) for a in agents if a not in self._by_agent}
        return [self._by_agent[agent] for agent in agents]

    def background_tasks(self) -> Sequence[Work]:
        remotes = watch_remote_agents(self._view, self._code.connections, self._agents)
        return [self._leases.flush_reports(), self._leases.renew(), remotes, self._watchdog.watch()]

    def heartbeat_fields(self, consumed: Collection[str]) -> dict[str, Any]:
        every = self._by_agent.values()
        stopped = [c for c in every if c.topic not in consumed]
        return {
            "agents": {c.agent: c.load() for c in every if c.topic in consumed},
            "finishing": {c.agent: len(c.working) for c in stopped if c.working},
            "pauses": self._queues.pauses(),
        }

    def hear(self, beat: Heartbeat) -> None:
        for agent, load in beat.agents.items():
            if load.holding and agent in self._by_agent and beat.process != self._view.process:
                self._by_agent[agent].backlog.help_out(load)

    async def follow_catalog(self) -> None:
        for consumer in self._by_agent.values():
            consumer.backlog.look(rates_changed=True)

    async def drain(self) -> None:
        while working := {task for c in self._by_agent.values() for task in c.working}:
            await asyncio.wait(working)
        await self._leases.drain()
        await self._shadows.drain()
