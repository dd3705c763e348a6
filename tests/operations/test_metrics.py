import asyncio
from collections import Counter

import pytest

from shunter.contracts.event import Event
from shunter.contracts.operations import Healthy
from shunter.observability import rates
from tests.gateway.rig import gateway_on
from tests.operations.desk import scrape
from tests.rig import embedded_only, quick_app, until


def desk(**policy):
    app = quick_app(**policy)
    app.field("order_id", pattern=r"O\d{4}")
    app.tool(name="orders")(lambda: "found")

    @app.tool(side_effect=True)
    def pay(idempotency_key):
        raise TimeoutError

    @app.agent(tools=["orders"])
    async def tracks(task):
        await task.call("orders")
        return "on its way"

    @app.agent(tools=["pay"])
    async def pays(task):
        return await task.call("pay")

    app.agent(name="passes", hands_off_to=["tracks"])(lambda task: task.handoff("tracks"))
    app.agent(name="invents", tools=["orders"])(lambda task: "surely")
    app.agent(name="needs", inputs=["order_id"])(lambda task: "here")
    app.agent(name="ping", hands_off_to=["pong"])(lambda task: task.handoff("pong"))
    app.agent(name="pong", hands_off_to=["ping"])(lambda task: task.handoff("ping"))
    return app


async def test_the_metrics_pass_promtool_and_give_the_rates_that_the_events_do(rig, promtool):
    node = await rig.serve(desk(healthy={"loops": {"max": 0.5}}))
    intents = ["tracks", "tracks", "passes", "invents", "needs", "ping", "pays", "no such intent"]
    await asyncio.gather(*(rig.client.run("go", intent=i, tenant="t-4711") for i in intents))
    await rig.publish("requests", b"not JSON")

    async with gateway_on(node) as port:

        async def settled():
            seen = await scrape(port)
            done = seen("results_total") == len(intents) and seen("dead_letters_total") == 1
            return seen if done and seen("consumer_lag") == 0 else None

        seen = await until(settled)

    assert promtool("check", "metrics", stdin=seen.text) == (0, "")
    tallies = Counter()
    for event in {e["id"]: e for e in await rig.records("events")}.values():
        tallies.update(rates.amounts(Event.model_validate(event)))
    scraped = {
        rate.name: (
            seen("rate_part_total", rate=rate.name),
            seen("rate_whole_total", rate=rate.name),
        )
        for rate in rates.RATES
    }
    assert scraped.pop("routing_time") == (pytest.approx(tallies["routing_seconds"]), 8)
    assert scraped == {
        r.name: (tallies[r.part], tallies[r.whole]) for r in rates.RATES if r.name in scraped
    }
    assert scraped == {
        "first_hop": (2, 3),
        "execution": (6, 8),
        "end_to_end": (3, 4),
        "no_evidence": (1, 8),
        "questions": (1, 8),
        "reroutes": (2, 8),
        "loops": (1, 8),
        "compression": (0, 8),
        "cost": (0, 8),
    }
    assert seen("rate_healthy", rate="loops", end="max") == 0.5
    assert seen("rate_healthy", rate="first_hop", end="min") == 0.9
    assert (seen("waiting_requests"), seen("unknown_effects")) == (4, 1)
    assert seen("oldest_waiting_seconds") > 0
    assert (
        seen("run_seconds_count", agent="tracks")
        == seen("queue_seconds_count", agent="tracks")
        == 3
    )
    assert seen("tool_calls_total", tool="pay", outcome="unknown_effect") == 1
    assert seen("agent_workers", agent="tracks") == 1
    assert "no such intent" not in seen.text
    assert "t-4711" not in seen.text


@embedded_only
async def test_each_role_counts_its_own_part_and_only_a_keeper_tells_of_the_whole(rig):
    app = desk()
    counted = {
        "worker": "run_seconds_count",
        "validator": "runs_total",
        "fallback": "fallbacks_total",
        "keeper": "results_total",
        "router": "routes_total",
    }
    nodes = {role: await rig.serve(app, role) for role in counted}
    await rig.client.run("go", intent="invents")
    for role, node in nodes.items():
        async with gateway_on(node, gateway=False) as port:

            async def has_counted(port=port, role=role):
                return seen if (seen := await scrape(port))(counted[role]) else None

            seen = await until(has_counted)
        assert [r for r, name in counted.items() if seen(name)] == [role]
        assert seen("role", role=role) == seen("role") == 1
        assert (seen("consumer_lag") is not None) == (role == "keeper")


@embedded_only
async def test_the_classifiers_routes_are_counted_as_sure_or_unsure(rig):
    app = quick_app()
    app.agent(name="track", examples=["where is my parcel"])(lambda task: "here")
    app.agent(name="refund", examples=["I want my money back"])(lambda task: "paid")
    node = await rig.serve(app)
    await rig.client.run("go", intent="track")
    for text in ("hello", "where is my parcel", "where is my parcel now", "zebra crossing"):
        await rig.client.run(text)
    async with gateway_on(node, gateway=False) as port:

        async def has_counted():
            return seen if (seen := await scrape(port))("results_total") == 5 else None

        seen = await until(has_counted)
    assert [seen("classified_total", outcome=each) for each in ("sure", "unsure")] == [2, 1]


def test_every_rate_has_a_range_in_the_policy():
    assert [rate.name for rate in rates.RATES] == list(Healthy.model_fields)
