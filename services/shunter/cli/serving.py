"""`shunter serve`: a node, its signals and its health file."""

import asyncio
import logging
import signal
from contextlib import suppress

from shunter.catalog.project import Project
from shunter.node import Node
from shunter.roles import Roles
from shunter.running import running, unless_broken
from shunter.settings import DEFAULT_LEDGER, Settings

log = logging.getLogger(__name__)


async def serve_until_signalled(project: Project, settings: Settings, roles: Roles) -> None:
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
        async with running(project, settings, roles) as node:
            started = True
            node.host.telemetry.export_agents_spans()
            bus = f"Kafka at {settings.kafka}" if settings.kafka else "the embedded bus"
            log.info(
                "Serving %s on %s, catalog %s",
                ", ".join(roles.services),
                bus,
                node.host.catalog.version,
            )
            if settings.ledger is None:
                log.info("The ledger is %s, which only this host can share", DEFAULT_LEDGER)
            health = asyncio.create_task(_show_health(node, settings))
            try:
                await unless_broken(node, drain.wait())
                log.info("Draining. Signal again to stop at once.")
                await unless_broken(node, node.drain())
            finally:
                health.cancel()
    log.info("Stopped")


async def _show_health(node: Node, settings: Settings) -> None:
    host = node.host
    while settings.health_file:
        if any(
            beat.process == host.name
            for beat in host.fleet.alive(host.catalog.policy, host.clock())
        ):
            settings.health_file.touch()
        await asyncio.sleep(1)
