"""This module finds out which run blocks a worker's event loop, so that only that run is blamed.

While the loop is blocked the worker renews no lease, and looks dead to the keeper. So a thread
watches the loop. Before the leases expire, it leaves a note in the ledger for each run, which says
whether that run is the one that blocks. The sweep reads the note only if the lease does expire.
"""

import asyncio
import gc
import logging
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context
from datetime import datetime
from typing import Any

from shunter.core import blocked_loop
from shunter.ledger.store import Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.system.batch_isolation import describe_failure
from shunter.worker.run import CURRENT, Run, Runner

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2


class Watchdog:
    def __init__(
        self, view: ClusterView, ledger: Ledger | None, runs: Callable[[], Collection[Run]]
    ) -> None:
        """`runs` is called on the thread. With no `ledger`, no notes are left."""
        self._view, self._ledger, self._runs = view, ledger, runs

    async def watch(self) -> None:
        """Watch the running loop until this is cancelled."""
        stop = threading.Event()
        given = (asyncio.get_running_loop(), stop)
        threading.Thread(None, self._watch, "shunter-watchdog", given, daemon=True).start()
        try:
            await asyncio.Future()
        finally:
            stop.set()

    def _watch(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        last, looked, blocked, noted = None, self._view.clock(), 0.0, False
        has_turned = threading.Event()
        while not stop.wait(_LOOK_SECONDS):
            runs, now = self._runs(), self._view.clock()
            task = asyncio.current_task(loop) if runs else None
            culprit = _run_of(task) if task else None
            # If this thread did not get to look either, the whole process may have been stopped.
            seconds = min((now - looked).total_seconds(), 2 * _LOOK_SECONDS)
            if culprit is None:
                blocked, noted = 0, False
            elif task is not last or has_turned.is_set():
                # The loop sets this as soon as the task lets go of it.
                blocked, noted, has_turned = 0, False, threading.Event()
                with suppress(RuntimeError):  # The loop may just have closed.
                    loop.call_soon_threadsafe(has_turned.set)
            else:
                blocked += seconds
                for run in runs:
                    run.held_up += seconds * (run is not culprit)
                if not noted and blocked >= self._view.catalog.policy.lease / 3:
                    noted = True
                    self._report(culprit, runs, now)
            last, looked = task, now

    def _report(self, culprit: Runner, runs: Collection[Run], now: datetime) -> None:
        notes = [
            (run.packet.key, *blocked_loop.note(run.packet, run is culprit, now)) for run in runs
        ]
        try:
            if self._ledger is not None:
                writing = self._ledger.keep_apart(notes)
                asyncio.run(asyncio.wait_for(writing, self._view.catalog.policy.lease))
        except Exception as error:  # With no notes, it counts as the death of a worker.
            log.warning("%s", describe_failure("Noting which run blocks the event loop", error))
        log.warning(
            "%s is blocking the event loop, on the request %s. Make a function that blocks a "
            "plain one, without `async`, and it runs in a thread.",
            culprit.packet.step.agent,
            culprit.packet.request_id,
        )


def _run_of(task: asyncio.Task[Any]) -> Runner | None:
    """Return the run that a task works for, even if the agent started that task itself."""
    if sys.version_info >= (3, 12):
        context = task.get_context()
    else:  # A task's own context is the first that it refers to.
        context = next(each for each in gc.get_referents(task) if isinstance(each, Context))
    run = context.get(CURRENT)
    return run() if run else None
