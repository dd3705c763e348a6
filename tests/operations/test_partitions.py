"""History expires by dropping partitions, and every promise of retention still holds."""

import asyncio
from functools import partial

import psycopg
import pytest
from pydantic import ValidationError

from shunter import Refused, ShunterError
from shunter.contracts.operations import Retention
from shunter.core.message import Message
from shunter.keeper.indexer import rebuild
from shunter.ledger import expiry, purge
from shunter.ledger.index.store import Index
from shunter.operations import keys
from shunter.operations.downgrade import downgrade
from shunter.server import upgrade
from shunter.server.settings import Settings
from tests.encryption.desk import NEW, OLD, columns_with, command, opened, serving
from tests.infrastructure import fresh_database
from tests.operations.erasure.desk import settle
from tests.operations.recovery.shop import shop_on
from tests.operations.test_index_database import ANN, ids_in, index_of, moved, with_index
from tests.operations.test_retention import forget_after, later
from tests.rig import quick_app

REQUEST = b'{"request_id": "r-1", "text": "zqxmark", "intent": "echo"}'
HOURLY = {"requests": "1d", "partition": "1h"}


@pytest.fixture
def settings(postgres, prefix):
    return Settings(ledger=postgres, prefix=prefix)


@pytest.fixture(params=["in the ledger", "apart"])
def either(request, settings, postgres_server):
    if request.param == "in the ledger":
        yield settings
    else:
        with fresh_database(postgres_server) as url:
            yield with_index(settings, url)


def desk(retention=HOURLY):
    app = quick_app(retention=retention)

    @app.tool(side_effect=True)
    def pay(idempotency_key):
        raise TimeoutError

    app.tool(name="ship", side_effect=True, once_per=["order"])(
        lambda order, idempotency_key: order
    )

    @app.agent(tools=["pay"])
    async def pays(task):
        return await task.call("pay")

    @app.agent(tools=["ship"])
    async def ships(task):
        return await task.call("ship", order=task.text)

    app.agent(name="echo")(lambda task: f"{task.text} after {len(task.history)}")
    app.agent(name="asks")(lambda task: "Thanks." if task.replies else task.ask("Which?"))
    return app


async def serve(rig, app=None):
    """Start the services, and have their first round of retention make the partitions."""
    await forget_after(node := await rig.serve(app or desk()), 0)
    return node


def ask(settings, query):
    with psycopg.connect(settings.ledger, autocommit=True) as connection:
        return [row[0] for row in connection.execute(query)]


def in_partitions(settings, table, column="request_id"):
    query = (
        f"SELECT DISTINCT {column} FROM {table} WHERE tableoid <> '{table}'::regclass ORDER BY 1"
    )
    return ask(index_of(settings) if settings.event_index else settings, query)


async def test_history_is_read_from_partitions_and_goes_with_them(either):
    async with opened(either) as rig:
        node, run = await serve(rig), partial(rig.client.run, intent="echo", session_id="s")
        first = await run("zqxfirst", request_id="r-1")
        assert (await run("second", request_id="r-2")).answer == "second after 1"
        await settle(rig, node)
        assert len(ask(either, "SELECT request FROM shunter_history")) == 2
        assert ask(either, "SELECT max(length(record)) FROM shunter_branches")[0] < 20
        for table in ("shunter_summaries", "shunter_events"):
            assert in_partitions(either, table) == ["r-1", "r-2"]
        assert await run("zqxfirst", request_id="r-1") == first
        assert await rig.ledger.result(("default", "r-1")) == first
        assert (await rig.ledger.packet(("default", "r-1"), "main")).request.text == "zqxfirst"
        assert (await rig.client.trace("r-1"))[0].type == "received"

        await forget_after(node, 2)
        assert ask(either, "SELECT request FROM shunter_history") == []
        assert await ids_in(rig) == []
        index = index_of(either) if either.event_index else either
        assert len(ask(index, "SELECT request FROM shunter_purged_events")) == 1
        with pytest.raises(Refused, match="has left the ledger"):
            await run("zqxfirst", request_id="r-1")


async def test_open_requests_and_unknown_effects_outlive_their_partition(either):
    async with opened(either) as rig:
        node, client = await serve(rig), rig.client
        asked = await client.run("Hello", intent="asks", request_id="open")
        await client.run("Pay", intent="pays", request_id="unknown")
        await client.cancel("unknown")
        ended = await client.wait("unknown", final=True)
        await client.run("Hello", intent="echo", request_id="plain")
        index = await settle(rig, node)
        assert len(ask(either, "SELECT request FROM shunter_history")) == 2
        before = [await index.events(("default", name)) for name in ("open", "unknown")]

        await forget_after(node, 2)
        assert in_partitions(either, "shunter_events") == []
        assert await ids_in(rig) == ["open", "unknown"]
        assert [await index.events(("default", name)) for name in ("open", "unknown")] == before
        assert (await rig.entry("unknown")).result == ended
        assert (await client.answer("open", asked.waits[0].wait_id, "This")).answer == "Thanks."
        await forget_after(node, 2)
        assert await ids_in(rig) == ["unknown"]


async def test_a_partition_stays_while_a_request_that_the_keeper_missed_needs_it(
    settings, monkeypatch
):
    async def none_yet(*_):
        return {}

    async with opened(settings) as rig:
        node = await serve(rig)
        await rig.client.run("Pay", intent="pays", request_id="unknown")
        await rig.client.cancel("unknown")
        ended = await rig.client.wait("unknown", final=True)
        with monkeypatch.context() as patched:  # as if it had ended just after the keeper looked
            patched.setattr(expiry, "_unpurged", none_yet)
            await forget_after(node, 2)
        assert (await rig.entry("unknown")).result == ended
        await forget_after(node, 2)
        assert ask(settings, "TABLE shunter_history") == []
        assert (await rig.entry("unknown")).result == ended


async def test_requests_are_served_once_while_partitions_are_made_and_dropped(either):
    app, shipped = desk(), []
    app.tool(name="send", side_effect=True)(lambda order, idempotency_key: shipped.append(order))

    @app.agent(tools=["send"])
    async def sends(task):
        await task.call("send", order=task.text)
        return task.text

    async with opened(either) as rig:
        node, orders = await serve(rig, app), [f"order-{n}" for n in range(120)]
        now, tomorrow = node.view.clock(), later(node.view, 2).clock()

        async def caller(some):
            return [(await rig.client.run(o, intent="sends", request_id=o)).answer for o in some]

        async def expire():
            """Drop even the partitions that are being written to, though nothing is purged."""
            for expire_some in (expiry.expire_packets, expiry.expire_events):
                await expire_some(rig.ledger, now, tomorrow, 3600)

        callers = asyncio.gather(*(caller(orders[n::6]) for n in range(6)))
        while not callers.done():
            await expire()
        assert sorted(answer for some in await callers for answer in some) == sorted(orders)
        assert sorted(shipped) == sorted(orders)
        await settle(rig, node)
        await expire()
        entries = await rig.ledger.read([("default", order) for order in orders])
        assert sorted(entry.result.answer for entry in entries.values()) == sorted(orders)


async def test_a_keeper_that_may_not_make_partitions_says_so_and_goes_on(settings, caplog):
    refuse = """
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE insufficient_privilege; END';
        CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse()"""
    async with opened(settings) as rig:
        with psycopg.connect(settings.ledger) as connection:
            connection.execute(refuse)
        node = await serve(rig)
        assert "must own the tables" in caplog.text
        assert (await rig.client.run("Hello", intent="echo")).answer == "Hello after 0"
        await forget_after(node, 2)
        assert await ids_in(rig) == []


async def test_a_once_per_effect_outlives_its_partition(settings):
    async with opened(settings) as rig:
        node = await serve(rig)
        await rig.client.run("O1", intent="ships", request_id="first")
        await forget_after(node, 2)
        [effect] = (await rig.client.run("O1", intent="ships")).effects
        assert effect.made_by == "first"


async def test_a_reindex_neither_brings_back_nor_counts_again_what_was_dropped(
    settings, kafka, prefix
):
    async with opened(settings.model_copy(update={"kafka": kafka, "partitions": 1})) as rig:
        node = await serve(rig)
        await rig.client.run("Hello", intent="echo", request_id="gone")
        await rig.client.run("Hello", intent="asks", request_id="open")
        await settle(rig, node)
        assert (await rebuild(rig.bus, rig.ledger))[1] == 0
        await forget_after(node, 2)
        for afresh in (False, True, False):
            await rebuild(rig.bus, rig.ledger, afresh=afresh)
            assert await ids_in(rig) == ["open"]
            assert [each.requests for each in await rig.client.usage()] == [2]


async def test_deployments_that_share_a_ledger_keep_their_own_retention(settings):
    other = settings.model_copy(update={"prefix": f"{settings.prefix}other."})
    async with opened(settings) as short, opened(other) as long:
        nodes = await serve(short), await serve(long, desk({"requests": "9d", "partition": "1d"}))
        for rig, node in zip((short, long), nodes, strict=True):
            await rig.client.run("Hello", intent="echo", request_id="r-1")
            await settle(rig, node)
        for node in nodes:
            await forget_after(node, 3)
        assert (await ids_in(short), await ids_in(long)) == ([], ["r-1"])
        assert ask(settings, "SELECT prefix FROM shunter_history") == [other.prefix]
        assert (await long.entry("r-1")).result.answer == "Hello after 0"


async def test_an_erasure_reaches_what_waits_for_its_partition_to_be_dropped(settings):
    async with opened(settings) as rig:
        node, run = await serve(rig), partial(rig.client.run, intent="echo")
        await run("annabel.expired", context=ANN, request_id="expired")
        with psycopg.connect(settings.ledger) as backup:
            backup.execute("LOCK shunter_history, shunter_summaries IN ACCESS SHARE MODE")
            await forget_after(node, 2)  # The drop gives way.
        assert await rig.entry("expired") is None
        await Index(rig.ledger).clear()  # Only its packet can say whose it is.
        await run("annabel.recent", context=ANN, request_id="recent", session_id="s")
        his = await run("bernard.text", context={"customer_id": "bernard"}, session_id="s")
        await settle(rig, node)
        assert len(ask(settings, "SELECT request FROM shunter_history")) == 3

        report = await rig.client.erase(field=ANN)
        assert [each.request_id for each in report.requests] == ["expired", "recent"]
        assert ask(settings, "SELECT request FROM shunter_history") == []
        entry = await rig.entry(his.request_id)
        assert (entry.result, entry.packet.history) == (his, [])


async def test_partitions_are_encrypted_and_follow_a_new_key(settings):
    async with opened(settings, OLD) as rig, serving(settings, desk(), OLD) as node:
        await forget_after(node, 0)
        await node.bus.publish([Message("requests", None, REQUEST)])
        await rig.reaches("r-1", "done")
        await settle(rig, node)
        await node.drain()
    assert ask(settings, "SELECT request FROM shunter_history")
    assert not columns_with(settings, "zqxmark")
    await command(settings, [NEW, OLD], partial(keys.switch, force=True))
    await command(settings, [NEW, OLD], partial(keys.retire, settings=settings, force=True))
    async with opened(settings, NEW) as rig:
        assert (await rig.entry("r-1")).result.answer == "zqxmark after 0"
        assert await Index(rig.ledger).events(("default", "r-1"))


async def test_a_downgrade_needs_the_key_gone_and_leaves_no_partition(settings, monkeypatch):
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)
    options = {"dry_run": False, "forget_ended": False, "all_prefixes": False}

    async def revert():
        await command(settings, [], lambda to: downgrade(to.bus, to.ledger, **options))

    async with opened(settings) as rig:
        async with rig.node(desk()) as node:
            await forget_after(node, 0)
            result = await rig.client.run("Hello", intent="echo", request_id="r-1")
            await settle(rig, node)
            await node.drain()
        with pytest.raises(ShunterError, match=r"policy\.retention\.partition"):
            await revert()
        await rig.bus.publish([Message.of(desk({"requests": "1d"})._project().catalog)])
        await revert()
        assert ask(settings, "SELECT inhrelid FROM pg_inherits") == []
        [record], [stored] = (
            ask(settings, f"SELECT {column} FROM shunter_{table}")
            for column, table in (("record", "branches"), ("result", "requests"))
        )
        assert (record[:1], stored[:1]) == (b"{", b"{")
        assert (await rig.entry("r-1")).result == result
        assert (await rig.client.trace("r-1"))[-1].type == "settled"


async def test_a_backup_with_partitions_is_restored_and_recovered(
    kafka, prefix, postgres, tmp_path
):
    shop = shop_on(kafka, prefix, postgres, tmp_path)
    shop.app = desk()
    async with shop.opened() as rig:
        node = await serve(rig)
        before = await rig.client.run("one", intent="echo", request_id="before")
        await settle(rig, node)
        await shop.dump()
        after = await rig.client.run("two", intent="echo", request_id="after")
    await shop.restore()
    assert (await shop.recover()).ended == 1
    async with shop.opened() as rig:
        node = await serve(rig)
        await settle(rig, node)
        assert [(await rig.entry(r.request_id)).result for r in (before, after)] == [before, after]
        assert await ids_in(rig) == ["after", "before"]
        await forget_after(node, 2)
        assert (await ids_in(rig), ask(rig.settings, "TABLE shunter_history")) == ([], [])


async def test_an_index_with_partitions_can_be_moved(settings, postgres_server, monkeypatch):
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)
    async with opened(settings) as rig:
        node = await serve(rig)
        await rig.client.run("Hello", intent="echo", request_id="purged")
        await settle(rig, node)
        assert await purge.purge_requests(rig.ledger, later(node.view, 2).clock(), 86400) == 1
        await rig.client.run("Hello", intent="echo", request_id="r-1")
        events = await (await settle(rig, node)).events(("default", "r-1"))
        await node.drain()
    with fresh_database(postgres_server) as url:
        apart = with_index(settings, url)
        assert await moved(apart) == 2
        async with opened(apart) as rig:
            assert await ids_in(rig) == ["r-1"]
            assert await Index(rig.ledger).events(("default", "r-1")) == events
    assert ask(settings, "TABLE shunter_events") == []


@pytest.mark.parametrize("partition", ["0s", "30m", "90m", "12h", "31d"])
def test_a_partition_that_is_too_short_or_too_long_is_refused(partition):
    with pytest.raises(ValidationError, match="partition"):
        Retention(requests="30d", partition=partition)
