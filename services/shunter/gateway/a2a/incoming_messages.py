"""This module turns a caller's A2A message into a request's fields or a reply. It does no I/O."""

from fnmatch import fnmatch
from typing import Any

from a2a import types
from a2a.utils.errors import (
    ContentTypeNotSupportedError,
    InvalidParamsError,
    PushNotificationNotSupportedError,
)
from a2a.utils.task import validate_history_length

from shunter.adapters.a2a.parts import JSON, TEXT, data_in, files_in, text_in, values_in
from shunter.contracts.codec import dumps
from shunter.contracts.file import ONLY_FILES, File, files_from, is_among, media_type_of

_PASSED_ON = ("language", "constraints", "priority")


def check(params: types.SendMessageRequest, media_types: list[str]) -> None:
    """Refuse a message that cannot be served. `media_types` are those of the files it may have."""
    message, configuration = params.message, params.configuration
    validate_history_length(configuration)
    if configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    if message.role != types.Role.ROLE_USER:
        raise InvalidParamsError("A message to an agent has the role of the user.")
    for part in message.parts:
        content, kind = part.WhichOneof("content"), _essence(part.media_type)
        if content is None:
            raise InvalidParamsError("Each part needs text, data or a file.")
        if content in ("raw", "url"):
            [file] = files_in([part])
            is_taken = is_among(kind or media_type_of(file["name"]), media_types)
        else:
            is_taken = kind in ("", JSON) or kind.startswith("text/")
        if not is_taken:
            files = f"files of the types {', '.join(media_types)}" if media_types else "no files"
            raise ContentTypeNotSupportedError(f"This agent takes text and JSON data, and {files}.")
    taken = [_essence(mode) for mode in configuration.accepted_output_modes]
    if taken and not any(m.startswith("text") or fnmatch(JSON, m) for m in taken):
        raise ContentTypeNotSupportedError(f"This agent answers in {TEXT} and {JSON}.")


def fields_of(message: types.Message) -> dict[str, Any]:
    """Return a request's fields. Text parts give its text, and data parts its context."""
    context: dict[str, Any] = {}
    for data in _data(message):
        if not isinstance(data, dict):
            raise InvalidParamsError("A data part is the request's context: give an object.")
        context |= data
    text = text_in(message.parts) or context.pop("text", None)
    if (files := attachments_in(message)) and not str(text or "").strip():
        text = ONLY_FILES
    if not isinstance(text, str) or not text.strip():
        raise InvalidParamsError("Say what is wanted in a text part.")
    try:
        about = values_in(message.metadata).get("shunter", {})
        [intent, *_] = about.get("skills", []) + [None]  # noqa: RUF005 (only a list will do)
    except (AttributeError, TypeError, ValueError):
        raise InvalidParamsError('metadata.shunter is an object: {"skills": ["ID"]}.') from None
    fields = {name: about.get(name) for name in _PASSED_ON}
    fields |= {"attachments": files} if files else {}
    return fields | {"text": text, "context": context, "intent": intent}


def reply_in(message: types.Message) -> str:
    text = text_in(message.parts) or "\n".join(
        data if isinstance(data, str) else dumps(data).decode() for data in _data(message)
    )
    return ONLY_FILES if files_in(message.parts) and not text.strip() else text


def attachments_in(message: types.Message) -> list[File]:
    try:
        return files_from(files_in(message.parts))
    except ValueError as error:
        raise InvalidParamsError(str(error)) from None


def _data(message: types.Message) -> list[Any]:
    try:
        return data_in(message.parts)
    except ValueError:
        raise InvalidParamsError("A data part holds a number that JSON does not have.") from None


def _essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()
