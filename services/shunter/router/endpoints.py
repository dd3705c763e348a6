"""Models behind an OpenAI-compatible API: the clients, and an encoder that uses one.

The `openai` package is an extra and slow to import, so nothing here imports it until it is needed.
"""

import os
import ssl
import weakref
from functools import cache
from typing import TYPE_CHECKING, Any

from tenacity import Retrying, retry_if_exception, stop_before_delay, wait_random_exponential

from shunter.contracts.codec import digest
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from openai import AsyncOpenAI

_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
_MAX_CHARACTERS = 2048  # as much as the local encoder reads
_ALWAYS_FITS = 32  # characters: a text this short is not refused for its length
_CALL_SECONDS = 10.0


def check_endpoint(endpoint: Endpoint) -> None:
    """Raise ShunterError if the extra or the key is missing. Blocks, but calls nobody."""
    _key(endpoint)
    try:
        _load()
    except ImportError:
        raise ShunterError(
            "A judge or an encoder at an endpoint needs the models extra. In Shunter's source "
            'folder, run: pip install ".[models]"'
        ) from None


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
    if endpoint.api_key_env is None:
        return None
    key = os.environ.get(endpoint.api_key_env, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise ShunterError(
            f"The model {endpoint.model!r} takes its key from {endpoint.api_key_env}, which "
            f"{'holds characters that no key has' if key else 'is not set'}. Set that variable to "
            "the key, or remove api_key_env if the endpoint needs none."
        )
    return key


def _sign(request: Any, key: str | None) -> None:
    """Leave on a request no credential but the one that its endpoint names.

    The client adds keys, an organisation and free-form headers from OPENAI_* variables, whatever
    the host. Keeping known headers also covers the variables that a later version will read.
    """
    for name in set(request.headers) - _HEADERS:
        del request.headers[name]
    if key:
        request.headers["Authorization"] = f"Bearer {key}"


def _options(endpoint: Endpoint, timeout: float) -> dict[str, Any]:
    # The client will not start without a key. `_sign` takes this one off again.
    return {"base_url": endpoint.url, "api_key": "unused", "max_retries": 0, "timeout": timeout}


def async_client(endpoint: Endpoint, timeout: float) -> "AsyncOpenAI":
    """A client that neither retries nor follows redirects. Close it on the loop that used it."""
    import openai

    key = _key(endpoint)

    async def sign(request: Any) -> None:
        _sign(request, key)

    http = openai.DefaultAsyncHttpxClient(
        verify=_load(), follow_redirects=False, event_hooks={"request": [sign]}
    )
    return openai.AsyncOpenAI(http_client=http, **_options(endpoint, timeout))


def cause(error: BaseException) -> str:
    """What went wrong, fit for a log. A server's own message may repeat the key or the text."""
    if status := getattr(error, "status_code", None):
        return f"HTTP {status}"
    known = {"APITimeoutError": "no answer in time", "APIConnectionError": "no connection"}
    return known.get(type(error).__name__, type(error).__name__)


class _NoVector(Exception):
    """The endpoint answered with something else. The message is ours, and safe to show."""


class RemoteEncoder:
    """Safe to share between threads. Making one calls the endpoint, once.

    `patience` is for how many seconds `layers` tries again.
    """

    fingerprint: str

    def __init__(self, endpoint: Endpoint, *, patience: float = 30) -> None:
        try:
            check_endpoint(endpoint)
        except ShunterError as error:
            raise _unavailable(str(error)) from None
        import openai

        self._model, self._patience, self._width = endpoint.model, patience, 0
        key = _key(endpoint)
        try:
            http = openai.DefaultHttpxClient(
                verify=_load(),
                follow_redirects=False,
                event_hooks={"request": [lambda request: _sign(request, key)]},
            )
            # An encoder is dropped, not closed, when a new catalog names another.
            weakref.finalize(self, http.close)
            self._client = openai.OpenAI(http_client=http, **_options(endpoint, _CALL_SECONDS))
            self._width = self._embed("hello").shape[1]
        except Exception as error:  # a malformed URL fails below the client, with another base
            raise self._failure(error) from None
        # Not the URL, so that a calibration outlives a move. Not a vector, since a server's
        # last digits vary from call to call.
        self.fingerprint = digest("endpoint", endpoint.model, self._width)[:16]

    def encode(self, text: str) -> "NDArray[np.float32]":
        return self.layers(text).reshape(-1)

    def layers(self, text: str) -> "NDArray[np.float32]":
        """One row: the text's unit vector. Blocks, through an outage until patience runs out."""
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        text = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        retrying = Retrying(
            retry=retry_if_exception(_may_pass),
            wait=wait_random_exponential(multiplier=0.1, max=3),
            stop=stop_before_delay(self._patience),
            reraise=True,
        )
        try:
            return retrying(self._embed_what_fits, text)
        except Exception as error:
            raise self._failure(error) from None

    def _embed_what_fits(self, text: str) -> "NDArray[np.float32]":
        """Servers refuse a text that is too long for their model. That must not seem an outage."""
        while True:
            try:
                return self._embed(text)
            except Exception as error:
                if len(text) <= _ALWAYS_FITS or not _too_long(error):
                    raise
            text = text[: len(text) // 2]

    def _embed(self, text: str) -> "NDArray[np.float32]":
        import numpy as np

        # Some servers refuse an empty text, and some know no base64, the client's default.
        body = {"model": self._model, "input": text.strip() or ".", "encoding_format": "float"}
        answer: Any = self._client.post("/embeddings", body=body, cast_to=object)
        try:
            vector = np.array(answer["data"][0]["embedding"], np.float64)
        except (LookupError, TypeError, ValueError):
            raise _NoVector("an answer without a vector") from None
        if vector.ndim != 1 or not 0 < (length := np.linalg.norm(vector)) < np.inf:
            raise _NoVector("an answer without a usable vector")
        if self._width not in (0, len(vector)):
            raise _NoVector(f"{len(vector)} dimensions, where it gave {self._width} at first")
        return np.asarray(vector[None] / length, np.float32)

    def _failure(self, error: Exception) -> Exception:
        found = str(error) if isinstance(error, _NoVector) else cause(error)
        return _unavailable(
            f"The encoder {self._model!r} could not be had from its endpoint: {found}. Check "
            "the url, model and api_key_env of policy.encoder, and that it serves embeddings."
        )


def _unavailable(message: str) -> Exception:
    from shunter.classifier.encoder import EncoderUnavailable

    return EncoderUnavailable(message)


def _may_pass(error: BaseException) -> bool:
    """All but a refusal. A proxy before a restarting server can answer 404, or with a web page."""
    return isinstance(error, Exception) and getattr(error, "status_code", 0) not in (400, 401, 403)


def _too_long(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    # llama.cpp reports it as a fault of its own.
    return status in (400, 413, 422) or (status == 500 and "too large" in str(error))
