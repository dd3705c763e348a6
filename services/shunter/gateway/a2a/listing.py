"""ListTasks: the index finds the requests, and the ledger says how each one stands."""

import asyncio
import time
from collections import deque
from datetime import UTC

from a2a import types
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size

from shunter.errors import ShunterError
from shunter.gateway import authority
from shunter.gateway.a2a import tasks
from shunter.gateway.callers import Caller
from shunter.host import Host
from shunter.index.search import Search
from shunter.index.store import Index
from shunter.ledger.entry import Key

_LAG_SECONDS = 2


class Lister:
    def __init__(self, host: Host) -> None:
        self._host, self._index = host, Index(host.ledger)
        self._shown: deque[tuple[Key, int, float]] = deque(maxlen=20)

    def expect(self, caller: Caller, task: types.Task) -> None:
        """The index trails the ledger. A list waits a moment for what was just answered here."""
        self._shown.append(((caller.tenant, task.id), task.status.state, time.monotonic()))

    async def list(self, caller: Caller, wanted: types.ListTasksRequest) -> types.ListTasksResponse:
        validate_history_length(wanted)
        size = wanted.page_size if wanted.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        validate_page_size(size)
        search = _search(caller, wanted)
        await self._catch_up(caller.tenant)
        try:
            page = await self._index.search(search, limit=size, after=wanted.page_token)
        except ShunterError as error:
            raise InvalidParamsError(str(error)) from None
        entries = await self._host.ledger.read([(s.tenant, s.request_id) for s in page.requests])
        if wanted.include_artifacts:
            entries = {key: await tasks.whole(e, self._host.ledger) for key, e in entries.items()}
        found = [
            apply_history_length(tasks.task_of(entry, caller, self._host.catalog), wanted)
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
        # The index does not know whose a request is, and its counts would tell of others'.
        raise InvalidParamsError("A credential that is bound to one user lists by contextId.")
    statuses = [status for status, state in tasks.STATES.items() if state == wanted.status]
    if wanted.status and not statuses:
        raise InvalidParamsError("status is not a task's state.")
    since = wanted.status_timestamp_after
    return Search(
        tenant=caller.tenant,
        session_id=authority.session_of(caller, wanted.context_id) if wanted.context_id else None,
        statuses=statuses,
        since=since.ToDatetime(UTC) if wanted.HasField("status_timestamp_after") else None,
    )
