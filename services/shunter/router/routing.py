"""This module decides what happens next to a packet, once intent detection has run. It does no I/O.

The packet goes to an agent, starts a plan, waits for a person, is routed again later, or ends.
"""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from shunter.contracts.base import YEAR, clip
from shunter.contracts.catalog import UNSURE
from shunter.contracts.packet import Goal, Packet, PlanSource, Step, Why
from shunter.contracts.report import Handoff
from shunter.contracts.result import Wait
from shunter.contracts.verdict import OUT_OF_TIME, End, Fork, Hold, Route, review
from shunter.core.decision import DecisionContext
from shunter.core.rules import caller_messages, doubts, facts, grounds, handoffs, plans
from shunter.router import outages, remarks
from shunter.router.agent_choice import Choice, choose
from shunter.router.eligibility import Candidate, is_last

_OPTIONS = 3
_STANDBY = 5


class Routing(NamedTuple):
    """A routing holds the updated packet, what happens to it next, and the agents considered."""

    packet: Packet
    next: Step | Fork | Hold | End | Route
    choice: Choice = Choice(None, [])


def route(packet: Packet, why: Why, ctx: DecisionContext) -> Routing:
    routing = _route(packet, why, ctx)
    end, start = routing.next, packet.request.not_before
    if start and start > ctx.now and not isinstance(end, End):  # A refusal need not wait.
        return Routing(packet, _until(start, ctx))
    if isinstance(end, End) and end.status == "rejected" and routing.packet.goal.layer == "person":
        # The caller is not to blame for a reviewer's mistake, so it goes back to the reviewer.
        return routing._replace(next=review(end.reason, end.detail))
    return routing


def _until(start: datetime, ctx: DecisionContext) -> Hold | End:
    if start > ctx.after(YEAR):
        return End(status="rejected", reason="invalid", detail="not_before is over a year ahead")
    return Hold(wait=Wait(kind="timer", reason="not_before", expires_at=start))


def _route(packet: Packet, why: Why, ctx: DecisionContext) -> Routing:
    catalog = ctx.catalog
    if ctx.now >= packet.budget.deadline:
        return Routing(packet, OUT_OF_TIME)
    if why == "handoff":
        try:
            packet = _hand_off(packet, ctx)
        except handoffs.NotAllowed as refusal:
            return Routing(packet, review(refusal.reason, str(refusal)))
    if packet.goal.outage:
        packet = outages.still_lasting(packet)
        why = "substitute" if packet.goal.outage and why == "resume" else why
    packet = doubts.apply_to_goal(facts.gather(packet, catalog, ctx.now), catalog)
    if packet.request.plan and packet.goal.layer != "person":
        packet = packet.but(goal=Goal(intent=UNSURE, layer="caller"))
    goal = packet.goal

    if packet.budget.handoffs < 0:
        way = " → ".join([*packet.ancestors, *packet.path, goal.agent or goal.intent or "?"])
        return Routing(packet, review("max_handoffs", f"too many handoffs: {way}"))
    if goal.intent is None:
        policy = ctx.policy
        if goal.remark:
            return Routing(packet, remarks.reply_to(packet, catalog))
        if policy.unsure == "ask" and packet.request.can_answer:
            return Routing(packet, _ask_intent(packet, ctx))
        if policy.unsure == "review" or policy.catch_all is None:
            return Routing(packet, review("unsure_intent", f"perhaps {', '.join(goal.scores)}"))
        return route(packet.but(goal=goal.but(intent=UNSURE)), why, ctx)
    # With several intents, each is checked later as a step, so one refusal does not stop the rest.
    if (source := plans.source_for(packet, catalog)) == "intents":
        return Routing(packet, Fork(source="intents"))
    a_capability = goal.capability and goal.intent in catalog.capability_intents
    if goal.intent not in catalog.intents and goal.intent != UNSURE and not a_capability:
        detail = f"the catalog has no intent {goal.intent}"
        if goal.layer == "caller" and not packet.trail:
            return Routing(packet, End(status="rejected", reason="unknown_intent", detail=detail))
        return Routing(packet, review("unknown_intent", detail))

    intent = catalog.intent(goal.intent)
    if lacking := packet.missing_permissions(intent.permissions):
        return Routing(packet, _forbid(f"{goal.intent} needs {', '.join(lacking)}"))
    if intent.review and goal.layer != "person":
        return Routing(packet, review("review_required", f"{goal.intent} is for a person"))
    if missing := facts.missing(packet, intent.inputs, catalog):
        return Routing(packet, _ask_field(packet, missing, ctx))
    if spent := packet.budget.exhausted:
        if spent == "attempts" and packet.goal_hops and outages.has_time(packet, ctx):
            if outages.met_outage(packet.step, ctx):
                return Routing(*outages.wait_for(packet, [packet.step], _failures(packet), ctx))
        return Routing(packet, review("budget_exhausted", f"no {spent} left"))
    if source is not None:
        return Routing(packet, _plan(packet, source, ctx))
    return _assign(packet, goal.intent, why, ctx)


def _plan(packet: Packet, source: PlanSource, ctx: DecisionContext) -> Fork | Hold | End:
    try:
        plan = plans.plan_from(source, packet, ctx.catalog)
    except handoffs.NotAllowed as refusal:
        return End(status="rejected", reason=refusal.reason, detail=clip(str(refusal)))
    if missing := facts.missing(packet, plans.first_inputs(plan, ctx.catalog), ctx.catalog):
        return _ask_field(packet, missing, ctx)
    return Fork(source=source)


def _hand_off(packet: Packet, ctx: DecisionContext) -> Packet:
    """Take the new goal from the agent's own report, and repeat the validator's checks of it."""
    step, handoff = packet.step, packet.action
    if not isinstance(handoff, Handoff) or not packet.goal_hops:
        raise handoffs.NotAllowed("handoff_not_allowed", f"{step.agent} did not hand off")
    agent, intent = handoffs.handoff_target(
        ctx.catalog, step.agent, step.intent, handoff.to, handoff.intent
    )
    return packet.but(
        goal=Goal(
            intent=intent,
            layer="handoff",
            agent=agent,
            sender=step.agent,
            doubtful=packet.goal.doubtful,
            inherited=grounds.inherited_by_handoff(packet, ctx.catalog),
            reason=handoff.reason,
            since=len(packet.trail),
        ),
        constraints=handoffs.tighten(packet.constraints, handoff.constraints),
        unresolved=handoff.unresolved,
        budget=packet.budget.but(handoffs=packet.budget.handoffs - 1),
    )


def _assign(packet: Packet, intent: str, why: Why, ctx: DecisionContext) -> Routing:
    """Give the packet to the best agent, or decide what to do if no agent can take it now."""
    circuit, goal = ctx.policy.circuit, packet.goal
    held = (ctx.now - (goal.held_since or ctx.now)).total_seconds()
    widen = why == "substitute" or intent == UNSURE or held >= circuit.patience or bool(goal.outage)
    choice = choose(packet, intent, why, ctx, widen=widen)
    if not widen and packet.goal_hops and not choice.chosen and not choice.blocked:
        widen, choice = True, choose(packet, intent, why, ctx, widen=True)

    # If the named agent would close a loop, sending the task to another agent does not break it.
    named = [c for c in choice.candidates if c.agent == goal.agent and not packet.goal_hops]
    suspects = named if choice.chosen else choice.candidates
    if loops := [c for c in suspects if c.excluded == "loop"]:
        return Routing(packet, review("loop", loops[0].detail), choice)
    if (ctx.policy.outage or goal.outage) and not outages.can_go_on(packet, choice, ctx):
        if routing := _in_outage(packet, intent, why, choice if widen else None, ctx):
            return routing
    if choice.chosen:
        if ctx.catalog.agents[choice.chosen.agent].review:
            return Routing(packet, review("review_required", f"for {choice.chosen.agent}"), choice)
        step = _step(packet, intent, why, choice.chosen, choice, ctx)
        budget = packet.budget.but(attempts=packet.budget.attempts - 1)
        packet = packet.but(
            trail=[*packet.trail, step],
            budget=budget,
            goal=goal.but(held_since=None),
            owner=f"agent:{step.agent}" if packet.answers_caller else packet.owner,
        )
        return Routing(outages.make_room(packet, ctx) if goal.outage else packet, step, choice)
    if choice.blocked and not widen:
        packet = packet.but(goal=goal.but(held_since=goal.held_since or ctx.now))
        again: Why = why if packet.goal_hops else "resume"
        return Routing(packet, Route(why=again, delay=circuit.cooldown / 4), choice)
    return Routing(packet, _without_agent(packet, intent, choice, ctx), choice)


def _in_outage(
    packet: Packet, intent: str, why: Why, widest: Choice | None, ctx: DecisionContext
) -> Routing | None:
    """Have the request wait for its agents, if an outage leaves the whole ladder without one."""
    choice = widest or choose(packet, intent, why, ctx, widen=True)
    chosen = choice.chosen
    resumes = why == "resume" and chosen is not None and is_last(chosen, packet)
    if resumes or outages.can_go_on(packet, choice, ctx):
        return None
    if not (awaited := outages.awaited(packet, choice, ctx)):
        return None
    detail = _what_stopped(packet, choice)
    if outages.has_time(packet, ctx):
        return Routing(*outages.wait_for(packet, awaited, detail, ctx), choice)
    return Routing(packet, _no_agent_left(packet, f"the outage has not ended; {detail}"), choice)


def _step(
    packet: Packet, intent: str, why: Why, chosen: Candidate, choice: Choice, ctx: DecisionContext
) -> Step:
    catalog = ctx.catalog
    if not packet.goal_hops:
        why = "handoff" if packet.goal.layer == "handoff" else "first"
    elif not is_last(chosen, packet):
        own_hops = [hop for hop in packet.goal_hops if hop.agent == chosen.agent]
        is_back = any(h.written_off and h.capabilities == chosen.capabilities for h in own_hops)
        why = "retry" if is_back else "substitute"
    standby = []
    if others := [other for other in choice.candidates if other.allowed and other is not chosen]:
        powers = partial(handoffs.powers, catalog)
        own = powers(chosen.agent, chosen.capabilities)
        standby = [c.agent for c in others if powers(c.agent, c.capabilities) <= own]
    return Step(
        agent=chosen.agent,
        intent=intent,
        capabilities=chosen.capabilities,
        why=why,
        rung=chosen.rung,
        attempt=packet.step.attempt + (why == "retry") if why in ("retry", "resume") else 1,
        standby=standby[:_STANDBY],
    )


def _without_agent(packet: Packet, intent: str, choice: Choice, ctx: DecisionContext) -> Hold | End:
    """Decide what to do when no agent can be chosen: ask for an input, reject, or open a review."""
    candidates = choice.candidates
    if packet.goal_hops:
        return _no_agent_left(packet, _what_stopped(packet, choice))
    if choice.blocked:
        return review("no_healthy_agent", exclusions(candidates))
    if wanting := [c for c in candidates if c.excluded == "inputs"]:
        return _ask_field(packet, wanting[0].missing, ctx)
    if forbidden := [c for c in candidates if c.excluded == "permission"]:
        return _forbid(exclusions(forbidden))
    wanted = ", ".join(ctx.catalog.requires(intent))
    return review("no_eligible_agent", exclusions(candidates) or f"no agent has {wanted}")


def _no_agent_left(packet: Packet, detail: str) -> Hold:
    has_run = any(step.report or step.ran for step in packet.goal_hops)
    return review("agents_exhausted" if has_run else "no_healthy_agent", detail)


def _what_stopped(packet: Packet, choice: Choice) -> str:
    untried = exclusions([c for c in choice.candidates if c.excluded not in (None, "tried")])
    return "; ".join(filter(None, [_failures(packet), untried]))


def _ask_intent(packet: Packet, ctx: DecisionContext) -> Hold:
    options = list(packet.goal.scores)[:_OPTIONS]
    question = caller_messages.which_intent(ctx.catalog, options, packet.language)
    wait = Wait(kind="question", reason="unsure_intent", question=question, options=options)
    return _ask(packet, wait, ctx)


def _ask_field(packet: Packet, missing: list[str], ctx: DecisionContext) -> Hold | End:
    fields = ctx.catalog.known_fields
    if unaskable := [name for name in missing if fields[name].source == "context"]:
        detail = f"the request's context must hold {', '.join(unaskable)}"
        return End(status="rejected", reason="missing_context", detail=detail)
    question = caller_messages.which_value(ctx.catalog, missing[0], packet.language)
    wait = Wait(kind="question", reason="missing_input", question=question, field=missing[0])
    return _ask(packet, wait, ctx)


def _ask(packet: Packet, wait: Wait, ctx: DecisionContext) -> Hold:
    """Ask the caller, unless this question has been asked too often. Then open a review."""
    asked = sum((r.wait.reason, r.wait.field) == (wait.reason, wait.field) for r in packet.rulings)
    if asked >= ctx.policy.max_questions:
        return review(wait.reason, f"{asked} questions did not settle {wait.field or 'the intent'}")
    return Hold(wait=wait)


def _forbid(detail: str) -> End:
    return End(status="rejected", reason="permission_denied", detail=detail)


def _failures(packet: Packet) -> str:
    latest = {step.agent: step.failure for step in packet.goal_hops if step.failure}
    return "; ".join(f"{agent}: {f.detail or f.reason}" for agent, f in latest.items())


def exclusions(candidates: list[Candidate]) -> str:
    return "; ".join(f"{c.agent}: {c.detail}" for c in candidates)
