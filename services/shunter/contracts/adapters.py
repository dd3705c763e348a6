"""This module defines the catalog's keys for agents and tools that are not Python functions."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from shunter.contracts.access import Access, SecretName, Url
from shunter.contracts.base import Text, Values
from shunter.contracts.catalog_section import Names, Section, listed
from shunter.contracts.policy import ChatModel

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Llm(ChatModel):
    """A model agent is a language model with instructions."""

    url: Url
    """The API's base URL, such as `http://localhost:8080/v1`. It may have a query."""
    api_key_env: SecretName | None = None
    """The name of the environment variable that holds the API key. A variable of that name with
    `_FILE` added may name a file that holds the key instead.
    """
    instructions: str = ""
    """What the model is told to do. By default it is the agent's description."""
    max_turns: Annotated[int, Field(ge=1, le=100)] = 10
    """How many times the model may reply in one run."""
    stream: bool = False
    """Whether callers are shown the text while it is written, before it has been validated."""
    sleeps: bool = False
    """Whether the model may sleep, as `task.sleep` does."""
    waits_for: Names = []
    """The names of the signals that the model may wait for, as `task.wait_for` does."""


class _Server(Access):
    @model_validator(mode="before")
    @classmethod
    def _url_alone(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class Http(_Server):
    """An HTTP agent is an endpoint that is posted a turn and replies with a move."""

    url: Url
    """The URL that each turn of a task is posted to."""


class HttpTool(_Server):
    """An HTTP tool is an endpoint that Shunter calls with the tool's arguments."""

    url: Url
    """The endpoint's URL. A `{name}` in its path or query is replaced with that argument."""
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
        BeforeValidator(lambda method: str(method).upper()),
    ] = "GET"
    """The HTTP method. With any but `GET`, the tool is a side effect by default."""

    @property
    def placeholders(self) -> list[str]:
        return list(dict.fromkeys(PLACEHOLDER.findall(self.url)))

    @field_validator("url")
    @classmethod
    def _braces_hold_names(cls, url: str) -> str:
        if re.search("[{}#]", PLACEHOLDER.sub("", url)):
            raise ValueError("expected no fragment, and braces only around a name: {order_id}")
        return url


class Mcp(_Server):
    """An MCP tool is one tool of an MCP server. Give either `url` or `command`."""

    url: Url | None = None
    """The URL of a server that speaks streamable HTTP."""
    command: Annotated[
        list[str],
        BeforeValidator(lambda line: shlex.split(line) if isinstance(line, str) else line),
    ] = []
    """The command that starts a server which speaks on its standard input and output. It is not run
    by a shell.
    """
    env: dict[SecretName, str] = {}
    """Environment variables for the command. Put no secrets here."""
    secrets: Annotated[list[SecretName], listed] = []
    """The secrets that the command is given, each as an environment variable of its name."""
    tool: Text | None = None
    """The server's name for the tool. By default it is the tool's name in the catalog."""

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either the url of a server, or the command that starts one")
        if self.url and (self.env or self.secrets):
            raise ValueError("env and secrets go with a command; a url takes api_key_env")
        if self.command and (self.api_key_env or self.headers):
            raise ValueError("api_key_env and headers go with a url; a command takes secrets")
        return self


class ToolAdapters(Section):
    """These keys say how to call a remote tool, and how to describe a tool to a remote agent."""

    http: HttpTool | None = None
    """The HTTP endpoint that is the tool. A URL alone will do."""
    mcp: Mcp | None = None
    """The MCP server that has the tool. A URL alone will do."""
    input_schema: Values | None = None
    """A JSON Schema for the tool's arguments. By default it comes from the function's signature,
    the MCP server or the placeholders in the URL.
    """
    side_effect: bool = False
    """Whether the tool changes something outside Shunter. If so, it is given an idempotency key,
    and Shunter makes the call once, however often the agent runs. The default is true for an MCP
    tool and for any HTTP method but `GET`.
    """

    @model_validator(mode="before")
    @classmethod
    def _assume_an_effect(cls, data: Any) -> Any:
        """Set the default of `side_effect`. An MCP server's read-only hint is not trusted."""
        if not isinstance(data, dict) or data.get("side_effect") is not None:
            return data
        http = data.get("http")
        method = http.get("method") if isinstance(http, dict) else getattr(http, "method", None)
        writes = data.get("mcp") or str(method or "GET").upper() != "GET"
        return data | {"side_effect": True} if writes else data
