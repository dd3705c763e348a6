"""The ways in which a call to an agent or a tool can go wrong."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from shunter.errors import Denied, Unavailable
from shunter.worker.task import Task

Work = Callable[[], Awaitable[Any]]
"""What the call would have done without the fault."""


@dataclass(frozen=True)
class Fault:
    """A step in a script. It strikes one call, or with `times` that many in a row."""

    _name: str
    _strike: Callable[[Work, Task | None], Awaitable[Any]] = field(repr=False)
    _times: int
    _only_for: Literal["an agent", "a side effect"] | None = field(default=None, repr=False)

    @classmethod
    def timeout(cls, *, times: int = 1) -> Self:
        """It does nothing, and never answers."""
        return cls("timeout", lambda *_: asyncio.Future(), times)

    @classmethod
    def rate_limit(cls, retry_after: float | None = None, *, times: int = 1) -> Self:
        """It raises `Unavailable`."""

        async def strike(*_: object) -> None:
            raise Unavailable("an injected rate limit", retry_after=retry_after)

        return cls("rate_limit", strike, times)

    @classmethod
    def failure(cls, *, times: int = 1) -> Self:
        """It does nothing, and raises an exception that says nothing of what it did."""

        async def strike(*_: object) -> None:
            raise RuntimeError("an injected failure")

        return cls("failure", strike, times)

    @classmethod
    def permission_denied(cls, *, times: int = 1) -> Self:
        """It raises `Denied`."""

        async def strike(*_: object) -> None:
            raise Denied("an injected denial")

        return cls("permission_denied", strike, times)

    @classmethod
    def invalid_output(cls, *, times: int = 1) -> Self:
        """It does its work. Then an agent returns nothing, and a tool an error page."""

        async def strike(work: Work, task: Task | None) -> str | None:
            await work()
            return None if task else "<html>Bad Gateway</html>"

        return cls("invalid_output", strike, times)

    @classmethod
    def partial_success(cls, facts: dict[str, Any] | None = None, *, times: int = 1) -> Self:
        """An agent does its work, tool calls included, notes these facts, and fails to answer."""

        async def strike(work: Work, task: Task | None) -> None:
            await work()
            if task is not None:
                task.note(**facts or {})
            raise RuntimeError("an injected failure, after part of the work")

        return cls("partial_success", strike, times, "an agent")

    @classmethod
    def unknown_effect(cls, *, happened: bool = True, times: int = 1) -> Self:
        """A side effect's reply is lost, after it has `happened` or before."""

        async def strike(work: Work, _: object) -> None:
            if happened:
                await work()
            raise TimeoutError("an injected loss of the reply")

        return cls("unknown_effect", strike, times, "a side effect")
