"""What the sweep does with a branch whose due time has come."""

from shunter import fleet
from shunter.contracts.report import Failure
from shunter.contracts.verdict import OUT_OF_TIME, End, Lookup, Recover, Verdict
from shunter.decision import NOTHING, Decision, World
from shunter.fleet import Mark
from shunter.keeper.settling import close, settle
from shunter.ledger import fence
from shunter.ledger.entry import Entry


def sweep(entry: Entry | None, world: World) -> Decision:
    if entry is None or entry.branch.due is None or entry.branch.due > world.now:
        return NOTHING
    branch, packet = entry.branch, entry.packet
    if branch.state == "waiting":
        missed = packet.request.deadline and packet.request.deadline <= world.now
        end = OUT_OF_TIME if missed else End(status="failed", reason="expired")
        return close(entry, packet, end, None, world)
    if branch.state in ("settling", "looking") and isinstance(branch.record, Verdict):
        return _await_effects(entry, branch.record, world)
    if branch.state == "running":
        return _take(entry, "worker_lost", "its worker stopped renewing the lease", world)
    if world.now >= packet.budget.deadline:
        return close(entry, packet, OUT_OF_TIME, None, world)
    if branch.state == "queued":
        return _check_queue(entry, world)
    if branch.state == "sleeping" and not isinstance(branch.record, Verdict):  # a deferred task
        due = min(world.after(world.policy.pickup), packet.budget.deadline)
        return Decision([packet], fence.advance(entry, "queued", packet, world, due))
    # A timer has run out, or a service is far behind. Failing the step over would run the agent
    # again for no fault of its own, so the record is sent again and the fence takes one copy.
    waited = (world.now - branch.since).total_seconds()
    due = fence.in_time(packet, world, max(world.policy.pickup, waited))
    state = "moving" if branch.state == "sleeping" else branch.state
    return Decision([branch.record], entry.with_branch(state=state, due=due))


def _check_queue(entry: Entry, world: World) -> Decision:
    policy, step = world.policy, entry.packet.step
    waited = (world.now - entry.branch.since).total_seconds()
    workers = world.fleet.workers(step.agent, policy, world.now)
    if not workers and any(world.fleet.workers(other, policy, world.now) for other in step.standby):
        return _take(entry, "not_picked_up", "no worker is running it", world)
    if waited >= policy.pickup and not any(worker.queueing for worker in workers):
        return _take(entry, "not_picked_up", f"no worker took it within {policy.pickup:g} s", world)
    # Looking less often as it ages keeps a long queue cheap.
    seconds = max(policy.lease / 3, waited / 4)
    if waited < policy.pickup:
        seconds = min(seconds, policy.pickup - waited + 0.001)
    return Decision(
        [], entry.with_branch(due=min(world.after(seconds), entry.packet.budget.deadline))
    )


def _take(entry: Entry, reason: str, detail: str, world: World) -> Decision:
    """Take the step from its worker, who can then neither report nor start an effect."""
    failure = Failure(kind="runtime", reason=reason, detail=detail)
    packet = fence.next_version(entry, entry.packet.with_step(failure=failure))
    step = packet.step
    event = world.event(
        packet,
        "overdue",
        f"took the task from {step.agent}: {detail}",
        outcome=reason,
        agent=step.agent,
        attempt=step.attempt,
        failure_kind=failure.kind,
        reason=reason,
    )
    verdict = Verdict(packet=packet, next=Recover(), failure=failure, cause=event.id)
    then = _await_effects(
        fence.advance(entry, "settling", verdict, world, world.now), verdict, world
    )
    marks = [Mark(fleet.of_agent(step.agent, step.capabilities), good=False)] if step.ran else []
    return then.after(event)._replace(marks=marks)


def _await_effects(entry: Entry, verdict: Verdict, world: World) -> Decision:
    """Have unsettled effects looked up, once, and then let the verdict go on."""
    tools = world.catalog.tools
    askable = [
        c
        for c in entry.claims_in("started")
        if c.remote or (c.tool in tools and tools[c.tool].reconcile)
    ]
    if askable and entry.branch.state == "settling":
        tenant, request_id = entry.packet.key
        lookup = Lookup(
            request_id=request_id, tenant=tenant, agent=askable[0].agent, branch=entry.name
        )
        return Decision(
            [lookup], entry.with_branch(state="looking", due=world.after(world.policy.pickup))
        )
    for claim in entry.claims_in("started"):
        entry = entry.with_claim(claim.but(state="unknown"))
    if isinstance(verdict.next, End):
        return settle(entry, verdict.packet, verdict.next, verdict.cause, world)
    # No record of this version has been published, so the packet may still be brought up to date.
    verdict = verdict.but(packet=verdict.packet.but(effects=entry.effects))
    due = fence.in_time(verdict.packet, world, world.policy.pickup)
    return Decision([verdict], fence.advance(entry, "moving", verdict, world, due))
