"""Remote agents over A2A, 1.0 and 0.3. The SDK is imported only when a catalog has one."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from shunter.adapters.connections import Connections
from shunter.contracts.catalog import Catalog
from shunter.contracts.remote import Remote
from shunter.errors import CatalogError, MissingExtra

if TYPE_CHECKING:
    from shunter.adapters.a2a.peer import Peer
    from shunter.worker.task import Task


def agent_for(
    catalog: Catalog, name: str, connections: Connections
) -> Callable[["Task"], Awaitable[Any]]:
    """What is sent, and when, is the runtime's to say: see `worker/delegating.py`."""
    require_sdk("A remote agent")
    agent = catalog.agents[name]
    remote = agent.a2a
    assert remote is not None
    if catalog.tools_for(name, list(agent.capabilities)):  # or it would pay, and then be refused
        raise CatalogError("a remote agent cannot call the catalog's tools; remove tools")
    if stray := {*remote.skills, *remote.probes} - {*agent.capabilities}:
        raise CatalogError(f"skills and probes go by capability, and it has no {min(stray)}")

    async def remote_agent(task: "Task") -> Any:
        return await task._runtime.delegate(task, await peer_for(remote, connections))

    return remote_agent


async def peer_for(remote: Remote, connections: Connections) -> "Peer":
    require_sdk("A remote agent")
    from shunter.adapters.a2a.peer import Peer

    return await connections.keep(("a2a", remote.model_dump_json()), partial(Peer.opened, remote))


def require_sdk(feature: str) -> None:
    # Left on, the SDK adds a span for every poll, and copies the text of errors into them.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    try:
        import a2a.client  # noqa: F401
    except ImportError:
        raise MissingExtra(feature, "a2a") from None
