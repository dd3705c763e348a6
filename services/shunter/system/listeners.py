"""This module opens the port on which an HTTP server listens."""

import socket
from typing import Any

SERVER_OPTIONS: dict[str, Any] = {
    "ws": "none",
    "log_config": None,
    "log_level": "error",
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
}
"""These are the settings of uvicorn that all of Shunter's HTTP servers share."""


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket whose connections send at once. This may raise `OSError`.

    asyncio turns Nagle's algorithm off only for a socket that names its protocol, which this one
    does not. A response's body would then wait some 40 ms for its headers to be acknowledged.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
