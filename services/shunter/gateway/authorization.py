"""This module checks what a caller may put in a request or a command.

The services trust the fields of a record on a topic, so the gateway has to check each one. A bound
caller is one whose credential sets context fields, such as one customer's id.
"""

import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

from shunter.contracts.base import check_json
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, digest, encode, validate
from shunter.contracts.command import Command
from shunter.contracts.file import TooLarge, files_from
from shunter.contracts.request import Request, read_request
from shunter.contracts.result import Wait
from shunter.contracts.signal import Signal
from shunter.contracts.takeover import SessionCommand
from shunter.gateway.callers import APPROVE, LOCAL, OPERATE, OWN_PERMISSIONS, SIGNAL, VOUCH, Caller
from shunter.gateway.problems import Problem

R = TypeVar("R", Request, Command, Signal, SessionCommand)

_FOR_ANYBODY = ("answer", "cancel")


def request_from(
    caller: Caller, fields: Mapping[str, Any], idempotency_key: str | None, catalog: Catalog
) -> tuple[Request, str]:
    """Return the request to publish, and a hash of the part that the caller chose.

    The hash leaves out what the credential adds, so that a retry with a fresh token is still
    recognised as a retry.
    """
    asked = _read(Request, fields)
    given = asked.model_fields_set
    if asked.sent_by is not None:
        raise Problem("forbidden", "sent_by comes from the credential. Leave it out.")
    sender = None if caller is LOCAL else caller.name
    caller = caller.within(asked.tenant if "tenant" in given else None)
    held = caller.permissions - OWN_PERMISSIONS
    if not held.issuperset(asked.permissions):
        raise Problem("forbidden", "permissions names one that the credential does not give.")
    if asked.retry_of is not None:
        raise Problem("forbidden", "Only Shunter sets retry_of. See POST /v1/bulk.")
    if asked.parent is not None:
        caller.require(VOUCH, "name a parent")
    if "priority" in given and asked.priority < caller.highest_priority:
        detail = f"The credential allows no priority higher than {caller.highest_priority}."
        raise Problem("forbidden", detail)
    request = asked.but(
        priority=max(asked.priority, caller.highest_priority),
        request_id=_id_for(caller, asked, idempotency_key),
        tenant=caller.tenant,
        sent_by=sender,
        permissions=sorted(set(asked.permissions) if "permissions" in given else held),
        context=_context_for(caller, asked.context, catalog),
        session_id=asked.session_id and session_of(caller, asked.session_id),
    )
    try:
        request = read_request(encode(request.light)).but(attachments=request.attachments)
    except Unreadable as error:
        raise _problem(error) from None
    content = asked.but(tenant=caller.tenant).fingerprint()
    return request, digest(content, caller.owner, "permissions" in given)


def session_of(caller: Caller, session_id: str) -> str:
    """Return the id under which a caller's session is stored.

    A bound caller's ids are hashed with its fields, so a guessed id opens nobody else's history.
    """
    return f"s-{digest(caller.owner, session_id)}" if caller.owner else session_id


def command_from(caller: Caller, fields: Mapping[str, Any]) -> Command:
    """Return the command to publish, with `by`, `permissions` and `tenant` from the credential."""
    if fields.get("by") not in (None, caller.name):
        raise Problem("forbidden", "by comes from the credential. Leave it out.")
    if fields.get("permissions"):
        raise Problem("forbidden", "permissions come from the credential. Leave them out.")
    command = _read(Command, {**fields, "by": caller.name})
    if command.attachments and command.command != "answer":
        raise Problem("invalid", "Of the commands, only answer takes attachments.")
    if command.command == "approve":
        command = command.but(permissions=sorted(caller.permissions))
    caller = caller.within(command.tenant if "tenant" in command.model_fields_set else None)
    if command.command not in _FOR_ANYBODY:
        caller.require(APPROVE, command.command)
    if command.wait_id is None and command.command == "replay":
        raise Problem("invalid", "replay needs wait_id")
    return command.but(tenant=caller.tenant)


def signal_from(caller: Caller, fields: Mapping[str, Any], idempotency_key: str | None) -> Signal:
    """Return the signal to publish, with an id, and with the credential's tenant."""
    caller.require(SIGNAL, "send a signal")
    if idempotency_key is not None and fields.get("signal_id") is not None:
        raise Problem("invalid", "Give signal_id or Idempotency-Key, not both.")
    signal = _read(Signal, fields)
    caller = caller.within(signal.tenant if "tenant" in signal.model_fields_set else None)
    made = uuid.uuid4().hex if idempotency_key is None else f"s-{digest(idempotency_key)}"
    return signal.but(tenant=caller.tenant, signal_id=signal.signal_id or made)


def session_command_from(
    caller: Caller, fields: Mapping[str, Any], idempotency_key: str | None
) -> SessionCommand:
    """Return the session command to publish, with an id, and with `by` from the credential."""
    caller.require(OPERATE, "take a session over")
    if fields.get("by") not in (None, caller.name):
        raise Problem("forbidden", "by comes from the credential. Leave it out.")
    if idempotency_key is not None and fields.get("command_id") is not None:
        raise Problem("invalid", "Give command_id or Idempotency-Key, not both.")
    command = _read(SessionCommand, {**fields, "by": caller.name})
    if command.to:
        caller.require(APPROVE, "give a session to an agent")
    caller = caller.within(command.tenant if "tenant" in command.model_fields_set else None)
    given = idempotency_key or command.command_id or uuid.uuid4().hex
    return command.but(
        tenant=caller.tenant,
        session_id=session_of(caller, command.session_id),
        command_id=digest(caller.name, given),
    )


def check_answerer(caller: Caller, request: Request, wait: Wait | None, catalog: Catalog) -> None:
    """Refuse an answer unless the caller is trusted with it, or could have sent the request itself.

    An answer steers a request, which then acts with its original permissions. A reviewer is trusted
    with any answer. An operator is too, except where a yes would allow a side effect.
    """
    if not caller.may(APPROVE) and not (caller.may(OPERATE) and wait and wait.tool is None):
        if not caller.permissions.issuperset(request.permissions):
            caller.require(APPROVE, "answer for a request that has permissions beyond its own")
        check_successor(caller, request, catalog)


def check_successor(caller: Caller, request: Request, catalog: Catalog) -> None:
    """Refuse to let the caller continue a request whose context it could not have vouched for."""
    if _vouched(caller, request.context, catalog):
        caller.require(VOUCH, "carry on a request that has fields which are `from: context`")


def _id_for(caller: Caller, asked: Request, idempotency_key: str | None) -> str:
    if idempotency_key is not None and asked.request_id is not None:
        raise Problem("invalid", "Give request_id or Idempotency-Key, not both.")
    if idempotency_key is not None:
        return f"r-{digest(caller.tenant, caller.owner, idempotency_key)}"
    if asked.request_id is None:
        return uuid.uuid4().hex
    if "/" in asked.request_id or not asked.request_id.strip("."):
        raise Problem("invalid", "request_id is part of a URL: use no slash, and not only dots.")
    return asked.request_id


def _context_for(caller: Caller, asked: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    for name, value in caller.context.items():
        if asked.get(name) not in (None, value):
            raise Problem("forbidden", f"The credential sets context.{name}. Leave it out.")
    for name in _vouched(caller, asked, catalog):
        caller.require(VOUCH, f"give context.{name}")
    return asked | dict(caller.context)


def _vouched(caller: Caller, context: dict[str, Any], catalog: Catalog) -> list[str]:
    """Return the `from: context` fields that this context gives and the credential does not."""
    only = catalog.context_fields
    return [name for name in only if context.get(name) is not None and name not in caller.context]


def _read(kind: type[R], fields: Mapping[str, Any]) -> R:
    """Validate the fields, and refuse unknown ones: a misspelt `constraints` would not apply.

    An unknown field in the budget is dropped, since a later version might trust it unchecked.
    """
    known = {spec.alias or name for name, spec in kind.model_fields.items() if not spec.exclude}
    if unknown := set(fields) - known:
        raise Problem("invalid", f"A {kind.__name__.lower()} has no field {min(unknown)[:50]}.")
    try:
        data = {name: check_json(value) for name, value in fields.items()}
        if isinstance(files := data.get("attachments"), list):
            data["attachments"] = files_from(files)  # It refuses a reference to stored bytes.
        record = validate(kind, data)
    except TooLarge as error:
        raise Problem("too_large", str(error)) from None
    except Unreadable as error:
        raise _problem(error) from None
    except ValueError as error:
        raise Problem("invalid", str(error)) from None
    return record.without_unknown()


def _problem(error: Unreadable) -> Problem:
    return Problem("too_large" if error.cause == "too_large" else "invalid", error.detail)
