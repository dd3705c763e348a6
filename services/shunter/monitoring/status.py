"""A deployment as a command sees it from outside: by its topics and its ledger."""

from dataclasses import dataclass
from datetime import datetime

from shunter import joining
from shunter.bus.interface import Bus
from shunter.bus.message import Delivery
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.fleet import Fleet
from shunter.host import wall_clock
from shunter.ledger import drains
from shunter.ledger.store import Ledger
from shunter.ledger.vitals import Vitals, vitals
from shunter.monitoring import survey


@dataclass(frozen=True)
class Status:
    at: datetime
    catalog: Catalog
    processes: list[Heartbeat]
    """Those that are serving."""
    strangers: list[str]
    """Processes on these topics that have another ledger."""
    agents: list[survey.AgentState]
    queues: dict[str, int]
    """The lag of each topic but the agents' own."""
    ledger: Vitals

    @property
    def vacant(self) -> list[str]:
        """The roles that every deployment needs, and that no process has."""
        filled = {role for beat in self.processes for role in beat.roles}
        return [role for role in topics.SERVICES if role != "worker" and role not in filled]


async def catalog_in_force(bus: Bus) -> Catalog | None:
    return joining.last_good_catalog(await _all_of(bus, topics.CATALOG.name))


async def status(bus: Bus, ledger: Ledger, catalog: Catalog) -> Status:
    lags, drained = await survey.lags(bus, catalog), await drains.drained(ledger)
    figures = await vitals(ledger)
    # Last, so that the time which the rest took does not make the heartbeats look old.
    heard = await _all_of(bus, topics.WORKERS.name)
    fleet, now = Fleet(), wall_clock()
    for beat in joining.heartbeats_in(heard, now):
        fleet.hear(beat, catalog.policy, now)
    fleet.drained = frozenset(drained)
    alive = sorted(fleet.alive(catalog.policy, now), key=lambda beat: beat.process)
    ours = await ledger.identity(f"a command at {now:%F %T}")
    return Status(
        at=now,
        catalog=catalog,
        processes=[beat for beat in alive if beat.roles],
        strangers=[beat.process for beat in alive if beat.ledger not in (None, ours)],
        agents=survey.agents(catalog, fleet, lags, drained, now),
        queues={name: lag.behind for name, lag in lags.items() if not name.startswith("tasks.")},
        ledger=figures,
    )


async def _all_of(bus: Bus, topic: str) -> list[Delivery]:
    reader = await bus.read(topic, from_start=True)
    try:
        return [delivery async for delivery in reader.backlog()]
    finally:
        await reader.close()
