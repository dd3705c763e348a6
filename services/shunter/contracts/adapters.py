"""The catalog's agents and tools that are not Python functions."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from shunter.contracts.access import Access, SecretName, Url
from shunter.contracts.base import Text, Values
from shunter.contracts.policy import Endpoint
from shunter.contracts.section import Section, Weight, listed

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Llm(Access, Endpoint):
    url: Url
    """Such as `http://localhost:8080/v1`."""
    instructions: str = ""
    """Default: the agent's description."""
    max_turns: Annotated[int, Field(ge=1, le=100)] = 10
    """How often the model is asked in one run."""
    parameters: Values = {}
    """Added to each request, such as `temperature` or `max_tokens`."""
    stream: bool = False
    """Show callers the text as it is written, before it has been validated."""
    input_price: Weight = 0
    """Of a million tokens."""
    output_price: Weight = 0

    @field_validator("parameters")
    @classmethod
    def _leave_the_conversation_alone(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if ours := parameters.keys() & {"model", "messages", "tools", "stream"}:
            raise ValueError(f"{min(ours)} is set by Shunter; leave it out")
        return parameters


class _Server(Access):
    @model_validator(mode="before")
    @classmethod
    def _url_alone(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class Http(_Server):
    url: Url
    """Each turn of a task is posted here."""


class HttpTool(_Server):
    url: Url
    """`{name}` in its path or query stands for that argument."""
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
        BeforeValidator(lambda method: str(method).upper()),
    ] = "GET"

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
    url: Url | None = None
    """Of a server that speaks streamable HTTP."""
    command: Annotated[
        list[str],
        BeforeValidator(lambda line: shlex.split(line) if isinstance(line, str) else line),
    ] = []
    """Starts a server that speaks on its standard input and output. No shell reads it."""
    env: dict[SecretName, str] = {}
    """The command's variables, which are no secret."""
    secrets: Annotated[list[SecretName], listed] = []
    """Secrets that the command is given, as variables of the same names."""
    tool: Text | None = None
    """The server's name for it. Default: the catalog's."""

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
    """The keys of a tool that is called over a wire, or described to an agent that is."""

    http: HttpTool | None = None
    mcp: Mcp | None = None
    input_schema: Values | None = None
    """Of its arguments. Default: what its function, its server or its URL says."""
    side_effect: bool = False
    """Default: true for an MCP tool, and for any HTTP method but GET."""

    @model_validator(mode="before")
    @classmethod
    def _assume_an_effect(cls, data: Any) -> Any:
        """A server's own word that a tool only reads is a claim, so it is not taken."""
        if not isinstance(data, dict) or data.get("side_effect") is not None:
            return data
        http = data.get("http")
        method = http.get("method") if isinstance(http, dict) else getattr(http, "method", None)
        writes = data.get("mcp") or str(method or "GET").upper() != "GET"
        return data | {"side_effect": True} if writes else data
