"""Sending requests and commands, and waiting for what comes of them."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any, Self, TypeVar

from shunter import lineage, telemetry
from shunter.bus.interface import Bus
from shunter.bus.letters import CRASHED
from shunter.bus.message import Message
from shunter.contracts import topics
from shunter.contracts.base import Record
from shunter.contracts.codec import Unreadable, decode, encode, plain, validate
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.request import DEFAULT_TENANT, Request, read_request
from shunter.contracts.result import Result
from shunter.errors import Refused, ShunterError
from shunter.history import path_of
from shunter.inbox import Inbox, next_result
from shunter.ledger.store import Ledger
from shunter.settings import Settings, open_bus, open_ledger

R = TypeVar("R", bound=Record)


class Client:
    """Use it as `async with Client(kafka="localhost:9092") as client`.

    Without `kafka` it reaches an embedded `shunter serve` through the ledger's database. Arguments
    that are left out come from the `SHUNTER_*` variables. A `timeout` is in seconds. Running out
    of it raises `TimeoutError`, and leaves the request running.
    """

    def __init__(
        self, kafka: str | None = None, *, ledger: str | None = None, prefix: str | None = None
    ) -> None:
        self._settings = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix)
        self._stack = AsyncExitStack()
        self._ledger: Ledger | None = None
        self._bus: Bus
        self._inbox: Inbox

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if not hasattr(self, "_bus"):
                database = None
                if not self._settings.kafka:
                    database = await stack.enter_async_context(
                        open_ledger(self._settings, waits=False)
                    )
                    self._ledger = self._settings.ledger_in(database)
                self._bus = await stack.enter_async_context(
                    open_bus(self._settings, database, waits=False)
                )
                stack.callback(delattr, self, "_bus")  # so that it can be entered again
            self._inbox = Inbox(self._bus)
            stack.push_async_callback(self._inbox.close)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @classmethod
    def _on(cls, bus: Bus, ledger: Ledger, prefix: str) -> Self:
        """A client on connections that a node in this process already has."""
        client = cls(prefix=prefix)
        client._bus, client._ledger = bus, ledger
        return client

    async def send(self, text: str, **fields: Any) -> str:
        """Publish a request, and return its id without waiting for a result."""
        request = make_request(text, fields)
        await self._bus.publish([Message.of(request, telemetry.current_traceparent())])
        return str(request.request_id)

    async def run(self, text: str, *, timeout: float | None = None, **fields: Any) -> Result:
        """Publish a request, and wait until it has ended or waits for a person."""
        request = make_request(text, fields)
        return await self._exchange(request, lambda result: True, timeout)

    async def wait(
        self,
        request_id: str,
        *,
        tenant: str = DEFAULT_TENANT,
        final: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Attach to a request, sent from anywhere at any time, and return its latest result.

        It waits if there is none yet, or with `final` until the request has ended.
        """
        async with asyncio.timeout(timeout), self._inbox.watch((tenant, request_id)) as news:
            past = [
                r
                async for r in self._read(topics.RESULTS.name, Result, request_id)
                if r.tenant == tenant
            ]
            latest = max(past, key=lambda result: result.sequence, default=None)
            if latest is not None and (latest.final or not final):
                return await self._whole(latest)
            return await self._whole(await next_result(news, None, lambda r: r.final or not final))

    async def answer(self, request_id: str, wait_id: str, text: str, **fields: Any) -> Result:
        """Answer a question. Like every command, it returns the result that follows."""
        return await self._command("answer", request_id, wait_id=wait_id, text=text, **fields)

    async def approve(self, request_id: str, wait_id: str, *, by: str, **fields: Any) -> Result:
        return await self._command("approve", request_id, wait_id=wait_id, by=by, **fields)

    async def deny(self, request_id: str, wait_id: str, **fields: Any) -> Result:
        return await self._command("deny", request_id, wait_id=wait_id, **fields)

    async def resolve(
        self, request_id: str, wait_id: str, text: str | None = None, **fields: Any
    ) -> Result:
        """End a request that a person has dealt with. `text` is the caller's answer."""
        return await self._command("resolve", request_id, wait_id=wait_id, text=text, **fields)

    async def reassign(
        self, request_id: str, wait_id: str, agent: str, *, by: str, **fields: Any
    ) -> Result:
        return await self._command(
            "reassign", request_id, wait_id=wait_id, agent=agent, by=by, **fields
        )

    async def cancel(self, request_id: str, **fields: Any) -> Result:
        return await self._command("cancel", request_id, **fields)

    async def waiting(self, *, tenant: str | None = None) -> list[Result]:
        """The latest result of each request that waits for a person. It reads the ledger."""
        return await (await self._opened_ledger()).waiting(tenant)

    async def trace(self, id: str, *, tenant: str | None = None) -> list[Event]:
        """The path of a request, or of all in a trace, from the `events` topic alone."""
        events = self._read(topics.EVENTS.name, Event, id, anywhere=True)
        return path_of(
            [
                e
                async for e in events
                if id in (e.request_id, e.trace_id) and tenant in (None, e.tenant)
            ]
        )

    async def dead_letters(self) -> list[DeadLetter]:
        letters = {
            letter.id: letter async for letter in self._read(topics.DEAD_LETTERS.name, DeadLetter)
        }
        return sorted(letters.values(), key=lambda letter: letter.at)

    async def replay(self, letter: DeadLetter) -> None:
        """Resume the request that a crash left waiting, or publish a request or command again."""
        topic = letter.origin.topic.removeprefix(self._settings.prefix)
        if letter.cause == CRASHED and letter.request_id:
            command = Command(
                command="replay",
                request_id=letter.request_id,
                tenant=letter.tenant or DEFAULT_TENANT,
            )
            await self._bus.publish([Message.of(command)])
        elif letter.origin.topic not in (
            self._settings.prefix + public.name for public in (topics.REQUESTS, topics.COMMANDS)
        ):
            raise ShunterError(
                "Only requests and commands can be replayed. The keeper sends internal records "
                "again by itself, and a source is read again under a new name with a `start`."
            )
        elif letter.truncated:
            raise ShunterError(f"Only part of that record's {letter.size:,} bytes was kept.")
        else:
            await self._bus.publish(
                [Message(topic, letter.request_id or letter.id, letter.original)]
            )

    async def _command(
        self, verb: str, request_id: str, timeout: float | None = None, **fields: Any
    ) -> Result:
        command = _checked(Command, {"command": verb, "request_id": request_id} | fields)
        consumed = command.wait_id
        return await self._exchange(
            command,
            lambda r: (
                r.final or (consumed is not None and all(w.wait_id != consumed for w in r.waits))
            ),
            timeout,
        )

    async def _exchange(
        self, record: Request | Command, wanted: Callable[[Result], bool], timeout: float | None
    ) -> Result:
        message = Message.of(record, telemetry.current_traceparent())
        async with (
            asyncio.timeout(timeout),
            self._inbox.watch((record.tenant, str(record.request_id))) as news,
        ):
            await self._bus.publish([message])
            return await self._whole(await next_result(news, message, wanted))

    async def _whole(self, result: Result) -> Result:
        if result.stored and (self._ledger or self._settings.ledger):
            return await (await self._opened_ledger()).whole(result)
        return result

    async def _opened_ledger(self) -> Ledger:
        if self._ledger is None:
            self._settings.expect_ledger()
            opening = open_ledger(self._settings, waits=False)
            self._ledger = self._settings.ledger_in(await self._stack.enter_async_context(opening))
        return self._ledger

    async def _read(
        self, topic: str, kind: type[R], key: str | None = None, *, anywhere: bool = False
    ) -> AsyncIterator[R]:
        """A topic's records so far: those with the key, or with it `anywhere` in them."""
        reader = await self._bus.read(topic, from_start=True)
        try:
            async for delivery in reader.backlog():
                if key in (None, delivery.key) or (
                    anywhere and key and key.encode() in (delivery.value or b"")
                ):
                    with suppress(Unreadable):
                        yield decode(kind, delivery.value)
        finally:
            await reader.close()


def make_request(text: str, fields: dict[str, Any]) -> Request:
    """The caller's id is random, so that publishing it twice after a failure is one request."""
    given = {name: value for name, value in fields.items() if value is not None}
    request = _checked(
        Request, {"request_id": uuid.uuid4().hex} | lineage.inherited() | given | {"text": text}
    )
    try:
        return read_request(encode(request))
    except Unreadable as error:
        raise Refused(error.detail) from None


def _checked(kind: type[R], fields: dict[str, Any]) -> R:
    if unknown := set(fields) - set(kind.model_fields):
        raise TypeError(f"a {kind.__name__.lower()} has no field {min(unknown)}")
    try:
        return validate(kind, plain(fields))
    except ValueError as error:
        raise Refused(str(error)) from None
