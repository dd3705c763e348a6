"""This module runs `shunter serve`: a node, its signal handlers and its health file."""

import asyncio
import gc
import logging
import signal
from contextlib import suppress
from pathlib import Path

from shunter.catalog.project import Project
from shunter.errors import ShunterError
from shunter.gateway.server import Port
from shunter.server.lifecycle import running, unless_broken
from shunter.server.node import Node
from shunter.server.roles import Roles
from shunter.server.settings import DEFAULT_LEDGER, Settings

log = logging.getLogger(__name__)


async def serve_until_signalled(
    project: Project, settings: Settings, roles: Roles, port: Port
) -> None:
    """Run a node until a signal arrives.

    The first signal drains the node. A second signal, or one during start-up, stops it at once.
    """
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
            node.outbox.tracing.export_agents_spans()
            bus = f"Kafka at {settings.kafka}" if settings.kafka else "the embedded bus"
            services, version = ", ".join(roles.services), node.view.catalog.version
            log.info("Serving %s on %s, catalog %s", services, bus, version)
            log.info("Listening on %s", port.url)
            if settings.ledger is None:
                log.info("The ledger is %s, which only this host can share", DEFAULT_LEDGER)
            if settings.health_file:
                node.tasks.start(_show_health(node, roles, settings.health_file))
            await unless_broken(node, drain.wait())
            log.info("Draining. Signal again to stop at once.")
            await unless_broken(node, node.drain())
    log.info("Stopped")


def collect_garbage_seldom() -> None:
    """Make full garbage collections rare and short.

    One batch of records makes enough objects to set one off, and each would scan every module.
    """
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


async def _show_health(node: Node, roles: Roles, file: Path) -> None:
    """Touch the file each second while the node reads its own heartbeat.

    If its roles need the ledger, that must answer too.
    """
    view = node.view
    while True:
        if roles.need_ledger:
            await node.ledger.database.check_writable()  # This waits until it takes writes.
        alive = view.fleet.alive(view.catalog.policy, view.clock())
        if any(beat.process == view.process for beat in alive):
            try:
                file.touch()
            except OSError as error:
                raise ShunterError(
                    f"The health file {file} cannot be touched: {error.strerror}. "
                    "Set SHUNTER_HEALTH_FILE to a path in a folder that this user may write to."
                ) from None
        await asyncio.sleep(1)
