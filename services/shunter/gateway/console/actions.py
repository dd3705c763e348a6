"""What the console's forms do. The gateway's guard has refused any that another site sent."""

import asyncio
import re
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from shunter.bus.message import Message
from shunter.client import make_request
from shunter.contracts.codec import Unreadable, parse, validate
from shunter.contracts.command import Command
from shunter.errors import Refused
from shunter.gateway.callers import APPROVE
from shunter.gateway.console.rendering import AtDesk, ForOperators, Given, render, see
from shunter.gateway.dependencies import sign_in, sign_out
from shunter.gateway.problems import Problem
from shunter.ledger import drains

router = APIRouter(route_class=ForOperators)
door = APIRouter()

# How long an action waits, so that the page that follows can show what came of it.
_FOLLOW_SECONDS = 2


@router.post("/actions/command")
async def command(request: Request, desk: AtDesk, given: Given) -> Response:
    await desk.reception.command(request.state.caller, given, wait=_FOLLOW_SECONDS)
    return see("/request", id=given["request_id"], tenant=given.get("tenant"))


@router.post("/actions/mark")
async def mark(request: Request, desk: AtDesk, given: Given) -> Response:
    """A mark changes nothing in the ledger, so only its event shows that it was taken."""
    request.state.caller.require(APPROVE, "mark a route")
    if given.get("fault") == "intent" and given.get("intent") not in desk.host.catalog.intents:
        raise Problem("invalid", "Choose the intent that the request should have been given.")
    try:
        command = validate(Command, given | {"command": "mark", "by": request.state.caller.name})
    except Unreadable as error:
        raise Problem("invalid", error.detail) from None
    key = (command.tenant, command.request_id)
    known = len(await desk.index.events(key))
    if not await desk.host.ledger.read([key]):
        raise Problem("not_found", "The ledger no longer has that request.")
    await desk.host.bus.publish([Message.of(command)])
    with suppress(TimeoutError):
        async with asyncio.timeout(_FOLLOW_SECONDS):
            while not await desk.index.events(key, known):
                await asyncio.sleep(0.05)
    return see("/request", id=command.request_id, tenant=command.tenant)


@router.post("/actions/drain")
async def drain(request: Request, desk: AtDesk, given: Given) -> Response:
    host, by = desk.host, request.state.caller.name
    await drains.drain(host.ledger, host.catalog, given.get("agent", ""), by=by, at=host.clock())
    return see("/agents")


@router.post("/actions/restore")
async def restore(desk: AtDesk, given: Given) -> Response:
    if given.get("agent") in await drains.drained(desk.host.ledger):
        await drains.restore(desk.host.ledger, given["agent"])
    return see("/agents")


@router.post("/actions/replay")
async def replay(request: Request, desk: AtDesk, given: Given) -> Response:
    request.state.caller.require(APPROVE, "replay a record, which may be an approval")
    await desk.letters.replay(given.get("id", ""))
    return see("/dead-letters", replayed=given["id"])


@router.post("/try")
async def trial(request: Request, desk: AtDesk, given: Given) -> Response:
    """A POST, since it may call the judge, and the text does not belong in a URL."""
    fields: dict[str, Any] = {
        "intent": given.get("intent"),
        "permissions": given.get("permissions", "").replace(",", " ").split(),
    }
    try:
        fields["context"] = parse(given.get("context", "{}").encode())
        decision = await desk.preview(make_request(given.get("text", ""), fields))
    except Unreadable:
        fault = 'The context has to be a JSON object, such as {"customer_id": "c-7"}.'
    except Refused as refusal:
        fault = str(refusal)
    else:
        return render(request, "try", given=given, decision=decision, fault=None)
    return render(request, "try", 422, given=given, decision=None, fault=fault)


@door.post("/sign-in")
async def enter(request: Request, given: Given) -> Response:
    then = given.get("then", "")
    response = see(then if re.fullmatch(r"/[a-z-]*(\?[!-~]*)?", then) else "/")
    try:
        await sign_in(request, response, given.get("key", ""))
    except Problem as problem:
        return render(request, "sign_in", problem.status, then=then, fault=problem.detail)
    return response


@door.post("/sign-out")
async def leave() -> Response:
    sign_out(response := see("/"))
    return response
