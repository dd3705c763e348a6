"""A request as an A2A task. It is made from the ledger alone, so every replica shows the same."""

from collections.abc import Iterator
from typing import Any

from a2a import types
from a2a.types import Role, TaskState

from shunter.adapters.a2a.parts import data_part, exact
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.contracts.command import Command
from shunter.contracts.result import Result
from shunter.gateway import authority, views
from shunter.gateway.callers import Caller
from shunter.gateway.views import Partial, Stage
from shunter.ledger.entry import Entry
from shunter.ledger.store import Ledger
from shunter.policy.masking import HIDDEN, Mask

STATES = {
    "accepted": TaskState.TASK_STATE_SUBMITTED,
    "in_progress": TaskState.TASK_STATE_WORKING,
    "needs_input": TaskState.TASK_STATE_INPUT_REQUIRED,
    # A2A's state for a task that waits for somebody's word, given by another way than a message.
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
    """With its answer, where that was too large for the result."""
    return entry.but(result=await ledger.whole(entry.result)) if entry.result else entry


def task_of(entry: Entry, caller: Caller, catalog: Catalog) -> types.Task:
    now = views.standing(entry, caller)
    task = submitted(now.request_id, context_of(entry, caller))
    task.status.state = STATES[now.status]
    task.status.timestamp.FromDatetime(entry.branch.since)
    task.history.extend(_history(task, entry, caller, catalog))
    about: dict[str, object] = {"status": now.status, "traceId": now.trace_id}
    if isinstance(now, Result):
        task.status.message.CopyFrom(_message(task, Role.ROLE_AGENT, now.id, now.answer))
        if now.status == "completed":
            data = [] if now.output is None else [data_part(now.output)]
            parts = [types.Part(text=now.answer), *data]
            task.artifacts.add(artifact_id=now.id, name="answer", parts=parts)
        about |= {
            "reason": now.reason,
            "detail": now.detail,
            "intent": now.intent,
            "path": now.path,
            "waitIds": [wait.wait_id for wait in now.waits],
            "effects": [e.model_dump(include={"tool", "key", "status"}) for e in now.effects],
        }
    task.metadata.update({"shunter": exact({name: v for name, v in about.items() if v})})
    return task


def context_of(entry: Entry, caller: Caller) -> str:
    """A bound caller's session is kept under a hash, and its own id for it as the correlation."""
    request = entry.packet.request
    if (given := request.correlation_id) and caller.owner:
        if authority.session_of(caller, given) == request.session_id:
            return given
    return request.session_id or entry.packet.request_id


def arrival(
    task: types.Task,
) -> Iterator[types.TaskArtifactUpdateEvent | types.TaskStatusUpdateEvent]:
    """The events that bring a stream to where the task now stands."""
    ids: dict[str, Any] = {"task_id": task.id, "context_id": task.context_id}
    for artifact in task.artifacts:
        yield types.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)
    yield types.TaskStatusUpdateEvent(status=task.status, metadata=task.metadata, **ids)


def progress(
    task: types.Task, update_id: str, news: Stage | Partial
) -> types.TaskStatusUpdateEvent:
    """Nothing has checked partial output, so it is a status and never an artifact."""
    event = types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id)
    event.status.state = STATES["in_progress"]
    event.metadata.update({"shunter": news.model_dump(exclude={"text"}, exclude_none=True)})
    if isinstance(news, Partial):
        said = _message(task, Role.ROLE_AGENT, digest(task.id, update_id), news.text)
        event.status.message.CopyFrom(said)
    return event


def replies_of(entry: Entry) -> list[Command]:
    """Those to its steps' questions too."""
    commands = (c for branch in entry.branches.values() for c in branch.packet.commands)
    return [command for command in commands if command.command == "answer"]


def _history(
    task: types.Task, entry: Entry, caller: Caller, catalog: Catalog
) -> Iterator[types.Message]:
    """Masked, since whoever may read a request is not always the one who sent it."""
    packet, mask = entry.packet, Mask(entry.packet, catalog)
    first = packet.request.correlation_id if not caller.owner else None
    opening = (packet.continues or packet.request).text
    yield _message(task, Role.ROLE_USER, first or task.id, mask.text(opening))
    for ruling in (r for r in packet.rulings if r.command.command == "answer"):
        wait, command = ruling.wait, ruling.command
        field = catalog.fields.get(wait.field or "")
        reply = HIDDEN if field and field.sensitive else mask.text(command.text or "")
        yield _message(task, Role.ROLE_AGENT, wait.wait_id, mask.text(wait.question or ""))
        yield _message(task, Role.ROLE_USER, command.correlation_id or f"{wait.wait_id}-r", reply)


def _message(task: types.Task, role: Role, message_id: str, text: str) -> types.Message:
    return types.Message(
        message_id=message_id,
        task_id=task.id,
        context_id=task.context_id,
        role=role,
        parts=[types.Part(text=text)],
    )
