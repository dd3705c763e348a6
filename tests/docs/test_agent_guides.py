"""These tests run the examples in the guides to building agents, and in the pages on routing.

A program that shows what it prints in its comments needs no test here: test_docs.py runs it.
"""

import asyncio
import json
import re
import subprocess

import pytest
import yaml

from shunter import Shunter
from shunter.contracts.catalog import Catalog
from shunter.contracts.turn import Turn
from shunter.testing import Harness
from tests.adapters.a2a.remote import RemoteAgent
from tests.adapters.models.providers import KEY, Anthropic
from tests.adapters.test_http_agents import NODE
from tests.docs.examples import follow, section
from tests.docs.terminal import Terminal
from tests.infrastructure.process import free_ports
from tests.router.judge.scripted import Raw, answer, calling, in_order, scripted_model


def block(text, language):
    """Return the text's first code block in this language."""
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def test_an_agent_calls_an_http_tool(tmp_path):
    with scripted_model(lambda _: Raw({"status": "on its way"})) as shop:
        follow(section("how-to/add-tools.md"), tmp_path, {"https://shop.example": shop.url})
    assert shop.lines == ["GET /v1/orders/O1001"]


def test_a_receipt_goes_in_and_a_voucher_comes_out(tmp_path):
    follow(section("how-to/send-and-return-files.md"), tmp_path)


def test_a_denial_undoes_a_charge(tmp_path):
    follow(section("how-to/undo-side-effects.md"), tmp_path)


def test_an_agent_in_javascript_calls_a_tool_and_answers(tmp_path):
    page = section("how-to/write-an-http-agent.md").replace("8091", str(free_ports(1)[0]))
    argv = [NODE, "--input-type=module", "--eval", block(page, "js")]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as agent:
        try:
            assert agent.stdout.readline() == "listening\n"
            follow(page, tmp_path)
        finally:
            agent.kill()


def test_the_turn_that_the_guide_shows_has_every_field():
    shown = json.loads(block(section("how-to/write-an-http-agent.md", "The turn"), "json"))
    assert Turn.model_validate(shown).model_dump(mode="json", by_alias=True) == shown


def tracking_model():
    """Return a model server that looks up the order and then says where it is."""
    look_up = calling(("orders", {"order_id": "O1001"}))
    return scripted_model(in_order(look_up, "Your parcel is on its way."))


def test_a_model_calls_a_tool_and_answers(tmp_path):
    with tracking_model() as model:
        address = {"https://api.openai.com/v1": model.url}
        follow(section("how-to/use-a-model.md"), tmp_path, address, OPENAI_API_KEY="a-test-key")
    assert "on its way" in model.requests[-1]["messages"][-1]["content"]


def test_a_model_at_another_provider_answers(tmp_path):
    with Anthropic(lambda _: "Hello! How can I help?").serving() as provider:
        address = {"https://api.anthropic.com": provider.server.url.removesuffix("/v1")}
        follow(section("how-to/connect-a-provider.md"), tmp_path, address, ANTHROPIC_API_KEY=KEY)
    assert provider.refused == []


def test_an_agent_on_a_framework_calls_its_tool_through_shunter(monkeypatch):
    code = {}
    exec(block(section("how-to/use-a-model.md", "Agents from other frameworks"), "python"), code)
    app = Shunter(encoder="none")
    app.tool(name="orders")(lambda order_id: {"status": "on its way"})
    app.agent(tools=["orders"])(code["shipping"])
    with tracking_model() as model, Harness(app) as desk:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a-test-key")
        result = desk.run("where is my parcel O1001", intent="shipping")
    assert (result.status, [item.tool for item in result.evidence]) == ("completed", ["orders"])


def test_the_judge_decides_a_text_that_the_classifier_is_unsure_of(tmp_path):
    with scripted_model(lambda body: answer(body, "where is my parcel", 0.9)) as judge:
        # The longer timeout is for a busy machine.
        own = {"http://localhost:8080/v1": judge.url, "timeout: 2s": "timeout: 60s"}
        follow(section("how-to/add-a-judge.md"), tmp_path, own, JUDGE_KEY="a-test-key")
    assert [headers["authorization"] for headers in judge.headers] == ["Bearer a-test-key"]


def test_a_catalog_is_scored_and_then_compared_with_the_saved_run(tmp_path):
    follow(section("how-to/evaluate-routing.md"), tmp_path)
    assert "the courier never turned up" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_unlabelled_traffic_shows_a_missing_intent_and_a_text_to_label(tmp_path):
    follow(section("how-to/improve-routing.md"), tmp_path)
    follow(section("how-to/improve-routing.md", "Label the texts that teach most"), tmp_path)
    assert "gift voucher" in (tmp_path / "labels.jsonl").read_text(encoding="utf-8")


def test_urgent_work_and_another_tenant_overtake_a_backlog(tmp_path):
    follow(section("how-to/share-a-busy-agent.md"), tmp_path)


def test_a_tenant_is_held_to_its_budget(tmp_path):
    follow(section("how-to/limit-tools-and-tenants.md"), tmp_path)


def test_a_retry_does_not_charge_again(tmp_path):
    follow(section("how-to/retry-in-bulk.md"), tmp_path)


def test_calls_and_answers_are_scored(tmp_path):
    follow(section("how-to/score-answers.md"), tmp_path)


async def test_shunter_calls_a_remote_agent_and_is_called_as_one(tmp_path):
    async def forecast(job):
        await job.begin()
        await job.answer("Rain until noon.")

    def read_the_guide(address):
        with Terminal(tmp_path) as terminal:
            terminal.follow("how-to/connect-over-a2a.md", "Shunter as an agent", replace=address)

    async with RemoteAgent(forecast, skills=["forecast"]).serving() as agent:
        await asyncio.to_thread(read_the_guide, {"https://weather.example.com": agent.url})
    assert len(agent.messages) == 2
    assert "forecast" in (tmp_path / "imported.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["routing", "classifier"])
def test_a_route_is_explained_as_the_page_shows(page, tmp_path):
    follow(section(f"explanation/{page}.md"), tmp_path)


@pytest.mark.parametrize(
    ("guide", "heading"),
    [("add-tools", "HTTP"), ("add-tools", "MCP"), ("add-a-judge", "Embeddings")],
)
def test_a_fragment_of_a_catalog_is_valid(guide, heading):
    fragment = yaml.safe_load(block(section(f"how-to/{guide}.md", heading), "yaml"))
    Catalog.model_validate({"intents": {"any": {"examples": ["anything"]}}} | fragment)
