"""This module gives routes the caller and the `GatewayService`, and signs browsers in and out."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Request, Response, Security
from fastapi.security import HTTPBearer

from shunter.contracts.codec import Unreadable, parse
from shunter.gateway.callers import LOCAL, TICKET_SECONDS, Caller
from shunter.gateway.problems import Problem
from shunter.gateway.service import GatewayService
from shunter.gateway.settings import SignIn
from shunter.gateway.sign_ins import SignIns

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator

_COOKIE = "shunter_ticket"
_BEARER = HTTPBearer(auto_error=False, description="An API key, or an identity provider's JWT.")


async def identify(request: Request) -> Caller:
    """Return the caller, by the `Authorization` header or else the cookie, and count its call.

    Every route that needs a credential begins here, so this is what keeps a read-only one so.
    """
    authenticator: Authenticator | None = request.app.state.authenticator
    if authenticator is None:
        return LOCAL
    if bearer := await _BEARER(request):
        caller = await authenticator.identify(bearer.credentials)
    elif ticket := request.cookies.get(_COOKIE):
        check = partial(_holder_of, ticket, _sign_ins(request), authenticator)
        caller = await check()
        request.state.check_sign_in = check  # `WhileSignedIn` repeats it.
    else:
        detail = "Send an API key or a token, as the header `Authorization: Bearer ...`."
        raise Problem("unauthenticated", detail)
    request.app.state.service.rate_limiter.count(caller)
    if caller.is_read_only and request.method != "GET":
        raise Problem("forbidden", "The credential is read-only, so it can make only GET calls.")
    return caller


async def _holder_of(ticket: str, sign_ins: SignIns, authenticator: "Authenticator") -> Caller:
    return await authenticator.identify(*await sign_ins.token_for(ticket))


def _sign_ins(request: Request) -> SignIns:
    return SignIns(request.app.state.service.ledger)


async def sign_in(
    request: Request, response: Response, credential: str, by: SignIn | None = None
) -> None:
    """Check a key or a token, and have the browser keep a ticket for it.

    It came from a form, unless `by` names the sign-in at a provider that gave it.
    """
    authenticator: Authenticator | None = request.app.state.authenticator
    if authenticator is None:
        return
    caller = await authenticator.identify(credential := credential.strip())
    request.app.state.service.rate_limiter.count(caller)
    if by:
        caller.require_operator("use the console")
    await _end_sign_in(request)  # The browser is about to lose the cookie that could end it.
    lasts = by.lasts if by else None
    response.set_cookie(
        _COOKIE,
        await _sign_ins(request).begin(caller, authenticator.ticket(credential), lasts),
        max_age=TICKET_SECONDS,
        httponly=True,
        # "lax" lets a link from an alert open. `GuardMiddleware` stops other sites' posts.
        samesite="lax",
        secure=by.is_secure if by else request.headers.get("origin", "").startswith("https:"),
    )


async def sign_out(request: Request, response: Response) -> None:
    """End the browser's ticket on every replica. If that fails, the browser keeps its cookie."""
    await _end_sign_in(request)
    response.delete_cookie(_COOKIE)


async def _end_sign_in(request: Request) -> None:
    if ticket := request.cookies.get(_COOKIE):
        await _sign_ins(request).end(ticket)


async def _caller(request: Request, _: Annotated[object, Security(_BEARER)]) -> Caller:
    caller = request.state.caller = await identify(request)  # `GuardMiddleware` reads it.
    return caller


async def operator(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
    caller.require_operator("see this")
    return caller


async def operator_of_all(caller: Annotated[Caller, Depends(operator)]) -> None:
    caller.require_all_tenants()


async def json_fields(call: Request) -> dict[str, Any]:
    """Parse the body as the router parses a record. FastAPI's own parser has other rules."""
    # Insisting on JSON stops cross-site forms, which cannot post this content type.
    if call.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Problem("not_json", "Send JSON, with the header `Content-Type: application/json`.")
    try:
        return parse(await call.body())
    except Unreadable as error:
        raise Problem("malformed", error.detail) from None


async def _service(request: Request) -> GatewayService:
    service: GatewayService = request.app.state.service
    return service


AnyCaller = Annotated[Caller, Depends(_caller)]
Service = Annotated[GatewayService, Depends(_service)]
