"""What a step's branch takes from the branch that owns the plan, and what it brings back."""

from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps, encode
from shunter.contracts.packet import Assignment, Budget, Fact, Goal, Packet, Part, Progress
from shunter.contracts.plan import PlanStep
from shunter.contracts.report import Call, Consult
from shunter.contracts.result import Evidence
from shunter.decision import World
from shunter.keeper import schedule
from shunter.ledger import payloads
from shunter.ledger.entry import Entry
from shunter.policy import access, facts, patterns
from shunter.policy.access import NotAllowed
from shunter.policy.masking import secrets_of

_EVIDENCE = 20  # of one step


def branch_name(owner: Packet, plan: Progress, part: Part) -> str:
    """Never used twice: an agent may consult again, and a plan be replanned again."""
    if part.step is None:
        return f"{owner.branch}/replan~{len(plan.considered)}"
    again = f"~{len(owner.trail)}" if plan.source == "consult" else ""
    return f"{owner.branch}/{part.name}{again}"


def share(owner: Packet, ways: int) -> Budget:
    """One of so many equal shares. Attempts are shared only where the request sets a number."""
    left = owner.budget
    attempts = left.attempts // ways if owner.request.budget.attempts else 0
    return left.but(attempts=attempts, tokens=left.tokens // ways, cost=left.cost / ways)


def paid(owner: Packet, amount: Budget, times: int = 1) -> Packet:
    left, shared = owner.budget, bool(owner.request.budget.attempts)
    return owner.but(
        budget=left.but(
            attempts=left.attempts - amount.attempts * times * shared,
            tokens=left.tokens - amount.tokens * times,
            cost=left.cost - amount.cost * times,
        )
    )


def packet_for(
    entry: Entry, owner: Packet, part: Part, given: schedule.Given, budget: Budget, world: World
) -> tuple[Entry, Packet]:
    """The first packet of a part's branch. Raises `NotAllowed` if the step cannot run."""
    plan, catalog = owner.plan, world.catalog
    assert plan is not None
    if entry.forks >= world.policy.plans.steps:
        raise NotAllowed("too_many_steps", f"a request may run {world.policy.plans.steps} steps")
    if owner.branch.count("/") >= limits.DEPTH:
        raise NotAllowed("too_deep", f"plans may be nested {limits.DEPTH} deep")
    step = next((step for step in plan.steps if step.id == part.step), None)
    consulting = plan.source == "consult"
    if not owner.request.budget.attempts:
        budget = budget.but(attempts=world.policy.budget.attempts)
    entry, own = _given(entry, owner, step, given, world)
    name = branch_name(owner, plan, part)
    packet = owner.but(
        branch=name,
        version=1,
        trace=owner.trace.but(span_id=digest(owner.trace.span_id, name)[:16]),
        goal=_goal(owner, plan, step, world).but(doubtful=owner.goal.doubtful),
        assignment=_assignment(owner, plan, step),
        facts={n: fact.but(step=0) for n, fact in owner.facts.items()} | own,
        secrets=secrets_of(owner, catalog),
        budget=budget.but(handoffs=budget.handoffs - consulting),
        ancestors=[*owner.ancestors, owner.step.agent] if consulting else owner.ancestors,
        # What the caller added when asked what was meant is part of the text.
        rulings=[r.but(step=0) for r in owner.rulings if r.wait.reason == "unsure_intent"],
        unresolved=[],
        trail=[],
        effects=[],
        plan=None,
    )
    if len(encode(packet)) > limits.PACKET_BYTES:
        raise NotAllowed("too_large", f"its packet would pass {limits.PACKET_BYTES:,} bytes")
    return entry, packet


def _goal(owner: Packet, plan: Progress, step: PlanStep | None, world: World) -> Goal:
    action = owner.action
    if plan.source == "consult" and step and isinstance(action, Consult):
        sender, to = owner.step.agent, action.asks[plan.steps.index(step)].to
        agent, intent = access.consult_target(world.catalog, sender, owner.step.intent, to)
        reason = f"{sender} consults it"
        goal = Goal(intent=intent, layer="consult", agent=agent, sender=sender, reason=reason)
        return goal.but(capability=intent not in world.catalog.intents)
    if step is None:
        reason = "what remains may be planned anew"
    else:
        what = "a step" if step.work else "an outline to expand, from a plan"
        reason = clip(f"{what} for: {owner.text}") if step.text else ""
    if step and step.work:
        work, capability = step.work, step.capability is not None
    else:
        work, capability = plan.planner or "", plan.planner not in world.catalog.intents
    return Goal(intent=work or None, capability=capability, layer="plan", reason=reason)


def _assignment(owner: Packet, plan: Progress, step: PlanStep | None) -> Assignment:
    text = owner.assignment.text if owner.assignment else None
    if step is None:
        later = schedule.unbegun(plan)
        return Assignment(step=None, text=text, begun=[s for s in plan.steps if s not in later])
    final = owner.speaks and step.final and step.for_each is None
    return Assignment(step=step.id, text=step.text or text, review=step.review, final=final)


def _given(
    entry: Entry, owner: Packet, step: PlanStep | None, given: schedule.Given, world: World
) -> tuple[Entry, dict[str, Fact]]:
    """Fields that the step's own text names count as given too."""
    catalog, context = world.catalog, owner.request.context
    vouched = catalog.context_fields
    written = facts.in_text(step.text, catalog) if step and step.text else {}
    values = {n: v for n, v in (written | given).items() if v is not None and n not in vouched}
    for name in [name for name in values if context.get(name) is not None]:
        # Letting the context win would quietly do the step for another order than it names.
        if str(values.pop(name)) != str(context[name]):
            raise NotAllowed("input_conflict", f"the request's context gives another {name}")
    loose = {name: value for name, value in values.items() if name not in catalog.known_fields}
    entry, loose = payloads.lighten(entry, loose, limits.CALL_BYTES)
    known = facts.usable(owner, catalog)
    # Only what is new can justify going back to an agent that is consulting.
    return entry, {
        name: Fact(value=value, source="plan", at=world.now, step=int(known.get(name) != value))
        for name, value in (values | loose).items()
    }


def so_far(part: Part, packet: Packet) -> Part:
    """The part, with what its branch has done and spent."""
    spenders: list[Any] = [*(step.report for step in packet.trail if step.report), *packet.parts]
    return part.but(
        intent=packet.goal.intent,
        path=packet.path,
        rerouted=packet.rerouted,
        evidence=evidence(packet)[-_EVIDENCE:],
        commands=packet.commands,
        tokens=sum(spender.tokens for spender in spenders),
        cost=sum(spender.cost for spender in spenders),
    )


def evidence(packet: Packet) -> list[Evidence]:
    """Every call, but not again when it was only answered from the record."""
    calls: list[Call] = []
    for call in (call for step in packet.trail if step.report for call in step.report.calls):
        seen = call.replayed and any(
            (known.tool, known.arguments, known.ok) == (call.tool, call.arguments, call.ok)
            for known in calls
        )
        if not seen:
            calls.append(call)
    own = [Evidence(tool=call.tool, ok=call.ok) for call in calls]
    return own + [item for part in packet.parts for item in part.evidence]


def returned(owner: Packet, packet: Packet, world: World) -> Packet:
    """The owner, with the budget that a step left and the secrets that it met."""
    owner = paid(owner, packet.budget, -1)
    deadline = max(owner.budget.deadline, packet.budget.deadline)  # it waited for a person
    met = secrets_of(packet, world.catalog)
    secrets = {n: sorted({*owner.secrets.get(n, ()), *values}) for n, values in met.items()}
    return owner.but(budget=owner.budget.but(deadline=deadline), secrets=owner.secrets | secrets)


def learnt(
    entry: Entry, owner: Packet, packet: Packet, output: Any, world: World
) -> tuple[Entry, Packet]:
    """The owner, with what a step found. A field that the owner has is never changed by a step."""
    catalog, fields = world.catalog, world.catalog.known_fields
    if packet.trail and isinstance(output, dict):
        named = {name: value for name, value in output.items() if name in fields}
        packet = facts.learn(packet, named, "agent", catalog, world.now)
    new = {
        name: fact
        for name, fact in packet.facts.items()
        if fact.source in ("agent", "reply")
        and fact.step + (fact.source == "reply") > 0
        and not (name in owner.facts and (name in fields or owner.facts[name].value == fact.value))
        and not _is_one_of_several(name, owner, world)
    }
    if not new:
        return entry, owner
    loose = {name: fact.value for name, fact in new.items() if name not in fields}
    entry, loose = payloads.lighten(entry, loose, limits.SUMMARY_BYTES)
    merged = owner.facts | {
        name: fact.but(value=loose.get(name, fact.value), step=len(owner.trail))
        for name, fact in new.items()
    }
    if len(dumps({n: fact.model_dump() for n, fact in merged.items()})) > limits.ANSWER_BYTES:
        raise NotAllowed("too_large", f"the facts would pass {limits.ANSWER_BYTES:,} bytes")
    return entry, owner.but(facts=merged)


def _is_one_of_several(name: str, owner: Packet, world: World) -> bool:
    """Of two orders that the caller named, the one that a step was for is not the next step's."""
    field = world.catalog.fields.get(name)
    return bool(field and field.pattern and len(patterns.values(field.pattern, owner.text)) > 1)
