"""This module says which runs a shadow repeats, what it may call, and how the two runs compare.

A shadow is a new version of an agent. It is given a copy of a real task once the real run has been
reported, and all that comes of it is one `shadowed` event.
"""

from collections.abc import Sequence
from typing import Any

from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest, dumps, fraction
from shunter.contracts.event import Event
from shunter.contracts.packet import Packet
from shunter.contracts.report import (
    Action,
    Answer,
    Call,
    Consult,
    Escalation,
    Failure,
    Handoff,
    Pause,
    Planned,
    Proposal,
    Question,
    Report,
)
from shunter.core import fleet
from shunter.core.decision import DecisionContext
from shunter.core.language.text import normalise
from shunter.core.rules.answers import check_answer
from shunter.core.rules.consent import with_whole_floats_as_ints
from shunter.core.rules.handoffs import NotAllowed
from shunter.core.rules.masking import Mask

STOPPED = "not_for_a_shadow"
"""A shadow's run fails for this reason if it needs what only a real run may have."""
ASPECTS = ("action", "effects", "words")
_CALLS_SHOWN = 10


def shadows_of(packet: Packet, catalog: Catalog) -> list[str]:
    """Return the shadows that repeat a packet's run. A conversation is shadowed whole or not."""
    step, request = packet.step, packet.request
    key = request.tenant, request.session_id or packet.request_id
    return [
        name
        for name, shadow in catalog.shadows.items()
        if shadow.shadow_of == step.agent
        and shadow.capabilities.keys() >= set(step.capabilities)
        and (shadow.share is None or fraction(key, name) < shadow.share)
        and not packet.missing_permissions(shadow.permissions)
    ]


def why_not_called(name: str, ctx: DecisionContext) -> str | None:
    """Return why a shadow may not really call a tool that only reads, or None if it may.

    It must take nothing that a real call could need.
    """
    tool = ctx.catalog.tools[name]
    if tool.rate or tool.concurrency:
        return f"{name} has a rate or a concurrency, which is kept for real calls"
    is_paused = any(name in beat.pauses for beat in ctx.fleet.alive(ctx.policy, ctx.now))
    if is_paused or ctx.fleet.circuit(fleet.of_tool(name), ctx.policy, ctx.now) != "closed":
        return f"{name} is failing, or has asked its callers to wait"
    return None if tool.runnable else f"the catalog gives {name} nothing to run"


def comparison(
    packet: Packet, real: Report, name: str, own: Report | None, span_id: str, ctx: DecisionContext
) -> Event:
    """Return the event that compares a shadow's run with the real one. `own` is None if it had no
    slot to run in.
    """
    agent, catalog = packet.step.agent, ctx.catalog
    packet = packet.but(version=packet.version + 1)  # This puts it after the real run's report.
    about: dict[str, Any] = {"agent": name, "of": agent, "span_id": span_id}
    if own is None:
        said = f"the shadow {name} was skipped, having no free slot"
        return ctx.event(packet, "shadowed", said, outcome="skipped", **about)
    was, now = _aspects(real, catalog), _aspects(own, catalog)
    differences = [aspect for aspect in ASPECTS if was[aspect] != now[aspect]]
    if isinstance(own.action, Failure) and own.action.reason == STOPPED:
        outcome, differences, said = "stopped", [], "was stopped"
    elif differences:
        outcome, said = "different", f"differed from {agent} in its {' and '.join(differences)}"
    else:
        outcome, said = "same", f"did the same as {agent}"
    # Either run may repeat a sensitive value that only its own calls or facts brought.
    masks = [Mask(packet.with_step(report=report), catalog) for report in (real, own)]
    return ctx.event(
        packet,
        "shadowed",
        f"the shadow {name} {said}",
        seconds=own.seconds,
        outcome=outcome,
        differences=differences,
        real=_side(agent, real, packet, masks, catalog),
        shadow=_side(name, own, packet, masks, catalog),
        **about,
    )


def _effects(report: Report, catalog: Catalog) -> list[Call | Proposal]:
    """Return the side effects that a run made or was given, and the call that it stopped at."""
    tools = catalog.tools
    made = [c for c in report.calls if c.ok and c.tool in tools and tools[c.tool].side_effect]
    return [*made, report.action] if isinstance(report.action, Proposal) else [*made]


def _aspects(report: Report, catalog: Catalog) -> dict[str, object]:
    kind, words = _described(report.action)
    action, effects = report.action, _effects(report, catalog)
    data = [action.output, [f.name for f in action.files]] if isinstance(action, Answer) else None
    is_compared = not isinstance(action, Proposal | Failure)
    return {
        "action": kind,
        "effects": {digest(e.tool, with_whole_floats_as_ints(e.arguments)) for e in effects},
        "words": is_compared and digest(normalise(words).split(), with_whole_floats_as_ints(data)),
    }


def _described(action: Action) -> tuple[str, str]:
    """Return what kind of action it is, with its target, and the words that go with it."""
    match action:
        case Answer(text=text) | Question(text=text):
            return action.type, text
        case Handoff(to=to, reason=reason):
            return f"handoff to {to}", reason
        case Consult(asks=[first, *_]):  # A shadow is stopped at the first of several.
            return f"consultation of {first.to}", first.text
        case Planned(plan=plan):
            return f"plan of {', '.join(step.work or step.id for step in plan.steps)}", ""
        case Proposal(tool=tool):
            return f"call of {tool}", ""
        case Pause(signal=signal, key=key):
            return f"wait for {signal}" if signal else "sleep", key or ""
        case Escalation(reason=reason):
            return action.type, reason
        case Failure(reason=reason, detail=detail):
            return f"failure ({reason})", detail
    return action.type, ""


def _side(
    agent: str, report: Report, packet: Packet, masks: Sequence[Mask], catalog: Catalog
) -> dict[str, Any]:
    """Describe one run. A value is masked before it is cut short, or half of it would show."""

    def masked(value: Any) -> Any:
        for mask in masks:
            value = mask(value)
        return value

    (kind, words), action, refused = _described(report.action), report.action, None
    if isinstance(action, Answer) and not action.stored:
        try:
            check_answer(agent, packet.step.capabilities, action, report.calls, catalog)
        except NotAllowed as refusal:
            refused = refusal.reason
    effects = _effects(report, catalog)[:_CALLS_SHOWN]
    return {
        "action": clip(masked(kind)),
        "words": clip(masked(words)),
        "effects": [clip(f"{e.tool} {dumps(masked(e.arguments)).decode()}") for e in effects],
        "failed": isinstance(action, Failure),
        "refused": refused,
        "calls": len(report.calls),
        "seconds": report.seconds,
        "tokens": report.tokens,
        "cost": report.cost,
    }
