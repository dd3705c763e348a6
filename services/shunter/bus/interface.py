"""What a bus must do. One test suite holds Kafka and the embedded bus to it."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from shunter.bus.message import Delivery, Message
from shunter.contracts.source import Start
from shunter.contracts.topics import Topic


class Position(NamedTuple):
    offset: int
    """Of the next record to serve."""
    strikes: int = 0
    """How often a process has begun on that record without finishing."""


class Lag(NamedTuple):
    behind: int
    """How many records a group has yet to serve."""
    served: int
    """The sum of its committed offsets, which moves while it works."""


class Subscription(Protocol):
    """A share of one topic's partitions, within a group. A new group starts at the beginning."""

    async def poll(self, limit: int, seconds: float) -> list[Delivery]:
        """Up to `limit` records, as soon as there are any, or none after `seconds`.

        A limit of 0 takes nothing, and only shows the group that this member is alive.
        """

    async def commit(self, positions: Mapping[int, Position]) -> None:
        """Store where the group is, by partition. Partitions lost to a rebalance are skipped."""

    async def strikes(self, partitions: Collection[int]) -> dict[int, int]:
        """The strikes last committed, by this member or any other."""

    async def behind(self) -> int:
        """How many records this member has yet to poll, as the broker says, or else 0."""

    async def close(self) -> None: ...


class Reader(Protocol):
    """All of one topic, outside any group."""

    def backlog(self) -> AsyncIterator[Delivery]:
        """The records from here to where the topic ended when it was opened."""

    async def poll(self, limit: int, seconds: float) -> list[Delivery]: ...

    async def close(self) -> None: ...


class Bus(Protocol):
    async def ensure(self, topics: Sequence[Topic]) -> list[str]:
        """Create the topics that are missing, and return their names."""

    async def publish(self, messages: Sequence[Message]) -> None:
        """Return once every message is stored. Some may be stored twice; none is dropped."""

    async def begin(self, topic: str, group: str, start: Start) -> None:
        """Have a group that has never read this topic start there. Any other stays where it is."""

    async def lags(self, groups: Mapping[str, str]) -> dict[str, Lag]:
        """For each topic, that of the group given for it. A missing topic is left out."""

    async def subscribe(self, topic: str, group: str) -> Subscription: ...

    async def read(self, topic: str, *, from_start: bool) -> Reader:
        """Open a topic at its beginning, or at its present end."""

    async def close(self) -> None: ...
