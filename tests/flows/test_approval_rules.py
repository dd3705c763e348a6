"""Approval by rule: who approves, how many do, what they edit, and when it is escalated."""

import asyncio

import pytest

from shunter import Refused
from shunter.testing import Fault, Harness
from tests.rig import embedded_only, quick_app, until

RULES = [
    {"when": {"amount": {"over": 2000}}, "by": "finance", "people": 2, "may_edit": ["amount"]},
    {
        "when": {"amount": {"over": 200}},
        "by": "supervisor",
        "may_edit": ["amount"],
        "escalate": {"after": "10m", "to": "duty_manager"},
    },
]
FINANCE, SUPERVISOR = {"permissions": ["finance"]}, {"permissions": ["supervisor"]}


def refunds(rules=RULES, tool=(), **policy):
    """Return a desk whose agent pays what the context says. It has `paid` and `tasks`."""
    app = quick_app(**policy)
    app.paid, app.tasks = [], []

    @app.tool(**{"side_effect": True, "approval": rules, "once_per": ["booking"]} | dict(tool))
    async def pay(booking: str, amount: int, idempotency_key: str):
        app.paid.append((booking, amount))
        return {"paid": amount}

    @app.agent(name="refunds", tools=["pay"], inputs=["booking", "amount"])
    async def refund(task):
        app.tasks.append(task)
        return f"Refunded {(await task.call('pay', **task.inputs))['paid']}."

    return app


def ask(desk, amount, booking="B1", **fields):
    context = {"booking": booking, "amount": amount}
    return desk.run("refund", intent="refunds", context=context, **fields)


def refused(reason, desk, waiting, **fields):
    with pytest.raises(Refused, match=reason):
        desk.approve(waiting, **fields)


def test_only_a_large_amount_waits_and_one_booking_is_still_refunded_once():
    with Harness(app := refunds()) as desk:
        assert ask(desk, 200).status == "completed"
        again = desk.approve(ask(desk, 500), by="sam", **SUPERVISOR)
        assert (again.status, again.effects) == ("needs_review", [])
        assert ask(desk, "50", "B2").waits[0].needs.by == ["finance"]
    assert app.paid == [("B1", 200)]


def test_two_approvers_are_two_people_who_hold_the_permission_and_did_not_ask():
    with Harness(app := refunds()) as desk:
        first = ask(desk, 5000, requested_by="Rita")
        refused("rita made the request", desk, first, by="rita", **FINANCE)
        refused(
            "needs an approver with finance, which sam lacks", desk, first, by="sam", **SUPERVISOR
        )
        refused("which ann lacks", desk, first, by="ann")
        refused("must name the person", desk, first, by=" ", **FINANCE)
        desk.advance("1d")
        second = desk.approve(first, by="ann", **FINANCE)
        [was], [wait] = first.waits, second.waits
        assert (second.status, app.paid) == ("needs_approval", [])
        assert (wait.wait_id != was.wait_id, wait.expires_at) == (True, was.expires_at)
        assert desk.approve(first, by="ann", **FINANCE) == second  # It is safe to repeat.
        refused("ANN  has already approved", desk, second, by="ANN ", **FINANCE)
        refused("the latest result has a new wait", desk, first, by="bo", **FINANCE)
        with pytest.raises(Refused, match="new wait"):
            desk.deny(first)
        desk.advance("1d")  # Neither wait counts against the budget of one day.
        done = desk.approve(second, by="bo", **FINANCE)
        events = [e.data for e in desk.trace(done) if e.type == "commanded"]
    assert (done.answer, app.paid) == ("Refunded 5000.", [("B1", 5000)])
    [effect] = done.effects
    assert (effect.approved_by, [a.by for a in effect.approvals]) == ("bo", ["ann", "bo"])
    assert [(e["by"], e["permission"], e.get("lacking")) for e in events] == [
        ("ann", "finance", 1),
        ("bo", "finance", None),
    ]


@pytest.mark.parametrize("tool", [{}, {"distinct_by": ["amount"]}, {"once_per": ["amount"]}])
def test_an_approver_approves_less_and_that_is_paid_once(tool):
    with Harness(app := refunds(tool=tool)) as desk:
        waiting = ask(desk, 500)
        desk.agent("refunds", Fault.partial_success())  # It pays, fails, and runs once more.
        done = desk.approve(waiting, by="sam", arguments={"amount": 300}, **SUPERVISOR)
        [event] = [e for e in desk.trace(done) if e.type == "commanded"]
        assert ask(desk, 150).status == ("needs_review" if "once_per" not in tool else "completed")
    assert (done.answer, app.paid[0]) == ("Refunded 300.", ("B1", 300))
    assert len(app.paid) == 1 + ("once_per" in tool)
    [effect], [edit] = done.effects, app.tasks[1].edits
    change = {"amount": 500}, {"amount": 300}
    assert (effect.approvals[0].before, effect.approvals[0].after) == change
    assert (event.data["before"], event.data["after"]) == change
    assert (edit.proposed["amount"], edit.arguments, edit.by) == (500, effect.arguments, ["sam"])


def test_an_edit_is_checked_against_the_schema_and_the_rules():
    with Harness(app := refunds()) as desk:
        waiting = ask(desk, 500)
        for arguments, reason in (
            ({"booking": "B2"}, "booking may not be edited; an approver may edit amount"),
            ({"amount": "300"}, "does not fit the tool's schema"),
            ({"amount": 300.5}, "does not fit the tool's schema"),
            ({"amount": None}, "does not fit the tool's schema"),
            ({"amount": -300}, "the edited call needs|cannot compare"),
            ({"amount": 5000}, "the edited call needs an approver with finance"),
            ({"amount": "x" * 3000}, "at most 2,048 bytes"),
            ({"amount": float("nan")}, "amount|arguments"),
        ):
            refused(reason, desk, waiting, by="sam", arguments=arguments, **SUPERVISOR)
        refused("which eve lacks", desk, waiting, by="eve", arguments={"amount": 1})
        whole = {"booking": "B1", "amount": 100}
        assert desk.approve(waiting, by="sam", arguments=whole, **SUPERVISOR).final
    assert app.paid == [("B1", 100)]


def test_an_edit_voids_the_approvals_before_it():
    with Harness(app := refunds()) as desk:
        result = desk.approve(ask(desk, 5000), by="ann", **FINANCE)
        result = desk.approve(result, by="bo", arguments={"amount": 4000}, **FINANCE)
        assert (result.waits[0].arguments["amount"], app.paid) == (4000, [])
        result = desk.approve(result, by="bo", arguments={"amount": 3000}, **FINANCE)
        [effect] = desk.approve(result, by="ann", **FINANCE).effects
    assert app.paid == [("B1", 3000)]
    assert [a.voided for a in effect.approvals] == [True, True, False, False]


@pytest.mark.parametrize("by_the_agent", [False, True])
def test_an_undo_takes_back_the_edited_amount(by_the_agent):
    app = refunds(tool={"undo": "claw_back"})

    @app.tool(side_effect=True)
    async def claw_back(booking, amount, idempotency_key):
        app.paid.append((booking, -amount))

    @app.agent(name="refunds", tools=["pay", "claw_back"], inputs=["booking", "amount"])
    async def regrets(task):
        for tool in ["pay", "claw_back"][: 1 + by_the_agent]:
            await task.call(tool, **task.inputs)
        return task.abort("It was a mistake")

    with Harness(app) as desk:
        desk.approve(ask(desk, 500), by="sam", arguments={"amount": 300}, **SUPERVISOR)
    assert app.paid == [("B1", 300), ("B1", -300)]


def test_true_takes_anybody_and_no_edit():
    with Harness(app := refunds(True)) as desk:
        waiting = ask(desk, 5, requested_by="rita")
        refused("may edit no argument", desk, waiting, by="sam", arguments={"amount": 3})
        done = desk.approve(waiting, by="rita")
    assert app.paid == [("B1", 5)]
    assert "approvals" not in done.model_dump_json() + waiting.model_dump_json()


def test_an_escalation_outlasts_a_message_that_gives_the_call_a_new_wait():
    with Harness(app := refunds()) as desk:
        waiting = ask(desk, 500, session_id="s")
        desk.advance("10m")
        desk.run("wait, my wife may want it first", session_id="s")
        shown = desk.latest(waiting)
        assert shown.waits[0].wait_id != waiting.waits[0].wait_id
        assert desk.approve(shown, by="dee", permissions=["duty_manager"]).final
    assert app.paid == [("B1", 500)]


def test_an_escalation_lets_more_people_approve_and_the_wait_still_expires():
    with Harness(app := refunds()) as desk:
        waiting, forgotten = ask(desk, 500), ask(desk, 500, "B2")
        manager = {"by": "dee", "permissions": ["duty_manager"]}
        desk.advance("9m")
        refused("with supervisor, which dee lacks", desk, waiting, **manager)
        desk.advance("1m")
        [wait] = desk.latest(waiting).waits
        assert (wait.needs.escalated, wait.needs.by) == (True, ["supervisor", "duty_manager"])
        assert desk.approve(waiting, **manager).status == "completed"
        desk.advance("3d")
        assert desk.latest(forgotten).reason == "expired"
        assert [e.data["to"] for e in desk.trace(forgotten) if e.type == "escalated"] == [
            "duty_manager"
        ]
    assert app.paid == [("B1", 500)]


def test_no_other_command_is_a_way_round_a_rule():
    with Harness(app := refunds()) as desk:
        half = desk.approve(ask(desk, 5000), by="ann", **FINANCE)
        with pytest.raises(Refused, match="does not settle"):
            desk.answer(half, "yes")
        again = desk.reassign(half, "refunds", by="bo", happened=True, **FINANCE)
        assert (again.status, again.waits[0].approvals) == ("needs_approval", [])
        assert desk.resolve(again, "Paid.", happened=True).effects == []
    assert app.paid == []


def test_whoever_asked_for_a_parent_or_an_earlier_turn_is_the_requester_too():
    app = refunds()

    @app.agent
    async def front(task):
        context = {"booking": "B1", "amount": 500}
        return await task.submit("refund", intent="refunds", context=context, requested_by="bot")

    with Harness(app) as desk:
        desk.run("go", intent="front", requested_by="rita")
        desk.advance(1)
        [child] = desk.waiting()
        refused("made the request", desk, child, by="rita", **SUPERVISOR)
        turn = {"intent": "refunds", "session_id": "s", "context": {"amount": 500}}
        assert desk.run("refund", requested_by="rita", **turn).status == "needs_input"
        refused("made the request", desk, desk.run("B2", **turn), by="rita", **SUPERVISOR)


def test_each_step_of_a_plan_has_its_own_approvals():
    steps = [
        {"id": name, "intent": "refunds", "facts": {"booking": name, "amount": 5000}}
        for name in ("a", "b")
    ]
    with Harness(app := refunds(tool={"distinct_by": ["booking"]})) as desk:
        result = desk.run("both", plan={"steps": steps})
        for _ in range(4):
            desk.advance(1)
            result = desk.latest(result)
            by = "bo" if result.waits[0].approvals else "ann"
            desk.approve(result, by=by, **FINANCE)
        assert desk.latest(result).status == "completed"
    assert sorted(app.paid) == [("a", 5000), ("b", 5000)]


async def waiting_for(rig, amount):
    context = {"booking": "B1", "amount": amount}
    return await rig.client.run("refund", intent="refunds", context=context)


def approve(rig, result, by, **fields):
    return rig.client.approve(result.request_id, result.waits[0].wait_id, by=by, **fields)


async def test_of_two_who_approve_at_once_one_is_told_and_a_restart_loses_no_approval(rig):
    async with rig.node(refunds()):
        first = await waiting_for(rig, 5000)
        both = (approve(rig, first, by, **FINANCE) for by in ("ann", "bo"))
        outcomes = await asyncio.gather(*both, return_exceptions=True)
    [second] = [each for each in outcomes if not isinstance(each, Refused)]
    await rig.serve(app := refunds())
    third = await approve(rig, second, "cy", arguments={"amount": 2500}, **FINANCE)
    done = await approve(rig, third, "dee", **FINANCE)
    assert (done.answer, app.paid) == ("Refunded 2500.", [("B1", 2500)])


@embedded_only
async def test_an_old_result_that_is_published_again_is_no_answer_to_a_command(rig):
    async with rig.node(refunds()):
        first = await waiting_for(rig, 5000)
        second = await approve(rig, first, "ann", **FINANCE)
    approving = asyncio.create_task(approve(rig, second, "bo", **FINANCE))

    async def is_sent():
        return len(await rig.records("commands")) == 2

    await until(is_sent)
    await rig.publish("results", first.model_dump(mode="json", by_alias=True), first.request_id)
    await rig.serve(refunds())
    assert (await approving).answer == "Refunded 5000."


@pytest.mark.slow
@embedded_only
@pytest.mark.parametrize("lagging", [None, "keeper"])
async def test_a_rule_that_is_tightened_while_a_call_waits_applies_to_it(rig, lagging):
    async with rig.node(refunds(True)):
        waiting = await waiting_for(rig, 5000)
    if lagging:  # The keeper has yet to hear of the rule, and the worker has.
        async with rig.node(refunds(True), lagging):
            ids = {"request_id": waiting.request_id, "wait_id": waiting.waits[0].wait_id}
            await rig.publish("commands", {"command": "approve", "by": "sam"} | ids)
            await rig.reaches(waiting.request_id, "moving")
    await rig.serve(app := refunds())
    if lagging:
        waiting = (await rig.reaches(waiting.request_id, "waiting")).result
    with pytest.raises(Refused, match="finance"):
        await approve(rig, waiting, "sam")
    half = await approve(rig, waiting, "ann", **FINANCE)
    assert (half.waits[0].needs.people, app.paid) == (2, [])


@embedded_only
@pytest.mark.parametrize(
    ("rules", "ignore", "arguments", "paid"),
    [
        (True, [], "amount=300", [("B1", 500)]),
        (True, ["arguments"], {"ticket": 7}, [("B1", 500)]),
        ([{"may_edit": ["amount"]}], [], "amount=300", []),
    ],
)
async def test_a_producer_may_have_its_own_meaning_for_a_new_field(
    rig, rules, ignore, arguments, paid
):
    await rig.serve(app := refunds(rules, ignore_fields=ignore))
    request = {"text": "refund", "intent": "refunds", "context": {"booking": "B1", "amount": 500}}
    await rig.publish("requests", request | {"request_id": "r", "requested_by": {"id": 7}})
    [wait] = (await rig.client.wait("r")).waits
    command = {"command": "approve", "request_id": "r", "wait_id": wait.wait_id, "by": "sam"}
    await rig.publish("commands", command | {"permissions": 644, "arguments": arguments})
    if paid:
        await rig.client.wait("r", final=True)
        [event] = [e for e in await rig.client.trace("r") if e.type == "commanded"]
        assert event.data["ignored_fields"] == ["permissions", "arguments"]
    else:
        assert (await until(rig.client.dead_letters))[0].cause == "bad_edit"
    assert app.paid == paid
