"""This module holds the inbox: the page of what waits for people, and its action on many waits."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from shunter.contracts.base import Id
from shunter.contracts.result import Result, Wait
from shunter.core.ledger_entry import Entry
from shunter.gateway import views
from shunter.gateway.callers import APPROVE, Caller
from shunter.gateway.console import case_file
from shunter.gateway.console.rendering import Console, Form, ForOperators, render
from shunter.gateway.console.state import ConsoleState
from shunter.gateway.problems import Problem
from shunter.ledger.index.search import Search, page_token
from shunter.ledger.index.summary import WAITS, Summary

router = APIRouter(route_class=ForOperators)

_CARDS = 20
_SCANNED = 500  # The index knows no tools or approvers, so such a filter reads this many at most.
_BATCH = 100
_PICKED = 200
_AT_ONCE = 20
_FILTERS = ("status", "tenant", "agent", "intent", "tool", "only")
_PICK = TypeAdapter(tuple[Id, Id, Id])
_SETTLED_BY = {"approve": ("approval",), "deny": ("approval", "question", "review")}


class _Found(NamedTuple):
    summary: Summary
    entry: Entry
    result: Result


@router.get("/waiting")
async def waiting(request: Request, console: Console, given: Form) -> Response:
    caller, ctx = request.state.caller, console.view.ctx("gateway")
    filters = {name: given[name].strip() for name in _FILTERS if name in given}
    tenant, only = filters.get("tenant"), filters.get("only")

    def is_wanted(wait: Wait, entry: Entry) -> bool:
        if not wait.needs_person or filters.get("tool") not in (None, wait.tool):
            return False
        if only == "mine":
            return not case_file.obstacle_for(caller, wait, case_file.packet_of(entry, wait), ctx)
        return only != "escalated" or bool(wait.needs and wait.needs.escalated)

    search = Search(
        tenant=tenant,
        agent=filters.get("agent"),
        intent=filters.get("intent"),
        statuses=[filters["status"]] if filters.get("status") in WAITS else WAITS,
    )
    found, after = await _scan(console, caller, search, given.get("after"), is_wanted)
    cases = [
        (summary, await case_file.open_case(entry, result, caller, console.ledger, ctx))
        for summary, entry, result in found
    ]
    counts = {
        kind: await console.index.count(Search(tenant=tenant, statuses=[kind])) for kind in WAITS
    }
    settled = None
    if "settled" in given:
        of = caller.within(given.get("of"))
        entry = await console.service.entry(of, given["settled"])
        settled = entry and views.current_status(entry, of)
    return render(
        request,
        "waiting",
        cases=cases,
        after=given.get("after"),
        next=after,
        counts=counts,
        filters=filters,
        settled=settled,
    )


async def _scan(
    console: ConsoleState,
    caller: Caller,
    search: Search,
    after: str | None,
    is_wanted: Callable[[Wait, Entry], bool],
) -> tuple[list[_Found], str | None]:
    """Return a page of requests that have a wanted wait, and the token of the next page."""
    found: list[_Found] = []
    for limit in (_CARDS, *[_BATCH] * (_SCANNED // _BATCH)):
        page = await console.index.search(search, limit=limit, after=after, oldest_first=True)
        entries = await console.ledger.read([(s.tenant, s.request_id) for s in page.requests])
        for summary in page.requests:
            entry = entries.get((summary.tenant, summary.request_id))
            result = views.current_status(entry, caller) if entry else None
            if entry and isinstance(result, Result):
                if any(is_wanted(wait, entry) for wait in result.waits):
                    found.append(_Found(summary, entry, result))
            if len(found) == _CARDS and summary is not page.requests[-1]:
                return found, page_token(summary.latest, summary.request_id, summary.tenant)
        if (after := page.next) is None or len(found) == _CARDS:
            break
    return found, after


class _Pick(NamedTuple):
    """A pick is one wait that a person has ticked."""

    tenant: str
    request_id: str
    wait_id: str
    wait: Wait | None = None
    text: str = ""
    has_effects: bool = False
    obstacle: str = ""
    """Why the command is not, or was not, applied to it."""


@router.post("/actions/many")
async def many(request: Request, console: Console, given: Form) -> Response:
    """Show what a command would do to the ticked waits or, once that is confirmed, send it.

    Each command names its wait. A call that has changed since it was shown has another wait, so it
    is never approved unseen.
    """
    caller, verb = request.state.caller, given.get("command", "")
    caller.require(APPROVE, "decide this")
    if verb not in _SETTLED_BY:
        raise Problem("invalid", "Several waits at once can only be approved or denied.")
    picks = [await _checked(pick, verb, caller, console) for pick in _picks(given)]
    if "confirmed" in given:
        room = asyncio.Semaphore(_AT_ONCE)

        async def send(pick: _Pick) -> _Pick:
            named = {name: getattr(pick, name) for name in ("tenant", "request_id", "wait_id")}
            fields = named | {"command": verb, "text": given.get("text")}
            try:
                async with room:
                    if not pick.obstacle:
                        await console.service.command(caller, fields)
            except Problem as problem:
                return pick._replace(obstacle=problem.detail)
            return pick

        picks = await asyncio.gather(*map(send, picks))
    return render(request, "many", verb=verb, picks=picks, given=given)


def _picks(given: dict[str, str]) -> list[_Pick]:
    ticked = {value: None for name, value in given.items() if name.startswith("pick.")}
    if not 0 < len(ticked) <= _PICKED:
        raise Problem("invalid", f"Tick from 1 to {_PICKED} waits first.")
    try:
        return [_Pick(*_PICK.validate_json(value)) for value in ticked]
    except ValueError:
        raise Problem("invalid", "A pick must be a tenant, a request's id and a wait's.") from None


async def _checked(pick: _Pick, verb: str, caller: Caller, console: ConsoleState) -> _Pick:
    try:
        entry = await console.service.entry(caller.within(pick.tenant), pick.request_id)
    except Problem as problem:
        if problem.code == "unavailable":
            raise
        return pick._replace(obstacle=problem.detail)
    result = views.current_status(entry, caller) if entry else None
    waits = result.waits if isinstance(result, Result) else []
    wait = next((wait for wait in waits if wait.wait_id == pick.wait_id), None)
    if entry is None or wait is None:
        return pick._replace(obstacle="That wait is over, or its call has changed.")
    ctx, obstacle = console.view.ctx("gateway"), ""
    if wait.kind not in _SETTLED_BY[verb] or wait.undo:
        obstacle = f"It is a {wait.kind}, which has to be settled by itself."
    elif verb == "approve":
        obstacle = case_file.obstacle_for(caller, wait, case_file.packet_of(entry, wait), ctx)
    text = case_file.text_of(entry, ctx)
    return pick._replace(wait=wait, text=text, has_effects=bool(entry.effects), obstacle=obstacle)
