"""This module searches a ledger as somebody would who has a copy of it."""

import asyncio
import binascii
import re
import subprocess
import zlib
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from shunter.ledger import tables
from tests.infrastructure.postgres import _programs

_HEX = re.compile(rb"\\\\x((?:[0-9a-f]{2})+)(?=\s)")  # as `pg_dump` writes bytes


async def dump(rig):
    """Return `pg_dump`'s text or SQLite's files, and every row as Shunter reads it, all opened."""
    url = rig.settings.ledger
    if url.startswith("sqlite"):
        file = Path(url.removeprefix("sqlite:///"))
        # Closing a file that SQLite has open in this process would drop SQLite's locks on it.
        command = ["cat", *file.parent.glob(f"{file.name}*")]
    else:
        command = [_programs() / "pg_dump", url]
    copied = await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)

    def values(connection):
        rows = [row for t in tables.metadata.sorted_tables for row in connection.execute(select(t))]
        return [v if isinstance(v, bytes) else str(v).encode() for row in rows for v in row]

    return opened(b"\n".join([copied.stdout, *await rig.ledger.database.read(values)]))


def opened(data, depth=3):
    """Return the data, followed by whatever is in hex, in base64 or compressed inside it."""
    inside = [bytes.fromhex(digits.decode()) for digits in _HEX.findall(data)]
    for text in set(re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", _HEX.sub(b"", data))):
        with suppress(binascii.Error):
            inside.append(b64decode(text + b"=="))
    for part in list(inside):
        with suppress(zlib.error):
            inside.append(zlib.decompress(part))
    return data + opened(b"\n".join(inside), depth - 1) if inside and depth else data


async def found(rig, words):
    """Return those of the words that the ledger holds. Each is too long to be there by chance."""
    everything = await dump(rig)
    return {word for word in words if word.encode() in everything}
