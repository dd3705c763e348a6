"""Records as a bus carries them. Topic names here are without the prefix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import orjson

from shunter.contracts import limits, topics
from shunter.contracts.base import Record
from shunter.contracts.codec import encode
from shunter.contracts.dead_letter import Origin
from shunter.contracts.event import Event


@dataclass(frozen=True, slots=True)
class Message:
    """On its way to a topic."""

    topic: str
    key: str | None
    value: bytes | None
    traceparent: str | None = None

    @classmethod
    def of(cls, record: Record, traceparent: str | None = None) -> "Message":
        value = encode(record)
        if len(value) > limits.RECORD_BYTES:
            raise ValueError(
                f"the {type(record).__name__.lower()} takes {len(value):,} bytes, "
                f"and a record holds {limits.RECORD_BYTES:,}"
            )
        return cls(*topics.address(record), value, traceparent)


@dataclass(frozen=True, slots=True)
class Delivery:
    """Read from a topic, which is named here as the broker knows it, with the prefix."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: str | None
    value: bytes | None
    traceparent: str | None = None
    tracestate: str | None = None

    @property
    def origin(self) -> Origin:
        return Origin(
            topic=self.topic, partition=self.partition, offset=self.offset, timestamp=self.timestamp
        )


def messages_of(records: Sequence[Record]) -> list[Message]:
    """One decision's records. Each is sent as a child of the decision's last span."""
    spans = [record.traceparent for record in records if isinstance(record, Event)]
    return [Message.of(record, spans[-1] if spans else None) for record in records]


def pack(messages: Iterable[Message]) -> bytes:
    """Two lines a message. The values are our own compact JSON, which has no line breaks."""
    return b"\n".join(
        line
        for message in messages
        for line in (
            orjson.dumps([message.topic, message.key, message.traceparent]),
            message.value or b"",
        )
    )


def unpack(packed: bytes) -> list[Message]:
    lines = packed.split(b"\n")
    heads = map(orjson.loads, lines[::2])
    return [
        Message(topic, key, value, traceparent)
        for (topic, key, traceparent), value in zip(heads, lines[1::2], strict=True)
    ]
