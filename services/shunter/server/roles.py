"""This module says which roles, and which agents, a process runs."""

from dataclasses import dataclass
from typing import get_args

from shunter.contracts.base import Role
from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError

_EVERY_ROLE: tuple[Role, ...] = get_args(Role)
ROLES: tuple[Role, ...] = tuple(role for role in _EVERY_ROLE if role != "gateway")
"""The roles that move requests along. Only `serve` adds the gateway, which takes a port."""


@dataclass(frozen=True)
class Roles:
    services: tuple[Role, ...] = ROLES
    only_agents: frozenset[str] | None = None
    """The agents that the worker runs. `None` stands for every agent that has code."""

    @classmethod
    def parse(cls, text: str | None, catalog: Catalog) -> "Roles":
        """Read a list such as `router,worker:shipping`. `None` stands for every role."""
        if text is None:
            return cls(_EVERY_ROLE)
        names = [name.strip() for name in text.split(",")]
        agents = {name.removeprefix("worker:") for name in names if name.startswith("worker:")}
        for name in names:
            if name not in _EVERY_ROLE and not name.startswith("worker:"):
                raise ShunterError(
                    f"There is no role {name!r}. "
                    f"The roles are {', '.join(_EVERY_ROLE)} and worker:AGENT."
                )
        runnable = cls().agents(catalog)
        if unknown := agents - set(runnable):
            raise ShunterError(
                f"The catalog has no agent {min(unknown)!r} with code to run. "
                f"It has: {', '.join(runnable) or 'none'}."
            )
        services = tuple(r for r in _EVERY_ROLE if r in names or (r == "worker" and agents))
        return cls(services, None if "worker" in names else frozenset(agents))

    @property
    def gateway(self) -> bool:
        return "gateway" in self.services

    @property
    def need_ledger(self) -> bool:
        """Whether these roles stop while the ledger is away. The validator and fallback go on."""
        return bool(set(self.services) - {"validator", "fallback"})

    def agents(self, catalog: Catalog) -> list[str]:
        """Return the catalog's agents that this process runs."""
        return [
            name
            for name, agent in catalog.serving.items()
            if "worker" in self.services
            and agent.runnable
            and not agent.review
            and (self.only_agents is None or name in self.only_agents)
        ]
