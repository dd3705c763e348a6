import asyncio

import pytest

from shunter.monitoring import monitor
from shunter.roles import Roles
from shunter.running import running
from shunter.settings import Settings
from tests.gateway.rig import gateway_on
from tests.monitoring.desk import scrape, wedging
from tests.rig import embedded_only, kafka_only, quick_app, until


@pytest.fixture(autouse=True)
def _sooner(monkeypatch):
    monkeypatch.setattr(monitor, "_STALL_LEASES", 1)


async def answers(port, path, code):
    """Wait for a probe to give that code, and return its problems."""

    async def gives():
        return answer if (answer := await port.get(path)).status_code == code else None

    return (await until(gives)).json()["problems"]


async def test_liveness_fails_for_a_worker_whose_slots_hang_and_not_for_one_that_is_busy(rig):
    with wedging(lease="2s") as (app, freed):
        finish = asyncio.Event()

        @app.agent(concurrency=1, timeout="5m")
        async def slow(task):
            await finish.wait()
            return "done"

        node = await rig.serve(app)
        for _ in range(2):
            await rig.client.send("go", intent="slow")
        await until(lambda: node.loops["tasks.slow"].batches)
        async with gateway_on(node) as port:
            # The busy one has had a queue for longer, so it would be named first if at all.
            await rig.client.send("go", intent="refunds")
            [problem] = await answers(port, "/healthz", 503)
            assert "tasks.refunds" in problem
            assert (await scrape(port))("consumer_stalled") == 1
            await answers(port, "/readyz", 200)
            freed.set()
            await answers(port, "/healthz", 200)
        finish.set()


@kafka_only
async def test_liveness_fails_for_a_consumer_that_polls_and_is_given_nothing(rig):
    app = quick_app(lease="2s")
    app.agent(name="echo")(lambda task: "echo")
    node = await rig.serve(app)
    await rig.client.run("go", intent="echo")
    consumer = node.loops["reports"].subscription._consumer
    consumer.pause(*consumer.assignment())
    await rig.client.send("go", intent="echo")
    async with gateway_on(node) as port:
        [problem] = await answers(port, "/healthz", 503)
    assert "reports" in problem


@embedded_only
async def test_liveness_fails_for_a_batch_that_never_ends_and_readiness_on_the_way_out(rig):
    app = quick_app(lease="2s")
    app.agent(name="echo")(lambda task: "echo")
    node, release = await rig.serve(app), asyncio.Event()
    service = node.loops["reports"].service
    decide = service.decide

    async def hang(batch):
        await release.wait()
        return await decide(batch)

    service.decide = hang
    await rig.client.send("go", intent="echo")
    async with gateway_on(node) as port:
        assert "reports" in (await answers(port, "/healthz", 503))[0]
        release.set()
        await node.drain()
        assert await answers(port, "/readyz", 503) == ["the process is stopping"]


async def test_an_outage_fails_readiness_and_not_liveness(own_kafka, own_postgres, monkeypatch):
    monkeypatch.setattr(monitor, "_AWAY_SECONDS", 2)
    app = quick_app(lease="3s")
    app.agent(name="echo")(lambda task: "echo")
    settings = Settings(kafka=own_kafka.address, ledger=own_postgres.url, partitions=1)
    async with (
        running(app._project(), settings, Roles(("keeper",))) as node,
        gateway_on(node, gateway=False) as port,
    ):
        for server, name in ((own_postgres, "ledger"), (own_kafka, "bus")):
            await answers(port, "/readyz", 200)
            server.pause()
            try:
                assert f"the {name} is away" in await answers(port, "/readyz", 503)
                assert (await scrape(port))("reachable", dependency=name) == 0
                began = node.host.clock()
                while (node.host.clock() - began).total_seconds() < 3:  # a stall's worth
                    assert (await port.get("/healthz")).status_code == 200
                    await asyncio.sleep(0.2)
            finally:
                server.resume()
        await answers(port, "/readyz", 200)
