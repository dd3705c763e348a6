"""Every page fits, and passes axe-core, with awkward content and on either of two replicas."""

import asyncio
from itertools import cycle
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from shunter.gateway.console.rendering import ForOperators
from tests.gateway.console.browser import both_widths, check, sign_in
from tests.gateway.console.desk import CUSTOMER, desk_app, indexed
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, kafka_only, quick_app, until

KEYS = {"night-shift": {"permissions": ["shunter:operate", "shunter:approve"]}}
LONG = "customer-service-europe-west-ticket-2026"
PARALLEL = [
    {"id": f"look_for_the_parcel_in_depot_{n}_of_the_northern_region", "intent": "track_parcel"}
    for n in range(1, 21)
]


def full_desk():
    app = desk_app(record={"tool_calls": "masked"})

    @app.agent
    async def writer(task):
        return "All work and no play. " * 18_200 + "The end."

    @app.agent
    async def bags(task):
        return await task.wait_for("bag_traced", key=LONG * 2, timeout="3d")

    return app


async def fill(rig):
    for request_id, text, fields in (
        ("rescued", "订单发货了吗？O1005", {"session_id": LONG * 3}),
        ("paid", "refund order O1001", {}),
        ("parallel", "Find O1001", {"plan": PARALLEL}),
        (f"{LONG}-1-{LONG}", "refund order O1002", {"tenant": LONG * 2}),
        (f"{LONG}-2-{LONG}", "track O1006", {}),
        ("W" * 120, "W" * 500, {}),
        ("refused", "refund order O1001", {"permissions": []}),
        ("long", "Write a novel", {"intent": "writer"}),
        ("pending", "Find my bag", {"intent": "bags"}),
    ):
        result = await rig.client.run(text, request_id=request_id, **CUSTOMER | fields)
        if request_id == "paid":
            result = await rig.client.approve("paid", result.waits[0].wait_id, by="ann")
        await indexed(rig.ledger, result)
    await rig.publish("requests", b"x" * 500)


@kafka_only
@pytest.mark.timeout(900)
async def test_every_page_fits_and_is_accessible_on_two_replicas(rig, page):
    app, checked = full_desk(), set()

    async def look(shows="h1"):
        await expect(page.locator(shows).first).to_be_visible()
        await check(page)
        checked.add(urlsplit(page.url).path)

    async with (
        gateway_on(await rig.serve(app), KEYS, limits={"rate": 1e6}) as one,
        gateway_on(await rig.serve(app, "gateway"), KEYS, limits={"rate": 1e6}) as other,
    ):
        await fill(rig)
        for replica in (one, other):
            await until(lambda g=replica: _has(g, "/dead-letters", "not json"))
        replicas = cycle((other, one))

        async def visit(path, shows="h1"):
            await page.goto(next(replicas).url + path)
            await look(shows)

        await visit("/", "[type=password]")
        await sign_in(page, one.url, "night-shift")  # A cookie is not bound to a port.
        for path, shows in {
            "/requests": "td",
            "/agents": "td",
            "/queues": "h1",
            "/tenants": "td",
            "/retry?status=rejected": "td",
            "/dead-letters": "td",
            f"/conversation?id={LONG * 3}": ".message",
            "/calls?id=paid": "article:last-of-type:has-text('not made again')",
            "/request?id=paid": "#effects",
            "/request?id=pending": "#pauses",
            "/request?id=parallel": "#hop-20",
            f"/request?id={LONG}-1-{LONG}&tenant={LONG * 2}": "#why",
            "/request?id=unknown": ".empty",
        }.items():
            await visit(path, shows)

        await visit("/", ".causes")
        await page.get_by_role("link", name="shipping failed in").first.click()
        await page.get_by_role("link", name="rescued").click()
        await look("#troubles")

        await visit("/waiting", "article")
        await page.get_by_role("button", name="Deny selected").click()
        await look("#refusal")
        await page.get_by_label("Select all").check()
        await page.get_by_role("button", name="Approve selected").click()
        await look("[name=confirmed] ~ button")

        await visit("/request?id=long", "#rest")
        await page.get_by_role("link", name="Show all of it").click()
        await expect(page.locator("#rest")).to_contain_text("All 400,408 characters")

        await page.goto(f"{other.url}/try")
        text = "I want my money back. My package hasn't arrived, it is O1001."
        await page.get_by_label("Text", exact=True).fill(text)
        await page.get_by_role("button", name="Explain").click()
        await look("#steps")
    assert checked >= ForOperators.pages  # A new page has to be added to this test.


async def _has(gateway, path, words, **query):
    return words in (await gateway.get(path, "night-shift", **query)).text


@both_widths
@embedded_only
async def test_twenty_parallel_steps_can_be_told_apart_and_opened(rig, page):
    app = quick_app()

    @app.agent
    async def track_parcel(task):
        return "found"

    async with gateway_on(await rig.serve(app)) as g:
        await indexed(rig.ledger, await rig.client.run("find it", request_id="r", plan=PARALLEL))
        await page.goto(f"{g.url}/request?id=r")
        steps = page.locator("#path text:first-child, #stages strong").filter(visible=True)
        steps = steps.filter(has_text="look_")
        assert len({*await steps.all_text_contents()}) == 20
        await steps.filter(has_text="_17_").click()
        await expect(page.locator(".hop[open] > summary")).to_contain_text(PARALLEL[16]["id"])


@both_widths
@embedded_only
async def test_a_running_request_moves_on_and_leaves_the_reader_where_they_were(rig, page):
    app, go_on, finish = quick_app(), asyncio.Event(), asyncio.Event()

    @app.agent(hands_off_to=["second"], timeout="5m")
    async def first(task):
        await go_on.wait()
        return task.handoff("second")

    @app.agent(timeout="5m")
    async def second(task):
        await finish.wait()
        return "done"

    async with gateway_on(await rig.serve(app)) as g:
        await rig.client.send("a line\n" * 60, request_id="r", intent="first")
        await until(lambda: _has(g, "/request", 'id="hop-2"', id="r"))
        await page.set_viewport_size(page.viewport_size | {"height": 400})
        await page.goto(f"{g.url}/request?id=r")
        await page.locator("#hop-2 > summary").click()
        await page.locator("#mark > summary").click()
        note = page.locator("#mark").get_by_label("Note").first
        await note.fill("half a thought")
        await page.locator("#text").evaluate("box => box.scrollTop = 100")
        await note.evaluate("field => field.setSelectionRange(2, 6)")
        place = (await note.bounding_box())["y"]

        go_on.set()
        await expect(page.locator("#hop-3 > summary")).to_contain_text("second")
        await expect(note).to_be_focused()
        await expect(note).to_have_value("half a thought")
        assert await note.evaluate("field => [field.selectionStart, field.selectionEnd]") == [2, 6]
        assert abs((await note.bounding_box())["y"] - place) < 5
        assert await page.locator("#text").evaluate("box => box.scrollTop") == 100

        await note.blur()
        await page.locator("h1").select_text()
        await page.locator("#hop-2").evaluate("hop => hop.scrollIntoView()")
        place = (await page.locator("#hop-2").bounding_box())["y"]
        finish.set()
        await expect(page.locator("#answer")).to_have_text("done")
        assert abs((await page.locator("#hop-2").bounding_box())["y"] - place) < 5
        assert await page.evaluate("getSelection().toString()") == "r"
        await expect(page.locator("#hop-2")).to_have_attribute("open", "")
        await expect(note).to_have_value("half a thought")
        assert page.complaints == []
