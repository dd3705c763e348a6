"""What a route asks for: who is calling, and the reception that serves them."""

from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request, Response, Security
from fastapi.security import HTTPBearer

from shunter.gateway.callers import LOCAL, OPERATE, TICKET_SECONDS, Caller
from shunter.gateway.problems import Problem
from shunter.gateway.reception import Reception

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator

_COOKIE = "shunter_ticket"
_BEARER = HTTPBearer(auto_error=False, description="An API key, or an identity provider's JWT.")


async def identify(request: Request) -> Caller:
    """Who is calling, by the `Authorization` header or else by cookie. It counts as one call."""
    authenticator: Authenticator | None = request.app.state.authenticator
    if authenticator is None:
        return LOCAL
    bearer = await _BEARER(request)
    credential = bearer.credentials if bearer else request.cookies.get(_COOKIE)
    if not credential:
        detail = "Send an API key or a token, as the header `Authorization: Bearer ...`."
        raise Problem("unauthenticated", detail)
    caller = await authenticator.identify(credential)
    request.app.state.reception.throttle.count(caller)
    return caller


async def sign_in(request: Request, response: Response, credential: str) -> None:
    """Check a key or a token that a form gave, and have the browser keep a ticket for it."""
    authenticator: Authenticator | None = request.app.state.authenticator
    if authenticator is None:
        return
    await authenticator.identify(credential := credential.strip())
    response.set_cookie(
        _COOKIE,
        authenticator.ticket(credential),
        max_age=TICKET_SECONDS,
        httponly=True,
        samesite="lax",  # so that a link from an alert opens; the guard stops other sites' posts
        secure=request.headers.get("origin", "").startswith("https:"),
    )


def sign_out(response: Response) -> None:
    response.delete_cookie(_COOKIE)


async def _caller(request: Request, _: Annotated[object, Security(_BEARER)]) -> Caller:
    return await identify(request)


async def operator(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
    caller.require(OPERATE, "see this")
    return caller


async def _reception(request: Request) -> Reception:
    reception: Reception = request.app.state.reception
    return reception


AnyCaller = Annotated[Caller, Depends(_caller)]
AtReception = Annotated[Reception, Depends(_reception)]
