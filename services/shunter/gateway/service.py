"""This module does the gateway's work for a caller, whether it uses HTTP, A2A or the console.

Every answer is read from the ledger. The `results` topic only says when to read again, so a result
that a replica missed arrives late, but is never lost. Each refusal is raised as a `Problem`.
"""

import asyncio
import logging
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from shunter.bus.interface import Bus
from shunter.contracts.base import Record
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.file import File
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.contracts.signal import Signal
from shunter.contracts.takeover import SessionCommand
from shunter.core.ledger_entry import Entry, Key
from shunter.core.message import Message
from shunter.core.rules.masking import Mask
from shunter.core.tenant_limits import was_turned_away
from shunter.gateway import authorization, downloads, views
from shunter.gateway.callers import VOUCH, Caller
from shunter.gateway.command_status import has_taken_effect
from shunter.gateway.event_poller import EventPoller
from shunter.gateway.problems import Problem
from shunter.gateway.rate_limits import RateLimiter
from shunter.gateway.request_stream import RequestStream
from shunter.gateway.settings import Limits
from shunter.gateway.submissions import Submission, Submissions
from shunter.gateway.tenant_check import TenantCheck
from shunter.gateway.views import Pending, Receipt, Update
from shunter.ledger.file_stores import StoreUnavailable
from shunter.ledger.files import FileMissing
from shunter.ledger.index.store import Index
from shunter.ledger.index_database import IndexUnavailable
from shunter.ledger.purge import is_purged
from shunter.ledger.store import Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.sdk.conversations import send_command
from shunter.sdk.result_inbox import News, ResultInbox
from shunter.sdk.signal_receipts import send_signal

log = logging.getLogger(__name__)

OUTAGE_SECONDS = 10.0
"""How long a call waits for Kafka or the ledger. The caller can then try another replica."""
_NO_ANSWER = (
    "Kafka or the ledger does not answer. What you sent may still arrive, so send it again with "
    "the same Idempotency-Key or request_id."
)
_RECHECK_SECONDS = 10
_FULL_SECONDS = 60
FILE_SECONDS = 60
_CONFIRM_POLL_SECONDS = 0.05
_TRACESTATE_CHARACTERS = 512
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")


class GatewayService:
    """Submits requests, sends commands and reads results for an authenticated caller."""

    def __init__(self, view: ClusterView, bus: Bus, ledger: Ledger, limits: Limits) -> None:
        self.view, self.bus, self.ledger = view, bus, ledger
        self.rate_limiter = RateLimiter(limits)
        self._limits = limits
        self._submissions = Submissions(ledger)
        self._tenants = TenantCheck(view, ledger)
        self._index = Index(ledger)
        self._poller = EventPoller(ledger)
        self._inbox = ResultInbox(bus)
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
        """Publish a request from its JSON fields, and wait up to `wait` seconds for a result.

        A request that is sent again is only looked up.
        """
        request, content = authorization.request_from(
            caller, fields, idempotency_key, self.view.catalog
        )
        if idempotency_key is not None and self.view.catalog.policy.tenants:
            async with outage_timeout():
                request = await self._tenants.with_unspent_id(request)
        caller, key = caller.within(request.tenant), (request.tenant, str(request.request_id))
        if request.parent is not None:
            await self.entry(caller, request.parent)
        async with self._watching(caller, key, wait > 0) as news:
            message = _message(request.light, traceparent, tracestate)
            async with outage_timeout(seconds=FILE_SECONDS if request.attachments else None):
                accepted = await self._publish_once(caller, request, content, message)
            if not accepted:
                what = "request_id" if idempotency_key is None else "Idempotency-Key"
                raise Problem("conflict", f"That {what} was used for other content. Use a new one.")
            current = await self._wait_for_result(caller, key, news, wait)
        if isinstance(current, Result) and was_turned_away(current):
            async with outage_timeout():
                await self._tenants.tell_of_refusal(key, has_key=idempotency_key is not None)
        return current

    async def get(self, caller: Caller, request_id: str, *, wait: float = 0) -> Result | Pending:
        """Return a request's status once it ends or needs a person, or after `wait` seconds."""
        key = (caller.tenant, request_id)
        async with self._watching(caller, key, wait > 0) as news:
            return await self._wait_for_result(caller, key, news, wait)

    async def entry(self, caller: Caller, request_id: str) -> Entry | None:
        """Return a request's ledger entry, or None while no router has read the request.

        The entry is not masked, so never show it to the caller. A request that the caller may not
        see is refused exactly like one that does not exist.
        """
        key = (caller.tenant, request_id)
        async with outage_timeout():
            if entry := await self._admitted(key):
                if caller.sees(entry.packet.request.context):
                    return entry
            elif known := await self._submissions.find(key):
                if known.sent and caller.owner in ("", known.owner):
                    return None
        raise Problem("not_found", "There is no request with that id that this credential may see.")

    async def file(self, caller: Caller, request_id: str, stored: str) -> File:
        """Return one of a request's files with its bytes, if the caller may read the request."""
        entry = await self.entry(caller, request_id)
        for file in downloads.served_files(entry) if entry else ():
            if entry and file.stored == stored:
                async with outage_timeout(seconds=FILE_SECONDS):
                    data = await self.ledger.files.read((caller.tenant, request_id), file)
                return file.but(
                    name=Mask(entry.packet, self.view.catalog).text(file.name), data=data
                )
        raise Problem("not_found", "That request has no such file.")

    async def waiting(self, caller: Caller, limit: int) -> list[Result]:
        """Return the caller's oldest requests that wait for a person."""
        results: list[Result] = []
        async with outage_timeout():
            async for page in self.ledger.waiting_pages(caller.tenant):
                if caller.context:
                    entries = await self.ledger.read([(r.tenant, r.request_id) for r in page])
                    own = {k for k, e in entries.items() if caller.sees(e.packet.request.context)}
                    page = [r for r in page if (r.tenant, r.request_id) in own]
                results += page
                if len(results) >= limit:
                    break
        return [views.visible_result(result, caller) for result in results[:limit]]

    async def command(
        self,
        caller: Caller,
        fields: Mapping[str, Any],
        *,
        traceparent: str | None = None,
        wait: float = 0,
    ) -> Result | Pending:
        """Publish a command, and wait until the keeper has applied it, or raise a `Problem`.

        After that, wait up to `wait` seconds for the request's next result.
        """
        command = authorization.command_from(caller, fields)
        caller, key = caller.within(command.tenant), (command.tenant, command.request_id)
        entry = await self.entry(caller, command.request_id)
        if entry is None and command.command != "cancel":
            raise Problem("refused", "The request waits for nobody: no router has read it yet.")
        if entry is not None and command.command == "answer":
            waits = entry.result.waits if entry.result else []
            asked = next((each for each in waits if each.wait_id == command.wait_id), None)
            authorization.check_answerer(caller, entry.packet.request, asked, self.view.catalog)
        await self._refuse_if_too_new(command)
        files, command = command.attachments, command.light
        message = _message(command, traceparent)
        async with self._watching(caller, key, True) as news:
            if not has_taken_effect(command, entry, entry):
                async with outage_timeout(seconds=FILE_SECONDS if files else None):
                    await self.ledger.files.keep(key, files, self.view.clock)
                    await self.bus.publish([message])
                await self._confirm(command, message, entry, news)
            return await self._wait_for_result(caller, key, news, wait)

    async def signal(
        self, caller: Caller, fields: Mapping[str, Any], idempotency_key: str | None = None
    ) -> Receipt:
        """Publish a signal, and wait until the keeper has it, or raise a `Problem`."""
        signal = authorization.signal_from(caller, fields, idempotency_key)
        await self._refuse_if_too_new(signal)
        message = _message(signal, None)
        untaken = "No keeper has taken the signal. Send it again with the same id or key."
        with self.rate_limiter.holding(caller):
            async with outage_timeout(untaken):
                letter = await send_signal(signal, message, self.bus, self.ledger, self._inbox)
        if letter is None:
            return Receipt(signal_id=str(signal.signal_id), tenant=signal.tenant)
        if letter.cause == "too_many_signals":
            raise Problem("quota_exceeded", letter.detail, retry_after=_FULL_SECONDS)
        raise Problem("conflict" if letter.cause == "conflict" else "refused", letter.detail)

    async def session_command(self, caller: Caller, command: SessionCommand) -> None:
        """Publish a session command, and wait until it has been applied, or raise a `Problem`."""
        await self._refuse_if_too_new(command)
        untaken = "No keeper has taken the command. Send it again with the same id or key."
        with self.rate_limiter.holding(caller):
            async with outage_timeout(untaken):
                letter = await send_command(
                    command, self.bus, self.ledger, self._inbox, self.view.clock
                )
        if letter is not None:
            raise Problem("refused", f"{letter.cause}: {letter.detail}")

    async def follow(
        self, caller: Caller, request_id: str, after: str | None = None
    ) -> AsyncGenerator[Update, None]:
        """Yield a request's updates up to its final result, from its start or `after` an update id.

        The stream ends sooner if the credential expires or this replica stops. The caller can then
        go on from the last id, on any replica.
        """
        key, stream = (caller.tenant, request_id), RequestStream(after)
        expires = caller.expires or math.inf
        await self.entry(caller, request_id)
        async with self._watching(caller, key, True) as news:
            with self._poller.watch(key, lambda: news.put_nowait(None)):
                while not self._closing and (left := expires - time.time()) > 0:
                    async with outage_timeout():
                        events = await self._index.events_if_available(key, stream.read)
                    # The status is read after the events, so that no event is newer than a result
                    # that is shown after it.
                    now = await self._status(caller, key)
                    for update in stream.updates(events, now, time.monotonic()):
                        yield update
                    if stream.finished:
                        return
                    pause = 1 if stream.is_holding_result else _RECHECK_SECONDS
                    await _next_news(news, min(left, pause))

    def release_waiting_calls(self) -> None:
        """Make every waiting call return what it has, because this replica is stopping."""
        self._closing = True
        self._inbox.wake_all()

    async def close(self) -> None:
        await self._poller.close()
        await self._inbox.close()

    async def _publish_once(
        self, caller: Caller, request: Request, content: str, message: Message
    ) -> bool:
        """Publish a request unless that was done. Return False if its id has other content."""
        key = (request.tenant, str(request.request_id))
        if entry := await self._admitted(key):
            earlier = await self._submissions.find(key)
            if earlier is None:  # It was published straight to the topic.
                return entry.fingerprint == request.fingerprint()
            return earlier.content == content
        if await is_purged(self.ledger, key):
            detail = "That id was used for a request which has ended, and is no longer kept."
            raise Problem("conflict", detail)
        await self._refuse_if_too_new(request)
        if request.session_id and not (caller.may(VOUCH) or caller.context):
            await self._check_successor(caller, (request.tenant, request.session_id))
        if self.view.catalog.policy.tenants and not await self._submissions.find(key):
            await self._tenants.check(request)
        quota = self._limits.quotas.get(request.tenant, self._limits.quota)
        new = Submission(content, caller.owner)
        known = await self._submissions.note(key, new, quota, self.view.clock())
        if known.content == content and not known.sent:
            await self.ledger.files.keep(key, request.attachments, self.view.clock)
            await self.bus.publish([message])
            await self._submissions.mark_sent(key)
        return known.content == content

    async def _refuse_if_too_new(self, record: Record) -> None:
        if self.view.fleet.upgrading:
            async with outage_timeout():
                why = await self.ledger.database.refusal_of(record)
            if why:
                raise Problem("refused", why)

    async def _check_successor(self, caller: Caller, session: Key) -> None:
        """Check each turn that a new one may take over: those that are open."""
        for turn in (await self.ledger.session(session)).turns:
            if turn.state == "open" and not turn.packet.withheld:
                authorization.check_successor(caller, turn.packet.request, self.view.catalog)

    async def _confirm(
        self, command: Command, sent: Message, before: Entry | None, news: News
    ) -> None:
        """Wait until the ledger shows the command's effect. Raise a `Problem` if it is refused."""
        key = (command.tenant, command.request_id)
        untaken = "The command is published, but no keeper has taken it. It is safe to repeat."
        async with outage_timeout(untaken):
            while not has_taken_effect(command, before, (await self.ledger.read([key])).get(key)):
                for item in await _next_news(news, _CONFIRM_POLL_SECONDS):
                    if isinstance(item, DeadLetter) and item.original == sent.value:
                        if item.cause != "cancelled_early":
                            raise Problem("refused", f"{item.cause}: {item.detail}")

    async def _wait_for_result(
        self, caller: Caller, key: Key, news: News, wait: float
    ) -> Result | Pending:
        """Return the request's result once one is current, or `Pending` after `wait` seconds."""
        loop = asyncio.get_running_loop()
        end = loop.time() + wait
        while isinstance(now := await self._status(caller, key), Pending):
            if self._closing or (left := end - loop.time()) <= 0:
                break
            await _next_news(news, min(left, _RECHECK_SECONDS))
        return now

    async def _status(self, caller: Caller, key: Key) -> Result | Pending:
        if entry := await self.entry(caller, key[1]):
            now = views.current_status(entry, caller)
            async with outage_timeout():
                return await self.ledger.whole(now) if isinstance(now, Result) else now
        return Pending(tenant=key[0], request_id=key[1], status="accepted")

    async def _admitted(self, key: Key) -> Entry | None:
        """Return the request's entry, unless there is none or it only holds an early cancel."""
        entry = (await self.ledger.read([key])).get(key)
        return None if entry is None or entry.state == "forestalled" else entry

    @asynccontextmanager
    async def _watching(self, caller: Caller, key: Key, waits: bool) -> AsyncIterator[News]:
        """Yield a queue of the request's new results and dead letters, empty unless `waits`."""
        async with AsyncExitStack() as stack:
            news: News = asyncio.Queue()
            if waits:
                stack.enter_context(self.rate_limiter.holding(caller))
                async with outage_timeout():
                    news = await stack.enter_async_context(self._inbox.watch(key))
            yield news


def _message(
    record: Request | Command | Signal, traceparent: str | None, state: str | None = None
) -> Message:
    """Wrap a record for the bus. An invalid trace header is ignored, as the W3C standard asks."""
    if not _TRACEPARENT.fullmatch(traceparent or ""):
        return Message.of(record)
    headers = {"tracestate": state} if state and len(state) <= _TRACESTATE_CHARACTERS else {}
    return Message.of(record, traceparent)._replace(headers=headers)


async def _next_news(news: News, seconds: float) -> list[object]:
    """Wait up to `seconds` for the queue to have an item, and return all that it has."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return [await news.get(), *(news.get_nowait() for _ in range(news.qsize()))]
    return []


@asynccontextmanager
async def outage_timeout(
    detail: str = _NO_ANSWER, seconds: float | None = None
) -> AsyncIterator[None]:
    """Turn a wait of more than `seconds`, or `OUTAGE_SECONDS`, inside the block into a 503.

    A store of files that is away gives a 503 too, and a file that is gone a 404.
    """
    try:
        async with asyncio.timeout(seconds or OUTAGE_SECONDS):
            yield
    except TimeoutError:
        raise Problem("unavailable", detail, retry_after=1) from None
    except StoreUnavailable as error:
        log.warning("%s", error)
        detail = "The store of files cannot be used, and nothing was done. Try again."
        raise Problem("unavailable", detail, retry_after=1) from None
    except IndexUnavailable as error:
        log.warning("%s", error)
        detail = "The event index cannot be used. Try again later."
        raise Problem("unavailable", detail, retry_after=1) from None
    except FileMissing:
        raise Problem("not_found", "That file is no longer stored.") from None
