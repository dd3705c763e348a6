"""A plain HTTP endpoint as a tool."""

from typing import Any
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import httpx2

from shunter.adapters import web
from shunter.adapters.connections import Connections
from shunter.adapters.tools import KEY, FarTool, json_or_text
from shunter.contracts.adapters import PLACEHOLDER, HttpTool
from shunter.contracts.base import clip
from shunter.contracts.catalog import Tool
from shunter.contracts.codec import dumps
from shunter.contracts.turn import Offer
from shunter.errors import BadArguments, Denied, ShunterError, Unavailable

# Not 409, which is also how a provider says that a call under this key is under way. Nor 408 or
# 503, which a proxy can send after it has passed the request on.
_REJECTED = {400, 402, 404, 405, 410, 412, 413, 414, 415, 422}
_TURNED_AWAY = {401, 429}


class EndpointTool(FarTool):
    def __init__(self, name: str, tool: Tool, http: HttpTool, connections: Connections) -> None:
        super().__init__(name, tool)
        self._http, self._connections = http, connections

    async def offer(self) -> Offer:
        names = self._http.placeholders
        schema = {"properties": {name: {"type": "string"} for name in names}, "required": names}
        return Offer(name=self.name, input_schema=schema | {"additionalProperties": False})

    async def call(self, /, **arguments: Any) -> Any:
        http, headers, body = self._http, {"Accept": "application/json, */*;q=0.5"}, None
        url = PLACEHOLDER.sub(lambda found: _segment(found[1], arguments), http.url)
        if self.tool.side_effect:
            headers["Idempotency-Key"] = arguments.pop(KEY)
        rest = {name: value for name, value in arguments.items() if name not in http.placeholders}
        if http.method in ("GET", "DELETE"):
            url = _with_query(url, rest)
        else:
            headers["Content-Type"], body = "application/json", dumps(rest)
        try:
            response = await web.send(
                self._connections,
                http,
                http.method,
                url,
                content=body,
                headers=headers,
                timeout=web.patience(self.tool.timeout),
            )
        except httpx2.InvalidURL:
            raise BadArguments("the arguments make too long a URL") from None
        except (*web.NOT_SENT, ShunterError) as error:  # the latter, if its key has gone
            raise Unavailable(f"{self.name}: {web.cause(error)}") from None
        except httpx2.HTTPError as error:
            raise self.failed(web.cause(error)) from None
        return self._result(response)

    def _result(self, response: httpx2.Response) -> Any:
        status = response.status_code
        text = web.scrubbed(response.text, [self._http.api_key_env])
        if response.is_success:
            return json_or_text(text)
        if status == 404 and not self.tool.side_effect:
            return None  # finding nothing is no failure
        if status in _REJECTED:
            raise BadArguments(clip(f"{self.name}: HTTP {status} {text}".strip()))
        if status == 403:
            raise Denied(f"{self.name}: HTTP 403")
        delay = web.retry_after(response)
        if status in _TURNED_AWAY:
            raise Unavailable(f"{self.name}: HTTP {status}", retry_after=delay)
        raise self.failed(f"HTTP {status}", delay)


def _segment(name: str, arguments: dict[str, Any]) -> str:
    if arguments.get(name) is None:
        raise BadArguments(f"missing {name}")
    # However they are escaped, these would name another resource.
    if (text := _word(name, arguments[name])) in ("", ".", ".."):
        raise BadArguments(f"{name} goes in a URL, so it cannot be empty, . or ..")
    return quote(text, safe="")


def _with_query(url: str, arguments: dict[str, Any]) -> str:
    if fixed := arguments.keys() & parse_qs(urlsplit(url).query, keep_blank_values=True):
        raise BadArguments(f"{min(fixed)} is set by the tool's URL")
    pairs = [
        (name, _word(name, item))
        for name, value in arguments.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return f"{url}{'&' if '?' in url else '?'}{urlencode(pairs, quote_via=quote)}" if pairs else url


def _word(name: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise BadArguments(f"{name} goes in a URL, so it must be text, a number, true or false")
    return value if isinstance(value, str) else dumps(value).decode()
