"""This module defines the catalog: a deployment's intents, fields, agents, tools and policy.

The docstring under each key is its description in the JSON Schema and in the manual's reference.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from shunter.contracts.adapters import Http, Llm, ToolAdapters
from shunter.contracts.approval import ApprovalSetting
from shunter.contracts.base import Duration, Id, Record, Text, Values, tag
from shunter.contracts.catalog_section import (
    AgentName,
    Fraction,
    Names,
    Section,
    Texts,
    Weight,
    Wording,
    listed,
)
from shunter.contracts.codec import digest
from shunter.contracts.file import MediaTypes
from shunter.contracts.plan import Plan
from shunter.contracts.policy import Policy
from shunter.contracts.rate import Rate
from shunter.contracts.remote import Remote
from shunter.contracts.source import Source

UNSURE = ""
"""The intent of a task that the catch-all agent got because the router was unsure of the intent."""

Risk = Literal["low", "medium", "high"]
Confirm = Literal["when_doubted", "unless_plain", "always"]


def _null_as_empty(table: Any) -> Any:
    """Read an entry that is null, such as `order_id:` in YAML, as one with every default."""
    if not isinstance(table, dict):
        return table
    return {name: {} if entry is None else entry for name, entry in table.items()}


_entries = BeforeValidator(_null_as_empty)


def _with_shadows_filled_in(agents: Any) -> Any:
    """Give a shadow that lists no capabilities the work of its agent."""

    def filled(agent: Any) -> Any:
        if not isinstance(agent, dict) or not agent.get("shadow_of") or agent.get("capabilities"):
            return agent
        real = agents.get(str(agent["shadow_of"]))
        real = dict(real) if isinstance(real, dict | Agent) else {}
        taken = {key: real[key] for key in ("tools", "hands_off_to", "plans") if key in real}
        return taken | agent | {"capabilities": real.get("capabilities") or []}

    return {n: filled(a) for n, a in agents.items()} if isinstance(agents, dict) else agents


def strictest(settings: Iterable[Confirm]) -> Confirm:
    """Return the `confirm` setting that asks the caller most often."""
    return max(settings, key=get_args(Confirm).index, default="when_doubted")


def _at_most_one(section: Section, *keys: str) -> None:
    if len(given := [key for key in keys if getattr(section, key)]) > 1:
        raise ValueError(f"it has both {given[0]} and {given[1]}; keep one")


class Intent(Section):
    """An intent is one thing that a request can ask for, such as `track_parcel`."""

    description: str = ""
    """What the intent is for, in a sentence or two. The classifier learns from it."""
    title: Wording | None = None
    """How a question to the caller names the intent: one text, or one for each language, as in
    `{en: ..., zh: ...}`. By default it is the description, or else an example.
    """
    examples: Texts = []
    """Requests that have this intent, in callers' own words. The classifier learns from them."""
    counter_examples: Texts = []
    """Requests that look like this intent, but ask for something else."""
    keywords: Texts = []
    """Words or phrases that raise this intent's score when a request contains one."""
    rules: Texts = []
    """RE2 patterns that choose this intent without the classifier. They ignore case. If the rules
    of several intents match, the first intent in the catalog wins.
    """
    inputs: Names = []
    """The fields that the intent needs. The caller is asked for any that is missing."""
    attachments: MediaTypes = []
    """The media types of the attachments that every agent which serves the intent is given, such as
    `application/pdf` or `image/*`.
    """
    before: Names = []
    """The intents that must run after this one, when one request asks for both."""
    requires: Names = []
    """The capabilities that an agent must all have to serve the intent. By default it requires the
    capability of its own name.
    """
    prefers: Names = []
    """Optional capabilities. An agent that has more of them ranks higher."""
    risk: Risk = "low"
    """How much harm a mistake can do. Only an agent whose `max_risk` is at least this may serve the
    intent. At `high`, the router must also be surer of it, and `confirm` has a stricter default.
    """
    confirm: Confirm | None = None
    """When a side effect waits for the caller's yes: `always`, `unless_plain` (unless the caller
    plainly ordered it) or `when_doubted` (only if there is a reason to doubt that it was meant).
    The default is `unless_plain` at high risk, and otherwise `when_doubted`.
    """
    permissions: Names = []
    """The permissions that the caller must all hold. A request that lacks one is rejected."""
    review: bool = False
    """Whether requests with this intent go straight to a person, and to no agent."""
    plan: Plan | None = None
    """A plan whose steps serve the intent, in place of a single agent."""

    @property
    def confirms(self) -> Confirm:
        """Return `confirm`, or its default for the intent's risk."""
        return self.confirm or ("unless_plain" if self.risk == "high" else "when_doubted")


class FieldKind(NamedTuple):
    """This is a ready-made kind of field, with what it takes to find its values."""

    name: str
    regions: tuple[str, ...]


Finder = str | FieldKind
"""What finds a field's values in a text: its pattern or its kind."""


class FieldSpec(Section):
    """A field is a named value that intents and agents can take as input, such as `order_id`."""

    pattern: Text | None = None
    """An RE2 pattern that finds the value in a text. It matches only a whole token, and never a
    part of a longer number.
    """
    kind: Literal["email", "phone", "card", "iban"] | None = None
    """A ready-made kind of value, in place of a `pattern`: an e-mail address, a phone number, a
    payment card's number or an IBAN. Only a value that passes the kind's checks is found.
    """
    regions: Names | None = None
    """For `kind: phone`, the countries whose numbers are found without a `+` and a country code.
    Each is a two-letter code, and the first that fits counts. By default they are US, GB and CN.
    """
    ask: Wording | None = None
    """The question that the caller gets when the value is missing: one text, or one for each
    language. By default it is "What is the NAME?".
    """
    source: Literal["context", "any"] = Field(default="any", alias="from")
    """Where the value may come from. With `context`, only the request's context may give it, never
    the text or an agent, and a request that needs it and lacks it is rejected.
    """
    public: bool = False
    """Whether every agent sees the value. Otherwise only those that take it as an input do."""
    sensitive: bool = False
    """Whether the value is masked in results, events and spans, and for every agent that does not
    take it as an input.
    """

    @model_validator(mode="after")
    def _is_found_one_way(self) -> Self:
        _at_most_one(self, "pattern", "kind")
        if self.regions is not None and self.kind != "phone":
            raise ValueError("regions applies only to a field with kind: phone")
        return self

    @property
    def finder(self) -> Finder | None:
        if self.kind is None:
            return self.pattern
        return FieldKind(
            self.kind, ("US", "GB", "CN") if self.regions is None else (*self.regions,)
        )

    @property
    def must_be_handed_over(self) -> bool:
        """Return whether an agent that hands off must supply the value.

        That is so when the catalog gives no other way to get it: no question, pattern or context.
        """
        return not (self.ask or self.finder or self.source == "context")


class Capability(Section):
    """These settings apply to an agent's task when it was routed for this capability."""

    tools: Names | None = None
    """The tools that the task may call. By default these are the agent's `tools`."""
    required_tools: Names = []
    """The tools that must each have been called successfully for an answer to be accepted."""
    inputs: Names = []
    """The fields that the agent needs for this capability, in addition to its own `inputs`."""
    input_schema: Values | None = None
    """A JSON Schema (2020-12) for `task.inputs`. If they do not fit, the agent is not chosen."""
    output_schema: Values | None = None
    """A JSON Schema (2020-12) for the answer's output. An answer that does not fit is refused."""


class Agent(Section):
    """An agent does the work of a request.

    At most one of `run`, `llm`, `http` and `a2a` says how it runs. With none, it has no worker.
    """

    run: Text | None = None
    """The Python function that is the agent, as `module:function`. It is given a `Task`."""
    llm: Llm | None = None
    """The language model that is the agent, with its instructions."""
    http: Http | None = None
    """The HTTP endpoint that is the agent. A URL alone will do."""
    a2a: Remote | None = None
    """The remote A2A agent that does the work. A URL alone will do."""
    description: str = ""
    """What the agent does. Model and HTTP agents that may hand off to it are shown this."""
    capabilities: Annotated[
        dict[Id, Capability],
        _entries,
        BeforeValidator(
            lambda value: {str(name): {} for name in value} if isinstance(value, list) else value,
            json_schema_input_type=list[str] | dict[str, Capability],
        ),
        listed,
    ]
    """The kinds of work that the agent can do: a list of names, or a table of their settings."""
    tools: Names = []
    """The tools that the agent may call. If a task may call any tools, its answer needs a
    successful call to at least one.
    """
    inputs: Names = []
    """The fields that the agent needs, in addition to the intent's `inputs`."""
    attachments: MediaTypes = []
    """The media types of the attachments that the agent is given, in addition to the intent's
    `attachments`. It sees no others.
    """
    permissions: Names = []
    """The permissions that the caller must all hold for this agent to be chosen."""
    max_risk: Risk = "medium"
    """The highest `risk` of an intent that the agent may serve."""
    languages: Names = []
    """The languages of the requests that the agent may take, such as `en`. By default, all."""
    hands_off_to: Names = []
    """The agents, intents and capabilities that this agent may hand off to or consult. A name that
    is an agent's means that agent. An agent never hands off to itself.
    """
    plans: bool | Names = False
    """Whether the agent may return a plan: `true` for any steps, or a list of the intents and
    capabilities that its steps may name.
    """
    context_tokens: Annotated[int, Field(ge=1)] | None = None
    """How many tokens of context the agent is shown. The default is `policy.context.tokens`."""
    timeout: Duration = 300
    """How long one run may take. A run that takes longer is a runtime failure."""
    concurrency: Annotated[int, Field(ge=1)] = 100
    """How many of the agent's tasks each worker process runs at once."""
    rate: Rate | None = None
    """How often the agent's tasks may start, over all workers, such as `600/m`. Starts are evenly
    spaced, and the other tasks are held until their turn.
    """
    accepts: Text | None = None
    """A function, as `module:function`, that is given the task before the agent starts. If it
    returns false, the task goes to another agent.
    """
    validators: Texts = []
    """Functions, as `module:function`, that check this agent's answers. Each gets a `Draft`."""
    quality: Fraction = 0.9
    """The success rate that the router assumes for the agent until it has measured one."""
    cost: Weight = 0
    """The cost of one run. The router uses it to rank agents, and it counts against the budget if
    the agent reports no cost.
    """
    share: Fraction | None = None
    """The share of its eligible requests that the agent takes, for trying out a new version. For
    the other requests it is the last resort. A conversation stays on the version that it began on.
    """
    shadow_of: AgentName | None = None
    """The agent of which this is a shadow. A shadow takes no request. It repeats that agent's runs,
    or their `share`, with no side effect, for `shunter agent compare`. If it lists no
    `capabilities`, it has that agent's, and by default its `tools`, `hands_off_to` and `plans`.
    """
    review: bool = False
    """Whether the agent stands for people. A request that is routed to it waits for review."""

    @property
    def runnable(self) -> bool:
        """Return whether the catalog says how to run the agent."""
        return bool(self.run or self.llm or self.http or self.a2a)

    @model_validator(mode="after")
    def _runs_one_way(self) -> Self:
        _at_most_one(self, "run", "llm", "http", "a2a")
        if self.shadow_of and (self.a2a or self.review):
            raise ValueError("a shadow needs run, llm or http, whose calls Shunter can hold back")
        return self


class Tool(ToolAdapters):
    """A tool is a function, an HTTP endpoint or an MCP tool that agents call with `task.call`."""

    run: Text | None = None
    """The Python function that is the tool, as `module:function`."""
    description: str = ""
    """What the tool does. Model and HTTP agents are shown this, and so is a caller who is asked to
    confirm a call.
    """
    timeout: Duration = 60
    """How long one call may take. If a side effect takes longer, its outcome is unknown."""
    rate: Rate | None = None
    """How often the tool may be called, across all workers, such as `20/s`. Calls are spaced
    evenly, and wait their turn without using up a timeout.
    """
    concurrency: Annotated[int, Field(ge=1)] | None = None
    """How many calls may be under way at once, across all workers."""
    permissions: Names = []
    """The permissions that the caller must all hold. They are checked at every call."""
    approval: ApprovalSetting = False
    """With `true`, each call waits until a person has approved it, with its exact arguments. With a
    list of rules, the first that fits a call decides, and a call that fits none needs no approval.
    """
    reconcile: Text | None = None
    """The reconciler, as `module:function` or the name of another tool. When the outcome of a side
    effect is unknown, it is given the idempotency key. It returns the call's result, or `None` if
    the provider has no such call.
    """
    deduplicates: bool = False
    """Whether the provider ignores a second call with the same idempotency key. If so, a call that
    the reconciler cannot find is made again. Otherwise a person decides.
    """
    distinct_by: Names = []
    """The arguments that tell side effects apart within one request. With `[order_id]`, a request
    can refund several orders. Without any, it makes the side effect only once.
    """
    once_per: Names = []
    """The arguments for whose values the side effect happens only once, across all of a tenant's
    requests. With `[order_id]`, no order is refunded twice.
    """
    undo: Id | None = None
    """The side-effect tool that takes this one back, if the request ends as failed, rejected or
    cancelled. It gets the call's arguments, and the call's result as `result` if it takes that.
    """
    success_patterns: Texts = []
    """RE2 patterns, such as `refunded`, by which an answer says that the side effect was made. They
    ignore case. Any agent's answer that matches one is refused, unless the request has the effect.
    """

    @property
    def runnable(self) -> bool:
        """Return whether the catalog says how to call the tool."""
        return bool(self.run or self.http or self.mcp)

    @model_validator(mode="after")
    def _effect_settings_need_an_effect(self) -> Self:
        _at_most_one(self, "run", "http", "mcp")
        names = ("reconcile", "deduplicates", "distinct_by", "once_per", "undo", "success_patterns")
        for name in names:
            if getattr(self, name) and not self.side_effect:
                raise ValueError(f"{name} applies only to a tool with side_effect: true")
        return self


class Catalog(Record, Section):
    """The catalog is the configuration of a deployment."""

    schema_: str = tag("catalog")
    intents: Annotated[dict[Id, Intent], _entries, Field(min_length=1)]
    """What requests can ask for, by name. There must be at least one."""
    fields: Annotated[dict[Id, FieldSpec], _entries] = {}
    """The named values that requests carry, such as `order_id`."""
    agents: Annotated[dict[AgentName, Agent], BeforeValidator(_with_shadows_filled_in)] = {}
    """The agents, by name. A name becomes part of a topic's name, so it may have only ASCII
    letters, digits, `_` and `-`.
    """
    tools: Annotated[dict[Id, Tool], _entries] = {}
    """The tools that agents call, by name."""
    sources: dict[AgentName, Source] = {}
    """Existing Kafka topics whose records are read as requests or signals, each under a name."""
    policy: Policy = Policy()
    """The thresholds, limits and timers of the whole deployment."""

    @cached_property
    def version(self) -> str:
        """Return a hash of the catalog's content."""
        # The order of the intents counts, because the first rule that matches decides.
        content = self.model_dump(exclude_defaults=True, exclude={"schema_"})
        return digest(content, list(self.intents))[:12]

    @cached_property
    def intents_version(self) -> str:
        """Return a hash of everything that the classifier learns from, and of nothing else."""
        taught = {"description", "examples", "counter_examples", "keywords"}
        intents = {name: intent.model_dump(include=taught) for name, intent in self.intents.items()}
        return digest(intents, self.policy.signals.model_dump())[:12]

    @cached_property
    def tools_in_undos(self) -> frozenset[str]:
        """Return the tools that have an undo, and those that are one."""
        pairs = ((name, tool.undo) for name, tool in self.tools.items() if tool.undo)
        return frozenset(name for pair in pairs for name in pair)

    @cached_property
    def shadows(self) -> dict[str, Agent]:
        return {name: agent for name, agent in self.agents.items() if agent.shadow_of}

    @cached_property
    def serving(self) -> dict[str, Agent]:
        """Return the agents that are no shadows. Only these may bear on a request."""
        return {name: agent for name, agent in self.agents.items() if not agent.shadow_of}

    @cached_property
    def canaries(self) -> dict[str, float]:
        """Return the share of each agent that has one above 0."""
        return {name: agent.share for name, agent in self.serving.items() if agent.share}

    def intent(self, name: str) -> Intent:
        """Return the intent of that name, or the one that stands for the capability of that name.

        For `UNSURE`, and for a name that has left the catalog, return an intent with every default.
        """
        return self.intents.get(name) or self.capability_intents.get(name) or Intent()

    @cached_property
    def capability_intents(self) -> dict[str, Intent]:
        """Return, for each capability, the intent whose policy applies when a step names it.

        Without this, naming a capability would be a way round an intent's permissions and risk. The
        policy is the strictest of the intents that require only that capability. If there are none,
        it is the strictest of those that require it among others.
        """
        needs = {name: intent.requires or [name] for name, intent in self.intents.items()}
        found = {}
        for capability in dict.fromkeys(n for a in self.serving.values() for n in a.capabilities):
            users = [name for name in needs if needs[name] == [capability]]
            users = users or [name for name in needs if capability in needs[name]]
            intents = [self.intents[name] for name in users]
            found[capability] = Intent(
                inputs=list(dict.fromkeys(name for i in intents for name in i.inputs)),
                permissions=list(dict.fromkeys(name for i in intents for name in i.permissions)),
                risk=max((i.risk for i in intents), key=get_args(Risk).index, default="low"),
                confirm=strictest(intent.confirms for intent in intents),
                review=any(intent.review for intent in intents),
            )
        return found

    @cached_property
    def known_fields(self) -> dict[str, FieldSpec]:
        """Return the declared fields, and a default one for each input that is not declared."""
        takers: list[Intent | Agent | Capability] = [*self.intents.values(), *self.serving.values()]
        takers += [c for agent in self.serving.values() for c in agent.capabilities.values()]
        return {name: FieldSpec() for taker in takers for name in taker.inputs} | self.fields

    def fields_of(self, intent: str) -> list[str]:
        """Return the names of the fields that work on an intent can use.

        They are the inputs of the intent, of its agents and of its plan's steps, and the public
        fields that have a pattern.
        """
        if intent not in self._fields_of:
            works, names = [intent], [name for name in self.patterns if name in self.public_fields]
            for work in works:  # The loop appends each plan's steps to this list.
                spec, needs = self.intent(work), self.requires(work)
                names += spec.inputs
                names += [
                    n for agent in self.agents_with(needs) for n in self.inputs_for(agent, needs)
                ]
                steps = spec.plan.steps if spec.plan else []
                works += [step.work for step in steps if step.work and step.work not in works]
            self._fields_of[intent] = list(dict.fromkeys(names))
        return self._fields_of[intent]

    @cached_property
    def _fields_of(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def has_side_effects(self) -> bool:
        remote = (agent.a2a.side_effect for agent in self.agents.values() if agent.a2a)
        return any(tool.side_effect for tool in self.tools.values()) or any(remote)

    @cached_property
    def success_patterns(self) -> dict[str, list[str]]:
        """Return the `success_patterns` of each tool that has any."""
        return {n: tool.success_patterns for n, tool in self.tools.items() if tool.success_patterns}

    @cached_property
    def public_fields(self) -> frozenset[str]:
        return frozenset(name for name, field in self.fields.items() if field.public)

    @cached_property
    def sensitive_fields(self) -> dict[str, FieldSpec]:
        return {name: field for name, field in self.fields.items() if field.sensitive}

    @cached_property
    def patterns(self) -> dict[str, Finder]:
        """Return the pattern or the kind of each field that has one."""
        return {name: field.finder for name, field in self.fields.items() if field.finder}

    @property
    def context_fields(self) -> list[str]:
        """Return the names of the fields that only a request's context may give."""
        return [name for name, field in self.fields.items() if field.source == "context"]

    @property
    def staffed(self) -> list[str]:
        """Return the names of the agents that have a task topic: all but shadows, and those that
        stand for people.
        """
        return [name for name, agent in self.serving.items() if not agent.review]

    def requires(self, intent: str) -> list[str]:
        """Return the capabilities that an agent needs to serve the intent."""
        return self.intent(intent).requires or [intent]

    def serves(self, agent: str, intent: str) -> bool:
        """Return whether the agent has every capability that the intent needs, and is no shadow."""
        held = self.agents[agent].capabilities
        return agent not in self.shadows and all(name in held for name in self.requires(intent))

    def agents_with(self, capabilities: list[str]) -> list[str]:
        """Return the names of the agents that have all of these capabilities."""
        first, *rest = (self._agents_by_capability.get(name, []) for name in capabilities)
        return [agent for agent in first if all(agent in more for more in rest)] if rest else first

    @cached_property
    def _agents_by_capability(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, agent in self.serving.items():
            for capability in agent.capabilities:
                found.setdefault(capability, []).append(name)
        return found

    def capabilities(self, agent: str, names: list[str]) -> list[Capability]:
        """Return the agent's settings for each of the named capabilities that it has."""
        held = self.agents[agent].capabilities if agent in self.agents else {}
        return [held[name] for name in names if name in held]

    def tools_for(self, agent: str, capabilities: list[str]) -> set[str]:
        """Return the tools that the agent may call in a task routed for these capabilities."""
        return {
            tool
            for capability in self.capabilities(agent, capabilities)
            for tool in (self.agents[agent].tools if capability.tools is None else capability.tools)
        }

    def can_have_side_effect(self, agent: str, capabilities: list[str]) -> bool:
        """Return whether the agent can make a side effect when routed for these capabilities."""
        if not self.has_side_effects or agent not in self.agents:
            return False
        remote, tools = self.agents[agent].a2a, self.tools_for(agent, capabilities)
        return bool(remote and remote.side_effect) or any(
            self.tools[name].side_effect for name in tools if name in self.tools
        )

    def attachments_for(self, agent: str, intent: str) -> list[str]:
        """Return the media types that an agent is given. A stand-in gets only its own."""
        if agent not in self.agents:
            return []
        if (real := self.agents[agent].shadow_of) in self.serving:
            return self.attachments_for(real, intent)
        shared = self.intent(intent).attachments if self.serves(agent, intent) else []
        return self.agents[agent].attachments + shared

    def attachments_of(self, intent: str) -> list[str]:
        """Return the media types that an intent lists, or that one of its agents does."""
        agents = [self.agents[name] for name in self.agents_with(self.requires(intent))]
        takers: list[Intent | Agent] = [self.intent(intent), *agents]
        return list(dict.fromkeys(kind for taker in takers for kind in taker.attachments))

    @cached_property
    def media_types(self) -> list[str]:
        """Return every media type that an intent or an agent lists."""
        takers: list[Intent | Agent] = [*self.intents.values(), *self.serving.values()]
        return list(dict.fromkeys(kind for taker in takers for kind in taker.attachments))

    def validators_of(self, agent: str) -> list[str]:
        own = self.agents[agent].validators if agent in self.agents else []
        return self.policy.validators + own

    def validates_all(self, agent: str | None = None) -> bool:
        """Return whether a caller gets only checked words from this agent, or from any at all."""
        agents = [agent] if agent else self.serving
        return self.policy.validators_see == "all" and any(map(self.validators_of, agents))

    def inputs_for(self, agent: str, capabilities: list[str]) -> list[str]:
        """Return the fields that the agent and these capabilities need, apart from the intent's."""
        names = self.agents[agent].inputs
        for capability in self.capabilities(agent, capabilities):
            names = names + capability.inputs
        return [*dict.fromkeys(names)]
