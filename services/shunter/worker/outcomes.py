"""From what users' code returned or raised to what the packet can carry."""

import math
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from shunter.contracts.base import clip
from shunter.contracts.codec import dumps, plain
from shunter.contracts.report import Action, Answer, Failure, Handoff
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.jobs import describe
from shunter.worker.task import Move, Unanswered


class Busy(Unavailable):
    """Another request holds a `once_per` effect. Neither the tool nor the agent is at fault."""


def action_for(returned: Any) -> tuple[Action, dict[str, Any]]:
    """The action, and the facts that came with it."""
    try:
        if isinstance(returned, Move):
            action = returned.action
            if isinstance(action, Handoff):
                action = Handoff.model_validate(plain(action.model_dump()))
            return action, plain(dict(returned.facts or {}))
        if isinstance(returned, str) and returned.strip():
            return Answer(text=plain(returned)), {}
        if isinstance(returned, dict | list | BaseModel) or is_dataclass(returned):
            output = plain(returned)
            text = output.get("answer") if isinstance(output, dict) else None
            shown = text if isinstance(text, str) and text.strip() else dumps(output).decode()
            return Answer(text=shown, output=output), {}
        found = "no text" if isinstance(returned, str) else type(returned).__name__
        detail = f"it returned {found}; expected text, a dict, a model, or a move such as task.ask"
    except (ValueError, TypeError) as error:
        detail = f"what it returned is not JSON data: {error}"
    return Failure(kind="quality", reason="invalid_output", detail=clip(detail)), {}


def failure_for(error: BaseException) -> Failure:
    while isinstance(error, BaseExceptionGroup):  # as from a TaskGroup
        error = error.exceptions[0]
    detail = describe(error)
    if type(error) in (Unavailable, Busy, BadArguments, Denied, Unanswered):
        detail = detail.partition(": ")[2]  # the failure's kind says as much as the type's name
    detail = clip(detail)
    if isinstance(error, Busy):
        return Failure(kind="runtime", reason="busy", detail=detail)
    if isinstance(error, Unavailable):
        return Failure(
            kind="runtime", reason="unavailable", detail=detail, retry_after=_delay(error)
        )
    if isinstance(error, Unanswered):
        return Failure(kind="capability", reason="unanswered", detail=detail)
    if isinstance(error, BadArguments):
        return Failure(kind="argument", reason="bad_arguments", detail=detail)
    if isinstance(error, Denied):
        return Failure(kind="denied", reason="permission_denied", detail=detail)
    reason = "timeout" if isinstance(error, TimeoutError) else "exception"
    return Failure(kind="runtime", reason=reason, detail=detail)


def _delay(error: Unavailable) -> float | None:
    """A Retry-After header is often passed on as the text that it came as."""
    try:
        seconds = float(error.retry_after or 0)
    except (TypeError, ValueError):
        return None
    return min(seconds, 1e9) if math.isfinite(seconds) and seconds > 0 else None


def tool_result(value: Any) -> Any:
    """A tool's result as JSON data, so that it is the same when answered from the record."""
    return plain(to_jsonable_python(value, fallback=str, inf_nan_mode="null"))
