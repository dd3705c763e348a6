"""The event index in a database of its own: on two SQLite files, and two PostgreSQL databases."""

from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from itertools import count
from urllib.parse import urlsplit

import pytest

from shunter import ShunterError
from shunter.core import last_release
from shunter.keeper.indexer import rebuild
from shunter.keeper.retention import purge_expired
from shunter.ledger import paging
from shunter.ledger.index import move, removals
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.ledger.index.usage import totals
from shunter.ledger.index_database import IndexUnavailable
from shunter.operations import keys
from shunter.operations.doctor import run_checks
from shunter.operations.downgrade import downgrade
from shunter.operations.index_move import move_index
from shunter.server import node as node_module
from shunter.server import upgrade
from shunter.server.health import Monitor
from shunter.server.settings import Settings
from shunter.system.clock import wall_clock
from tests.encryption.desk import NEW, OLD, columns_with, command, having, opened, serving, stored
from tests.gateway.rig import gateway_on
from tests.infrastructure import fresh_database
from tests.infrastructure.postgres import _execute
from tests.operations.erasure.desk import settle
from tests.operations.erasure.test_restores import erase
from tests.operations.recovery.shop import Shop
from tests.operations.test_retention import forget_after, later
from tests.rig import embedded_only, kafka_only, quick_app, until

ANN = {"customer_id": "annabel.customer"}
OF_THE_INDEX = {f"shunter_{name}" for name in ("summaries", "events", "counts", "usage")}


@pytest.fixture
def empty_database(settings, request, tmp_path):
    """Each call returns the URL of another one, of the same kind as the ledger."""
    numbers = count()
    with ExitStack() as made:
        if settings.kafka:
            server = request.getfixturevalue("postgres_server")
            yield lambda: made.enter_context(fresh_database(server))
        else:
            yield lambda: f"sqlite:///{tmp_path}/index-{next(numbers)}.db"


@pytest.fixture
def apart(settings, empty_database):
    return with_index(settings, empty_database())


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)
    monkeypatch.setattr(node_module, "_FAREWELL_SECONDS", 1)


def with_index(settings, url):
    return settings.model_copy(update={"event_index": url})


def index_of(settings):
    return Settings(ledger=settings.event_index)


def tables_in(settings):
    return {column.partition(".")[0] for column, _ in stored(settings)}


def echo():
    app = quick_app(retention={"requests": "1d", "ids": "90d"})
    app.agent(name="echo")(lambda task: task.text)
    return app


async def ids_in(rig):
    return sorted(each.request_id for each in (await Index(rig.ledger).search(Search())).requests)


async def finding(settings):
    found = [each async for each in run_checks(settings, None) if each.check == "index"]
    return found[0] if found else None


async def moved(settings, *ring, back=False):
    return await command(
        settings, ring, lambda to: move_index(to.bus, to.ledger, back=back, all_prefixes=False)
    )


@contextmanager
def away(url):
    place = urlsplit(url)
    name, admin = place.path[1:], place._replace(path="/postgres").geturl()
    _execute(admin, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    end = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
    _execute(admin, f"{end} WHERE datname = '{name}'")
    try:
        yield
    finally:
        _execute(admin, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


async def test_a_new_ledger_keeps_its_index_apart_and_every_reader_finds_it(apart):
    async with opened(apart) as rig, rig.node(echo()) as node, gateway_on(node) as gateway:
        await rig.client.run("Hello there", intent="echo", request_id="r-1")
        await settle(rig, node)
        assert (await rig.client.trace("r-1"))[0].type == "received"
        assert [each.requests for each in await rig.client.usage()] == [1]
        assert "Hello there" in (await gateway.get("/request", id="r-1")).text
        assert "event: stage" in (await gateway.get("/v1/requests/r-1/events")).text
    assert tables_in(index_of(apart)) >= OF_THE_INDEX
    assert not tables_in(apart) & OF_THE_INDEX
    assert "shunter_requests" not in tables_in(index_of(apart))
    assert (await finding(apart)).level == "ok"


async def test_what_is_erased_or_purged_stays_out_even_of_a_new_database(apart, empty_database):
    async with opened(apart) as rig, rig.node(echo()) as node:
        await rig.client.run("expired.text", intent="echo", request_id="expired")
        await forget_after(node, 10)
        await rig.client.run(
            "annabel.text", intent="echo", request_id="annabel.request", context=ANN
        )
        await rig.client.run("bernard.text", intent="echo", request_id="his")
        await settle(rig, node)
        assert await ids_in(rig) == ["annabel.request", "his"]
        await rig.client.erase(field=ANN)
        assert await ids_in(rig) == ["his"]
        assert not columns_with(apart, "annabel") | columns_with(index_of(apart), "annabel")
        for afresh in (False, True):
            await rebuild(rig.bus, rig.ledger, afresh=afresh)
            assert await ids_in(rig) == ["his"]
    async with opened(with_index(apart, empty_database())) as rig:
        with pytest.raises(IndexUnavailable, match="reindex --afresh"):
            await rebuild(rig.bus, rig.ledger)
        await rebuild(rig.bus, rig.ledger, afresh=True)
        assert await ids_in(rig) == ["his"]
    assert "not the database of this ledger's" in (await finding(apart)).detail


@embedded_only
async def test_a_keeper_finishes_an_erasure_that_did_not_reach_the_index(apart, monkeypatch):
    async def fail(*_):
        raise IndexUnavailable("It is away.")

    async with opened(apart) as rig, rig.node(echo()) as node:
        await rig.client.run("annabel.text", intent="echo", request_id="hers", context=ANN)
        await settle(rig, node)
        with monkeypatch.context() as patch:
            patch.setattr(removals, "_act_on", fail)
            report = await rig.client.erase(field=ANN)
            assert any("index still has their events" in line for line in report.not_reached)
            assert await ids_in(rig) == ["hers"]
        await forget_after(node, 0)
        assert await ids_in(rig) == []
        assert "shunter_index_removals" not in tables_in(apart)


@kafka_only
async def test_requests_and_retention_go_on_while_the_index_is_away(apart):
    async with opened(apart) as rig:
        with away(apart.event_index):
            async with rig.node(echo()) as node:  # It starts in the outage.
                assert (
                    await rig.client.run("one", intent="echo", request_id="r-1")
                ).answer == "one"
                await node.drain()
        async with rig.node(echo()) as node, gateway_on(node) as gateway:
            await settle(rig, node)
            with away(apart.event_index):
                sent = {"text": "two", "intent": "echo"}
                assert (await gateway.post("/v1/requests", sent, wait=60)).json()["final"]
                await rig.client.run("three", intent="echo", request_id="r-3")
                assert "event: result" in (await gateway.get("/v1/requests/r-3/events")).text
                assert (await rig.client.trace("r-3"))[0].type == "received"
                page = await gateway.get("/requests")
                assert (page.status_code, "The event index at" in page.text) == (503, True)
                assert (await gateway.get("/v1/usage")).status_code == 503
                assert (await finding(apart)).level == "problem"
                with pytest.raises(IndexUnavailable):
                    await rig.client.erase(field=ANN)
                monitor = Monitor(node)
                assert await monitor._progress_of(node.loops["events"]) is None
                await node.outbox.acknowledge()
                await purge_expired(later(node.view, 10), node.ledger)
                assert await rig.entry("r-1") is None
                await rig.client.run("four", intent="echo", request_id="r-4")
            await forget_after(node, 0)
            assert await ids_in(rig) == ["r-4"]
            assert [each.requests for each in await rig.client.usage()] == [4]


@kafka_only
async def test_a_keeper_stops_with_a_batch_in_hand_and_loses_none_of_it(apart):
    async with opened(apart) as rig:
        async with rig.node(echo()) as node:
            await rig.client.run("one", intent="echo", request_id="r-1")
            await settle(rig, node)
            _execute(apart.event_index, "ALTER TABLE shunter_events RENAME TO damaged")
            await rig.client.run("two", intent="echo", request_id="r-2")
            await until(lambda: node.loops["events"].serving and node.ledger.index_database.is_away)
            await node.drain()
        _execute(apart.event_index, "ALTER TABLE damaged RENAME TO shunter_events")
        await settle(rig, await rig.serve(echo()))
        assert await ids_in(rig) == ["r-1", "r-2"]


async def test_an_index_is_moved_and_moved_back_though_a_move_is_interrupted(apart, monkeypatch):
    inside, app = with_index(apart, None), echo()

    async def contents(settings):
        async with opened(settings, OLD) as rig:
            index, since = Index(rig.ledger), wall_clock() - timedelta(days=1)
            events = [await index.events(("default", name)) for name in await ids_in(rig)]
            return events, await index.by_agent(since, 60), await totals(rig.ledger, [], since)

    async with opened(inside, OLD) as rig, serving(inside, app, OLD) as node:
        for number in range(5):
            await rig.client.run("hello", intent="echo", request_id=f"r-{number}")
        await rig.client.run("annabel.text", intent="echo", context=ANN)
        await settle(rig, node)
        with having(OLD):
            await rig.client.erase(field=ANN)
            assert (await finding(apart)).level == "warning"
        with pytest.raises(ShunterError, match="First stop every keeper and gateway"):
            await moved(apart, OLD)
        await node.drain()
    before, carry = await contents(inside), move._carry
    assert len(before[0]) == 5

    async def interrupted(table, *arguments, **options):
        assert table.name != "shunter_counts"
        return await carry(table, *arguments, **options)

    monkeypatch.setattr(paging, "PAGE", 2)
    with monkeypatch.context() as patch:
        patch.setattr(move, "_carry", interrupted)
        with pytest.raises(AssertionError):
            await moved(apart, OLD)
    with pytest.raises(IndexUnavailable, match="being moved"):
        async with serving(apart, app, OLD):
            pass
    await moved(apart, OLD)
    assert await moved(apart, OLD) is None
    assert await contents(apart) == before
    assert not tables_in(apart) & OF_THE_INDEX
    assert not columns_with(index_of(apart), "hello")

    revert = partial(downgrade, dry_run=True, forget_ended=False, all_prefixes=False)
    with pytest.raises(ShunterError, match="index move --back"):
        await command(inside, [OLD], lambda to: revert(to.bus, to.ledger))
    assert await moved(apart, OLD, back=True) == 5
    assert tables_in(index_of(apart)) == {"shunter_schema", "shunter_version"}
    await command(inside, [OLD], lambda to: rebuild(to.bus, to.ledger))
    assert await contents(inside) == before


@embedded_only
async def test_a_process_that_disagrees_is_told_why(apart, empty_database, tmp_path):
    app = echo()
    async with opened(apart) as rig, rig.node(app) as node:
        await rig.client.run("hello", intent="echo")
        await settle(rig, node)
    unset = with_index(apart, None)
    with pytest.raises(ShunterError, match="SHUNTER_EVENT_INDEX is not set here"):
        async with serving(unset, app):
            pass
    async with serving(unset, app, only="router,worker"):  # These never use the index.
        pass
    other = apart.model_copy(update={"ledger": empty_database()})
    async with serving(other, app):
        pass
    for settings, words in (
        (unset, "is not set here"),
        (with_index(apart, empty_database()), "not the database of this ledger's event index"),
        (with_index(apart, apart.ledger), "which is a ledger"),
        (with_index(apart, "mysql://db/index"), "SHUNTER_EVENT_INDEX cannot be used"),
        (other, "the event index of another ledger"),
        (index_of(apart), "have been swapped"),
    ):
        found = await finding(settings)
        assert (found.level, words in found.detail) == ("problem", True), found


@embedded_only
async def test_the_index_stays_in_the_ledger_until_an_upgrade_is_finished(apart):
    async with opened(apart) as rig:
        await rig.ledger.database.admit_code_since(last_release.REVISION)
    async with serving(apart, echo(), only="router") as node:
        assert not node.ledger.index_database.is_apart
    with pytest.raises(ShunterError, match="upgrade"):
        await moved(apart)


def test_an_app_that_keeps_no_ledger_ignores_the_setting(monkeypatch):
    monkeypatch.setenv("SHUNTER_EVENT_INDEX", "sqlite:///index.db")
    assert Settings.embedded(None).event_index is None


@embedded_only
async def test_a_key_is_retired_only_once_the_index_is_rid_of_it(apart):
    async with opened(apart, OLD) as rig, serving(apart, echo(), OLD) as node:
        await rig.client.run("zqxmark", intent="echo", request_id="r-1")
        await settle(rig, node)
        await node.drain()
    assert not columns_with(index_of(apart), "zqxmark")
    await command(apart, [NEW, OLD], partial(keys.switch, force=True))
    retire = partial(keys.retire, settings=apart, force=True)
    with pytest.raises(IndexUnavailable):
        await command(with_index(apart, None), [NEW, OLD], retire)
    assert await command(apart, [NEW, OLD], retire)
    async with opened(apart, NEW) as rig:
        assert (await Index(rig.ledger).summary(("default", "r-1"))).text == "zqxmark"
        assert await Index(rig.ledger).events(("default", "r-1"))


@kafka_only
async def test_a_ledger_is_recovered_while_the_index_is_away(apart, tmp_path):
    shop = Shop(apart, tmp_path)
    async with shop.opened() as rig, rig.node(shop.app) as node:
        await rig.client.run("annabel.before", intent="chat", context=ANN)
        await settle(rig, node)
        await shop.dump()
        await rig.client.run("bernard.after", intent="refunds", request_id="his")
        await erase(rig, node)
    await shop.restore()
    with away(apart.event_index):
        assert (await shop.recover()).erased == 1
    async with shop.opened() as rig, rig.node(shop.app) as node:
        await forget_after(node, 0)
        await rebuild(rig.bus, rig.ledger, afresh=True)
        assert await ids_in(rig) == ["his"]
        assert not columns_with(apart, "annabel") | columns_with(index_of(apart), "annabel")
