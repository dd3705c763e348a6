"""This module implements ListTasks. The index finds requests, and the ledger has their state."""

import asyncio
import time
from collections import deque
from datetime import UTC

from a2a import types
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size

from shunter.core.ledger_entry import Key
from shunter.errors import ShunterError
from shunter.gateway import authorization
from shunter.gateway.a2a import tasks
from shunter.gateway.callers import Caller
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.store import Ledger
from shunter.runtime.cluster_view import ClusterView

_LAG_SECONDS = 2


class Lister:
    def __init__(self, view: ClusterView, ledger: Ledger) -> None:
        self._view, self._ledger, self._index = view, ledger, Index(ledger)
        self._shown: deque[tuple[Key, int, float]] = deque(maxlen=20)

    def expect(self, caller: Caller, task: types.Task) -> None:
        """Note a task that a caller was shown. The next list waits briefly for its indexing."""
        self._shown.append(((caller.tenant, task.id), task.status.state, time.monotonic()))

    async def list(self, caller: Caller, wanted: types.ListTasksRequest) -> types.ListTasksResponse:
        validate_history_length(wanted)
        size = wanted.page_size if wanted.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        validate_page_size(size)
        search = _search(caller, wanted)
        await self._catch_up(caller.tenant)
        try:
            page = await self._index.search(search, limit=size, after=wanted.page_token)
        except IndexUnavailable:
            raise
        except ShunterError as error:
            raise InvalidParamsError(str(error)) from None
        entries = await self._ledger.read([(s.tenant, s.request_id) for s in page.requests])
        if wanted.include_artifacts:
            entries = {key: await tasks.whole(e, self._ledger) for key, e in entries.items()}
        found = [
            apply_history_length(tasks.task_of(entry, caller, self._view.catalog), wanted)
            for entry in sorted(entries.values(), key=lambda e: e.branch.since, reverse=True)
            if caller.sees(entry.packet.request.context)
        ]
        for task in found if not wanted.include_artifacts else ():
            task.ClearField("artifacts")
        return types.ListTasksResponse(
            tasks=[task for task in found if wanted.status in (0, task.status.state)],
            next_page_token=page.next or "",
            page_size=size,
            total_size=await self._index.count(search),
        )

    async def _catch_up(self, tenant: str) -> None:
        on_its_way = (tasks.STATES["accepted"], tasks.STATES["in_progress"])
        for key, (state, at) in {k: rest for k, *rest in self._shown if k[0] == tenant}.items():
            while time.monotonic() - at < _LAG_SECONDS:
                known = await self._index.summary(key)
                if known and (known.final or state in (tasks.STATES[known.status], *on_its_way)):
                    break
                await asyncio.sleep(0.02)


def _search(caller: Caller, wanted: types.ListTasksRequest) -> Search:
    if caller.context and not wanted.context_id:
        # The index does not know who sent a request, so its counts would include other callers'
        # requests.
        raise InvalidParamsError("A credential that is bound to one user lists by contextId.")
    statuses = [status for status, state in tasks.STATES.items() if state == wanted.status]
    if wanted.status and not statuses:
        raise InvalidParamsError("status is not a task's state.")
    after = wanted.status_timestamp_after
    since = after.ToDatetime(UTC) if wanted.HasField("status_timestamp_after") else None
    session = authorization.session_of(caller, wanted.context_id) if wanted.context_id else None
    return Search(tenant=caller.tenant, session_id=session, statuses=statuses, since=since)
