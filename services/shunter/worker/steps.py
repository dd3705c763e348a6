"""The worker's advances: taking a step's lease, and handing in its report."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps, encode, fraction
from shunter.contracts.packet import Packet
from shunter.contracts.report import Answer, Failure, Handoff, Planned, Report
from shunter.decision import NOTHING, Decision, World
from shunter.ledger import fence, payloads
from shunter.ledger.entry import Entry
from shunter.policy import facts
from shunter.policy.masking import Mask
from shunter.worker.effects import holds_lease
from shunter.worker.explaining import events_of

if TYPE_CHECKING:
    from shunter.worker.tools import TimedCall

_FACT_BYTES = 200  # what a packet adds to each fact: its source, agent and time
_NAMES = 100


def span_of(running: Packet) -> str:
    """The agent's span, whose id its tools need before it has ended."""
    return digest(running.trace.span_id, running.branch, running.version, "agent")[:16]


class Start:
    """One record's try for a lease. If the ledger has to ask again, it knows its own write."""

    def __init__(self, worker: str, agent: str, packet: Packet) -> None:
        self._start = partial(start, worker, agent, packet)
        self._made: Entry | None = None

    def __call__(self, entry: Entry | None, world: World) -> Decision:
        if entry and self._made and entry.packet == self._made.packet:
            return Decision([], entry)  # only the acknowledgement was lost
        decision = self._start(entry, world)
        self._made = decision.entry
        return decision


def start(worker: str, agent: str, packet: Packet, entry: Entry | None, world: World) -> Decision:
    if not fence.admits(entry, packet, "queued") or packet.step.agent != agent:
        return NOTHING
    packet = fence.next_version(entry, packet.with_step(ran=True, worker=worker))
    step = packet.step
    declared = facts.declared_for(step, world.catalog) if packet.facts else set()
    event = world.event(
        packet,
        "started",
        f"{agent} started" + (f", attempt {step.attempt}" if step.attempt > 1 else ""),
        agent=agent,
        attempt=step.attempt,
        worker=worker,
        inputs=sorted(facts.inputs(packet, declared, world.catalog)),
        facts=sorted(facts.findings(packet, world.catalog))[:_NAMES] or None,
        queued=round((world.now - entry.branch.since).total_seconds(), 3),
    )
    lease = world.after(world.policy.lease)
    return Decision([event], fence.advance(entry, "running", packet, world, lease))


def is_suspect(packet: Packet, world: World) -> bool:
    """Whether one more dead worker would have this packet dead-lettered.

    All that ran in a dead process share the blame, and come back together. So that the innocent
    are not given up with the guilty, a process runs such packets one at a time.
    """
    return packet.crashes >= max(1, world.policy.max_crashes - 1)


def defer(packet: Packet, entry: Entry | None, world: World) -> Decision:
    """Hand a task back unstarted. The sweep sends it again, so no slot or offset waits for it."""
    if not fence.admits(entry, packet, "queued"):
        return NOTHING
    seconds = world.policy.lease * fraction(packet.key, world.now)
    return Decision([], entry.with_branch(state="sleeping", due=world.after(seconds)))


def finish(
    running: Packet, report: Report, calls: Sequence["TimedCall"], entry: Entry | None, world: World
) -> Decision:
    if entry is None or not holds_lease(entry, running.branch, running.version):
        if entry is not None and entry.packet.trail[len(running.trail) - 1].report:
            return NOTHING  # this very write, tried again after its acknowledgement was lost
        return Decision(events_of(running, report, calls, span_of(running), world, late=True))
    # An agent that answers must have seen its effects through, even one that it need not resend.
    unfinished = (
        entry.claims_in("repeatable") if isinstance(report.action, Answer | Planned) else []
    )
    if doubtful := entry.claims_in("started", "unknown") + unfinished:
        detail = f"{doubtful[0].tool} may have taken effect"
        if not (isinstance(report.action, Failure) and report.action.kind == "unknown_effect"):
            report = report.but(
                action=Failure(kind="unknown_effect", reason="unknown_effect", detail=detail)
            )
    left = running.budget
    packet = fence.next_version(entry, running).but(
        budget=left.but(tokens=left.tokens - report.tokens, cost=left.cost - report.cost)
    )
    refused = isinstance(report.action, Failure) and report.action.reason == "not_accepted"
    reported = packet.with_step(report=report, ran=not refused)
    if len(encode(reported)) > limits.CALL_BYTES or report.facts:
        entry, report = _store_bulk(entry, packet, report, world)
        report = _fit(packet, report)
        reported = reported.with_step(report=report)
    packet = reported
    due = fence.in_time(packet, world, world.policy.pickup)
    events = events_of(packet, report, calls, span_of(running), world, late=False)
    return Decision([*events, packet], fence.advance(entry, "reported", packet, world, due))


def _store_bulk(entry: Entry, packet: Packet, report: Report, world: World) -> tuple[Entry, Report]:
    """An answer or a finding that is too large for the packet stays in the ledger."""
    action = report.action
    answer = [action.text, action.output] if isinstance(action, Answer) else None
    if not limits.CALL_BYTES < (size := len(dumps([answer, report.facts]))) <= limits.PAYLOAD_BYTES:
        return entry, report
    loose = {n: value for n, value in report.facts.items() if n not in world.catalog.known_fields}
    # Masked now, since nothing will look inside it for the values that have to be.
    mask = Mask(packet.with_step(report=report), world.catalog)
    entry, loose = payloads.lighten(entry, loose, limits.CALL_BYTES, mask)
    room = min(limits.ANSWER_BYTES, limits.PACKET_BYTES - len(encode(packet)))
    if isinstance(action, Answer) and size > room // 2:
        entry, key = payloads.store(entry, answer)
        action = Answer(text=clip(action.text), stored=key)
    return entry, report.but(action=action, facts=report.facts | loose)


def _fit(packet: Packet, report: Report) -> Report:
    """The report, or a small failure in its place if the packet could not carry it."""
    said = len(encode(report.action)) + len(dumps(report.facts))
    # Once it is accepted, its facts and constraints stand in the packet a second time.
    copied = len(encode(report.action)) if isinstance(report.action, Handoff) else 0
    copied += len(dumps(report.facts)) + _FACT_BYTES * len(report.facts)
    room = limits.PACKET_BYTES - len(encode(packet)) - copied
    if said <= limits.ANSWER_BYTES:
        if len(encode(report)) <= room:
            return report
        # Its calls still count as evidence without their results.
        lean = report.but(calls=[call.but(result=None, omitted=call.ok) for call in report.calls])
        if len(encode(lean)) <= room:
            return lean
    most = limits.PAYLOAD_BYTES if said > limits.PAYLOAD_BYTES else limits.ANSWER_BYTES
    detail = f"its report takes {len(encode(report)):,} bytes; the limit is {most:,}"
    if said <= limits.ANSWER_BYTES:
        detail = f"the packet would pass {limits.PACKET_BYTES:,} bytes"
    failure = Failure(kind="quality", reason="too_large", detail=detail)
    return report.but(action=failure, calls=[], facts={})
