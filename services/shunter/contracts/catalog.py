"""The catalog: what a request can be, who can do it, and under which policy."""

from functools import cached_property
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from shunter.contracts.adapters import Http, Llm, ToolAdapters
from shunter.contracts.base import Duration, Id, Record, Text, Values, tag
from shunter.contracts.codec import digest
from shunter.contracts.plan import Plan
from shunter.contracts.policy import Policy
from shunter.contracts.remote import Remote
from shunter.contracts.section import AgentName, Fraction, Names, Section, Texts, Weight, listed
from shunter.contracts.source import Source

UNSURE = ""
"""The intent of a step whose request was given to the catch-all agent unread."""

Risk = Literal["low", "medium", "high"]
# `order_id:` with nothing after it is an entry that takes every default.
_entries = BeforeValidator(
    lambda table: (
        {name: {} if entry is None else entry for name, entry in table.items()}
        if isinstance(table, dict)
        else table
    )
)
Wording = Text | dict[str, Text]


def _at_most_one(section: Section, *keys: str) -> None:
    if len(given := [key for key in keys if getattr(section, key)]) > 1:
        raise ValueError(f"it has both {given[0]} and {given[1]}; keep one")


class Intent(Section):
    description: str = ""
    title: Wording | None = None
    """How a question to the caller names it: one text, or one for each language."""
    examples: Texts = []
    counter_examples: Texts = []
    """Texts that look like this intent and are not."""
    keywords: Texts = []
    """Add weight."""
    rules: Texts = []
    """Regular expressions that decide outright."""
    inputs: Names = []
    """Asked for when missing."""
    before: Names = []
    """Intents that this one goes ahead of, when a request asks for both."""
    requires: Names = []
    """Capabilities. Default: the intent's own name."""
    prefers: Names = []
    """Optional capabilities, which raise an agent's rank."""
    risk: Risk = "low"
    permissions: Names = []
    """The caller must hold these."""
    review: bool = False
    """Goes straight to a person."""
    plan: Plan | None = None
    """Steps that serve it, in place of one agent."""


class FieldSpec(Section):
    pattern: Text | None = None
    """Finds the field in text, as a whole token."""
    ask: Wording | None = None
    source: Literal["context", "any"] = Field(default="any", alias="from")
    """`context`: never taken from text or from an agent."""
    public: bool = False
    """Every agent may see it."""
    sensitive: bool = False
    """Masked everywhere but for agents that take it as an input."""

    @property
    def owed(self) -> bool:
        """Whether only an agent that hands off can supply it, since the caller is not asked."""
        return not (self.ask or self.pattern or self.source == "context")


class Capability(Section):
    tools: Names | None = None
    """Default: the agent's tools."""
    required_tools: Names = []
    """An answer needs a successful call to each of these."""
    inputs: Names = []
    input_schema: Values | None = None
    output_schema: Values | None = None


class Agent(Section):
    run: Text | None = None
    """`module:function`."""
    llm: Llm | None = None
    http: Http | None = None
    a2a: Remote | None = None
    description: str = ""
    capabilities: Annotated[
        dict[Id, Capability],
        _entries,
        BeforeValidator(
            lambda value: {str(name): {} for name in value} if isinstance(value, list) else value,
            json_schema_input_type=list[str] | dict[str, Capability],
        ),
        listed,
    ]
    tools: Names = []
    inputs: Names = []
    permissions: Names = []
    """The caller must hold these."""
    max_risk: Risk = "medium"
    languages: Names = []
    """Default: all."""
    hands_off_to: Names = []
    """Agents, intents or capabilities, to hand off to or to consult. Never the agent itself."""
    plans: bool | Names = False
    """It may answer with a plan: of any steps, or of these intents and capabilities."""
    context_tokens: Annotated[int, Field(ge=1)] | None = None
    """Default: the policy's."""
    timeout: Duration = 300
    concurrency: Annotated[int, Field(ge=1)] = 100
    """In each worker process."""
    accepts: Text | None = None
    """`module:function`: given the task, may refuse it before the agent starts."""
    validators: Texts = []
    quality: Fraction = 0.9
    """The success rate assumed until there is a record."""
    cost: Weight = 0
    """Of one run, where the agent reports none."""
    share: Fraction | None = None
    """Takes this share of the traffic that it is eligible for, and is otherwise the last resort."""
    review: bool = False
    """Stands for people: a request routed here waits for review."""

    @property
    def runnable(self) -> bool:
        return bool(self.run or self.llm or self.http or self.a2a)

    @model_validator(mode="after")
    def _runs_one_way(self) -> Self:
        _at_most_one(self, "run", "llm", "http", "a2a")
        return self


class Tool(ToolAdapters):
    run: Text | None = None
    description: str = ""
    timeout: Duration = 60
    permissions: Names = []
    """Checked at every call."""
    approval: bool = False
    reconcile: Text | None = None
    """`module:function`, or a tool: (idempotency_key) -> the result, or None if not found."""
    deduplicates: bool = False
    """The provider ignores a second call under one key."""
    distinct_by: Names = []
    """Arguments that make a second call in one request a different effect."""
    once_per: Names = []
    """Arguments for which the effect happens once, across a tenant's requests."""

    @property
    def runnable(self) -> bool:
        return bool(self.run or self.http or self.mcp)

    @model_validator(mode="after")
    def _effect_settings_need_an_effect(self) -> Self:
        _at_most_one(self, "run", "http", "mcp")
        for name in ("reconcile", "deduplicates", "distinct_by", "once_per"):
            if getattr(self, name) and not self.side_effect:
                raise ValueError(f"{name} applies only to a tool with side_effect: true")
        return self


class Catalog(Record, Section):
    schema_: str = tag("catalog")
    intents: Annotated[dict[Id, Intent], _entries, Field(min_length=1)]
    fields: Annotated[dict[Id, FieldSpec], _entries] = {}
    agents: dict[AgentName, Agent] = {}
    tools: Annotated[dict[Id, Tool], _entries] = {}
    sources: dict[AgentName, Source] = {}
    policy: Policy = Policy()

    @cached_property
    def version(self) -> str:
        # The order of intents counts, since the first rule that matches decides.
        content = self.model_dump(exclude_defaults=True, exclude={"schema_"})
        return digest(content, list(self.intents))[:12]

    @cached_property
    def intents_version(self) -> str:
        """Changes with whatever the classifier learns from, and with nothing else."""
        taught = {"description", "examples", "counter_examples", "keywords"}
        intents = {name: intent.model_dump(include=taught) for name, intent in self.intents.items()}
        return digest(intents, self.policy.signals.model_dump())[:12]

    def intent(self, name: str) -> Intent:
        """Also of a capability. A blank one for `UNSURE`, and for what has left the catalog."""
        return self.intents.get(name) or self.capability_intents.get(name) or Intent()

    @cached_property
    def capability_intents(self) -> dict[str, Intent]:
        """What each capability comes with when a step names it, so that this is no way round.

        It is the strictest of the intents that need that capability alone or, where there is
        none, of those that need it among others.
        """
        needs = {name: intent.requires or [name] for name, intent in self.intents.items()}
        found = {}
        for capability in dict.fromkeys(n for a in self.agents.values() for n in a.capabilities):
            users = [name for name in needs if needs[name] == [capability]]
            users = users or [name for name in needs if capability in needs[name]]
            intents = [self.intents[name] for name in users]
            found[capability] = Intent(
                inputs=list(dict.fromkeys(name for i in intents for name in i.inputs)),
                permissions=list(dict.fromkeys(name for i in intents for name in i.permissions)),
                risk=max((i.risk for i in intents), key=get_args(Risk).index, default="low"),
                review=any(intent.review for intent in intents),
            )
        return found

    @cached_property
    def known_fields(self) -> dict[str, FieldSpec]:
        """The declared fields, and the inputs that are only named."""
        takers: list[Intent | Agent | Capability] = [*self.intents.values(), *self.agents.values()]
        takers += [c for agent in self.agents.values() for c in agent.capabilities.values()]
        return {name: FieldSpec() for taker in takers for name in taker.inputs} | self.fields

    @cached_property
    def public_fields(self) -> frozenset[str]:
        return frozenset(name for name, field in self.fields.items() if field.public)

    @cached_property
    def sensitive_fields(self) -> dict[str, FieldSpec]:
        return {name: field for name, field in self.fields.items() if field.sensitive}

    @cached_property
    def patterns(self) -> dict[str, str]:
        """Of the fields that have one."""
        return {name: field.pattern for name, field in self.fields.items() if field.pattern}

    @property
    def context_fields(self) -> list[str]:
        """Those that only a request's context may give."""
        return [name for name, field in self.fields.items() if field.source == "context"]

    @property
    def staffed(self) -> list[str]:
        """The agents that workers run, and not those that stand for people."""
        return [name for name, agent in self.agents.items() if not agent.review]

    def requires(self, intent: str) -> list[str]:
        return self.intent(intent).requires or [intent]

    def serves(self, agent: str, intent: str) -> bool:
        return all(name in self.agents[agent].capabilities for name in self.requires(intent))

    def holders(self, capabilities: list[str]) -> list[str]:
        """The agents that have all of these."""
        first, *rest = (self._holders.get(name, []) for name in capabilities)
        return [agent for agent in first if all(agent in more for more in rest)] if rest else first

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, agent in self.agents.items():
            for capability in agent.capabilities:
                found.setdefault(capability, []).append(name)
        return found

    def capabilities(self, agent: str, names: list[str]) -> list[Capability]:
        """Those of the named capabilities that the agent has in this catalog."""
        held = self.agents[agent].capabilities if agent in self.agents else {}
        return [held[name] for name in names if name in held]

    def tools_for(self, agent: str, capabilities: list[str]) -> set[str]:
        """What a task routed for these capabilities may call."""
        return {
            tool
            for capability in self.capabilities(agent, capabilities)
            for tool in (self.agents[agent].tools if capability.tools is None else capability.tools)
        }

    def inputs_for(self, agent: str, capabilities: list[str]) -> list[str]:
        """What the agent itself needs, beside the intent's inputs."""
        names = self.agents[agent].inputs
        for capability in self.capabilities(agent, capabilities):
            names = names + capability.inputs
        return [*dict.fromkeys(names)]
