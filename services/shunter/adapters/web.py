"""HTTP as every adapter speaks it: signed, traced, bounded, and with no memory of a caller."""

import logging
import ssl
from collections.abc import AsyncIterator, Iterable
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from shunter import credentials
from shunter.adapters.connections import Connections
from shunter.contracts import limits
from shunter.contracts.access import Access
from shunter.contracts.codec import dumps
from shunter.errors import ShunterError

RESPONSE_BYTES = 4096 * limits.KIB

NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
"""The only errors which prove that the server never had the request."""

_CONNECT_SECONDS = 10
# Shorter than servers keep a connection. A request that is sent just as the server closes it fails
# with no proof that it was not read, and for a side effect that calls a person.
_IDLE_SECONDS = 1
_SHORTEST_SECRET = 8  # a shorter one is a stand-in such as "none", which results may well contain

# The client logs each URL at INFO, and a tool's URL holds its arguments.
_private: ContextVar[bool] = ContextVar("private", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _private.get())


class Oversized(httpx2.ReadError):
    """The message is ours, and safe to show."""


def options(access: Access) -> dict[str, Any]:
    """For an `AsyncClient`. The key is read for each request, so that it can be rotated."""

    async def prepare(request: httpx2.Request) -> None:
        request.headers.update(credentials.headers(access))
        request.headers["Accept-Encoding"] = "identity"
        TraceContextTextMapPropagator().inject(request.headers)

    return {
        "verify": certificates(),
        "event_hooks": {"request": [prepare], "response": [_bound]},
        "limits": httpx2.Limits(max_connections=None, keepalive_expiry=_IDLE_SECONDS),
        # Or one tenant's call would carry the cookie that another's was given.
        "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    }


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def patience(seconds: float) -> httpx2.Timeout:
    """For a call that the runtime gives this long. Failing to connect must show before then."""
    return httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2))


async def send(
    connections: Connections, access: Access, method: str, url: str, **request: Any
) -> httpx2.Response:
    """It follows no redirect, since that would take the key and the data somewhere else."""
    key = ("http", access.api_key_env, access.api_key_header, *access.headers.items())
    client = await connections.keep(key, lambda: httpx2.AsyncClient(**options(access)))
    token = _private.set(True)
    try:
        return await client.request(method, url, **request)
    finally:
        _private.reset(token)


def cause(error: BaseException) -> str:
    """What went wrong with a request. The error's own text may quote the URL or a header."""
    if isinstance(error, Oversized | ShunterError):
        return str(error)
    return (
        f"{'no connection' if isinstance(error, NOT_SENT) else 'cut off'}, {type(error).__name__}"
    )


def retry_after(response: httpx2.Response) -> float | None:
    """The header holds either seconds or a date."""
    value = response.headers.get("Retry-After", "")
    try:
        if value[:1].isdigit():
            return float(value)
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return None


def scrubbed(text: str, secrets: Iterable[str | None]) -> str:
    """Without the named secrets. Servers do quote the key that they were sent."""
    for secret in map(credentials.secret, filter(None, secrets)):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***").replace(dumps(secret).decode()[1:-1], "***")
    return text


async def _bound(response: httpx2.Response) -> None:
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Oversized("its answer was compressed unasked, and so could be of any size")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        left = RESPONSE_BYTES
        async for chunk in self._stream:
            if (left := left - len(chunk)) < 0:
                raise Oversized(f"its answer is over {RESPONSE_BYTES:,} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
