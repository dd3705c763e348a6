"""Trying a case on the real services, with a fake clock."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from shunter.catalog.project import Project
from shunter.contracts.catalog import Catalog
from shunter.contracts.event import Event
from shunter.contracts.packet import Goal
from shunter.contracts.remote import effect_of
from shunter.contracts.result import Result
from shunter.errors import ShunterError
from shunter.evaluation.cases import Case
from shunter.evaluation.staging import script, staged
from shunter.evaluation.trial import Run, Trial
from shunter.testing import Harness

# Each trace reads all of its harness's events so far.
_CASES_A_HARNESS = 100
_APPROVALS = 20


def run_all(cases: Iterable[Case], project: Project) -> list[Trial]:
    """No case leaves anything behind for the next, so their order does not matter."""
    catalog, trials = project.catalog, list[Trial]()
    app, policy = staged(project), catalog.policy
    with ExitStack() as stack:
        desk = None
        for number, case in enumerate(cases, 1):
            if any(catalog.tools[name].run is None for name in case.returns):
                stack.close()  # a tool with no code can be given some only before the first run
                desk = None
            desk = desk or stack.enter_context(Harness(app))
            try:
                with _quiet() if case.faults else nullcontext():
                    results = _play(desk, case, f"case-{number}", catalog)
            except ShunterError as error:
                raise ShunterError(f"{case.place}: {error}") from None
            events = desk.trace(results[-1])
            trials.append(Trial(case, _reading(events), run=_run(results[-1], events, catalog)))
            marked = case.faults or case.returns or any(result.effects for result in results)
            if marked or number % _CASES_A_HARNESS == 0:
                stack.close()
                desk = None
            elif len(catalog.agents) > 1 or results[-1].status != "completed":
                # Until the router has forgotten the agents' successes and failures.
                desk.advance(max(policy.window, 3 * policy.circuit.cooldown) + policy.lease)
    return trials


@contextmanager
def _quiet() -> Iterator[None]:
    """The traceback of a fault that was asked for is no news."""
    workers = logging.getLogger("shunter.worker")
    level = workers.level
    workers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        workers.setLevel(level)


def _play(desk: Harness, case: Case, session: str, catalog: Catalog) -> list[Result]:
    """The result of each turn, the case's own last."""
    script(desk, case, catalog, faults=False)
    results = [desk.run(text, session_id=session, **case.fields) for text in case.turns]
    script(desk, case, catalog, faults=True)
    result = desk.run(case.text, session_id=session, **case.fields)
    replies, approvals = list(case.replies), _APPROVALS if case.approve else 0
    while True:
        if result.status == "needs_input" and replies:
            result = desk.answer(result, replies.pop(0))
        elif result.status == "needs_approval" and approvals:
            result, approvals = desk.approve(result, by="eval"), approvals - 1
        else:
            return [*results, result]


def _reading(events: list[Event]) -> Goal:
    routes = [event.data for event in events if event.type == "routed"]
    # The judge's opinion is part of the reading, and comes in the event after it was asked.
    data = next((d for d in routes if d.get("intent") or d.get("outcome") != "judge"), {})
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
        seconds=(max(e.at for e in events) - events[0].at).total_seconds(),
        tokens=sum(report.get("tokens", 0) for report in reports),
        cost=sum(report.get("cost", prices.get(report["agent"], 0)) for report in reports),
    )
