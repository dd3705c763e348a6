"""An agent's view of a packet: its declared inputs and the public fields, and no others."""

from copy import deepcopy

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet, Step, Turn
from shunter.contracts.report import Answer, Failure
from shunter.policy import facts
from shunter.policy.masking import Mask, hide
from shunter.worker.task import Exchange, Runtime, Setback, Task


def task_for(packet: Packet, catalog: Catalog, runtime: Runtime) -> Task:
    """Everything mutable is a copy, so that an agent cannot change the packet."""
    step, goal = packet.step, packet.goal
    declared = facts.declared_inputs(catalog, step.agent, step.intent, step.capabilities)
    mask = Mask(packet, catalog, shown=declared)
    # An order number that looks like a card number is still the order number. Only a structure, or
    # the free text of a reply, can hold another field inside it.
    inputs = {
        name: mask(value)
        if isinstance(value, dict | list) or _is_free_text(name, packet, catalog)
        else value
        for name, value in facts.inputs(packet, declared, catalog).items()
    }
    failures = [_setback(s, s.failure, mask) for s in packet.leg[:-1] if s.failure]
    if step.why in ("retry", "substitute") and failures:
        reason = f"{failures[-1].agent} failed: {failures[-1].detail or failures[-1].reason}"
    else:
        reason = mask.text(goal.reason) or f"the request is for {step.intent}"
    asked = [
        (ruling.wait.question or "", ruling.command.text)
        for ruling in packet.rulings
        if ruling.wait.reason == "agent_asked"
        and ruling.command.command == "answer"
        and ruling.command.text
        and ruling.step > goal.since
        and packet.trail[ruling.step - 1].agent == step.agent
    ]
    return Task(
        text=mask.text(packet.text),
        intent=step.intent,
        capabilities=list(step.capabilities),
        inputs=deepcopy(inputs),
        facts=deepcopy(mask(facts.findings(packet, catalog)) | inputs),
        constraints=deepcopy(mask(packet.constraints)),
        unresolved=[mask.text(item) for item in packet.unresolved],
        questions=[mask.text(question) for question, _ in asked],
        replies=[mask.text(reply) for _, reply in asked],
        attempt=step.attempt,
        reason=reason,
        failures=failures,
        history=[_exchange(turn, declared, catalog) for turn in packet.history],
        request_id=packet.request_id,
        tenant=packet.request.tenant,
        language=packet.language,
        _runtime=runtime,
    )


def _is_free_text(name: str, packet: Packet, catalog: Catalog) -> bool:
    return packet.facts[name].source != "context" and not catalog.known_fields[name].pattern


def _setback(step: Step, failure: Failure, mask: Mask) -> Setback:
    action = step.report.action if step.report else None
    refused = (
        clip(mask.text(action.text), limits.REPLY_CHARACTERS)
        if isinstance(action, Answer)
        else None
    )
    return Setback(step.agent, failure.kind, failure.reason, mask.text(failure.detail), refused)


def _exchange(turn: Turn, declared: set[str], catalog: Catalog) -> Exchange:
    shown = declared | {name for name, field in catalog.fields.items() if field.public}
    values = [value for name, value in turn.fields.items() if name not in shown and len(value) > 2]
    found_by = [f.pattern for name, f in catalog.fields.items() if f.pattern and name not in shown]
    answer = turn.answer and hide(turn.answer, values, found_by)
    return Exchange(hide(turn.text, values, found_by), answer, turn.intent)
