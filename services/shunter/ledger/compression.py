"""This module compresses what the ledger keeps of a finished request.

A packet, a result or a few events are too short to compress well alone, and most of them is the
names of fields. So the compressor starts from a dictionary of those. The dictionary is part of the
stored format: never change it, but add another one under a new marker.
"""

import threading
from pathlib import Path
from typing import Any

from sqlalchemy import Dialect
from zstandard import (
    DICT_TYPE_RAWCONTENT,
    ZstdCompressionDict,
    ZstdCompressor,
    ZstdDecompressor,
    ZstdError,
)

from shunter.ledger.encrypted_types import EncryptedBytes

MARKER = b"\x01"
"""No JSON begins with this, and no encrypted value."""
_LEVEL = 6
_DICTIONARY = Path(__file__).with_suffix(".dictionary")


class _Codec(threading.local):
    """A compressor is costly to make, and is not safe in two threads."""

    def __init__(self) -> None:
        known = ZstdCompressionDict(_DICTIONARY.read_bytes(), dict_type=DICT_TYPE_RAWCONTENT)
        known.precompute_compress(level=_LEVEL)
        self.compress = ZstdCompressor(dict_data=known, write_checksum=True).compress
        self.decompress = ZstdDecompressor(dict_data=known).decompress


_codec = _Codec()


def compress(value: bytes) -> bytes:
    """Call this only once an upgrade is finished, since the last release could not read it."""
    return MARKER + _codec.compress(value)


def decompress(value: bytes) -> bytes:
    """Return the JSON that a column holds. A damaged value is left for its parser to refuse."""
    try:
        return _codec.decompress(value[1:]) if value.startswith(MARKER) else value
    except (ZstdError, MemoryError):
        return value


class MaybeCompressed(EncryptedBytes):
    """This is a column of JSON, which its writer may compress. A reader gets the JSON."""

    cache_ok = True

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        value = super().process_result_value(value, dialect)
        return decompress(value) if isinstance(value, bytes) else value
