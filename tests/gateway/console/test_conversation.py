"""A conversation's page, and a takeover through it."""

from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from tests.files.desk import LINK, PDF, desk
from tests.gateway.console.browser import DESKTOP, PHONE, check, sign_in
from tests.gateway.console.desk import indexed, words_of
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only

pytestmark = pytest.mark.slow

OPERATOR = {"tenant": "acme", "own_tenant_only": True, "permissions": ["shunter:operate"]}
KEYS = {
    "maria": OPERATOR | {"permissions": ["shunter:operate", "shunter:approve"]},
    "omar": OPERATOR,
}
SESSION = {"session_id": "s/对话?1", "tenant": "acme"}
MARKUP = "</textarea><b>lost</b> " + "x" * 300


@pytest.mark.parametrize(
    ("settings", "width"), [("embedded", PHONE), ("kafka", DESKTOP)], indirect=["settings"]
)
async def test_a_person_takes_a_conversation_talks_and_hands_it_to_an_agent(rig, page):
    app, tasks = desk(), []
    app.agent(name="baggage")(lambda task: tasks.append(task) or "It is on its way.")
    async with (
        gateway_on(await rig.serve(app), KEYS) as g,
        gateway_on(await rig.serve(app, "gateway"), KEYS) as replica,
    ):
        await rig.client.run("here is my receipt", attachments=[PDF], **SESSION)
        await rig.client.run("my boarding pass", **SESSION)
        await indexed(rig.ledger, await rig.client.run("I want a human", **SESSION))

        await sign_in(page, f"{g.url}/waiting", "maria")
        await page.get_by_role("link", name="Open the conversation").click()
        await expect(page.locator("#holder")).to_have_text("wants a person")
        await expect(page.locator(".message.caller p")).to_have_text(
            ["here is my receipt", "my boarding pass", "I want a human"]
        )
        await expect(page.locator("#files a")).to_contain_text(["receipt.pdf", "pass.pdf"])
        path = await page.locator("#files a").first.get_attribute("href")
        assert (await page.request.get(g.url + path)).headers["content-type"] == "application/pdf"
        await page.get_by_role("button", name="Take over").click()
        await expect(page.locator("#holder")).to_have_text("held by maria")

        await page.goto(page.url.replace(g.url, replica.url))
        draft = page.get_by_label("Write to the caller")
        await draft.fill("长" * 8001)
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator("#refusal")).to_be_visible()
        await rig.client.run("hello?", **SESSION)  # The page is still live, and keeps the draft.
        await expect(page.locator(".message.caller p").last).to_have_text("hello?")
        await expect(draft).to_have_value("长" * 8001)
        await draft.fill("Hello,\nI'm looking")
        await rig.client.run(MARKUP, **SESSION)
        await expect(page.locator(".message.caller p").last).to_have_text(MARKUP)
        await expect(draft).to_be_focused()
        await page.keyboard.type(" into it.")
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator(".message.person")).to_contain_text("looking into it.")
        await expect(draft).to_have_value("")
        await check(page)

        await page.get_by_label("A note for the agents").fill("fee waived")
        await page.get_by_label("Who goes on").select_option("baggage")
        await page.get_by_role("button", name="Release").click()
        await expect(page.locator("#holder")).to_have_text("with the agents")
        await expect(page.locator(".message").last).to_contain_text("It is on its way.")
    last = tasks[0].history[-1]
    assert (last.by, last.answer) == ("maria", "Hello,\nI'm looking into it.")
    assert tasks[0].reason == "fee waived"


@embedded_only
async def test_a_refusal_keeps_what_was_typed_and_a_form_sent_twice_says_it_once(rig):
    async with gateway_on(await rig.serve(desk()), KEYS) as g:

        def send(name, command, **fields):
            form = SESSION | {"command": command} | fields
            source = {"referer": f"{g.url}/conversation?{urlencode({'id': SESSION['session_id']})}"}
            return g.http.post("/actions/session", data=form, headers=g.headers(name) | source)

        async def shown(name):
            return await g.get("/conversation", name, id=SESSION["session_id"])

        first = await rig.client.run("here is my receipt", attachments=[LINK], **SESSION)
        await indexed(rig.ledger, first)
        assert "/conversation?id=" in (await g.get("/request", "omar", id=first.request_id)).text
        page = await shown("omar")
        assert "far.pdf (application/pdf, by URL)" in words_of(page)
        assert "files.example" not in page.text

        await send("omar", "take")
        for _ in range(2):
            assert (await send("omar", "say", text="One moment", command_id="c")).status_code == 303
        assert words_of(await shown("omar")).count("One moment") == 1
        assert "Who goes on" not in words_of(await shown("omar"))
        for status, command, fields in (
            (422, "say", {"text": "长" * 8001}),
            (403, "release", {"note": "fee waived", "to": "passes"}),
        ):
            refused = await send("omar", command, **fields)
            assert refused.status_code == status
            assert f">{next(iter(fields.values()))}</textarea>" in refused.text

        assert "omar holds the session" in words_of(await send("maria", "take"))
        assert "Take it from omar" in words_of(await shown("maria"))
        await send("maria", "take", force="true")
        late = await send("omar", "say", text="Still there?")
        assert (late.status_code, "What you typed Still there?" in words_of(late)) == (
            409,
            True,
        )

        await send("maria", "release")
        await rig.client.run("here is my receipt", session_id="s-2", tenant="acme")
        asking = await g.get("/conversation", "maria", id="s-2")
        assert "Open question: Please send me the receipt." in words_of(asking)
        for wanted, status in (("none", 404), ("", 422), ("\0", 422), ("x" * 999, 422)):
            assert (await g.get("/conversation", "maria", id=wanted)).status_code == status
