"""This module explains a routing decision, in words and as data."""

from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.packet import Ground, Packet, Step
from shunter.contracts.verdict import End, Fork, Hold, Route
from shunter.core.decision import DecisionContext
from shunter.core.rules import facts, grounds, plans
from shunter.core.rules.masking import Mask
from shunter.core.takeovers import CALLER_WROTE, REQUESTED
from shunter.router.routing import Routing, exclusions

_UNABLE_SHOWN = 20


def explain(routing: Routing, ctx: DecisionContext) -> tuple[str, dict[str, Any]]:
    """Return the decision as a sentence and as data, for its event and for `shunter route`."""
    goal, next_, candidates = routing.packet.goal, routing.next, routing.choice.candidates
    able = {candidate.agent for candidate in candidates}
    unable = [name for name in ctx.catalog.serving if name not in able] if goal.intent else []
    data: dict[str, Any] = {"intent": goal.intent or None}
    data |= {"confidence": goal.confidence, "layer": goal.layer}
    data["scores"] = goal.scores or None
    data["secondary"] = goal.secondary or None
    data["unclear"] = len(goal.unclear) or None
    data["risk"] = ctx.catalog.intent(goal.intent).risk if goal.intent else None
    data["fields"] = _fields(routing.packet, ctx) or None
    data["judge"] = goal.reason if goal.layer in ("judge", "classifier") and goal.reason else None
    data["tentative"] = routing.packet.tentative or None
    data["candidates"] = [candidate.shown() for candidate in candidates]
    if candidates or (isinstance(next_, Hold) and next_.wait.reason == "no_eligible_agent"):
        shown = unable[:_UNABLE_SHOWN]
        data["candidates"] += [{"agent": name, "excluded": "capability"} for name in shown]
        data["more_without_capability"] = len(unable[_UNABLE_SHOWN:]) or None

    sureness = f" {goal.confidence:.2f}" if goal.layer in ("classifier", "judge") else ""
    reading = f"{goal.intent or 'unsure'} ({goal.layer}{sureness})"
    if goal.unclear and goal.intent:
        reading += ", with part of the text unclear"
    if routing.packet.request.plan and goal.layer == "caller":
        reading = "several steps (caller)"
    if goal.remark and goal.intent is None:
        reading, data["remark"] = f"a remark ({goal.remark})", goal.remark
    if isinstance(next_, Hold) and next_.wait.reason in (CALLER_WROTE, REQUESTED):
        reading = "a message for a person"
    if routing.packet.withheld:
        reading, data["layer"] = "stopped by a guard", "guard"
    match next_:
        case Step():
            rivals = sum(candidate.allowed for candidate in candidates)
            because = {
                "retry": f"attempt {next_.attempt}",
                "resume": "resuming",
                "substitute": "in place of the last"
                + ("" if next_.rung == "primary" else ", degraded"),
            }.get(next_.why, f"best of {rivals}" if rivals > 1 else "the only one eligible")
            is_new_goal = next_.why in ("first", "handoff")
            if goal.agent == next_.agent and is_new_goal:
                because = f"named by {goal.sender or 'a person'}"
            replaced = routing.packet.trail[-2].agent if next_.why == "substitute" else None
            data |= {"outcome": next_.agent, "agent": next_.agent, "step": next_.why}
            data["sender"] = replaced or (goal.sender if is_new_goal else None)
            data |= {name: getattr(next_, name) for name in ("attempt", "rung", "capabilities")}
            if ctx.catalog.can_have_side_effect(next_.agent, next_.capabilities):
                data |= _ground(routing.packet, ctx)
            return f"{reading} → {next_.agent}: {because}", data
        case Fork(source=source):
            what = ", ".join(plans.in_order(goal.mentions, ctx.catalog)) * (source == "intents")
            if source == "template" and ctx.catalog.has_side_effects:
                data |= _ground(routing.packet, ctx)
            return f"{reading} → a plan{what and f' for {what}'}", data | {"outcome": "plan"}
        case Hold(wait=wait):
            about = wait.detail or wait.field or ", ".join(wait.options)
            about = about or (wait.expires_at.isoformat() if wait.expires_at else "")
            data |= {"outcome": wait.kind, "reason": wait.reason}
            to = "nobody" if plans.fails_step(routing.packet, wait) else wait.kind
            return f"{reading} → {to}: {wait.reason} ({about})", data
        case End():
            data |= {"outcome": next_.status, "reason": next_.reason}
            why = next_.reason if next_.status == "completed" else next_.detail or next_.reason
            return f"{reading} → {next_.status}: {why}", data
        case Route(delay=delay) if routing.packet.gathering:
            return f"waiting {delay:g} s for the caller's next message", {"outcome": "gather"}
        case Route() if goal.intent is None:
            return f"{reading} → the judge", data | {"outcome": "judge"}
        case Route():
            data |= {"outcome": "delay", "reason": "circuit_open"}
            return f"{reading} waits: {exclusions(routing.choice.blocked)}", data


def _ground(packet: Packet, ctx: DecisionContext) -> dict[str, str]:
    """Return the ground for the task's side effects, or else the reason why they have none."""
    ground = grounds.inherited_by_step(packet, ctx.catalog) or Ground()
    if ground.name:
        return {"ground": ground.name}
    why = "the intent has confirm: always" if ground.confirm == "always" else ground.unexplained
    return {"ground": "none", "unexplained": why}


def _fields(packet: Packet, ctx: DecisionContext) -> dict[str, str]:
    """Return the fields that were read from the caller's words. The context stays out of events."""
    read = {
        name: value
        for name, value in facts.usable(packet, ctx.catalog).items()
        if packet.facts[name].source not in ("context", "agent", "plan")
    }
    return {name: clip(str(value)) for name, value in Mask(packet, ctx.catalog)(read).items()}
