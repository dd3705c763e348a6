"""This module handles the console's forms. `GuardMiddleware` has refused any from another site."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response

from shunter.contracts.codec import Unreadable, loads, parse, validate
from shunter.contracts.command import Command
from shunter.core.message import Message
from shunter.errors import Refused
from shunter.gateway.callers import APPROVE
from shunter.gateway.console.rendering import (
    Console,
    Form,
    ForOperators,
    page_path,
    redirect,
    render,
)
from shunter.gateway.dependencies import sign_in, sign_out
from shunter.gateway.problems import Problem
from shunter.ledger import drained_agents
from shunter.sdk.client import make_request

router = APIRouter(route_class=ForOperators)
sign_in_router = APIRouter()

# How long an action waits, so that the page that follows can show what came of it.
_FOLLOW_SECONDS = 2


@router.post("/actions/command")
async def command(request: Request, console: Console, given: Form) -> Response:
    """Send a command. Then show the inbox again, if it came from there, or else its request."""
    inbox = page_path(given.pop("inbox", None))
    if "target" in given:
        given["agent"], _, given["intent"] = given.pop("target").partition(" ")
    caller, wait = request.state.caller, 0 if inbox else _FOLLOW_SECONDS
    now = await console.service.command(caller, _with_edits(given), wait=wait)
    if inbox:
        filters = dict(parse_qsl(inbox.partition("?")[2]))
        return redirect("/waiting", **filters | {"settled": now.request_id, "of": now.tenant})
    return redirect("/request", id=now.request_id, tenant=now.tenant)


def _with_edits(given: dict[str, str]) -> dict[str, Any]:
    """Gather the form's edits, which are named `text.NAME` or `json.NAME`, into `arguments`."""
    fields: dict[str, Any] = {}
    edits: dict[str, Any] = {}
    for key, value in given.items():
        kind, dot, name = key.partition(".")
        if not dot or kind not in ("text", "json"):
            fields[key] = value
            continue
        edits[name] = value
        if kind == "json":
            with suppress(ValueError):  # The keeper refuses a text where none belongs.
                edits[name] = loads(value.encode())
    return fields | {"arguments": edits} if edits and fields.get("command") == "approve" else fields


@router.post("/actions/mark")
async def mark(request: Request, console: Console, given: Form) -> Response:
    """Mark a route as wrong. That changes nothing in the ledger, so this waits for its event."""
    request.state.caller.require(APPROVE, "mark a route")
    if given.get("fault") == "intent" and given.get("intent") not in console.view.catalog.intents:
        raise Problem("invalid", "Choose the intent that the request should have been given.")
    try:
        command = validate(Command, given | {"command": "mark", "by": request.state.caller.name})
    except Unreadable as error:
        raise Problem("invalid", error.detail) from None
    command = command.without_unknown()
    key = (command.tenant, command.request_id)
    known = len(await console.index.events(key))
    if not await console.ledger.read([key]):
        raise Problem("not_found", "The ledger no longer has that request.")
    await console.bus.publish([Message.of(command)])
    with suppress(TimeoutError):
        async with asyncio.timeout(_FOLLOW_SECONDS):
            while not await console.index.events(key, known):
                await asyncio.sleep(0.05)
    return redirect("/request", id=command.request_id, tenant=command.tenant)


@router.post("/actions/drain")
async def drain(request: Request, console: Console, given: Form) -> Response:
    view, by = console.view, request.state.caller.name
    await drained_agents.drain(
        console.ledger, view.catalog, given.get("agent", ""), by=by, at=view.clock()
    )
    return redirect("/agents")


@router.post("/actions/restore")
async def restore(console: Console, given: Form) -> Response:
    if given.get("agent") in await drained_agents.drained(console.ledger):
        await drained_agents.restore(console.ledger, given["agent"])
    return redirect("/agents")


@router.post("/actions/replay")
async def replay(request: Request, console: Console, given: Form) -> Response:
    request.state.caller.require(APPROVE, "replay a record, which may be an approval")
    await console.dead_letters.replay(given.get("id", ""), by=request.state.caller.name)
    return redirect("/dead-letters", replayed=given["id"])


@router.post("/try")
async def trial(request: Request, console: Console, given: Form) -> Response:
    """Preview a route. It is a POST, since it may call the judge and its text is private."""
    fields: dict[str, Any] = {
        "intent": given.get("intent"),
        "permissions": given.get("permissions", "").replace(",", " ").split(),
    }
    try:
        fields["context"] = parse(given.get("context", "{}").encode())
        decision = await console.preview(make_request(given.get("text", ""), fields))
    except Unreadable:
        fault = 'The context has to be a JSON object, such as {"customer_id": "c-7"}.'
    except Refused as refusal:
        fault = str(refusal)
    else:
        return render(request, "try", given=given, decision=decision, fault=None)
    return render(request, "try", 422, given=given, decision=None, fault=fault)


@sign_in_router.post("/sign-in")
async def enter(request: Request, given: Form) -> Response:
    then = given.get("then", "")
    response = redirect(page_path(then) or "/")
    try:
        await sign_in(request, response, given.get("key", ""))
    except Problem as problem:
        return render(request, "sign_in", problem.status, then=then, fault=problem.detail)
    return response


@sign_in_router.post("/sign-out")
async def leave(request: Request) -> Response:
    try:
        await sign_out(request, response := redirect("/"))
    except Problem as problem:
        return render(request, "problem", problem.status, problem=problem)
    return response
