"""The clients of an OpenAI-compatible API, for agents, the judge and the encoder.

The `openai` package is an extra and slow to import, so nothing here imports it until it is needed.
"""

import ssl
from functools import cache
from typing import TYPE_CHECKING, Any

from shunter import credentials
from shunter.contracts.policy import Endpoint
from shunter.errors import MissingExtra

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}


def check_endpoint(endpoint: Endpoint) -> None:
    """Raise ShunterError if the extra or the key is missing. Blocks, but calls nobody."""
    _key(endpoint)
    try:
        _load()
    except ImportError:
        raise MissingExtra("A model at an endpoint", "models") from None


@cache
def _load() -> ssl.SSLContext:
    """All that is slow about a first client. Reading the certificates is slow for every one."""
    import httpx2
    import openai  # noqa: F401

    context = httpx2.create_ssl_context()
    # What lies under a transport is imported only when the first one is made.
    httpx2.AsyncHTTPTransport(verify=context)
    return context


def _key(endpoint: Endpoint) -> str | None:
    return endpoint.api_key_env and credentials.api_key(endpoint.api_key_env)


def _sign(request: Any, key: str | None) -> None:
    """Leave on a request no credential but the one that its endpoint names.

    The client adds keys, an organisation and free-form headers from OPENAI_* variables, whatever
    the host. Keeping known headers also covers the variables that a later version will read.
    """
    for name in set(request.headers) - _HEADERS:
        del request.headers[name]
    if key:
        request.headers["Authorization"] = f"Bearer {key}"


def _options(endpoint: Endpoint, timeout: Any) -> dict[str, Any]:
    # The client will not start without a key. `_sign` takes this one off again.
    return {"base_url": endpoint.url, "api_key": "unused", "max_retries": 0, "timeout": timeout}


def async_client(endpoint: Endpoint, timeout: Any, **options: Any) -> "AsyncOpenAI":
    """A client that neither retries nor follows redirects. Close it on the loop that used it.

    `options` are the HTTP client's. Its request hooks run once stray headers have been taken off.
    """
    import openai

    key = _key(endpoint)

    async def sign(request: Any) -> None:
        _sign(request, key)

    options.setdefault("verify", _load())
    http = openai.DefaultAsyncHttpxClient(**options, follow_redirects=False)
    http.event_hooks["request"].insert(0, sign)
    return openai.AsyncOpenAI(http_client=http, **_options(endpoint, timeout))


def sync_client(endpoint: Endpoint, timeout: float) -> "OpenAI":
    import openai

    key = _key(endpoint)
    http = openai.DefaultHttpxClient(
        verify=_load(),
        follow_redirects=False,
        event_hooks={"request": [lambda request: _sign(request, key)]},
    )
    return openai.OpenAI(http_client=http, **_options(endpoint, timeout))
