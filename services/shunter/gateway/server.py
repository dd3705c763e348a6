"""A process's port: taken before its node starts, so that a mistake shows at once."""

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
from shunter.gateway.reception import Reception
from shunter.gateway.settings import DEFAULT_PORT, Admittance, GatewaySettings, Limits, is_loopback
from shunter.node import Node

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator

log = logging.getLogger(__name__)

_FAREWELL_SECONDS = 5


@dataclass
class Port:
    listener: socket.socket
    url: str
    gateway: bool
    authenticator: "Authenticator | None"
    limits: Limits

    @asynccontextmanager
    async def serving(self, node: Node) -> AsyncIterator[Reception]:
        """Answer on the node's event loop. Leaving the block lets calls in hand finish."""
        reception = Reception(node.host, self.limits)
        local = self.authenticator is None and is_loopback(self.listener.getsockname()[0])
        app = create_app(
            node, reception, self.authenticator, gateway=self.gateway, only_local=local
        )
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # beyond the minute for which load balancers keep a connection
            timeout_graceful_shutdown=_FAREWELL_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([self.listener]))
        node.chore(_until_done(serving))
        try:
            yield reception
        finally:
            reception.dismiss()
            server.should_exit = True
            try:
                await serving
            finally:
                await reception.close()


@contextmanager
def open_port(settings: GatewaySettings, *, gateway: bool) -> Iterator[Port]:
    admittance = authenticator = None
    if settings.access:
        from shunter.gateway.authentication import Authenticator  # its cryptography takes 9 MB

        admittance = Admittance.read(settings.access)
        authenticator = Authenticator(admittance)
    if gateway and admittance is None and not is_loopback(settings.host):
        raise ShunterError(
            f"A gateway on {settings.host} needs authentication. Give --access FILE, with API keys "
            "or an identity provider, or leave --host out to keep to loopback."
        )
    with _listen(settings, gateway) as listener:
        host, number = listener.getsockname()[:2]
        url = f"http://[{host}]:{number}" if ":" in host else f"http://{host}:{number}"
        limits = admittance.limits if admittance else Limits()
        yield Port(listener, url, gateway, authenticator, limits)


def _listen(settings: GatewaySettings, gateway: bool) -> socket.socket:
    usual = settings.port is None and gateway
    number = DEFAULT_PORT if usual else settings.port or 0
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, number), family=family)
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
        yield  # they are for `serve`, which drains the node first


async def _until_done(serving: asyncio.Task[None]) -> None:
    await asyncio.shield(serving)
