"""Promises 3 to 5. The rules are read from the catalog's data, with none of the product's code."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from tests.simulation.catalogs import PAYMENTS

_RISKS = ("low", "medium", "high")


@dataclass
class Dispatch:
    agent: str
    intent: str
    capabilities: list
    catalog: dict
    sender: str | None
    """Who handed off."""
    previous: "Dispatch | None"
    """The attempt that it follows, unless a handoff or a person came between."""

    def tools(self, catalog):
        held = catalog["agents"].get(self.agent, {}).get("capabilities", {})
        return {tool for name in self.capabilities if name in held for tool in held[name]["tools"]}

    def powers(self, catalog):
        own = catalog["agents"].get(self.agent, {}).get("permissions", [])
        return {*own, *(self.tools(catalog) & PAYMENTS.keys())}


def dispatches(case):
    sender = previous = reporter = None
    for event in case.path:
        data = event.data
        if event.type == "reported" and not data.get("late"):
            reporter = data["agent"] if data["action"] == "handoff" else None
        elif event.type == "validated" and data["outcome"] != "accepted":
            reporter = None
        elif event.type == "commanded" and data["command"] in ("reassign", "replay"):
            sender, previous, reporter = sender if data["command"] == "replay" else None, None, None
        elif event.type == "routed":
            if reporter and data.get("reason") != "handoff_not_allowed":
                sender, previous = reporter, None
            reporter = None
            if "agent" in data:
                what = (data["agent"], data["intent"], data["capabilities"])
                previous = Dispatch(*what, case.sim.catalogs[event.catalog], sender, previous)
                yield previous


def no_way_around_policy(case):
    held = set(case.request.get("permissions", []))
    sent = list(dispatches(case))
    for step in sent:
        agent, intent = step.catalog["agents"][step.agent], step.catalog["intents"][step.intent]
        policy = step.catalog["policy"]
        serving = ([step.intent], [policy["stand_ins"].get(step.intent)])
        if not set(step.capabilities) <= agent["capabilities"].keys() or not (
            step.capabilities in serving or step.agent == policy.get("catch_all")
        ):
            yield f"{step.agent} lacks the capability for {step.intent}"
        if lacking := {*intent.get("permissions", []), *agent.get("permissions", [])} - held:
            yield f"{step.agent} was given {step.intent} without {sorted(lacking)}"
        if _RISKS.index(agent.get("max_risk", "medium")) < _RISKS.index(intent.get("risk", "low")):
            yield f"{step.agent} is not cleared for {step.intent}"
        edges = step.catalog["agents"].get(step.sender, {}).get("hands_off_to", [])
        if step.sender and not {step.agent, step.intent} & set(edges):
            yield f"{step.sender} has no edge to {step.agent}"

    ran = Counter((run.agent, run.task.intent) for run in case.runs)
    for agent, intent in ran - Counter((step.agent, step.intent) for step in sent):
        yield f"{agent} ran for {intent} more often than it was sent there"
    for run in case.runs:
        given = {t for step in sent if step.agent == run.agent for t in step.tools(step.catalog)}
        if foreign := set(run.called) - given:
            yield f"{run.agent} was let call {sorted(foreign)}"
    approved = [
        wait["arguments"]
        for result in case.results
        for wait in result["waits"]
        for command in case.sim.people.commands[case.id]
        if (command["command"], command.get("wait_id")) == ("approve", wait["wait_id"])
    ]
    for order in case.orders:
        if "pay" not in held or case.request.get("constraints", {}).get("read_only"):
            yield f"{order.tool} was called for a request that may not pay"
        arguments = {"request_id": case.id, "order_id": order.order_id, "amount": order.amount}
        if PAYMENTS[order.tool].get("approval") and arguments not in approved:
            yield f"{order.tool} was called with {arguments}, which nobody approved"


def fallback_never_raises_risk(case):
    for step in dispatches(case):
        if last := step.previous:
            had = last.powers(last.catalog) | last.powers(step.catalog)
            if more := step.powers(step.catalog) - had:
                yield f"{step.agent} took over from {last.agent}, which lacked {sorted(more)}"


def everything_is_bounded(case):
    """No task is sent out once anything has run out. A person's choice brings a new budget."""
    policy = case.sim.first_catalog["policy"]
    asked = {name: value for name, value in case.request.get("budget", {}).items() if value}
    limits = {name: min(most, asked.get(name, most)) for name, most in policy["budget"].items()}
    deadline = case.request.get("deadline")
    used, since, waited = Counter(), None, None
    for event in case.path:
        data = event.data
        if event.type == "received" or data.get("command") in ("reassign", "replay"):
            used, since = Counter(), event.at
        elif event.type == "waited":
            waited = event.at
        elif event.type == "commanded" and waited:
            since += event.at - waited
        elif event.type == "reported" and not data.get("late"):
            used.update(tokens=data.get("tokens", 0), cost=data.get("cost", 0))
        elif event.type == "routed" and "agent" in data:
            used["time"] = (event.at - since).total_seconds() - 0.001
            if spent := [name for name in limits if used[name] >= limits[name]]:
                yield f"{data['agent']} was sent a task with no {spent[0]} left"
            used.update(attempts=1, handoffs=data["step"] == "handoff")
            if used["handoffs"] > policy["max_handoffs"]:
                yield f"it was handed off {used['handoffs']} times"
            if deadline and event.at > datetime.fromisoformat(deadline):
                yield f"{data['agent']} was sent a task after the deadline"
