"""Values that are stored with their request, and travel in packets only as a key."""

import re
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from shunter.contracts.codec import dumps, encode
from shunter.contracts.packet import Packet
from shunter.ledger.entry import Entry

_REFERENCE = "$stored"
_KEY = re.compile("p-[0-9a-f]{32}")


def store(entry: Entry, value: Any) -> tuple[Entry, str]:
    packed = dumps({"value": value})
    key = f"p-{blake2b(packed, digest_size=16).hexdigest()}"
    return entry.but(payloads={**entry.payloads, key: packed}), key


def lighten(
    entry: Entry,
    values: dict[str, Any],
    size: int,
    mask: Callable[[Any], Any] = lambda value: value,
) -> tuple[Entry, dict[str, Any]]:
    """The values, with a reference in place of each that takes more bytes than this."""
    light = dict(values)
    for name, value in values.items():
        if len(dumps(value)) > size:
            entry, key = store(entry, mask(value))
            light[name] = {_REFERENCE: key}
    return entry, light


def key_in(value: Any) -> str | None:
    """The key, if the value is a reference."""
    key = value.get(_REFERENCE) if isinstance(value, dict) and len(value) == 1 else None
    return key if isinstance(key, str) and _KEY.fullmatch(key) else None


def keys_in(packets: Iterable[Packet]) -> list[str]:
    """Those of all that the packets refer to, for a request that takes the packets over."""
    return sorted({key for packet in packets for key in _KEY.findall(encode(packet).decode())})
