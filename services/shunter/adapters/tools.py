"""What HTTP and MCP tools share, and how any tool is described to an agent."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from shunter.contracts.catalog import Tool
from shunter.contracts.turn import Offer
from shunter.errors import ShunterError, Unavailable
from shunter.jobs import Job
from shunter.policy import schemas

KEY = "idempotency_key"


class Unsure(Exception):
    """A side effect failed in a way that does not tell whether it took place."""


class FarTool(ABC):
    """A tool behind a wire. Making one calls nobody."""

    def __init__(self, name: str, tool: Tool) -> None:
        self.name, self.tool = name, tool

    @abstractmethod
    async def call(self, /, **arguments: Any) -> Any:
        """For a side effect, the three named exceptions need proof that nothing was done."""

    @abstractmethod
    async def offer(self) -> Offer:
        """What the tool says of itself."""

    def failed(self, how: str, retry_after: float | None = None) -> Exception:
        """For a call that the server may have had."""
        if self.tool.side_effect:
            return Unsure(f"{self.name}: {how}")
        return Unavailable(f"{self.name}: {how}", retry_after=retry_after)


def as_reconciler(name: str, load: Callable[[], Callable[..., Any]]) -> Callable[[str], Any]:
    """Text such as "no such payment", or a login page, must not pass for the payment."""

    async def reconcile(key: str) -> Any:
        ending = await Job(load(), **{KEY: key}).within(None)
        if ending.error is not None:
            raise ending.error
        if ending.value is not None and not isinstance(ending.value, dict):
            raise Unsure(f"{name} returned neither a JSON object nor nothing")
        return ending.value

    return reconcile


def json_or_text(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text if text.strip() else None


def objection(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    """What is wrong with the arguments. A schema that cannot be applied is left to its tool.

    Servers do list schemas of older drafts, and patterns with look-around.
    """
    try:
        problem = schemas.violation(schema, arguments)
    except (AttributeError, TypeError):
        return None
    return problem if problem and problem.startswith("$") else None


def without(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The schema of the other arguments."""
    schema = deepcopy(schema) | {"type": "object"}
    schema["properties"] = {n: s for n, s in schema.get("properties", {}).items() if n not in names}
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name not in names]
    return schema


@lru_cache(maxsize=1024)
def offer_of(name: str, function: Any, *, with_schema: bool) -> Offer:
    """From the function's annotations and docstring."""
    try:
        schema = TypeAdapter(function).json_schema() if with_schema else {}
    except Exception as error:  # as many kinds as there are ways to annotate
        raise ShunterError(
            f"The arguments of {name} cannot be told from its function "
            f"({type(error).__name__}). Give the tool an input_schema."
        ) from None
    return Offer(name=name, description=inspect.getdoc(function) or "", input_schema=schema)
