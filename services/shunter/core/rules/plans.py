"""This module finds the plan that a request is to run, and checks that it can be run."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from shunter.contracts import limits
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.contracts.packet import Packet, PlanSource
from shunter.contracts.plan import ITEM, Plan, PlanStep, step_id
from shunter.contracts.report import Consult, Planned
from shunter.contracts.result import Wait
from shunter.core.rules import facts, handoffs
from shunter.core.rules.handoffs import NotAllowed

# For these reasons, no agent can take a request and it goes to a person. A step fails instead.
_NO_AGENT = (
    *("agents_exhausted", "no_eligible_agent", "no_healthy_agent", "unknown_intent"),
    *("budget_exhausted", "max_handoffs", "loop"),
)


def source_for(packet: Packet, catalog: Catalog) -> PlanSource | None:
    """Return where the packet's plan comes from, or None if the router should choose an agent."""
    goal = packet.goal
    if goal.layer == "person":
        return None
    if packet.request.plan:
        return "request"
    if len(goal.mentions) > 1 and catalog.policy.plans.several_intents and not packet.trail:
        return "intents"
    return "template" if goal.intent and catalog.intent(goal.intent).plan else None


def plan_from(source: PlanSource, packet: Packet, catalog: Catalog) -> Plan:
    """Return the checked plan from this source, or raise `NotAllowed`."""
    action = packet.action
    if source == "consult" and isinstance(action, Consult):
        return _consultations(action, packet, catalog)
    if source == "intents":
        return _several(packet, catalog)
    plan = None
    if source == "planner" and isinstance(action, Planned):
        plan = _planned(action.plan, packet, catalog)
    elif source == "request":
        plan = packet.request.plan
    elif source == "template":
        plan = catalog.intent(packet.goal.intent or "").plan
    if plan is None:
        raise NotAllowed("invalid_plan", f"there is no plan from the {source}")
    known = {*facts.usable(packet, catalog), *catalog.intent(packet.goal.intent or "").inputs}
    if problem := next(problems(plan, catalog, known), None):
        raise NotAllowed("invalid_plan", problem)
    for step, needed in _permissions(plan, catalog, []):
        if lacking := packet.missing_permissions(needed):
            raise NotAllowed("permission_denied", f"the step {step} needs {', '.join(lacking)}")
    return plan


def fails_step(packet: Packet, wait: Wait) -> bool:
    """Return whether a step fails for good, where a request would wait for a person."""
    if packet.assignment is None or packet.assignment.review or packet.goal.layer == "person":
        return False
    return wait.reason in _NO_AGENT and all(e.status != "unknown" for e in packet.effects)


def first_inputs(plan: Plan, catalog: Catalog) -> list[str]:
    """Return the inputs of the steps that begin at once, so that each is asked for only once."""
    first = [s for s in plan.steps if not (s.needs or s.optional or (s.final and plan.steps[1:]))]
    return [name for step in first for name in _inputs(step, catalog)]


def graph(steps: Sequence[PlanStep]) -> dict[str, list[str]]:
    """Return, for each step, the steps that must end before it begins."""
    return {s.id: [o.id for o in steps if o is not s] if s.final else s.needs for s in steps}


def ancestors(needs: dict[str, list[str]], step: str) -> set[str]:
    found, open_ = set(), list(needs[step])
    while open_:
        if (name := open_.pop()) not in found:
            found.add(name)
            open_ += needs[name]
    return found


def problems(plan: Plan, catalog: Catalog, known: Collection[str]) -> Iterator[str]:
    """Yield what is wrong with a plan for any caller. It starts with the fields in `known`."""
    steps, most = plan.steps, catalog.policy.plans.steps
    if not 0 < len(steps) <= most:
        yield f"it has {len(steps)} steps; expected 1 to {most}"
    elif (size := len(encode(plan))) > limits.PLAN_BYTES:
        yield f"it takes {size:,} bytes, over {limits.PLAN_BYTES:,}"
    elif shape := list(_shape(steps)):
        yield from shape
    else:
        yield from _work(plan, catalog)
        yield from _unsupplied(steps, catalog, known)


def _shape(steps: Sequence[PlanStep]) -> Iterator[str]:
    ids = Counter(step.id for step in steps)
    yield from (f"two steps are called {name}; give each an id" for name in ids if ids[name] > 1)
    if ITEM in ids:
        yield f"a step cannot be called {ITEM}, which stands for the item of a for_each"
    if len(finals := [step.id for step in steps if step.final]) > 1:
        yield f"only one step can be final, not both {finals[0]} and {finals[1]}"
    for step in steps:
        for name in dict.fromkeys(step.needs):
            if name not in ids:
                yield f"the step {step.id} refers to {name}, which is no step"
        paths = [*step.inputs.values(), *step.when]
        if step.for_each is None and ITEM in (path.partition(".")[0] for path in paths):
            yield f"the step {step.id} refers to {ITEM}, but has no for_each"
    try:
        TopologicalSorter(graph(steps)).prepare()
    except CycleError as error:
        yield f"its steps wait for each other: {' → '.join(error.args[1])}"


def _work(plan: Plan, catalog: Catalog) -> Iterator[str]:
    if plan.planner and not _planners(plan.planner, catalog):
        yield f"its planner is {plan.planner}, which no agent with `plans` serves"
    for step in plan.steps:
        if step.intent and step.intent not in catalog.intents:
            yield f"the step {step.id} names {step.intent}, which is no intent"
        if step.capability and step.capability not in catalog.capability_intents:
            yield f"the step {step.id} names {step.capability}, which no agent has"
        elif step.capability and catalog.requires(step.capability) != [step.capability]:
            yield f"{step.capability} is also an intent that needs other capabilities; name that"
        if (step.replan or not step.work) and not plan.planner:
            why = "has `replan`" if step.replan else "is an outline"
            yield f"the step {step.id} {why}, but the plan names no planner"


def _planners(work: str, catalog: Catalog) -> list[str]:
    return [name for name, a in catalog.agents.items() if a.plans and catalog.serves(name, work)]


def _unsupplied(
    steps: Sequence[PlanStep], catalog: Catalog, known: Collection[str]
) -> Iterator[str]:
    """Yield the inputs that nobody supplies.

    An input that the caller cannot be asked for must be given by the plan, or be promised by the
    output schema of an earlier step.
    """
    needs, by_id = graph(steps), {step.id: step for step in steps}
    for step in steps:
        for name in (*step.inputs, *step.facts):
            if name in catalog.context_fields:
                yield f"the step {step.id} gives {name}, which only the request's context may"
        for name in _inputs(step, catalog):
            if name in known or not catalog.known_fields[name].must_be_handed_over:
                continue
            earlier = (by_id[other] for other in ancestors(needs, step.id))
            if not any(name in _outputs(other, catalog) for other in earlier):
                yield f"the step {step.id} needs {name}, which no step supplies; add it to `inputs`"


def _inputs(step: PlanStep, catalog: Catalog) -> list[str]:
    """Return the inputs that a step needs with any agent, and that the plan does not give it."""
    if step.work is None:
        return []
    wanted = catalog.requires(step.work)
    each = [catalog.inputs_for(a, wanted) for a in catalog.agents if catalog.serves(a, step.work)]
    given = {*step.inputs, *step.facts, *facts.in_text(step.text or "", catalog)}
    given |= {ITEM} if step.for_each is not None else set()
    return [name for name in catalog.intent(step.work).inputs + _in_all(each) if name not in given]


def _outputs(step: PlanStep, catalog: Catalog) -> set[str]:
    if step.work is None or step.for_each is not None:
        return set()
    wanted = catalog.requires(step.work)
    capabilities = [c for agent in catalog.serving for c in catalog.capabilities(agent, wanted)]
    return {name for c in capabilities for name in (c.output_schema or {}).get("properties", ())}


def _permissions(plan: Plan, catalog: Catalog, seen: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each required step with the permissions that it needs, whichever agent takes it."""
    for step in plan.steps:
        if step.optional or step.work is None or step.work in seen:
            continue
        seen.append(step.work)
        intent = catalog.intent(step.work)
        each = [a.permissions for n, a in catalog.agents.items() if catalog.serves(n, step.work)]
        yield step.id, intent.permissions + _in_all(each)
        if intent.plan:
            yield from _permissions(intent.plan, catalog, seen)


def _in_all(lists: list[list[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in own for own in lists)] if lists else []


def _planned(plan: Plan, packet: Packet, catalog: Catalog) -> Plan:
    """Return a planner's own plan or, after replanning, the whole plan as it would then stand."""
    name = packet.step.agent
    allowed = catalog.agents[name].plans if name in catalog.agents else False
    if not allowed:
        raise NotAllowed("invalid_plan", f"{name} may not plan; give it `plans` in the catalog")
    # A step that has begun stands, whatever the planner now says under its id.
    earlier = packet.assignment.begun if packet.assignment else []
    begun = {step.id: step.but(final=False) for step in earlier}
    new = [step for step in plan.steps if step.id not in begun]
    for work in filter(None, [plan.planner, *(step.work for step in new)]):
        if allowed is not True and work not in (*allowed, packet.step.intent):
            raise NotAllowed("invalid_plan", f"{name} may plan only with {', '.join(allowed)}")
    needs_one = any(step.replan or not step.work for step in [*begun.values(), *new])
    planner = plan.planner or (packet.step.intent if needs_one else None)
    return plan.but(steps=[*begun.values(), *new], planner=planner)


def _consultations(consult: Consult, packet: Packet, catalog: Catalog) -> Plan:
    steps: list[PlanStep] = []
    for ask in consult.asks:
        _, work = handoffs.consult_target(catalog, packet.step.agent, packet.step.intent, ask.to)
        name = step_id(ask.to)[:50]
        name += f"-{len(steps) + 1}" if len(consult.asks) > 1 else ""
        step = PlanStep(id=name, intent=work, text=ask.text or None, facts=ask.facts, optional=True)
        steps.append(step)
    return Plan(steps=steps)


def in_order(intents: Iterable[str], catalog: Catalog) -> Iterator[str]:
    """Yield intents in the order in which they run: as they were asked, unless one has `before`."""
    left = list(intents)
    while left:
        later = {name for intent in left for name in catalog.intent(intent).before}
        yield (first := next((name for name in left if name not in later), left[0]))
        left.remove(first)


def _several(packet: Packet, catalog: Catalog) -> Plan:
    """Return a plan with a step for each intent in the request, run one after another.

    The caller asked for each of them, so none depends on another's success.
    """
    mentions = packet.goal.mentions
    steps: list[PlanStep] = []
    for intent in in_order(mentions, catalog):
        name = step_id(intent)[:50]
        if name == ITEM or any(step.id == name for step in steps):
            name += f"-{len(steps) + 1}"
        # Where the request names two orders, each intent gets the one in its own clause.
        own = {
            field: value
            for field, value in facts.in_text(mentions[intent], catalog).items()
            if field not in packet.facts and catalog.fields[field].source != "context"
        }
        after = [step.id for step in steps[-1:]]
        step = PlanStep(id=name, intent=intent, after=after, facts=own, optional=True, review=True)
        steps.append(step)
    return Plan(steps=steps)
