"""This module gets texts' embeddings from an OpenAI-compatible API.

It tells an outage of the endpoint, which is waited out, from a text that it will never accept.
"""

import time
import weakref
from typing import TYPE_CHECKING, Any

from tenacity import Retrying, retry_if_exception, stop_before_delay, wait_random_exponential

from shunter.adapters.model_client import check_endpoint, sync_client
from shunter.contracts.codec import digest
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_MAX_CHARACTERS = 2048  # as much as the local encoder reads
_ALWAYS_FITS = 32  # characters: a text this short is not refused for its length
_CALL_SECONDS = 10.0
_REFUSALS = (400, 403, 413, 422, 451)
_OUTAGES = (401, 429, 503)
# Any other failure may come from one text or by chance, so it must recur before a text is blamed.
_FAULT_CHECKS = 4


def cause(error: BaseException) -> str:
    """Describe an error for a log. The server's message is left out: it may quote a key or text."""
    if isinstance(error, _NoVector):
        return str(error)
    if status := getattr(error, "status_code", None):
        return f"HTTP {status}"
    known = {"APITimeoutError": "no answer in time", "APIConnectionError": "no connection"}
    return known.get(type(error).__name__, type(error).__name__)


class EncoderAway(ShunterError):
    """The endpoint embeds nothing at present. No request is to blame for that."""


class TextRefused(ShunterError):
    """The endpoint fails on one text while it embeds another, so waiting would not help."""


class _NoVector(Exception):
    """The endpoint's answer holds no usable vector. The message is Shunter's, and safe to show."""


class RemoteEncoder:
    """This encoder is safe to share between threads. Creating it calls the endpoint once.

    `retry_seconds` is how long `layers` goes on trying during an outage.
    """

    fingerprint: str

    def __init__(self, endpoint: Endpoint, *, retry_seconds: float = 30) -> None:
        try:
            check_endpoint(endpoint)
        except ShunterError as error:
            raise _unavailable(str(error)) from None
        self._model, self._retry_seconds, self._width = endpoint.model, retry_seconds, 0
        try:
            self._client = sync_client(endpoint, _CALL_SECONDS)
            # An encoder is dropped, not closed, when a new catalog names another.
            weakref.finalize(self, self._client.close)
            self._width = self._embed("hello").shape[1]
        except Exception as error:  # a malformed URL raises an error that is not the client's
            raise self._failure(error) from None
        # The URL is left out, so that a calibration survives a change of address. So is any vector,
        # because a server's last digits vary from call to call.
        self.fingerprint = digest("endpoint", endpoint.model, self._width)[:16]

    def encode(self, text: str) -> "NDArray[np.float32]":
        return self.layers(text).reshape(-1)

    def layers(self, text: str) -> "NDArray[np.float32]":
        """Return the text's unit vector as one row. This blocks, also while it retries."""
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        text = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            wait=wait_random_exponential(multiplier=0.1, max=3),
            stop=stop_before_delay(self._retry_seconds),
            reraise=True,
        )
        try:
            return retrying(self._embed_or_blame, text)
        except TextRefused:
            raise
        except Exception as error:
            raise self._failure(error) from None

    def _embed_or_blame(self, text: str) -> "NDArray[np.float32]":
        """Embed the text. Blame it only if it fails both before and after a harmless one works."""
        checks = 0
        while True:
            try:
                return self._embed_what_fits(text)
            except Exception as error:
                status = getattr(error, "status_code", None)
                if status in _OUTAGES:
                    raise
                if checks >= (1 if status in _REFUSALS else _FAULT_CHECKS):
                    detail = f"The encoder {self._model!r} fails on one text alone: {cause(error)}."
                    raise TextRefused(detail) from None
            # The second and third tries are adjacent. Otherwise a balancer with one dead server of
            # two would send every try to that one, and every harmless text to the other.
            if checks != 1:
                # If this raises too, the endpoint is at fault. No cache can know this text.
                self._embed(f"hello {time.time_ns()}")
            checks += 1

    def _embed_what_fits(self, text: str) -> "NDArray[np.float32]":
        """Embed the text, halving it while the server finds it too long, which is not an outage."""
        while True:
            try:
                return self._embed(text)
            except Exception as error:
                if len(text) <= _ALWAYS_FITS or not _too_long(error):
                    raise
            text = text[: len(text) // 2]

    def _embed(self, text: str) -> "NDArray[np.float32]":
        import numpy as np

        # Some servers refuse an empty text, and some lack base64, the client's default format.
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
        found = cause(error)
        return _unavailable(
            f"The encoder {self._model!r} could not be had from its endpoint: {found}. Check "
            "the url, model and api_key_env of policy.encoder, and that it serves embeddings."
        )


def _unavailable(message: str) -> Exception:
    from shunter.classifier.embeddings import EncoderUnavailable

    return EncoderUnavailable(message)


def _is_transient(error: BaseException) -> bool:
    """Return whether an error is worth a retry, which any but a refusal is.

    A proxy in front of a restarting server can answer with 404, or with a web page.
    """
    refused = isinstance(error, TextRefused) or getattr(error, "status_code", 0) in (400, 401, 403)
    return isinstance(error, Exception) and not refused


def _too_long(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    # llama.cpp reports a text that is too long as a server error.
    return status in (400, 413, 422) or (status == 500 and "too large" in str(error))
