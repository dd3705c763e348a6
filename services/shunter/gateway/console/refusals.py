"""This module shows a refused form again on its own page, with the reason and what was typed."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from shunter.gateway.problems import Problem

_FREE_TEXT = ("text", "note", "json", "context", "permissions")


class Refusal(NamedTuple):
    problem: Problem
    given: Mapping[str, str]
    """The fields of the form that was refused."""
    source: str | None
    """The path and query of the page that had the form, if the browser has said which."""

    @property
    def written(self) -> dict[str, str]:
        """Return the fields that a person wrote, by the names that they know them by."""
        parts = ((name.partition("."), value) for name, value in self.given.items())
        return {inner or kind: value for (kind, _, inner), value in parts if kind in _FREE_TEXT}


def typed(refusal: Refusal | None, **form: str) -> Mapping[str, str]:
    """Return the refused form's fields if it has these values, so that a page can put them back."""
    is_that_form = refusal and all(refusal.given.get(n) == value for n, value in form.items())
    return refusal.given if refusal and is_that_form else {}


def source_of(request: Request, pages: Collection[str]) -> str | None:
    """Return the path and query of the page from which a form came, if it is one of `pages`."""
    try:
        source = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return None
    return f"{source.path}?{source.query}".rstrip("?") if source.path in pages else None


class PageAgain(Response):
    """This answers a POST as if it were a GET of another page. The call's state is kept."""

    def __init__(self, source: str) -> None:
        super().__init__()
        path, _, query = source.partition("?")
        self._get = {"method": "GET", "path": path, "query_string": query.encode("latin-1")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].router({**scope, **self._get}, receive, send)
