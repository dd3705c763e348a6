"""This module implements A2A's operations on the `GatewayService`. It keeps no task in memory."""

import uuid
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.utils import errors
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length

from shunter.contracts.base import clip
from shunter.contracts.codec import digest
from shunter.contracts.file import references
from shunter.contracts.limits import ID_CHARACTERS
from shunter.contracts.result import Result
from shunter.core.tenant_limits import was_turned_away
from shunter.gateway import views
from shunter.gateway.a2a import incoming_messages, tasks
from shunter.gateway.a2a.listing import Lister
from shunter.gateway.callers import Caller
from shunter.gateway.middleware import logged_failure
from shunter.gateway.problems import Problem
from shunter.gateway.service import FILE_SECONDS, GatewayService, outage_timeout
from shunter.ledger.index.store import Index

_BLOCK_SECONDS = 300
_CANCEL_SECONDS = 30
_REUSES = 100  # how many tasks one message may start while its retries are still recognised


class Handler(RequestHandler):
    def __init__(self, service: GatewayService) -> None:
        self._service = service
        self._lister, self._index = Lister(service.view, service.ledger), Index(service.ledger)

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with _serving(params, context) as caller:
            task = await self._accept(caller, params, context)
            if not params.configuration.return_immediately:
                await self._service.get(caller, task.id, wait=_BLOCK_SECONDS)
                task = await self._task(caller, task.id, task.context_id)
            self._lister.expect(caller, task)
            return apply_history_length(task, params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _serving(params, context) as caller:
            after = await self._latest_update_id(caller, params.message.task_id)
            task = await self._accept(caller, params, context)
            yield apply_history_length(task, params.configuration)
            pauses = TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES
            async with aclosing(self._follow(caller, task, after, until=pauses)) as events:
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _serving(params, context) as caller:
            after = await self._latest_update_id(caller, params.id)
            task = await self._task(caller, params.id)
            if task.status.state in TERMINAL_TASK_STATES:
                raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
            yield task
            async with aclosing(self._follow(caller, task, after, TERMINAL_TASK_STATES)) as events:
                async for event in events:
                    yield event

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _serving(params, context) as caller:
            validate_history_length(params)
            return apply_history_length(await self._task(caller, params.id), params)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with _serving(params, context) as caller:
            async with outage_timeout(seconds=FILE_SECONDS):
                return await self._lister.list(caller, params)

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _serving(params, context, too_late=errors.TaskNotCancelableError) as caller:
            if (await self._service.get(caller, params.id)).final:
                raise errors.TaskNotCancelableError("The task has ended.")
            command = {"command": "cancel", "request_id": params.id}
            await self._service.command(caller, command, wait=_CANCEL_SECONDS)
            self._lister.expect(caller, task := await self._task(caller, params.id))
            return task

    async def on_get_extended_agent_card(self, params: Any, context: Any) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: Any, context: Any) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _accept(
        self, caller: Caller, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        """Submit the message as a new request or, if it names a task, as the reply to that."""
        incoming_messages.check(params, self._service.view.catalog.media_types)
        message, headers = params.message, context.state["headers"]
        if message.task_id:
            return await self._reply(caller, message, headers.get("traceparent"))
        fields = incoming_messages.fields_of(message)
        files = [file.model_dump() for file in references(fields.get("attachments", ()))]
        content = fields | {"attachments": files} if files else fields
        task_id = await self._id_for(caller, [message.message_id, message.context_id, content])
        task = tasks.submitted(task_id, message.context_id or task_id)
        ids = {
            "request_id": task.id,
            "session_id": task.context_id,
            "correlation_id": task.context_id if caller.owner else _short(message.message_id),
        }
        trace = {name: headers.get(name) for name in ("traceparent", "tracestate")}
        await self._service.submit(caller, fields | ids, **trace)
        return task

    async def _id_for(self, caller: Caller, content: object) -> str:
        """Return a message's task id. The same message again is a retry, and gets the same id.

        It gets a new id if that task has since been answered or cancelled, because that shows that
        its sender had heard of the task. So it does if the task was turned away for the load.
        """
        for use in range(_REUSES):
            task_id = f"a-{digest(caller.tenant, caller.name, caller.owner, content, use)}"
            key = (caller.tenant, task_id)
            entry = (await self._service.ledger.read([key])).get(key)
            cancelled = entry and entry.result and entry.result.status == "cancelled"
            if entry is None or not (
                cancelled or tasks.replies_of(entry) or was_turned_away(entry.result)
            ):
                return task_id
        return uuid.uuid4().hex

    async def _reply(
        self, caller: Caller, message: types.Message, traceparent: str | None
    ) -> types.Task:
        entry = await self._service.entry(caller, message.task_id)
        if entry is None:
            raise errors.UnsupportedOperationError("The task has asked nothing yet.")
        if message.context_id not in ("", tasks.context_of(entry, caller)):
            raise errors.InvalidParamsError("That task is of another context.")
        text, files = incoming_messages.reply_in(message), incoming_messages.attachments_in(message)
        reply = {"text": text, "correlation_id": _short(message.message_id)}
        # A retry must not answer the question after the one that it was meant for.
        earlier = [
            c for c in tasks.replies_of(entry) if c.correlation_id == reply["correlation_id"]
        ]
        if not any(c.was_sent_with(text) and c.attachments == references(files) for c in earlier):
            now = views.current_status(entry, caller)
            waits = now.waits if isinstance(now, Result) else []
            asked = [wait for wait in waits if wait.kind == "question"]
            if not asked:
                detail = f"The task is {now.status}, and takes no message. Send one with no taskId."
                raise errors.UnsupportedOperationError(detail)
            command: dict[str, Any] = {"command": "answer", "request_id": now.request_id}
            command |= reply | {"wait_id": asked[0].wait_id, "attachments": files}
            await self._service.command(caller, command, traceparent=traceparent)
        return await self._task(caller, message.task_id)

    async def _task(self, caller: Caller, task_id: str, context_id: str = "") -> types.Task:
        if entry := await self._service.entry(caller, task_id):
            ledger, view = self._service.ledger, self._service.view
            async with outage_timeout(seconds=FILE_SECONDS):
                entry = await tasks.with_bytes(await tasks.whole(entry, ledger), ledger)
            return tasks.task_of(entry, caller, view.catalog)
        return tasks.submitted(task_id, context_id)

    async def _latest_update_id(self, caller: Caller, task_id: str) -> str | None:
        """Return the update id from which a stream gets only what has not happened yet."""
        events = await self._index.events_if_available((caller.tenant, task_id)) if task_id else []
        return f"{events[-1][0]}.0" if events else None

    async def _follow(
        self, caller: Caller, task: types.Task, after: str | None, until: frozenset[int]
    ) -> AsyncGenerator[Event]:
        if task.status.state in until:
            for event in tasks.current_state_events(task):
                yield event
            return
        async with aclosing(self._service.follow(caller, task.id, after)) as updates:
            async for update in updates:
                paused = task.status.state in INTERRUPTED_TASK_STATES
                # The index lags behind the ledger, so a stage from before a wait must not seem to
                # end that wait.
                if isinstance(update.news, Result) or paused or not task.context_id:
                    before, task = task.status, await self._task(caller, task.id, task.context_id)
                    if task.status == before and paused:
                        continue
                    # A pending task is still working, and has a message that says why.
                    stands = task.status.state in TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES
                    if stands or (task.status != before and task.status.HasField("message")):
                        self._lister.expect(caller, task)
                        for event in tasks.current_state_events(task):
                            yield event
                        if task.status.state in until:
                            return
                        continue
                if not isinstance(update.news, Result):
                    yield tasks.progress(task, update.id, update.news)


@contextmanager
def _serving(
    params: Any,
    context: ServerCallContext,
    too_late: type[errors.A2AError] = errors.UnsupportedOperationError,
) -> Iterator[Caller]:
    """Yield the caller, and turn whatever the block raises into an A2A error."""
    call = context.state["call"]
    try:
        validate_proto_required_fields(params)
        yield call.caller.within(context.tenant or None)
    except errors.A2AError:
        raise
    except Problem as problem:
        if problem.code == "not_found":
            raise errors.TaskNotFoundError from None
        if problem.code in ("already_decided", "refused"):
            raise too_late(problem.detail) from None
        if problem.code in ("invalid", "conflict", "too_large"):
            raise errors.InvalidParamsError(problem.detail) from None
        # A2A leaves the other problems to HTTP statuses, unless a stream has begun.
        call.problem = problem
        raise errors.InternalError(problem.detail) from None
    except Exception as error:
        # The SDK would send the message on, and it may quote what a caller sent.
        raise errors.InternalError(logged_failure(error).detail) from None


def _short(message_id: str) -> str:
    """Return a message's id if it is valid as one of Shunter's ids, and otherwise its hash."""
    fits = message_id.isprintable() and clip(message_id, ID_CHARACTERS) == message_id
    return message_id if fits else digest(message_id)
