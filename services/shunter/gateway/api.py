"""The HTTP routes. Each is one call to the reception."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from shunter.contracts.codec import Unreadable, encode, parse
from shunter.contracts.result import Result
from shunter.gateway.dependencies import AnyCaller, AtReception
from shunter.gateway.problems import Problem
from shunter.gateway.views import Pending

router = APIRouter()

Wait = Annotated[float, Query(ge=0, le=300)]


@router.post("/v1/requests")
async def submit(
    call: Request,
    caller: AnyCaller,
    reception: AtReception,
    wait: Wait = 30,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    fields = await _fields(call)
    return _answer(
        await reception.submit(caller, fields, idempotency_key=idempotency_key, wait=wait)
    )


@router.get("/v1/requests/{request_id:path}")
async def get(
    request_id: str, caller: AnyCaller, reception: AtReception, wait: Wait = 0
) -> Response:
    return _answer(await reception.get(caller, request_id, wait=wait))


@router.post("/v1/commands")
async def command(
    call: Request, caller: AnyCaller, reception: AtReception, wait: Wait = 30
) -> Response:
    return _answer(await reception.command(caller, await _fields(call), wait=wait))


async def _fields(call: Request) -> dict[str, Any]:
    try:
        return parse(await call.body())
    except Unreadable as error:
        raise Problem("malformed", error.detail) from None


def _answer(standing: Result | Pending) -> Response:
    status = 202 if isinstance(standing, Pending) else 200
    return Response(encode(standing), status, media_type="application/json")
