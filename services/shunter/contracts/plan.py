"""This module defines a plan as a request, a catalog or a planner writes it: a graph of steps."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticKnownError

from shunter.contracts import limits
from shunter.contracts.base import IN_A_PACKET, Id, Text, Values, check_json
from shunter.contracts.catalog_section import Names, Section
from shunter.contracts.unknown_fields import Extensible

ITEM = "item"
"""At the start of a path, this name stands for the item that a `for_each` step runs for."""

Path = Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=r"^[^.]+(\.[^.]+)*$")]


def step_id(name: str) -> str:
    """Turn the name of an intent or a capability into a valid id for a step."""
    return re.sub(r"[^\w-]", "_", name)[:60]


def _only_in_a_packet(value: Any, info: ValidationInfo) -> Any:
    if info.context is not IN_A_PACKET:
        raise PydanticKnownError("extra_forbidden")
    return value


class _PlanPart(Extensible, Section):
    """A plan's part refuses unknown keys, except in a packet, which a later version checked."""

    model_config = ConfigDict(extra="allow", json_schema_extra={"additionalProperties": False})

    if not TYPE_CHECKING:  # A type checker would take it for a field that every call must give.
        __pydantic_extra__: dict[str, Annotated[Any, AfterValidator(_only_in_a_packet)]]


class PlanStep(_PlanPart):
    """A step is one part of a plan, and is routed like a request. A name alone means that intent.

    A path, such as `order.lines.0.sku`, begins with a step's id, which stands for that step's
    output, or else its answer. Unknown keys are refused, because a step with a misspelt `when`
    would always run.
    """

    id: Annotated[str, Field(pattern=r"^[\w-]{1,60}$")] = ""
    """Its name in paths and other steps. By default that is its intent or its capability."""
    intent: Id | None = None
    """The intent that the step is routed for. Give this or `capability`, not both."""
    capability: Id | None = None
    """The capability that the step is routed for. It brings the permissions, risk and inputs of the
    intents that require it.
    """
    text: Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)] | None = None
    """What the step's agent gets as `task.text`. By default it is the request's text. A step with a
    text but no intent or capability is an outline, which the planner gets as a task.
    """
    after: Names = []
    """The steps that must end before this one starts. Those that its paths name need
    not be listed.
    """
    for_each: Path | Annotated[list[Any], AfterValidator(check_json)] | None = None
    """A list, or the path to one, such as `top.categories`. The step runs for all of its items at
    once, and the step's paths may begin with `item`.
    """
    inputs: dict[Id, Path] = {}
    """Names for `task.inputs`, each with the path to its value."""
    facts: Values = {}
    """Names for `task.inputs`, each with a fixed value."""
    when: Annotated[dict[Path, Any], AfterValidator(check_json)] = {}
    """Paths, each with the value that it must have, or a list of the values that it may have. If
    one does not match, the step is skipped.
    """
    optional: bool = False
    """Whether the plan goes on if this step fails. The result is then marked `degraded`."""
    review: bool = False
    """Whether the step waits for a person, instead of failing, when no agent can do it."""
    replan: bool = False
    """Whether the planner may replace the steps that have not begun, once this one has ended."""
    final: bool = False
    """Whether the step runs after all the others, and its answer is the plan's answer."""

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_work(cls, data: Any) -> Any:
        data = {"intent": data} if isinstance(data, str) else data
        if isinstance(data, dict) and data.get("id") is None:
            name = data.get("intent") or data.get("capability")
            return data | {"id": step_id(str(name))} if name else data
        return data

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if self.intent and self.capability:
            raise ValueError("a step names an intent or a capability, not both")
        if not (self.work or (self.text and self.id)):
            raise ValueError("a step needs an intent, a capability, or an id and a text")
        return self

    @property
    def work(self) -> str | None:
        """Return the step's intent or capability, or None for an outline."""
        return self.intent or self.capability

    @property
    def reads(self) -> list[str]:
        """Return the ids of the steps whose results this one cannot run without."""
        listed = [self.for_each] if isinstance(self.for_each, str) else []
        return _steps_in([*self.inputs.values(), *listed])

    @property
    def needs(self) -> list[str]:
        """Return the ids of all the steps that must end before this one starts."""
        return [*self.after, *self.reads, *_steps_in(list(self.when))]


def _steps_in(paths: list[str]) -> list[str]:
    return [root for path in paths if (root := path.partition(".")[0]) != ITEM]


class Plan(_PlanPart):
    """A plan is a graph of steps that serves one request. A list of steps alone will do."""

    steps: Annotated[list[PlanStep], Field(max_length=limits.STEPS)]
    """The steps. They run side by side, unless `after`, `final` or a path puts them in order."""
    planner: Id | None = None
    """The intent or capability that expands outlines and replans. By default it is the one that
    made the plan.
    """

    @model_validator(mode="before")
    @classmethod
    def _from_steps(cls, data: Any) -> Any:
        return {"steps": data} if isinstance(data, list) else data

    def without_unknown(self) -> Self:
        if not any(step.unknown for step in self.steps):
            return self.trimmed(0)
        return self.trimmed(0).but(steps=[step.without_unknown() for step in self.steps])

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        whole = handler.resolve_ref_schema(handler(schema))
        if "properties" in whole:
            plan = dict(whole)
            whole.clear()
            whole["anyOf"] = [plan, plan["properties"]["steps"]]
        return whole
