"""Running a plan. No process holds it: it is in its owner's packet, and moves when a step ends.

1. The owner stores the checked plan, opens a branch for each step that is ready, and waits.
2. Each of those is routed, run, validated and given fallback like a request of its own.
3. The advance that ends one also writes its result into the owner, and opens what is ready then.
   The ended branch is fenced out from there on, so a join fires once.
4. With no step left, the owner ends or, if it was consulting, resumes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from shunter.contracts import limits
from shunter.contracts.base import Record, clip
from shunter.contracts.codec import dumps
from shunter.contracts.packet import Packet, Part, PlanSource, Progress, owner_of, within
from shunter.contracts.verdict import End, Route, Verdict
from shunter.decision import World
from shunter.keeper import answers, parts, schedule
from shunter.ledger import fence, payloads
from shunter.ledger.entry import Branch, Entry
from shunter.policy import plans
from shunter.policy.access import NotAllowed
from shunter.policy.masking import Mask

REPLANNED = End(status="completed", reason="replanned")

_INLINE_BYTES = 512  # of a step's answer and output, in its owner's packet


@dataclass
class Owner:
    """The branch that owns a plan, in the course of one advance."""

    entry: Entry
    packet: Packet
    world: World
    cause: str | None
    send: list[Record] = field(default_factory=list)
    end: End | None = None
    """Set when the branch is to be closed."""

    @property
    def plan(self) -> Progress:
        assert self.packet.plan is not None
        return self.packet.plan

    def revise(self, **changes: object) -> None:
        self.packet = self.packet.but(plan=self.plan.but(**changes))

    def put(self, part: Part) -> None:
        """Add a part, or replace the one that runs on its branch."""
        known = self.plan.parts
        if part.branch and any(other.branch == part.branch for other in known):
            self.revise(parts=[part if other.branch == part.branch else other for other in known])
        else:
            self.revise(parts=[*known, part])
        if part.status != "running":
            why = part.detail or ("" if part.status == "completed" else part.reason)
            spent = (
                f" ({part.tokens:,} tokens, cost {part.cost:g})" if part.tokens or part.cost else ""
            )
            event = self.world.event(
                self.packet,
                "joined",
                f"{part.name} {part.status}{f': {why}' if why else ''}{spent}",
                cause=self.cause,
                step=part.name,
                child=part.branch,
                status=part.status,
                reason=part.reason,
                tokens=part.tokens or None,
                cost=part.cost or None,
            )
            self.send.append(event)

    def announce(self, summary: str) -> None:
        needs = plans.graph(self.plan.steps)
        steps = [
            {"id": step.id, "work": step.work, "after": list(dict.fromkeys(needs[step.id]))}
            for step in self.plan.steps
        ]
        names = ", ".join(step.id for step in schedule.unbegun(self.plan)) or "nothing more"
        event = self.world.event(
            self.packet,
            "planned",
            f"{summary}: {names}",
            cause=self.cause,
            source=self.plan.source,
            replans=self.plan.replans,
            steps=steps,
            owner=self.packet.owner,
        )
        self.send.append(event)


def begin(
    entry: Entry, packet: Packet, source: PlanSource, cause: str | None, world: World
) -> Owner:
    """Store a branch's plan, and open its first steps."""
    owner = Owner(entry, packet, world, cause)
    try:
        plan = plans.plan_from(source, packet, world.catalog)
    except NotAllowed as refusal:  # the catalog has changed since it was checked
        owner.end = End(status="failed", reason=refusal.reason, detail=clip(str(refusal)))
        return owner
    if source == "planner" and packet.assignment and packet.assignment.step is None:
        owner.end = REPLANNED
        return owner
    speaker = packet.owner
    if source != "consult" and packet.speaks:
        speaker = next((f"step:{step.id}" for step in plan.steps if step.final), "shunter")
    owner.packet = fence.next_version(entry, packet).but(
        plan=Progress(source=source, steps=plan.steps, planner=plan.planner),
        request=packet.request.but(plan=None),
        owner=speaker,
    )
    by = packet.step.agent if packet.trail else ""
    owner.announce(
        {
            "request": "the request's plan",
            "template": f"the plan for {packet.goal.intent}",
            "intents": "a step for each intent",
            "planner": f"the plan of {by}",
            "consult": f"{by} consults",
        }[source]
    )
    return _proceed(owner)


def join(entry: Entry, packet: Packet, end: End, cause: str | None, world: World) -> Owner:
    """End a step's branch, and move the plan above it on."""
    packet = fence.next_version(entry, packet.but(wait=None))
    answer = answers.of(entry, packet, end)
    entry = fence.advance(entry, "done", packet, world, None).on(owner_of(packet.branch))
    above = parts.returned(fence.next_version(entry, entry.packet), packet, world)
    owner = Owner(entry, above, world, cause)
    running = next(part for part in owner.plan.parts if part.branch == packet.branch)
    mask = Mask(packet, world.catalog)
    part = parts.so_far(running, packet).but(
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
    if end.status == "completed" and part.item is None:
        try:
            owner.entry, owner.packet = parts.learnt(
                owner.entry, owner.packet, packet, answer.output, world
            )
        except NotAllowed as refusal:
            part = schedule.failed(part, refusal)
    owner.put(part)
    if end.reason == "superseded":  # another request has taken the whole plan over
        owner.packet, owner.end = owner.packet.but(rulings=packet.rulings[-1:]), end
        return owner
    if end == REPLANNED:
        _replan(owner, packet)
    return _proceed(owner)


def abandon(entry: Entry, packet: Packet, cause: str | None, world: World) -> Owner:
    """Cancel the steps that are under way. Their workers can neither report nor start an effect."""
    owner = Owner(entry, packet, world, cause)
    if packet.plan is None:
        return owner
    owner.packet = fence.next_version(entry, packet)
    for part in gathered(entry, packet).parts:
        if part.status == "running":
            owner.put(part.but(status="cancelled", reason="cancelled"))
    others = dict(entry.others)
    for name, branch in entry.others.items():
        if within(name, entry.name) and branch.state != "done":
            owner.packet = parts.returned(owner.packet, branch.packet, world)
            ended = branch.packet.but(version=branch.packet.version + 1, wait=None)
            others[name] = Branch("done", ended, world.now, None)
    owner.entry = entry.but(others=others)
    return owner


def gathered(entry: Entry, packet: Packet) -> Packet:
    """The packet, with what its running steps have done so far."""
    if packet.plan is None:
        return packet
    known = [
        parts.so_far(part, gathered(entry, entry.branches[part.branch].packet))
        if part.status == "running" and part.branch
        else part
        for part in packet.plan.parts
    ]
    return packet.but(plan=packet.plan.but(parts=known))


def _replan(owner: Owner, planner: Packet) -> None:
    try:
        steps = plans.plan_from("planner", planner, owner.world.catalog).steps
    except NotAllowed:
        return
    # A failed step is made up for only by new ones. Otherwise the plan would end as if done.
    begun = {part.step for part in owner.plan.parts}
    excused = owner.plan.considered if any(step.id not in begun for step in steps) else []
    known = [
        p.but(status="replaced") if p.step in excused and p.status in schedule.FAILED else p
        for p in owner.plan.parts
    ]
    owner.revise(steps=steps, parts=known, replans=owner.plan.replans + 1)
    owner.announce(f"replanned by {planner.step.agent}")


def _proceed(owner: Owner) -> Owner:
    policy = owner.world.policy.plans
    while not (failure := schedule.fatal(owner.plan, policy)):
        if schedule.is_replanning(owner.plan):
            break
        if considered := schedule.to_consider(owner.plan, policy):
            owner.revise(considered=[*owner.plan.considered, *considered])
            _open(owner, [(Part(step=None), {})])
        elif ready := schedule.ready(owner.plan):
            _open(owner, [run for step in ready for run in _runs(owner, step.id)])
        else:
            break
    statuses = [part.status for part in owner.plan.parts if part.step]
    if failure:
        owner.end = _failed(failure)
    elif any(part.status == "running" for part in owner.plan.parts):
        owner.entry = fence.advance(owner.entry, "joining", owner.packet, owner.world, None)
    elif owner.plan.source == "consult":
        packet = owner.packet.with_step(consulted=owner.plan.parts).but(plan=None)
        owner.entry, verdict = fence.pass_on(
            owner.entry, packet, Route(why="resume"), owner.cause, owner.world
        )
        owner.send.append(verdict)
    elif "completed" not in statuses and set(statuses) & set(schedule.FAILED):
        owner.end = _failed(next(p for p in owner.plan.parts if p.status in schedule.FAILED))
    else:
        owner.end = End(status="completed", reason="answered")
    return owner


def _runs(owner: Owner, name: str) -> list[tuple[Part, schedule.Given]]:
    """A list too long for the limit fails whole, rather than having only some items done."""
    step = next(step for step in owner.plan.steps if step.id == name)
    runs = list(islice(schedule.runs(step, owner.plan, owner.entry), limits.STEPS + 1))
    most = owner.world.policy.plans.steps
    wanted = sum(part.status == "running" for part, _ in runs)
    if len(runs) > limits.STEPS or owner.entry.forks + wanted > most:
        cause = NotAllowed("too_many_steps", f"a request may run {most} steps")
        return [(schedule.failed(Part(step=name), cause), {})]
    return runs


def _open(owner: Owner, runs: Sequence[tuple[Part, schedule.Given]]) -> None:
    world, plan = owner.world, owner.plan
    # A share is kept for each step to come, and for a consulting agent or a planner to go on with.
    later = {step.id for step in schedule.unbegun(plan)} - {part.step for part, _ in runs}
    ways = sum(part.status == "running" for part, _ in runs) + len(later)
    ways += plan.source == "consult" or plan.planner is not None
    budget = parts.share(owner.packet, ways or 1)
    opened: list[tuple[Part, Packet | None]] = []
    for part, given in runs:
        packet = None
        if part.status == "running":
            try:
                entry, packet = parts.packet_for(
                    owner.entry, owner.packet, part, given, budget, world
                )
                owner.entry = entry.but(forks=entry.forks + 1)
            except NotAllowed as refusal:
                part = schedule.failed(part, refusal)
        opened.append((part, packet))
    # Nothing is begun beside a step that has failed the plan before it could begin.
    doomed = schedule.fatal(
        plan.but(parts=[*plan.parts, *(part for part, _ in opened)]), world.policy.plans
    )
    for part, packet in opened:
        if packet is None:
            owner.put(part)
        elif not doomed:
            owner.put(part.but(branch=packet.branch))
            owner.packet = parts.paid(owner.packet, budget)
            _fork(owner, part, packet)


def _fork(owner: Owner, part: Part, packet: Packet) -> None:
    world = owner.world
    event = world.event(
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
    due = fence.in_time(packet, world, world.policy.pickup)
    others = {**owner.entry.others, packet.branch: Branch("moving", verdict, world.now, due)}
    owner.entry = owner.entry.but(others=others)
    owner.send += [event, verdict]


def _failed(part: Part) -> End:
    """A refusal or a withdrawal keeps its own reason. Any other ending is the step's failure."""
    detail = clip(f"{part.name}: {part.detail or part.reason}")
    if part.status == "rejected" or part.status == "cancelled":
        return End(status=part.status, reason=part.reason, detail=detail)
    own = part.reason in ("deadline_exceeded", "expired")
    return End(status="failed", reason=part.reason if own else "step_failed", detail=detail)
