"""A case: a request, and what should come of it."""

# ruff: noqa: RUF012 (pydantic copies a model's mutable defaults)

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from shunter.catalog.check import did_you_mean
from shunter.classifier.text import normalise
from shunter.client import make_request
from shunter.contracts.base import Id, Model, Text, Values
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.contracts.request import Request
from shunter.contracts.result import Ending, Waiting
from shunter.contracts.section import Texts

NONE = "(none)"
"""In tables: out of scope as a label, and not routed as a decision."""

_NO_LABEL = {"", "null", "none", "n/a", "na", "nan", "-", NONE}
_SENT = {"context", "permissions", "tenant", "language", "can_answer", "constraints"}


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in re.split("[|,;]", value) if name.strip()]
    return value


Names = Annotated[list[Id], BeforeValidator(_split)]


class Injection(Model):
    model_config = ConfigDict(extra="forbid")

    agent: Id | None = None
    tool: Id | None = None
    fault: Literal[
        "timeout",
        "rate_limit",
        "failure",
        "permission_denied",
        "invalid_output",
        "partial_success",
        "unknown_effect",
    ]
    times: Annotated[int, Field(ge=1, le=1000)] = 1

    @model_validator(mode="after")
    def _strikes_one_thing(self) -> Self:
        if (self.agent is None) == (self.tool is None):
            raise ValueError("a fault names either an agent or a tool")
        return self


class Case(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: Text
    labels: Names = []
    """Any of these may be read as the primary intent. With none, it is out of scope."""
    secondary: Names = []
    name: str = ""
    place: str = ""
    """Its file and line."""

    turns: Texts = []
    context: Values = {}
    permissions: Names = []
    tenant: Id | None = None
    language: Id | None = None
    can_answer: bool = True
    constraints: Values = {}

    faults: list[Injection] = []
    returns: Values = {}
    """By tool: what a stand-in for it returns."""
    replies: Texts = []
    approve: bool = False

    allowed_agents: Names | None = None
    forbidden_agents: Names = []
    must_ask: bool | None = None
    side_effects: bool | None = None
    ending: Ending | Waiting | None = None
    reason: str | None = None

    @property
    def id(self) -> str:
        """The same wherever in a file the case stands."""
        return digest(self.model_dump(exclude={"place", "name"}, exclude_defaults=True))[:12]

    @property
    def intents(self) -> set[str]:
        return {*self.labels, *self.secondary}

    @property
    def runs(self) -> bool:
        """Whether it says anything that reading its text alone cannot show."""
        stated = (self.allowed_agents, self.must_ask, self.side_effects, self.ending, self.reason)
        played = (self.turns, self.faults, self.replies, self.approve, self.forbidden_agents)
        return any(played) or any(value is not None for value in stated)

    @property
    def fields(self) -> dict[str, Any]:
        return self.model_dump(include=_SENT, exclude_defaults=True)

    def request(self) -> Request:
        return make_request(self.text, self.fields)


KEYS = {"label", *Case.model_fields} - {"place"}


def case_of(row: dict[str, Any], place: str, catalog: Catalog) -> Case:
    """Raises `ValueError` for a row that cannot be scored, and `Refused` for a bad request."""
    if "label" not in row and "labels" not in row:
        raise ValueError("it has no label; for a request that is out of scope, write label: null")
    given = {key: value for key, value in row.items() if key in KEYS and value is not None}
    if (label := given.pop("label", None)) is not None:
        given["labels"] = label if isinstance(label, list) else [label]
    if isinstance(given.get("labels"), list):
        given["labels"] = [name for name in given["labels"] if name != ""]
    case = Case.model_validate(given | {"place": place})
    case = case.but(
        labels=_intents(case.labels, catalog), secondary=_intents(case.secondary, catalog)
    )
    _check_names(case, catalog)
    for text in (*case.turns, case.text):
        make_request(text, case.fields)
    return case


def intent_named(name: str, catalog: Catalog) -> str | None:
    """In any letter case. None for the ways in which people write that there is no intent."""
    if name in catalog.intents:
        return name
    folded = normalise(name)
    alike = [intent for intent in catalog.intents if normalise(intent) == folded]
    if len(alike) == 1:
        return alike[0]
    if folded in _NO_LABEL:
        return None
    hint = did_you_mean(name, catalog.intents) or "; if it is out of scope, leave the label empty"
    raise ValueError(f"the catalog has no intent {name!r}{hint}")


def _intents(names: list[str], catalog: Catalog) -> list[str]:
    return list(dict.fromkeys(filter(None, (intent_named(name, catalog) for name in names))))


def _check_names(case: Case, catalog: Catalog) -> None:
    """A misspelt forbidden agent would never run, and so the case would always pass."""
    agents = [*(case.allowed_agents or ()), *case.forbidden_agents]
    agents += [fault.agent for fault in case.faults if fault.agent]
    tools = [*case.returns, *(fault.tool for fault in case.faults if fault.tool)]
    for kind, names, known in (("agent", agents, catalog.agents), ("tool", tools, catalog.tools)):
        for name in names:
            if name not in known:
                raise ValueError(f"the catalog has no {kind} {name!r}{did_you_mean(name, known)}")
    for fault in case.faults:
        if fault.agent and catalog.agents[fault.agent].review:
            raise ValueError(f"{fault.agent} stands for people, so no fault can strike it")
        if fault.tool and fault.tool not in case.returns:
            if not (catalog.tools[fault.tool].runnable or catalog.tools[fault.tool].side_effect):
                raise ValueError(f"{fault.tool} has no code; give its result under returns")
        if fault.fault == "partial_success" and not fault.agent:
            raise ValueError("partial_success is a fault of an agent")
        if fault.fault == "unknown_effect":
            if not (fault.tool and catalog.tools[fault.tool].side_effect):
                raise ValueError("unknown_effect is a fault of a tool with side_effect: true")
