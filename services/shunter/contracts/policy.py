"""The catalog's policy: its thresholds, limits and timers."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Duration, Id, Text
from shunter.contracts.operations import Healthy, Retention
from shunter.contracts.section import AgentName, Fraction, Section, Texts, Weight

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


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


class Plans(Section):
    steps: Annotated[int, Field(ge=1, le=limits.STEPS)] = 100
    """In one request. Each item, consultation and replanning counts as one."""
    replans: Annotated[int, Field(ge=0)] = 3
    """How often one plan may be replaced."""
    several_intents: bool = True
    """Whether every intent that a request asks for is run, or only the first."""


class Context(Section):
    tokens: Annotated[int, Field(ge=1)] = 4000
    """What an agent is shown at most, unless it has its own `context_tokens`."""
    summariser: Endpoint | None = None
    timeout: Duration = 10
    """For the summariser. Without its answer, a text's beginning stands for it."""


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
    plans: Plans = Plans()
    context: Context = Context()
    expiry: Expiry = Expiry()
    stand_ins: dict[Id, Id] = {}
    """For a capability, the nearby one to fall back to."""
    catch_all: AgentName | None = None
    weights: Weights = Weights()
    window: Duration = 300
    """Over which success and latency are measured."""
    circuit: Circuit = Circuit()
    healthy: Healthy = Healthy()
    retention: Retention = Retention()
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
