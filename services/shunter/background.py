"""An app's services on a thread of their own, so that `app.run` works from any code."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

from shunter.catalog.project import Project
from shunter.client import Client
from shunter.node import Node
from shunter.running import embedded, unless_broken
from shunter.settings import Settings

T = TypeVar("T")


class Background:
    def __init__(self, project: Project, settings: Settings) -> None:
        self._loop = asyncio.new_event_loop()
        self._started: Future[tuple[Node, Client]] = Future()
        self._started.set_running_or_notify_cancel()  # a caller that gives up does not cancel it
        self._main = self._loop.create_task(self._serve(project, settings))
        self._thread = threading.Thread(target=self._spin, name="shunter", daemon=True)
        self._thread.start()

    @property
    def usable(self) -> bool:
        return not (self._started.done() and self._started.exception())

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, call: Callable[[Client], Awaitable[T]]) -> Future[T]:
        """The call runs in a copy of the caller's context, so it keeps the caller's trace."""

        async def when_started() -> T:
            node, client = await asyncio.wrap_future(self._started)
            return await unless_broken(node, call(client))

        return asyncio.run_coroutine_threadsafe(when_started(), self._loop)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._main.cancel)
            if not self.is_current:
                self._thread.join(timeout=30)

    async def _serve(self, project: Project, settings: Settings) -> None:
        try:
            async with embedded(project, settings) as started:
                self._started.set_result(started)
                await asyncio.Future()
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
            await asyncio.Future()  # the loop has yet to tell the callers

    def _spin(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._main]))
