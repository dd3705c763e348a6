"""This module reads a deployment's state from its topics and its ledger, for `shunter status`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.heartbeat import Heartbeat
from shunter.contracts.policy import Policy
from shunter.contracts.tenants import OTHER_TENANTS
from shunter.core.fleet import Fleet
from shunter.core.message import Delivery
from shunter.core.tenant_limits import Standing
from shunter.ledger import drained_agents, held_queues
from shunter.ledger.statistics import LedgerStatistics, count_open, read_statistics
from shunter.ledger.store import Ledger
from shunter.ledger.tenant_standings import standings
from shunter.runtime.heartbeats import heartbeats_in
from shunter.server import agent_states, startup
from shunter.system.clock import Clock


@dataclass(frozen=True)
class Status:
    at: datetime
    catalog: Catalog
    processes: list[Heartbeat]
    """These are the latest heartbeats of the processes that are serving."""
    on_other_ledger: list[str]
    """These processes use the same topics but another ledger, which is a misconfiguration."""
    agents: list[agent_states.AgentState]
    queues: dict[str, int]
    """This is the lag of each topic, apart from the agents' task topics."""
    ledger: LedgerStatistics
    open: int
    """This many requests have not ended, including those that wait or are pending."""
    pending: int
    held: list[held_queues.HeldCount]

    def limits_on(self, agent: str) -> list[str]:
        """Say what an agent's held tasks are waiting for."""
        return agent_states.limits_on(agent, self.agents, self.catalog)

    @property
    def vacant(self) -> list[str]:
        """Return the roles that every deployment needs, but that no process runs."""
        filled = {role for beat in self.processes for role in beat.roles}
        return [role for role in topics.SERVICES if role != "worker" and role not in filled]


async def catalog_in_force(bus: Bus) -> Catalog | None:
    return startup.last_good_catalog(await _all_of(bus, topics.CATALOG.name))


async def policy_in_force(bus: Bus) -> Policy:
    return catalog.policy if (catalog := await catalog_in_force(bus)) else Policy()


async def status(bus: Bus, ledger: Ledger, catalog: Catalog) -> Status:
    lags, drained = await agent_states.lags(bus, catalog), await drained_agents.drained(ledger)
    figures, (unfinished, pending) = await read_statistics(ledger), await count_open(ledger)
    held = await held_queues.count_held(ledger)
    # Read the heartbeats last, so that the time which the other reads took does not make them look
    # old.
    fleet, now = await fleet_on(bus, catalog.policy, ledger.database.clock)
    fleet.drained = frozenset(drained)
    alive = sorted(fleet.alive(catalog.policy, now), key=lambda beat: beat.process)
    ours = await ledger.identity(f"a command at {now:%F %T}")
    return Status(
        at=now,
        catalog=catalog,
        processes=[beat for beat in alive if beat.roles],
        on_other_ledger=[beat.process for beat in alive if beat.ledger not in (None, ours)],
        agents=agent_states.agents(catalog, fleet, lags, drained, now, held),
        held=held,
        queues={name: lag.behind for name, lag in lags.items() if not name.startswith("tasks.")},
        ledger=figures,
        open=unfinished,
        pending=pending,
    )


async def fleet_on(bus: Bus, policy: Policy, clock: Clock) -> tuple[Fleet, datetime]:
    """Return the fleet that the heartbeats show, and the time at which they had been read."""
    heard = await _all_of(bus, topics.WORKERS.name)
    fleet, now = Fleet(), clock()
    for beat in heartbeats_in(heard, now):
        fleet.hear(beat, policy, now)
    return fleet, now


async def tenant_standings(
    bus: Bus, ledger: Ledger, tenants: Iterable[str], *, and_named: bool = False
) -> list[Standing]:
    """Return where the limited ones of these tenants stand, and perhaps of the catalog's too."""
    if (catalog := await catalog_in_force(bus)) is None:
        return []
    named = catalog.policy.tenants.keys() - {OTHER_TENANTS} if and_named else ()
    return await standings(ledger, catalog.policy, [*tenants, *named], ledger.database.clock())


async def _all_of(bus: Bus, topic: str) -> list[Delivery]:
    reader = await bus.read(topic, from_start=True)
    try:
        return [delivery async for delivery in reader.backlog()]
    finally:
        await reader.close()
