"""This module shows a request as an A2A task. It uses only the ledger, so every replica agrees."""

from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from a2a import types
from a2a.types import Role, TaskState

from shunter.adapters.a2a.parts import data_part, file_part, large_numbers_as_text
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest, dumps
from shunter.contracts.command import Command
from shunter.contracts.file import File
from shunter.contracts.limits import MESSAGE_FILE_BYTES
from shunter.contracts.result import Result
from shunter.core.ledger_entry import Entry
from shunter.core.rules.masking import HIDDEN, Mask
from shunter.gateway import authorization, downloads, views
from shunter.gateway.callers import Caller
from shunter.gateway.views import Partial, Stage
from shunter.ledger.files import FileMissing
from shunter.ledger.store import Ledger

BASE_URL: ContextVar[str] = ContextVar("shunter_base_url", default="")
"""The address at which the current caller reached the gateway."""

STATES = {
    "accepted": TaskState.TASK_STATE_SUBMITTED,
    "in_progress": TaskState.TASK_STATE_WORKING,
    "pending": TaskState.TASK_STATE_WORKING,
    "needs_input": TaskState.TASK_STATE_INPUT_REQUIRED,
    # This is A2A's state for a task that waits for a decision which does not arrive as a message.
    "needs_approval": TaskState.TASK_STATE_AUTH_REQUIRED,
    "needs_review": TaskState.TASK_STATE_AUTH_REQUIRED,
    "completed": TaskState.TASK_STATE_COMPLETED,
    "rejected": TaskState.TASK_STATE_REJECTED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}


def submitted(task_id: str, context_id: str = "") -> types.Task:
    status = types.TaskStatus(state=STATES["accepted"])
    return types.Task(id=task_id, context_id=context_id, status=status)


async def whole(entry: Entry, ledger: Ledger) -> Entry:
    """Return the entry with its whole answer, if that was too large for the result."""
    return entry.but(result=await ledger.whole(entry.result)) if entry.result else entry


async def with_bytes(entry: Entry, ledger: Ledger) -> Entry:
    """Return the entry with the bytes of its answer's files. A task shows the others by URL."""
    if (result := entry.result) and result.files:
        if sum(file.size or 0 for file in result.files) <= MESSAGE_FILE_BYTES:
            with suppress(FileMissing):
                files = await ledger.files.with_data(entry.packet.key, result.files)
                return entry.but(result=result.but(files=files))
    return entry


def task_of(entry: Entry, caller: Caller, catalog: Catalog) -> types.Task:
    now = views.current_status(entry, caller)
    task = submitted(now.request_id, context_of(entry, caller))
    task.status.state = STATES[now.status]
    task.status.timestamp.FromDatetime(entry.branch.since)
    task.history.extend(_history(task, entry, caller, catalog))
    about: dict[str, object] = {"status": now.status, "traceId": now.trace_id}
    if isinstance(now, Result):
        task.status.message.CopyFrom(_message(task, Role.ROLE_AGENT, now.id, now.answer))
        for number, file in enumerate(now.files, 1):
            parts = [_file_part(file, entry)]
            task.artifacts.add(artifact_id=f"{now.id}-{number}", name=file.name, parts=parts)
        if now.status == "completed":
            task.artifacts.add(artifact_id=now.id, name="answer", parts=_answer_parts(now))
        about |= {
            "reason": now.reason,
            "detail": now.detail,
            "retryAfter": now.retry_after,
            "intent": now.intent,
            "path": now.path,
            "waitIds": [wait.wait_id for wait in now.waits],
            "effects": [e.model_dump(include={"tool", "key", "status"}) for e in now.effects],
        }
    known = {name: value for name, value in about.items() if value}
    task.metadata.update({"shunter": large_numbers_as_text(known)})
    return task


def _answer_parts(result: Result) -> list[types.Part]:
    """Put the data first if the text only spells it out. A caller may still look for the text."""
    text = types.Part(text=result.answer)
    if result.output is None:
        return [text]
    data = data_part(result.output)
    return [data, text] if result.answer == dumps(result.output).decode() else [text, data]


def _file_part(file: File, entry: Entry) -> types.Part:
    if file.stored and file.data is None:
        file = file.but(url=BASE_URL.get() + downloads.path_of(entry.packet.key, file))
    return file_part(file)


def context_of(entry: Entry, caller: Caller) -> str:
    """Return the context id that the caller knows a request's session by.

    A bound caller's session is stored under a hash, with its own id for it as the correlation id.
    """
    request = entry.packet.request
    if (given := request.correlation_id) and caller.owner:
        if authorization.session_of(caller, given) == request.session_id:
            return given
    return request.session_id or entry.packet.request_id


def current_state_events(
    task: types.Task,
) -> Iterator[types.TaskArtifactUpdateEvent | types.TaskStatusUpdateEvent]:
    """Yield the events that bring a stream up to the task's current state."""
    ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
    for artifact in task.artifacts:
        yield types.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
    yield types.TaskStatusUpdateEvent(status=task.status, metadata=task.metadata, **ids)


def progress(
    task: types.Task, update_id: str, news: Stage | Partial
) -> types.TaskStatusUpdateEvent:
    """Return an update as a status event. Partial output is not validated, so it is no artifact."""
    event = types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id)
    event.status.state = STATES["in_progress"]
    event.metadata.update({"shunter": news.model_dump(exclude={"text"}, exclude_none=True)})
    if isinstance(news, Partial):
        said = _message(task, Role.ROLE_AGENT, digest(task.id, update_id), news.text)
        event.status.message.CopyFrom(said)
    return event


def replies_of(entry: Entry) -> list[Command]:
    """Return the caller's replies to the questions of a request and of its steps."""
    commands = (c for branch in entry.branches.values() for c in branch.packet.commands)
    return [command for command in commands if command.command == "answer"]


def _history(
    task: types.Task, entry: Entry, caller: Caller, catalog: Catalog
) -> Iterator[types.Message]:
    """Yield the conversation, masked, because whoever reads a request may not have sent it."""
    packet, mask = entry.packet, Mask(entry.packet, catalog)
    first = packet.request.correlation_id if not caller.owner else None
    opening = (packet.continues or packet.request).text
    replied = [file for command in replies_of(entry) for file in command.attachments]

    def said(message_id: str, text: str, files: list[File]) -> types.Message:
        message = _message(task, Role.ROLE_USER, message_id, text)
        message.parts.extend(_file_part(f.but(name=mask.text(f.name)), entry) for f in files)
        return message

    files = [file for file in packet.attachments if file not in replied]
    yield said(first or task.id, mask.text(opening), files)
    for ruling in (r for r in packet.rulings if r.command.command == "answer"):
        wait, command = ruling.wait, ruling.command
        field = catalog.fields.get(wait.field or "")
        reply = HIDDEN if field and field.sensitive else mask.text(command.text or "")
        yield _message(task, Role.ROLE_AGENT, wait.wait_id, mask.text(wait.question or ""))
        files = [file for file in command.attachments if file in packet.attachments]
        yield said(command.correlation_id or f"{wait.wait_id}-r", reply, files)
    for each in entry.result.messages if entry.result else ():
        yield _message(task, Role.ROLE_AGENT, digest(each.request_id, each.sequence), each.text)


def _message(task: types.Task, role: Role, message_id: str, text: str) -> types.Message:
    ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
    return types.Message(message_id=message_id, role=role, parts=[types.Part(text=text)], **ids)
