import re

import pytest

from shunter.evaluation.misroutes import fetch_events, find_misroutes
from shunter.ledger import drained_agents
from tests.gateway.console.desk import CUSTOMER, desk_app, indexed, words_of
from tests.gateway.rig import gateway_on, key_of
from tests.rig import embedded_only, quick_app, until

pytestmark = pytest.mark.slow  # Each test serves the whole console on loopback.

PAGES = ("/", "/requests", "/waiting", "/agents", "/dead-letters", "/try")


@pytest.fixture
async def g(rig):
    async with gateway_on(await rig.serve(desk_app())) as gateway:
        gateway.http.follow_redirects = True
        yield gateway


async def run(rig, text, **fields):
    return await indexed(rig.ledger, await rig.client.run(text, **CUSTOMER | fields))


async def shows(g, path, words, **query):
    async def there():
        page = words_of(await g.get(path, **query))
        return words in page and page

    return await until(there)


async def settle(g, result, command, **fields):
    names = {"request_id": result.request_id, "wait_id": result.waits[0].wait_id}
    return await g.http.post("/actions/command", data=names | {"command": command} | fields)


@pytest.mark.slow
async def test_every_page_opens_with_nothing_and_takes_odd_queries(g):
    for path in PAGES:
        page = await g.get(path)
        assert page.status_code == 200
        assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "No requests yet" in words_of(await g.get("/requests"))
    names = ("id", "tenant", "agent", "status", "reason", "since", "after", "last", "cause", "path")
    for path in (*PAGES[:3], "/request", "/dead-letters"):
        for name in names:
            page = await g.http.get(f"{path}?{name}=%00%ff%25%27")
            assert page.status_code in (200, 404, 422), (path, name)
            assert page.headers["content-type"].startswith("text/html")


@embedded_only
async def test_a_request_is_found_by_any_of_its_ids_and_each_hop_explains_itself(rig, g):
    guessed = await run(rig, "订单发货了吗？O1005", request_id="r-1", session_id="s-1")
    await run(rig, "my lamp won't turn on, card 4111111111111111", request_id="r-2", tenant="acme")
    for name in ("r-1", guessed.trace_id.upper()):
        assert (await g.get("/requests", id=name)).url.path == "/request"
    for query in ({"id": "s-1"}, {"agent": "shipping_backup"}, {"tenant": "default"}):
        assert re.findall(r"\br-\d", words_of(await g.get("/requests", **query))) == ["r-1"]
    assert "No request matches" in words_of(await g.get("/requests", until="2020-01-01T00:00"))

    page = await shows(g, "/request", "shipping_backup: in place of the last", id="r-1")
    for part in (
        "shipping chosen",
        "it has already been tried",
        "Without the capability: refunds, refunds_readonly, tech_support",
        "Fields that it saw order_id = O1005",
        "Tool calls orders ok",
        "no successful call to carrier or orders",
        "(no_evidence): try another agent",
    ):
        assert part in page
    assert "4111111111111111" not in await shows(g, "/request", "lamp", id="r-2", tenant="acme")


@embedded_only
async def test_people_answer_deny_reassign_resolve_and_cancel(rig, g):
    question = await run(rig, "Has my order shipped?")
    approval, unwanted = [await run(rig, f"refund order O100{n}") for n in (1, 2)]
    loops = [await run(rig, "track O1006") for _ in range(2)]
    assert "All 5 Approvals 2 Reviews 2 Questions 1" in words_of(await g.get("/waiting"))

    await settle(g, question, "answer", text="O1001")
    await settle(g, approval, "deny", text="over the limit")
    await settle(g, loops[0], "reassign", agent="shipping_backup", intent="", happened="")
    await settle(g, loops[1], "resolve", text="We have sent a new one.")
    await g.http.post(
        "/actions/command", data={"command": "cancel", "request_id": unwanted.request_id}
    )
    for result, words in (
        (question, "arrives in 2 days"),
        (approval, "Rejected: denied over the limit"),
        (loops[0], "last seen in Leeds"),
        (loops[1], "Told We have sent a new one."),
        (unwanted, "Cancelled It was cancelled."),
    ):
        await shows(g, "/request", words, id=result.request_id)
    await shows(g, "/waiting", "Nothing waits")
    late = await settle(g, approval, "approve")
    assert (late.status_code, "Already decided" in late.text) == (409, True)


@embedded_only
async def test_a_mark_teaches_learn(rig, g):
    await run(rig, "my package hasn't arrived O1001", request_id="r")
    mark = {"request_id": "r", "fault": "intent", "intent": "refund", "text": "wants money"}
    assert (await g.http.post("/actions/mark", data=mark | {"intent": "x"})).status_code == 422
    marked = await g.http.post("/actions/mark", data=mark)
    assert marked.status_code == 200
    await shows(g, "/request", "marked the route as wrong: the intent, which is refund", id="r")
    [lesson] = find_misroutes(await fetch_events(rig.client))
    assert (lesson.text, lesson.intent) == ("my package hasn't arrived O1001", "refund")


@embedded_only
async def test_the_overview_and_the_agents_count_what_happened(rig, g):
    for text in (
        "where is my parcel O1001",
        "订单发货了吗？O1005",
        "track O1006",
        "track my order",
    ):
        await run(rig, text)
    page = await shows(g, "/", "Execution success too low 80% healthy ≥ 95%")
    for part in (
        "Requests 4 in",
        "First-hop success too low 50%",
        "Loops too high 25%",
        "Questions 25% healthy",
    ):
        assert part in page
    assert "Requests 0 in" in words_of(await g.get("/", tenant="acme", last="7d"))
    page = words_of(await g.get("/agents"))
    for flow in (
        "new requests → shipping: 3",
        "shipping → tech_support: 1",
        "shipping → shipping_backup: 1",
        "shipping → refunds: 0",
    ):
        assert flow in page


@embedded_only
@pytest.mark.slow
async def test_an_agent_is_drained_and_brought_back(rig, g):
    page = await g.http.post("/actions/drain", data={"agent": "shipping"})
    assert "shipping drained by local" in words_of(page)
    await until(lambda: g.node.view.fleet.drained)
    assert (await run(rig, "where is my parcel O1001")).path == ["shipping_backup"]
    await g.http.post("/actions/restore", data={"agent": "shipping"})
    assert await drained_agents.drained(rig.ledger) == {}
    await shows(g, "/agents", "shipping ok")
    assert (await g.http.post("/actions/drain", data={"agent": "nobody"})).status_code == 422


async def test_a_dead_letter_shows_its_cause_and_is_replayed(rig, g):
    await rig.publish("commands", {"command": "deny", "request_id": "early", "wait_id": "w"})
    await shows(g, "/dead-letters", "the tenant default has no request early")
    [letter] = await rig.client.dead_letters()
    assert "Replayed" in (await g.http.post("/actions/replay", data={"id": letter.id})).text
    assert "Replayed by local at" in await shows(g, "/dead-letters", "unknown request 2")
    assert (await g.http.post("/actions/replay", data={"id": "gone"})).status_code == 404


@embedded_only
async def test_a_dead_letter_that_cannot_be_replayed_has_no_button(rig, g):
    await rig.publish("outcomes", b"{}")
    await rig.publish("requests", None)
    page = await shows(g, "/dead-letters", "All 2")
    assert page.count("It cannot be replayed.") == 2
    assert "/actions/replay" not in (await g.get("/dead-letters")).text
    for letter in await rig.client.dead_letters():
        assert (await g.http.post("/actions/replay", data={"id": letter.id})).status_code == 422
    assert "Replayed by" not in words_of(await g.get("/dead-letters"))


@embedded_only
async def test_trying_a_request_explains_it_and_runs_nothing(rig, g):
    async def tried(**form):
        return words_of(await g.http.post("/try", data={"text": "我要退款 O1001"} | form))

    assert "rejected" in await tried()
    allowed = {"permissions": "refunds:write", "context": '{"customer_id": "c-7"}'}
    assert "refunds chosen" in await tried(**allowed)
    assert "a ground: the text is a plain order" in await tried(**allowed)
    assert "“逗你的” is not part of a" in await tried(**allowed, text="我要退款 O1001，逗你的")
    assert "has to be a JSON object" in await tried(context="customer")
    assert "must not be blank" in await tried(text=" ")
    assert await rig.records("events") == []


@embedded_only
@pytest.mark.slow
async def test_only_operators_get_in_and_only_approvers_decide(rig):
    keys = {
        "shop": {"permissions": ["shunter:approve"]},
        "bound": {"permissions": ["shunter:operate"], "context": {"customer_id": "c-1"}},
        "watcher": {"permissions": ["shunter:operate"]},
    }
    async with gateway_on(await rig.serve(desk_app()), keys) as g:
        refund = await run(rig, "refund order O1001", request_id="secret")
        actions = [f"/actions/{a}" for a in ("command", "mark", "drain", "restore", "replay")]
        calls = [("GET", p) for p in (*PAGES, "/request")] + [
            ("POST", p) for p in (*actions, "/try")
        ]
        for name, status in ((None, 401), ("shop", 403), ("bound", 403)):
            for method, path in calls:
                page = await g.http.request(method, path, headers=g.headers(name))
                assert (page.status_code, "Sign in" in page.text) == (status, True), path

        assert (await g.http.post("/sign-in", data={"key": "wrong"})).status_code == 401
        for then, to in (("/request?id=a", "/request?id=a"), ("//localhost:1", "/"), ("/\\x", "/")):
            entered = await g.http.post("/sign-in", data={"key": key_of("watcher"), "then": then})
            assert entered.headers["location"] == to
        page = await g.get("/waiting")
        assert ("secret" in page.text, 'value="approve"' in page.text) == (True, False)
        assert (await settle(g, refund, "approve")).status_code == 403
        for action in ("replay", "mark"):
            assert (await g.http.post(f"/actions/{action}")).status_code == 403
        await g.http.post("/sign-out")
        assert (await g.get("/waiting")).status_code == 401


@embedded_only
async def test_each_wait_of_a_plan_offers_only_its_own_unknown_effect(rig):
    app = quick_app()

    @app.tool(side_effect=True, distinct_by=["order"])
    def pay(order, idempotency_key):
        raise TimeoutError

    @app.agent(tools=["pay"])
    async def refund(task):
        return await task.call("pay", order=task.inputs["item"])

    async with gateway_on(await rig.serve(app)) as g:
        await rig.client.send("both", plan=[{"intent": "refund", "for_each": ["A", "B"]}])
        for step in ("refund.1", "refund.2"):
            await shows(g, "/waiting", f"In the step {step}")
        page = words_of(await g.get("/waiting"))
    assert page.count("Unknown whether pay took place") == 2
    assert "Its key" not in page
