"""`shunter serve`: a node, its signals and its health file."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress
from pathlib import Path

from shunter.catalog.project import Project
from shunter.errors import ShunterError
from shunter.gateway.server import Port
from shunter.node import Node
from shunter.roles import Roles
from shunter.running import running, unless_broken
from shunter.settings import DEFAULT_LEDGER, Settings

log = logging.getLogger(__name__)


async def serve_until_signalled(
    project: Project, settings: Settings, roles: Roles, port: Port
) -> None:
    """The first signal drains a node that has started. Any other stops it where it is."""
    main, drain, started = asyncio.current_task(), asyncio.Event(), False

    def signalled() -> None:
        if started and not drain.is_set():
            drain.set()
        elif main is not None:
            main.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled)
    with suppress(asyncio.CancelledError):
        async with running(project, settings, roles) as node, port.serving(node):
            started = True
            collect_garbage_seldom()
            node.host.telemetry.export_agents_spans()
            bus = f"Kafka at {settings.kafka}" if settings.kafka else "the embedded bus"
            log.info(
                "Serving %s on %s, catalog %s",
                ", ".join(roles.services),
                bus,
                node.host.catalog.version,
            )
            log.info("Listening on %s", port.url)
            if settings.ledger is None:
                log.info("The ledger is %s, which only this host can share", DEFAULT_LEDGER)
            if settings.health_file:
                node.chore(_show_health(node, roles, settings.health_file))
            await unless_broken(node, drain.wait())
            log.info("Draining. Signal again to stop at once.")
            await unless_broken(node, node.drain())
    log.info("Stopped")


def collect_garbage_seldom() -> None:
    """A batch holds enough objects to set off full collections, each through every module."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


async def _show_health(node: Node, roles: Roles, file: Path) -> None:
    """Touch the file while this node's heartbeat comes back and, if it needs one, the ledger."""
    host = node.host
    while True:
        if roles.need_ledger:
            await host.ledger.read([("", "")])  # waits for as long as the ledger is away
        alive = host.fleet.alive(host.catalog.policy, host.clock())
        if any(beat.process == host.name for beat in alive):
            try:
                file.touch()
            except OSError as error:
                raise ShunterError(
                    f"The health file {file} cannot be touched: {error.strerror}. "
                    "Set SHUNTER_HEALTH_FILE to a path in a folder that this user may write to."
                ) from None
        await asyncio.sleep(1)
