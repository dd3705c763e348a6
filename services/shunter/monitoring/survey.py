"""The state of the agents and the queues, for `shunter status`, the console and the metrics."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from shunter.bus.interface import Bus, Lag
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.fleet import CircuitState, Fleet, of_agent, of_tool

_BETWEEN_SERVICES = (
    *(topics.REQUESTS, topics.ROUTING, topics.REPORTS),
    *(topics.FAILURES, topics.OUTCOMES, topics.COMMANDS),
)
_WORST_FIRST: tuple[CircuitState, ...] = ("open", "probe", "closed")


@dataclass(frozen=True)
class AgentState:
    name: str
    workers: int
    running: int
    capacity: int
    queueing: bool
    lag: int | None
    """Records on its topic that no worker has taken. None if that could not be read."""
    runs: int
    """Within the policy's window, like the next two."""
    success: float | None
    seconds: float | None
    """The mean of the good runs."""
    circuit: CircuitState
    """The worst of its capabilities' and its tools'."""
    drained: bool

    @property
    def condition(self) -> str:
        """The worst that is true of it."""
        if self.drained:
            return "draining" if self.running else "drained"
        if not self.workers:
            return "no worker"
        if self.circuit != "closed":
            return "circuit open"
        if self.running >= self.capacity:
            return "full" if self.queueing else "stuck"
        return "ok"


async def lags(bus: Bus, catalog: Catalog) -> dict[str, Lag]:
    """By topic, how far behind the service that reads it is."""
    groups = {topic.name: f"{topic.readers[0]}.{topic.name}" for topic in _BETWEEN_SERVICES}
    groups[topics.EVENTS.name] = f"keeper.{topics.EVENTS.name}"  # for the index
    for name, source in catalog.sources.items():
        groups[topics.foreign(source.topic)] = topics.source_group(name, source)
    groups |= {topic: f"worker.{topic}" for topic in map(topics.tasks, catalog.staffed)}
    return await bus.lags(groups)


def agents(
    catalog: Catalog, fleet: Fleet, lags: Mapping[str, Lag], drained: Collection[str], now: datetime
) -> list[AgentState]:
    policy = catalog.policy
    judged = {subject for beat in fleet.beats.values() for subject in beat.tallies}

    def state(name: str) -> AgentState:
        workers, lag = fleet.workers(name, policy, now), lags.get(topics.tasks(name))
        subjects = [subject for subject in judged if subject.startswith(of_agent(name, []))]
        tallies = [fleet.tally(subject) for subject in subjects]
        good, bad = sum(t.good for t in tallies), sum(t.bad for t in tallies)
        tools = catalog.tools_for(name, list(catalog.agents[name].capabilities))
        circuits = {fleet.circuit(s, policy, now) for s in [*subjects, *map(of_tool, tools)]}
        return AgentState(
            name=name,
            workers=len(workers),
            running=fleet.running(name, policy, now),
            capacity=sum(worker.capacity for worker in workers),
            queueing=any(w.queueing and w.running >= w.capacity for w in workers),
            lag=lag.behind if lag else None,
            runs=good + bad,
            success=good / (good + bad) if good + bad else None,
            seconds=sum(t.seconds for t in tallies) / good if good else None,
            circuit=min(circuits, key=_WORST_FIRST.index, default="closed"),
            drained=name in drained,
        )

    return [state(name) for name in catalog.staffed]
