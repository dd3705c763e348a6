"""This module puts the A2A SDK's routes behind the gateway's authentication.

The JSON-RPC binding and the REST binding are both under `/a2a`.
"""

import json
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from email.utils import formatdate
from typing import Any

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message

from shunter.contracts.broken_unicode import Repaired
from shunter.contracts.codec import SURROGATE_ESCAPE, digest, loads
from shunter.gateway.a2a.card import card_of
from shunter.gateway.a2a.handler import Handler
from shunter.gateway.a2a.tasks import BASE_URL
from shunter.gateway.dependencies import identify
from shunter.gateway.service import GatewayService

Endpoint = Callable[[Request], Awaitable[Response]]

_PATH = "/a2a"
_IDS = {"id", "messageId", "contextId", "taskId", "message_id", "context_id", "task_id"}


def routes(service: GatewayService) -> list[Route]:
    # The SDK logs what it could not parse, with the caller's values in it.
    for name in ("a2a.server.routes", "a2a.compat", "a2a.utils"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    handler, builder = Handler(service), _Contexts()
    [rpc] = create_jsonrpc_routes(handler, _PATH, builder, enable_v0_3_compat=True)
    rest = create_rest_routes(handler, builder, enable_v0_3_compat=True, path_prefix=_PATH)
    endpoints: list[tuple[str, Endpoint, Collection[str] | None]] = [
        (AGENT_CARD_WELL_KNOWN_PATH, _Card().serve, ["GET"]),
        # A client that takes the card's URL for a base adds the slash.
        *((path, _guarded(_only_json(rpc.endpoint)), ["POST"]) for path in (_PATH, f"{_PATH}/")),
        # The SDK's mount at /{tenant} is left out, because the tenant comes from the credential.
        *((r.path, _guarded(r.endpoint), r.methods) for r in rest if isinstance(r, Route)),
    ]
    return [Route(p, e, methods=m, include_in_schema=False) for p, e, m in endpoints]


class _Contexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state["call"] = request.state
        if version := request.query_params.get("A2A-Version"):
            context.state["headers"].setdefault("a2a-version", version)
        return context


def _guarded(endpoint: Endpoint) -> Endpoint:
    async def guarded(request: Request) -> Response:
        request.state.caller, request.state.problem = await identify(request), None
        BASE_URL.set(_base_url(request))  # The call has a context of its own, as has its stream.
        response = await endpoint(await _with_text_repaired(request))
        if request.state.problem is not None:
            raise request.state.problem
        # A2A 1.0.0 prescribes plain JSON, and 1.0.1 a type of its own for callers that know it.
        named = f"{request.headers.get('accept')} {request.headers.get('content-type')}"
        if response.media_type == A2A_JSON_MEDIA_TYPE and A2A_JSON_MEDIA_TYPE not in named:
            response.headers["content-type"] = "application/json"
        return response

    return guarded


async def _with_text_repaired(request: Request) -> Request:
    """Replace lone surrogates, which the SDK refuses. One in an id is left to be refused."""
    body = await request.body()
    with suppress(ValueError):  # The SDK says what is wrong with it.
        if SURROGATE_ESCAPE.search(body) and not _has_repaired_id(data := loads(body)):
            body = json.dumps(data).encode()
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return Request(request.scope, receive)


def _has_repaired_id(data: Any) -> bool:
    return isinstance(data, dict) and any(
        isinstance(value, Repaired) if name in _IDS else _has_repaired_id(value)
        for name, value in data.items()
        if name != "metadata"
    )


def _only_json(endpoint: Endpoint) -> Endpoint:
    async def only_json(request: Request) -> Response:
        kind = request.headers.get("content-type", "json").partition(";")[0]
        if kind.strip().lower().endswith("json"):
            return await endpoint(request)
        error = ContentTypeNotSupportedError("Send Content-Type: application/json.")
        return JSONResponse(build_error_response(None, error))

    return only_json


def _base_url(request: Request) -> str:
    base = request.base_url
    if request.headers.get("x-forwarded-proto") == "https":
        base = base.replace(scheme="https")
    return str(base).rstrip("/")


class _Card:
    """This serves the card, and remembers when it first served that of the catalog in force."""

    def __init__(self) -> None:
        self._catalog, self._modified = "", 0

    async def serve(self, request: Request) -> Response:
        state, given = request.app.state, request.headers
        catalog, guarded = state.service.view.catalog, state.authenticator is not None
        if catalog.version != self._catalog:
            self._catalog, self._modified = (
                catalog.version,
                max(int(time.time()), self._modified + 1),
            )
        whole = card_of(catalog, _base_url(request) + _PATH, guarded=guarded)
        # A client of 0.3 names no version, and cannot read a card that lacks the fields of 0.3.
        version = given.get("a2a-version") or request.query_params.get("A2A-Version", "")
        card = MessageToDict(whole) if version.startswith("1") else agent_card_to_dict(whole)
        headers = {
            "etag": f'"{digest(card)}"',
            "last-modified": formatdate(self._modified, usegmt=True),
            "cache-control": "max-age=60",
            "vary": "A2A-Version",
        }
        if "if-none-match" in given:
            is_known = headers["etag"] in given["if-none-match"]
        else:  # Replicas give different times, so only this one's own proves anything.
            is_known = given.get("if-modified-since") == headers["last-modified"]
        return Response(None, 304, headers) if is_known else JSONResponse(card, headers=headers)
