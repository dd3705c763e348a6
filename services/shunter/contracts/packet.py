"""The handoff packet: all that is known of a request, so that any replica can take it."""

from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from shunter.contracts.base import Carried, Record, tag
from shunter.contracts.command import Command
from shunter.contracts.plan import PlanStep
from shunter.contracts.report import Action, Failure, Report
from shunter.contracts.request import Request
from shunter.contracts.result import Effect, Evidence, StepStatus, Wait

MAIN = "main"

Rung = Literal["primary", "stand_in", "catch_all"]
Layer = Literal[
    "caller",
    "rule",
    "classifier",
    "session",
    "judge",
    "reply",
    "handoff",
    "plan",
    "consult",
    "person",
]
PlanSource = Literal["request", "template", "intents", "planner", "consult"]
Why = Literal["first", "handoff", "retry", "substitute", "resume"]


def within(branch: str, owner: str) -> bool:
    """Whether a branch is that one, or runs a step of its plan at any depth."""
    return f"{branch}/".startswith(f"{owner}/")


def owner_of(branch: str) -> str:
    """The branch whose plan this one runs a step of."""
    return branch.rpartition("/")[0]


def step_of(branch: str) -> str | None:
    """The name that results give a branch. The main one has none."""
    return branch.partition("/")[2] or None


class Trace(Carried):
    trace_id: str
    span_id: str
    """The request's root span, which every later span hangs from."""
    sampled: bool = True
    state: str = ""

    def parent(self, span_id: str) -> str:
        """The W3C `traceparent` of a span in this trace."""
        return f"00-{self.trace_id}-{span_id}-{'01' if self.sampled else '00'}"


class Fact(Carried):
    value: Any
    source: Literal["context", "text", "reply", "agent", "judge", "session", "plan"]
    agent: str | None = None
    at: datetime
    step: int = 0
    """How long the trail was when this was learnt."""


class Goal(Carried):
    """What the request is taken to be now. A handoff or a person sets a new one."""

    intent: str | None = None
    layer: Layer = "classifier"
    """What decided the intent."""
    capability: bool = False
    """`intent` names a capability. An intent that leaves the catalog does not become one."""
    confidence: float = 1.0
    scores: dict[str, float] = {}
    """The likeliest intents, best first. The first is the best guess, even when unsure."""
    secondary: list[str] = []
    """Other intents that the request asks for, in order."""
    mentions: dict[str, str] = {}
    """Where it asks for several, each with its own words, as mentioned. Each runs as a step."""
    doubtful: list[str] = []
    """Intents that the caller has not plainly asked for, so that their side effects need a yes."""
    agent: str | None = None
    """The agent that a handoff or a person named."""
    sender: str | None = None
    """The agent that handed off. Every agent tried for this goal needs an edge from it."""
    reason: str = ""
    since: int = 0
    """Where in the trail the attempts at this goal begin."""
    held_since: datetime | None = None
    """When it began to wait for a circuit to close."""


class Turn(Carried):
    """An earlier request of the session, shortened, with its sensitive fields masked."""

    text: str
    answer: str | None = None
    intent: str | None = None
    fields: dict[str, str] = {}
    """The values that it held, so that they can be hidden from agents that may not see them."""


class Continued(Carried):
    request_id: str
    text: str


class Budget(Carried):
    """What is left."""

    deadline: datetime
    attempts: int
    handoffs: int
    tokens: int
    cost: float

    @property
    def exhausted(self) -> str | None:
        """The name of what has run out, if another run of an agent cannot be paid for."""
        return next(
            (name for name in ("attempts", "tokens", "cost") if getattr(self, name) <= 0), None
        )


class Part(Carried):
    """One run of a plan's step: the branch that it runs on, and what came of it."""

    step: str | None
    """None for a replanning."""
    item: int | None = None
    """With `for_each`, its number, from 1."""
    branch: str | None = None
    """None if no agent was needed to settle it."""
    status: StepStatus = "running"
    reason: str = ""
    detail: str = ""
    intent: str | None = None
    """The last that it had, after any handoffs."""
    path: list[str] = []
    answer: str = ""
    """Masked, like the output. Empty where it would only repeat the output."""
    output: Any = None
    stored: str | None = None
    """The key of the answer and output, unless they are small."""
    degraded: bool = False
    rerouted: bool = False
    evidence: list[Evidence] = []
    commands: list[Command] = []
    """Those that settled its waits, so that a repeated one is known."""
    tokens: int = 0
    cost: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.step or 'replan'}.{self.item}" if self.item else self.step or "replan"


class Step(Carried):
    """One attempt by one agent."""

    agent: str
    intent: str
    capabilities: list[str]
    why: Why = "first"
    rung: Rung = "primary"
    attempt: int = 1
    standby: list[str] = []
    """Who else could take it, should this agent's workers be gone."""
    worker: str | None = None
    """The process that took it."""
    ran: bool = False
    report: Report | None = None
    failure: Failure | None = None
    consulted: list[Part] = []
    """One for each consultation that its report asked for."""


class Ruling(Carried):
    """A wait, and the command that consumed it."""

    wait: Wait
    command: Command
    at: datetime
    step: int
    """How long the trail was."""


class Progress(Carried):
    """A plan under way. Only the branch that owns it holds it; each step is a branch of its own."""

    source: PlanSource
    steps: list[PlanStep]
    planner: str | None = None
    parts: list[Part] = []
    """In the order that they began."""
    considered: list[str] = []
    """The `replan` steps that the planner has been asked about."""
    replans: int = 0


class Assignment(Carried):
    """What a branch is to do for the plan above it."""

    step: str | None
    """None for a replanning."""
    text: str | None = None
    review: bool = False
    final: bool = False
    """Its answer is the one that the caller gets."""
    begun: list[PlanStep] = []
    """For a replanning, the steps that cannot be replaced."""


class Packet(Record, Carried):
    """Changed only by an advance in the ledger, which raises `version`."""

    schema_: str = tag("packet")
    request_id: str
    branch: str = MAIN
    version: int = 0
    request: Request
    language: str
    trace: Trace
    goal: Goal = Goal()
    tentative: bool = False
    """The caller has not plainly asked for anything to be done, so a side effect needs a yes."""
    turn: int = 0
    """Its place in its session."""
    history: list[Turn] = []
    continues: Continued | None = None
    """The request that was waiting for this one's words. Its text and effects are this one's."""
    facts: dict[str, Fact] = {}
    unresolved: list[str] = []
    constraints: dict[str, Any] = {}
    permissions: list[str] = []
    budget: Budget
    ancestors: list[str] = []
    """The agents that ran for the requests that submitted this one."""
    trail: list[Step] = []
    effects: list[Effect] = []
    wait: Wait | None = None
    rulings: list[Ruling] = []
    plan: Progress | None = None
    assignment: Assignment | None = None
    """None on the main branch."""
    owner: str = "shunter"
    """Who words the final reply: `agent:NAME`, `step:ID`, or `shunter` itself."""
    secrets: dict[str, list[str]] = {}
    """Values of sensitive fields that its steps met, which must stay masked."""

    @property
    def key(self) -> tuple[str, str]:
        return self.request.tenant, self.request_id

    @property
    def first_key(self) -> tuple[str, str]:
        """That of the request which this one continues, or else its own."""
        return self.request.tenant, (self.continues or self).request_id

    @property
    def step(self) -> Step:
        """The latest attempt."""
        return self.trail[-1]

    @property
    def action(self) -> Action | None:
        """What the latest attempt came to, once it has been reported."""
        report = self.step.report if self.trail else None
        return report.action if report else None

    @property
    def leg(self) -> list[Step]:
        """The attempts at the present goal."""
        return self.trail[self.goal.since :]

    @property
    def crashes(self) -> int:
        """How many workers have died during attempts at the present goal, since any replay."""
        replays = [ruling.step for ruling in self.rulings if ruling.command.command == "replay"]
        steps = self.trail[max([self.goal.since, *replays]) :]
        return sum(bool(step.failure and step.failure.reason == "worker_lost") for step in steps)

    @property
    def parts(self) -> list[Part]:
        """All that other branches have done for this one."""
        consulted = [part for step in self.trail for part in step.consulted]
        return consulted + (self.plan.parts if self.plan else [])

    @property
    def path(self) -> list[str]:
        ran = []
        for step in self.trail:
            ran += [step.agent] * step.ran + [a for part in step.consulted for a in part.path]
        ran += [agent for part in (self.plan.parts if self.plan else []) for agent in part.path]
        return [agent for agent, _ in groupby(ran)]

    @property
    def commands(self) -> list[Command]:
        """Those that settled a wait of this branch, or of one that it has joined."""
        joined = [command for part in self.parts for command in part.commands]
        return [ruling.command for ruling in self.rulings] + joined

    @property
    def rerouted(self) -> bool:
        """Whether any work here went on to another agent than the first that was chosen."""
        return (
            any(step.why in ("handoff", "substitute") for step in self.trail)
            or any(ruling.command.command == "reassign" for ruling in self.rulings)
            or any(part.rerouted for part in self.parts)
        )

    @property
    def speaks(self) -> bool:
        """Whether this branch's answer is the one that the caller gets."""
        return self.assignment is None or self.assignment.final

    @property
    def text(self) -> str:
        """The request's text, and whatever the caller added when asked what was meant."""
        added = [r.command.text or "" for r in self.rulings if r.wait.reason == "unsure_intent"]
        return "\n".join([(self.continues or self.request).text, *filter(None, added)])

    def lacks(self, permissions: list[str]) -> list[str]:
        return [name for name in permissions if name not in self.permissions]

    def ruled(self, wait: Wait, command: Command, at: datetime) -> "Packet":
        """With its wait consumed."""
        ruling = Ruling(wait=wait.but(facts={}), command=command, at=at, step=len(self.trail))
        return self.but(wait=None, rulings=[*self.rulings, ruling])

    def with_step(self, **changes: Any) -> "Packet":
        return self.but(trail=[*self.trail[:-1], self.step.but(**changes)])
