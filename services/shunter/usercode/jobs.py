"""This module runs users' functions, which may be sync or async, hang, or raise anything at all."""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import AsyncContextDecorator, ContextDecorator
from functools import partial
from typing import Any, NamedTuple

from shunter.contracts import limits
from shunter.errors import Unavailable


class JobResult(NamedTuple):
    """What a function returned, or the exception that it raised."""

    value: Any = None
    error: BaseException | None = None


class PreparedFunction:
    """A function, with what a `Job` must know to run it."""

    def __init__(
        self, function: Callable[..., Any], owner: object, *, lazy: bool, hung: int | None = None
    ) -> None:
        """Wrap a function.

        Its hung threads count against `owner`, unless that is None. `lazy` lets it return a
        generator. Set that only where the caller reads or refuses the generator, and does not take
        it for finished work. `hung` is how many threads may hang, if not `limits.HUNG_THREADS`.
        """
        self.function, self.owner, self.lazy, self._hung = function, owner, lazy, hung

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def refuse_if_hung(self) -> None:
        """Raise `Unavailable` if too many of the owner's threads have timed out and still run."""
        most = self._hung or limits.HUNG_THREADS
        if len(_HUNG) >= most and self.owner is not None:
            hung = sum(owner == self.owner for owner in _HUNG.copy().values())
            if hung >= most:
                raise Unavailable(f"{hung} earlier calls timed out, and have still not returned")


class Job:
    """One call of a user's function, which starts at once. A sync function gets its own thread.

    `task` is an asyncio task that returns the `JobResult`, and never raises.
    """

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not isinstance(function, PreparedFunction):
            function = PreparedFunction(function, owner=function, lazy=False)
        self._prepared = function
        self._in_thread = self._returned = self._stopped = False
        self.task = asyncio.create_task(self._run(partial(function.function, *args, **kwargs)))

    def stop(self) -> None:
        """Cancel an async function. A thread cannot be stopped, so its job ends when it does."""
        self._stopped = True
        if self._in_thread:
            self._abandon()
        else:
            # Cancel a little later. A task that is cancelled before it has begun would end without
            # a `JobResult`.
            asyncio.get_running_loop().call_soon(self._abandon)

    def _abandon(self) -> None:
        """Cancel the async function, or count the thread as hung until it returns."""
        if not self._in_thread:
            self.task.cancel()
            return
        _HUNG[self] = self._prepared.owner
        if self._returned:  # checked afterwards, since the thread may return at any moment
            _HUNG.pop(self, None)

    async def within(self, seconds: float | None) -> JobResult:
        """Wait at most `seconds` for the job's result, and then return one with a `TimeoutError`.

        The job is stopped if the time runs out, or if the waiting caller is cancelled.
        """
        try:
            await asyncio.wait([self.task], timeout=seconds)
        finally:
            if not self.task.done():
                self.stop()
        if self.task.done():
            return self.task.result()
        return JobResult(error=TimeoutError(f"no answer within {seconds or 0:g} s"))

    async def _run(self, call: Callable[[], Any]) -> JobResult:
        try:
            if inspect.iscoroutinefunction(call):
                return self._finished(await call())
            self._prepared.refuse_if_hung()
            self._in_thread = True
            context, loop = contextvars.copy_context(), asyncio.get_running_loop()
            ending = await loop.run_in_executor(_THREADS, context.run, self._call_in_thread, call)
            self._in_thread = False
            if inspect.isawaitable(ending.value) and not self._stopped:
                # This is an async function behind a plain wrapper.
                return self._finished(await ending.value)
            return self._finished(ending.value) if ending.error is None else ending
        except BaseException as error:
            return JobResult(error=error)

    def _call_in_thread(self, call: Callable[[], Any]) -> JobResult:
        try:
            return JobResult(call())
        except BaseException as error:
            return JobResult(error=error)
        finally:
            self._returned = True
            _HUNG.pop(self, None)

    def _finished(self, value: Any) -> JobResult:
        """Wrap a return value. One that stands for work still to be done becomes an error."""
        if inspect.iscoroutine(value):
            value.close()
            return JobResult(error=TypeError("it returned a coroutine that was never awaited"))
        if inspect.isasyncgen(value) or (inspect.isgenerator(value) and not self._prepared.lazy):
            return JobResult(error=TypeError("it returned a generator, whose body was never run"))
        if isinstance(value, ContextDecorator | AsyncContextDecorator):
            error = TypeError("it returned a context manager that was never entered")
            return JobResult(error=error)
        return JobResult(value)


def describe(error: BaseException) -> str:
    """Return an exception's type and message, or only its type if making the message fails."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


class _DaemonThreads(Executor):
    """Starts a daemon thread for each call. A pool would queue calls, and join hung
    ones at exit.
    """

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=lambda: future.set_result(fn(*args, **kwargs)), daemon=True).start()
        return future


_THREADS = _DaemonThreads()

_HUNG: dict[Job, object] = {}
"""The jobs that were stopped and whose threads still run, each with its owner."""
if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_HUNG.clear)
