"""This module holds the page that retries many requests: first a preview, and then its form.

The form carries a hash of the requests that were shown. They are chosen again when it comes back,
and nothing is retried unless they are the same.
"""

import asyncio
import logging
from typing import Any

from fastapi import APIRouter, Request, Response

from shunter.contracts.base import clip
from shunter.contracts.codec import digest
from shunter.core.ledger_entry import Entry
from shunter.core.rules.masking import Mask
from shunter.errors import Refused
from shunter.gateway.console.rendering import Console, Form, ForOperators, redirect, render
from shunter.gateway.console.request_search import code_of
from shunter.gateway.console.state import ConsoleState
from shunter.operations.bulk import Bulk, BulkReport, carry_out, choose

log = logging.getLogger(__name__)
router = APIRouter(route_class=ForOperators)

_STATUSES = ("failed", "rejected", "cancelled")
_FIELDS = ("status", "reason", "agent", "tenant", "since", "until", "rate")
_MOST = 500
_CHOOSING_SECONDS, _SENDING_SECONDS = 10, 30
_CHANGED = (
    "Nothing was retried, because other requests match now than those that you saw. "
    "This is the list as it now stands."
)


@router.get("/retry")
async def preview(request: Request, console: Console, given: Form) -> Response:
    if "status" not in given:  # Nothing is searched for until the form is sent.
        return _page(request, {"since": "24h"} | given)
    if given.get("sent", "").isdecimal():  # Until a router has read a retry, its request matches.
        return _page(request, given, sent=given["sent"][:9])
    try:
        bulk, report = await _choose(console, given)
    except Refused as refusal:
        return _page(request, given, 422, fault=str(refusal))
    return _page(request, given, **await _listing(console, bulk, report))


@router.post("/actions/retry")
async def retry(request: Request, console: Console, given: Form) -> Response:
    try:
        bulk, report = await _choose(console, given)
    except Refused as refusal:
        return _page(request, given, 422, fault=str(refusal))
    if given.get("seen") != _mark_of(report):
        return _page(request, given, 409, fault=_CHANGED, **await _listing(console, bulk, report))
    log.info("%r retries %d requests", request.state.caller.name, len(report.requests))
    report = await carry_out(console.bus, console.ledger, bulk, report)
    return redirect("/retry", **_selection(given), sent=str(report.sent))


def _selection(given: dict[str, str]) -> dict[str, str]:
    return {name: given[name].strip() for name in _FIELDS if name in given}


async def _choose(console: ConsoleState, given: dict[str, str]) -> tuple[Bulk, BulkReport]:
    """Choose as many as can be shown on a page, and sent while the browser waits."""
    fields: dict[str, Any] = _selection(given) | {"command": "retry", "tenant": given.get("tenant")}
    if fields.get("status") not in _STATUSES:
        raise Refused(f"status: expected one of {', '.join(_STATUSES)}")
    if "reason" in fields:
        fields["reason"] = code_of(fields["reason"])
    bulk = Bulk.of({"until": console.view.clock()} | fields).within(_SENDING_SECONDS, _MOST)
    try:
        async with asyncio.timeout(_CHOOSING_SECONDS):
            return bulk, await choose(console.bus, console.ledger, bulk)
    except TimeoutError:
        detail = f"The search took over {_CHOOSING_SECONDS} s. Narrow it, or use shunter retry."
        raise Refused(detail) from None


def _mark_of(report: BulkReport) -> str:
    return digest([[each.tenant, each.request_id] for each in report.requests])


async def _listing(console: ConsoleState, bulk: Bulk, report: BulkReport) -> dict[str, Any]:
    entries = await console.ledger.read([(c.tenant, c.request_id) for c in report.requests])

    def about(entry: Entry | None) -> tuple[str, list[str]]:
        if entry is None or entry.result is None or entry.packet.withheld:
            return "", []
        text = Mask(entry.packet, console.view.catalog).text(entry.packet.request.text)
        return clip(text, 200), [f"{e.tool} {e.status}" for e in entry.result.effects]

    # The times are fixed, so that a request which fails after the preview does not change it.
    fixed = bulk.model_dump(mode="json", include=set(_FIELDS) - {"status"}, exclude_none=True)
    return {
        "report": report,
        "rows": [(c, *about(entries.get((c.tenant, c.request_id)))) for c in report.requests],
        "confirmed": fixed | {"status": bulk.status[0], "seen": _mark_of(report)},
    }


def _page(request: Request, given: dict[str, str], status: int = 200, **values: Any) -> Response:
    values = {"fault": None, "sent": None, "report": None} | values
    return render(request, "retry", status, given=_selection(given), statuses=_STATUSES, **values)
