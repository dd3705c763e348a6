"""The HTTP routes. Each is one call to the reception."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from shunter.contracts import limits
from shunter.contracts.codec import Unreadable, dumps, encode, parse
from shunter.contracts.result import Result
from shunter.gateway import openapi
from shunter.gateway.callers import Caller
from shunter.gateway.dependencies import AnyCaller, AtReception
from shunter.gateway.following import UPDATE_ID, Follower
from shunter.gateway.problems import Problem
from shunter.gateway.views import Pending

_JSON = "application/json"

router = APIRouter(prefix="/v1", responses=openapi.PROBLEMS)

Wait = Annotated[
    float,
    Query(ge=0, le=300, description="Seconds to wait until it ends or waits for a person."),
]
Traceparent = Annotated[str | None, Header(description="W3C Trace Context, to continue a trace.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=limits.ID_CHARACTERS,
        description="Makes the call safe to repeat. With other content, the answer is 409.",
    ),
]
LastEventId = Annotated[
    str | None, Header(pattern=UPDATE_ID, description="Resume after this event, on any replica.")
]


def mount(app: FastAPI) -> None:
    app.include_router(router)

    @app.get("/openapi.json", include_in_schema=False)
    async def document(caller: AnyCaller) -> Response:
        return Response(dumps(openapi.document(app)), media_type=_JSON)


async def _in_tenant(
    caller: AnyCaller,
    tenant: Annotated[str | None, Query(description="For an operator: another tenant.")] = None,
) -> Caller:
    return caller.within(tenant)


Reader = Annotated[Caller, Depends(_in_tenant)]


@router.post(
    "/requests",
    responses=openapi.STANDING,
    openapi_extra=openapi.body("Request", text="Where is order O1001?", request_id="r-1"),
)
async def submit(
    call: Request,
    caller: AnyCaller,
    reception: AtReception,
    wait: Wait = 30,
    idempotency_key: IdempotencyKey = None,
    traceparent: Traceparent = None,
) -> Response:
    """Send a request. Its tenant and permissions are the credential's."""
    return _answer(
        await reception.submit(
            caller,
            await _fields(call),
            idempotency_key=idempotency_key,
            traceparent=traceparent,
            tracestate=call.headers.get("tracestate"),
            wait=wait,
        )
    )


async def _can_follow(
    request_id: str, caller: Reader, reception: AtReception, last_event_id: LastEventId = None
) -> str | None:
    """Refuse now, since a stream that has begun has no status left to give."""
    with reception.throttle.holding(caller):
        standing = await reception.get(caller, request_id)
    if standing.final and Follower(last_event_id).has_had(standing):
        raise HTTPException(204)  # the one answer after which a browser stops reconnecting
    return last_event_id


@router.get(
    "/requests/{request_id:path}/events",
    response_class=EventSourceResponse,
    responses=openapi.STREAM,
)
async def follow(
    request_id: str,
    caller: Reader,
    reception: AtReception,
    after: Annotated[str | None, Depends(_can_follow)],
) -> AsyncIterator[ServerSentEvent]:
    """Follow a request by server-sent events, to its final result."""
    with suppress(Problem):  # the client comes back, and is then told what is wrong
        async with aclosing(reception.follow(caller, request_id, after)) as updates:
            async for update in updates:
                name = type(update.news).__name__.lower()
                yield ServerSentEvent(
                    id=update.id, event=name, raw_data=encode(update.news).decode()
                )


@router.get("/requests/{request_id:path}", responses=openapi.STANDING)
async def get(request_id: str, caller: Reader, reception: AtReception, wait: Wait = 0) -> Response:
    """How a request stands."""
    return _answer(await reception.get(caller, request_id, wait=wait))


@router.get("/waiting", responses=openapi.RESULTS)
async def waiting(
    caller: Reader, reception: AtReception, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> Response:
    """The requests that wait for a person, the oldest first."""
    results = (await reception.waiting(caller))[:limit]
    return Response(dumps([result.model_dump() for result in results]), media_type=_JSON)


@router.post(
    "/commands",
    responses=openapi.STANDING,
    openapi_extra=openapi.body("Command", command="cancel", request_id="r-1"),
)
async def command(
    call: Request,
    caller: AnyCaller,
    reception: AtReception,
    wait: Wait = 30,
    traceparent: Traceparent = None,
) -> Response:
    """Answer, approve, cancel or give another command. Any 2xx means that it took effect."""
    fields = await _fields(call)
    return _answer(await reception.command(caller, fields, traceparent=traceparent, wait=wait))


async def _fields(call: Request) -> dict[str, Any]:
    """Read as the router would read a record, which FastAPI's own parser does not."""
    # Another site's form can post any type but this one.
    if call.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
        raise Problem("not_json", f"Send JSON, with the header `Content-Type: {_JSON}`.")
    try:
        return parse(await call.body())
    except Unreadable as error:
        raise Problem("malformed", error.detail) from None


def _answer(standing: Result | Pending) -> Response:
    status = 202 if isinstance(standing, Pending) else 200
    return Response(encode(standing), status, media_type=_JSON)
