"""This module holds `Client`, which sends requests and commands and waits for their results."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self, TypeVar

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.base import Record
from shunter.contracts.codec import Unreadable, decode, encode, validate
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.file import File, files_from
from shunter.contracts.json_data import plain_fields
from shunter.contracts.recorded_call import RecordedCall
from shunter.contracts.request import DEFAULT_TENANT, Request, read_request
from shunter.contracts.result import Result
from shunter.contracts.signal import Signal
from shunter.contracts.takeover import Conversation, SessionCommand
from shunter.core.dead_letters import obstacle_to_replay, resumes_request
from shunter.core.message import Message
from shunter.core.rules import retries
from shunter.core.tenant_limits import Standing
from shunter.errors import Refused, ShunterError
from shunter.ledger import replayed_letters
from shunter.ledger.index.usage import Usage, dimensions_in, totals
from shunter.ledger.store import Ledger
from shunter.observability import current_request, tracing
from shunter.observability.request_history import history_of
from shunter.operations.bulk import Bulk, BulkReport, carry_out, choose
from shunter.operations.erasure.models import Erasure, ErasureReport
from shunter.operations.erasure.procedure import erase
from shunter.operations.shadow_report import ShadowReport, compare
from shunter.operations.status import catalog_in_force, tenant_standings
from shunter.runtime.background_tasks import cancel_and_wait
from shunter.sdk import conversations, lookups
from shunter.sdk.result_inbox import ResultInbox, next_result
from shunter.sdk.sending_files import has_bytes, message_for
from shunter.sdk.signal_receipts import send_signal
from shunter.server.connections import open_bus, open_ledger
from shunter.server.settings import Settings
from shunter.system import forks
from shunter.system.clock import Clock, ago

R = TypeVar("R", bound=Record)


class Client:
    """A client talks to services that are already running.

    Use it as `async with Client(kafka="localhost:9092") as client`. Without `kafka` it reaches an
    embedded `shunter serve` through the ledger's database. Arguments that are left out come from
    the `SHUNTER_*` variables.

    A `timeout` is in seconds. Running out of it raises `TimeoutError`, and leaves the request
    running, if it reached the bus in that time. Sending it again with the same `request_id` is
    safe. A request or command that Shunter does not accept raises `Refused`.
    """

    def __init__(
        self,
        kafka: str | None = None,
        *,
        ledger: str | None = None,
        prefix: str | None = None,
        event_index: str | None = None,
    ) -> None:
        self._settings = Settings.of(
            kafka=kafka, ledger=ledger, prefix=prefix, event_index=event_index
        )
        self._stack = AsyncExitStack()
        self._ledger: Ledger | None = None
        self._clock: Clock | None = None  # The test harness has one in place of the ledger's.
        self._opening = asyncio.Lock()
        self._bus: Bus
        self._inbox: ResultInbox

    async def __aenter__(self) -> Self:
        self._check_process()
        async with AsyncExitStack() as stack:
            forks.leave_to_parent(self)
            stack.callback(forks.stop_tracking, self)
            if not hasattr(self, "_bus"):
                settings, database = self._settings, None
                if not settings.kafka:
                    database = await stack.enter_async_context(open_ledger(settings, waits=False))
                    self._ledger = settings.ledger_in(database)
                opening = open_bus(settings, database, waits=False)
                self._bus = await stack.enter_async_context(opening)
                stack.callback(delattr, self, "_bus")  # so that it can be entered again
            self._inbox, self._opening = ResultInbox(self._bus), asyncio.Lock()
            stack.push_async_callback(self._inbox.close)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        if not forks.is_inherited(self):
            await self._stack.aclose()

    def _check_process(self) -> None:
        forks.refuse_if_inherited(self, "Open a new Client in the child.")

    @classmethod
    def _on(cls, bus: Bus, ledger: Ledger, prefix: str, clock: Clock | None = None) -> Self:
        """Return a client that uses the connections of a node in this process."""
        client = cls(prefix=prefix)
        client._bus, client._ledger, client._clock = bus, ledger, clock
        return client

    async def send(self, text: str, **fields: Any) -> str:
        """Publish a request, and return its id without waiting for a result."""
        self._check_process()
        request = make_request(text, fields)
        await self._bus.publish([await self._message_for(request)])
        return str(request.request_id)

    async def run(self, text: str, *, timeout: float | None = None, **fields: Any) -> Result:
        """Publish a request, and wait until it has ended, waits for a person or is `pending`."""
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

        It waits if there is none yet, or with `final` until the request has ended. Without a
        ledger, or for a request that has left it, this reads the `results` topic from its start.
        """
        return await self._wait((tenant, request_id), lambda r: r.final or not final, timeout)

    async def _wait(
        self, key: tuple[str, str], wanted: Callable[[Result], bool], timeout: float | None
    ) -> Result:
        self._check_process()
        tenant, request_id = key
        async with asyncio.timeout(timeout), self._inbox.watch((tenant, request_id)) as news:
            coming = asyncio.create_task(next_result(news, None, wanted))
            try:
                latest = await self._latest_result(tenant, request_id, coming)
                return await self._whole(latest if latest and wanted(latest) else await coming)
            finally:
                await cancel_and_wait([coming])

    async def answer(self, request_id: str, wait_id: str, text: str, **fields: Any) -> Result:
        """Answer a question. Like every command, this returns the result that follows."""
        return await self._command("answer", request_id, wait_id=wait_id, text=text, **fields)

    async def approve(self, request_id: str, wait_id: str, *, by: str, **fields: Any) -> Result:
        """Approve the tool call that a request waits on. `by` names the person who approves.

        Under an approval rule, `permissions` are those that the person holds, and `arguments` has
        new values for any that they edit. An approval that does not count raises `Refused`.
        """
        return await self._command("approve", request_id, wait_id=wait_id, by=by, **fields)

    async def deny(self, request_id: str, wait_id: str, **fields: Any) -> Result:
        """Refuse the tool call that a request waits on."""
        return await self._command("deny", request_id, wait_id=wait_id, **fields)

    async def resolve(
        self, request_id: str, wait_id: str, text: str | None = None, **fields: Any
    ) -> Result:
        """End a request that a person has dealt with. `text` is the answer that the caller gets."""
        return await self._command("resolve", request_id, wait_id=wait_id, text=text, **fields)

    async def reassign(
        self, request_id: str, wait_id: str, agent: str, *, by: str, **fields: Any
    ) -> Result:
        """Give a waiting request to another agent. `by` names the person who decides this."""
        return await self._command(
            "reassign", request_id, wait_id=wait_id, agent=agent, by=by, **fields
        )

    async def cancel(self, request_id: str, **fields: Any) -> Result:
        """Cancel a request, and return its final result, or the review of an undo that failed.

        A side effect that was made stays, unless its tool has an `undo`.
        """
        return await self._command("cancel", request_id, **fields)

    async def signal(
        self,
        name: str,
        key: str | int | None = None,
        data: Any = None,
        *,
        tenant: str | None = None,
        signal_id: str | None = None,
        timeout: float | None = None,
    ) -> str:
        """Send a signal to the request that waits for this name and key, and return its id.

        If none waits yet, the signal is kept for the first that does. Give a `signal_id` to make
        the call safe to repeat. With a ledger, this returns once the keeper has the signal. Without
        one, it returns once Kafka has it, and a refusal shows only as a dead letter.
        """
        self._check_process()
        ids = {
            "tenant": current_request.inherited().get("tenant") if tenant is None else tenant,
            "signal_id": uuid.uuid4().hex if signal_id is None else signal_id,
        }
        signal = _checked(Signal, {"name": name, "key": key, "data": data} | ids)
        message = Message.of(signal, tracing.current_traceparent())
        async with asyncio.timeout(timeout):
            await self._refuse_if_too_new(signal)
            if not self._has_ledger:
                await self._bus.publish([message])
            elif letter := await send_signal(
                signal, message, self._bus, await self._opened_ledger(), self._inbox
            ):
                raise Refused(letter.detail)
        return str(signal.signal_id)

    async def session(self, session_id: str, *, tenant: str = DEFAULT_TENANT) -> Conversation:
        """Return a session's latest messages, and whether it wants or has a person.

        This needs the ledger, as do `take`, `say` and `release`, which return the same.
        """
        ledger, key = await self._opened_ledger(), (tenant, session_id)
        if (catalog := await catalog_in_force(self._bus)) is None:
            raise ShunterError("No catalog is in force. Is `shunter serve` running?")
        turns = (await ledger.session(key)).turns
        clock = self._clock or ledger.database.clock
        return conversations.conversation(key, turns, catalog, clock())

    async def take(self, session_id: str, *, by: str, **fields: Any) -> Conversation:
        """Take a session over, so that its messages reach the person `by` and no agent.

        If somebody else holds it, this raises `Refused`, unless `force` is true.
        """
        return await self._session_command("take", session_id, by=by, **fields)

    async def say(self, session_id: str, text: str, **fields: Any) -> Conversation:
        """Write to the caller of a session that has been taken over.

        With `by`, it raises `Refused` unless that person holds the session. Give a `command_id` to
        make the call safe to repeat.
        """
        return await self._session_command("say", session_id, text=text, **fields)

    async def release(self, session_id: str, **fields: Any) -> Conversation:
        """Hand a session back. `to` names the agent that goes on, and `note` is for agents."""
        return await self._session_command("release", session_id, **fields)

    @asynccontextmanager
    async def follow(
        self, session_id: str, *, tenant: str = DEFAULT_TENANT
    ) -> AsyncIterator[AsyncIterator[Result]]:
        """Give each result of a session from now on, a person's messages among them.

        Use it as `async with client.follow("s-1") as results`, and then `async for`.
        """
        self._check_process()
        reader = await self._bus.read(topics.RESULTS.name, from_start=False)
        try:
            results = conversations.results_of((tenant, session_id), reader)
            yield (await self._whole(result) async for result in results)
        finally:
            await reader.close()

    async def retry(
        self, request_id: str, *, tenant: str = DEFAULT_TENANT, timeout: float | None = None
    ) -> Result:
        """Run an ended request again as a new one, which repeats none of its side effects.

        This needs the ledger. Calling it twice makes one request, whose result it returns.
        """
        ledger, key = await self._opened_ledger(), (tenant, request_id)
        entry = (await ledger.read([key])).get(key)
        if (why := retries.obstacle(entry)) or entry is None:
            raise Refused(f"{request_id} cannot be retried: {why}")
        return await self._exchange(retries.request_for(entry), lambda result: True, timeout)

    async def bulk(self, command: str, **fields: Any) -> BulkReport:
        """`retry`, `cancel`, `deny` or `reassign` many requests, at a steady pace.

        Select them by `status`, `reason`, `agent`, `tenant`, `since` and `until`. It also takes
        `dry_run`, `rate`, `limit`, `by`, `text` and, to reassign, `to`. It waits for no results.
        """
        bulk, ledger = Bulk.of(fields | {"command": command}), await self._opened_ledger()
        return await carry_out(self._bus, ledger, bulk, await choose(self._bus, ledger, bulk))

    async def erase(self, **fields: Any) -> ErasureReport:
        """Remove one person's data from the ledger for good, and say what could not be reached.

        Name them by `field={"customer_id": "c-7"}`, `session_id` or `request_id`, in a `tenant`.
        `dry_run` changes nothing. An open request raises `Refused`, unless `cancel` is true.
        """
        erasure, ledger = Erasure.of(fields), await self._opened_ledger()
        return await erase(self._bus, ledger, erasure, self._clock or ledger.database.clock)

    async def waiting(self, *, tenant: str | None = None) -> list[Result]:
        """Return the latest result of each request that waits for a person, from the ledger."""
        return await (await self._opened_ledger()).waiting(tenant)

    async def trace(self, id: str, *, tenant: str | None = None) -> list[Event]:
        """Return the events of a request, or of a whole trace, given the id of either.

        It asks the ledger's index. Without a ledger, or if nothing with that id is left in it, this
        reads the `events` topic from its start.
        """
        if self._has_ledger:
            with suppress(ShunterError):  # The topic can answer, whatever is wrong with the ledger.
                ledger = await self._opened_ledger()
                return history_of(await lookups.events_of(ledger, self._bus, id, tenant))
        events = self._read(topics.EVENTS.name, Event, id, anywhere=True)
        named = [event async for event in events if id in (event.request_id, event.trace_id)]
        return history_of(event for event in named if tenant in (None, event.tenant))

    async def recorded_calls(
        self, request_id: str, *, tenant: str = DEFAULT_TENANT
    ) -> list[RecordedCall]:
        """Return what `policy.record` has kept of a request's calls, from the ledger."""
        return await (await self._opened_ledger()).recorded_calls((tenant, request_id))

    async def read_file(self, result: Result, file: File) -> bytes:
        """Return the bytes of one of `result.files`. This needs the ledger.

        A file that has a `url` raises `Refused`, since Shunter fetches none.
        """
        if file.stored is None:
            raise Refused("That file is at its url, and Shunter does not fetch it.")
        ledger = await self._opened_ledger()
        return await ledger.files.read((result.tenant, result.request_id), file)

    async def usage(
        self, by: str | Sequence[str] = "tenant", since: str = "7d", *, tenant: str | None = None
    ) -> list[Usage]:
        """Total requests, tokens and cost from the ledger, by any of tenant, agent and model.

        The period starts at the full hour before the duration `since` began.
        """
        groups, ledger = dimensions_in(by), await self._opened_ledger()
        await ledger.database.clock.synchronise()
        return await totals(ledger, groups, ago(since, ledger.database.clock()), tenant)

    async def compare(
        self,
        shadow: str,
        since: str | None = None,
        *,
        tenant: str | None = None,
        limit: int = 10_000,
        examples: int = 10,
    ) -> ShadowReport:
        """Compare a shadow with its agent in the latest `limit` requests, from the ledger."""
        ledger, catalog = await self._opened_ledger(), await catalog_in_force(self._bus)
        await ledger.database.clock.synchronise()
        start = None if since is None else ago(since, ledger.database.clock())
        return await compare(
            ledger, catalog, shadow, since=start, tenant=tenant, limit=limit, examples=examples
        )

    async def standing(self, tenant: str = DEFAULT_TENANT) -> Standing:
        """Return where a tenant stands against its `max_open` and its `budget`, from the ledger."""
        found = await tenant_standings(self._bus, await self._opened_ledger(), [tenant])
        return found[0] if found else Standing(tenant=tenant)

    async def dead_letters(self) -> list[DeadLetter]:
        """Return every dead letter that the topic still holds, the oldest first."""
        published = self._read(topics.DEAD_LETTERS.name, DeadLetter)
        letters = {letter.id: letter async for letter in published}
        return sorted(letters.values(), key=lambda letter: letter.at)

    async def replay(self, letter: DeadLetter, *, by: str | None = None) -> None:
        """Resume the request that a crash left waiting, or publish a request or command again.

        `by` names who replays it. With a ledger, that is recorded, and the console shows it.
        """
        self._check_process()
        if obstacle := obstacle_to_replay(letter, self._settings.prefix):
            raise ShunterError(obstacle)
        request_id, tenant = letter.request_id, letter.tenant or DEFAULT_TENANT
        fields = {"command": "replay", "request_id": request_id or letter.id, "tenant": tenant}
        command = _checked(Command, fields | {"by": by})
        if by and self._has_ledger:  # This comes first, so that no replay goes unrecorded.
            ledger = await self._opened_ledger()
            at = (self._clock or ledger.database.clock)()
            await replayed_letters.record(ledger, letter.id, replayed_letters.Replay(by, at))
        topic = letter.origin.topic.removeprefix(self._settings.prefix)
        again = Message(topic, request_id or letter.id, letter.original)
        await self._bus.publish([Message.of(command) if resumes_request(letter) else again])

    async def _command(
        self, verb: str, request_id: str, timeout: float | None = None, **fields: Any
    ) -> Result:
        command = _checked(Command, {"command": verb, "request_id": request_id} | fields)

        def follows(result: Result) -> bool:
            if result.sequence < sequence:  # After a crash, an old result may be published again.
                return False
            waits = [wait.wait_id for wait in result.waits]
            if verb == "cancel" and any(wait.undo and not wait.step for wait in result.waits):
                return True
            for approval in (a for wait in result.waits for a in wait.approvals):
                if approval.wait_id == command.wait_id:  # If another came first, a refusal follows.
                    return (verb, command.by) == ("approve", approval.by)
            return result.final or (command.wait_id is not None and command.wait_id not in waits)

        async with asyncio.timeout(timeout):
            sequence = await self._sequence_of(command) if command.wait_id else 0
            return await self._exchange(command, follows, None)

    async def _session_command(
        self, verb: str, session_id: str, timeout: float | None = None, **fields: Any
    ) -> Conversation:
        fields["command_id"] = fields.get("command_id") or uuid.uuid4().hex
        command = _checked(SessionCommand, {"command": verb, "session_id": session_id} | fields)
        async with asyncio.timeout(timeout):
            ledger = await self._opened_ledger()
            await self._refuse_if_too_new(command)
            await ledger.database.clock.synchronise()
            clock = self._clock or ledger.database.clock
            letter = await conversations.send_command(
                command, self._bus, ledger, self._inbox, clock
            )
            if letter:
                raise Refused(letter.detail)
            return await self.session(command.session_id, tenant=command.tenant)

    async def _sequence_of(self, command: Command) -> int:
        """Return the sequence number of the request's latest result, or 0 if it is not known."""
        if self._has_ledger:
            with suppress(ShunterError, Unreadable):  # A command needs only the bus.
                ledger = await self._opened_ledger()
                if latest := await ledger.result((command.tenant, command.request_id)):
                    return latest.sequence
        return 0

    async def _exchange(
        self, record: Request | Command, wanted: Callable[[Result], bool], timeout: float | None
    ) -> Result:
        self._check_process()
        key = (record.tenant, str(record.request_id))
        async with asyncio.timeout(timeout), self._inbox.watch(key) as news:
            message = await self._message_for(record)
            await self._bus.publish([message])
            return await self._whole(await next_result(news, message, wanted))

    async def _message_for(self, record: Request | Command) -> Message:
        if record.attachments or (
            isinstance(record, Request) and (record.not_before or record.retries)
        ):
            await self._refuse_if_too_new(record)
        stores = self._has_ledger and has_bytes(record)
        return await message_for(record, await self._opened_ledger() if stores else None)

    async def _refuse_if_too_new(self, record: Record) -> None:
        """Without the ledger, a client cannot know that an upgrade is under way."""
        why = None
        if self._has_ledger:
            with suppress(ShunterError):  # The services refuse it too, if the ledger is away.
                why = await (await self._opened_ledger()).database.refusal_of(record)
        if why:
            raise Refused(why)

    async def _latest_result(
        self, tenant: str, request_id: str, coming: asyncio.Task[Result]
    ) -> Result | None:
        if self._has_ledger:
            with suppress(ShunterError):  # The topic can answer, whatever is wrong with the ledger.
                ledger = await self._opened_ledger()
                return await lookups.latest_result(ledger, (tenant, request_id), coming)
        results = self._read(topics.RESULTS.name, Result, request_id)
        past = [result async for result in results if result.tenant == tenant]
        return max(past, key=lambda result: result.sequence, default=None)

    @property
    def _has_ledger(self) -> bool:
        return bool(self._ledger or self._settings.ledger)

    async def _whole(self, result: Result) -> Result:
        """Fetch the result's answer from the ledger, if it was too large for the record."""
        if result.stored and self._has_ledger:
            return await (await self._opened_ledger()).whole(result)
        return result

    async def _opened_ledger(self) -> Ledger:
        self._check_process()
        async with self._opening:  # Many calls may want it at once.
            if self._ledger is None:
                self._settings.expect_ledger()
                opening = open_ledger(self._settings, waits=False)
                database = await self._stack.enter_async_context(opening)
                self._ledger = self._settings.ledger_in(database)
                self._stack.callback(setattr, self, "_ledger", None)
            return self._ledger

    async def _read(
        self, topic: str, kind: type[R], key: str | None = None, *, anywhere: bool = False
    ) -> AsyncIterator[R]:
        """Yield a topic's records so far that have this key, or that hold it `anywhere`."""
        self._check_process()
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
    """Return a checked request, or raise `Refused`.

    It gets a random id here if it has none, so that publishing it twice makes one request.
    """
    given = {name: value for name, value in fields.items() if value is not None}
    defaults = {"request_id": uuid.uuid4().hex} | current_request.inherited()
    request = _checked(Request, defaults | given | {"text": text})
    try:
        return read_request(encode(request.light)).but(attachments=request.attachments)
    except Unreadable as error:
        raise Refused(error.detail) from None


def _checked(kind: type[R], fields: dict[str, Any]) -> R:
    if unknown := set(fields) - set(kind.model_fields):
        raise TypeError(f"a {kind.__name__.lower()} has no field {min(unknown)}")
    try:
        files = files_from(fields.pop("attachments", None) or ())
        if files and fields.get("command", "answer") != "answer":
            raise ValueError("only a request and an answer take attachments")
        return validate(kind, plain_fields(fields) | ({"attachments": files} if files else {}))
    except ValueError as error:
        raise Refused(str(error)) from None
