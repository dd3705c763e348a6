"""A record that could not be served, with its cause and origin."""

from base64 import b64decode
from datetime import datetime

from shunter.contracts.base import Model, Record, Role, tag


class Origin(Model):
    topic: str
    partition: int
    offset: int
    timestamp: int
    """The record's own, in milliseconds."""


class DeadLetter(Record):
    """It holds the caller's raw data, unmasked."""

    schema_: str = tag("dead-letter")
    id: str
    at: datetime
    service: Role
    cause: str
    """A stable code."""
    detail: str
    origin: Origin
    request_id: str | None = None
    tenant: str | None = None
    value: str | None
    """The original bytes in base64, since they may be anything."""
    size: int
    """Of the original value, in bytes."""
    truncated: bool = False

    @property
    def original(self) -> bytes | None:
        return None if self.value is None else b64decode(self.value)
