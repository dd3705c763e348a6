"""This module gathers what a person needs to know in order to settle a request's waits.

It all comes from the request's entry in the ledger, and sensitive fields are masked in all of it.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shunter.adapters.transcript import Transcript
from shunter.contracts.base import clip
from shunter.contracts.codec import dumps
from shunter.contracts.command import Command
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.result import Result, Wait
from shunter.core import payloads
from shunter.core.decision import DecisionContext
from shunter.core.ledger_entry import Entry
from shunter.core.rules import approvers, facts, grounds
from shunter.core.rules.handoffs import NotAllowed
from shunter.core.rules.masking import HIDDEN, Mask
from shunter.gateway import authorization
from shunter.gateway.callers import APPROVE, Caller
from shunter.gateway.console.effects import ShownEffect, effects_of
from shunter.gateway.problems import Problem
from shunter.keeper import approvals
from shunter.ledger.store import Ledger
from shunter.observability.approval_wording import describe_rule
from shunter.router import reassignment

_LOOKUPS = 5
_EARLIER_TURNS = 3
_HOW_ROUTED = {
    "caller": "the sender named it",
    "rule": "a rule matched the text",
    "session": "the conversation was about it",
    "judge": "the judge chose it",
    "reply": "the caller chose it",
    "plan": "a plan has it as a step",
    "consult": "another agent consulted it",
    "person": "a person reassigned it",
}


class Line(NamedTuple):
    """A line is one thing that the caller said, or was told."""

    by_caller: bool
    text: str


@dataclass
class Card:
    """A card is one wait, as the person who is signed in may act on it."""

    wait: Wait
    packet: Packet
    """The packet of the branch that waits. It is not masked, so a page must never show it."""
    unknown: list[ShownEffect]
    """The effects of unknown outcome that a command for this wait can settle."""
    obstacle: str = ""
    """Why this person may not approve or answer, if they may not."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For a call, what led the agent to propose it, and why it has to wait."""
    lookups: list[tuple[str, str]] = field(default_factory=list)
    """For a call, each of the agent's latest calls before it, with its result."""
    escalates_to: str | None = None


@dataclass
class CaseFile:
    result: Result
    customer: dict[str, Any]
    """Who sent the request, and the catalog's fields that its context gave."""
    undeclared: list[str]
    """The names of the rest of its context. The catalog cannot say if their values are secret."""
    conversation: list[Line]
    effects: list[ShownEffect]
    cards: list[Card]
    ctx: DecisionContext

    def targets(self, card: Card) -> list[reassignment.Target]:
        return reassignment.targets(card.packet, self.ctx)


async def open_case(
    entry: Entry, result: Result, caller: Caller, ledger: Ledger, ctx: DecisionContext
) -> CaseFile:
    """Return the case file of a request whose latest result lists its waits."""
    packet, known = entry.on(MAIN).packet, ctx.catalog.known_fields
    effects, context = effects_of(entry, ctx.catalog), packet.request.context
    cards = []
    for wait in result.waits:
        waiting = packet_of(entry, wait)
        own = [e for e in effects if not wait.step or _is_under(e.effect.step, wait.step)]
        card = Card(wait, waiting, [effect for effect in own if effect.is_unknown])
        card.obstacle = obstacle_for(caller, wait, waiting, ctx)
        if wait.tool and waiting.trail:
            await _explain_call(card, ledger, ctx)
        cards.append(card)
    customer = Mask(packet, ctx.catalog)({n: v for n, v in context.items() if n in known})
    if requesters := approvers.requesters(packet):
        customer["asked for by"] = ", ".join(requesters)
    undeclared = [name for name in context if name not in known]
    return CaseFile(result, customer, undeclared, _conversation(packet, ctx), effects, cards, ctx)


def text_of(entry: Entry, ctx: DecisionContext) -> str:
    """Return what the caller asked for."""
    return Mask(entry.packet, ctx.catalog).text(entry.packet.text)


def packet_of(entry: Entry, wait: Wait) -> Packet:
    """Return the packet of the branch that has this wait."""
    packets = (branch.packet for branch in entry.waiting.values())
    return next((p for p in packets if p.wait and p.wait.wait_id == wait.wait_id), entry.packet)


def obstacle_for(caller: Caller, wait: Wait, packet: Packet, ctx: DecisionContext) -> str:
    """Return why the caller's approval or answer would be refused, or an empty string."""
    try:
        if wait.kind == "question":
            authorization.check_answerer(caller, packet.request, wait, ctx.catalog)
        else:
            caller.require(APPROVE, "decide this")
        if wait.kind == "approval" and packet.wait:
            approval = Command.model_construct(by=caller.name, permissions=[*caller.permissions])
            approvals.count(approval, packet, packet.wait, ctx)
    except Problem as refusal:
        return refusal.detail
    except NotAllowed as refusal:
        return f"Your approval would not count: {refusal}."
    return ""


def _is_under(step: str | None, owner: str) -> bool:
    return f"{step}/".startswith(f"{owner}/")


def _conversation(packet: Packet, ctx: DecisionContext) -> list[Line]:
    lines = []
    for turn in packet.history[-_EARLIER_TURNS:]:
        lines += [Line(True, turn.text), Line(False, turn.answer or "")]
    lines.append(Line(True, (packet.continues or packet.request).text))
    for ruling in packet.rulings:
        if ruling.command.command == "answer":
            is_secret = ruling.wait.field in ctx.catalog.sensitive_fields
            reply = HIDDEN if is_secret else ruling.command.text or ""
            lines += [Line(False, ruling.wait.question or ""), Line(True, reply)]
    mask = Mask(packet, ctx.catalog)
    return [Line(by_caller, mask.text(text)) for by_caller, text in lines if text]


async def _explain_call(card: Card, ledger: Ledger, ctx: DecisionContext) -> None:
    packet, catalog = card.packet, ctx.catalog
    step, mask = packet.step, Mask(packet, catalog).in_json()
    found = facts.findings(packet, catalog) | (step.report.facts if step.report else {})
    rule = approvals.rule_of(packet.wait or card.wait, ctx)
    reasons = {
        "Agent": f"{step.agent} took it as {step.intent}, since {_how_routed(packet)}",
        "Its model said": await _said_by_model(packet, ledger, ctx),
        "Found": ", ".join(f"{n} = {dumps(v).decode()}" for n, v in mask(found).items()),
        "In doubt": grounds.ground_for(packet, catalog).unexplained,
        "Needs approval": describe_rule(rule) if card.wait.kind == "approval" else "",
    }
    card.reasons = {name: clip(mask.text(text), 1000) for name, text in reasons.items() if text}
    card.escalates_to = rule.escalate.to if rule and rule.escalate else None
    for call in step.report.calls[-_LOOKUPS:] if step.report else ():
        given = ", ".join(f"{n}={dumps(v).decode()}" for n, v in mask(call.arguments).items())
        outcome = "too large to keep" if call.omitted else dumps(mask(call.result)).decode()
        outcome = outcome if call.ok else mask.text(call.error or "failed")
        card.lookups.append((clip(f"{call.tool}({given})"), clip(outcome)))


def _how_routed(packet: Packet) -> str:
    goal = packet.goal
    how = _HOW_ROUTED.get(goal.layer, f"the classifier was {goal.confidence:.0%} sure")
    how = f"{goal.sender} handed it over" if goal.sender else how
    return f"{how}: {goal.reason}" if goal.reason else how


async def _said_by_model(packet: Packet, ledger: Ledger, ctx: DecisionContext) -> str:
    """Return what a model agent wrote beside the call that it proposes."""
    agent = ctx.catalog.agents.get(packet.step.agent)
    keys = payloads.transcript_keys(packet, packet.step.agent)[-1:] if agent and agent.llm else []
    for saved in (await ledger.fetch(packet.key, keys)).values():
        return Transcript.last_words(saved)
    return ""
