"""The console in headless Chromium, as someone on call would use it."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from playwright.async_api import expect

from shunter.demo import shop
from tests.gateway.console.browser import check, sign_in
from tests.gateway.console.desk import CUSTOMER, desk_app, indexed
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, until

KEYS = {"night-shift": {"permissions": ["shunter:operate", "shunter:approve"]}}
MARKUP = (
    """</title></textarea>"'><img src=/x onerror="document.title='run'">"""
    "<script>document.title='run'</script>{{ 7*7 }}"
)


def payments():
    return shop._one("SELECT count(*) AS made FROM payments")["made"]


async def test_find_a_failed_request_read_why_then_approve_a_refund_and_see_it_finish(
    rig, page, monkeypatch
):
    monkeypatch.setenv("SHUNTER_JAEGER_URL", "http://localhost:16686/")
    async with gateway_on(await rig.serve(desk_app()), KEYS) as g:
        fine = await rig.client.run("Where is my parcel O1001?")
        refund = await rig.client.run("我要退款 O1002", request_id="r/退款?1", **CUSTOMER)
        # Its carrier hangs, so the agent's second attempt cannot be over in time.
        failed = await rig.client.run("Where is my parcel O1004?", budget={"time": "1500ms"})
        for result in (fine, refund, failed):
            await indexed(rig.ledger, result)
        asked = []
        page.on("request", lambda request: asked.append(request.url))

        await sign_in(page, f"{g.url}/requests", "night-shift")
        await expect(page.locator("tr:has(td)")).to_have_count(3)
        await page.get_by_label("Status").select_option("failed")
        await page.get_by_role("button", name="Search").click()
        await expect(page.locator("tr:has(td)")).to_have_count(1)
        await page.locator("td a").click()
        await expect(page.locator("#text")).to_have_text("Where is my parcel O1004?")
        await expect(page.locator("#why")).to_contain_text("Failed: deadline exceeded")
        await expect(page.get_by_role("link", name="Jaeger")).to_have_attribute(
            "href", f"http://localhost:16686/trace/{failed.trace_id}"
        )
        candidates = page.locator("#hop-2 tr", has_text="shipping_backup")
        await expect(candidates).to_be_hidden()
        await page.locator("#path a").nth(1).click()
        await expect(candidates).to_be_visible()
        await expect(candidates).to_contain_text("eligible")

        await page.get_by_role("link", name="Waiting").click()
        await expect(page.locator("article")).to_contain_text("我要退款 O1002")
        await expect(page.locator("article .call dd")).to_have_text(["O1002", "12"])
        await page.get_by_label("Note").fill("checked")
        await page.keyboard.press("Enter")  # which must not approve
        assert payments() == 0
        await page.get_by_role("button", name="Approve", exact=True).click()
        await page.get_by_role("status").get_by_role("link").click()
        await expect(page.locator("#status")).to_have_text("completed")
        await expect(page.locator("#answer")).to_contain_text("已退款12英镑")
        await expect(page.locator("#path text.note")).to_have_text(
            ["received", "needs a yes", "approved", "answered", "completed"]
        )
        await expect(page.locator("#hop-3 > summary")).to_contain_text("approve by night-shift")
        assert payments() == 1
        assert all(url.startswith(g.url) for url in asked)
        assert page.complaints == []


@embedded_only
async def test_markup_stays_text_and_an_open_page_follows_its_request(rig, page):
    app, release = desk_app(), asyncio.Event()

    @app.agent(examples=["echo this back"])
    async def echo(task):
        if not task.replies:
            return task.ask(task.text)
        await release.wait()
        return task.text

    async with gateway_on(await rig.serve(app)) as g:
        names = dict.fromkeys(("request_id", "tenant", "session_id"), MARKUP)
        asked = await indexed(rig.ledger, await rig.client.run(MARKUP, intent="echo", **names))
        await rig.publish("requests", MARKUP.encode())
        await until(lambda: _has(g, "/dead-letters", "not json"))
        own = f"/request?{urlencode({'id': MARKUP, 'tenant': MARKUP})}"
        searched = f"/requests?{urlencode({'id': MARKUP, 'tenant': MARKUP})}"

        async def is_text():
            assert MARKUP in await page.locator("main").text_content()
            assert await page.locator("main img, main script").count() == 0
            assert (await page.title()).endswith("· Shunter")

        for path in ("/requests", searched, "/waiting", "/dead-letters", own):
            await page.goto(g.url + path)
            await is_text()
            await check(page)
        await page.get_by_label("Reply for the caller").fill(MARKUP)
        await page.get_by_role("button", name="Answer").click()
        await expect(page.locator("#status")).to_have_text("in progress")
        await page.locator("#hop-2 > summary").click()
        release.set()
        await expect(page.locator("#answer")).to_have_text(MARKUP)
        await expect(page.locator("#hop-2")).to_have_attribute("open", "")
        await is_text()
        assert asked.status == "needs_input"

        await page.goto(f"{g.url}/try")
        await page.get_by_label("Text", exact=True).fill(MARKUP)
        await page.get_by_role("button", name="Explain").click()
        await expect(page.locator("#decision")).to_be_visible()
        await is_text()
        assert page.complaints == []


async def _has(gateway, path, words):
    return words in (await gateway.get(path)).text


@asynccontextmanager
async def another_site(body):
    """A page on another port, to which the browser would still send the console's cookie."""

    async def answer(reader, writer):
        await reader.readline()
        writer.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{body}".encode())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@embedded_only
async def test_another_site_cannot_trigger_an_action(rig, page):
    node = await rig.serve(desk_app())
    refund = await indexed(rig.ledger, await rig.client.run("refund order O1002", **CUSTOMER))
    approval = {
        "command": "approve",
        "request_id": refund.request_id,
        "wait_id": refund.waits[0].wait_id,
    }
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in approval.items())
    for keys in (KEYS, None):
        async with gateway_on(node, keys) as g:
            action = f"{g.url}/actions/command"
            body = f"""<form method="post" action="{action}">{inputs}<button>Post</button></form>
                <a href="{action}?{urlencode(approval)}">Link</a>
                <iframe src="{g.url}/waiting"></iframe>"""
            if keys:
                await sign_in(page, g.url, "night-shift")
            async with another_site(body) as site:
                for control, status in (("Post", 403), ("Link", 405)):
                    await page.goto(site)
                    assert await page.frames[1].get_by_text("Approve").count() == 0
                    async with page.expect_response(f"{action}*") as refusal:
                        await page.get_by_text(control).click(no_wait_after=True)
                    assert (await refusal.value).status == status
                    await page.wait_for_url(f"{action}*")
    assert (await rig.entry(refund.request_id)).packet.rulings == []
    assert payments() == 0

    async with gateway_on(node) as g:  # the same fields do pay, from no other site
        assert (await g.http.post("/actions/command", data=approval)).status_code == 303
    await until(payments)
