"""What a person is shown before deciding about money, and what follows from each form."""

import asyncio
import re
from contextlib import suppress

import pytest
from playwright.async_api import expect

from shunter import Refused
from shunter.contracts import limits
from shunter.demo import shop
from shunter.router.reassignment import targets
from tests.adapters.desk import Bank, app_with
from tests.adapters.test_llm import clerk
from tests.gateway.console.browser import both_widths, check, sign_in
from tests.gateway.console.desk import CUSTOMER, desk_app, indexed, words_of
from tests.gateway.desk import CARD
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, quick_app, until
from tests.router.judge.scripted import calling, in_order, scripted_model

pytestmark = [pytest.mark.slow, embedded_only]

KEYS = {
    "boss": {"permissions": ["shunter:operate", "shunter:approve"]},
    "oncall": {"permissions": ["shunter:operate"]},
}


async def run(rig, text, **fields):
    return await indexed(rig.ledger, await rig.client.run(text, **fields))


def in_order_on(page, *parts):
    places = [page.find(part) for part in parts]
    assert places == sorted(place for place in places if place >= 0), page


def paying_app(*, then, fails=False):
    """Its agent pays 35 for O1001, and goes on with `then`. A payment that `fails` is unknown."""
    app = quick_app()
    app.field("card", pattern=r"\d{16}", sensitive=True)

    @app.tool(side_effect=True)
    def unpay(order_id, amount, card, idempotency_key):
        return None

    @app.tool(side_effect=True, once_per=["order_id"], undo=None if fails else "unpay")
    def pay(order_id, amount, card, idempotency_key):
        if fails:
            raise TimeoutError
        return {"receipt": "R-1"}

    @app.agent(tools=["pay"])
    async def refunds(task):
        await task.call("pay", order_id="O1001", amount=35, card=CARD)
        return await then(task)

    return app


async def test_a_review_shows_its_payment_first_and_an_ended_request_its_undo(rig, page):
    async def escalate(task):
        return task.escalate("they want more")

    async with gateway_on(await rig.serve(paying_app(then=escalate))) as g:
        await run(rig, "give it back", intent="refunds", request_id="r")
        card = words_of(await g.get("/waiting"))
        paid = "pay took place order_id O1001 amount 35 card ***"
        in_order_on(card, paid, "the sender named the intent", "give it back", "they want", "Deny")
        await page.goto(f"{g.url}/request?id=r")
        await check(page)
        await page.get_by_role("button", name="Deny").click()
        await expect(page.locator("#effects")).to_contain_text("It was taken back with unpay.")
        assert CARD not in card + await page.content()


async def test_an_approval_shows_the_customer_their_words_and_the_agents_reasons(rig, page):
    async with gateway_on(await rig.serve(desk_app())) as g:
        context = {"customer_id": "c-7", "token": "hunter2"}
        fields = CUSTOMER | {"context": context, "requested_by": "rita", "request_id": "r"}
        asked = await rig.client.run(f"where is my parcel, card {CARD}", **fields)
        await indexed(rig.ledger, await rig.client.answer("r", asked.waits[0].wait_id, "O1003"))
        card = words_of(await g.get("/waiting"))
        in_order_on(
            card,
            "where is my parcel, card **************** Shunter: Which order is it? O1003",
            "Who asks customer_id c-7 asked for by rita Its context also has token.",
            "Call pay with order_id O1003 amount 80",
            "refunds took it as refund, since shipping handed it over: the carrier lost it",
            'Found parcel = "lost"',
            "Needs approval for every call",
            'orders(order_id="O1003") and got {"id":"O1003","customer":"c-7","price":80',
        )
        assert "hunter2" not in card
        await page.goto(f"{g.url}/waiting")
        await check(page)


async def test_an_approval_shows_what_its_model_said_and_the_calls_have_a_page(rig, page):
    proposal = calling(("pay", {"order_id": "O1001", "amount": 35}))
    proposal.body["choices"][0]["message"]["content"] = "The parcel is lost, so <b>35</b> is owed."
    with scripted_model(in_order(calling(("orders", {"order_id": "O1001"})), proposal)) as model:
        record = {"model_calls": "masked", "tool_calls": "masked"}
        app = app_with(clerk(model), Bank(approval=True).tools, record=record)
        async with gateway_on(await rig.serve(app)) as g:
            await run(rig, "Refund O1001", intent="work", request_id="r")
            await page.goto(f"{g.url}/request?id=r")
            await expect(page.locator("#why")).to_contain_text("lost, so <b>35</b> is owed.")
            await page.get_by_role("link", name="Recorded calls").click()
            await expect(page.locator("article")).to_have_count(3)
            await expect(page.locator("article").nth(1)).to_contain_text('"price": 35')
            await expect(page.locator("article").last).to_contain_text("Calls pay with")
            await check(page)


@both_widths
async def test_an_effect_that_is_unknown_after_the_end_can_be_settled(rig, page):
    async with gateway_on(await rig.serve(paying_app(then=None, fails=True))) as g:
        await run(rig, "give it back", intent="refunds", request_id="r")
        await indexed(rig.ledger, await rig.client.cancel("r"))
        await page.goto(f"{g.url}/request?id=r")
        await expect(page.locator("#effects")).to_contain_text("Unknown whether pay took place")
        await check(page)
        await page.get_by_label("The side effect").select_option(label="took place")
        await page.get_by_role("button", name="Record this").click()
        await expect(page.locator("#effects .badge")).to_have_text("took place")
        await expect(page.locator("#effects form")).to_have_count(0)
        assert [claim.state for claim in (await rig.entry("r")).claims] == ["done"]


async def test_in_the_demo_a_payment_that_is_said_to_have_taken_place_completes(rig, monkeypatch):
    monkeypatch.setattr(shop, "find_payment", lambda idempotency_key: 1 / 0)
    async with gateway_on(await rig.serve(desk_app())) as g:
        asked = await rig.client.run("refund order O1007", request_id="r", **CUSTOMER)
        [wait] = (await rig.client.approve("r", asked.waits[0].wait_id, by="ann")).waits
        assert wait.reason == "unknown_effect"
        form = {"request_id": "r", "wait_id": wait.wait_id, "command": "reassign"}
        form |= {"target": "refunds refund", "happened": "true"}
        assert (await g.http.post("/actions/command", data=form)).is_redirect
        result = await rig.client.wait("r", final=True, timeout=60)
        assert (result.status, result.answer) == ("completed", "We have refunded £45.")


@pytest.mark.parametrize("caller", [CUSTOMER, {"context": {"customer_id": "c-7"}}, {}])
async def test_reassign_offers_exactly_the_agents_that_then_take_the_request(rig, caller):
    app = desk_app()
    app.agent(name="timid", capabilities=["issue_refund"], max_risk="low")(lambda task: "no")
    app.agent(name="french", capabilities=["tech_support"], languages=["fr"])(lambda task: "non")
    node = await rig.serve(app)

    async def is_taken_by(agent):
        review = await rig.client.run("track O1006", **caller)
        [wait], before = review.waits, len((await rig.entry(review.request_id)).packet.trail)
        with suppress(Refused):
            await rig.client.reassign(review.request_id, wait.wait_id, agent, by="ann")
        hops = (await rig.entry(review.request_id)).packet.trail[before:]
        return [hop.agent for hop in hops[:1]] == [agent]

    agents = ["shipping_backup", "refunds", "refunds_readonly", "timid", "french", "editor"]
    taken = await asyncio.gather(*map(is_taken_by, agents))
    review = await run(rig, "track O1006", **caller)
    offered = targets((await rig.entry(review.request_id)).packet, node.view.ctx("gateway"))
    assert [agent in {target.agent for target in offered} for agent in agents] == taken
    assert taken == [True, caller is CUSTOMER, False, False, False, False]
    async with gateway_on(node) as g:
        page = await g.get("/request", id=review.request_id)
    shown = re.findall(r'<option value="(\S+) (\S+)"', page.text)
    assert shown == [target[:2] for target in offered]


async def test_an_operator_answers_a_question_but_cannot_say_yes_to_a_payment(rig):
    async with gateway_on(await rig.serve(desk_app()), KEYS) as g:

        async def answer(result, text):
            form = {"request_id": result.request_id, "wait_id": result.waits[0].wait_id}
            form |= {"command": "answer", "text": text}
            return await g.http.post("/actions/command", data=form, headers=g.headers("oncall"))

        assert (await answer(await run(rig, "track my order", **CUSTOMER), "O1001")).is_redirect
        doubted = await run(rig, "how do I refund this order? O1002", **CUSTOMER)
        assert doubted.reason == "confirmation_required"
        assert (await answer(doubted, "yes")).status_code == 403
        for name, offered in (("oncall", False), ("boss", True)):
            page = await g.get("/request", name, id=doubted.request_id)
            assert ('value="answer"' in page.text) == offered


async def test_enter_in_a_marks_note_sends_the_fault_that_was_chosen(rig, page):
    async with gateway_on(await rig.serve(desk_app())) as g:
        await run(rig, "where is my parcel O1001", request_id="r")
        await page.goto(f"{g.url}/request?id=r#mark")
        await page.get_by_label("What is wrong there").select_option("tools")
        await page.get_by_label("Note").last.fill("it lacks one")
        await page.keyboard.press("Enter")
        await expect(page.locator("#marks")).to_contain_text("as wrong: the tools of shipping")


async def test_no_form_lets_enter_choose_among_its_buttons(rig, page):
    async with gateway_on(await rig.serve(desk_app())) as g:
        texts = ("refund order O1001", "track O1006", "track my order")
        ids = [(await run(rig, text, **CUSTOMER)).request_id for text in texts]
        for path in ("/waiting", "/try", *(f"/request?id={each}" for each in ids)):
            await page.goto(g.url + path)
            forms = await page.evaluate(
                """[...document.forms].filter((form) => form.querySelector("input:not([type])"))
                .map((form) => [...form.querySelectorAll("button")].map((b) => b.disabled))"""
            )
            assert {len(buttons) < 2 or buttons[0] for buttons in forms} == {True}, path


async def test_a_refused_form_comes_back_with_the_reason_and_what_was_typed(rig, page):
    async with gateway_on(await rig.serve(desk_app()), KEYS) as g:
        review = await run(rig, "track O1006", request_id="r")
        await sign_in(page, f"{g.url}/request?id=r", "boss")
        field, long = page.get_by_label("Or end it yourself"), "退" * (limits.REPLY_CHARACTERS + 1)
        for _ in range(2):  # The page that shows a refusal can be refused again.
            await field.fill(long)
            async with page.expect_navigation(url="**/actions/command"):
                await field.press("Enter")
            await expect(page).to_have_url(f"{g.url}/request?id=r")
            await expect(page.locator("#refusal")).to_contain_text("at most 8000")
            await expect(field).to_have_value(long)
        await check(page)

        await rig.client.deny("r", review.waits[0].wait_id)
        await field.fill("We have sent a new one.")
        await field.press("Enter")
        await expect(page.locator("#refusal")).to_contain_text("Already decided.")
        await expect(page.locator("#refusal pre")).to_have_text("We have sent a new one.")
        await expect(page.locator("#status")).to_have_text("rejected")

        await page.goto(f"{g.url}/try")
        await page.context.clear_cookies()
        await page.get_by_label("Text", exact=True).fill("typed before lunch")
        await page.get_by_role("button", name="Explain").click()
        await expect(page.locator("#refusal pre")).to_have_text("typed before lunch")
        await expect(page.locator("[name=then]")).to_have_value("/try")


async def test_a_long_text_is_tried_or_else_refused_with_a_page(rig):
    async with gateway_on(await rig.serve(desk_app())) as g:
        for characters, status, words in (
            (30_000, 200, 'id="decision"'),
            (100_000, 422, f"{limits.REQUEST_BYTES:,}"),
            (500_000, 413, f"{limits.FORM_BYTES:,} bytes"),
        ):
            page = await g.http.post("/try", data={"text": (text := "退" * characters)})
            assert (page.status_code, words in page.text) == (status, True)
            assert page.headers["content-type"].startswith("text/html")
            assert (text in page.text) == (status != 413)


async def test_a_request_lists_its_timers_and_signals(rig, page):
    app = quick_app()

    @app.agent
    async def bags(task):
        await task.sleep(0.01)
        await task.wait_for("bag_traced", key="T1", timeout="3d")
        return await task.wait_for("bag_delivered", timeout="3d")

    async with gateway_on(await rig.serve(app)) as g:
        await rig.client.signal("bag_traced", "T1")
        await rig.client.send("my bag", intent="bags", request_id="r")

        async def waits_for_the_last():
            return "the signal bag_delivered" in words_of(await g.get("/request", id="r"))

        await until(waits_for_the_last)
        await page.goto(f"{g.url}/request?id=r")
        await expect(page.locator("#pauses tr:has(td)")).to_have_text(
            [
                re.compile("its agent's sleep.*its sleep is over", re.DOTALL),
                re.compile("bag_traced with the key T1.*has come", re.DOTALL),
                re.compile("bag_delivered.*waiting", re.DOTALL),
            ]
        )
        await check(page)
