"""This module runs a plan: it opens a branch for each step, and joins the steps as they end.

No process holds a plan. It is stored in the packet of its owner, the branch that started it.

1. The owner stores the checked plan, opens a branch for each step that is ready, and waits.
2. Each of those branches is routed, run, validated and retried like a request of its own.
3. The advance that ends a step also writes its result into the owner, and opens the next steps.
   The ended branch is fenced out from there on, so a join fires once.
4. With no step left, the owner ends or, if it was consulting, resumes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import Record, clip
from shunter.contracts.codec import dumps
from shunter.contracts.event import EventType
from shunter.contracts.packet import Packet, Part, PlanSource, Progress, owner_of, within
from shunter.contracts.verdict import ABORTED, End, Route, Verdict
from shunter.core import fence, payloads
from shunter.core.decision import DecisionContext
from shunter.core.ledger_entry import Branch, Entry
from shunter.core.rules import plans
from shunter.core.rules.handoffs import NotAllowed
from shunter.core.rules.masking import Mask
from shunter.keeper import branch_answers, plan_schedule, plan_steps

REPLANNED = End(status="completed", reason="replanned")

_INLINE_BYTES = 512  # A step's answer and output become a payload if they take more.


@dataclass
class PlanOwner:
    """This collects the changes to the branch that owns a plan, during one advance."""

    entry: Entry
    packet: Packet
    ctx: DecisionContext
    cause: str | None
    send: list[Record] = field(default_factory=list)
    end: End | None = None
    """This is set if the plan is over and the branch is to end."""

    @property
    def plan(self) -> Progress:
        assert self.packet.plan is not None
        return self.packet.plan

    def revise(self, **changes: object) -> None:
        self.packet = self.packet.but(plan=self.plan.but(**changes))

    def add_event(self, type: EventType, summary: str, **data: Any) -> None:
        self.send.append(self.ctx.event(self.packet, type, summary, cause=self.cause, **data))

    def put(self, part: Part) -> None:
        """Add a part, or replace the one that runs on its branch."""
        known = self.plan.parts
        if part.branch and any(other.branch == part.branch for other in known):
            self.revise(parts=[part if other.branch == part.branch else other for other in known])
        else:
            self.revise(parts=[*known, part])
        if part.status != "running":
            why = part.detail or ("" if part.status in ("completed", part.reason) else part.reason)
            summary = f"{part.name} {part.status}" + (f": {why}" if why else "")
            if part.tokens or part.cost:
                summary += f" ({part.tokens:,} tokens, cost {part.cost:g})"
            self.add_event(
                "joined",
                summary,
                step=part.name,
                child=part.branch,
                status=part.status,
                reason=part.reason,
                tokens=part.tokens or None,
                cost=part.cost or None,
            )

    def announce(self, summary: str) -> None:
        """Add the `planned` event, which lists the plan's steps."""
        needs = plans.graph(self.plan.steps)
        steps = [
            {"id": step.id, "work": step.work, "after": list(dict.fromkeys(needs[step.id]))}
            for step in self.plan.steps
        ]
        names = ", ".join(step.id for step in plan_schedule.not_started(self.plan))
        about = {"source": self.plan.source, "replans": self.plan.replans, "steps": steps}
        summary += f": {names or 'nothing more'}"
        self.add_event("planned", summary, **about, owner=self.packet.owner)


def begin(
    entry: Entry, packet: Packet, source: PlanSource, cause: str | None, ctx: DecisionContext
) -> PlanOwner:
    """Store a branch's plan, and open its first steps."""
    owner = PlanOwner(entry, packet, ctx, cause)
    try:
        plan = plans.plan_from(source, packet, ctx.catalog)
    except NotAllowed as refusal:  # The catalog has changed since the plan was checked.
        owner.end = End(status="failed", reason=refusal.reason, detail=clip(str(refusal)))
        return owner
    if source == "planner" and packet.assignment and packet.assignment.step is None:
        owner.end = REPLANNED
        return owner
    speaker = packet.owner
    if source != "consult" and packet.answers_caller:
        speaker = next((f"step:{step.id}" for step in plan.steps if step.final), "shunter")
    owner.packet = fence.next_version(entry, packet).but(
        plan=Progress(source=source, steps=plan.steps, planner=plan.planner),
        request=packet.request.but(plan=None),
        owner=speaker,
    )
    by = packet.step.agent if packet.trail else ""
    summaries = {
        "request": "the request's plan",
        "template": f"the plan for {packet.goal.intent}",
        "intents": "a step for each intent",
        "planner": f"the plan of {by}",
        "consult": f"{by} consults",
    }
    owner.announce(summaries[source])
    return _proceed(owner)


def join(
    entry: Entry, packet: Packet, end: End, cause: str | None, ctx: DecisionContext
) -> PlanOwner:
    """End a step's branch, and move the plan above it on."""
    packet = fence.next_version(entry, packet.but(wait=None))
    answer = branch_answers.answer_of(entry, packet, end, ctx.catalog)
    entry = fence.advance(entry, "done", packet, ctx, None).on(owner_of(packet.branch))
    above = plan_steps.take_back_budget(fence.next_version(entry, entry.packet), packet, ctx)
    owner = PlanOwner(entry, above, ctx, cause)
    running = next(part for part in owner.plan.parts if part.branch == packet.branch)
    mask = Mask(packet, ctx.catalog)
    part = plan_steps.with_branch_progress(running, packet).but(
        status=end.status,
        reason=end.reason,
        detail="" if end.status == "completed" else clip(mask.text(end.detail)),
        answer="" if answer.is_only_output else mask.text(answer.text),
        output=mask(answer.output),
        degraded=answer.degraded,
    )
    if len(dumps([part.answer, part.output])) > _INLINE_BYTES:
        owner.entry, key = payloads.store(owner.entry, [part.answer, part.output])
        part = part.but(answer="", output=None, stored=key)
    try:
        if end.status == "completed":
            owner.packet, part = plan_steps.take_files(owner.packet, part, packet, answer.files)
        if end.status == "completed" and part.item is None:
            owner.entry, owner.packet = plan_steps.take_findings(
                owner.entry, owner.packet, packet, answer.output, ctx
            )
    except NotAllowed as refusal:
        part = plan_schedule.failed(part, refusal)
    owner.put(part)
    if end.reason == "superseded":  # Another request has taken the whole plan over.
        owner.packet, owner.end = owner.packet.but(rulings=packet.rulings[-1:]), end
        return owner
    if end == REPLANNED:
        _replan(owner, packet)
    return _proceed(owner)


def abandon(entry: Entry, packet: Packet, cause: str | None, ctx: DecisionContext) -> PlanOwner:
    """Cancel the steps under a branch, so that their workers cannot report or start an effect."""
    owner = PlanOwner(entry, packet, ctx, cause)
    if packet.plan is None:
        return owner
    owner.packet = fence.next_version(entry, packet)
    for part in with_running_steps(entry, packet).parts:
        if part.status == "running":
            owner.put(part.but(status="cancelled", reason="cancelled"))
    others = dict(entry.others)
    for name, branch in entry.others.items():
        if within(name, entry.name) and branch.state != "done":
            owner.packet = plan_steps.take_back_budget(owner.packet, branch.packet, ctx)
            ended = branch.packet.but(version=branch.packet.version + 1, wait=None)
            others[name] = Branch("done", ended, ctx.now, None)
    owner.entry = entry.but(others=others)
    return owner


def with_running_steps(entry: Entry, packet: Packet) -> Packet:
    """Return the packet, with what its running steps have done so far."""
    if packet.plan is None:
        return packet
    known = []
    for part in packet.plan.parts:
        if part.status == "running" and part.branch:
            running = with_running_steps(entry, entry.branches[part.branch].packet)
            part = plan_steps.with_branch_progress(part, running)
        known.append(part)
    return packet.but(plan=packet.plan.but(parts=known))


def _replan(owner: PlanOwner, planner: Packet) -> None:
    try:
        steps = plans.plan_from("planner", planner, owner.ctx.catalog).steps
    except NotAllowed:
        return
    # Only new steps can replace a failed one. Otherwise the plan would end as if it had succeeded.
    begun = {part.step for part in owner.plan.parts}
    excused = owner.plan.considered if any(step.id not in begun for step in steps) else []
    known = [
        p.but(status="replaced") if p.step in excused and p.status in plan_schedule.FAILED else p
        for p in owner.plan.parts
    ]
    owner.revise(steps=steps, parts=known, replans=owner.plan.replans + 1)
    owner.announce(f"replanned by {planner.step.agent}")


def _proceed(owner: PlanOwner) -> PlanOwner:
    """Open every step that is ready. Then have the owner wait for them, resume or end."""
    policy = owner.ctx.policy.plans
    while not (failure := plan_schedule.fatal_failure(owner.plan, policy)):
        if plan_schedule.is_replanning(owner.plan):
            break
        if considered := plan_schedule.due_for_replanning(owner.plan, policy):
            owner.revise(considered=[*owner.plan.considered, *considered])
            _open(owner, [(Part(step=None), {})])
        elif ready := plan_schedule.ready(owner.plan):
            _open(owner, [run for step in ready for run in _runs(owner, step.id)])
        else:
            break
    statuses = [part.status for part in owner.plan.parts if part.step]
    if failure:
        owner.end = _failed(failure)
    elif any(part.status == "running" for part in owner.plan.parts):
        owner.entry = fence.advance(owner.entry, "joining", owner.packet, owner.ctx, None)
    elif owner.plan.source == "consult":
        packet = owner.packet.with_step(consulted=owner.plan.parts).but(plan=None)
        owner.entry, verdict = fence.advance_to_verdict(
            owner.entry, packet, Route(why="resume"), owner.cause, owner.ctx
        )
        owner.send.append(verdict)
    elif "completed" not in statuses and set(statuses) & set(plan_schedule.FAILED):
        owner.end = _failed(next(p for p in owner.plan.parts if p.status in plan_schedule.FAILED))
    else:
        owner.end = End(status="completed", reason="answered")
    return owner


def _runs(owner: PlanOwner, name: str) -> list[tuple[Part, plan_schedule.Given]]:
    """Return a step's runs. If there are too many, the whole step fails, and no item is run."""
    step = next(step for step in owner.plan.steps if step.id == name)
    runs = list(islice(plan_schedule.runs(step, owner.plan, owner.entry), limits.STEPS + 1))
    most = owner.ctx.policy.plans.steps
    wanted = sum(part.status == "running" for part, _ in runs)
    if len(runs) > limits.STEPS or owner.entry.forks + wanted > most:
        cause = NotAllowed("too_many_steps", f"a request may run {most} steps")
        return [(plan_schedule.failed(Part(step=name), cause), {})]
    return runs


def _open(owner: PlanOwner, runs: Sequence[tuple[Part, plan_schedule.Given]]) -> None:
    ctx, plan = owner.ctx, owner.plan
    # A share is kept for each step to come, and for a consulting agent or a planner to go on with.
    later = {step.id for step in plan_schedule.not_started(plan)} - {part.step for part, _ in runs}
    ways = sum(part.status == "running" for part, _ in runs) + len(later)
    ways += plan.source == "consult" or plan.planner is not None
    budget = plan_steps.budget_share(owner.packet, ways or 1)
    opened: list[tuple[Part, Packet | None]] = []
    for part, given in runs:
        packet = None
        if part.status == "running":
            try:
                entry, packet = plan_steps.packet_for(
                    owner.entry, owner.packet, part, given, budget, ctx
                )
                owner.entry = entry.but(forks=entry.forks + 1)
            except NotAllowed as refusal:
                part = plan_schedule.failed(part, refusal)
        opened.append((part, packet))
    # If a step that could not even begin has failed the plan, none of the others is opened.
    parts = [*plan.parts, *(part for part, _ in opened)]
    doomed = plan_schedule.fatal_failure(plan.but(parts=parts), ctx.policy.plans)
    for part, packet in opened:
        if packet is None:
            owner.put(part)
        elif not doomed:
            owner.put(part.but(branch=packet.branch))
            owner.packet = plan_steps.charge_budget(owner.packet, budget)
            _fork(owner, part, packet)


def _fork(owner: PlanOwner, part: Part, packet: Packet) -> None:
    ctx = owner.ctx
    event = ctx.event(
        packet,
        "forked",
        f"{part.name} begins",
        cause=owner.cause,
        span_id=packet.trace.span_id,
        parent_span_id=owner.packet.trace.span_id,
        step=part.name,
        intent=packet.goal.intent,
        place=[owner.packet.version, len(owner.plan.parts)],
    )
    verdict = Verdict(packet=packet, next=Route(why="first"), cause=event.id)
    due = fence.due_by_deadline(packet, ctx, ctx.policy.pickup)
    others = {**owner.entry.others, packet.branch: Branch("moving", verdict, ctx.now, due)}
    owner.entry = owner.entry.but(others=others)
    owner.send += [event, verdict]


def _failed(part: Part) -> End:
    """Return the ending of a plan that this part failed. A refusal or a cancel keeps its reason."""
    detail = clip(f"{part.name}: {part.detail or part.reason}")
    if part.status == "rejected" or part.status == "cancelled":
        return End(status=part.status, reason=part.reason, detail=detail)
    own = part.reason in ("deadline_exceeded", "expired", ABORTED)
    return End(status="failed", reason=part.reason if own else "step_failed", detail=detail)
