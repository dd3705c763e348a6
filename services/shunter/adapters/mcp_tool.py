"""This module calls a tool of an MCP server.

All the tools of one server share a session, so a server that Shunter starts runs only once.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from shunter.adapters import http_client
from shunter.adapters.connections import Connections
from shunter.adapters.remote_tool import KEY, RemoteTool, json_or_text
from shunter.contracts.adapters import Mcp
from shunter.contracts.base import clip
from shunter.contracts.catalog import Tool
from shunter.contracts.codec import digest, dumps
from shunter.contracts.turn import Offer
from shunter.core.rules.schemas import argument_problem
from shunter.errors import BadArguments, ShunterError, Unavailable, did_you_mean
from shunter.system import credentials
from shunter.usercode.tool_results import ToolResult

_START_SECONDS = 120  # a command such as npx may first have to fetch its server
_MAX_PAGES = 100


@dataclass
class _Session:
    client: Client
    tools: dict[str, types.Tool] | None = None
    """This is None until the tools have been listed, and again after a call has failed."""
    calls: int = 0
    """This counts the calls in progress."""


class ServerTool(RemoteTool):
    def __init__(
        self, name: str, tool: Tool, server: Mcp, connections: Connections, folder: Path | None
    ) -> None:
        super().__init__(name, tool)
        self._server, self._connections, self._folder = server, connections, folder
        self._key = ("mcp", digest(server.model_dump(exclude={"tool"})))

    async def offer(self) -> Offer:
        _, listed = await self._find_tool(refresh=False)
        description = listed.description or ""
        return Offer(name=self.name, description=description, input_schema=listed.input_schema)

    async def call(self, /, **arguments: Any) -> Any:
        # If the server died while idle, a call would fail as if it had crashed during the call. So
        # a side effect lists the tools first. If that fails, it is certain that nothing was done.
        session, listed = await self._find_tool(refresh=self.tool.side_effect)
        meta = {}
        if self.tool.side_effect:
            meta[f"shunter/{KEY}"] = arguments[KEY]
            if KEY not in listed.input_schema.get("properties", {}):
                del arguments[KEY]
        if problem := argument_problem(listed.input_schema, arguments):
            raise BadArguments(problem)
        session.calls += 1
        try:
            result = await session.client.call_tool(
                listed.name, arguments, self.tool.timeout, meta=cast(Any, meta or None)
            )
        except Exception as error:
            session.tools = None
            # Even a refused connection proves nothing, as it may be an attempt to resume the
            # answer.
            raise self.failed(self._why(error)) from None
        finally:
            session.calls -= 1
        return self._result(result)

    def _result(self, result: types.CallToolResult) -> Any:
        value, content = (
            json_or_text(self._without_secrets(dumps(part).decode()))
            for part in (_value(result), _content(result))
        )
        if not result.is_error:
            return ToolResult(value, content) if content else value
        said = [part for part in (*content, value) if part is not None]
        text = " ".join(map(_as_text, said)) or "it reported an error, and gave no reason"
        # MCP sets the same error flag for a bad argument and for a crash after the payment.
        if self.tool.side_effect and (result.meta or {}).get("shunter/nothing_done") is not True:
            raise self.failed(clip(text))
        raise BadArguments(clip(f"{self.name}: {text}"))

    def _why(self, error: BaseException) -> str:
        """Describe an error, with the server's own message if it sent one."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if not isinstance(error, MCPError):
            return _cause(error)
        return clip(self._without_secrets(_cause(error)))

    def _without_secrets(self, text: str) -> str:
        return http_client.without_secrets(text, [self._server.api_key_env, *self._server.secrets])

    async def _find_tool(self, *, refresh: bool) -> tuple[_Session, types.Tool]:
        """Return the session and the server's entry for this tool, or raise `Unavailable`.

        It gives up before the tool's own timeout, which would leave an effect's outcome unknown.
        """
        try:
            async with asyncio.timeout(self.tool.timeout * 0.8):
                session, tools = await self._listing(refresh)
        except Exception as error:
            raise Unavailable(f"{self.name}: {self._why(error)}") from None
        if (name := self._server.tool or self.name) not in tools:
            session.tools = None
            raise Unavailable(f"the MCP server has no tool {name}{did_you_mean(name, tools)}")
        return session, tools[name]

    async def _listing(self, refresh: bool) -> tuple[_Session, dict[str, types.Tool]]:
        session = await self._connections.get(self._key, self._open)
        if refresh or session.tools is None:
            try:
                session.tools = await _list(session.client)
            except MCPError:
                if session.calls:  # closing the session would leave their outcomes unknown
                    raise
                self._connections.drop(self._key, session)
                session = await self._connections.get(self._key, self._open)
                session.tools = await _list(session.client)
        return session, session.tools

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[_Session]:
        server = self._server
        async with AsyncExitStack() as stack:
            target: Any
            if server.url:
                timeout = http_client.timeouts_for(self.tool.timeout)
                http = httpx2.AsyncClient(timeout=timeout, **http_client.client_options(server))
                await stack.enter_async_context(http)
                target = streamable_http_client(
                    server.url, http_client=http, keep_open_on_network_error=True
                )
            else:
                env = server.env | {name: credentials.secret(name) for name in server.secrets}
                program, *args = server.command
                target = StdioServerParameters(
                    command=program,
                    args=args,
                    env=env,
                    cwd=self._folder,
                    encoding_error_handler="strict",
                )
            # Results are not validated, because one that breaks its schema still proves that the
            # side effect took place.
            client = Client(
                target, read_timeout_seconds=_START_SECONDS, cache=None, validate_tool_results=False
            )
            yield _Session(await stack.enter_async_context(client))


async def _list(client: Client) -> dict[str, types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return tools


def _value(result: types.CallToolResult) -> Any:
    if (value := result.structured_content) is not None:
        # Servers wrap a value that is not an object. Unwrap it, so that an empty result looks
        # empty.
        return value["result"] if isinstance(value, dict) and list(value) == ["result"] else value
    parts = [_part(block) for block in result.content]
    return parts[0] if len(parts) == 1 else parts or None


def _part(block: types.ContentBlock) -> Any:
    """Return a block as JSON data. A text is parsed only if it is a JSON object or array."""
    if not isinstance(block, types.TextContent):
        return block.model_dump(mode="json", by_alias=True, exclude_none=True)
    parsed = json_or_text(block.text)
    if isinstance(parsed, dict | list):
        return parsed
    return block.text if block.text.strip() else None


def _content(result: types.CallToolResult) -> list[Any]:
    """Return the readable blocks that say something which the structured content does not.

    Servers repeat their structured content as text for older clients, whole or item by item.
    """
    if result.structured_content is None:
        return []
    value = _value(result)
    repeats = [result.structured_content, value, *(value if isinstance(value, list) else ())]
    known = {_as_text(repeat) for repeat in repeats} | {dumps(value).decode()}
    parts = [_part(block) for block in result.content if not _is_binary(block)]
    return [
        part
        for part in parts
        if part is not None and _as_text(part) not in known and part not in repeats
    ]


def _is_binary(block: types.ContentBlock) -> bool:
    held = block.resource if isinstance(block, types.EmbeddedResource) else block
    return isinstance(held, types.ImageContent | types.AudioContent | types.BlobResourceContents)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def _cause(error: BaseException) -> str:
    """Describe an error. For an `MCPError`, the text may quote a secret."""
    match error:
        case MCPError(__cause__=httpx2.HTTPError() as below):
            return http_client.describe_error(below)
        # Servers use these two codes for errors of their own, so the message has to agree.
        case MCPError(code=types.CONNECTION_CLOSED, message="Connection closed"):
            return "its MCP server closed the connection"
        case MCPError(code=types.REQUEST_TIMEOUT) if "timed out" in error.message:
            return "its MCP server did not answer in time"
        case TimeoutError():
            return "its MCP server did not answer in time"
        case MCPError(code=types.PARSE_ERROR):
            return "a message to or from its MCP server is not valid JSON in UTF-8"
        case MCPError():
            data = "" if error.error.data in (None, "") else f" ({_as_text(error.error.data)})"
            return f"its MCP server answered with the error {error.code}: {error.message}{data}"
        case OSError():
            return f"its MCP server cannot be started: {error.strerror or error}"
    return str(error) if isinstance(error, ShunterError) else type(error).__name__
