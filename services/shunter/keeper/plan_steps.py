"""This module decides what a step takes from the branch that owns its plan, and brings back."""

from typing import Any

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps, encode
from shunter.contracts.file import File
from shunter.contracts.packet import Assignment, Budget, Fact, Goal, Packet, Part, Progress
from shunter.contracts.plan import PlanStep
from shunter.contracts.report import Call, Consult
from shunter.contracts.result import Evidence
from shunter.core import payloads
from shunter.core.decision import DecisionContext
from shunter.core.ledger_entry import Entry
from shunter.core.rules import attachments, corrections, facts, grounds, handoffs, patterns, replies
from shunter.core.rules.handoffs import NotAllowed
from shunter.core.rules.masking import secrets_of
from shunter.keeper import plan_schedule

_EVIDENCE = 20  # A step keeps this many of its latest tool calls as evidence.


def branch_name(owner: Packet, plan: Progress, part: Part) -> str:
    """Return a name that is never used twice, even if an agent consults or replans again."""
    if part.step is None:
        return f"{owner.branch}/replan~{len(plan.considered)}"
    again = f"~{len(owner.trail)}" if plan.source == "consult" else ""
    return f"{owner.branch}/{part.name}{again}"


def budget_share(owner: Packet, ways: int) -> Budget:
    """Return one of `ways` equal shares. Attempts are shared only if the request limits them."""
    left = owner.budget
    attempts = left.attempts // ways if owner.request.budget.attempts else 0
    return left.but(attempts=attempts, tokens=left.tokens // ways, cost=left.cost / ways)


def charge_budget(owner: Packet, amount: Budget, times: int = 1) -> Packet:
    left, shared = owner.budget, bool(owner.request.budget.attempts)
    attempts = left.attempts - amount.attempts * times * shared
    tokens, cost = left.tokens - amount.tokens * times, left.cost - amount.cost * times
    return owner.but(budget=left.but(attempts=attempts, tokens=tokens, cost=cost))


def packet_for(
    entry: Entry,
    owner: Packet,
    part: Part,
    given: plan_schedule.Given,
    budget: Budget,
    ctx: DecisionContext,
) -> tuple[Entry, Packet]:
    """Return the first packet of a part's branch. Raise `NotAllowed` if the step cannot run."""
    plan, catalog = owner.plan, ctx.catalog
    assert plan is not None
    if entry.forks >= ctx.policy.plans.steps:
        raise NotAllowed("too_many_steps", f"a request may run {ctx.policy.plans.steps} steps")
    if owner.branch.count("/") >= limits.DEPTH:
        raise NotAllowed("too_deep", f"plans may be nested {limits.DEPTH} deep")
    step = next((step for step in plan.steps if step.id == part.step), None)
    consulting = plan.source == "consult"
    if not owner.request.budget.attempts:
        budget = budget.but(attempts=ctx.policy.budget.attempts)
    entry, own = _given(entry, owner, step, given, ctx)
    name = branch_name(owner, plan, part)
    span_id = digest(owner.trace.span_id, name)[:16]
    packet = owner.but(
        branch=name,
        version=1,
        trace=owner.trace.but(span_id=span_id, began=owner.trace.began and ctx.now),
        goal=_goal(owner, plan, step, ctx).but(doubtful=owner.goal.doubtful),
        assignment=_assignment(owner, plan, step),
        facts={n: fact.but(step=0) for n, fact in owner.facts.items()} | own,
        secrets=secrets_of(owner, catalog),
        budget=budget.but(handoffs=budget.handoffs - consulting),
        ancestors=[*owner.ancestors, owner.step.agent] if consulting else owner.ancestors,
        # What the caller added when asked what was meant is part of the text.
        rulings=[r.but(step=0) for r in owner.rulings if r.wait.reason == "unsure_intent"],
        unresolved=[],
        unclear={},
        trail=[],
        effects=[],
        plan=None,
    )
    if plan.source == "intents":
        ground = grounds.of_own_clause(owner, packet, catalog)
    else:
        ground = grounds.inherited_by_step(owner, catalog)
    packet = packet.but(goal=packet.goal.but(inherited=ground))
    if len(encode(packet)) > limits.PACKET_BYTES:
        raise NotAllowed("too_large", f"its packet would pass {limits.PACKET_BYTES:,} bytes")
    return entry, packet


def _goal(owner: Packet, plan: Progress, step: PlanStep | None, ctx: DecisionContext) -> Goal:
    action = owner.action
    if plan.source == "consult" and step and isinstance(action, Consult):
        sender, to = owner.step.agent, action.asks[plan.steps.index(step)].to
        agent, intent = handoffs.consult_target(ctx.catalog, sender, owner.step.intent, to)
        reason = f"{sender} consults it"
        goal = Goal(intent=intent, layer="consult", agent=agent, sender=sender, reason=reason)
        return goal.but(capability=intent not in ctx.catalog.intents)
    if step and step.work:
        work, capability, what = step.work, step.capability is not None, "a step"
    else:  # The planner is called, to expand an outline or to replan.
        work, capability = plan.planner or "", plan.planner not in ctx.catalog.intents
        what = "an outline to expand, from a plan"
    purpose = clip(f"{what} for: {owner.text}") if step and step.text else ""
    reason = purpose if step else "what remains may be planned anew"
    return Goal(intent=work or None, capability=capability, layer="plan", reason=reason)


def _assignment(owner: Packet, plan: Progress, step: PlanStep | None) -> Assignment:
    text = owner.assignment.text if owner.assignment else None
    if step is None:
        later = plan_schedule.not_started(plan)
        return Assignment(step=None, text=text, begun=[s for s in plan.steps if s not in later])
    final = owner.answers_caller and step.final and step.for_each is None
    return Assignment(step=step.id, text=step.text or text, review=step.review, final=final)


def _given(
    entry: Entry,
    owner: Packet,
    step: PlanStep | None,
    given: plan_schedule.Given,
    ctx: DecisionContext,
) -> tuple[Entry, dict[str, Fact]]:
    """Return the facts that the plan gives to a step, including fields named in the step's text."""
    catalog, context = ctx.catalog, owner.request.context
    vouched = catalog.context_fields
    written = facts.in_text(step.text, catalog) if step and step.text else {}
    values = {n: v for n, v in (written | given).items() if v is not None and n not in vouched}
    for name in [name for name in values if context.get(name) is not None]:
        # Letting the context win would quietly do the step for another order than it names.
        if not _is_same(values.pop(name), context[name]):
            raise NotAllowed("input_conflict", f"the request's context gives another {name}")
    loose = {name: value for name, value in values.items() if name not in catalog.known_fields}
    entry, loose = payloads.offload_large(entry, loose, limits.CALL_BYTES)
    known = facts.usable(owner, catalog)
    # Only what is new can justify going back to an agent that is consulting.
    return entry, {
        name: Fact(value=value, source="plan", at=ctx.now, step=int(known.get(name) != value))
        for name, value in (values | loose).items()
    }


def _is_same(first: Any, second: Any) -> bool:
    """Compare two values. Order 1001 equals order "1001", since values from a text are strings."""
    as_text = [str(value) if type(value) in (int, float) else value for value in (first, second)]
    return digest(as_text[0]) == digest(as_text[1])


def with_branch_progress(part: Part, packet: Packet) -> Part:
    """Return the part, with what its branch has done and spent."""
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
    """List every tool call once. A call that was answered from the record is not listed again."""
    calls: list[Call] = []
    for call in (call for step in packet.trail if step.report for call in step.report.calls):
        known = ((other.tool, other.arguments, other.ok) for other in calls)
        if not (call.replayed and (call.tool, call.arguments, call.ok) in known):
            calls.append(call)
    own = [Evidence(tool=call.tool, ok=call.ok) for call in calls]
    return own + [item for part in packet.parts for item in part.evidence]


def take_back_budget(owner: Packet, packet: Packet, ctx: DecisionContext) -> Packet:
    """Return the owner, with the budget that a step left and the secrets that it saw."""
    owner = charge_budget(owner, packet.budget, -1)
    deadline = max(owner.budget.deadline, packet.budget.deadline)  # Later, if the step had a wait.
    met = secrets_of(packet, ctx.catalog)
    secrets = {n: sorted({*owner.secrets.get(n, ()), *values}) for n, values in met.items()}
    return owner.but(budget=owner.budget.but(deadline=deadline), secrets=owner.secrets | secrets)


def take_files(owner: Packet, part: Part, packet: Packet, files: list[File]) -> tuple[Packet, Part]:
    """Return the owner with the attachments that a step was sent, and the part with its files."""
    wider = attachments.added(owner, packet.attachments)
    if wider is owner and not files:
        return owner, part
    held = [*wider.attachments, *files, *(file for other in owner.parts for file in other.files)]
    if sum(len(encode(file)) for file in held) > limits.FILE_REFERENCE_BYTES:
        raise NotAllowed("too_large", f"the plan would have {len(held)} files, which is too many")
    return wider, part.but(files=files)


def take_findings(
    entry: Entry, owner: Packet, packet: Packet, output: Any, ctx: DecisionContext
) -> tuple[Entry, Packet]:
    """Return the owner, with what a step found. No step changes a field that the owner has."""
    catalog, fields = ctx.catalog, ctx.catalog.known_fields
    owner = corrections.mark_disputed(owner, corrections.in_step(owner, packet))
    owner = grounds.after_a_step(owner, packet, catalog)
    given = (r.command.text or "" for r in packet.rulings if replies.has_pattern(r.wait, catalog))
    if any(map(replies.has_misgivings, given)):  # The later steps will use that value too.
        owner = owner.but(tentative=True)
    if packet.trail and isinstance(output, dict):
        named = {name: value for name, value in output.items() if name in fields}
        packet = facts.learn(packet, named, "agent", catalog, ctx.now)
    new = {
        name: fact
        for name, fact in packet.facts.items()
        if fact.source in ("agent", "reply")
        and fact.step + (fact.source == "reply") > 0
        and not (name in owner.facts and (name in fields or owner.facts[name].value == fact.value))
        and not _is_one_of_several(name, owner, ctx)
    }
    if not new:
        return entry, owner
    loose = {name: fact.value for name, fact in new.items() if name not in fields}
    entry, loose = payloads.offload_large(entry, loose, limits.SUMMARY_BYTES)
    merged = owner.facts | {
        name: fact.but(value=loose.get(name, fact.value), step=len(owner.trail))
        for name, fact in new.items()
    }
    if len(dumps({n: fact.model_dump() for n, fact in merged.items()})) > limits.ANSWER_BYTES:
        raise NotAllowed("too_large", f"the facts would pass {limits.ANSWER_BYTES:,} bytes")
    return entry, owner.but(facts=merged)


def _is_one_of_several(name: str, owner: Packet, ctx: DecisionContext) -> bool:
    """Return whether the request's text has several values for this field.

    Of two orders that the caller named, the one that a step was for is not the next step's.
    """
    field = ctx.catalog.fields.get(name)
    return bool(field and field.finder and len(patterns.values(field.finder, owner.text)) > 1)
