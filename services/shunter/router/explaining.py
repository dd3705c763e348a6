"""A routing decision in words and as data."""

from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.packet import Packet, Step
from shunter.contracts.verdict import End, Fork, Hold, Route
from shunter.decision import World
from shunter.policy import plans
from shunter.policy.masking import Mask
from shunter.router.routing import Routing, exclusions

_UNABLE_SHOWN = 20


def explain(routing: Routing, world: World) -> tuple[str, dict[str, Any]]:
    """The decision as a sentence and as data, for its event and for `shunter route`."""
    goal, next_, candidates = routing.packet.goal, routing.next, routing.choice.candidates
    able = {candidate.agent for candidate in candidates}
    unable = [name for name in world.catalog.agents if name not in able] if goal.intent else []
    data: dict[str, Any] = {
        "intent": goal.intent or None,
        "confidence": goal.confidence,
        "layer": goal.layer,
    }
    data["scores"] = goal.scores or None
    data["secondary"] = goal.secondary or None
    data["risk"] = world.catalog.intent(goal.intent).risk if goal.intent else None
    data["fields"] = _fields(routing.packet, world) or None
    data["judge"] = goal.reason if goal.layer in ("judge", "classifier") and goal.reason else None
    data["tentative"] = routing.packet.tentative or None
    data["candidates"] = [candidate.shown() for candidate in candidates]
    if candidates or (isinstance(next_, Hold) and next_.wait.reason == "no_eligible_agent"):
        data["candidates"] += [
            {"agent": n, "excluded": "capability"} for n in unable[:_UNABLE_SHOWN]
        ]
        data["more_without_capability"] = len(unable[_UNABLE_SHOWN:]) or None

    sureness = (
        f"{goal.layer} {goal.confidence:.2f}"
        if goal.layer in ("classifier", "judge")
        else goal.layer
    )
    reading = f"{goal.intent or 'unsure'} ({sureness})"
    if routing.packet.request.plan and goal.layer == "caller":
        reading = "several steps (caller)"
    match next_:
        case Step():
            rivals = sum(candidate.allowed for candidate in candidates)
            because = {
                "retry": f"attempt {next_.attempt}",
                "resume": "resuming",
                "substitute": "in place of the last"
                + ("" if next_.rung == "primary" else ", degraded"),
            }.get(next_.why, f"best of {rivals}" if rivals > 1 else "the only one eligible")
            if goal.agent == next_.agent and next_.why in ("first", "handoff"):
                because = f"named by {goal.sender or 'a person'}"
            replaced = routing.packet.trail[-2].agent if next_.why == "substitute" else None
            data |= {"outcome": next_.agent, "agent": next_.agent, "step": next_.why}
            data["sender"] = replaced or (
                goal.sender if next_.why in ("first", "handoff") else None
            )
            data |= {
                "attempt": next_.attempt,
                "rung": next_.rung,
                "capabilities": next_.capabilities,
            }
            return f"{reading} → {next_.agent}: {because}", data
        case Fork(source=source):
            what = ", ".join(goal.mentions) if source == "intents" else ""
            return f"{reading} → a plan{what and f' for {what}'}", data | {"outcome": "plan"}
        case Hold(wait=wait):
            about = wait.detail or wait.field or ", ".join(wait.options)
            data |= {"outcome": wait.kind, "reason": wait.reason}
            to = "nobody" if plans.fails_step(routing.packet, wait) else wait.kind
            return f"{reading} → {to}: {wait.reason} ({about})", data
        case End():
            data |= {"outcome": next_.status, "reason": next_.reason}
            return f"{reading} → {next_.status}: {next_.detail or next_.reason}", data
        case Route() if goal.intent is None:
            return f"{reading} → the judge", data | {"outcome": "judge"}
        case Route():
            data |= {"outcome": "delay", "reason": "circuit_open"}
            return f"{reading} waits: {exclusions(routing.choice.blocked)}", data


def _fields(packet: Packet, world: World) -> dict[str, str]:
    """What was read from the caller's words. The context stays out of events."""
    read = {
        n: f.value for n, f in packet.facts.items() if f.source not in ("context", "agent", "plan")
    }
    return {name: clip(str(value)) for name, value in Mask(packet, world.catalog)(read).items()}
