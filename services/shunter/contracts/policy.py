"""This module defines the catalog's `policy`: the thresholds, limits and timers of a deployment."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shunter.contracts import limits
from shunter.contracts.access import Access, Url
from shunter.contracts.base import Duration, Id, Text, Values
from shunter.contracts.catalog_section import AgentName, Fraction, Names, Section, Texts, Weight
from shunter.contracts.command import Command
from shunter.contracts.notice import Hook
from shunter.contracts.operations import Healthy, Recording, Retention
from shunter.contracts.request import Request
from shunter.contracts.small_talk import SmallTalk
from shunter.contracts.source import SchemaRegistry
from shunter.contracts.tenants import OTHER_TENANTS, UNLIMITED, Tenant

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Ceiling(Section):
    """These are the limits on what one request may use. A request's own `budget` can lower them."""

    time: Duration = 86400
    """How long a request may take, not counting the time that it waits or is pending. After
    that it fails.
    """
    attempts: Annotated[int, Field(ge=1, le=limits.ATTEMPTS)] = 20
    """How many runs of agents a request may use. After that it goes to review."""
    tokens: Annotated[int, Field(ge=1)] = 1_000_000
    """How many model tokens a request may use. After that it goes to review."""
    cost: Annotated[float, Field(gt=0)] = 1000
    """How much a request may cost, in the unit that agents report, before it goes to review."""


class Expiry(Section):
    """These say how long a request waits for a person before it fails with the reason `expired`."""

    question: Duration = 86400
    """How long a request waits for the caller to answer a question."""
    approval: Duration = 3 * 86400
    """How long a request waits for a person to approve a tool call."""
    review: Duration = 30 * 86400
    """How long a request waits for a person to review it."""
    person: Duration = 600
    """How long a session's messages wait for a person to take it over. After that they go to agents
    again, and those that have waited stay in review.
    """
    takeover: Duration = 1800
    """How long a takeover lasts after the person last wrote. Messages that they have not answered
    then go to review.
    """
    signal: Duration = 30 * 86400
    """How long `task.wait_for` waits if it is given no `timeout`. The agent then gets no data, and
    the request goes on.
    """


class Weights(Section):
    """These say how much each score counts when the router ranks the agents that may
    take a task.
    """

    success: Weight = 2
    """The weight of an agent's recent success rate, which raises its rank."""
    optional: Weight = 1
    """The weight, in an agent's favour, of its share of the intent's `prefers`."""
    load: Weight = 1
    """The weight of how busy an agent is, which lowers its rank."""
    latency: Weight = 0.5
    """The weight of how long an agent's runs take, which lowers its rank."""
    cost: Weight = 0.5
    """The weight of an agent's `cost`, which lowers its rank."""


class Circuit(Section):
    """These settings apply to the circuit breaker that each agent and each tool has."""

    failures: Annotated[int, Field(ge=1, le=100)] = 5
    """How many runtime failures in a row open a circuit."""
    cooldown: Duration = 10
    """How often each router lets one task through an open circuit. A success closes the circuit."""
    patience: Duration = 30
    """How long a request waits when the circuit of every eligible agent is open. After that it goes
    to the fallback.
    """


class Signals(Section):
    """These say how much each kind of evidence counts towards an intent's score."""

    similarity: Fraction = 0.7
    """The share of the score that comes from the text's meaning, as the encoder reads it. The rest
    comes from its wording, as n-grams.
    """
    keywords: Fraction = 0.4
    """How far a keyword moves its intent's score towards 1. At 0.4, it closes 40% of the gap."""
    inputs: Fraction = 0
    """How far an intent's score moves towards 1 when the request already has all its inputs."""


class Endpoint(Section):
    """An endpoint is a model behind an OpenAI-compatible API."""

    url: Annotated[str, Field(pattern="^https?://")]
    """The API's base URL, such as `http://localhost:8080/v1`."""
    model: Text
    """The name that the server knows the model by."""
    api_key_env: Text | None = None
    """The name of the environment variable that holds the API key."""


class ChatModel(Endpoint, Access):
    """A chat model is a language model on a server."""

    api: Literal["chat_completions", "responses", "anthropic"] = "chat_completions"
    """The API that the server speaks: OpenAI's Chat Completions, which most servers copy, OpenAI's
    Responses, or Anthropic's Messages.
    """
    parameters: Values = {}
    """Further parameters for each call to the model, such as `temperature` or `max_tokens`, under
    the names that its API gives them.
    """
    input_price: Weight = 0
    """The price of a million input tokens."""
    output_price: Weight = 0
    """The price of a million output tokens, which include those spent on thinking."""

    @field_validator("parameters")
    @classmethod
    def _leave_the_conversation_alone(cls, parameters: Values, info: ValidationInfo) -> Values:
        own = {"responses": ["input"], "anthropic": ["system"]}.get(info.data.get("api", ""), [])
        if ours := parameters.keys() & {"model", "messages", "tools", "stream", *own}:
            raise ValueError(f"{min(ours)} is set by Shunter; leave it out")
        return parameters


class Judge(ChatModel):
    """The judge is a language model that the router asks when its classifier is unsure."""

    timeout: Duration = 2
    """How long the router waits for the judge. With no answer, the intent stays unsure."""
    confidence: Fraction = 0.7
    """How sure the judge must be for its choice to count. Otherwise the classifier's stands."""


class Plans(Section):
    """These settings apply to every plan."""

    steps: Annotated[int, Field(ge=1, le=limits.STEPS)] = 100
    """How many steps one request may run. Each `for_each` item, each consultation and each
    replanning counts as one.
    """
    replans: Annotated[int, Field(ge=0)] = 3
    """How many times the planner may replace the remaining steps of one plan."""
    several_intents: bool = True
    """Whether every intent that a request asks for is run. If false, only the first is, and its
    agent finds the others in `task.unresolved`.
    """


class Context(Section):
    """These settings limit how much of the earlier turns, facts and steps an agent is shown."""

    tokens: Annotated[int, Field(ge=1)] = 4000
    """How many tokens of context an agent is shown, unless it has its own `context_tokens`. Past
    that, the oldest parts are summarised, and then left out.
    """
    summariser: ChatModel | None = None
    """The model that writes the summaries. Without one, a text's beginning is its summary."""
    timeout: Duration = 10
    """How long to wait for the summariser. With no answer, a text's beginning is its summary."""


class Calibration(Section):
    """A calibration corrects the classifier's confidence to fit your labelled requests.

    `shunter tune` writes it, and it holds only for one encoder and one set of intents.
    """

    encoder: str
    """Identifies the encoder's weights and the kind of confidence that it was made with."""
    intents: str
    """A hash of the intents that the calibration was made for."""
    weights: tuple[float, float, float, float]
    """The coefficients of a logistic regression: the intercept, and then the weights of the
    log-odds of the classifier's confidence, of its top score and of its margin.
    """
    confidence: Fraction
    """The threshold that replaces `policy.confidence` while the calibration holds."""
    high_risk_confidence: Fraction
    """The threshold that replaces `policy.high_risk_confidence` while the calibration holds."""


def _new_fields(names: list[str]) -> list[str]:
    known = [*Request.new_fields(), *Command.new_fields()]
    if other := [name for name in names if name not in known]:
        raise ValueError(f"{other[0]} cannot be ignored; expected {' or '.join(known)}")
    return names


def _form_of(given: Any) -> str:
    if isinstance(given, list | tuple):
        return "[list]"
    return "[endpoint]" if isinstance(given, dict | Endpoint) else "[name]"


def _cascade(encoders: list[str | Endpoint]) -> list[str | Endpoint]:
    if not 1 <= len(encoders) <= 3:
        raise ValueError(f"expected one to three encoders, and found {len(encoders)}")
    for place, encoder in enumerate(encoders):
        if isinstance(encoder, str) and encoder.strip().lower() in ("", "none"):
            raise ValueError("expected a model in each place of the list; n-grams always go first")
        if encoder in encoders[:place]:
            raise ValueError("an encoder is listed twice")
    return encoders


# The forms are told apart first, so that a mistake gets one message, and not one for each form.
_Name = Annotated[str, Tag("[name]")]
_Remote = Annotated[Endpoint, Tag("[endpoint]")]
_ONE = Discriminator(lambda given: _form_of(given).replace("list", "name"))
Encoders = Annotated[
    _Name
    | _Remote
    | Annotated[list[Annotated[_Name | _Remote, _ONE]], AfterValidator(_cascade), Tag("[list]")],
    Discriminator(_form_of),
]


class Policy(Section):
    """The policy holds the thresholds, limits and timers of a deployment."""

    encoder: Encoders = DEFAULT_ENCODER
    """The model that gives the classifier the meaning of a text: a name on the Hugging Face hub, a
    folder or an endpoint. A hub name may end in `@` and a revision. With `none`, the classifier
    goes by wording alone. A list of up to three is a cascade, the cheapest first: each reads only
    the texts that those before it are unsure of.
    """
    signals: Signals = Signals()
    """How much meaning, wording, keywords and inputs count towards an intent's score."""
    confidence: Fraction = 0.75
    """How confident the classifier must be of an intent. Below this, the intent is unsure."""
    high_risk_confidence: Fraction = 0.95
    """How confident the classifier must be of an intent that has `risk: high`."""
    margin: Fraction = 0.02
    """How far the best intent's raw score must lead the next. With less, the intent is unsure."""
    high_risk_margin: Fraction = 0.1
    """How far the raw score of an intent that has `risk: high` must lead the next."""
    calibration: Calibration | None = None
    """A correction of the classifier's confidence, as `shunter tune` writes it."""
    judge: Judge | None = None
    """A language model that the router asks when the classifier is unsure."""
    unsure: Literal["ask", "catch_all", "review"] = "ask"
    """What follows when the intent stays unsure: `ask` the caller, give the request to the
    `catch_all` agent, or have a person `review` it.
    """
    schema_registry: SchemaRegistry | None = None
    """The registry with which routers read Avro and Protobuf, on `requests` and from sources."""
    ignore_fields: Annotated[Names, AfterValidator(_new_fields)] = []
    """Newer fields to ignore on the topics, such as a request's `priority` or a command's
    `arguments`. Use it if your producers send a field of that name with a meaning of their own.
    """
    session: Duration = 3600
    """How long a session remembers a turn."""
    gather: Duration | None = None
    """How long a session's new turn waits for the caller's next message, such as `2s`. Messages
    that come within this time of each other are joined into one turn.
    """
    small_talk: SmallTalk | Literal[False] = SmallTalk()
    """What follows a greeting, thanks or a goodbye that no intent takes. By default it is a short
    reply. With `false`, such a message is treated like any other of unsure intent.
    """
    takeover: Literal["auto", "always", "manual"] = "auto"
    """When a session's messages wait for a person who has yet to take it over. With `auto`, they do
    once the caller has asked for one, for up to `expiry.person`. With `always`, they also do after
    any intent or agent with `review: true`, and after any escalation. With `manual`, they never do,
    and a request for a person is routed like any other.
    """
    max_questions: Annotated[int, Field(ge=0, le=10)] = 3
    """How many times the router asks the caller one thing, before the request goes to review."""
    max_handoffs: Annotated[int, Field(ge=0)] = 5
    """How many handoffs a request may have. After that it goes to review."""
    retries: Annotated[int, Field(ge=0)] = 2
    """How many times an agent is retried after a runtime failure, before another agent is tried."""
    backoff: Duration = 0.5
    """The delay before the first retry. It doubles each time, and jitter takes off up to half."""
    max_backoff: Duration = 60
    """The longest that `backoff` grows to. An agent's `retry_after` can ask for more."""
    max_crashes: Annotated[int, Field(ge=1)] = 3
    """How many times a process may die on one task or record. After that it becomes a dead letter,
    and its request goes to review.
    """
    pickup: Duration = 300
    """How long an agent's tasks may go with no worker to take them, before it is passed over."""
    outage: Duration | None = None
    """How long a request stays `pending` while all of its agents are away, drained or failing. It
    goes on by itself when one is back, and to review after this time. Without this key, it goes
    to review without waiting.
    """
    lease: Duration = 15
    """How long a worker may be silent before it is taken for dead, and its tasks are retried."""
    shortcuts: bool = True
    """Whether a process that has several roles takes their steps in one transaction where it can.
    With `false`, every packet goes by its topic, which is slower.
    """
    budget: Ceiling = Ceiling()
    """The limits on the time, attempts, tokens and cost of each request."""
    tenants: dict[Id, Tenant] = {}
    """The share and the limits of each tenant, by name. `"*"` stands for each tenant that is not
    named. With none, every weight is 1 and nothing is limited.
    """
    plans: Plans = Plans()
    """The limits on plans, and whether a request may run several intents."""
    context: Context = Context()
    """The limit on how much context an agent is shown, and how the rest is summarised."""
    expiry: Expiry = Expiry()
    """How long a request waits for an answer, an approval or a review."""
    stand_ins: dict[Id, Id] = {}
    """For each capability, another to fall back to when its agents have all failed, as in
    `{issue_refund: draft_refund}`. The result is then marked `degraded`.
    """
    catch_all: AgentName | None = None
    """The agent that is tried last, when the others have failed. It also takes requests of unsure
    intent under `unsure: catch_all`, or when the caller cannot be asked.
    """
    weights: Weights = Weights()
    """How much success, optional capabilities, load, latency and cost count in an agent's rank."""
    window: Duration = 300
    """The period over which the success and latency of agents are measured."""
    circuit: Circuit = Circuit()
    """When the circuit breaker of an agent or a tool opens, and how it closes again."""
    healthy: Healthy = Healthy()
    """The range in which each rate counts as healthy, for the console and the alerts."""
    retention: Retention = Retention()
    """How long the ledger keeps a request, and its id, after the request has ended."""
    max_signals: Annotated[int, Field(ge=0, le=1_000_000)] = 10_000
    """How many signals that no request has claimed are kept for one tenant. A further one becomes a
    dead letter, unless a request is waiting for it.
    """
    record: Recording = Recording()
    """Whether prompts, replies and tools' arguments are kept, for `shunter trace` to show."""
    guards: Texts = []
    """Functions, each as `module:function`, that see every request and every reply to a question
    before any classifier, judge or agent. Each is given an `Incoming`, and they run in this order.
    """
    guard_timeout: Duration = 5
    """How long one call of a guard may take. After that the request goes to review."""
    validators: Texts = []
    """Functions, as `module:function`, that check every agent's answers. Each gets a `Draft`."""
    validators_see: Literal["answers", "all"] = "answers"
    """With `all`, an agent's validators also check its questions, proposed calls, plans and
    reasons. What they cannot check in time, such as its progress, is withheld from the caller.
    """
    on_denied: Literal["review", "reject"] = "review"
    """What follows when an agent or a tool finds a permission missing during a run: `review` by a
    person, or `reject` the request.
    """
    on_review: Text | None = None
    """A function, as `module:function`, that is given each `Result` that waits for review, for
    example to open a ticket. It may be called more than once for one review.
    """
    on_wait: Hook | None = None
    """What is told of each approval, review, escalation and message for a person, at least once:
    a function, as `module:function`, or a webhook, as `{http: URL}`.
    """
    console_url: Url = "http://localhost:8700"
    """The address at which people reach the console, for the links that `on_wait` is given."""

    @field_validator("outage", "gather", mode="before")
    @classmethod
    def _is_no_switch(cls, given: Any) -> Any:
        if isinstance(given, bool):  # True would be read as one second.
            raise ValueError(
                "expected how long to wait, such as 2s or 1h; leave it out for no wait"
            )
        return given

    def tenant(self, name: str) -> Tenant:
        """Return the share and the limits that apply to a tenant."""
        return self.tenants.get(name) or self.tenants.get(OTHER_TENANTS) or UNLIMITED

    @property
    def encoders(self) -> tuple[str | Endpoint, ...]:
        return tuple(self.encoder) if isinstance(self.encoder, list) else (self.encoder,)

    @property
    def encoder_name(self) -> str:
        return ", then ".join(e if isinstance(e, str) else e.model for e in self.encoders)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """Drop nulls as every section does, except that `encoder: null` means `encoder: none`."""
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        if str(data.get("encoder", "")).lower() == "none":
            given["encoder"] = "none"
        return given
