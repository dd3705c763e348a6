"""This module holds what HTTP and MCP tools share, and describes any tool to an agent."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from shunter.contracts.catalog import Tool
from shunter.contracts.codec import loads
from shunter.contracts.turn import Offer
from shunter.errors import ShunterError, Unavailable
from shunter.usercode.function_signatures import input_schema
from shunter.usercode.jobs import Job
from shunter.usercode.tool_results import ToolResult

KEY = "idempotency_key"


class OutcomeUnknown(Exception):
    """A side effect failed in a way that does not tell whether it took place."""


class RateLimited(Unavailable):
    """The server answered 429, which slows its callers even if it names no time."""


class RemoteTool(ABC):
    """This is a tool that runs on another server. Creating one does no I/O."""

    def __init__(self, name: str, tool: Tool) -> None:
        self.name, self.tool = name, tool

    @abstractmethod
    async def call(self, /, **arguments: Any) -> Any:
        """Call the tool once, on the event loop, which must not be blocked.

        For a side effect, raise `Unavailable`, `BadArguments` or `Denied` only with proof that
        nothing was done. Any other exception leaves the outcome unknown.
        """

    @abstractmethod
    async def offer(self) -> Offer:
        """Return the tool's own description and input schema. This may call its server."""

    def failed(self, how: str, retry_after: float | None = None) -> Exception:
        """Return the exception for a failed call that the server may have received."""
        if self.tool.side_effect:
            return OutcomeUnknown(f"{self.name}: {how}")
        return Unavailable(f"{self.name}: {how}", retry_after=retry_after)


def as_reconciler(name: str, load: Callable[[], Callable[..., Any]]) -> Callable[[str], Any]:
    """Wrap a tool as a reconciler, which must return either a JSON object or nothing.

    Otherwise a text such as "no such payment", or a login page, would count as proof of payment.
    """

    async def reconcile(key: str) -> Any:
        ending = await Job(load(), **{KEY: key}).within(None)
        if ending.error is not None:
            raise ending.error
        found = ToolResult.of(ending.value).value
        if found is None or (isinstance(found, str) and found == "null"):  # as an MCP text says it
            return None
        if not isinstance(found, dict):
            raise OutcomeUnknown(f"{name} returned neither a JSON object nor nothing")
        return found

    return reconcile


def json_or_text(text: str) -> Any:
    try:
        return loads(text.encode(errors="backslashreplace"))
    except ValueError:
        return text if text.strip() else None


def schema_without(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Return a copy of an input schema without the named arguments."""
    schema = deepcopy(schema) | {"type": "object"}
    schema["properties"] = {n: s for n, s in schema.get("properties", {}).items() if n not in names}
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name not in names]
    return schema


def offer_of(name: str, function: Any, *, with_schema: bool) -> Offer:
    """Describe a Python tool from its function's annotations and docstring."""
    try:
        schema = input_schema(function) if with_schema else {}
    except Exception as error:  # An unusual annotation can raise any exception.
        raise ShunterError(
            f"The arguments of {name} cannot be told from its function "
            f"({type(error).__name__}). Give the tool an input_schema."
        ) from None
    return Offer(name=name, description=inspect.getdoc(function) or "", input_schema=schema)
