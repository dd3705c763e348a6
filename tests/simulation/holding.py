"""The checks of tasks that were held for a slot or a rate."""

from itertools import pairwise

from shunter.contracts.rate import Rate


def waiting_is_not_failing(case):
    """A held task starts, is requeued or is cancelled, unless its caller is in a hurry."""
    family = [*case.chain, case.sim.people.requests.get(case.request.get("parent"))]
    asked = [getattr(member, "request", member) or {} for member in family]
    hurried = any(r.get("deadline") or (r.get("budget") or {}).get("time") for r in asked)
    for branch in {event.branch for event in case.path}:
        for held, then in pairwise(event for event in case.path if event.branch == branch):
            if held.type != "delayed" or "priority" not in held.data:
                continue
            # A task that is suspected of crashing workers may be released and then deferred to its
            # topic, where `pickup` applies. That takes a version, and has no event.
            was_deferred = then.version == held.version + 2
            if was_deferred and then.data.get("reason") == "not_picked_up":
                continue
            if then.type in ("overdue", "fell_back", "waited"):
                yield f"it was held, and then came to {then.summary}"
            ran_out = then.data.get("shed") or then.data.get("reason") == "deadline_exceeded"
            if ran_out and not hurried and (branch == "main" or then.data.get("shed")):
                yield "it ran out of time while it was held, though its caller set no deadline"


def over_a_rate(sim, cases):
    """One start that came late may be made up for, so a second may hold one more than the rate."""
    starts = [event for case in cases.values() for event in case.of("started")]
    agents, tenants = sim.first_catalog["agents"], sim.first_catalog["policy"]["tenants"]
    for name, limits in (agents | tenants).items():
        if limits.get("rate"):
            times = sorted(e.at for e in starts if name in (e.tenant, e.data["agent"]))
            later = times[int(Rate(limits["rate"]).per_second) + 1 :]
            if any((b - a).total_seconds() < 0.999 for a, b in zip(times, later, strict=False)):
                yield f"the tasks of {name} started more often than {limits['rate']}"
