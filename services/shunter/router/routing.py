"""The router's decision about a packet whose request has been read."""

from typing import NamedTuple

from shunter.contracts.base import clip
from shunter.contracts.catalog import UNSURE
from shunter.contracts.packet import Goal, Packet, PlanSource, Step, Why
from shunter.contracts.report import Handoff
from shunter.contracts.result import Wait
from shunter.contracts.verdict import OUT_OF_TIME, End, Fork, Hold, Route, review
from shunter.decision import World
from shunter.policy import access, doubts, facts, plans, wording
from shunter.router.choosing import Choice, choose
from shunter.router.eligibility import Candidate, is_last

_OPTIONS = 3
_STANDBY = 5


class Routing(NamedTuple):
    packet: Packet
    next: Step | Fork | Hold | End | Route
    choice: Choice = Choice(None, [])


def route(packet: Packet, why: Why, world: World) -> Routing:
    routing = _route(packet, why, world)
    end = routing.next
    if isinstance(end, End) and end.status == "rejected" and routing.packet.goal.layer == "person":
        # A reviewer's mistake is for the reviewer to mend, and no fault of the caller's.
        return routing._replace(next=review(end.reason, end.detail))
    return routing


def _route(packet: Packet, why: Why, world: World) -> Routing:
    catalog = world.catalog
    if world.now >= packet.budget.deadline:
        return Routing(packet, OUT_OF_TIME)
    if why == "handoff":
        try:
            packet = _hand_off(packet, world)
        except access.NotAllowed as refusal:
            return Routing(packet, review(refusal.reason, str(refusal)))
    packet = doubts.heeded(facts.gather(packet, catalog, world.now), catalog)
    if packet.request.plan and packet.goal.layer != "person":
        packet = packet.but(goal=Goal(intent=UNSURE, layer="caller"))
    goal = packet.goal

    if packet.budget.handoffs < 0:
        way = " → ".join([*packet.ancestors, *packet.path, goal.agent or goal.intent or "?"])
        return Routing(packet, review("max_handoffs", f"too many handoffs: {way}"))
    if goal.intent is None:
        policy = world.policy
        if policy.unsure == "ask" and packet.request.can_answer:
            return Routing(packet, _ask_intent(packet, world))
        if policy.unsure == "review" or policy.catch_all is None:
            return Routing(packet, review("unsure_intent", f"perhaps {', '.join(goal.scores)}"))
        return route(packet.but(goal=goal.but(intent=UNSURE)), why, world)
    # Each of several intents meets the policy as a step, so that one refusal does not stop all.
    if (source := plans.source_for(packet, catalog)) == "intents":
        return Routing(packet, Fork(source="intents"))
    a_capability = goal.capability and goal.intent in catalog.capability_intents
    if goal.intent not in catalog.intents and goal.intent != UNSURE and not a_capability:
        detail = f"the catalog has no intent {goal.intent}"
        if goal.layer == "caller" and not packet.trail:
            return Routing(packet, End(status="rejected", reason="unknown_intent", detail=detail))
        return Routing(packet, review("unknown_intent", detail))

    intent = catalog.intent(goal.intent)
    if lacking := packet.lacks(intent.permissions):
        return Routing(packet, _forbid(f"{goal.intent} needs {', '.join(lacking)}"))
    if intent.review and goal.layer != "person":
        return Routing(packet, review("review_required", f"{goal.intent} is for a person"))
    if missing := facts.missing(packet, intent.inputs, catalog):
        return Routing(packet, _ask_field(packet, missing, world))
    if spent := packet.budget.exhausted:
        return Routing(packet, review("budget_exhausted", f"no {spent} left"))
    if source is not None:
        return Routing(packet, _plan(packet, source, world))
    return _assign(packet, goal.intent, why, world)


def _plan(packet: Packet, source: PlanSource, world: World) -> Fork | Hold | End:
    try:
        plan = plans.plan_from(source, packet, world.catalog)
    except access.NotAllowed as refusal:
        return End(status="rejected", reason=refusal.reason, detail=clip(str(refusal)))
    if missing := facts.missing(packet, plans.first_inputs(plan, world.catalog), world.catalog):
        return _ask_field(packet, missing, world)
    return Fork(source=source)


def _hand_off(packet: Packet, world: World) -> Packet:
    """Take the goal from the agent's own report, and check again what the validator checked."""
    step, handoff = packet.step, packet.action
    if not isinstance(handoff, Handoff) or not packet.leg:
        raise access.NotAllowed("handoff_not_allowed", f"{step.agent} did not hand off")
    agent, intent = access.handoff_target(
        world.catalog, step.agent, step.intent, handoff.to, handoff.intent
    )
    return packet.but(
        goal=Goal(
            intent=intent,
            layer="handoff",
            agent=agent,
            sender=step.agent,
            doubtful=packet.goal.doubtful,
            reason=handoff.reason,
            since=len(packet.trail),
        ),
        constraints=access.tighten(packet.constraints, handoff.constraints),
        unresolved=handoff.unresolved,
        budget=packet.budget.but(handoffs=packet.budget.handoffs - 1),
    )


def _assign(packet: Packet, intent: str, why: Why, world: World) -> Routing:
    circuit, goal = world.policy.circuit, packet.goal
    held = (world.now - (goal.held_since or world.now)).total_seconds()
    widen = why == "substitute" or intent == UNSURE or held >= circuit.patience
    choice = choose(packet, intent, why, world, widen=widen)
    if not widen and packet.leg and not choice.chosen and not choice.blocked:
        widen, choice = True, choose(packet, intent, why, world, widen=True)

    # Going round by way of another agent is the same loop.
    named = [c for c in choice.candidates if c.agent == goal.agent and not packet.leg]
    if loops := [
        c for c in (named if choice.chosen else choice.candidates) if c.excluded == "loop"
    ]:
        return Routing(packet, review("loop", loops[0].detail), choice)
    if choice.chosen:
        if world.catalog.agents[choice.chosen.agent].review:
            return Routing(packet, review("review_required", f"for {choice.chosen.agent}"), choice)
        step = _step(packet, intent, why, choice.chosen, choice, world)
        budget = packet.budget.but(attempts=packet.budget.attempts - 1)
        packet = packet.but(
            trail=[*packet.trail, step],
            budget=budget,
            goal=goal.but(held_since=None),
            owner=f"agent:{step.agent}" if packet.speaks else packet.owner,
        )
        return Routing(packet, step, choice)
    if choice.blocked and not widen:
        packet = packet.but(goal=goal.but(held_since=goal.held_since or world.now))
        again: Why = why if packet.leg else "resume"
        return Routing(packet, Route(why=again, delay=circuit.cooldown / 4), choice)
    return Routing(packet, _nobody(packet, intent, choice, world), choice)


def _step(
    packet: Packet, intent: str, why: Why, chosen: Candidate, choice: Choice, world: World
) -> Step:
    catalog = world.catalog
    if not packet.leg:
        why = "handoff" if packet.goal.layer == "handoff" else "first"
    elif not is_last(chosen, packet):
        why = "substitute"
    standby = []
    if others := [other for other in choice.candidates if other.allowed and other is not chosen]:
        powers = access.powers(catalog, chosen.agent, chosen.capabilities)
        standby = [
            other.agent
            for other in others
            if access.powers(catalog, other.agent, other.capabilities) <= powers
        ]
    return Step(
        agent=chosen.agent,
        intent=intent,
        capabilities=chosen.capabilities,
        why=why,
        rung=chosen.rung,
        attempt=packet.step.attempt + (why == "retry") if why in ("retry", "resume") else 1,
        standby=standby[:_STANDBY],
    )


def _nobody(packet: Packet, intent: str, choice: Choice, world: World) -> Hold | End:
    candidates = choice.candidates
    if packet.leg:
        untried = exclusions([c for c in candidates if c.excluded != "tried"])
        return review("agents_exhausted", "; ".join(filter(None, [_failures(packet), untried])))
    if choice.blocked:
        return review("no_healthy_agent", exclusions(candidates))
    if wanting := [c for c in candidates if c.excluded == "inputs"]:
        return _ask_field(packet, wanting[0].missing, world)
    if forbidden := [c for c in candidates if c.excluded == "permission"]:
        return _forbid(exclusions(forbidden))
    wanted = ", ".join(world.catalog.requires(intent))
    return review("no_eligible_agent", exclusions(candidates) or f"no agent has {wanted}")


def _ask_intent(packet: Packet, world: World) -> Hold:
    options = list(packet.goal.scores)[:_OPTIONS]
    question = wording.which_intent(world.catalog, options, packet.language)
    wait = Wait(kind="question", reason="unsure_intent", question=question, options=options)
    return _ask(packet, wait, world)


def _ask_field(packet: Packet, missing: list[str], world: World) -> Hold | End:
    fields = world.catalog.known_fields
    if unaskable := [name for name in missing if fields[name].source == "context"]:
        detail = f"the request's context must hold {', '.join(unaskable)}"
        return End(status="rejected", reason="missing_context", detail=detail)
    question = wording.which_value(world.catalog, missing[0], packet.language)
    wait = Wait(kind="question", reason="missing_input", question=question, field=missing[0])
    return _ask(packet, wait, world)


def _ask(packet: Packet, wait: Wait, world: World) -> Hold:
    asked = sum((r.wait.reason, r.wait.field) == (wait.reason, wait.field) for r in packet.rulings)
    if asked >= world.policy.max_questions:
        return review(wait.reason, f"{asked} questions did not settle {wait.field or 'the intent'}")
    return Hold(wait=wait)


def _forbid(detail: str) -> End:
    return End(status="rejected", reason="permission_denied", detail=detail)


def _failures(packet: Packet) -> str:
    latest = {step.agent: step.failure for step in packet.leg if step.failure}
    return "; ".join(f"{agent}: {f.detail or f.reason}" for agent, f in latest.items())


def exclusions(candidates: list[Candidate]) -> str:
    return "; ".join(f"{c.agent}: {c.detail}" for c in candidates)
