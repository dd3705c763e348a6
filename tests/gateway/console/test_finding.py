"""Finding out what happened: the search, the causes of a red rate, and what a page leaves out."""

import asyncio
import html
import re

import pytest

from shunter.cli.views import Screen
from shunter.contracts.request import Request
from shunter.core.screening import Screening
from shunter.gateway.console import pages, request_search
from shunter.ledger.index.store import Index
from shunter.operations.route_preview import preview
from shunter.router.classifier_setup import fit
from tests.gateway.console.desk import CUSTOMER, TWENTY_STEPS, desk_app, indexed, words_of
from tests.gateway.rig import gateway_on
from tests.ledger.test_index import NOW, add, story
from tests.rig import embedded_only, quick_app, until

pytestmark = pytest.mark.slow  # Each test serves the whole console on loopback.

TWO_INTENTS = "I want my money back. My package hasn't arrived, it is O1001."


def listed(page):
    return sorted(re.findall(r'<a href="/request\?id=([^&]+)', page.text))


def link_to(words, page):
    return html.unescape(re.search(f'<a [^>]*href="([^"]+)">{words}', page.text)[1])


async def run(rig, text, request_id, **fields):
    return await indexed(rig.ledger, await rig.client.run(text, request_id=request_id, **fields))


@embedded_only
async def test_a_red_rate_names_the_agent_behind_a_backup_and_leads_to_its_requests(rig):
    app = quick_app(retries=0)
    app.intent("track", examples=["where is it"])

    @app.agent(capabilities=["track"], quality=0.95)
    async def shipping(task):
        if task.text == "lost":
            raise RuntimeError("the carrier is down")
        return "found"

    @app.agent(capabilities=["track"], quality=0.1)
    async def shipping_backup(task):
        return "found"

    @app.agent(permissions=["refunds:write"])
    async def refund(task):
        return "paid"

    async with gateway_on(await rig.serve(app)) as g:
        await run(rig, "here", "fine", intent="track")
        await run(rig, "lost", "rescued", intent="track")
        await run(rig, "lost", "elsewhere", intent="track", tenant="acme")
        path = link_to("shipping failed in 1 of 2 runs", await g.get("/", tenant="default"))
        found = await g.http.get(path)
        assert listed(found) == ["rescued"]
        assert "shipping (failed) → shipping_backup" in words_of(found)
        found = await g.http.get(link_to("2 failed", await g.get("/agents")))
        assert listed(found) == ["elsewhere", "rescued"]
        assert "Completed, after a failure Hop 2" in words_of(await g.get("/request", id="rescued"))

        steps = [{"intent": "track"}, {"intent": "refund", "optional": True}]
        await run(rig, "O1001", "partly", plan=steps)
        found = await g.get("/requests", status="degraded")
        assert (listed(found), "partly degraded" in words_of(found)) == (["partly"], True)


@embedded_only
async def test_an_alerts_link_finds_the_requests_that_an_agent_has_stranded(rig):
    app = quick_app(retries=0, circuit={"failures": 1, "patience": "1ms", "cooldown": "2s"})

    @app.agent
    async def refunds(task):
        raise RuntimeError("the database is gone")

    ids = []

    async def is_kept_from_the_agent():
        ids.append(f"r{len(ids):02}")
        return (await run(rig, "pay", ids[-1], intent="refunds")).path == []

    async with gateway_on(await rig.serve(app)) as g:
        await until(is_kept_from_the_agent)  # Its circuit has opened.
        await asyncio.gather(*(is_kept_from_the_agent() for _ in range(20 - len(ids))))
        for query in ({"failed": "refunds"}, {"agent": "refunds", "status": "failed"}):
            assert listed(await g.get("/requests", **query)) == ids, query


@embedded_only
async def test_a_filter_takes_what_the_list_prints_and_an_id_finds_all_that_have_it(
    rig, monkeypatch
):
    async with gateway_on(await rig.serve(desk_app())) as g:
        await run(rig, "track O1001", "x", tenant="acme")
        await run(rig, "refund order O1001", "turn", session_id="x")
        for query in (
            {"reason": "permission denied"},
            {"reason": " Permission_denied "},
            {"status": "Rejected "},
            {"intent": "Refund "},
            {"tenant": "default "},
        ):
            assert listed(await g.get("/requests", **query)) == ["turn"], query
        assert listed(await g.get("/retry", status="rejected", reason="Permission denied ")) == [
            "turn"
        ]
        assert listed(await g.get("/requests", agent="Shipping ")) == ["x"]
        assert "did you mean failed?" in words_of(await g.get("/requests", status="faild"))

        assert listed(await g.get("/requests", id=" x ")) == ["turn", "x"]
        assert listed(await g.get("/requests", id="x", tenant="default")) == ["turn"]
        monkeypatch.setattr("shunter.gateway.console.pages._ROWS", 1)
        assert listed(await g.get("/requests", id="x")) == ["turn", "x"]


@embedded_only
async def test_all_of_a_long_answer_can_be_read(rig):
    app, answer = quick_app(), "All work and no play. " * 18_200 + "The end."

    @app.agent
    async def writer(task):
        return answer

    async with gateway_on(await rig.serve(app)) as g:
        await run(rig, "write", "r", intent="writer")
        page = await g.get("/request", id="r")
        assert "The end." not in page.text
        assert answer in (await g.http.get(link_to("Show all of it", page))).text


@embedded_only
async def test_a_step_that_another_steps_failure_stopped_is_called_cancelled(rig, capsys):
    app, begun = quick_app(retries=0), asyncio.Event()

    @app.agent
    async def slow(task):
        begun.set()
        await asyncio.Event().wait()

    @app.agent
    async def broken(task):
        await begun.wait()
        raise RuntimeError("no")

    async def has_reported():
        page = words_of(await g.get("/request", id="r"))
        return "slow was cancelled" in page and page

    async with gateway_on(await rig.serve(app)) as g:
        await run(rig, "both", "r", plan=[{"intent": "slow"}, {"intent": "broken"}])
        page = await until(has_reported)
    assert "slow slow cancelled it was stopped" in page
    Screen().events(await rig.client.trace("r"))
    trace = capsys.readouterr().out
    assert "slow was cancelled" in trace
    assert not re.search("lease.lost|slow failed|cancelled: cancelled", page + trace)


@embedded_only
async def test_try_shows_the_steps_as_they_then_run(rig):
    async with gateway_on(await rig.serve(desk_app())) as g:
        refused = words_of(await g.http.post("/try", data={"text": TWO_INTENTS}))
        allowed = {"permissions": "refunds:write", "context": '{"customer_id": "c-7"}'}
        page = words_of(await g.http.post("/try", data={"text": TWO_INTENTS} | allowed))
        await run(rig, TWO_INTENTS, "r", **CUSTOMER)
    routed = [e for e in await rig.client.trace("r") if e.type == "routed" and "agent" in e.data]
    firsts = [event for event in routed if event.data["step"] == "first"]
    real = [(event.branch.removeprefix("main/"), event.data["agent"]) for event in firsts]
    assert real == [("track_parcel", "shipping"), ("refund", "refunds")]
    assert re.findall(r"(\w+) goes to (\w+)", page) == real
    assert "a plan for track_parcel, refund" in page
    assert "0.00" not in page
    assert re.search("goes to shipping .* refund rejected permission denied .*:write", refused)


def steps_of(text, app=None, **fields):
    detector, _ = fit((app or desk_app())._project().catalog, or_ngrams=True)
    return preview(Request(text=text, **fields), detector, Screening(text))["steps"]


def test_a_preview_says_what_only_a_run_can_settle():
    steps = steps_of("report", intent="returns_report")
    assert [(step["id"], step["agent"], step["after"], step["notes"]) for step in steps] == [
        ("top", "analyst", [], []),
        ("ideas", "advisor", ["top"], ["once for each of top.categories"]),
        ("summary", "editor", ["top", "ideas"], []),
    ]


def test_a_preview_follows_nested_plans_and_puts_a_step_after_all_that_it_needs():
    steps = steps_of("O1001", plan=[{"id": "check", "intent": "check_order"}])
    assert [(step["id"], step["agent"]) for step in steps] == [
        ("check", None),
        ("check/order", "clerk"),
        ("check/track", "shipping"),
        ("check/remind", "reminder"),
    ]
    seen = set()
    for step in steps_of("check them", plan=TWENTY_STEPS[::-1]):
        assert seen.issuperset(step["after"])
        seen.add(step["id"])
    assert len(seen) == 20


def test_a_preview_refuses_a_step_past_the_limit():
    app = desk_app(plans={"steps": 3})
    steps = steps_of("O1001", app, plan=[{"id": "check", "intent": "check_order"}])
    assert [step["reason"] for step in steps] == [None, None, None, "too_many_steps"]


@embedded_only
async def test_a_search_with_few_matches_stops_and_leads_on_to_all_the_rest(rig, monkeypatch):
    monkeypatch.setattr(request_search, "_REACHES", (2, 5))
    monkeypatch.setattr(pages, "_ROWS", 2)
    app = quick_app()
    app.agent(name="echo")(lambda task: task.text)
    node, rare = await rig.serve(app), [0, 1, 2, 9, 17, 18, 19]
    start = (node.view.clock() - NOW).total_seconds() // 60 - 20
    for n in range(20):
        agent = "rare" if n in rare else "usual"
        events = story(f"r-{n}", agent=agent, minute=start + n // 2 + n / 100)
        await add(Index(rig.ledger), events)

    async with gateway_on(node) as g:
        found, stops, path = [], 0, "/requests?agent=rare"
        while path:
            page = await g.http.get(path)
            found += listed(page)
            stops += "This search went back to" in page.text
            onward = [words for words in ("Older", "Search the requests") if words in page.text]
            path = onward and link_to(onward[0], page)
        assert sorted(found) == sorted(f"r-{n}" for n in rare)
        assert stops == 3
        assert listed(await g.get("/requests", agent="rare", id="r-0")) == ["r-0"]
