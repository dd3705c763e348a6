"""The health of remote agents: each worker reads the cards of those that it serves.

A card that cannot be read, or no longer fits the catalog, opens the agent's circuit before any
caller has to find out. A card that can be read closes only a circuit that it opened, since an
agent can serve its card and still fail its tasks.
"""

import asyncio
import logging
from collections.abc import Callable

from shunter import fleet
from shunter.adapters.a2a import peer_for
from shunter.contracts.remote import Remote
from shunter.errors import ShunterError, Unavailable
from shunter.fleet import Mark
from shunter.host import Host
from shunter.policy import access

log = logging.getLogger(__name__)


async def watch_remote_agents(host: Host, served: Callable[[], list[str]]) -> None:
    ailing: dict[str, str] = {}
    while True:
        agents, circuit = host.catalog.agents, host.catalog.policy.circuit
        remotes = {name: remote for name in served() if (remote := agents[name].a2a)}
        await asyncio.gather(*(_probe(host, *pair, ailing) for pair in remotes.items()))
        await asyncio.sleep(circuit.cooldown / (circuit.failures if ailing else 1))


async def _probe(host: Host, agent: str, remote: Remote, ailing: dict[str, str]) -> None:
    catalog = host.catalog
    routes = {
        fleet.of_agent(agent, capabilities): capabilities
        for intent in catalog.intents
        for capabilities, agents in access.ladder(catalog, intent)
        if agent in agents
    }
    try:
        peer = await peer_for(remote, host.code.connections)
        await peer.read_card()
        found = {subject: "; ".join(await peer.problems(c)) for subject, c in routes.items()}
    except (Unavailable, ShunterError) as error:
        found = dict.fromkeys(routes, str(error))
    for problem in set(found.values()) - {ailing.get(subject) for subject in routes} - {""}:
        log.warning("The remote agent %s cannot take tasks: %s", agent, problem)
    for subject, problem in found.items():
        if problem or ailing.pop(subject, ""):
            host.scoreboard.add(Mark(subject, up=not problem), catalog.policy, host.clock())
        if problem:
            ailing[subject] = problem
