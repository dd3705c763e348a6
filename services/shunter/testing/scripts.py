"""Stand-ins for the catalog's agents and tools."""

import inspect
from collections import deque
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from shunter.contracts.catalog import Tool
from shunter.jobs import Job
from shunter.testing.faults import Fault
from shunter.worker.task import Task


class Script:
    """What `Harness.agent` and `Harness.tool` return: a record of the calls."""

    calls: list[Any]
    """Each call, failed or not: an agent's `Task`, or a tool's arguments."""
    effects: list[dict[str, Any]]
    """For a side effect, the arguments of each call that took effect."""

    def __init__(self, steps: Sequence[Any], usual: Any, tool: Tool | None) -> None:
        """`usual` is what a call does once the steps are used up, and under a fault."""
        self.calls, self.effects = [], []
        self._steps = deque(
            step for step in steps for _ in range(step._times if isinstance(step, Fault) else 1)
        )
        self._usual = usual
        self._tool = tool
        self._books: dict[str, Any] = {}  # results by idempotency key, as a provider keeps them

    async def _as_agent(self, task: Task) -> Any:
        self.calls.append(task)
        return await self._next(lambda step: _perform(step, task), task)

    def _as_tool(self) -> Callable[..., Any]:
        async def call(**arguments: Any) -> Any:
            self.calls.append(_shown(arguments))
            return await self._next(partial(self._make, arguments), None)

        # The runtime refuses wrong arguments by the signature, and must do so here too.
        if callable(self._usual):
            call.__dict__["__signature__"] = inspect.signature(self._usual)
        return call

    async def _as_reconciler(self, key: str) -> Any:
        if key not in self._books:
            return None
        return True if self._books[key] is None else self._books[key]

    async def _next(self, perform: Callable[[Any], Any], task: Task | None) -> Any:
        step = self._steps.popleft() if self._steps else self._usual
        if isinstance(step, Fault):
            return await step._strike(partial(perform, self._usual), task)
        return await perform(step)

    async def _make(self, arguments: dict[str, Any], step: Any) -> Any:
        if self._tool is None or not self._tool.side_effect:
            return await _perform(step, **arguments)
        key, shown = arguments["idempotency_key"], _shown(arguments)
        if not (self._tool.deduplicates and key in self._books):
            self._books[key] = await _perform(step, **arguments)
            self.effects.append(shown)
        return self._books[key]


def is_fault(step: Any) -> bool:
    raised = isinstance(step, type) and issubclass(step, BaseException)
    return raised or isinstance(step, Fault | BaseException)


async def _perform(step: Any, /, *args: Any, **kwargs: Any) -> Any:
    if is_fault(step):
        raise step
    if not callable(step):
        return deepcopy(step)
    ending = await Job(step, *args, **kwargs).within(None)
    if ending.error is not None:
        raise ending.error
    return ending.value


def _shown(arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the key, which is a hash that no test could spell out."""
    return {name: deepcopy(v) for name, v in arguments.items() if name != "idempotency_key"}
