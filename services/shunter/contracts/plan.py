"""A plan as a request, a catalog or a planner writes it: a graph of steps."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Id, Text, Values, check_json
from shunter.contracts.section import Names, Section

ITEM = "item"
"""In a path, the item that a `for_each` step is run for."""

Path = Annotated[str, Field(max_length=limits.ID_CHARACTERS, pattern=r"^[^.]+(\.[^.]+)*$")]


def step_id(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:60]


class PlanStep(Section):
    """Unknown keys are refused: with a misspelt `when`, a step would always run."""

    id: Annotated[str, Field(pattern=r"^[\w-]{1,60}$")] = ""
    """Default: its intent or capability."""
    intent: Id | None = None
    capability: Id | None = None
    text: Annotated[Text, Field(max_length=limits.REPLY_CHARACTERS)] | None = None
    """What its agent is told. With no intent or capability, an outline for the planner."""
    after: Names = []
    """Steps that must have ended. Those that its paths name need not be listed."""
    for_each: Path | Annotated[list[Any], AfterValidator(check_json)] | None = None
    """A list, or the path to one, such as `top.categories`."""
    inputs: dict[Id, Path] = {}
    """For each name, the path to its value."""
    facts: Values = {}
    """For each name, its value."""
    when: Annotated[dict[Path, Any], AfterValidator(check_json)] = {}
    """For each path, the value that it must have, or a list of those that it may."""
    optional: bool = False
    """The plan goes on if it fails."""
    review: bool = False
    """When no agent can do it, it waits for a person instead of failing."""
    replan: bool = False
    """Once it has ended, the planner may replace the steps that have not begun."""
    final: bool = False
    """It runs after all the others, and its answer is the plan's."""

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
        """None for an outline."""
        return self.intent or self.capability

    @property
    def reads(self) -> list[str]:
        """The steps whose results it cannot run without."""
        paths = [
            *self.inputs.values(),
            *([self.for_each] if isinstance(self.for_each, str) else []),
        ]
        return _steps_in(paths)

    @property
    def needs(self) -> list[str]:
        return [*self.after, *self.reads, *_steps_in(list(self.when))]


def _steps_in(paths: list[str]) -> list[str]:
    return [root for path in paths if (root := path.partition(".")[0]) != ITEM]


class Plan(Section):
    """A list of steps stands for a plan with only those."""

    steps: Annotated[list[PlanStep], Field(max_length=limits.STEPS)]
    planner: Id | None = None
    """The intent or capability that expands outlines and replans."""

    @model_validator(mode="before")
    @classmethod
    def _from_steps(cls, data: Any) -> Any:
        return {"steps": data} if isinstance(data, list) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        whole = handler.resolve_ref_schema(handler(schema))
        if "properties" in whole:
            plan = dict(whole)
            whole.clear()
            whole["anyOf"] = [plan, plan["properties"]["steps"]]
        return whole
