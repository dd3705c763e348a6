"""The inbox in a browser, as an approver uses it."""

import html
import re

import pytest
from playwright.async_api import expect

from tests.flows.test_approval_rules import RULES, refunds
from tests.gateway.console.browser import both_widths, check, sign_in
from tests.gateway.console.desk import indexed, words_of
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, until

APPROVER = ["shunter:approve", "shunter:operate"]
KEYS = {name: {"permissions": [*APPROVER, "finance"]} for name in ("ann", "bo")}
KEYS["sam"] = {"permissions": [*APPROVER, "supervisor"]}


@pytest.fixture
def rules():
    return RULES


@pytest.fixture
async def g(rig, rules):
    app = refunds(rules)
    async with gateway_on(await rig.serve(app), KEYS, limits={"rate": 1e6}) as gateway:

        async def ask(booking, amount):
            context = {"booking": booking, "amount": amount}
            result = await rig.client.run(
                f"refund {booking}", intent="refunds", context=context, request_id=booking
            )
            return await indexed(rig.ledger, result)

        gateway.paid, gateway.ask = app.paid, ask
        yield gateway


def cards(page):
    return page.locator("article [data-key=o]")


@both_widths
@embedded_only
async def test_an_approver_edits_and_approves_by_keyboard_and_keeps_a_refused_input(g, page):
    for booking, amount in (("B1", 5000), ("B2", 500), ("B3", 600)):
        await g.ask(booking, amount)
    await sign_in(page, f"{g.url}/waiting", "sam")
    large, first = page.locator("article").first, page.locator("article").nth(1)
    await expect(large).to_contain_text("0 of 2 approvals")
    await expect(large).to_contain_text("needs an approver with finance, which sam lacks")
    await expect(large.get_by_role("button", name="Approve")).to_have_count(0)
    await expect(first).to_contain_text("It will be escalated to duty_manager in")
    await expect(first).to_contain_text("when amount is over 200")
    await check(page)

    await page.keyboard.press("f")
    await page.get_by_label("Show").select_option("mine")
    await page.get_by_role("button", name="Apply").press("Enter")
    await expect(cards(page)).to_have_text(["B2", "B3"])
    await page.wait_for_load_state()
    await page.keyboard.type("je3,00 jak")  # In a field, keys are only letters.
    await page.keyboard.press("Enter")  # And this presses no button.
    await page.keyboard.press("Escape")
    await page.keyboard.press("a")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("does not fit the tool's schema")
    await expect(page.get_by_label("Change amount to").first).to_have_value("3,00 jak")
    await expect(page.get_by_label("Change amount to").last).to_have_value("")
    await expect(cards(page)).to_have_text(["B2", "B3"])
    await check(page)
    assert g.paid == []

    await page.get_by_label("Change amount to").first.fill("300")
    await page.get_by_role("button", name="Approve", exact=True).first.click()
    await expect(page.get_by_role("status")).to_contain_text("B2 is now")
    await expect(cards(page)).to_have_text(["B3"])
    await page.wait_for_load_state()
    await page.keyboard.press("d")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status")).to_contain_text("B3 is now rejected")
    assert await until(lambda: g.paid) == [("B2", 300)]


@both_widths
async def test_many_are_approved_as_previewed_and_a_changed_call_is_left_out(rig, g, page):
    asked = {booking: await g.ask(booking, 3000) for booking in ("B1", "B2", "B3")}
    await g.ask("B4", 500)
    await sign_in(page, f"{g.url}/waiting", "ann")
    await page.get_by_role("button", name="Approve selected").click()
    await expect(page.get_by_role("alert")).to_contain_text("Tick from 1 to")
    await page.wait_for_load_state()
    await page.get_by_label("Select all").check()
    await page.keyboard.type("jxA")
    await page.keyboard.press("Enter")
    await expect(page.locator("h1")).to_have_text("Approve 2 of 3?")
    await expect(page.locator("tr", has_text="B4")).to_contain_text("which ann lacks")
    await check(page)

    edit = {"by": "bo", "permissions": ["finance"], "arguments": {"amount": 9000}}
    await rig.client.approve("B3", asked["B3"].waits[0].wait_id, **edit)
    await page.get_by_role("button", name="Approve these 2").click()
    await expect(page.locator("h1")).to_have_text("Approved 1 of 2")
    await expect(page.locator("tr", has_text="B3")).to_contain_text("its call has changed")
    await page.get_by_role("link", name="Back to the inbox").click()
    approvers = {}
    for booking in asked:
        [wait] = (await rig.ledger.result(("default", booking))).waits
        approvers[booking] = [approval.by for approval in wait.approvals]
    assert (approvers, g.paid) == ({"B1": [], "B2": ["ann"], "B3": ["bo"]}, [])
    await expect(page.locator("article", has_text="B2")).to_contain_text("1 of 2 approvals")
    await expect(page.locator("article", has_text="B2")).to_contain_text("ann has already approved")


@embedded_only
@pytest.mark.slow
@pytest.mark.parametrize(
    "rules", [[RULES[0], RULES[1] | {"escalate": {"after": "1ms", "to": "finance"}}]]
)
async def test_a_filter_reaches_past_the_first_page_and_pages_miss_nothing(g, monkeypatch):
    monkeypatch.setattr("shunter.gateway.console.inbox._CARDS", 2)
    for number in range(5):
        await g.ask(f"B{number}", 5000)
    await g.ask("B5", 500)

    async def listed(**query):
        found, page = [], await g.get("/waiting", "ann", **query)
        while True:
            found += re.findall(r'data-key="o"><code>(\w+)', page.text)
            if not (newer := re.search(r'href="([^"]+)">Newer', page.text)):
                return found
            page = await g.http.get(html.unescape(newer[1]), headers=g.headers("ann"))

    assert await until(lambda: listed(only="escalated")) == ["B5"]
    assert sorted(await listed(tool="pay", agent="refunds ")) == [f"B{n}" for n in range(6)]
    assert "Nothing waits that matches" in words_of(await g.get("/waiting", "ann", tool="other"))
