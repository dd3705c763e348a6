"""With a key, no marker is found in the ledger, in a bucket or on an internal topic."""

import os
from base64 import b64decode, b64encode

from sqlalchemy import select, type_coerce, update
from sqlalchemy.types import LargeBinary

from shunter import File
from shunter.contracts.verdict import End, Verdict
from shunter.core.message import Message
from shunter.ledger import tables
from shunter.ledger.file_stores import BucketStore
from shunter.ledger.index.store import Index
from shunter.operations import keys
from shunter.system import keyring
from shunter.validator.service import ReportConsumer
from tests.encryption.desk import (
    MARKER,
    NEW,
    OLD,
    SCAN,
    columns_with,
    command,
    desk,
    dump,
    having,
    id_of,
    on_topics,
    opened,
    serving,
    stored,
)
from tests.rig import embedded_only, kafka_only, until

UNKNOWN = keyring.MARKER + b"no key" + bytes(40)


async def leave_markers(rig):
    run = rig.client.run
    paid = await run(f"{MARKER} order", intent="refunds", attachments=[SCAN], context={"a": MARKER})
    assert (paid.answer, paid.effects[0].arguments) == (
        f"{MARKER} receipt",
        {"order": f"{MARKER} order"},
    )
    assert await rig.client.read_file(paid, paid.files[0]) == SCAN.data
    assert MARKER in str(await rig.client.recorded_calls(paid.request_id))
    assert len((await run("go", intent="essays")).answer) > 300_000
    assert (await run("go", intent="aborts")).status == "failed"
    asked = await run(f"{MARKER} hm", intent="asks", session_id="s")
    await rig.client.signal("unclaimed", data={"at": MARKER})
    await rig.ledger.publish_later("r", Message("events", "k", MARKER.encode()), far(rig))
    assert await rig.ledger.is_in_outbox(asked.but(id=MARKER))
    assert not await rig.ledger.is_in_outbox(asked.but(id="no such result"))
    summary = await until(lambda: Index(rig.ledger).summary(("default", asked.request_id)))
    assert summary.text == f"{MARKER} hm"


def far(rig):
    return rig.ledger.database.clock().replace(year=3000, day=1)


async def test_no_marker_is_in_a_dump_or_on_an_internal_topic(settings):
    app = desk(shortcuts=False)
    with having(OLD):
        async with opened(settings, OLD) as rig, serving(settings, app, OLD) as node:
            await leave_markers(rig)
            dumped = await dump(settings)
    assert columns_with(settings) == set()
    assert b"refunds" in dumped
    for secret in (MARKER.encode(), b64decode(OLD), OLD.encode()):
        assert secret not in dumped
        assert secret.hex().encode() not in dumped
    assert [v for column, v in stored(settings) if column == "shunter_identity.row"] in (
        [b"1"],
        [b"1", b"3"],
    )
    if settings.kafka:
        found = await on_topics(settings, node.view.catalog)
        assert all(found.values())
        assert MARKER not in str(found)
        # The journal is compressed, so a search alone would prove nothing there.
        del found["workers"]
        assert {keyring.key_id_in(d.value) for each in found.values() for d in each} == {id_of(OLD)}


async def test_the_same_search_finds_markers_with_no_key_and_none_after_reencrypting(settings):
    async with opened(settings) as rig, serving(settings, desk()) as node:
        await leave_markers(rig)
    expected = "requests.result branches.record claims.claim payloads.value file_contents.data "
    expected += "signals.signal outbox.messages summaries.text events.lines"
    assert columns_with(settings) >= {f"shunter_{name}" for name in expected.split()}
    if settings.kafka:
        assert MARKER in str(await on_topics(settings, node.view.catalog))
    await command(settings, [OLD], lambda to: keys.switch(to, force=True))
    values, _ = await command(settings, [OLD], keys.reencrypt)
    assert (values > 20, columns_with(settings)) == (True, set())
    assert await command(settings, [OLD], keys.reencrypt) == (0, 0)


@embedded_only
async def test_a_buckets_files_are_encrypted_and_follow_a_rotation(settings, s3, monkeypatch):
    monkeypatch.setattr("shunter.ledger.file_stores._READ_SECONDS", 120)
    for name, value in s3.environment().items():
        monkeypatch.setenv(name, value)
    settings = settings.model_copy(update={"files": os.environ["SHUNTER_FILES"]})
    bucket, key = BucketStore(settings.files), ("default", "r")

    async def keys_in_bucket():
        objects = [await bucket.get(name) for name in await bucket.names(bucket.root)]
        return sorted(keyring.key_id_in(data) or data.decode() for data in objects)

    def keep(file):
        return lambda to: to.ledger.files.keep(key, [file], to.ledger.database.clock)

    note = File(name="note.txt", data=b"in the clear")
    kept = await command(settings, [], keep(note))
    kept += await command(settings, [OLD], keep(SCAN))
    assert await keys_in_bucket() == [id_of(OLD), "in the clear"]
    await command(settings, [NEW, OLD], lambda to: keys.switch(to, force=False))
    await command(settings, [NEW, OLD], lambda to: keys.retire(to, settings, force=False))
    assert await keys_in_bucket() == [id_of(NEW)] * 2

    async def read_after_a_restore(to):
        await to.ledger.database.write(lambda c: c.execute(tables.files.delete()))
        await to.ledger.files.find_again(key, [], to.ledger.database.clock())
        assert await to.ledger.files.receive(key, kept, to.ledger.database.clock) is None
        return await to.ledger.files.with_data(key, kept)

    assert await command(settings, [NEW], read_after_a_restore) == [note, SCAN]


@kafka_only
async def test_a_dead_letter_keeps_an_internal_record_encrypted_and_can_be_replayed(
    settings, monkeypatch
):
    async def crash(self, batch):
        raise RuntimeError

    async with opened(settings, OLD) as rig, serving(settings, desk(shortcuts=False), OLD):
        with monkeypatch.context() as patch:
            patch.setattr(ReportConsumer, "decide", crash)
            held = await rig.client.run(MARKER, intent="asks")
        [letter] = await rig.client.dead_letters()
        assert (held.status, letter.cause) == ("needs_review", "crashed")
        assert keyring.key_id_in(letter.original) == id_of(OLD)
        await rig.client.replay(letter)

        async def is_asking():
            return (await rig.ledger.result(("default", held.request_id))).status == "needs_input"

        await until(is_asking)


@kafka_only
async def test_a_forged_record_is_a_dead_letter_and_stops_no_process(settings):
    app = desk()
    async with (
        opened(settings, OLD) as rig,
        serving(settings, app, OLD, only="router,worker,keeper") as node,
    ):
        await rig.client.send("go", intent="asks", request_id="r")
        packet = (await rig.reaches("r", "reported")).packet
        verdict = Message.of(
            Verdict(packet=packet, next=End(status="completed", reason="answered"))
        )
        key = rig.ledger.database.keys.current
        moved = key.encrypt(verdict.value, f"{settings.prefix}routing".encode())
        for value in (verdict.value, moved, key.header + b"x", UNKNOWN):
            await rig.publish("outcomes", value, "r")

        async def causes():
            letters = await rig.client.dead_letters()
            return len(letters) == 4 and {letter.cause for letter in letters}

        assert await until(causes) == {"forged"}
        assert (await rig.entry("r")).state == "open"
        assert not node.tasks.broken.done()


@embedded_only
async def test_callers_data_that_only_looks_encrypted_arrives_as_it_was_sent(settings):
    text, file = b64encode(UNKNOWN).decode(), File(name="a.pdf", data=UNKNOWN)
    async with opened(settings) as rig, serving(settings, desk()):
        await rig.publish("requests", UNKNOWN)
        paid = await rig.client.run(text, intent="refunds", attachments=[file])
    await command(settings, [OLD], lambda to: keys.switch(to, force=True))
    for _ in ("before", "after"):
        with having(OLD):
            async with opened(settings, OLD) as rig:
                assert await rig.client.read_file(paid, paid.files[0]) == UNKNOWN
                assert [each.original for each in await rig.client.dead_letters()] == [UNKNOWN]
                assert (await Index(rig.ledger).summary(("default", paid.request_id))).text == text
        await command(settings, [OLD], keys.reencrypt)


@embedded_only
async def test_a_damaged_value_hurts_only_its_own_request(settings):
    raw = type_coerce(tables.branches.c.record, LargeBinary)
    async with opened(settings, OLD) as rig, serving(settings, desk(), OLD):

        def damage(connection, request_id, at):
            own = tables.branches.c.request == rig.ledger.key("default", request_id)
            value = bytearray(connection.scalar(select(raw).where(own)))
            value[at] ^= 1
            changed = {"record": type_coerce(bytes(value), LargeBinary), "due": 1}
            connection.execute(update(tables.branches).where(own).values(changed))

        for request_id in ("tag", "id", "good"):
            good = await rig.client.run("hm", intent="asks", request_id=request_id)
        await rig.ledger.database.write(lambda c: (damage(c, "tag", -1), damage(c, "id", 4)))

        async def set_aside():
            letters = await rig.client.dead_letters()
            return len(letters) == 2 and {(each.request_id, each.cause) for each in letters}

        assert await until(set_aside) == {("tag", "bad_row"), ("id", "bad_row")}
        assert (
            await rig.client.answer("good", good.waits[0].wait_id, "this")
        ).status == "completed"
