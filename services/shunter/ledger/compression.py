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
    DICT_TYPE_FULLDICT,
    ZstdCompressionDict,
    ZstdCompressor,
    ZstdDecompressor,
    ZstdError,
)

from shunter.ledger.encrypted_types import EncryptedBytes

MARKER = b"\x01"
"""No JSON begins with this, and no encrypted value."""
_LEVEL = 4
_DICTIONARY = Path(__file__).with_suffix(".dictionary")
# These are the dictionary's entropy tables, which spare each value tables of its own. Zstandard's
# `ZDICT_finalizeDictionary` made them from the demo's requests.
_TABLES = bytes.fromhex(
    "37a430ec008000003710c094a403f3306c815094441444f88cec182aa58ff66d23e43e9b6cd2e6264d2629490e44"
    "4735f138864829a54c32a54c4e0c51510425530110001092c683b4b2c815000400cc89c783444584458585c22131"
    "1c0e09c4a341380cc420080022208e4218c629c61d3b000000a4914453794c1a8a540c44410c83020640a9020000"
    "0000010000000400000008000000"
)


class _Codec(threading.local):
    """A compressor is costly to make, and is not safe in two threads."""

    def __init__(self) -> None:
        known = ZstdCompressionDict(_TABLES + _DICTIONARY.read_bytes(), DICT_TYPE_FULLDICT)
        known.precompute_compress(level=_LEVEL)
        compressor = ZstdCompressor(dict_data=known, write_checksum=True, write_dict_id=False)
        self.compress = compressor.compress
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
