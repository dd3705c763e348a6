"""This module decides whether a report is accepted, and what happens to its packet next."""

from collections.abc import Collection

from shunter.contracts.base import clip
from shunter.contracts.packet import Packet
from shunter.contracts.report import (
    Answer,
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
from shunter.contracts.result import Wait
from shunter.contracts.verdict import End, Fork, Hold, Next, Recover, Route, Verdict, review
from shunter.core import fleet
from shunter.core.decision import Decision, DecisionContext, attempt_data
from shunter.core.fleet import CallOutcome
from shunter.core.rules import consent, facts, handoffs, pauses, plans, replies
from shunter.core.rules.answers import check_answer
from shunter.core.rules.handoffs import NotAllowed
from shunter.validator import false_success
from shunter.validator.contradictions import contradiction

_WITHHELD = "a validator refused the reason, which only the trace shows"


def failure_of(
    packet: Packet, report: Report, made: Collection[str], ctx: DecisionContext
) -> Failure | None:
    """Return how the run failed, or why the built-in checks refuse its report, if either is so.

    `made` holds the tools whose side effects the request has.
    """
    if isinstance(report.action, Failure):
        return report.action
    failure = _check(packet, report, ctx)
    if not failure and (tool := false_success.unbacked(report.action, made, ctx.catalog)):
        detail = f"it says that {tool} took effect, and the request has no such side effect"
        return Failure(kind="quality", reason="false_success", detail=detail)
    return failure


def check_report(
    packet: Packet,
    report: Report,
    failure: Failure | None,
    ctx: DecisionContext,
    *,
    withhold_reason: bool = False,
) -> Decision:
    """Return the verdict on a report, with its event and the outcomes that count towards health.

    `failure` comes from `failure_of`, or else from the user's own validators. `withhold_reason`
    says that those refused the words of the failure or the escalation, which a result would repeat.
    """
    action = report.action
    next: Next
    match action:
        case _ if failure:
            next = Recover()
        case Answer():
            next = End(status="completed", reason="answered")
        case Handoff():
            next = Route(why="handoff")
        case Consult():
            next = Fork(source="consult")
        case Planned():
            next = Fork(source="planner")
        case Question():
            next = Hold(wait=Wait(kind="question", reason="agent_asked", question=action.text))
        case Proposal(tool=tool, arguments=arguments, to_caller=True):
            question = consent.question(packet, ctx.catalog, tool, arguments)
            wait = Wait(kind="question", reason=replies.CONFIRMATION, question=question)
            next = Hold(wait=wait.but(tool=tool, arguments=arguments))
        case Proposal(tool=tool, arguments=arguments):
            wait = Wait(kind="approval", reason="approval_required", tool=tool, arguments=arguments)
            next = Hold(wait=wait)
        case Pause():
            next = Hold(wait=pauses.wait_of(action))
        case Escalation():
            next = review("escalated", _WITHHELD if withhold_reason else action.reason)

    agent = packet.step.agent
    if failure is None:
        outcome, summary = "accepted", f"accepted the {action.type} of {agent}"
    elif failure is action:
        outcome, summary = "failed", f"{agent} failed: {failure.kind}, {failure.reason}"
    else:
        outcome, summary = "refused", f"refused the {action.type} of {agent}: {failure.detail}"
    event = ctx.event(packet, "validated", summary, **attempt_data(packet.step, outcome, failure))
    passed_on = failure.but(detail=_WITHHELD) if failure and withhold_reason else failure
    verdict = Verdict(packet=packet, next=next, failure=passed_on, cause=event.id)
    return Decision([event, verdict], outcomes=_call_outcomes(packet, report, failure))


def _check(packet: Packet, report: Report, ctx: DecisionContext) -> Failure | None:
    """Return the failure for which the built-in checks refuse this report, if they do."""
    if isinstance(report.action, Planned):
        try:
            known = facts.learn(packet, report.facts, "agent", ctx.catalog, ctx.now)
            plans.plan_from("planner", known, ctx.catalog)
        except NotAllowed as refusal:  # as with a tool's bad arguments, one more try may fix it
            return Failure(kind="argument", reason=refusal.reason, detail=clip(str(refusal)))
    try:
        if isinstance(report.action, Consult):
            plans.plan_from("consult", packet, ctx.catalog)
        if isinstance(report.action, Answer):
            step = packet.step
            check_answer(step.agent, step.capabilities, report.action, report.calls, ctx.catalog)
        if isinstance(report.action, Handoff):
            _check_handoff(packet, report, report.action, ctx)
        if problem := contradiction(packet, report, ctx.catalog):
            raise NotAllowed("contradiction", problem)
    except NotAllowed as refusal:
        failure = Failure(kind="quality", reason=refusal.reason, detail=clip(str(refusal)))
        return failure.but(excused=refusal.reason == "capability_removed")
    return None


def _check_handoff(packet: Packet, report: Report, handoff: Handoff, ctx: DecisionContext) -> None:
    catalog, step = ctx.catalog, packet.step
    agent, intent = handoffs.handoff_target(
        catalog, step.agent, step.intent, handoff.to, handoff.intent
    )
    handoffs.tighten(packet.constraints, handoff.constraints)
    needs = catalog.intents[intent].inputs
    if agent is not None:
        needs = needs + catalog.inputs_for(agent, catalog.requires(intent))
    owed = [name for name in needs if catalog.known_fields[name].must_be_handed_over]
    known = facts.learn(packet, report.facts, "agent", catalog, ctx.now)
    if lacking := facts.missing(facts.gather(known, catalog, ctx.now), owed, catalog):
        raise NotAllowed("missing_facts", f"{handoff.to} needs {', '.join(lacking)}")


def _call_outcomes(packet: Packet, report: Report, failure: Failure | None) -> list[CallOutcome]:
    """Return what the run says about the health of its agent and its tools.

    An agent that declines, lacks a permission or is excused is not counted, because that says
    nothing about how well it works.
    """
    outcomes = [
        CallOutcome(fleet.of_tool(call.tool), up=call.kind not in ("runtime", "unknown_effect"))
        for call in report.calls
        if not call.replayed and (call.ok or call.kind not in (None, "denied"))
    ]
    subject = fleet.of_agent(packet.step.agent, packet.step.capabilities)
    if failure is None:
        handed_off = isinstance(report.action, Handoff)
        outcomes.append(
            CallOutcome(subject, good=True, up=True, seconds=report.seconds, handed_off=handed_off)
        )
    elif failure.kind not in ("capability", "denied") and not failure.excused:
        responded = failure.kind in ("quality", "argument")
        outcomes.append(CallOutcome(subject, good=False, up=responded))
    return outcomes
