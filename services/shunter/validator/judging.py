"""The validator's decision."""

from shunter import fleet
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.contracts.report import (
    Answer,
    Consult,
    Escalation,
    Failure,
    Handoff,
    Planned,
    Proposal,
    Question,
    Report,
)
from shunter.contracts.result import Wait
from shunter.contracts.verdict import End, Fork, Hold, Next, Recover, Route, Verdict, review
from shunter.decision import Decision, World
from shunter.fleet import Mark
from shunter.policy import access, facts, plans, replies, schemas, wording
from shunter.policy.access import NotAllowed
from shunter.policy.masking import Mask
from shunter.validator.contradictions import contradiction


def judge(packet: Packet, report: Report, objection: Failure | None, world: World) -> Decision:
    """`objection` is what the user's own validators had against an answer."""
    action = report.action
    failure = action if isinstance(action, Failure) else _check(packet, report, world) or objection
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
            shown = Mask(packet, world.catalog)(arguments)
            question = wording.whether_to(world.catalog, tool, shown, packet.language)
            wait = Wait(kind="question", reason=replies.CONFIRMATION, question=question)
            next = Hold(wait=wait.but(tool=tool, arguments=arguments))
        case Proposal(tool=tool, arguments=arguments):
            wait = Wait(kind="approval", reason="approval_required", tool=tool, arguments=arguments)
            next = Hold(wait=wait)
        case Escalation():
            next = review("escalated", action.reason)

    agent = packet.step.agent
    if failure is None:
        outcome, summary = "accepted", f"accepted the {action.type} of {agent}"
    elif failure is action:
        outcome, summary = "failed", f"{agent} failed: {failure.kind}, {failure.reason}"
    else:
        outcome, summary = "refused", f"refused the {action.type} of {agent}: {failure.detail}"
    event = world.event(
        packet,
        "validated",
        summary,
        outcome=outcome,
        agent=agent,
        attempt=packet.step.attempt,
        failure_kind=failure and failure.kind,
        reason=failure and failure.reason,
        detail=failure and failure.detail,
    )
    verdict = Verdict(packet=packet, next=next, failure=failure, cause=event.id)
    return Decision([event, verdict], marks=_marks(packet, report, failure))


def _check(packet: Packet, report: Report, world: World) -> Failure | None:
    if isinstance(report.action, Planned):
        try:
            known = facts.learn(packet, report.facts, "agent", world.catalog, world.now)
            plans.plan_from("planner", known, world.catalog)
        except NotAllowed as refusal:  # like a tool's objection, it is worth one more try
            return Failure(kind="argument", reason=refusal.reason, detail=clip(str(refusal)))
    try:
        if isinstance(report.action, Consult):
            plans.plan_from("consult", packet, world.catalog)
        if isinstance(report.action, Answer):
            _check_answer(packet, report, report.action, world.catalog)
        if isinstance(report.action, Handoff):
            _check_handoff(packet, report, report.action, world)
        if problem := contradiction(packet, report, world.catalog):
            raise NotAllowed("contradiction", problem)
    except NotAllowed as refusal:
        return Failure(kind="quality", reason=refusal.reason, detail=clip(str(refusal)))
    return None


def _check_answer(packet: Packet, report: Report, answer: Answer, catalog: Catalog) -> None:
    step = packet.step
    if len(catalog.capabilities(step.agent, step.capabilities)) < len(step.capabilities):
        # Or the answer would pass for needing no tool and fitting no schema.
        raise NotAllowed("capability_removed", f"{step.agent} no longer has the capability")
    tools = catalog.tools_for(step.agent, step.capabilities)
    called = {call.tool for call in report.calls if call.ok}
    if tools and not tools & called:
        raise NotAllowed("no_evidence", f"no successful call to {' or '.join(sorted(tools))}")
    for capability in catalog.capabilities(step.agent, step.capabilities):
        if skipped := [tool for tool in capability.required_tools if tool not in called]:
            raise NotAllowed("no_evidence", f"no successful call to {' and '.join(skipped)}")
        if capability.output_schema is not None:
            value = answer.text if answer.output is None else answer.output
            if problem := schemas.violation(capability.output_schema, value):
                raise NotAllowed("output_schema", problem)


def _check_handoff(packet: Packet, report: Report, handoff: Handoff, world: World) -> None:
    catalog, step = world.catalog, packet.step
    agent, intent = access.handoff_target(
        catalog, step.agent, step.intent, handoff.to, handoff.intent
    )
    access.tighten(packet.constraints, handoff.constraints)
    needs = catalog.intents[intent].inputs
    if agent is not None:
        needs = needs + catalog.inputs_for(agent, catalog.requires(intent))
    owed = [name for name in needs if catalog.known_fields[name].owed]
    known = facts.learn(packet, report.facts, "agent", catalog, world.now)
    if lacking := facts.missing(facts.gather(known, catalog, world.now), owed, catalog):
        raise NotAllowed("missing_facts", f"{handoff.to} needs {', '.join(lacking)}")


def _marks(packet: Packet, report: Report, failure: Failure | None) -> list[Mark]:
    """A refusal or a missing permission says nothing of how well an agent works."""
    marks = [
        Mark(fleet.of_tool(call.tool), up=call.kind not in ("runtime", "unknown_effect"))
        for call in report.calls
        if not call.replayed and (call.ok or call.kind not in (None, "denied"))
    ]
    subject = fleet.of_agent(packet.step.agent, packet.step.capabilities)
    if failure is None:
        handed_off = isinstance(report.action, Handoff)
        marks.append(
            Mark(subject, good=True, up=True, seconds=report.seconds, handed_off=handed_off)
        )
    elif failure.kind not in ("capability", "denied") and failure.reason != "busy":
        marks.append(Mark(subject, good=False, up=failure.kind in ("quality", "argument")))
    return marks
