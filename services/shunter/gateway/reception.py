"""What the gateway does for a caller, whether that speaks HTTP or A2A, or uses the console.

Every answer is read from the ledger. The `results` topic only says when to look again, so a result
that a replica missed is late, and never lost. Each refusal is a `Problem`.
"""

import asyncio
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from shunter.bus.message import Message
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.gateway import authority, views
from shunter.gateway.callers import VOUCH, Caller
from shunter.gateway.following import Follower
from shunter.gateway.lookout import Lookout
from shunter.gateway.obedience import obeyed
from shunter.gateway.problems import Problem
from shunter.gateway.settings import Limits
from shunter.gateway.submissions import Submission, Submissions
from shunter.gateway.throttle import Throttle
from shunter.gateway.views import Pending, Update
from shunter.host import Host
from shunter.inbox import Inbox, News
from shunter.index.store import Index
from shunter.ledger.entry import Entry, Key
from shunter.ledger.forgetting import is_forgotten

OUTAGE_SECONDS = 10.0
"""Services wait out an outage. A caller is told after this long, and may try another replica."""
_LOOK_SECONDS = 10
_QUICK_SECONDS = 0.05
_TRACESTATE_CHARACTERS = 512
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class Reception:
    def __init__(self, host: Host, limits: Limits) -> None:
        self.host = host
        self.throttle = Throttle(limits)
        self._limits = limits
        self._submissions = Submissions(host.ledger)
        self._index = Index(host.ledger)
        self._lookout = Lookout(host.ledger)
        self._inbox = Inbox(host.bus)
        self._closing = False

    async def submit(
        self,
        caller: Caller,
        fields: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        traceparent: str | None = None,
        tracestate: str | None = None,
        wait: float = 0,
    ) -> Result | Pending:
        """Publish a request, from its fields as JSON has them. Sent again, it is only looked up."""
        request, content = authority.request_from(
            caller, fields, idempotency_key, self.host.catalog
        )
        caller, key = caller.within(request.tenant), (request.tenant, str(request.request_id))
        if request.parent is not None:
            await self.entry(caller, request.parent)
        async with self._watching(caller, key, wait > 0) as news:
            async with _promptly():
                taken = await self._take(
                    caller, request, content, _message(request, traceparent, tracestate)
                )
            if not taken:
                what = "request_id" if idempotency_key is None else "Idempotency-Key"
                raise Problem("conflict", f"That {what} was used for other content. Use a new one.")
            return await self._rested(caller, key, news, wait)

    async def get(self, caller: Caller, request_id: str, *, wait: float = 0) -> Result | Pending:
        """How a request stands, as soon as it has ended or waits for a person, or after `wait`."""
        key = (caller.tenant, request_id)
        async with self._watching(caller, key, wait > 0) as news:
            return await self._rested(caller, key, news, wait)

    async def entry(self, caller: Caller, request_id: str) -> Entry | None:
        """None while no router has read the request. It is unmasked, and not for showing.

        Another's request is answered for exactly as one that does not exist.
        """
        key = (caller.tenant, request_id)
        async with _promptly():
            if entry := await self._admitted(key):
                if caller.sees(entry.packet.request.context):
                    return entry
            elif known := await self._submissions.find(key):
                if known.sent and caller.owner in ("", known.owner):
                    return None
        raise Problem("not_found", "There is no request with that id that this credential may see.")

    async def waiting(self, caller: Caller) -> list[Result]:
        """The caller's requests that wait for a person, the oldest first."""
        async with _promptly():
            results = await self.host.ledger.waiting(caller.tenant)
            if caller.context:
                entries = await self.host.ledger.read([(r.tenant, r.request_id) for r in results])
                own = {k[1] for k, e in entries.items() if caller.sees(e.packet.request.context)}
                results = [result for result in results if result.request_id in own]
        return [views.shown(result, caller) for result in results]

    async def command(
        self,
        caller: Caller,
        fields: Mapping[str, Any],
        *,
        traceparent: str | None = None,
        wait: float = 0,
    ) -> Result | Pending:
        """Send a command, and learn whether the keeper took it. `wait` is for what follows."""
        command = authority.command_from(caller, fields)
        caller, key = caller.within(command.tenant), (command.tenant, command.request_id)
        entry = await self.entry(caller, command.request_id)
        if entry is None and command.command != "cancel":
            raise Problem("refused", "The request waits for nobody: no router has read it yet.")
        if entry is not None and command.command == "answer":
            authority.check_answerer(caller, entry.packet.request, self.host.catalog)
        message = _message(command, traceparent)
        async with self._watching(caller, key, True) as news:
            if not obeyed(command, entry, entry):
                async with _promptly():
                    await self.host.bus.publish([message])
                await self._confirm(command, message, entry, news)
            return await self._rested(caller, key, news, wait)

    async def follow(
        self, caller: Caller, request_id: str, after: str | None = None
    ) -> AsyncGenerator[Update, None]:
        """A request's progress, from its start or `after` an update's id, to its final result.

        It ends sooner if the credential expires or this replica stops. Follow on from another.
        """
        key, follower = (caller.tenant, request_id), Follower(after)
        await self.entry(caller, request_id)
        async with self._watching(caller, key, True) as news:
            with self._lookout.watch(key, lambda: news.put_nowait(None)):
                while (
                    not self._closing and (left := (caller.expires or math.inf) - time.time()) > 0
                ):
                    async with _promptly():
                        events = await self._index.events(key, follower.read)
                    # In this order, so that no event is newer than a result that is shown after it.
                    now = await self._standing(caller, key)
                    for update in follower.updates(events, now, time.monotonic()):
                        yield update
                    if follower.finished:
                        return
                    await _drain(news, min(left, 1 if follower.expecting else _LOOK_SECONDS))

    def dismiss(self) -> None:
        """Let every call that waits return what it has, since this replica is stopping."""
        self._closing = True
        self._inbox.wake_all()

    async def close(self) -> None:
        await self._lookout.close()
        await self._inbox.close()

    async def _take(self, caller: Caller, request: Request, content: str, message: Message) -> bool:
        """Publish a request unless that has been done. False if its id stands for another."""
        key = (request.tenant, str(request.request_id))
        if entry := await self._admitted(key):
            earlier = await self._submissions.find(key)
            if earlier is None:  # it came by the topic
                return entry.fingerprint == request.fingerprint()
            return earlier.content == content
        if await is_forgotten(self.host.ledger, key):
            detail = "That id was used for a request which has ended, and is no longer kept."
            raise Problem("conflict", detail)
        if request.session_id and not (caller.may(VOUCH) or caller.context):
            sessions = await self.host.ledger.sessions([(request.tenant, request.session_id)], 1)
            for [last] in sessions.values():
                if last.state == "open":
                    authority.check_successor(caller, last.packet.request, self.host.catalog)
        quota = self._limits.quotas.get(request.tenant, self._limits.quota)
        new = Submission(content, caller.owner)
        known = await self._submissions.note(key, new, quota, self.host.clock())
        if known.content == content and not known.sent:
            await self.host.bus.publish([message])
            await self._submissions.mark_sent(key)
        return known.content == content

    async def _confirm(
        self, command: Command, sent: Message, before: Entry | None, news: News
    ) -> None:
        key = (command.tenant, command.request_id)
        try:
            async with asyncio.timeout(OUTAGE_SECONDS):
                while not obeyed(command, before, (await self.host.ledger.read([key])).get(key)):
                    for item in await _drain(news, _QUICK_SECONDS):
                        if isinstance(item, DeadLetter) and item.original == sent.value:
                            if item.cause != "cancelled_early":
                                raise Problem("refused", f"{item.cause}: {item.detail}")
        except TimeoutError:
            detail = "The command is published, but no keeper has taken it. It is safe to repeat."
            raise Problem("unavailable", detail, retry_after=1) from None

    async def _rested(self, caller: Caller, key: Key, news: News, wait: float) -> Result | Pending:
        loop = asyncio.get_running_loop()
        end = loop.time() + wait
        while isinstance(now := await self._standing(caller, key), Pending):
            if self._closing or (left := end - loop.time()) <= 0:
                break
            await _drain(news, min(left, _LOOK_SECONDS))
        return now

    async def _standing(self, caller: Caller, key: Key) -> Result | Pending:
        if entry := await self.entry(caller, key[1]):
            now = views.standing(entry, caller)
            async with _promptly():
                return await self.host.ledger.whole(now) if isinstance(now, Result) else now
        return Pending(tenant=key[0], request_id=key[1], status="accepted")

    async def _admitted(self, key: Key) -> Entry | None:
        entry = (await self.host.ledger.read([key])).get(key)
        return None if entry is None or entry.state == "forestalled" else entry

    @asynccontextmanager
    async def _watching(self, caller: Caller, key: Key, waits: bool) -> AsyncIterator[News]:
        async with AsyncExitStack() as stack:
            news: News = asyncio.Queue()
            if waits:
                stack.enter_context(self.throttle.holding(caller))
                async with _promptly():
                    news = await stack.enter_async_context(self._inbox.watch(key))
            yield news


def _message(
    record: Request | Command, traceparent: str | None, state: str | None = None
) -> Message:
    """A header that is no trace's is passed over, as the standard asks."""
    if not _TRACEPARENT.fullmatch(traceparent or ""):
        return Message.of(record)
    headers = {"tracestate": state} if state and len(state) <= _TRACESTATE_CHARACTERS else {}
    return Message.of(record, traceparent)._replace(headers=headers)


async def _drain(news: News, seconds: float) -> list[object]:
    """All the news, as soon as there is any."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return [await news.get(), *(news.get_nowait() for _ in range(news.qsize()))]
    return []


@asynccontextmanager
async def _promptly() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(OUTAGE_SECONDS):
            yield
    except TimeoutError:
        detail = (
            "Kafka or the ledger does not answer. What you sent may still arrive, so send it "
            "again with the same Idempotency-Key or request_id."
        )
        raise Problem("unavailable", detail, retry_after=1) from None
