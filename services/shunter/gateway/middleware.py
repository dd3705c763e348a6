"""This module holds the checks that every call passes before a route, and writes refusals."""

import asyncio
import logging
import math
import re
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shunter.contracts import limits
from shunter.contracts.codec import encode
from shunter.gateway.problems import Problem, ProblemDetails
from shunter.gateway.settings import is_loopback

log = logging.getLogger(__name__)

PROBLEM_JSON = "application/problem+json"
BODY_BYTES = limits.REQUEST_BYTES
_BODY_SECONDS = 30
_LARGE_BODY_SECONDS = 300
_TAKE_FILES = re.compile(r"/v1/(requests|commands)|/a2a/?|/a2a(/v1)?/message:(send|stream)")
_TAKE_FORMS = re.compile(r"/try|/actions/[a-z/-]+")
_ONLY_READ = ("GET", "HEAD", "OPTIONS")
_UNLESS_SET = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}


def response_for(problem: Problem) -> Response:
    headers = {"www-authenticate": "Bearer"} if problem.code == "unauthenticated" else {}
    if problem.retry_after is not None:
        headers["retry-after"] = str(math.ceil(problem.retry_after))
    status, code, title = problem.status, problem.code, HTTPStatus(problem.status).phrase
    details = ProblemDetails(title=title, status=status, code=code, detail=problem.detail)
    return Response(encode(details), status, headers, PROBLEM_JSON)


def logged_failure(error: Exception) -> Problem:
    """Log an unexpected error, and return the `Problem` to answer with.

    The log says where it was raised, but leaves out its message, which may quote the caller.
    """
    place = "".join(traceback.format_tb(error.__traceback__)[-5:]).rstrip()
    log.error("The gateway raised %s\n%s", type(error).__name__, place)
    return Problem("internal", "The gateway failed. Its log says where.")


class GuardMiddleware:
    """Checks a call's origin and the size of its body, and adds safe headers to the response."""

    def __init__(self, app: ASGIApp, *, only_local: bool) -> None:
        """`only_local` is for a gateway without authentication, which answers only as localhost."""
        self._app = app
        self._only_local = only_local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, is_read, unread = False, True, list[Message]()
        room = AsyncExitStack()  # A route holds its body in memory until the call ends.

        async def make_room(size: int) -> None:
            limiter = scope["app"].state.service.rate_limiter
            await room.enter_async_context(limiter.uploading(scope["state"]["caller"], size))

        async def send_on(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                for name, value in _UNLESS_SET.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        async def receive_again() -> Message:
            nonlocal is_read
            if not is_read:
                is_read = True
                return await _whole_body(headers, receive, limit, _LARGE_BODY_SECONDS, make_room)
            return unread.pop() if unread else await receive()

        try:
            headers = Headers(scope=scope)
            self._check_origin(scope["method"], headers)
            # A body that may be large is read only when its route asks, having checked the caller.
            limit = _limit_for(scope)
            if is_read := limit == BODY_BYTES:
                unread.append(await _whole_body(headers, receive, BODY_BYTES, _BODY_SECONDS))
            async with room:
                await self._app(scope, receive_again, send_on)
            return
        except Problem as refusal:
            problem = refusal
        except Exception as error:
            problem = logged_failure(error)
        if not started:
            await response_for(problem)(scope, receive, send_on)

    def _check_origin(self, method: str, headers: Headers) -> None:
        host = headers.get("host", "")
        # This stops DNS rebinding: a page can point its own host name at 127.0.0.1, and then counts
        # as the same origin.
        if self._only_local and not is_loopback(_hostname(host)):
            detail = "Without authentication, the gateway answers only as localhost or 127.0.0.1."
            raise Problem("wrong_host", detail)
        if method in _ONLY_READ:
            return
        if (site := headers.get("sec-fetch-site")) is not None:
            foreign = site not in ("same-origin", "none")
        else:
            foreign = "origin" in headers and headers["origin"].partition("://")[2] != host
        if foreign:
            raise Problem("cross_site", "A page of another site may not act on this gateway.")


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _limit_for(scope: Scope) -> int:
    """Return how many bytes a call's body may have."""
    if scope["method"] == "POST" and _TAKE_FORMS.fullmatch(scope["path"]):
        return limits.FORM_BYTES
    if scope["method"] == "POST" and _TAKE_FILES.fullmatch(scope["path"]):
        # A deployment whose catalog takes no attachments has no use for a large body.
        if scope["app"].state.service.view.catalog.media_types:
            return limits.WITH_FILES_BYTES
    return BODY_BYTES


def too_large(limit: int) -> Problem:
    detail = f"A body may have {limit:,} bytes. Send less."
    if limit == BODY_BYTES:
        detail += (
            " Only attachments may pass that, if the catalog lists a media type that it takes."
        )
    return Problem("too_large", detail)


async def _whole_body(
    headers: Headers,
    receive: Receive,
    limit: int,
    seconds: float,
    make_room: Callable[[int], Awaitable[None]] | None = None,
) -> Message:
    """Read the whole body into one message. One that declares too large a size is not read at all.

    Once the body is known to be large, `make_room` is awaited with the most that it may come to.
    """
    declared, body = int(headers.get("content-length", 0)), bytearray()
    try:
        async with asyncio.timeout(seconds):
            while (size := max(declared, len(body))) <= limit:
                if make_room and size > BODY_BYTES:
                    await make_room(limit if "transfer-encoding" in headers else size)
                    make_room = None
                message = await receive()
                if message["type"] != "http.request":
                    raise Problem("malformed", "The connection closed in the middle of the body.")
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= limit:
                    return {"type": "http.request", "body": bytes(body)}
    except TimeoutError:
        raise Problem("too_slow", f"The body took over {seconds} s to arrive.") from None
    raise too_large(limit)
