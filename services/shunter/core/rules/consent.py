"""This module decides whether a tool call may be made, or first needs a yes or an approval."""

from typing import Any, NamedTuple

from shunter.contracts.approval import Approval
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.contracts.packet import Ground, Packet, Ruling
from shunter.contracts.report import Proposal
from shunter.core.rules import approvers, caller_messages, grounds, replies
from shunter.core.rules.masking import Mask


class Consent(NamedTuple):
    """A consent says why a call may be made."""

    ground: str | None = None
    """The name of the ground, or None for a call that needs no ground."""
    approved_by: str | None = None
    approvals: tuple[Approval, ...] = ()


def for_call(
    packet: Packet,
    catalog: Catalog,
    tool: str,
    arguments: dict[str, Any],
    *,
    side_effect: bool,
    needs_approval: bool,
    used: int = 0,
) -> Consent | Proposal:
    """Return the consent for a call, or else the proposal to put to the caller or an approver.

    An approval or a yes counts only for exactly the arguments that it was given for. Approvals
    must satisfy this catalog's rules, which may be stricter than those that they were given under.
    The first `used` approvals have had their call, which has been undone since.
    """
    rulings = [ruling for ruling in packet.rulings if is_about(ruling, tool, arguments)]
    for ruling in [ruling for ruling in rulings if ruling.command.command == "approve"][used:]:
        if not approvers.lacking(ruling.wait, catalog):
            return Consent("approval", ruling.command.by, tuple(ruling.wait.approvals))
    consent = Consent()
    if side_effect:
        ground = grounds.ground_for(packet, catalog)
        each_call, lacking = ground.confirm == "always", ground.is_lacking or ground.tool == tool
        yes = None if each_call else grounds.valid_confirmation(packet, catalog)
        # A yes covers the task's other tools, and never its own tool with other arguments.
        if (yes and yes.wait.tool != tool) or any(
            replies.confirms(ruling, packet, catalog) for ruling in rulings
        ):
            consent = Consent("yes")
        # An approval is a ground, so the caller is asked before the approver only if in doubt.
        elif each_call or ground.doubted or (lacking and not needs_approval):
            return proposal_for(packet, catalog, tool, arguments)
        else:
            consent = Consent(ground.name)
    return Proposal(tool=tool, arguments=arguments) if needs_approval else consent


def proposal_for(
    packet: Packet, catalog: Catalog, tool: str, arguments: dict[str, Any]
) -> Proposal:
    """Return the proposal that puts a call to the caller, or to an approver if it cannot be."""
    inputs, to_caller = grounds.digest_of_inputs(packet, catalog), packet.request.can_answer
    return Proposal(tool=tool, arguments=arguments, to_caller=to_caller, inputs=inputs)


def question(packet: Packet, catalog: Catalog, tool: str, arguments: dict[str, Any]) -> str:
    """Return the question that shows the caller the intent, its inputs and the call's arguments."""
    mask, used = Mask(packet, catalog), grounds.inputs_used(packet, catalog)
    # The context, and what agents and steps have found, are not for the caller's eyes.
    inputs = {
        name: fact.value
        for name, fact in used.items()
        if fact.source not in ("context", "agent", "plan")
        or (fact.source == "plan" and name in catalog.patterns and str(fact.value) in packet.text)
    }
    values = [*mask(inputs).items(), *mask(arguments).items()]
    above, own = (packet.goal.inherited or Ground()).intent or "", packet.step.intent
    intents = [name for name in (above, own) if name in catalog.intents]
    return caller_messages.whether_to(catalog, intents or [own], tool, values, packet.language)


def allows(ruling: Ruling, packet: Packet, catalog: Catalog) -> bool:
    """Return whether a ruling on a proposed call is an approval or a yes."""
    return ruling.command.command == "approve" or replies.confirms(ruling, packet, catalog)


def is_about(ruling: Ruling, tool: str, arguments: dict[str, Any]) -> bool:
    return ruling.wait.tool == tool and same_arguments(ruling.wait.arguments or {}, arguments)


def same_arguments(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Return whether two calls have the same arguments. 50 equals 50.0, but 1 is not true."""
    return digest(with_whole_floats_as_ints(first)) == digest(with_whole_floats_as_ints(second))


def argument_hashes(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a hash in place of each argument. They are equal where the arguments are the same."""
    return {name: digest(with_whole_floats_as_ints(value)) for name, value in arguments.items()}


def with_whole_floats_as_ints(value: Any) -> Any:
    """Return the value with each float that is a whole number turned into an integer."""
    if isinstance(value, dict):
        return {name: with_whole_floats_as_ints(item) for name, item in value.items()}
    if isinstance(value, list):
        return [with_whole_floats_as_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
