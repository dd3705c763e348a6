"""This module holds the page of what a request said to models and tools."""

from fastapi import APIRouter, Request, Response

from shunter.contracts.request import DEFAULT_TENANT
from shunter.gateway.console.rendering import Console, Form, ForOperators, render

router = APIRouter(route_class=ForOperators)


@router.get("/calls")
async def recorded_calls(request: Request, console: Console, given: Form) -> Response:
    caller = request.state.caller.within(given.get("tenant", DEFAULT_TENANT))
    key = (caller.tenant, given.get("id", ""))
    await console.service.entry(caller, key[1])  # It refuses an id that is not known.
    calls = await console.ledger.recorded_calls(key)
    # A payment that was answered from its record must not look like a second payment.
    events = await console.index.events(key)
    replayed = {e.traceparent.split("-")[2] for _, e in events if e.data.get("replayed")}
    return render(
        request, "calls", tenant=key[0], request_id=key[1], calls=calls, replayed=replayed
    )
