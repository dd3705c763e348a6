"""This package calls remote agents over the A2A protocol, in its versions 1.0 and 0.3.

The A2A SDK is an extra, and is imported only when a catalog has a remote agent.
"""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from shunter.adapters.connections import Connections
from shunter.contracts.catalog import Catalog
from shunter.contracts.remote import Remote
from shunter.errors import CatalogError, MissingExtra
from shunter.usercode.task import Task

if TYPE_CHECKING:
    from shunter.adapters.a2a.client import RemoteAgentClient


def agent_for(
    catalog: Catalog, name: str, connections: Connections
) -> Callable[[Task], Awaitable[Any]]:
    """Return the function that a worker runs for a remote agent.

    The function only passes a client to the worker. `worker/remote_tasks.py` does the sending.
    """
    require_sdk("A remote agent")
    agent = catalog.agents[name]
    remote = agent.a2a
    assert remote is not None
    # It could do its work, such as paying, and then have its answer refused for lack of evidence.
    if catalog.tools_for(name, list(agent.capabilities)):
        raise CatalogError("a remote agent cannot call the catalog's tools; remove tools")
    if stray := {*remote.skills, *remote.probes} - {*agent.capabilities}:
        raise CatalogError(f"skills and probes go by capability, and it has no {min(stray)}")

    async def remote_agent(task: Task) -> Any:
        return await task._runtime.delegate(task, await client_for(remote, connections))

    return remote_agent


async def client_for(remote: Remote, connections: Connections) -> "RemoteAgentClient":
    require_sdk("A remote agent")
    from shunter.adapters.a2a.client import RemoteAgentClient

    return await connections.get(
        ("a2a", remote.model_dump_json()), partial(RemoteAgentClient.opened, remote)
    )


def require_sdk(feature: str) -> None:
    # Left on, the SDK adds a span for every poll, and copies the text of errors into them.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    try:
        import a2a.client  # noqa: F401
    except ImportError:
        raise MissingExtra(feature, "a2a") from None
