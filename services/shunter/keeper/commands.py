"""What a person's command does. One that names a wait consumes it, once."""

from typing import Any

from shunter import fleet
from shunter.bus.letters import CRASHED, dead_letter
from shunter.bus.message import Delivery
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import encode
from shunter.contracts.command import Command
from shunter.contracts.packet import Budget, Goal, Packet, Trace
from shunter.contracts.request import Request
from shunter.contracts.verdict import End, Route
from shunter.decision import Decision, World
from shunter.fleet import Mark
from shunter.keeper.settling import close
from shunter.ledger import fence
from shunter.ledger.entry import Branch, Entry
from shunter.policy import access, replies
from shunter.policy.access import NotAllowed
from shunter.policy.masking import HIDDEN

_ONLY_FOR = {"answer": "question", "approve": "approval"}


def obey(delivery: Delivery, command: Command, entry: Entry | None, world: World) -> Decision:
    key = (command.tenant, command.request_id)
    if entry is None or entry.state in ("forestalled", "forgotten"):
        detail = f"the tenant {command.tenant} has no request {command.request_id}"
        if command.command != "cancel" or (entry and entry.state == "forgotten"):
            return Decision([dead_letter(delivery, world, "unknown_request", detail, key)])
        detail += "; should it arrive, it will be cancelled"
        letter = dead_letter(delivery, world, "cancelled_early", detail, key)
        return Decision([letter], _forestall(command, world))
    try:
        return _obey(command, entry, world)
    except NotAllowed as refusal:
        return Decision([dead_letter(delivery, world, refusal.reason, str(refusal), key)])


def _forestall(command: Command, world: World) -> Entry:
    """A cancel can overtake its request, since they travel on different topics."""
    request = Request(text="(not yet received)", tenant=command.tenant)
    packet = Packet(
        request_id=command.request_id,
        request=request,
        language="en",
        trace=Trace(trace_id="", span_id=""),
        budget=world.budget_for(request),
    )
    return Entry("", Branch("done", packet, world.now, None), "forestalled")


def _obey(command: Command, entry: Entry, world: World) -> Decision:
    packet, verb = entry.packet, command.command
    repeat = Decision([entry.result] if entry.result else [])
    if verb == "mark":
        about = command.model_dump(include={"by", "fault", "intent", "agent", "text"})
        summary = f"{command.by} marked the route as wrong: the {command.fault}"
        return Decision([world.event(packet, "marked", summary, **about)])
    if entry.state != "open":
        return _rule_late(command, entry, world) or repeat
    if verb == "cancel":
        end = End(status="cancelled", reason="cancelled", detail=command.text or "")
        return _end(command, entry, packet, end, world)
    entry = _addressed(command, entry)
    packet, wait = entry.packet, entry.packet.wait
    if verb == "replay":
        if wait is None or wait.reason != CRASHED or command.wait_id not in (None, wait.wait_id):
            return repeat
    elif wait is None or wait.wait_id != command.wait_id:
        if entry.command_for(command.wait_id):
            return repeat
        raise NotAllowed("unknown_wait", f"{command.request_id} has no wait {command.wait_id}")
    if _ONLY_FOR.get(verb, wait.kind) != wait.kind:
        raise NotAllowed(
            "wrong_command", f"{wait.wait_id} is for {wait.kind}, which {verb} does not settle"
        )
    if wait.expires_at and wait.expires_at <= world.now:
        return repeat  # too late, whether or not the sweep has come by

    packet = packet.ruled(wait, command, world.now)
    if command.happened is not None and verb in ("resolve", "reassign"):
        entry = _rule_on_effects(entry, command)
    marks = _judgement(command, packet)
    if verb == "deny":
        end = End(status="rejected", reason="denied", detail=command.text or "")
        return _end(command, entry, packet, end, world)._replace(marks=marks)
    if verb == "resolve":
        end = End(status="completed", reason="resolved", detail=command.text or "")
        return _end(command, entry, packet, end, world)

    if verb == "answer":
        if replies.withdraws(command.text or "", wait, world.catalog):
            return _end(command, entry, packet, replies.WITHDRAWN, world)
        packet = replies.take(packet, wait, command.text or "", world.catalog, world.now)
    if verb == "reassign":
        packet = _reassign(packet, command, world)
    if verb in ("reassign", "replay"):
        packet = packet.but(budget=_renewed(packet, world))
    else:
        packet = _stop_the_clock(packet, entry, world)
    if len(encode(packet)) > limits.RECORD_BYTES - 64 * limits.KIB:
        raise NotAllowed("too_large", "the request has grown too large to resume; resolve it")
    packet = fence.next_version(entry, packet)
    asked = world.catalog.fields.get(wait.field or "")
    # A mistyped card number matches no pattern, and is as secret as one that does.
    shown = command.but(text=HIDDEN) if asked and asked.sensitive else command
    event = world.event(packet, "commanded", **_about(shown))
    entry, verdict = fence.pass_on(entry, packet, Route(why="resume"), event.id, world)
    return Decision([event, verdict], entry, marks)


def _addressed(command: Command, entry: Entry) -> Entry:
    """Seen from the branch whose wait the command is for, if there is one."""
    for name, branch in entry.waiting.items():
        wait = branch.packet.wait
        if wait and (
            wait.wait_id == command.wait_id or (not command.wait_id and wait.reason == CRASHED)
        ):
            return entry.on(name)
    return entry


def _rule_late(command: Command, entry: Entry, world: World) -> Decision | None:
    """An ended request's result stands, but its unknown effect may be blocking `once_per`."""
    # A finding that was made with this wait was about its own effect, not about what is left.
    known = entry.command_for(command.wait_id)
    ruled = known and (
        known.command == "reassign"
        or (known.happened is not None and command.effect in (None, known.effect))
    )
    if command.command != "resolve" or command.happened is None or ruled or entry.result is None:
        return None
    if entry.state != "ended" or not entry.claims_in("unknown", "repeatable"):
        return None
    ruled_on = _rule_on_effects(entry, command)
    [claim] = [claim for claim in ruled_on.claims if claim not in entry.claims]
    finding = "it took place" if command.happened else "it did not take place"
    event = world.event(
        entry.packet,
        "looked_up",
        f"{command.by or 'a person'} looked up {claim.tool}: {finding}",
        tool=claim.tool,
        key=claim.key,
        state=claim.state,
        by=command.by,
    )
    return Decision([event, entry.result], ruled_on)


def _end(command: Command, entry: Entry, packet: Packet, end: End, world: World) -> Decision:
    event = world.event(fence.next_version(entry, packet), "commanded", **_about(command))
    return close(entry, packet, end, event.id, world).after(event)


def _about(command: Command) -> dict[str, Any]:
    parts = [
        command.command,
        command.agent and f"to {command.agent}",
        command.by and f"by {command.by}",
    ]
    data = command.model_dump(
        include={"command", "wait_id", "by", "text", "agent", "happened", "effect"}
    )
    return {"summary": " ".join(filter(None, parts))} | data


def _renewed(packet: Packet, world: World) -> Budget:
    """A whole budget again, or a share of one for a step, which gives back what it leaves."""
    whole = world.budget_for(packet.request)
    if packet.assignment is None:
        return whole
    ways, left = world.policy.plans.steps, packet.budget
    return whole.but(
        tokens=max(left.tokens, whole.tokens // ways, 1), cost=max(left.cost, whole.cost / ways)
    )


def _stop_the_clock(packet: Packet, entry: Entry, world: World) -> Packet:
    """Waiting for a person uses none of the time budget, though the caller's deadline stands."""
    deadline = packet.budget.deadline + (world.now - entry.branch.since)
    deadline = min(deadline, packet.request.deadline or deadline)
    return packet.but(budget=packet.budget.but(deadline=deadline))


def _reassign(packet: Packet, command: Command, world: World) -> Packet:
    """A person's choice needs no edge, and may raise risk."""
    agent = command.agent or ""
    if agent not in world.catalog.agents:
        raise NotAllowed("unknown_agent", f"the catalog has no agent {agent}")
    intent = access.intent_for(world.catalog, agent, packet.goal.intent, command.intent)
    goal = Goal(
        intent=intent,
        layer="person",
        agent=agent,
        reason=clip(command.text or ""),
        since=len(packet.trail),
    )
    return packet.but(goal=goal)


def _rule_on_effects(entry: Entry, command: Command) -> Entry:
    unsettled = entry.claims_in("started", "unknown", "repeatable")
    meant = [claim for claim in unsettled if command.effect in (None, claim.key)]
    if len(meant) > 1 or (command.effect and not meant):
        keys = ", ".join(claim.key for claim in unsettled) or "none"
        raise NotAllowed("effect_unclear", f"name one effect of unknown outcome; they are: {keys}")
    for claim in meant:
        entry = entry.with_claim(claim.but(state="done") if command.happened else claim.voided())
    return entry


def _judgement(command: Command, packet: Packet) -> list[Mark]:
    """Overruling an agent that the validator had passed counts against it."""
    if command.command not in ("deny", "reassign") or not packet.leg or packet.step.failure:
        return []
    return [Mark(fleet.of_agent(packet.step.agent, packet.step.capabilities), good=False)]
