"""Which services a process runs."""

from dataclasses import dataclass

from shunter.contracts.base import Role
from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError

ROLES: tuple[Role, ...] = ("router", "worker", "validator", "fallback", "keeper")
"""Those that move requests along, and so need no port."""


@dataclass(frozen=True)
class Roles:
    services: tuple[Role, ...] = ROLES
    only_agents: frozenset[str] | None = None
    """None is every agent that has code to run."""
    gateway: bool = False

    @classmethod
    def parse(cls, text: str | None, catalog: Catalog) -> "Roles":
        """From a list such as `router,worker:shipping`."""
        if text is None:
            return cls(gateway=True)
        names = [name.strip() for name in text.split(",")]
        agents = {name.removeprefix("worker:") for name in names if name.startswith("worker:")}
        for name in names:
            if name not in (*ROLES, "gateway") and not name.startswith("worker:"):
                raise ShunterError(
                    f"There is no role {name!r}. "
                    f"The roles are {', '.join(ROLES)}, gateway and worker:AGENT."
                )
        runnable = cls().agents(catalog)
        if unknown := agents - set(runnable):
            raise ShunterError(
                f"The catalog has no agent {min(unknown)!r} with code to run. "
                f"It has: {', '.join(runnable) or 'none'}."
            )
        services = tuple(role for role in ROLES if role in names or (role == "worker" and agents))
        return cls(services, None if "worker" in names else frozenset(agents), "gateway" in names)

    def agents(self, catalog: Catalog) -> list[str]:
        return [
            name
            for name, agent in catalog.agents.items()
            if "worker" in self.services
            and agent.runnable
            and not agent.review
            and (self.only_agents is None or name in self.only_agents)
        ]
