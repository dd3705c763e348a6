"""This module defines the packet, the internal record that carries a request between services.

A packet holds all that is known of one branch of a request, so any replica can handle it.
"""

from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from shunter.contracts.base import Carried, Record, tag
from shunter.contracts.catalog import Confirm
from shunter.contracts.command import Command
from shunter.contracts.file import File
from shunter.contracts.plan import PlanStep
from shunter.contracts.report import Action, Failure, Report
from shunter.contracts.request import Request
from shunter.contracts.result import Effect, Evidence, StepStatus, Wait
from shunter.contracts.takeover import Said

MAIN = "main"
"""The name of a request's main branch. A step's is a path under it, such as `main/ideas.2`."""

Rung = Literal["primary", "stand_in", "catch_all"]
"""How far down the ladder an agent was found. A `primary` one has the required capability."""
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
"""What decided a goal's intent."""
PlanSource = Literal["request", "template", "intents", "planner", "consult"]
GroundKind = Literal["named", "plain_order", "menu", "reassigned", "handoff", "yes"]
"""The kinds of reason to believe that the caller meant a side effect to happen."""
FactDoubt = Literal[
    "unexplained",  # the reply that gave it said more than a plain reply does
    "questioned",  # a later reply may have corrected it, so a side effect needs a yes
    "disputed",  # a later reply named another value, so it is not in force and is asked for again
]
Remark = Literal[
    "greeting",
    "thanks",
    "goodbye",
    "acknowledgement",  # such as "ok", where nothing was asked
    "stall",  # such as "let me look"
    "nudge",  # It asks after a turn that is under way, or says the same again.
    "present",  # It asks whether anybody is there.
    "withdrawn",  # It has withdrawn a turn.
    "too_late",  # It calls off what has been done.
    "noted",  # It has made a turn's side effects wait for consent.
    "unclear",  # It does not answer the open question.
    "dropped",  # It has ended a question that the caller no longer seems to care about.
    "aside",  # It only comments on what is over.
]
"""The kinds of message that Shunter answers by itself."""
Why = Literal["first", "handoff", "retry", "substitute", "resume"]
"""Why an agent is given a task."""


def within(branch: str, owner: str) -> bool:
    """Return whether `branch` is `owner`, or runs a step of its plan at any depth."""
    return f"{branch}/".startswith(f"{owner}/")


def owner_of(branch: str) -> str:
    """Return the parent branch: the one whose plan this branch runs a step of."""
    return branch.rpartition("/")[0]


def step_of(branch: str) -> str | None:
    """Return the step's name under which results show a branch, or None for the main branch."""
    return branch.partition("/")[2] or None


class Trace(Carried):
    """The OpenTelemetry trace that a request belongs to."""

    trace_id: str
    span_id: str
    """The id of the request's root span, under which every later span is placed."""
    sampled: bool = True
    state: str = ""
    """The W3C `tracestate` that came with the request."""
    began: datetime | None = None
    """When that span began, since it is exported only at its end. It is null if nothing is."""
    upstream: str | None = None
    """The id of the sender's span, which is the parent of the request's root span."""

    def parent(self, span_id: str) -> str:
        """Return the W3C `traceparent` of a span in this trace."""
        return f"00-{self.trace_id}-{span_id}-{'01' if self.sampled else '00'}"


class Fact(Carried):
    """A value that is known about the request, with where it came from."""

    value: Any
    source: Literal["context", "text", "reply", "agent", "judge", "session", "plan"]
    agent: str | None = None
    at: datetime
    step: int = 0
    """The length of the trail when the value was learnt, or was last put in doubt."""
    doubt: FactDoubt | None = None


class Ground(Carried):
    """The reason why a task may make side effects without asking the caller, or why it may not."""

    kind: GroundKind | None = None
    """The kind of ground, or null if there is none."""
    unexplained: str = ""
    """Why there is no ground, if there is none. It may quote the caller, with secrets masked."""
    doubted: bool = False
    """Whether there is a reason to doubt that the caller meant it, and not merely no ground."""
    confirm: Confirm = "when_doubted"
    """The `confirm` setting that applies to the task."""
    intent: str | None = None
    """For an inherited ground, the intent that it comes from."""
    tool: str | None = None
    """For an inherited yes, the tool that it was given to. It does not cover that tool again."""

    @property
    def is_lacking(self) -> bool:
        """Return whether there is no ground although the task needs one."""
        return self.kind is None and (self.doubted or self.confirm != "when_doubted")

    @property
    def name(self) -> str | None:
        """Return the ground's name for events, or None if side effects must wait for a yes."""
        return None if self.is_lacking or self.confirm == "always" else self.kind or "no_doubt"


class Outage(Carried):
    """An outage that a request waits out, or has been woken from and may have to wait for again."""

    since: datetime
    """When the request first became pending for it. `policy.outage` counts from then."""
    step: int
    """The length of the trail at that time."""
    agents: list[list[str]] = []
    """The agents that it waits for. Each is a name, followed by the capabilities wanted."""
    ready: datetime
    """The earliest time at which it is woken."""


class Goal(Carried):
    """What the request is currently taken to ask for. A handoff or a person sets a new goal."""

    intent: str | None = None
    """The intent, or null while it is unsure."""
    layer: Layer = "classifier"
    """What decided the intent."""
    capability: bool = False
    """Whether `intent` names a capability. It is stored so that an intent which leaves the catalog
    is not mistaken for a capability.
    """
    confidence: float = 1.0
    scores: dict[str, float] = {}
    """The scores of the likeliest intents. The first is the best guess, even when unsure."""
    secondary: list[str] = []
    """The other intents that the request asks for, in order."""
    mentions: dict[str, str] = {}
    """If the request asks for several intents, the words that ask for each, in the order of the
    text. Each runs as a step.
    """
    unclear: dict[str, str] = {}
    """The clauses that ask for something which may not be served, with their likeliest intents."""
    doubtful: list[str] = []
    """The intents that the caller has not plainly asked for. Their side effects need a yes."""
    inherited: Ground | None = None
    """The ground of the goal that this one follows from, if that ground applies here too."""
    agent: str | None = None
    """The agent that a handoff or a person named."""
    sender: str | None = None
    """The agent that handed off. It must be allowed to hand off to every agent tried
    for this goal.
    """
    reason: str = ""
    since: int = 0
    """The position in the trail at which the attempts at this goal begin."""
    held_since: datetime | None = None
    """When the request began to wait for a circuit to close."""
    outage: Outage | None = None
    remark: Remark | None = None
    """If there is no intent, the kind of message that it is, so that no menu is needed."""


class Turn(Carried):
    """An earlier request of the session, shortened, with its sensitive fields masked."""

    text: str
    answer: str | None = None
    intent: str | None = None
    fields: dict[str, str] = {}
    """The values of its fields, so that they can be hidden from agents that may not see them."""
    remark: bool = False
    """Whether Shunter answered it by itself, so that it did not change the subject."""
    by: str | None = None
    """The person who wrote the answer, in a takeover."""
    note: str | None = None
    """The note with which a person handed the session back after this turn."""


class Takeover(Carried):
    """A takeover is a stretch of a session whose messages go to a person."""

    id: str
    """The id of the request with which it began."""
    by: str | None = None
    """The person who holds the session, or null while the caller waits for one to come."""
    until: datetime
    """When it expires. Only the person's commands move this."""
    before: list[Turn] = []
    """The latest turns that came before it."""
    exchange: list[Said] = []
    omitted: int = 0
    """How many of its oldest messages have been dropped from the exchange."""
    is_released: bool = False
    note: str | None = None
    to: str | None = None
    """The agent that it was released to."""
    intent: str | None = None
    """The intent that the agent goes on with."""


class Continued(Carried):
    """The request of the same session that a new one took over from, with the text so far."""

    request_id: str
    text: str


class FirstTry(Carried):
    """The request that a retry, or a retry of a retry, goes back to."""

    request_id: str
    keyed_by: str
    """The id that its idempotency keys were made from."""


class Budget(Carried):
    """What is left of a branch's budget."""

    deadline: datetime
    attempts: int
    handoffs: int
    tokens: int
    cost: float

    @property
    def exhausted(self) -> str | None:
        """Return the name of the limit that rules out another run of an agent, or None."""
        spent = (name for name in ("attempts", "tokens", "cost") if getattr(self, name) <= 0)
        return next(spent, None)


class Part(Carried):
    """One run of a plan's step, as its parent branch records it: where it runs and what
    came of it.
    """

    step: str | None
    """The step's id, or null for a replanning."""
    item: int | None = None
    """With `for_each`, the item's number, from 1."""
    branch: str | None = None
    """The branch that runs it, or null if it was settled without an agent."""
    status: StepStatus = "running"
    reason: str = ""
    detail: str = ""
    intent: str | None = None
    """The last intent that it had, after any handoffs."""
    path: list[str] = []
    answer: str = ""
    """The answer, masked like the output. It is empty if it would only repeat the output."""
    output: Any = None
    stored: str | None = None
    """The key of the answer and output in the ledger, if they are too large to keep here."""
    files: list[File] = []
    degraded: bool = False
    rerouted: bool = False
    evidence: list[Evidence] = []
    commands: list[Command] = []
    """The commands that settled its waits, so that a repeated one is recognised."""
    tokens: int = 0
    cost: float = 0.0

    @property
    def name(self) -> str:
        return f"{self.step or 'replan'}.{self.item}" if self.item else self.step or "replan"


class Wake(Carried):
    """How an agent's pause ended: with a signal, or else because its time was up."""

    at: datetime
    signal_id: str | None = None
    data: Any = None
    """The signal's data."""


class Step(Carried):
    """One hop: an attempt by one agent. This is not a step of a plan, which is a `PlanStep`."""

    agent: str
    intent: str
    capabilities: list[str]
    why: Why = "first"
    rung: Rung = "primary"
    """Whether the agent has the required capability, is a stand-in or is the catch-all."""
    attempt: int = 1
    standby: list[str] = []
    """The other agents that could take the task if this agent's workers are gone."""
    place: int | None = None
    """It is set while the task is held, and orders tasks that were dispatched at one instant."""
    held: float = 0.0
    """For how many seconds the task waited for a slot or a rate, its tools' included."""
    worker: str | None = None
    """The process that took the task."""
    ran: bool = False
    """Whether the agent started, and so belongs in the result's `path`."""
    report: Report | None = None
    failure: Failure | None = None
    written_off: bool = False
    """Whether it failed in an outage that the request then waited out. It has used no attempt and
    no retry, and its agent may be tried again.
    """
    consulted: list[Part] = []
    """One entry for each consultation that the report asked for."""
    woke: Wake | None = None
    """How the pause that the report asked for ended, once it has."""


class Ruling(Carried):
    """A settled wait, with the command that settled it."""

    wait: Wait
    command: Command
    at: datetime
    step: int
    """The length of the trail when the wait was settled."""


class Progress(Carried):
    """A plan under way, as the branch that owns it holds it. Each step has its own branch."""

    source: PlanSource
    steps: list[PlanStep]
    planner: str | None = None
    parts: list[Part] = []
    """The runs of its steps, in the order in which they began."""
    considered: list[str] = []
    """The `replan` steps that the planner has been asked about."""
    replans: int = 0
    """How many times the planner has replaced the remaining steps."""


class Assignment(Carried):
    """What a branch has to do for its parent's plan."""

    step: str | None
    """The step's id, or null for a replanning."""
    text: str | None = None
    review: bool = False
    final: bool = False
    """Whether the branch's answer is the one that the caller gets."""
    begun: list[PlanStep] = []
    """For a replanning, the steps that have begun and so cannot be replaced."""


class Packet(Record, Carried):
    """A packet holds all that is known of one branch of a request.

    It changes only when the branch advances in the ledger, which raises `version`.
    """

    schema_: str = tag("packet")
    request_id: str
    branch: str = MAIN
    version: int = 0
    """The version that the fence checks. Only the packet with the ledger's version is current."""
    request: Request
    language: str
    trace: Trace
    withheld: bool = False
    """Whether a guard stopped the request, so that no model or agent may be shown its text. Only a
    person's reassignment lifts this.
    """
    goal: Goal = Goal()
    tentative: bool = False
    """Whether the caller has not plainly asked for anything, so that a side effect needs a yes."""
    turn: int = 0
    """The request's position in its session."""
    history: list[Turn] = []
    """The latest earlier turns of the session."""
    canaries: list[str] = []
    """The agents with a `share` that the request's conversation drew at its first turn."""
    open_question: str | None = None
    """The question of an earlier turn that was still open when this one came."""
    gathering: bool = False
    """Whether it waits out `policy.gather`, so that the next message is joined to it."""
    takeover: Takeover | None = None
    """The takeover that the request is part of, as it stood when the request last held it."""
    obeyed: list[str] = []
    """The marks of the session's latest `take`, `say` and `release`. Each turn passes them on."""
    continues: Continued | None = None
    """The request that waited for this one's words. This one takes over its text and effects."""
    first_try: FirstTry | None = None
    attachments: list[File] = []
    """References to the files that came with the request and its replies, the oldest first."""
    files_from: list[str] = []
    """The ids of the earlier requests whose files this one has taken over."""
    facts: dict[str, Fact] = {}
    unresolved: list[str] = []
    """What is left open for the next agent."""
    unclear: dict[str, str] = {}
    """The `unclear` of the goals that the caller's text gave. It outlasts a menu and a handoff, and
    the answer quotes each clause whose intent was never served.
    """
    constraints: dict[str, Any] = {}
    permissions: list[str] = []
    budget: Budget
    ancestors: list[str] = []
    """The agents that ran for the requests that submitted this one, or that are consulting it."""
    requesters: list[str] = []
    """Who asked for the requests that submitted this one, or that it took over from."""
    trail: list[Step] = []
    """Every hop of this branch, the oldest first."""
    effects: list[Effect] = []
    wait: Wait | None = None
    """The wait that is open, if any."""
    rulings: list[Ruling] = []
    """The waits that have been settled, the oldest first."""
    plan: Progress | None = None
    """The plan that this branch runs, if any."""
    assignment: Assignment | None = None
    """What this branch has to do for its parent's plan. It is null on the main branch."""
    owner: str = "shunter"
    """Who writes the final reply to the caller: `agent:NAME`, `step:ID`, or `shunter` itself."""
    secrets: dict[str, list[str]] = {}
    """The values of sensitive fields that the plan's steps came across, which must stay masked."""

    @property
    def key(self) -> tuple[str, str]:
        return self.request.tenant, self.request_id

    @property
    def first_key(self) -> tuple[str, str]:
        """Return the key of the request that this one continues or retries, or else its own key."""
        if self.first_try:
            return self.request.tenant, self.first_try.keyed_by
        return self.request.tenant, (self.continues or self).request_id

    @property
    def step(self) -> Step:
        """Return the latest hop."""
        return self.trail[-1]

    @property
    def action(self) -> Action | None:
        """Return how the latest hop ended, or None if it has no report yet."""
        report = self.step.report if self.trail else None
        return report.action if report else None

    @property
    def goal_hops(self) -> list[Step]:
        """Return the hops that were made for the current goal."""
        return self.trail[self.goal.since :]

    @property
    def crashes(self) -> int:
        """Return how many workers have died during hops for the current goal, since any replay."""
        replays = [ruling.step for ruling in self.rulings if ruling.command.command == "replay"]
        steps = self.trail[max([self.goal.since, *replays]) :]
        return sum(bool(step.failure and step.failure.reason == "worker_lost") for step in steps)

    @property
    def parts(self) -> list[Part]:
        """Return the consultations and plan steps that other branches have run for this one."""
        consulted = [part for step in self.trail for part in step.consulted]
        return consulted + (self.plan.parts if self.plan else [])

    @property
    def path(self) -> list[str]:
        """Return the agents that ran, in order. An agent that ran twice in a row is listed once."""
        ran = []
        for step in self.trail:
            ran += [step.agent] * step.ran + [a for part in step.consulted for a in part.path]
        ran += [agent for part in (self.plan.parts if self.plan else []) for agent in part.path]
        return [agent for agent, _ in groupby(ran)]

    @property
    def commands(self) -> list[Command]:
        """Return the commands that settled a wait of this branch, or of a child that has ended."""
        joined = [command for part in self.parts for command in part.commands]
        return [ruling.command for ruling in self.rulings] + joined

    @property
    def rerouted(self) -> bool:
        """Return whether any work here went on to an agent other than the first that was chosen."""
        return (
            any(step.why in ("handoff", "substitute") for step in self.trail)
            or any(ruling.command.command == "reassign" for ruling in self.rulings)
            or any(part.rerouted for part in self.parts)
        )

    @property
    def answers_caller(self) -> bool:
        """Return whether this branch's answer is the one that the caller gets."""
        return self.assignment is None or self.assignment.final

    @property
    def text(self) -> str:
        """Return the request's text, with whatever the caller added when asked what was meant."""
        added = [r.command.text or "" for r in self.rulings if r.wait.reason == "unsure_intent"]
        return "\n".join([(self.continues or self.request).text, *filter(None, added)])

    def missing_permissions(self, permissions: list[str]) -> list[str]:
        """Return those of the permissions that the caller does not hold."""
        return [name for name in permissions if name not in self.permissions]

    def with_wait_settled(self, wait: Wait, command: Command, at: datetime) -> "Packet":
        """Return a copy with the wait closed, and recorded with the command that settled it."""
        command = command.but(permissions=[]) if command.permissions else command
        ruling = Ruling(wait=wait.but(facts={}), command=command, at=at, step=len(self.trail))
        return self.but(wait=None, rulings=[*self.rulings, ruling])

    def with_step(self, **changes: Any) -> "Packet":
        """Return a copy in which these fields of the latest hop are changed."""
        return self.but(trail=[*self.trail[:-1], self.step.but(**changes)])
