"""This module holds the two routes of a sign-in at an identity provider: there, and back.

Between them a cookie holds the attempt, and no replica holds anything. Each provider has its own
address to come back to, so that one's code can never be sent to another.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from shunter.gateway.authentication import Authenticator
from shunter.gateway.console.rendering import Form, page_path, redirect, render
from shunter.gateway.dependencies import sign_in
from shunter.gateway.oidc import Attempt, OidcClient
from shunter.gateway.problems import Problem

router = APIRouter(prefix="/sign-in/{name}")

_ATTEMPT_SECONDS = 900
_THEN_CHARACTERS = 2000  # A longer address would not fit in the cookie.


def mount(app: FastAPI, authenticator: Authenticator) -> None:
    app.state.oidc_clients = {
        provider.sign_in.name: OidcClient(provider, provider.sign_in, authenticator)
        for provider in authenticator.providers
        if provider.sign_in
    }
    app.include_router(router, include_in_schema=False)


@router.get("")
async def go_to_provider(name: str, request: Request, given: Form) -> Response:
    """This is a link and no form, because the pages' policy lets no form lead to another site."""
    then = given.get("then", "")
    attempt = Attempt.towards((len(then) <= _THEN_CHARACTERS and page_path(then)) or "/")
    try:
        client = _client(request, name)
        response = RedirectResponse(await client.address_for(attempt), 303)
    except Problem as problem:
        return render(request, "sign_in", problem.status, then=attempt.then, fault=problem.detail)
    value = urlsafe_b64encode(attempt.model_dump_json().encode()).decode()
    response.set_cookie(value=value, max_age=_ATTEMPT_SECONDS, **_cookie(client, attempt.state))
    return response


@router.get("/callback")
async def come_back(name: str, request: Request, given: Form) -> Response:
    attempt = None
    try:
        client = _client(request, name)
        attempt = _attempt(request, client, given.get("state", ""))
        if given.get("iss", client.issuer) != client.issuer:
            raise Problem("unauthenticated", "Another provider has answered. Sign in again.")
        if "error" in given or "code" not in given:
            # Anybody can write this address, so only a code of the usual form is shown.
            error = given.get("error", "")
            cause = error if re.fullmatch("[a-z_]{1,40}", error) else "it gave no code"
            raise Problem("unauthenticated", f"{name} has not signed you in: {cause}.")
        token = await client.token_for(given["code"], attempt)
        response = redirect(page_path(attempt.then) or "/")
        await sign_in(request, response, token, client.settings)
    except Problem as problem:
        then = attempt.then if attempt else "/"
        response = render(request, "sign_in", problem.status, then=then, fault=problem.detail)
    if attempt:
        response.delete_cookie(**_cookie(client, attempt.state))
    return response


def _client(request: Request, name: str) -> OidcClient:
    clients: dict[str, OidcClient] = request.app.state.oidc_clients
    if name not in clients:
        raise Problem("not_found", "The access file has no provider of that name to sign in with.")
    return clients[name]


def _cookie(client: OidcClient, state: str) -> dict[str, Any]:
    """Each attempt has its own cookie, since several tabs may sign in at once."""
    return {
        "key": f"shunter_{client.settings.name}_{state}",
        "path": f"/sign-in/{client.settings.name}/callback",
        "httponly": True,
        "samesite": "lax",
        "secure": client.settings.is_secure,
    }


def _attempt(request: Request, client: OidcClient, state: str) -> Attempt:
    try:
        value = request.cookies[_cookie(client, state)["key"]]
        if (attempt := Attempt.model_validate_json(urlsafe_b64decode(value))).state == state:
            return attempt
    except (KeyError, ValueError):
        pass
    raise Problem(
        "unauthenticated",
        f"This browser has not begun that sign-in at {client.settings.console_url}, or began it "
        f"over {_ATTEMPT_SECONDS // 60} minutes ago. Sign in again.",
    )
