"""This module defines the signal, by which another system tells a waiting request some news."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator

from shunter.contracts import limits
from shunter.contracts.base import Id, Record, always, check_json, tag
from shunter.contracts.codec import digest, dumps
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.unknown_fields import Extensible


def _small(data: Any) -> Any:
    if (size := len(dumps(check_json(data)))) > limits.SIGNAL_BYTES:
        raise ValueError(f"takes {size:,} bytes, over {limits.SIGNAL_BYTES:,}")
    return data


def address_of(tenant: str, name: str, key: str | None) -> str:
    """Return a hash that is the same for a signal and for each wait that may consume it."""
    return digest(tenant, name, key)


class Signal(Record, Extensible):
    """A signal wakes one request whose agent waits for its name and key.

    It goes on the `commands` topic. If no request waits for it, it is kept for the first that does.
    """

    schema_: str = tag("signal")
    command: Literal["signal"] = always("signal")
    """This tells a signal from the other records on the topic, so always give it there."""
    name: Id
    """What has happened, such as `bag_traced`."""
    key: Id | None = None
    """What it has happened to, such as a bag's tag. A wait must have the same key, or none if the
    signal has none.
    """
    data: Annotated[Any, AfterValidator(_small)] = {}
    """Any JSON data, which `task.wait_for` returns."""
    tenant: Id = DEFAULT_TENANT
    """The tenant whose requests may consume the signal."""
    signal_id: Id | None = None
    """An id that is unique for this name and key. Sending the signal again with the same id does
    nothing. Without an id, a signal is not safe to send twice.
    """

    @property
    def address(self) -> str:
        return address_of(self.tenant, self.name, self.key)

    def received(self) -> Self:
        return self.without_unknown()
