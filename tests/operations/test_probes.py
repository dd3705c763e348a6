import asyncio

import psycopg
import pytest

from shunter.keeper.sweeper import Sweeper
from shunter.operations.doctor import run_checks
from shunter.server import health
from shunter.server.lifecycle import running
from shunter.server.roles import Roles
from shunter.server.settings import Settings
from tests.gateway.rig import gateway_on
from tests.operations.desk import scrape, wedging
from tests.rig import embedded_only, kafka_only, quick_app, until


@pytest.fixture(autouse=True)
def _sooner(monkeypatch):
    monkeypatch.setattr(health, "_STALL_LEASES", 1)


async def answers(port, path, code, problem=None):
    """Wait for a probe to give that code, and that problem if one is named. Return its problems.

    An outage may first show as another problem: the check that follows each failed connection.
    """

    async def gives():
        answer = await port.get(path)
        has_problem = problem is None or problem in answer.json()["problems"]
        return answer if answer.status_code == code and has_problem else None

    return (await until(gives)).json()["problems"]


@pytest.mark.slow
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
    app = quick_app(lease="2s", shortcuts=False)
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
@pytest.mark.slow
async def test_liveness_fails_for_a_batch_that_never_ends_and_readiness_on_the_way_out(rig):
    app = quick_app(lease="2s", shortcuts=False)
    app.agent(name="echo")(lambda task: "echo")
    node, release = await rig.serve(app), asyncio.Event()
    service = node.loops["reports"].consumer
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
    monkeypatch.setattr(health, "_AWAY_SECONDS", 2)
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
                await answers(port, "/readyz", 503, f"the {name} is away")
                assert (await scrape(port))("reachable", dependency=name) == 0
                began = node.view.clock()
                while (node.view.clock() - began).total_seconds() < 3:  # a stall's worth
                    assert (await port.get("/healthz")).status_code == 200
                    await asyncio.sleep(0.2)
            finally:
                server.resume()
        await answers(port, "/readyz", 200)


@embedded_only
@pytest.mark.slow
@pytest.mark.parametrize("fault", ["hangs", "is cancelled"])
async def test_liveness_fails_for_a_sweep_that_has_stopped(rig, monkeypatch, fault):
    async def sweep(_):
        if fault == "is cancelled":
            raise asyncio.CancelledError
        await asyncio.Event().wait()

    app = quick_app(lease="2s")
    app.agent(name="echo")(lambda task: "echo")
    node = await rig.serve(app)
    monkeypatch.setattr(Sweeper, "_sweep", sweep)
    async with gateway_on(node) as port:
        [problem] = await answers(port, "/healthz", 503)
        assert "Sweeper.run" in problem
        assert (await scrape(port))("background_task_stalled", task="Sweeper.run") == 1


async def test_a_read_only_ledger_fails_readiness_and_doctor_and_not_liveness(
    kafka, prefix, own_postgres, monkeypatch
):
    def read_only(setting):
        with psycopg.connect(own_postgres.url, autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {setting}")
            connection.execute("SELECT pg_reload_conf()")

    monkeypatch.setattr(health, "_AWAY_SECONDS", 2)
    app = quick_app(lease="4s")
    app.agent(name="echo")(lambda task: "echo")
    settings = Settings(kafka=kafka, prefix=prefix, ledger=own_postgres.url, partitions=1)
    async with (
        running(app._project(), settings, Roles(("keeper",))) as node,
        gateway_on(node, gateway=False) as port,
    ):
        await answers(port, "/readyz", 200)
        read_only("on")
        try:
            await answers(port, "/readyz", 503, "the ledger is read-only")
            began = node.view.clock()
            found = {finding.check: finding async for finding in run_checks(settings, None)}
            assert "read-only" in found["ledger"].fix
            assert found["kafka"].level == "ok"
            while (node.view.clock() - began).total_seconds() < 4:  # a stall's worth
                assert (await port.get("/healthz")).status_code == 200
                await asyncio.sleep(0.2)
        finally:
            read_only("off")
        await answers(port, "/readyz", 200)
