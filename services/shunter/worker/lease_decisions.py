"""This module holds the worker's decisions: taking a task's lease, and storing its report."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest, dumps, encode, fraction
from shunter.contracts.packet import Packet
from shunter.contracts.report import Answer, Failure, Handoff, Planned, Proposal, Report
from shunter.core import fence, held_tasks, payloads
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.ledger_entry import Entry
from shunter.core.rules import attachments, facts
from shunter.core.rules.masking import Mask
from shunter.core.rules.shedding import RunTime
from shunter.worker.effect_claims import holds_lease, unknown_effect
from shunter.worker.run_events import TimedCall, events_of

_FACT_BYTES = 200  # what a packet adds to each fact: its source, agent and time
_NAMES = 100


def span_of(running: Packet) -> str:
    """Derive the id of the agent's span, which its tools need before the span has ended."""
    return digest(running.trace.span_id, running.branch, running.version, "agent")[:16]


class LeaseAttempt:
    """This is the decision to take a lease for one record.

    The ledger may run it again after a commit whose acknowledgement was lost. It then recognises
    its own write, and does not mistake the record for a duplicate.

    `may_start` uses up a turn, so it is asked only about a record that passes the fence.
    """

    def __init__(
        self, worker: str, agent: str, packet: Packet, may_start: Callable[[Packet], bool]
    ) -> None:
        self._start = partial(start, worker, agent, packet)
        self._packet, self._may_start = packet, may_start
        self._made: Entry | None = None

    def __call__(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        if entry and self._made and entry.packet == self._made.packet:
            return Decision([], entry)  # only the acknowledgement was lost
        if fence.admits(entry, self._packet, "queued") and not self._may_start(self._packet):
            return defer(self._packet, entry, ctx)
        decision = self._start(entry, ctx)
        self._made = decision.entry
        return decision


def start(
    worker: str, agent: str, packet: Packet, entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Take the lease of a queued task, if the packet passes the fence."""
    if not fence.admits(entry, packet, "queued") or packet.step.agent != agent:
        return NOTHING
    return _take_lease(worker, packet, entry, ctx)


def _take_lease(worker: str, packet: Packet, entry: Entry, ctx: DecisionContext) -> Decision:
    packet = fence.next_version(entry, packet.with_step(ran=True, worker=worker, place=None))
    step, agent = packet.step, packet.step.agent
    declared = facts.declared_for(step, ctx.catalog) if packet.facts else set()
    shown = attachments.visible(packet, ctx.catalog)
    withheld = [file for file in packet.attachments if file not in shown]
    event = ctx.event(
        packet,
        "started",
        f"{agent} started"
        + (f", attempt {step.attempt}" if step.attempt > 1 else "")
        + (f", after it was held for {step.held:,.1f} s" if step.held >= 0.05 else "")
        + attachments.remark(shown)
        + attachments.remark(withheld, "; it does not take "),
        attachments=attachments.event_data(shown),
        agent=agent,
        attempt=step.attempt,
        worker=worker,
        inputs=sorted(facts.inputs(packet, declared, ctx.catalog)),
        facts=sorted(facts.findings(packet, ctx.catalog))[:_NAMES] or None,
        queued=round((ctx.now - entry.branch.since).total_seconds(), 3),
    )
    lease = ctx.after(ctx.policy.lease)
    return Decision([event], fence.advance(entry, "running", packet, ctx, lease))


class HeldAttempt:
    """This is the decision to take the lease of a held task.

    If it is run again, it only recognises its own write. If that was rolled back, the task's turn
    under a rate is gone, and it has to be chosen anew.
    """

    def __init__(
        self, worker: str, agent: str, branch: str, may_start: Callable[[Packet], bool]
    ) -> None:
        self._worker, self._agent, self._branch, self._may_start = worker, agent, branch, may_start
        self._made: Entry | None = None

    def __call__(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        if entry is None or self._branch not in entry.branches:
            return NOTHING
        entry = entry.on(self._branch)
        if self._made:
            return Decision([], entry) if entry.packet == self._made.packet else NOTHING
        if not entry.branch.is_held or entry.packet.step.agent != self._agent:
            return held_tasks.unlist(entry)
        packet = held_tasks.released(entry, ctx)
        if not self._may_start(packet):
            packet = fence.next_version(entry, packet)
            return defer(packet, fence.advance(entry, "queued", packet, ctx, None), ctx)
        decision = _take_lease(self._worker, packet, entry, ctx)
        self._made = decision.entry
        return decision


def hold(
    agent: str, packet: Packet, offset: int, entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Hold a queued task that cannot start now. Its wait began when it was put on the topic."""
    if not fence.admits(entry, packet, "queued") or packet.step.agent != agent:
        return NOTHING
    limit = held_tasks.rate_limit(packet, ctx) or "concurrency"
    packet = fence.next_version(entry, packet)
    entry, event = held_tasks.hold(entry, packet, offset, entry.branch.since, limit, ctx)
    return Decision([event], entry)


def unless_doomed(
    attempt: LeaseAttempt,
    packet: Packet,
    run_time: RunTime,
    entry: Entry | None,
    ctx: DecisionContext,
) -> Decision:
    """Start a queued task, or shed it if it has been on the topic for too much of its time."""
    if fence.admits(entry, packet, "queued") and (last := held_tasks.callers_deadline(packet, ctx)):
        left, waited = (last - ctx.now).total_seconds(), ctx.now - entry.branch.since
        if left <= run_time.needed(waited.total_seconds()):
            return held_tasks.shed(entry, left, ctx)
    return attempt(entry, ctx)


def shed_held(branch: str, entry: Entry | None, ctx: DecisionContext) -> Decision:
    """Shed a held task whose due time is too near, if that is indeed its caller's deadline."""
    if entry is None or branch not in entry.branches:
        return NOTHING
    entry = entry.on(branch)
    if not entry.branch.is_held:
        return held_tasks.unlist(entry)
    if last := held_tasks.callers_deadline(entry.packet, ctx):
        return held_tasks.shed(entry, (last - ctx.now).total_seconds(), ctx)
    return Decision([], entry.with_branch(due=held_tasks.due(entry.packet, ctx)))


def is_suspect(packet: Packet, ctx: DecisionContext) -> bool:
    """Return whether one more crash of a worker would get this packet dead-lettered.

    Every task that was running in a crashed process has the crash counted, and they all come back
    together. A process runs such packets one at a time, so that only the one that causes the
    crashes is given up.
    """
    return packet.crashes >= max(1, ctx.policy.max_crashes - 1)


def defer(packet: Packet, entry: Entry | None, ctx: DecisionContext) -> Decision:
    """Put a task back without starting it. The sweep resends it, so it holds no slot or offset.

    It waits for its turn as a held task waits for a slot, so that time is made up too.
    """
    if not fence.admits(entry, packet, "queued"):
        return NOTHING
    seconds = ctx.policy.lease * fraction(packet.key, ctx.now)
    packet = held_tasks.with_time_made_up(packet, seconds, ctx)
    return Decision([], entry.with_branch(state="sleeping", held=packet, due=ctx.after(seconds)))


def finish(
    running: Packet,
    report: Report,
    calls: Sequence[TimedCall],
    ended: datetime,
    entry: Entry | None,
    ctx: DecisionContext,
    waited: float = 0,
) -> Decision:
    """Store a run's report and send it to the validator. With no lease, only publish events."""
    then = DecisionContext(ctx.role, ctx.catalog, ctx.fleet, ended)  # for the events' times
    if entry is None or not holds_lease(entry, running.branch, running.version):
        hops = entry.packet.trail[len(running.trail) - 1 :] if entry else []
        if hops and hops[0].report:  # After a recovery, the entry may have fewer hops.
            return NOTHING  # this is a retry of a write whose acknowledgement was lost
        return Decision(events_of(running, report, calls, span_of(running), then, late=True))
    # An agent may answer only when all its side effects have a known outcome, even those that would
    # be safe to send again.
    doubtful = entry.claims_in("started", "unknown")
    if isinstance(report.action, Answer | Planned):
        doubtful += entry.claims_in("repeatable")
    if doubtful:
        detail = f"{doubtful[0].tool} may have taken effect"
        if not (isinstance(report.action, Failure) and report.action.kind == "unknown_effect"):
            excused = isinstance(report.action, Failure) and report.action.excused
            report = report.but(action=unknown_effect(detail).but(excused=excused))
    left = running.budget
    budget = left.but(tokens=left.tokens - report.tokens, cost=left.cost - report.cost)
    packet = fence.next_version(entry, running).but(budget=budget)
    packet = held_tasks.with_time_made_up(packet, waited, ctx) if waited else packet
    if ctx.upgrading and isinstance(report.action, Proposal) and report.action.to_caller:
        packet = packet.but(tentative=True)  # Only then does the last release insist on a yes.
    refused = isinstance(report.action, Failure) and report.action.reason == "not_accepted"
    reported = packet.with_step(report=report, ran=not refused)
    # The running packet has been encoded already, and with shortcuts this one never is.
    if len(encode(running)) + len(encode(report)) > limits.CALL_BYTES or report.facts:
        entry, report = _store_large_values(entry, packet, report, ctx)
        report = _fit(packet, report)
        reported = reported.with_step(report=report)
    packet = reported
    due = fence.due_by_deadline(packet, ctx, ctx.policy.pickup)
    events = events_of(packet, report, calls, span_of(running), then, late=False)
    return Decision([*events, packet], fence.advance(entry, "reported", packet, ctx, due))


def _store_large_values(
    entry: Entry, packet: Packet, report: Report, ctx: DecisionContext
) -> tuple[Entry, Report]:
    """Move an answer or facts that are too large for the packet into the ledger."""
    action = report.action
    answer = [action.text, action.output] if isinstance(action, Answer) else None
    if not limits.CALL_BYTES < (size := len(dumps([answer, report.facts]))) <= limits.PAYLOAD_BYTES:
        return entry, report
    fields = ctx.catalog.known_fields
    undeclared = {name: value for name, value in report.facts.items() if name not in fields}
    # These facts are masked now, because nothing looks for sensitive values in stored data later.
    mask = Mask(packet.with_step(report=report), ctx.catalog)
    entry, undeclared = payloads.offload_large(entry, undeclared, limits.CALL_BYTES, mask)
    room = min(limits.ANSWER_BYTES, limits.PACKET_BYTES - len(encode(packet)))
    if isinstance(action, Answer) and size > room // 2:
        entry, key = payloads.store(entry, answer)
        action = Answer(text=clip(action.text), stored=key, files=action.files)
    return entry, report.but(action=action, facts=report.facts | undeclared)


def _fit(packet: Packet, report: Report) -> Report:
    """Return the report, or a small failure in its place if the packet could not carry it."""
    said = len(encode(report.action)) + len(dumps(report.facts))
    # Once the report is accepted, the packet holds its facts and constraints a second time.
    copied = len(encode(report.action)) if isinstance(report.action, Handoff) else 0
    copied += len(dumps(report.facts)) + _FACT_BYTES * len(report.facts)
    room = limits.PACKET_BYTES - len(encode(packet)) - copied
    if said <= limits.ANSWER_BYTES:
        if len(encode(report)) <= room:
            return report
        # Its calls still count as evidence without their results.
        lean = report.but(
            calls=[call.but(result=None, content=[], omitted=call.ok) for call in report.calls]
        )
        if len(encode(lean)) <= room:
            return lean
    most = limits.PAYLOAD_BYTES if said > limits.PAYLOAD_BYTES else limits.ANSWER_BYTES
    detail = f"its report takes {len(encode(report)):,} bytes; the limit is {most:,}"
    if said <= limits.ANSWER_BYTES:
        detail = f"the packet would pass {limits.PACKET_BYTES:,} bytes"
    failure = Failure(kind="quality", reason="too_large", detail=detail)
    return report.but(action=failure, calls=[], facts={})
