"""This module runs cases through the real services, in a sandbox and with a fake clock."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta

from shunter.catalog.project import Project
from shunter.contracts.catalog import Catalog
from shunter.contracts.event import Event
from shunter.contracts.packet import Goal
from shunter.contracts.remote import effect_of
from shunter.contracts.result import Result
from shunter.core.rules.approval_conditions import rules_of
from shunter.errors import ShunterError
from shunter.evaluation.cases import Case
from shunter.evaluation.recorded_work import RecordingHarness, work_of
from shunter.evaluation.sandbox import sandboxed, script
from shunter.evaluation.trial import Run, Trial

# Each trace reads all of its harness's events, so a harness gets slower as it is used.
_CASES_PER_HARNESS = 100
_MAX_APPROVALS = 20


def run_all(cases: Iterable[Case], project: Project) -> list[Trial]:
    """Run each case. No case leaves state behind for the next, so their order does not matter."""
    catalog, trials = project.catalog, list[Trial]()
    app, policy = sandboxed(project), catalog.policy
    with ExitStack() as stack:
        harness = None
        for number, case in enumerate(cases, 1):
            if any(catalog.tools[name].run is None for name in case.returns):
                # A tool with no code can be given a stub only before a harness's first run.
                stack.close()
                harness = None
            harness = harness or stack.enter_context(RecordingHarness(app))
            try:
                with _quiet() if case.faults else nullcontext():
                    results = _run_turns(harness, case, f"case-{number}", catalog)
            except ShunterError as error:
                raise ShunterError(f"{case.place}: {error}") from None
            events = harness.trace(results[-1])
            run = _run(results[-1], events, catalog)
            if case.expects_work:
                work = work_of(case, results[-1], harness.take_reports(), events, project)
                run = replace(run, work=work)
            trials.append(Trial(case, _goal_of(events), run=run))
            dirty = case.faults or case.returns or any(result.effects for result in results)
            left_over = case.signals or any(result.status == "pending" for result in results)
            if dirty or left_over or number % _CASES_PER_HARNESS == 0:
                stack.close()
                harness = None
            elif len(catalog.serving) > 1 or results[-1].status != "completed":
                # Move the clock on until the router has forgotten the agents' results.
                harness.advance(max(policy.window, 3 * policy.circuit.cooldown) + policy.lease)
    return trials


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the worker's warnings, because an injected fault's traceback tells the user nothing."""
    workers = logging.getLogger("shunter.worker")
    level = workers.level
    workers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        workers.setLevel(level)


def _run_turns(
    harness: RecordingHarness, case: Case, session: str, catalog: Catalog
) -> list[Result]:
    """Run the case's earlier turns and then its own text, and return the result of each.

    The harness is left with only the reports that followed the case's own text.
    """
    script(harness, case, catalog, faults=False)
    results = [harness.run(text, session_id=session, **case.fields) for text in case.turns]
    script(harness, case, catalog, faults=True)
    harness.take_reports()
    for signal in case.signals:
        harness.signal(signal.name, signal.key, signal.data, tenant=case.tenant)
    result = harness.run(case.text, session_id=session, **case.fields)
    replies, approvals = list(case.replies), _MAX_APPROVALS if case.approve or case.edits else 0
    while True:
        if result.status == "needs_input" and replies:
            result = harness.answer(result, replies.pop(0))
        elif result.status == "needs_approval" and approvals:
            result, approvals = _approve(harness, result, case, catalog), approvals - 1
        elif result.status == "needs_approval" and case.deny:
            result = harness.deny(result, by="eval")
        elif result.status == "pending" and case.ending != "pending":
            due = min(wait.expires_at for wait in result.waits if wait.expires_at)
            harness.advance(max(due - harness.now, timedelta()))
            result = harness.latest(result)
        else:
            return [*results, result]


def _pending_seconds(events: list[Event]) -> float:
    """Return for how long any of the request's branches slept or waited for a signal."""
    began = {e.data["wait_id"]: e.at for e in events if e.type == "waited"}
    woken = [e for e in events if e.type == "woke" and e.data.get("wait_id") in began]
    total, counted_to = 0.0, events[0].at
    for start, end in sorted((began[e.data["wait_id"]], e.at) for e in woken):
        total += max(0, (end - max(start, counted_to)).total_seconds())
        counted_to = max(counted_to, end)
    return total


def _approve(harness: RecordingHarness, result: Result, case: Case, catalog: Catalog) -> Result:
    """Approve as a person who has not yet done so, and who holds whatever the rules ask for."""
    wait = result.waits[0]
    by = f"eval-{len(wait.approvals) + 1}" if wait.approvals else "eval"
    editable = wait.needs.may_edit if wait.needs else []
    edits = {name: value for name, value in case.edits.items() if name in editable}
    held = [rule.by for rule in rules_of(catalog, wait.tool) if rule.by]
    return harness.approve(result, by=by, permissions=held, arguments=edits)


def _goal_of(events: list[Event]) -> Goal:
    routes = [e.data for e in events if e.type == "routed" and e.data.get("outcome") != "gather"]
    # If the judge was asked, the intent is in the event that follows the question to it.
    data = next((d for d in routes if d.get("intent") or d.get("outcome") != "judge"), {})
    if data.get("layer") == "guard":
        return Goal(confidence=0)
    parts = ("intent", "layer", "confidence", "scores", "secondary")
    return Goal.model_validate({part: data[part] for part in parts if part in data})


def _run(result: Result, events: list[Event], catalog: Catalog) -> Run:
    routes = [e.data for e in events if e.type == "routed" and "agent" in e.data]
    reports = [e.data for e in events if e.type == "reported"]
    prices = {name: agent.cost for name, agent in catalog.agents.items()}
    paying = {name for name, agent in catalog.agents.items() if agent.a2a and agent.a2a.side_effect}
    return Run(
        status=result.status,
        reason=result.reason,
        path=result.path,
        served=[(report["agent"], report.get("intent", "")) for report in reports],
        capabilities=frozenset(name for route in routes for name in route.get("capabilities", ())),
        effects=[effect.tool for effect in result.effects]
        + [effect_of(name) for name in result.path if name in paying],
        asked=any(e.type == "waited" and e.data["status"] == "needs_input" for e in events),
        seconds=(max(e.at for e in events) - events[0].at).total_seconds()
        - _pending_seconds(events),
        tokens=sum(report.get("tokens", 0) for report in reports),
        cost=sum(report.get("cost", prices.get(report["agent"], 0)) for report in reports),
    )
