"""An encoder behind an OpenAI-compatible API."""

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
        self._model, self._patience, self._width = endpoint.model, patience, 0
        try:
            self._client = sync_client(endpoint, _CALL_SECONDS)
            # An encoder is dropped, not closed, when a new catalog names another.
            weakref.finalize(self, self._client.close)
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
    from shunter.classifier.vectors import EncoderUnavailable

    return EncoderUnavailable(message)


def _may_pass(error: BaseException) -> bool:
    """All but a refusal. A proxy before a restarting server can answer 404, or with a web page."""
    return isinstance(error, Exception) and getattr(error, "status_code", 0) not in (400, 401, 403)


def _too_long(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    # llama.cpp reports it as a fault of its own.
    return status in (400, 413, 422) or (status == 500 and "too large" in str(error))
