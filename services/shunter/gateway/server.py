"""This module opens a process's port and serves on it.

The port is opened before the node starts, so that a wrong setting is reported at once.
"""

import asyncio
import errno
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import uvicorn

from shunter.errors import ShunterError
from shunter.gateway.app import create_app
from shunter.gateway.service import GatewayService
from shunter.gateway.settings import DEFAULT_PORT, AccessFile, GatewaySettings, Limits, is_loopback
from shunter.server.node import Node
from shunter.system.listeners import SERVER_OPTIONS, listen

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 5


@dataclass
class Port:
    listener: socket.socket
    url: str
    gateway: bool
    authenticator: "Authenticator | None"
    limits: Limits

    @asynccontextmanager
    async def serving(self, node: Node) -> AsyncIterator[GatewayService]:
        """Serve on the node's event loop. Leaving the block lets the calls under way finish."""
        service = GatewayService(node.view, node.bus, node.ledger, self.limits)
        local = self.authenticator is None and is_loopback(self.listener.getsockname()[0])
        app = create_app(node, service, self.authenticator, gateway=self.gateway, only_local=local)
        config = uvicorn.Config(
            app,
            **SERVER_OPTIONS,
            timeout_keep_alive=75,  # beyond the minute for which load balancers keep a connection
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([self.listener]))
        node.tasks.start(_until_done(serving))
        try:
            yield service
        finally:
            service.release_waiting_calls()
            server.should_exit = True
            try:
                await serving
            finally:
                await service.close()


@contextmanager
def open_port(settings: GatewaySettings, *, gateway: bool) -> Iterator[Port]:
    access_file = authenticator = None
    if settings.access:
        from shunter.gateway.authentication import Authenticator  # its cryptography takes 9 MB

        access_file = AccessFile.read(settings.access)
        authenticator = Authenticator(access_file)
    if gateway and access_file is None and not is_loopback(settings.host):
        raise ShunterError(
            f"A gateway on {settings.host} needs authentication. Give --access FILE, with API keys "
            "or an identity provider, or leave --host out to keep to loopback."
        )
    with _listen(settings, gateway) as listener:
        host, number = listener.getsockname()[:2]
        url = f"http://[{host}]:{number}" if ":" in host else f"http://{host}:{number}"
        limits = access_file.limits if access_file else Limits()
        yield Port(listener, url, gateway, authenticator, limits)


def _listen(settings: GatewaySettings, gateway: bool) -> socket.socket:
    usual = settings.port is None and gateway
    number = DEFAULT_PORT if usual else settings.port or 0
    try:
        return listen(settings.host, number)
    except OSError as error:
        if usual and error.errno == errno.EADDRINUSE:
            log.info("Port %d is taken, so the gateway takes another", number)
            return _listen(settings.model_copy(update={"port": 0}), gateway)
        raise ShunterError(
            f"Port {number} of {settings.host} cannot be used: "
            f"{str(error.strerror).partition(' (')[0]}. Give another --port or --host."
        ) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `shunter serve` handles signals, and lets the node finish its work first.


async def _until_done(serving: asyncio.Task[None]) -> None:
    """Pass on a failure of the server, without cancelling it when this task is cancelled."""
    await asyncio.shield(serving)
