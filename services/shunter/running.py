"""Starting a node on a project, for as long as a block runs."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from itertools import count
from typing import TypeVar

from shunter.catalog.project import Project
from shunter.client import Client
from shunter.errors import ShunterError
from shunter.host import Host, wall_clock
from shunter.node import Node
from shunter.roles import Roles
from shunter.router.fitting import fit
from shunter.settings import Settings, connect
from shunter.telemetry import Telemetry

T = TypeVar("T")

_NODES = count(1)


@asynccontextmanager
async def running(
    project: Project,
    settings: Settings,
    roles: Roles | None = None,
    *,
    any_encoder: bool = False,
    clock: Callable[[], datetime] = wall_clock,
) -> AsyncIterator[Node]:
    """Leaving the block stops the node at once. Call `drain` first to let agents finish.

    With `any_encoder`, n-grams serve when the encoder cannot be had.
    """
    roles = roles or Roles()
    project.import_code(roles.services, roles.agents(project.catalog))
    telemetry = Telemetry.from_environment()
    try:
        async with connect(settings, waits=True, clock=clock) as to, project.code.opened() as code:
            name = f"{socket.gethostname()}-{os.getpid()}-{next(_NODES)}"
            host = Host(name, to.bus, to.ledger, project.catalog, code, telemetry, clock)
            node = Node(host, roles, partial(fit, or_ngrams=any_encoder), alone=not settings.kafka)
            try:
                await node.start()
                yield node
            finally:
                await node.close()
    finally:
        telemetry.close()


@asynccontextmanager
async def embedded(
    project: Project, settings: Settings, clock: Callable[[], datetime] = wall_clock
) -> AsyncIterator[tuple[Node, Client]]:
    """Every role in this process, with a client."""
    if not Roles().agents(project.catalog) and not any(
        a.review for a in project.catalog.agents.values()
    ):
        raise ShunterError(
            f"{project.source.name} has no agent with code to run. Give one `run: module:function`."
        )
    async with (
        running(project, settings, any_encoder=True, clock=clock) as node,
        Client._on(node.host.bus, node.host.ledger, settings.prefix) as client,
    ):
        yield node, client


async def unless_broken(node: Node, work: Awaitable[T]) -> T:
    """Wait for the work, but not for ever on a node that has died."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task, node.broken], return_when="FIRST_COMPLETED")  # type: ignore[type-var]
        if not task.done():
            raise node.broken.result()
        return task.result()
    finally:
        task.cancel()
