"""Running users' functions, which may be sync or async, slow, or raise anything at all."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, NamedTuple


class Ending(NamedTuple):
    value: Any = None
    error: BaseException | None = None


class Job:
    """One call, begun at once. `task` gives its `Ending`, and never raises."""

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self._in_thread = False
        self._stopped = False
        self.task = asyncio.create_task(self._run(partial(function, *args, **kwargs)))

    def stop(self) -> None:
        """Cancel an async function. A thread cannot be stopped, so its job ends when it does."""
        self._stopped = True
        if not self._in_thread:
            # Not yet, if the task has not begun: it would end without an `Ending`.
            asyncio.get_running_loop().call_soon(lambda: self._in_thread or self.task.cancel())

    async def within(self, seconds: float | None) -> Ending:
        """Its ending, or a `TimeoutError` as one. Either way, or if cancelled, it is stopped."""
        try:
            await asyncio.wait([self.task], timeout=seconds)
        finally:
            if not self.task.done():
                self.stop()
        if self.task.done():
            return self.task.result()
        return Ending(error=TimeoutError(f"no answer within {seconds or 0:g} s"))

    async def _run(self, call: Callable[[], Any]) -> Ending:
        try:
            if inspect.iscoroutinefunction(call):
                return Ending(await call())
            self._in_thread = True
            context = contextvars.copy_context()
            ending = await asyncio.get_running_loop().run_in_executor(
                _THREADS, context.run, _end, call
            )
            self._in_thread = False
            if inspect.isawaitable(ending.value) and not self._stopped:
                return Ending(await ending.value)  # an async function behind a plain wrapper
            return ending
        except BaseException as error:
            return Ending(error=error)


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def _end(call: Callable[[], Any]) -> Ending:
    try:
        return Ending(call())
    except BaseException as error:
        return Ending(error=error)


class _DaemonThreads(Executor):
    """A thread for each call. A pool would make calls queue, and join hung ones at exit."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=lambda: future.set_result(fn(*args, **kwargs)), daemon=True).start()
        return future


_THREADS = _DaemonThreads()
