"""A clause that asks for something which is not served is never dropped without a word."""

import pytest

from shunter import Shunter
from shunter.testing import Harness
from tests.classifier.wording import SHOP
from tests.rig import quick_app

pytestmark = pytest.mark.slow  # Each test runs every service.

FLIGHT = "book me a flight to oslo"
TWO = "Where is my parcel? Also, book me a flight to Oslo"


def shop(app, **agents):
    for name, examples in SHOP.items():
        run = agents.get(name, lambda task: f"Did {task.intent}.")
        app.agent(name=name, examples=examples, hands_off_to=[*SHOP.keys() - {name}])(run)
    return app


async def test_the_answer_quotes_the_clause_that_no_intent_fits(rig):
    await rig.serve(shop(quick_app()))
    result = await rig.client.run(TWO)
    assert (result.status, result.unclear) == ("completed", [FLIGHT])
    assert result.answer == (
        f"Did track.\n\nI wasn't sure what you need here: “{FLIGHT}”. "
        "If that is still open, please ask for it by itself."
    )
    routed = next(e for e in await rig.client.trace(result.request_id) if e.type == "routed")
    assert routed.data["unclear"] == 1
    assert "part of the text unclear" in routed.summary
    assert "unclear" not in (await rig.client.run("Where is my parcel?")).model_dump()


def test_it_is_told_after_a_plan_and_in_the_callers_language():
    with Harness(shop(Shunter(encoder="none"))) as desk:
        planned = desk.run(f"Reset my password, send me an invoice and {FLIGHT}")
        chinese = desk.run("我的快递到哪了？另外告诉我北京天气")
    assert ([step.id for step in planned.steps], planned.unclear) == (
        ["login", "invoice"],
        [FLIGHT],
    )
    assert "不太确定您的需求：“告诉我北京天气”" in chinese.answer


@pytest.mark.parametrize("in_the_session", [True, False])
def test_it_outlasts_a_question_and_a_handoff(in_the_session):
    def track(task):
        return task.handoff("login", reason="yours") if task.replies else task.ask("Which one?")

    with Harness(shop(Shunter(encoder="none"), track=track)) as desk:
        asked = desk.run(TWO, session_id="s")
        result = desk.run("the blue", session_id="s") if in_the_session else desk.answer(asked, "a")
    assert (result.intent, result.unclear) == ("login", [FLIGHT])


def test_a_menu_serves_one_request_and_the_caller_is_told_of_the_other():
    with Harness(shop(Shunter(encoder="none", confidence=1))) as desk:
        asked = desk.run("Reset my password and send me an invoice")
        result = desk.answer(asked, "1")
    other = {"login": "send me an invoice", "invoice": "reset my password"}[result.intent]
    assert (asked.reason, result.unclear) == ("unsure_intent", [other])


def test_an_answer_that_is_only_json_stays_json():
    with Harness(shop(Shunter(encoder="none"), track=lambda task: {"days": 2})) as desk:
        result = desk.run(TWO)
    assert (result.answer, result.unclear) == ('{"days":2}', [FLIGHT])


def test_a_sensitive_value_is_not_quoted():
    app = shop(Shunter(encoder="none"))
    app.field("card", pattern=r"\d{16}", sensitive=True)
    with Harness(app) as desk:
        result = desk.run("Where is my parcel? Also, freeze the card 4111111111111111")
    assert result.unclear
    assert "4111" not in result.model_dump_json()
