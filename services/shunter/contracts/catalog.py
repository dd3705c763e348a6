"""The catalog: what a request can be, who can do it, and under which policy."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Duration, Id, Record, Text, Values, Written, tag
from shunter.contracts.codec import digest

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

UNSURE = ""
"""The intent of a step whose request was given to the catch-all agent unread."""

Risk = Literal["low", "medium", "high"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
# One item may be written without its brackets.
_listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Names = Annotated[list[Id], _listed]
Texts = Annotated[list[Text], _listed]
# `order_id:` with nothing after it is an entry that takes every default.
_entries = BeforeValidator(
    lambda table: (
        {name: {} if entry is None else entry for name, entry in table.items()}
        if isinstance(table, dict)
        else table
    )
)
Wording = Text | dict[str, Text]


def _topic_safe(name: str) -> str:
    if not (name.isascii() and name.replace("_", "a").replace("-", "a").isalnum()):
        raise ValueError("an agent's name is part of a topic's: use only A-Z, a-z, 0-9, _ and -")
    return name


AgentName = Annotated[str, Field(max_length=100), AfterValidator(_topic_safe)]


class Section(Written):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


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
    description: str = ""
    capabilities: Annotated[
        dict[Id, Capability],
        _entries,
        BeforeValidator(
            lambda value: {str(name): {} for name in value} if isinstance(value, list) else value,
            json_schema_input_type=list[str] | dict[str, Capability],
        ),
        _listed,
    ]
    tools: Names = []
    inputs: Names = []
    permissions: Names = []
    """The caller must hold these."""
    max_risk: Risk = "medium"
    languages: Names = []
    """Default: all."""
    hands_off_to: Names = []
    """Agents or intents. A person is always allowed, the agent itself never."""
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


class Tool(Section):
    run: Text | None = None
    description: str = ""
    timeout: Duration = 60
    permissions: Names = []
    """Checked at every call."""
    approval: bool = False
    side_effect: bool = False
    reconcile: Text | None = None
    """`module:function`: (idempotency_key) -> the result, or None if not found."""
    deduplicates: bool = False
    """The provider ignores a second call under one key."""
    distinct_by: Names = []
    """Arguments that make a second call in one request a different effect."""
    once_per: Names = []
    """Arguments for which the effect happens once, across a tenant's requests."""

    @model_validator(mode="after")
    def _effect_settings_need_an_effect(self) -> Self:
        for name in ("reconcile", "deduplicates", "distinct_by", "once_per"):
            if getattr(self, name) and not self.side_effect:
                raise ValueError(f"{name} applies only to a tool with side_effect: true")
        return self


class Ceiling(Section):
    time: Duration = 86400
    attempts: Annotated[int, Field(ge=1, le=limits.ATTEMPTS)] = 20
    tokens: Annotated[int, Field(ge=1)] = 1_000_000
    cost: Annotated[float, Field(gt=0)] = 1000


class Expiry(Section):
    question: Duration = 86400
    approval: Duration = 3 * 86400
    review: Duration = 30 * 86400


class Weights(Section):
    success: Weight = 2
    optional: Weight = 1
    load: Weight = 1
    latency: Weight = 0.5
    cost: Weight = 0.5


class Circuit(Section):
    failures: Annotated[int, Field(ge=1, le=100)] = 5
    """Runtime failures in a row that open it."""
    cooldown: Duration = 10
    """Between probes."""
    patience: Duration = 30
    """How long a request waits when every eligible agent's circuit is open."""


class Signals(Section):
    """What counts towards an intent's score."""

    similarity: Fraction = 0.7
    """The share of meaning, by the encoder, against wording, by n-grams."""
    keywords: Fraction = 0.4
    """How much of the way to a score of 1 a keyword takes its intent."""
    inputs: Fraction = 0
    """The same, for an intent whose inputs the request already holds."""


class Endpoint(Section):
    """A model behind an OpenAI-compatible API."""

    url: Annotated[str, Field(pattern="^https?://")]
    """Such as `http://localhost:8080/v1`."""
    model: Text
    api_key_env: Text | None = None
    """The environment variable that holds the key."""


class Judge(Endpoint):
    timeout: Duration = 2
    confidence: Fraction = 0.7
    """Below this, the classifier's verdict stands."""


class Calibration(Section):
    """Written by `shunter tune`, for one encoder and one set of intents."""

    encoder: str
    intents: str
    weights: tuple[float, float, float, float]
    """Of 1, the log-odds of the classifier's confidence, its top score, and its margin."""
    confidence: Fraction
    high_risk_confidence: Fraction


class Policy(Section):
    encoder: str | Endpoint = DEFAULT_ENCODER
    """A hub name, a folder, an endpoint, or `none`."""
    signals: Signals = Signals()
    confidence: Fraction = 0.75
    high_risk_confidence: Fraction = 0.95
    margin: Fraction = 0.02
    """How far the best intent's raw score must lead the next."""
    high_risk_margin: Fraction = 0.1
    calibration: Calibration | None = None
    judge: Judge | None = None
    unsure: Literal["ask", "catch_all", "review"] = "ask"
    session: Duration = 3600
    """How long a turn is remembered in its session."""
    max_questions: Annotated[int, Field(ge=0, le=10)] = 3
    """How often the router asks the same thing before it turns to a person."""
    max_handoffs: Annotated[int, Field(ge=0)] = 5
    retries: Annotated[int, Field(ge=0)] = 2
    """Of one agent, after runtime failures."""
    backoff: Duration = 0.5
    max_backoff: Duration = 60
    max_crashes: Annotated[int, Field(ge=1)] = 3
    pickup: Duration = 300
    """How long a task waits for a worker."""
    lease: Duration = 15
    """How long a silent worker is taken to be alive."""
    budget: Ceiling = Ceiling()
    expiry: Expiry = Expiry()
    stand_ins: dict[Id, Id] = {}
    """For a capability, the nearby one to fall back to."""
    catch_all: AgentName | None = None
    weights: Weights = Weights()
    window: Duration = 300
    """Over which success and latency are measured."""
    circuit: Circuit = Circuit()
    validators: Texts = []
    on_denied: Literal["review", "reject"] = "review"
    on_review: Text | None = None
    """`module:function`: given each result that waits for review."""

    @property
    def encoder_name(self) -> str:
        return self.encoder if isinstance(self.encoder, str) else self.encoder.model

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """Here alone a null has a meaning: `encoder: null` is `encoder: none`."""
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        if str(data.get("encoder", "")).lower() == "none":
            given["encoder"] = "none"
        return given


class Catalog(Record, Section):
    schema_: str = tag("catalog")
    intents: Annotated[dict[Id, Intent], _entries, Field(min_length=1)]
    fields: Annotated[dict[Id, FieldSpec], _entries] = {}
    agents: dict[AgentName, Agent] = {}
    tools: Annotated[dict[Id, Tool], _entries] = {}
    policy: Policy = Policy()

    @cached_property
    def version(self) -> str:
        # The order of intents counts, since the first rule that matches decides.
        return digest(self.model_dump(exclude_defaults=True), list(self.intents))[:12]

    @cached_property
    def intents_version(self) -> str:
        """Changes with whatever the classifier learns from, and with nothing else."""
        taught = {"description", "examples", "counter_examples", "keywords"}
        intents = {name: intent.model_dump(include=taught) for name, intent in self.intents.items()}
        return digest(intents, self.policy.signals.model_dump())[:12]

    def intent(self, name: str) -> Intent:
        """A blank one for `UNSURE`, and for an intent that has left the catalog."""
        return self.intents.get(name) or Intent()

    @cached_property
    def known_fields(self) -> dict[str, FieldSpec]:
        """The declared fields, and the inputs that are only named."""
        takers: list[Intent | Agent | Capability] = [*self.intents.values(), *self.agents.values()]
        takers += [c for agent in self.agents.values() for c in agent.capabilities.values()]
        return {name: FieldSpec() for taker in takers for name in taker.inputs} | self.fields

    def requires(self, intent: str) -> list[str]:
        return self.intent(intent).requires or [intent]

    def serves(self, agent: str, intent: str) -> bool:
        return all(name in self.agents[agent].capabilities for name in self.requires(intent))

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
        lists = [c.inputs for c in self.capabilities(agent, capabilities)]
        return list(dict.fromkeys(self.agents[agent].inputs + [n for ns in lists for n in ns]))
