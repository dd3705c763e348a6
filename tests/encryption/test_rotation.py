"""Keys come and go while requests are served, and a process that lacks one loses nothing."""

import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial
from itertools import count

import pytest

from shunter import Client, ShunterError
from shunter.contracts.heartbeat import Heartbeat
from shunter.core import last_release
from shunter.core.message import Message
from shunter.errors import KeyMissing
from shunter.ledger import database, key_rows
from shunter.operations import keys
from shunter.operations.doctor import run_checks
from shunter.operations.downgrade import downgrade
from shunter.runtime.background_tasks import cancel_and_wait
from shunter.server.lifecycle import running
from shunter.server.roles import Roles
from tests.encryption.desk import (
    MARKER,
    NEW,
    OLD,
    columns_with,
    command,
    desk,
    having,
    id_of,
    opened,
    serving,
    stored,
)
from tests.operations.recovery.shop import shop_on
from tests.rig import embedded_only, kafka_only, until

switch, force_switch = (partial(keys.switch, force=force) for force in (False, True))


def retire(settings, *, force=False):
    return partial(keys.retire, settings=settings, force=force)


async def has_followed(node, key):
    ring = node.ledger.database.keys
    await until(lambda: ring.current and ring.current.id == id_of(key))


async def stop(node, stack):
    await node.drain()
    await stack.aclose()


@kafka_only
async def test_encryption_begins_and_a_key_is_rotated_while_requests_are_served(settings):
    app, results, done = desk(), [], asyncio.Event()

    async def start(*ring):
        own = await stack.enter_async_context(AsyncExitStack())
        return await own.enter_async_context(serving(settings, app, *ring)), own

    async def keep_paying():
        for number in count():
            results.append(await client.run(f"{MARKER} {number}", intent="refunds"))
            if done.is_set():
                return
            await asyncio.sleep(0.5)

    async with AsyncExitStack() as stack:
        clear = await start()
        client = await stack.enter_async_context(Client(settings.kafka, prefix=settings.prefix))
        asked = await client.run(MARKER, intent="asks")
        [_, signing_key] = [v for column, v in stored(settings) if column.endswith("identity.name")]
        paying = asyncio.create_task(keep_paying())
        stack.callback(paying.cancel)

        first = await start(OLD)
        assert first[0].ledger.database.keys.current is None
        await stop(*clear)
        await has_followed(first[0], OLD)
        await until(lambda: not columns_with(settings, signing_key.decode()))

        second = await start(NEW, OLD)
        with pytest.raises(ShunterError, match=f"lack the key .*{first[0].view.process}"):
            await command(settings, [NEW, OLD], switch)
        await stop(*first)
        await command(settings, [NEW, OLD], switch)
        await has_followed(second[0], NEW)
        await command(settings, [NEW, OLD], keys.reencrypt)
        done.set()
        await paying

        status = await command(settings, [NEW, OLD], partial(keys.status, settings=settings))
        assert [(key.id, key.state) for key in status.keys] == [
            ("clear", "replaced"),
            (id_of(OLD), "replaced"),
            (id_of(NEW), "current"),
        ]
        left = status.keys[1].may_retire_at - second[0].view.clock()
        assert timedelta(days=6) < left < timedelta(days=7)
        with pytest.raises(ShunterError, match="topics may need the old key until"):
            await command(settings, [NEW, OLD], retire(settings))
        with pytest.raises(ShunterError, match="topics may need the old key until"):
            await command(embedded := settings.embedded(settings.ledger), [NEW], retire(embedded))
        await stop(*second)
        assert await client.dead_letters() == []

        async def a_week_later(to):
            clock, week = to.ledger.database.clock, timedelta(days=7)
            to.ledger.database.clock = lambda: clock() + week
            return await keys.retire(to, settings, force=False)

        assert await command(settings, [NEW, OLD], a_week_later) == ["clear", id_of(OLD)]
        assert ("shunter_identity.row", b"2") not in stored(settings)
        await start(NEW)
        assert (
            await client.answer(asked.request_id, asked.waits[0].wait_id, "this")
        ).status == "completed"
    assert {result.status for result in results} == {"completed"}
    assert sorted(app.paid) == sorted(f"{MARKER} {n}" for n in range(len(results)))
    assert columns_with(settings) == set()


@embedded_only
@pytest.mark.parametrize(
    ("ring", "error"),
    [([], "is not set"), ([NEW], "holds only"), (["x"], "is malformed")],
    ids=["missing", "wrong", "malformed"],
)
async def test_with_a_bad_key_nothing_starts_or_changes_and_the_doctor_says_why(
    settings, ring, error
):
    async with opened(settings, OLD) as rig:
        await rig.client.send(MARKER, intent="asks")
    before = stored(settings)
    for starting in (serving(settings, desk(), *ring), opened(settings, *ring)):
        with pytest.raises(KeyMissing, match=error):
            await starting.__aenter__()
    with having(*ring):
        [finding] = [each async for each in run_checks(settings, None) if each.check == "keys"]
    assert (finding.level, error in finding.detail) == ("problem", True)
    assert stored(settings) == before


async def test_a_running_process_that_is_left_without_the_key_stops_and_loses_nothing(settings):
    app = desk()
    project = app._project()
    async with running(project, settings, Roles.parse("validator", project.catalog)) as keyless:
        await command(settings, [OLD], force_switch)
        async with opened(settings, OLD) as rig, serving(settings, app, OLD, only="router,worker"):
            await rig.client.send(MARKER, intent="asks", request_id="r")
            await rig.reaches("r", "reported")
            assert isinstance(await asyncio.wait_for(keyless.tasks.broken, 60), KeyMissing)
    with having(OLD):
        async with opened(settings, OLD) as rig, serving(settings, app, OLD):
            assert (await rig.client.wait("r")).status == "needs_input"
            assert await rig.client.dead_letters() == []


@embedded_only
async def test_a_client_that_lacks_the_new_key_writes_nothing(settings, monkeypatch):
    monkeypatch.setattr(database, "KEYS_SECONDS", 0)
    async with opened(settings, OLD) as outdated:
        await command(settings, [NEW, OLD], switch)
        before = stored(settings)
        with pytest.raises(KeyMissing, match=id_of(NEW)):
            await outdated.client.send(MARKER)
    assert stored(settings) == before


async def test_with_no_key_nothing_asks_the_ledger_for_keys_after_the_start(rig, monkeypatch):
    await rig.serve(desk())
    await rig.client.run("first", intent="refunds")
    asked = []
    monkeypatch.setattr(database, "KEYS_SECONDS", 0)
    monkeypatch.setattr(key_rows, "read", lambda _: asked.append("keys") or [])
    assert ((await rig.client.run("second", intent="refunds")).status, asked) == ("completed", [])


@kafka_only
async def test_a_process_with_no_key_stops_writing_once_it_has_heard_one_that_uses_a_key(
    settings, monkeypatch
):
    monkeypatch.setattr(database, "KEYS_SECONDS", 0)
    async with opened(settings) as keyless:
        reader = await keyless.bus.read("workers", from_start=True)
        await command(settings, [OLD], force_switch)
        beat = Heartbeat(process="new", at=keyless.ledger.database.clock(), roles=["worker"])
        await command(settings, [OLD], lambda to: to.bus.publish([Message.of(beat)]))
        assert [each.forged for each in await until(lambda: reader.poll(10, 1))] == [True]
        await reader.close()
        with pytest.raises(KeyMissing, match=id_of(OLD)):
            await keyless.ledger.database.check_writable()


@embedded_only
async def test_a_lost_key_can_be_retired_only_if_nothing_needs_it(settings):
    async with opened(settings, OLD) as rig:
        await rig.client.send(MARKER)
    await command(settings, [NEW, OLD], switch)
    with pytest.raises(KeyMissing, match=id_of(OLD)):
        await command(settings, [NEW], retire(settings, force=True))
    await command(settings, [NEW, OLD], keys.reencrypt)
    with pytest.raises(KeyMissing, match=id_of(OLD)):
        await opened(settings, NEW).__aenter__()
    assert await command(settings, [NEW], retire(settings, force=True)) == [id_of(OLD)]
    async with opened(settings, NEW) as rig:
        assert [request["text"] for request in await rig.records("requests")] == [MARKER]
    with pytest.raises(ShunterError, match="is retired"):
        await command(settings, [OLD, NEW], switch)


@embedded_only
async def test_encryption_does_not_begin_behind_the_back_of_another_deployment(settings):
    async with serving(settings.model_copy(update={"prefix": "other."}), desk()):
        async with serving(settings, desk(), OLD) as node:
            assert node.ledger.database.keys.current is None
        with pytest.raises(ShunterError, match=r"also served the deployment embedded:other\."):
            await command(settings, [OLD], switch)


@embedded_only
async def test_the_way_back_to_the_last_release_is_refused(settings):
    def revert(to):
        return downgrade(to.bus, to.ledger, dry_run=False, forget_ended=True, all_prefixes=True)

    with pytest.raises(ShunterError, match=f"Encryption, with the key {id_of(OLD)}"):
        await command(settings, [OLD], revert)


@embedded_only
async def test_no_key_is_used_while_the_last_release_runs_even_by_force(settings):
    async with opened(settings) as rig:
        await rig.ledger.database.admit_code_since(last_release.REVISION)

        async def beat_as_the_last_release():
            while True:
                at = rig.ledger.database.clock()
                await rig.bus.publish(
                    [Message.of(Heartbeat(process="old", at=at, roles=["worker"]))]
                )
                await asyncio.sleep(0.1)

        beating = asyncio.create_task(beat_as_the_last_release())
        try:
            await until(lambda: rig.records("workers"))
            with pytest.raises(ShunterError, match="stop these processes: old"):
                await command(settings, [OLD], force_switch)
        finally:
            await cancel_and_wait([beating])
        assert await rig.ledger.database.read(key_rows.read) == []


async def test_a_backup_is_recovered_only_with_every_key_of_the_journal(
    kafka, prefix, postgres, tmp_path
):
    shop = shop_on(kafka, prefix, postgres, tmp_path)
    settings = shop.settings
    async with opened(settings, OLD, NEW) as rig, serving(settings, shop.app, OLD, NEW) as node:
        await shop.dump()
        await command(settings, [NEW, OLD], switch)
        await has_followed(node, NEW)
        paid = await rig.client.run(MARKER, intent="refunds")
    await shop.restore()

    with having(OLD):
        with pytest.raises(KeyMissing, match=id_of(NEW)):
            await shop.recover()
        found = [each async for each in run_checks(settings, None) if each.check == "keys"]
        assert id_of(NEW) in found[-1].detail
    with pytest.raises(KeyMissing, match=id_of(NEW)):
        await serving(settings, shop.app, OLD).__aenter__()
    with having(NEW, OLD):
        assert (await shop.recover()).effects == 1
    entries = await command(
        settings, [OLD], lambda to: to.ledger.read([("default", paid.request_id)])
    )
    assert [entry.result for entry in entries.values()] == [paid]
    assert columns_with(settings) == set()
