"""This module runs `shunter agent serve`: it loads the function, opens the port and serves."""

import logging
import os
import socket
from pathlib import Path

import uvicorn
from pydantic import ValidationError

from shunter.agent_server.app import create_app
from shunter.catalog import function_checks
from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.access import Access
from shunter.contracts.codec import explain
from shunter.errors import ShunterError
from shunter.gateway.settings import is_loopback
from shunter.system import credentials
from shunter.system.listeners import SERVER_OPTIONS, listen

log = logging.getLogger(__name__)

_CREDENTIALS = ("SHUNTER_LEDGER", "SHUNTER_EVENT_INDEX", "SHUNTER_KAFKA", "SHUNTER_ENCRYPTION")


def serve(
    name: str, host: str, port: int, key_env: str | None, key_header: str | None, timeout: float
) -> None:
    """Serve the function until a signal comes. Turns that are under way may finish."""
    try:
        access = Access(api_key_env=key_env, api_key_header=key_header)
    except ValidationError as error:
        raise ShunterError(f"An option is wrong: {explain(error)}") from None
    if not credentials.headers(access) and not is_loopback(host):
        raise ShunterError(
            f"An agent on {host} needs a key. Give --api-key-env NAME, and the same secret as the "
            "catalog's api_key_env, or leave --host out to keep to loopback."
        )
    if held := sorted(n for n, value in os.environ.items() if n.startswith(_CREDENTIALS) and value):
        log.warning("The agent can read %s, which it does not need", ", ".join(held))
    function = CodeLoader(Path.cwd()).load(name)
    function_checks.refuse_unless_unary(name, function, "a Task")
    config = uvicorn.Config(
        create_app(function, access, timeout),
        **SERVER_OPTIONS,
    )
    with _listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        log.info("Serving %s on http://%s:%d", name, shown, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise ShunterError(f"Port {port} of {host} cannot be used: {reason}.") from None
