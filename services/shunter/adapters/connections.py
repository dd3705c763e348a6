"""What adapters keep open between calls: pools of connections, and servers that they started."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")


class Connections:
    """Of one node, and closed with it."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, _Kept] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def keep(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """What `opener` opens, once for each key. One that failed or has ended is opened anew."""
        kept = self._kept.get(key)
        if kept is None or kept.task.done():
            kept = self._kept[key] = _Kept(opener)
            self._tasks.add(kept.task)
            kept.task.add_done_callback(self._tasks.discard)
        await kept.settled.wait()
        if kept.error is not None:
            raise kept.error
        value: T = kept.value
        return value

    def drop(self, key: Hashable, value: object) -> None:
        """Close what `keep` gave and has gone bad, unless it has been replaced already."""
        if key in self._kept and self._kept[key].value is value:
            self._kept.pop(key).release()

    async def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].release()
        await asyncio.gather(*self._tasks, return_exceptions=True)


class _Kept:
    """Held by a task of its own, since anyio's scopes must be left by the task that entered."""

    def __init__(self, opener: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        self.value: Any = None
        self.error: Exception | None = None
        self.settled = asyncio.Event()
        self._released = asyncio.Event()
        # With an empty context, or the first request's trace would cling to every later call.
        self.task = asyncio.create_task(self._hold(opener), context=Context())

    def release(self) -> None:
        self._released.set()
        if not self.settled.is_set():
            self._fail(ConnectionError("it was closed while it opened"))
            self.task.cancel()

    async def _hold(self, opener: Callable[[], AbstractAsyncContextManager[Any]]) -> None:
        try:
            async with opener() as self.value:
                self.settled.set()
                await self._released.wait()
        except Exception as error:  # once it is open, its users meet the fault for themselves
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self.settled.is_set():
            self.error = error
            self.settled.set()
