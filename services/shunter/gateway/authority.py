"""What a caller may ask for. On a topic these fields are trusted, so here each one is checked."""

import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

from shunter.contracts.base import Record, check_json
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, digest, encode, validate
from shunter.contracts.command import Command
from shunter.contracts.request import Request, read_request
from shunter.gateway.callers import APPROVE, OWN_PERMISSIONS, VOUCH, Caller
from shunter.gateway.problems import Problem

R = TypeVar("R", bound=Record)

_FOR_ANYBODY = ("answer", "cancel")


def request_from(
    caller: Caller, fields: Mapping[str, Any], idempotency_key: str | None, catalog: Catalog
) -> tuple[Request, str]:
    """The request to publish, and a hash of the part that the caller chose.

    The hash leaves out what the credential adds, so that a retry with a fresh token is a retry.
    """
    asked = _read(Request, fields)
    given = asked.model_fields_set
    caller = caller.within(asked.tenant if "tenant" in given else None)
    held = caller.permissions - OWN_PERMISSIONS
    if not held.issuperset(asked.permissions):
        raise Problem("forbidden", "permissions names one that the credential does not give.")
    if asked.parent is not None:
        caller.require(VOUCH, "name a parent")
    request = asked.but(
        request_id=_id_for(caller, asked, idempotency_key),
        tenant=caller.tenant,
        permissions=sorted(set(asked.permissions) if "permissions" in given else held),
        context=_context_for(caller, asked.context, catalog),
        session_id=asked.session_id and session_of(caller, asked.session_id),
    )
    try:
        request = read_request(encode(request))
    except Unreadable as error:
        raise _problem(error) from None
    content = asked.but(tenant=caller.tenant).fingerprint()
    return request, digest(content, caller.owner, "permissions" in given)


def session_of(caller: Caller, session_id: str) -> str:
    """A bound caller's sessions are its own: a guessed id must not open another's history."""
    return f"s-{digest(caller.owner, session_id)}" if caller.owner else session_id


def command_from(caller: Caller, fields: Mapping[str, Any]) -> Command:
    if fields.get("by") not in (None, caller.name):
        raise Problem("forbidden", "by comes from the credential. Leave it out.")
    command = _read(Command, {**fields, "by": caller.name})
    caller = caller.within(command.tenant if "tenant" in command.model_fields_set else None)
    if command.command not in _FOR_ANYBODY:
        caller.require(APPROVE, command.command)
    if command.wait_id is None and command.command == "replay":
        raise Problem("invalid", "replay needs wait_id")
    return command.but(tenant=caller.tenant)


def check_answerer(caller: Caller, request: Request, catalog: Catalog) -> None:
    """An answer steers a request, so it is for a reviewer, or a caller who could have sent that."""
    if not caller.may(APPROVE):
        if not caller.permissions.issuperset(request.permissions):
            caller.require(APPROVE, "answer for a request that has permissions beyond its own")
        check_successor(caller, request, catalog)


def check_successor(caller: Caller, request: Request, catalog: Catalog) -> None:
    """Whoever carries a request on has the use of the fields that were vouched for in it."""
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
    """The fields that only a context may give, which this one does and the credential does not."""
    only = catalog.context_fields
    return [name for name in only if context.get(name) is not None and name not in caller.context]


def _read(kind: type[R], fields: Mapping[str, Any]) -> R:
    """A field that is not known is refused: a misspelt `constraints` would be a silent yes."""
    known = {spec.alias or name for name, spec in kind.model_fields.items()}
    if unknown := set(fields) - known:
        raise Problem("invalid", f"A {kind.__name__.lower()} has no field {min(unknown)[:50]}.")
    try:
        return validate(kind, {name: check_json(value) for name, value in fields.items()})
    except Unreadable as error:
        raise _problem(error) from None
    except ValueError as error:
        raise Problem("invalid", str(error)) from None


def _problem(error: Unreadable) -> Problem:
    return Problem("too_large" if error.cause == "too_large" else "invalid", error.detail)
