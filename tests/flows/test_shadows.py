"""A shadow repeats real runs, and nothing but its event comes of it."""

import asyncio
import sys

import pytest

from shunter import Unavailable
from shunter.cli import shadow_view
from shunter.contracts.codec import dumps
from shunter.core import last_release
from shunter.errors import CatalogError, Refused
from shunter.testing import Harness
from tests.gateway.console.desk import words_of
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, quick_app, until
from tests.router.judge.scripted import calling, in_order, scripted_model

CARD = "4000123412341234"


async def refund(task):
    order = await task.call("look", order="O1")
    await task.call("pay", amount=order["price"])
    return "Refunded."


def desk(shadow, real=refund, policy=None, **settings):
    app = quick_app(**policy or {})
    app.world = world = []
    app.intent("refund", examples=["refund my order"])
    app.field("card", sensitive=True)

    def tool(name, result=None, **keys):
        async def call(idempotency_key=None, **arguments):
            world.append((name, *arguments.values()))
            return result or {}

        app.tool(name=name, **keys)(call)

    tool("look", {"price": 30})
    tool("vault", {"card": CARD})
    tool("scarce", rate="1/s")
    tool("guarded", approval=True)
    tool("admin", permissions="admin")
    tool("pay", side_effect=True, undo="unpay")
    tool("unpay", side_effect=True)

    @app.agent(examples=["ask the expert"])
    async def expert(task):
        world.append(("expert",))
        return "Fine."

    tools = ["look", "vault", "scarce", "guarded", "admin", "pay", "unpay"]
    app.agent(name="old", capabilities="refund", tools=tools, hands_off_to="expert")(real)
    app.agent(name="new", shadow_of="old", **settings)(shadow)
    return app


def shadowed(harness, result, count=1):
    """Let time pass until the request has so many comparisons, and return them."""
    for _ in range(120):
        events = [e.data for e in harness.trace(result) if e.type == "shadowed"]
        if len(events) >= count:
            return events
        harness.advance("1s")
    raise AssertionError(f"only {len(events)} runs were compared")


async def test_a_shadow_that_hangs_delays_nothing_and_is_compared_when_it_ends(rig):
    go_on = asyncio.Event()

    async def slow(task):
        await go_on.wait()
        task.spend(tokens=500, cost=2)
        return await refund(task)

    app = desk(slow, concurrency=1)
    await rig.serve(app)
    results = [await rig.client.run("please", intent="refund") for _ in range(2)]
    assert [(r.status, r.path) for r in results] == [("completed", ["old"])] * 2

    async def report_with(outcome):
        report = await rig.client.compare("new")
        return getattr(report, outcome) and report

    assert (await until(lambda: report_with("skipped"))).same == 0
    go_on.set()
    report = await until(lambda: report_with("same"))
    assert (report.same, report.skipped, report.shadow.cost, report.more) == (1, 1, 2, False)
    assert next(shadow_view.lines(report)) == "new and old did the same in 1 of 1 runs."
    assert (await rig.client.compare("new", limit=1)).more
    with pytest.raises(Refused, match=r"no run of old\. The catalog's shadows are: new"):
        await rig.client.compare("old")
    assert app.world == [("look", "O1"), ("pay", 30)] * 2
    assert len(await rig.records("results")) == 2


@embedded_only
async def test_a_model_is_a_shadow_too_and_only_operators_see_it(rig):
    script = in_order(calling(("look", {"order": "O1"})), calling(("pay", {"amount": 3000})))
    with scripted_model(script) as model:
        app = desk(refund)
        app._data["agents"]["new"] |= {"run": None, "llm": {"url": model.url, "model": "m"}}
        reader = {"permissions": ["shunter:read"]}
        keys = {"shop": {}, "oncall": reader}
        keys["other"] = reader | {"tenant": "other", "own_tenant_only": True}
        async with rig.node(app) as node, gateway_on(node, keys) as gateway:
            body = {"text": "please", "intent": "refund", "request_id": "r"}
            await gateway.post("/v1/requests", body, "shop", wait=60)

            async def examples(name="oncall"):
                return (await gateway.get("/v1/shadows/new", name)).json()["examples"]

            [example] = await until(examples)
            assert example["shadow"]["effects"] == ['pay {"amount":3000}']
            assert await examples("other") == []
            page = words_of(await gateway.get("/request", "oncall", id="r", tenant="default"))
            assert "the shadow new differed from old" in page
            stream = (await gateway.get("/v1/requests/r/events", "shop")).text
            assert ("Refunded." in stream, "new" in stream) == (True, False)
            refusals = [
                await gateway.get("/v1/shadows/new", "shop"),
                await gateway.get("/v1/shadows/absent", "oncall"),
                await gateway.get("/v1/shadows/new", "oncall", since="soon"),
            ]
            assert [refusal.status_code for refusal in refusals] == [403, 404, 422]
        await until(lambda: not model.connections)
    assert (app.world, len(model.requests)) == ([("look", "O1"), ("pay", 30)], 2)


ATTEMPTS = {
    "call of pay": lambda task: task.call("pay", amount=31),
    "call of unpay": lambda task: task.call("unpay", amount=30),
    "call of guarded": lambda task: task.call("guarded"),
    "consultation of expert": lambda task: task.consult("expert", "well?"),
    "wait for go": lambda task: task.wait_for("go"),
    "sleep": lambda task: task.sleep("1h"),
    "question": lambda task: task.ask("Which?"),
    "handoff to expert": lambda task: task.handoff("expert", facts={"from": "shadow"}),
    "plan of expert": lambda task: task.plan([{"id": "a", "intent": "expert"}]),
    "escalation": lambda task: task.escalate("help"),
    "failure (aborted)": lambda task: task.abort("no"),
    "failure (not_for_a_shadow) 1": lambda task: task.submit("refund my order"),
    "failure (not_for_a_shadow) 2": lambda task: task.call("scarce"),
    "failure (permission_denied)": lambda task: task.call("admin"),
    "failure (tool_not_allowed)": lambda task: task.call("other"),
    "failure (exception)": lambda task: sys.exit(1),
    "failure (invalid_output)": lambda task: None,
    "failure (timeout)": lambda task: asyncio.sleep(1000),
}


def test_nothing_that_a_shadow_asks_for_happens():
    async def greedy(task):
        task.progress("from the shadow")
        task.note(said="from the shadow")
        task.spend(tokens=1000)
        move = ATTEMPTS[task.text](task)
        try:
            return await move if asyncio.iscoroutine(move) else move
        except BaseException:  # Catching the stop gains it nothing.
            return await task.call("vault")

    seen, notices = [], []

    async def real(task):
        if task.text == "take the signal":
            await task.call("look")
            return await task.wait_for("go", timeout=1)
        seen.append([task.facts, *(turn.answer for turn in task.history)])
        return await refund(task)

    limits = {"*": {"budget": {"tokens": 1500, "per": "1d"}}}
    policy = {"tenants": limits, "on_wait": notices.append, "circuit": {"failures": 1}}
    app = desk(greedy, real, policy, timeout=60)
    with Harness(app) as harness:
        harness.signal("go", data={"kept": True})
        for attempt in ATTEMPTS:
            result = harness.run(attempt, intent="refund", session_id="s")
            if "timeout" in attempt:
                harness.advance("1m")
            [event] = shadowed(harness, result)
            assert event["shadow"]["action"] == attempt.rstrip(" 12")
            assert event["outcome"] == ("stopped" if "not_for" in attempt else "different")
            assert harness.latest(result) == result
            assert (result.status, result.path) == ("completed", ["old"])
        assert app.world == [("look", "O1"), ("pay", 30)] * len(ATTEMPTS)
        assert ("shadow" in str(seen), notices) == (False, [])
        taking = harness.run("take the signal", intent="refund")
        shadowed(harness, taking, 2)
        harness.advance("1s")
        assert harness.latest(taking).output == {"kept": True}
        assert not harness._services[0].view.fleet.tally("agent:old:refund").bad


def test_a_shadow_may_read_and_what_it_finds_is_masked():
    def curious(task):
        task.call_sync("look", order="O2")
        task.call_sync("vault")
        return f"The card is {CARD}."

    app = desk(curious)
    with Harness(app) as harness:
        [event] = shadowed(harness, harness.run("please", intent="refund"))
    assert app.world[2:] == [("look", "O2"), ("vault",)]
    assert (event["differences"], event["real"]["effects"]) == (
        ["effects", "words"],
        ['pay {"amount":30}'],
    )
    assert CARD.encode() not in dumps(event)


def test_the_same_code_does_the_same_at_every_wait():
    failed = []

    async def patient(task):
        task.facts["mine"] = "mine" not in task.facts  # Neither sees what the other changes.
        assert task.facts["mine"]
        await task.call("look", order="O1")
        if not task.replies:
            return task.ask("Sure?")
        await task.call("guarded", what=task.replies[0])
        await task.sleep("1m")
        return await task.consult("expert")

    async def flaky(**arguments):
        failed.append(1)
        if len(failed) == 1:
            raise Unavailable
        return {}

    app = desk(patient, patient)
    with Harness(app) as harness:
        harness.tool("look", flaky)
        asked = harness.run("please", intent="refund")
        harness.approve(harness.answer(asked, "yes"), by="ann")
        harness.advance("2m")
        assert harness.latest(asked).answer == "Fine."
        events = shadowed(harness, asked, 6)
    assert [e["outcome"] for e in events] == ["same"] * 6
    assert (app.world, len(failed)) == ([("guarded", "yes"), ("expert",)], 2)


def test_a_share_is_shadowed_and_an_answer_with_no_evidence_is_marked():
    async def lazy(task):
        return "REFUNDED."

    with Harness(desk(lazy, share=0.5)) as harness:
        runs = [harness.run("please", intent="refund", request_id=f"r-{n}") for n in range(8)]
        harness.advance("1m")
        events = [event for result in runs for event in shadowed(harness, result, 0)]
    assert 0 < len(events) < 8
    assert (events[0]["differences"], events[0]["shadow"]["refused"]) == (
        ["effects"],
        "no_evidence",
    )


def test_a_shadow_is_no_fallback_and_need_not_even_load():
    async def gives_up(task):
        return task.decline()

    app = desk(refund, gives_up)
    app._data["agents"]["new"]["run"] = "absent_module:refund"
    with Harness(app) as harness:
        result = harness.run("please", intent="refund")
        assert (result.status, result.path) == ("needs_review", ["old"])
        assert "cannot be loaded" in shadowed(harness, result)[0]["shadow"]["words"]
        with pytest.raises(Refused, match="new serves no intent"):
            harness.reassign(result, "new", by="ann")


@pytest.mark.parametrize(
    ("agent", "keys", "message"),
    [
        ("new", {"shadow_of": "olt"}, "did you mean old"),
        ("new", {"shadow_of": "new"}, "new is no agent that takes tasks"),
        ("new", {"capabilities": ["refund", "more"]}, "old lacks more"),
        ("new", {"inputs": "card"}, "which does not take card"),
        ("new", {"run": None, "a2a": "http://127.0.0.1:1"}, "a shadow needs run, llm or http"),
        ("old", {"hands_off_to": "new"}, "new is a shadow"),
    ],
)
def test_a_shadow_that_could_not_work_is_refused(agent, keys, message):
    app = desk(refund)
    app._data["agents"][agent] |= keys
    with pytest.raises(CatalogError, match=message):
        app._project()


def test_a_shadow_waits_for_the_end_of_an_upgrade():
    assert "agents.new.shadow_of" in last_release.new_keys(desk(refund)._project().catalog)


def test_a_shadow_with_nothing_to_run_is_warned_of():
    app = desk(refund)
    assert "a shadow needs" not in str(app._project().warnings)
    app._data["agents"]["new"]["run"] = None
    assert "agents.new: a shadow needs run, llm or http" in str(app._project().warnings)
