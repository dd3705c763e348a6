"""This module serves concurrent calls in batches, as a database does with its group commit.

A call that finds no batch under way is served at once and alone, so grouping costs it no time.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from shunter.system.batch_isolation import isolate_failures

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_BATCH = 250


@dataclass(eq=False)
class _Call(Generic[Item, Answer]):
    item: Item
    answer: tuple[Answer] | None = None
    error: Exception | None = None


class GroupedCalls(Generic[Item, Answer]):
    def __init__(self, serve: Callable[[Sequence[Item]], Awaitable[Sequence[Answer]]]) -> None:
        """`serve` returns an answer for each item. If it raises, it must have changed nothing."""
        self._serve, self._lock = serve, asyncio.Lock()
        self._waiting: dict[_Call[Item, Answer], None] = {}

    async def __call__(self, item: Item) -> Answer:
        """Return this item's answer, or raise the error that it causes when it is served alone.

        Whoever gets the lock serves all that wait. If it is cancelled, the next serves them again.
        """
        call: _Call[Item, Answer] = _Call(item)
        self._waiting[call] = None
        try:
            async with self._lock:
                if call in self._waiting:
                    _, failed = await isolate_failures(list(self._waiting)[:_BATCH], self._answer)
                    for each, error in failed:
                        each.error = error
                        self._waiting.pop(each, None)
        finally:
            self._waiting.pop(call, None)
        if call.error:
            raise call.error
        assert call.answer is not None
        return call.answer[0]

    async def _answer(self, calls: Sequence[_Call[Item, Answer]]) -> None:
        answers = await self._serve([call.item for call in calls])
        for call, answer in zip(calls, answers, strict=True):
            call.answer = (answer,)
            self._waiting.pop(call, None)
