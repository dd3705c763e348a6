"""The request that an agent is running for. What the agent sends, by any client, is its child."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shunter.contracts.packet import MAIN, Packet

_PARENT: ContextVar[dict[str, str] | None] = ContextVar("shunter_parent", default=None)


def of(packet: Packet) -> dict[str, str]:
    """The fields that a request takes from the packet whose agent sends it."""
    step = {} if packet.branch == MAIN else {"parent_branch": packet.branch}
    return {"tenant": packet.request.tenant, "parent": packet.request_id} | step


@contextmanager
def under(packet: Packet) -> Iterator[None]:
    token = _PARENT.set(of(packet))
    try:
        yield
    finally:
        _PARENT.reset(token)


def inherited() -> dict[str, str]:
    """Empty outside an agent."""
    return _PARENT.get() or {}
