"""What comes in at the front door: repeats, bad input, forgeries and other agents' requests."""

import asyncio
from base64 import b64decode

import pytest

from shunter import Refused
from shunter.contracts import limits
from shunter.contracts.codec import dumps
from tests.rig import embedded_only, quick_app, until


def echo_app(runs=None):
    app = quick_app()

    @app.agent(rules=["."], inputs=[])
    async def echo(task):
        (runs if runs is not None else []).append(task.request_id)
        return task.text

    return app


async def test_an_id_sent_again_repeats_its_result_and_runs_no_agent(rig):
    runs = []
    await rig.serve(echo_app(runs))
    first = await rig.client.run("hello", request_id="r-1", permissions=["a", "b"])
    await rig.publish(
        "requests", b'{ "permissions": ["b", "a"], "text": "hello", "request_id": "r-1", "new": 1}'
    )
    assert await rig.client.run("hello", request_id="r-1", permissions=["a", "b"]) == first
    assert await (await rig.another_client()).wait("r-1") == first
    assert runs == ["r-1"]
    assert len(await rig.finals("r-1")) == 1
    assert await rig.records("dead-letters") == []


async def test_the_same_id_with_other_content_is_dead_lettered_but_tenants_do_not_collide(rig):
    await rig.serve(echo_app())
    first = await rig.client.run("hello", request_id="r-1")
    with pytest.raises(Refused, match="other content"):
        await rig.client.run("goodbye", request_id="r-1")
    assert (await rig.client.run("goodbye", request_id="r-1", tenant="acme")).answer == "goodbye"
    assert await rig.client.wait("r-1") == first
    assert [letter.cause for letter in await rig.client.dead_letters()] == ["conflict"]


async def test_requests_without_an_id_each_get_their_own(rig):
    await rig.serve(echo_app())
    for _ in range(2):
        await rig.publish("requests", {"text": "你好", "tenant": None, "context": None})
    await rig.client.run("last")
    results = [result for result in await rig.records("results") if result["answer"] == "你好"]
    assert len({result["request_id"] for result in results}) == 2


BAD = {
    "nameless-json": (b"{not json", "not_json"),
    "nameless-bytes": (b"\xff\xfe\x00", "not_json"),
    "nameless-null": (None, "null_value"),
    "nameless-list": (b"[]", "invalid"),
    "nameless-nan": (b'{"text": "x", "context": {"n": NaN}}', "not_json"),
    "nameless-nul-in-id": (b'{"text": "x", "request_id": "a\\u0000b"}', "invalid"),
    "nameless-deep": (b"[" * 100_000, "not_json"),
    "no-text": ({}, "invalid"),
    "null-text": ({"text": None}, "invalid"),
    "blank-text": ({"text": " "}, "invalid"),
    "permissions-as-text": ({"text": "x", "permissions": "admin"}, "invalid"),
    "infinite": (b'{"request_id": "infinite", "text": "x", "context": {"n": 1e999}}', "invalid"),
    "nested": (
        b'{"request_id": "nested", "text": "x", "context": {"n": %s}}' % (b"[" * 40 + b"]" * 40),
        "invalid",
    ),
    "future": ({"text": "x", "schema": "shunter.request/2"}, "unknown_schema"),
    "large": ({"text": "x" * 990_000}, "too_large"),
}


async def test_bad_input_is_dead_lettered_rejected_where_it_has_an_id_and_stops_nothing(rig):
    runs = []
    sent = [dumps(v | {"request_id": n}) if isinstance(v, dict) else v for n, (v, _) in BAD.items()]
    for value in sent:
        await rig.publish("requests", value, key="k")
    await rig.serve(echo_app(runs))
    good = await rig.client.run("fine\x00", request_id=7)
    assert (good.request_id, good.answer, runs) == ("7", "fine\x00", ["7"])

    letters = sorted(await rig.client.dead_letters(), key=lambda letter: letter.origin.offset)
    assert [letter.cause for letter in letters] == [cause for _, cause in BAD.values()]
    assert [letter.origin.offset for letter in letters] == list(range(len(BAD)))
    assert {letter.origin.topic for letter in letters} == {f"{rig.settings.prefix}requests"}
    assert [letter.original for letter in letters[:-1]] == sent[:-1]
    assert letters[-1].truncated
    assert b64decode(letters[-1].value) == sent[-1][: limits.DEAD_LETTER_BYTES]
    assert "shunter.request/2" in letters[-2].detail
    for name, (_, cause) in BAD.items():
        if not name.startswith("nameless"):
            result = await rig.client.wait(name)
            assert (result.status, result.reason, result.final) == ("rejected", cause, True)


async def test_a_bad_request_under_a_used_id_leaves_the_first_result_alone(rig):
    await rig.serve(echo_app())
    await rig.client.run("hello", request_id="r-1")
    await rig.publish("requests", {"request_id": "r-1"})
    await until(rig.client.dead_letters)
    await rig.client.run("after")
    assert [final["status"] for final in await rig.finals("r-1")] == ["completed"]


async def test_rubbish_on_internal_topics_is_dead_lettered(rig):
    await rig.serve(echo_app())
    names = ["routing", "tasks.echo", "reports", "failures", "outcomes", "commands"]
    for topic in names:
        await rig.publish(topic, {"schema": "shunter.packet/9"})

    async def all_dead():
        return len(await rig.client.dead_letters()) == len(names)

    await until(all_dead)
    assert (await rig.client.run("hello")).answer == "hello"


async def test_a_long_order_number_survives_exactly(rig):
    app, number = quick_app(), 123456789012345678901234567890
    app.tool(name="orders")(lambda order: {"order": order})
    app.agent(name="a", inputs=["order"], tools=["orders"])(
        lambda t: t.call_sync("orders", **t.inputs)
    )
    await rig.serve(app)
    assert (await rig.client.run("go", intent="a", context={"order": number})).output == {
        "order": number
    }


async def test_a_forged_task_or_report_runs_nothing_and_widens_nothing(rig):
    app, seen = quick_app(), []
    app.agent(name="admin")(seen.append)
    app.agent(name="a")(lambda task: seen.append(task.text) or "real")
    await rig.serve(app, "router,fallback,keeper")
    await rig.client.send("real", intent="a", request_id="r-1")
    task = (await rig.reaches("r-1", "queued")).packet
    for topic, forged in {
        "tasks.admin": task,
        "tasks.a": task.but(permissions=["admin"], request=task.request.but(text="forged")),
    }.items():
        await rig.publish(topic, forged.model_dump(), "r-1")
    await rig.serve(app, "worker")
    report = (await rig.reaches("r-1", "reported")).packet.model_dump()
    report["trail"][0]["report"]["action"]["text"] = "forged"
    end = {"type": "end", "status": "completed", "reason": "answered"}
    await rig.publish("outcomes", {"packet": report, "next": end}, "r-1")
    await rig.serve(app, "validator")
    assert (await rig.client.wait("r-1")).answer == "real"
    assert seen == ["real"]


async def test_replaying_every_internal_record_changes_nothing(rig):
    app, runs = quick_app(shortcuts=False), []
    app.agent(name="a", hands_off_to=["b"])(lambda task: runs.append("a") or task.handoff("b"))
    app.agent(name="b")(lambda task: runs.append("b") or "done")
    node = await rig.serve(app)
    publish, sent = node.bus.publish, []

    async def remember(messages):
        sent.extend(m for m in messages if m.topic not in ("workers", "events", "results"))
        await publish(messages)

    node.bus.publish = remember
    await rig.client.run("go", intent="a", request_id="r-1")
    before = await rig.entry("r-1")
    assert len([message for message in sent if message.topic != "journal"]) == 6
    await publish(sent[::-1] * 2)
    await rig.client.run("go", intent="b")
    assert runs == ["a", "b", "b"]
    assert await rig.entry("r-1") == before
    assert len([r for r in await rig.records("results") if r["request_id"] == "r-1"]) == 1


@embedded_only
async def test_an_agent_sees_only_its_inputs_and_the_public_fields(rig):
    app, views = quick_app(), {}
    app.field("locale", public=True)
    app.field("customer_id", source="context")
    app.field("order_id", pattern=r"O\d{4}")
    app.field("card", pattern=r"\d{16}", sensitive=True)

    @app.agent(inputs=["order_id"], hands_off_to=["billing"])
    async def shipping(task):
        views["shipping"] = task
        found = {"customer_id": "c-666", "order_id": "O9999", "depot": "Leeds"}
        return task.handoff("billing", facts=found)

    @app.agent(inputs=["card", "customer_id"])
    async def billing(task):
        views["billing"] = task
        return {"answer": f"Charged {task.inputs['card']}", "card": task.inputs["card"]}

    await rig.serve(app)
    context = {"locale": "en-GB", "customer_id": "c-7", "order_id": "O1001", "salary": 9}
    result = await rig.client.run("O2002用卡4111111111111111付", intent="shipping", context=context)

    first, second = views["shipping"], views["billing"]
    assert first.inputs == first.facts == {"locale": "en-GB", "order_id": "O1001"}
    assert first.text == "O2002用卡****************付"
    assert second.inputs == {"locale": "en-GB", "customer_id": "c-7", "card": "4111111111111111"}
    assert second.facts == second.inputs | {"depot": "Leeds"}
    assert result.answer == "Charged ****************"
    assert b"4111" + b"1" * 12 not in dumps(
        [await rig.records("events"), await rig.records("results")]
    )


async def test_an_agent_cannot_loop_through_the_front_door(rig):
    app, runs = quick_app(), []

    @app.agent
    async def ping(task):
        runs.append("ping")
        return await task.submit("again", intent="pong", permissions=["admin", "read"])

    @app.agent
    async def pong(task):  # by an ordinary client, which inherits all the same
        runs.append("pong")
        return await rig.client.send("again", intent="ping")

    await rig.serve(app)
    first = await rig.client.run("go", intent="ping", permissions=["read"], budget={"attempts": 7})
    child = await rig.client.wait(first.answer)
    grandchild = await rig.client.wait(child.answer)
    assert (grandchild.reason, runs) == ("loop", ["ping", "pong"])
    assert grandchild.waits[0].detail.startswith("ping → pong → ping")
    assert grandchild.trace_id == first.trace_id
    packet = (await rig.entry(child.request_id)).packet
    assert (packet.permissions, packet.budget.attempts, packet.budget.handoffs) == (["read"], 5, 4)


@pytest.mark.slow
async def test_a_deadline_stops_a_running_agent_and_the_caller_hears_of_its_payment(rig):
    app, stopped = quick_app(), asyncio.Event()
    app.tool(name="pay", side_effect=True)(lambda idempotency_key: "R-1")

    @app.agent(tools=["pay"])
    async def slow(task):
        await task.call("pay")
        try:
            await asyncio.sleep(600)
        finally:
            stopped.set()

    await rig.serve(app)
    await rig.client.run("warm up", intent="unknown")
    result = await rig.client.run("go", intent="slow", budget={"time": "2s"})
    assert (result.status, result.reason, stopped.is_set()) == ("failed", "deadline_exceeded", True)
    assert [(effect.status, effect.result) for effect in result.effects] == [("done", "R-1")]
    assert result.answer.endswith("Already done: part of your request.")
    for deadline in ("0001-01-01T00:00:00+14:00", "2020-01-01T00:00:00Z"):
        late = await rig.client.run("go", intent="slow", deadline=deadline)
        assert (late.reason, late.path) == ("deadline_exceeded", [])


@embedded_only
async def test_a_sensitive_value_leaks_by_no_mistyped_reply_tool_result_or_shortened_reason(rig):
    app, seen = quick_app(), []
    app.field("card", pattern=r"\d{16}", sensitive=True)
    app.field("ssn", sensitive=True)
    app.tool(name="profile")(lambda: {"ssn": "078-05-1120", "note": "pays by 5500000000000004"})

    @app.agent(inputs=["card"], tools=["profile"], hands_off_to=["b"])
    async def a(task):
        seen.append(await task.call("profile"))
        return task.handoff("b", reason="x" * 483 + f" {task.inputs['card']} and so on")

    @app.agent(tools=["profile"])
    async def b(task):
        seen.append(await task.call("profile"))
        return "It is 078-05-1120."

    await rig.serve(app)
    result = await rig.client.run("go", intent="a")
    for reply in ("4111 1111 1111 1111", "4111111111111111"):
        result = await rig.client.answer(result.request_id, result.waits[0].wait_id, reply)
    assert result.answer == "It is ***********."
    assert seen[1] == {"ssn": "***", "note": "pays by " + "*" * 16}
    published = dumps([await rig.records("events"), await rig.records("results")])
    assert [
        secret for secret in (b"4111 1111", b"41111111", b"078-05-") if secret in published
    ] == []


@embedded_only
async def test_a_child_may_tighten_its_constraints_but_not_loosen_them_or_vouch_for_a_field(rig):
    app = quick_app()
    app.field("customer", source="context")
    own = {"constraints": {"read_only": True, "max_sum": 500}, "context": {"customer": "forged"}}
    app.agent(name="parent")(lambda task: task.submit("go", intent="child", **own))
    app.agent(name="child", inputs=["customer"])(lambda task: task.inputs | task.constraints)
    await rig.serve(app)
    given = {"constraints": {"read_only": False, "max_sum": 100}, "context": {"customer": "c-7"}}
    child = await rig.client.wait((await rig.client.run("go", intent="parent", **given)).answer)
    assert child.output == {"customer": "c-7", "read_only": True, "max_sum": 100}


@embedded_only
async def test_of_a_good_and_a_bad_request_with_one_id_in_one_batch_the_first_counts(rig):
    for request_id, text in [("bad", None), ("bad", "hi"), ("good", "hi"), ("good", None)]:
        await rig.publish("requests", {"request_id": request_id, "text": text})
    await rig.serve(echo_app())
    assert [(await rig.client.wait(name)).status for name in ("bad", "good")] == [
        "rejected",
        "completed",
    ]
