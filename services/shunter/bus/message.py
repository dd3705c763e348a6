"""Records as a bus carries them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import orjson

from shunter.contracts import limits, topics
from shunter.contracts.base import Record
from shunter.contracts.codec import digest, encode
from shunter.contracts.dead_letter import Origin
from shunter.contracts.event import Event
from shunter.contracts.result import Result

CORRELATION = "correlation_id"
_NONE: Mapping[str, str] = MappingProxyType({})


class Message(NamedTuple):
    """On its way to a topic, which is named without the prefix."""

    topic: str
    key: str | None
    value: bytes | None
    traceparent: str | None = None
    headers: Mapping[str, str] = _NONE
    """Any others. The embedded bus does not keep them."""
    ours: bool = False
    """Made here from a record, and so fit to be sealed. Bytes that are only passed on are not."""

    @classmethod
    def of(cls, record: Record, traceparent: str | None = None) -> "Message":
        value = encode(record)
        if len(value) > limits.RECORD_BYTES:
            raise ValueError(
                f"the {type(record).__name__.lower()} takes {len(value):,} bytes, "
                f"and a record holds {limits.RECORD_BYTES:,}"
            )
        correlation = record.correlation_id if isinstance(record, Result) else None
        headers = {CORRELATION: correlation} if correlation else _NONE
        topic, key = topics.address(record)
        return cls(topic, key, value, traceparent, headers, True)


class Delivery(NamedTuple):
    """Read from a topic, which is named here as the broker knows it, with the prefix."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: str | None
    value: bytes | None
    traceparent: str | None = None
    headers: Mapping[str, str] = _NONE
    forged: bool = False
    """It is on an internal topic, without this ledger's seal."""

    @property
    def tracestate(self) -> str | None:
        return self.headers.get("tracestate")

    @property
    def place(self) -> str:
        """The same each time that this record is delivered, and for no other."""
        return digest(self.topic, self.partition, self.offset, self.timestamp)

    @property
    def origin(self) -> Origin:
        return Origin(
            topic=self.topic, partition=self.partition, offset=self.offset, timestamp=self.timestamp
        )


def messages_of(records: Sequence[Record]) -> list[Message]:
    """One decision's records. Each is sent as a child of the decision's last span."""
    spans = [record.traceparent for record in records if isinstance(record, Event)]
    return [Message.of(record, spans[-1] if spans else None) for record in records]


def pack(messages: Sequence[Message]) -> bytes:
    """A line of addresses, then one for each value: our own JSON has no line breaks."""
    heads = [(m.topic, m.key, m.traceparent, m.headers or None) for m in messages]
    return b"\n".join([orjson.dumps(heads), *(message.value or b"" for message in messages)])


def unpack(packed: bytes) -> list[Message]:
    first, *values = packed.split(b"\n")
    heads = orjson.loads(first)
    return [
        Message(topic, key, value, traceparent, headers or _NONE, ours=True)
        for (topic, key, traceparent, headers), value in zip(heads, values, strict=True)
    ]
