"""This module defines what the classifier needs of an encoder, and caches the examples' vectors.

Encoding takes most of the time that a large catalog needs to start. The cache is a SQLite file, so
processes can share it and never see half a write. It only saves time, so no fault in it is fatal.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

_PROBE = "where is my parcel 我的快递"
_LOCK_SECONDS = 5


class EncoderUnavailable(Exception):
    """The model could not be found, downloaded or read."""


class Embedder(Protocol):
    """Turns a text into vectors, with a local model or a remote one."""

    @property
    def fingerprint(self) -> str:
        """Return a string that identifies the model. Vectors are cached under it."""

    def layers(self, text: str) -> Vectors:
        """Return one or two vectors of any width, in rows.

        It may block, and several threads may call it at once.
        """


def reads(encoder: Embedder, text: str) -> bool:
    """Return whether an encoder knows a text's language. Only a local model can say that it does
    not.
    """
    check = getattr(encoder, "reads", None)
    return check is None or bool(check(text))


def has_word(encoder: Embedder, word: str) -> bool:
    """Return whether a word is in an encoder's vocabulary. Only a local model can say that it is
    not.
    """
    check = getattr(encoder, "has_word", None)
    return check is None or bool(check(word))


def encode(encoder: Embedder, text: str) -> Vectors:
    """Return the text's vectors in rows, scaled to unit length whether or not the
    encoder did so.
    """
    rows = np.atleast_2d(np.asarray(encoder.layers(text), np.float32))
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def encode_all(encoder: Embedder, texts: Sequence[str]) -> Vectors:
    """Return the vectors, indexed by text, layer and dimension. It blocks to encode any
    not cached.
    """
    # The vectors can change while the fingerprint does not: an endpoint swaps its model, or another
    # processor rounds differently. So the key includes a freshly encoded vector.
    probe = encode(encoder, _PROBE)
    model = f"{encoder.fingerprint} {probe.shape} {np.rint(probe[:, :8] * 1000).astype(int)}"
    keys = {
        text: hashlib.sha256(f"{model}\n{text}".encode(errors="surrogatepass")).digest()
        for text in texts
    }
    stored = _load(list(keys.values()), probe.nbytes)
    # No lock is held while encoding, so a slow process holds up no other.
    new = {key: encode(encoder, text).tobytes() for text, key in keys.items() if key not in stored}
    if new:
        _save(new)
    stored |= new
    joined = bytearray().join(stored[keys[text]] for text in texts)
    return np.frombuffer(joined, np.float32).reshape(len(texts), *probe.shape)


def store_path() -> Path:
    from huggingface_hub import cached_assets_path  # slow to import, and n-grams do without

    return cached_assets_path("shunter", "vectors") / "vectors.sqlite"


def _connect() -> sqlite3.Connection:
    return sqlite3.connect(store_path(), timeout=_LOCK_SECONDS)


def _load(keys: list[bytes], size: int) -> dict[bytes, bytes]:
    query = "SELECT key, vector FROM vectors WHERE key = ? AND length(vector) = ?"
    try:
        with closing(_connect()) as store:
            store.execute("BEGIN")  # one lock for all the keys
            return dict(row for key in keys for row in store.execute(query, (key, size)))
    except (sqlite3.Error, OSError):
        return {}  # usually it is just new; anything worse will be reported by the save


def _save(vectors: dict[bytes, bytes]) -> None:
    try:
        with closing(_connect()) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
    except (sqlite3.Error, OSError) as error:
        log.warning(
            "The examples' vectors could not be stored (%s), so the next start will encode them "
            "again. Make assets/shunter/vectors under HF_HOME writable, or delete it if damaged.",
            error,
        )
