"""A tool of an MCP server. The tools of one server share a session, and so one process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from shunter import credentials
from shunter.adapters import web
from shunter.adapters.connections import Connections
from shunter.adapters.tools import KEY, FarTool, json_or_text, objection
from shunter.catalog.check import did_you_mean
from shunter.contracts.adapters import Mcp
from shunter.contracts.base import clip
from shunter.contracts.catalog import Tool
from shunter.contracts.codec import digest, dumps
from shunter.contracts.turn import Offer
from shunter.errors import BadArguments, ShunterError, Unavailable

_START_SECONDS = 120  # a command such as npx may first have to fetch its server
_PAGES = 100


@dataclass
class _Session:
    client: Client
    tools: dict[str, types.Tool] | None = None
    """None until they have been listed, and again after a call has failed."""
    calls: int = 0
    """Under way."""


class ServerTool(FarTool):
    def __init__(
        self, name: str, tool: Tool, server: Mcp, connections: Connections, folder: Path | None
    ) -> None:
        super().__init__(name, tool)
        self._server, self._connections, self._folder = server, connections, folder
        self._key = ("mcp", digest(server.model_dump(exclude={"tool"})))

    async def offer(self) -> Offer:
        _, listed = await self._reach(afresh=False)
        description = listed.description or ""
        return Offer(name=self.name, description=description, input_schema=listed.input_schema)

    async def call(self, /, **arguments: Any) -> Any:
        # A call to a server that died while idle would look like one that killed it. So a side
        # effect first asks something harmless, whose failure does prove that nothing was done.
        session, listed = await self._reach(afresh=self.tool.side_effect)
        meta = {}
        if self.tool.side_effect:
            meta[f"shunter/{KEY}"] = arguments[KEY]
            if KEY not in listed.input_schema.get("properties", {}):
                del arguments[KEY]
        if problem := objection(listed.input_schema, arguments):
            raise BadArguments(problem)
        session.calls += 1
        try:
            result = await session.client.call_tool(
                listed.name, arguments, self.tool.timeout, meta=cast(Any, meta or None)
            )
        except Exception as error:
            session.tools = None
            # Not even a refused connection is proof: it may be a try at resuming the answer.
            raise self.failed(_cause(error)) from None
        finally:
            session.calls -= 1
        return self._result(result)

    def _result(self, result: types.CallToolResult) -> Any:
        secrets = [self._server.api_key_env, *self._server.secrets]
        text = web.scrubbed(dumps(_value(result)).decode(), secrets)
        if not result.is_error:
            return json_or_text(text)
        # The protocol has one flag for a bad argument and for a crash after the payment.
        if self.tool.side_effect and (result.meta or {}).get("shunter/nothing_done") is not True:
            raise self.failed(clip(text))
        raise BadArguments(clip(f"{self.name}: {text}"))

    async def _reach(self, *, afresh: bool) -> tuple[_Session, types.Tool]:
        """Raises `Unavailable` before the tool's own time is up, after which nothing is proved."""
        try:
            async with asyncio.timeout(self.tool.timeout * 0.8):
                session, tools = await self._listing(afresh)
        except Exception as error:
            raise Unavailable(f"{self.name}: {_cause(error)}") from None
        if (name := self._server.tool or self.name) not in tools:
            session.tools = None
            raise Unavailable(f"the MCP server has no tool {name}{did_you_mean(name, tools)}")
        return session, tools[name]

    async def _listing(self, afresh: bool) -> tuple[_Session, dict[str, types.Tool]]:
        session = await self._connections.keep(self._key, self._open)
        if afresh or session.tools is None:
            try:
                session.tools = await _list(session.client)
            except MCPError:
                if session.calls:  # closing the session would leave their outcomes unknown
                    raise
                self._connections.drop(self._key, session)
                session = await self._connections.keep(self._key, self._open)
                session.tools = await _list(session.client)
        return session, session.tools

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[_Session]:
        server = self._server
        async with AsyncExitStack() as stack:
            way: Any
            if server.url:
                timeout = web.patience(self.tool.timeout)
                http = httpx2.AsyncClient(timeout=timeout, **web.options(server))
                await stack.enter_async_context(http)
                way = streamable_http_client(
                    server.url, http_client=http, keep_open_on_network_error=True
                )
            else:
                env = server.env | {name: credentials.secret(name) for name in server.secrets}
                program, *args = server.command
                way = StdioServerParameters(command=program, args=args, env=env, cwd=self._folder)
            # A result that misses its own schema is still the proof that the effect took place.
            client = Client(
                way, read_timeout_seconds=_START_SECONDS, cache=None, validate_tool_results=False
            )
            yield _Session(await stack.enter_async_context(client))


async def _list(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _value(result: types.CallToolResult) -> Any:
    if (value := result.structured_content) is not None:
        # How servers wrap what is not an object. An empty result must still look empty.
        return value["result"] if isinstance(value, dict) and list(value) == ["result"] else value
    parts = [
        json_or_text(block.text)
        if isinstance(block, types.TextContent)
        else block.model_dump(mode="json", by_alias=True, exclude_none=True)
        for block in result.content
    ]
    return parts[0] if len(parts) == 1 else parts or None


def _cause(error: BaseException) -> str:
    """In our own words, since a server's may quote a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case MCPError(__cause__=httpx2.HTTPError() as below):
            return web.cause(below)
        case MCPError(code=types.CONNECTION_CLOSED):
            return "its MCP server closed the connection"
        case MCPError(code=types.REQUEST_TIMEOUT) | TimeoutError():
            return "its MCP server did not answer in time"
        case MCPError():
            return f"its MCP server answered with the error {error.code}"
        case OSError():
            return f"its MCP server cannot be started: {error.strerror}"
    return str(error) if isinstance(error, ShunterError) else type(error).__name__
