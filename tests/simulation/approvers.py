"""Approvers under rules, and the checks that their approvals were whole and were announced.

The checks count the commands that people really sent, and use none of the product's code.
"""

from tests.simulation.catalogs import PAYMENTS, RULES

_HOLD = {
    "ann": ["supervisor"],
    "bo": ["supervisor", "finance"],
    "cy": ["finance", "supervisor"],
    "di": ["finance", "supervisor"],
    "ed": ["manager"],
    "flo": [],
}
NAMES = tuple(_HOLD)


def draw(chance):
    """Return the fields of an approval by anybody, under any spelling, and perhaps with an edit."""
    name = chance.choice(NAMES)
    fields = {"by": chance.choice((name, name.upper(), f" {name}")), "permissions": _HOLD[name]}
    if chance.random() < 0.25:
        fields["arguments"] = {"amount": chance.choice((30, 45, 45, 70))}
    return fields


def no_payment_without_its_full_approval(case):
    for order in case.orders:
        if PAYMENTS[order.tool].get("approval") is RULES:
            amount = order.arguments["amount"]
            if not any(arguments == order.arguments for arguments in _fully_approved(case)):
                yield f"{order.tool} paid {amount} without its full approval"
    for effect in (case.latest or {}).get("effects", []):
        own = (
            effect["made_by"] is None and PAYMENTS.get(effect["tool"], {}).get("approval") is RULES
        )
        if own and not effect.get("approvals"):
            yield f"its result does not say who approved {effect['tool']}"


def _rule(arguments):
    return next((r for r in RULES if arguments["amount"] > r["when"]["amount"]["over"]), None)


def _fully_approved(case):
    """Yield the arguments of each call that enough of the right people approved."""
    requesters = {link.request.get("requested_by") for link in case.lineage}
    for link in case.chain:
        calls, began = {}, {}  # by branch: the waiting call's arguments with its approvers
        reopened = set()  # A message gives a call a new wait, but an escalation stays.
        waits = {w["wait_id"]: w for result in link.results for w in result["waits"]}
        for event in link.path:
            wait = waits.get(event.data.get("wait_id"), {})
            if event.type == "waited" and "needs" in wait and not wait.get("approvals"):
                calls[event.branch] = wait["arguments"], set()
                if event.branch not in reopened:
                    began[event.branch] = event.at
            if event.type == "waited":
                reopened.discard(event.branch)
            if event.type == "interrupted" and "needs" in wait:  # The approvals so far are void.
                calls[event.branch] = calls[event.branch][0], set()
                reopened.add(event.branch)
            if event.type == "commanded" and event.data["command"] == "approve" and "needs" in wait:
                arguments, people = calls[event.branch]
                waited = (event.at - began[event.branch]).total_seconds()
                edited = arguments | event.data.get("after", {})
                name = event.data["by"].strip().lower()
                fit = all(_may(name, _rule(each), waited) for each in (arguments, edited))
                if fit and name not in requesters and _was_sent(event, link):
                    people = (people if edited == arguments else set()) | {name}
                    calls[event.branch] = edited, people
                    if len(people) >= (_rule(edited) or {"people": 1})["people"]:
                        yield edited


def _may(name, rule, waited):
    escalate = (rule or {}).get("escalate")
    late = escalate and waited >= escalate["after"] and escalate["to"] in _HOLD[name]
    return rule is None or rule["by"] in _HOLD[name] or late


def _was_sent(event, case):
    return any(
        (command.get("wait_id"), command.get("by")) == (event.data["wait_id"], event.data["by"])
        and event.data.get("after", {}).items() <= command.get("arguments", {}).items()
        for command in case.sim.people.commands[case.id]
    )


def the_hook_is_told(case):
    if case.sim.first_catalog["policy"]["on_wait"]:
        for event in case.events:
            kind = {"escalated": "escalation", "waited": event.data.get("kind")}.get(event.type)
            told = (event.data.get("wait_id"), kind) in case.sim.people.notices
            if kind in ("approval", "review", "escalation") and not told:
                yield f"on_wait was never told of the {kind} {event.data['wait_id']}"
