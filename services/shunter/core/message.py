"""This module defines records as a bus carries them: a `Message` to send, a `Delivery` read."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from types import MappingProxyType
from typing import NamedTuple

import orjson

from shunter.contracts import limits, topics
from shunter.contracts.base import Record
from shunter.contracts.codec import Unreadable, digest, encode
from shunter.contracts.dead_letter import Origin
from shunter.contracts.event import Event
from shunter.contracts.result import Result
from shunter.core.screening import Screening

CORRELATION = "correlation_id"
_NONE: Mapping[str, str] = MappingProxyType({})


class Binary(str):
    """This is a key or a header that is not UTF-8, as text with replacement characters."""

    raw: bytes


def text_of(raw: bytes) -> str:
    """Decode a key or a header. Different bytes may give equal text, so a `Binary` keeps them."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        text = Binary(raw.decode(errors="replace"))
        text.raw = raw
        return text


class Message(NamedTuple):
    """A message is bytes on their way to a topic, which is named without the prefix."""

    topic: str
    key: str | None
    value: bytes | None
    traceparent: str | None = None
    headers: Mapping[str, str] = _NONE
    """The headers besides `traceparent`. The embedded bus does not keep them."""
    ours: bool = False
    """Whether Shunter encoded it, so that it may be signed. Bytes that are passed on may not."""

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
    """A delivery is bytes that were read from a topic, which is named with the prefix."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: str | None
    value: bytes | None
    traceparent: str | None = None
    headers: Mapping[str, str] = _NONE
    forged: bool = False
    """Whether it is on an internal topic, but lacks this ledger's signature."""
    screening: Screening | None = None
    """What the guards concluded about its record, if they have seen it."""
    schema_id: bytes | None = None
    """The header in which Confluent's serializers may name the value's schema. It is not text."""
    json: bytes | Unreadable | None = None
    """For a value in Avro or Protobuf, the JSON that a router made of it, or why it could not."""
    encrypted: bytes | None = None
    """The value as the topic has it, if it was decrypted. A public topic may get only this."""

    @property
    def tracestate(self) -> str | None:
        return self.headers.get("tracestate")

    @property
    def place(self) -> str:
        """Return an id that is the same each time this record is delivered, and unique to it."""
        return digest(self.topic, self.partition, self.offset, self.timestamp)

    def sent_by(self, now: datetime) -> datetime:
        """Return when the record was sent, or `now` if its timestamp is missing or lies ahead."""
        seconds = self.timestamp / 1000
        return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < now.timestamp() else now

    @property
    def origin(self) -> Origin:
        return Origin(
            topic=self.topic, partition=self.partition, offset=self.offset, timestamp=self.timestamp
        )


def messages_of(records: Sequence[Record]) -> list[Message]:
    """Encode one decision's records. Each is sent as a child of the decision's last span."""
    spans = [record.traceparent for record in records if isinstance(record, Event)]
    return [Message.of(record, spans[-1] if spans else None) for record in records]


def pack(messages: Sequence[Message]) -> bytes:
    """Join messages into one value for the outbox.

    The first line holds their topics, keys and headers, and each further line holds one value. That
    is safe because our own JSON has no line breaks.
    """
    heads = [(m.topic, m.key, m.traceparent, m.headers or None) for m in messages]
    return b"\n".join([orjson.dumps(heads), *(message.value or b"" for message in messages)])


def unpack(packed: bytes) -> list[Message]:
    first, *values = packed.split(b"\n")
    heads = orjson.loads(first)
    return [
        Message(topic, key, value, traceparent, headers or _NONE, ours=True)
        for (topic, key, traceparent, headers), value in zip(heads, values, strict=True)
    ]
