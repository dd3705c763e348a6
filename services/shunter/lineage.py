"""The request that an agent is running for. What the agent sends, by any client, is its child."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shunter.contracts.packet import Packet

_PARENT: ContextVar[tuple[str, str] | None] = ContextVar("shunter_parent", default=None)


@contextmanager
def under(packet: Packet) -> Iterator[None]:
    token = _PARENT.set(packet.key)
    try:
        yield
    finally:
        _PARENT.reset(token)


def inherited() -> dict[str, str]:
    """The fields that a request takes from its parent. Empty outside an agent."""
    parent = _PARENT.get()
    return {"tenant": parent[0], "parent": parent[1]} if parent else {}
