"""Requests with several branches: what callers and planners ask for, and what must then hold."""

import re
from collections import Counter

from tests.simulation.catalogs import PAYMENTS, STEPS

ITEMS = ["a", "b", "c"]
INTENTS = ("audit", "arrange", "oversee")
"""They run a template, a planner and a supervisor."""


def draw(chance):
    first, second = chance.choice([*PAYMENTS]), chance.choice([*PAYMENTS, "payout"])
    lenient = {"optional": chance.random() < 0.4, "review": chance.random() < 0.3}
    look = {"id": "look", "intent": "survey"}
    return chance.choice(
        [
            [look, {"id": "each", "intent": "track", "for_each": "look.items"} | lenient],
            [look, {"id": "pay", "intent": first, "when": {"look.state": "lost"}} | lenient],
            [{"id": "one", "intent": first}, {"id": "two", "intent": second} | lenient, "track"],
            [{"id": "inner", "intent": chance.choice(INTENTS)} | lenient, {"intent": first}],
        ]
    ) + chance.choice([[], [{"id": "last", "capability": "help", "final": True}]])


def plan(task, chance):
    """A planner's move. It may come back to replan, or to fill in its own outline."""
    if task.text == "outline":
        return task.plan([{"intent": chance.choice(["track", *PAYMENTS])}])
    if task.remaining is not None:
        again = {"id": f"again{len(task.earlier)}", "intent": "track", "replan": True}
        return task.plan(chance.choice([[again], task.remaining]))
    if chance.of("forbidden handoff", 3):
        return task.plan(["erase"])
    look = {"id": "look", "intent": "survey", "replan": True}
    return task.plan([look, {"id": "rest", "text": "outline", "after": ["look"]}])


def a_join_fires_once(case):
    forks = Counter(event.branch for event in case.of("forked"))
    joins = Counter(e.data["child"] for e in case.of("joined") if "child" in e.data)
    for what, counts in (("opened", forks), ("joined", joins)):
        yield from (f"{branch} was {what} {n} times" for branch, n in counts.items() if n > 1)
    if case.latest and case.latest["final"]:
        for branch in forks.keys() - joins.keys():
            if not any(branch.startswith(f"{other}/") for other in joins):
                yield f"it has ended, and {branch} was never joined"
    for join in case.of("joined"):
        under = f"{join.data.get('child')}/"
        if any(f"{e.branch}/".startswith(under) and e.at > join.at for e in case.of("started")):
            yield f"an agent started in {under} after its join"


def steps_run_as_planned(case):
    """In the order of their plan, within its limits, and all of them if it is said to be done."""
    for fork in case.of("forked"):
        owner, step = fork.branch.rpartition("/")[0], fork.data["step"].partition(".")[0]
        plans = [e for e in case.of("planned") if e.branch == owner and e.at <= fork.at]
        needs = {s["id"]: s["after"] for s in plans[-1].data["steps"]} if plans else {}
        for other in case.of("joined"):
            if other.branch == owner and other.data["step"].partition(".")[0] in needs.get(
                step, ()
            ):
                if other.at > fork.at:
                    yield f"{fork.branch} began before {other.data['step']} had ended"
    if len(case.of("forked")) > STEPS:
        yield f"it ran {len(case.of('forked'))} steps"
    if any(event.data["replans"] > 2 for event in case.of("planned")):
        yield "it was replanned past the limit"
    if case.latest and case.latest["reason"] == "answered" and case.request.get("plan"):
        yield from _unfinished(case)


def _unfinished(case):
    steps = [{"intent": s} if isinstance(s, str) else s for s in case.request["plan"]]
    ended = {step["id"]: step["status"] for step in case.latest["steps"]}
    for step in steps:
        name = step.get("id") or step["intent"]
        statuses = [status for id, status in ended.items() if re.fullmatch(rf"{name}(\.\d+)?", id)]
        fine = {"completed", "skipped"} if {"when", "for_each"} & step.keys() else {"completed"}
        if case.of("planned") and not step.get("optional") and not fine.issuperset(statuses):
            yield f"it completed, though its required step {name} is {statuses}"
        if case.of("planned") and not statuses:
            yield f"it completed without its step {name}"
        if "for_each" in step and "completed" in statuses and len(statuses) != len(ITEMS):
            yield f"{name} ran for {len(statuses)} items"
