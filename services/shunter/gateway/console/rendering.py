"""This module holds what all pages share: who may see them, their headers and their error pages."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, ClassVar
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from shunter.errors import ShunterError
from shunter.gateway.callers import APPROVE, OPERATE
from shunter.gateway.console import formatting, graph_layout, refusals, route_access, short_names
from shunter.gateway.console.state import ConsoleState
from shunter.gateway.dependencies import identify
from shunter.gateway.middleware import BODY_BYTES, logged_failure
from shunter.gateway.problems import Problem
from shunter.ledger.index_database import IndexUnavailable
from shunter.observability.approval_wording import describe_approvers
from shunter.observability.request_history import deciding_scores, describe_ground, explain_ground

_PAGE_SECONDS = 15
_ACTION_SECONDS = 120  # trying a request may first have to load the encoder
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "referrer-policy": "same-origin",
}


def link(path: str, /, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def page_path(path: str | None) -> str | None:
    """Return a path that a form has given, if it can only lead to a page of this gateway."""
    return path if path and re.fullmatch(r"/[a-z-]*(\?[!-~]*)?", path) else None


_templates = Environment(
    loader=PackageLoader("shunter.gateway.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=link, advice=formatting.ADVICE, W=graph_layout.WIDTH, H=graph_layout.HEIGHT
)
_templates.globals.update(explain_ground=explain_ground, describe_ground=describe_ground)
_templates.globals.update(describe_approvers=describe_approvers, page_path=page_path)
_templates.globals.update(deciding_scores=deciding_scores, tell_apart=short_names.tell_apart)
for _name in ("amount", "duration", "fit", "moment", "shown", "tone", "words"):
    _templates.filters[_name] = getattr(formatting, _name)


def compile_templates() -> None:
    """Compile every template at start-up, so that the first page opens without delay."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    caller, view = getattr(request.state, "caller", None), request.app.state.console.view
    may_act = caller is not None and caller.may(OPERATE)
    refusal: refusals.Refusal | None = getattr(request.state, "refusal", None)
    page = _templates.get_template(f"{template}.html").render(
        path=request.url.path,
        caller=caller,
        may_act=may_act,
        may_decide=may_act and caller is not None and caller.may(APPROVE),
        may_use=caller and partial(route_access.may_use, caller),
        signs_in=request.app.state.authenticator is not None,
        providers=list(request.app.state.oidc_clients),
        catalog=view.catalog,
        now=view.clock(),
        refusal=refusal,
        typed=partial(refusals.typed, refusal),
        **values,
    )
    return HTMLResponse(page, refusal.problem.status if refusal else status, _HEADERS)


def redirect(path: str, /, **query: Any) -> Response:
    """Redirect the browser to a page."""
    return RedirectResponse(link(path, **query), 303)


class ForOperators(APIRoute):
    """A route that only operators may use, and that shows any refusal as a page."""

    pages: ClassVar[set[str]] = set()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if "GET" in (self.methods or ()):
            self.pages.add(self.path)

        async def admit(request: Request) -> Response:
            reading = request.method == "GET"
            try:
                caller = await identify(request)
                caller.require_operator("use the console")
                caller.scope(None)
                request.state.caller = caller
                route_access.admit(caller, self.path)
                async with asyncio.timeout(_PAGE_SECONDS if reading else _ACTION_SECONDS):
                    return await handle(request)
            except TimeoutError:
                detail = "Kafka or the ledger does not answer. Run: shunter doctor"
                problem = Problem("unavailable", detail)
            except Problem as refusal:
                problem = refusal
            except IndexUnavailable as error:
                problem = Problem(
                    "unavailable", f"Requests go on, but this needs the index. {error}"
                )
            except ShunterError as error:
                problem = Problem("invalid", str(error))
            except Exception as error:
                problem = logged_failure(error)
            return await _refuse(request, problem)

        return admit


async def _refuse(request: Request, problem: Problem) -> Response:
    reading, admitted = request.method == "GET", hasattr(request.state, "caller")
    source = None if reading else refusals.source_of(request, ForOperators.pages)
    if not reading:
        given: dict[str, str] = {}
        # A large body is read only for a caller who is known.
        if admitted or int(request.headers.get("content-length", BODY_BYTES)) < BODY_BYTES:
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(_PAGE_SECONDS):
                    given = await _fields(request)
        request.state.refusal = refusals.Refusal(problem, given, source)
    if problem.code in ("unauthenticated", "forbidden") and not admitted:
        then = link(request.url.path, **request.query_params) if reading else source or "/"
        fault = problem.detail if problem.code == "forbidden" else None
        return render(request, "sign_in", problem.status, then=then, fault=fault)
    if source and problem.code != "rate_limited":
        return refusals.PageAgain(source)
    return render(request, "problem", problem.status, problem=problem if reading else None)


async def _console(request: Request) -> ConsoleState:
    console: ConsoleState = request.app.state.console
    return console


async def _fields(request: Request) -> dict[str, str]:
    """Return what was sent. A body that has been refused gives nothing, and is not read on."""
    sent: str | None
    if request.method == "GET":
        sent = request.url.query
    elif (sent := getattr(request.state, "form", None)) is None:
        request.state.form = ""
        sent = request.state.form = (await request.body()).decode("latin-1")
    return {name: value for name, value in parse_qsl(sent) if value.strip()}


async def _given(request: Request) -> dict[str, str]:
    """Return the fields of the submitted form or query, without those that were left blank.

    For an operator who is bound to a tenant, `tenant` is always that one. Another is refused.
    """
    given = await _fields(request)
    caller = getattr(request.state, "caller", None)
    if caller and (tenant := caller.scope(given.get("tenant"))):
        given["tenant"] = tenant
    return given


Console = Annotated[ConsoleState, Depends(_console)]
Form = Annotated[dict[str, str], Depends(_given)]
