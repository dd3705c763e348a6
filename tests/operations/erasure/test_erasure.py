"""A person is erased from a real ledger, stays so, and nobody else is touched."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from shunter import File, Refused
from shunter.contracts.command import Command
from shunter.contracts.request import Request
from shunter.core.message import Message, pack, unpack
from shunter.keeper import indexer
from shunter.ledger import paging, purge, snapshots, tables
from shunter.ledger.erasure import removal
from shunter.ledger.erasure.remnants import Remnants
from shunter.ledger.file_stores import BucketStore, StoreUnavailable
from shunter.ledger.index.search import Search
from shunter.ledger.index.usage import totals
from shunter.operations.erasure import procedure
from shunter.system.clock import wall_clock
from tests.files.test_stores import bucket_only, held  # noqa: F401 (a fixture)
from tests.gateway.rig import gateway_on
from tests.operations.erasure.desk import desk, live, settle, words_of
from tests.operations.erasure.dump import found
from tests.rig import embedded_only, until

ANN = {"customer_id": "annabel.customer"}
DAY = timedelta(days=1)


def ids_in(report):
    return sorted(each.request_id for each in report.requests)


async def test_a_dump_has_nothing_of_the_person_and_all_of_everybody_else(rig, monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 7)
    app, seen = desk()
    node = await rig.serve(app)
    hers, _ = await asyncio.gather(live(rig, "annabel"), live(rig, "bernard"))
    index = await settle(rig, node)
    everybody = words_of("annabel") | words_of("bernard")
    before = await found(rig, everybody)
    only_on_the_bus = {"annabel.refused", "bernard.refused"} if rig.settings.kafka else set()
    assert before == everybody - only_on_the_bus
    used = await totals(rig.ledger, ["agent"], wall_clock() - DAY)

    preview = await rig.client.erase(field=ANN, dry_run=True)
    assert await found(rig, everybody) == before
    report = await rig.client.erase(field=ANN)
    assert report == preview.but(dry_run=False, records=report.records)
    assert ids_in(report) == sorted(hers)
    assert (report.files, report.signals, report.left) == (2, 2, [])
    assert await found(rig, everybody) == before - words_of("annabel")
    assert (await rig.client.erase(field=ANN)).is_empty

    for afresh in (False, True):
        await indexer.rebuild(rig.bus, rig.ledger, afresh=afresh)
        assert await index.count(Search()) == len(hers)
    if rig.settings.kafka:  # Her events are still on the topic, so they are counted anew.
        assert await totals(rig.ledger, ["agent"], wall_clock() - DAY) == used
    assert await found(rig, everybody) == before - words_of("annabel")

    again = await rig.client.run("bernard.order", intent="refunds")
    assert (again.answer, len(seen.paid)) == ("bernard.receipt", 2)


async def test_nothing_that_comes_again_runs_or_stays(rig):
    app, seen = desk()
    node = await rig.serve(app)
    file = File(name="r.pdf", data=b"annabel.upload")
    fields = {"intent": "refunds", "request_id": "r-1", "context": ANN}
    await rig.client.run("annabel.order", **fields)
    await rig.client.run("annabel.text", **fields | {"intent": "expenses", "request_id": "r-2"})
    await settle(rig, node)
    packet = (await rig.entry("r-1")).packet
    [event, *_] = await rig.client.trace("r-1")
    await rig.client.erase(field=ANN)

    late = [
        event.but(id="late", at=wall_clock()),
        packet.but(version=1).with_step(report=None, ran=False, worker=None),
        Command(command="answer", request_id="r-1", wait_id="w", text="annabel.reply"),
        Request(text="annabel.text", request_id="r-2", attachments=[file]),
    ]
    await rig.bus.publish([Message.of(record) for record in late])
    with pytest.raises(Refused, match="has left the ledger"):
        await rig.client.run("annabel.order", **fields)
    await settle(rig, node)
    letters = await rig.client.dead_letters()
    assert [letter.value for letter in letters] == [None] * 3
    assert (seen.ran, seen.paid) == (["r-1"], ["annabel.order"])

    if not rig.settings.kafka:  # Their senders have written those records into the ledger.
        await until(lambda: has_no_task(rig))
        await Remnants(rig.ledger).remove(wall_clock() + timedelta(minutes=1))
        await removal.compact(rig.ledger)
    assert await found(rig, words_of("annabel")) == set()


async def has_no_task(rig):
    return not await rig.records("tasks.refunds") and not await rig.records("reports")


@embedded_only
async def test_an_open_request_is_refused_or_cancelled_with_its_undo(rig):
    app, seen = desk()
    await rig.serve(app)
    await rig.client.run("annabel.text", intent="echo", context=ANN, request_id="ended")
    await rig.client.run("annabel.order", intent="seats", context=ANN, request_id="open")
    with pytest.raises(Refused, match=r"Nothing was erased\. Still open: open\."):
        await rig.client.erase(field=ANN)
    preview = await rig.client.erase(field=ANN, cancel=True, dry_run=True)
    assert [each.obstacle for each in preview.requests] == [None, "open"]
    assert ((await rig.entry("ended")).state, seen.released) == ("ended", [])

    report = await rig.client.erase(field=ANN, cancel=True)
    assert (report.cancelled, seen.released) == (1, ["annabel.order"])
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
@pytest.mark.parametrize(
    ("text", "intent", "refusal"),
    [
        ("flaky", "refunds", "unknown outcome: r"),
        ("stuck", "seats", "Cancelled, but still open: r"),
    ],
)
async def test_what_a_person_must_look_into_is_not_erased(rig, text, intent, refusal):
    await rig.serve(desk()[0])
    first = await rig.client.run(text, intent=intent, context=ANN, request_id="r")
    with pytest.raises(Refused, match=refusal):
        await rig.client.erase(field=ANN, cancel=True)
    [wait] = (await rig.entry("r")).result.waits or first.waits
    await rig.client.resolve("r", wait.wait_id, happened=True)

    async def is_settled():
        entry = await rig.entry("r")
        return entry.state == "ended" and all(claim.is_settled for claim in entry.claims)

    await until(is_settled)
    assert ids_in(await rig.client.erase(field=ANN)) == ["r"]


@embedded_only
async def test_an_agent_that_outlasts_the_erasure_pays_and_stores_nothing(rig):
    app, seen = desk(lease="10m")  # So the worker does not notice the cancel.
    began, ended = asyncio.Event(), asyncio.Event()

    @app.agent(tools=["pay"])
    async def slow(task):
        began.set()
        try:
            await seen.go.wait()
            await task.call("pay", order="annabel.order")
        finally:
            ended.set()

    node = await rig.serve(app)
    await rig.client.send("annabel.text", intent="slow", context=ANN, request_id="r")
    await began.wait()
    assert (await rig.client.erase(field=ANN, cancel=True)).cancelled == 1
    seen.go.set()
    await ended.wait()
    await rig.ledger.keep(("default", "r"), {"transcript": "annabel.text"})
    await rig.ledger.keep_apart([(("default", "r"), "note", "annabel.text")])
    assert (await rig.client.run("next", intent="echo")).answer == "next"
    await settle(rig, node)
    await Remnants(rig.ledger).remove(wall_clock() + timedelta(minutes=1))
    await removal.compact(rig.ledger)
    assert (seen.paid, await found(rig, words_of("annabel"))) == ([], set())


@embedded_only
@pytest.mark.parametrize("step", ["tell_the_journal", "delete_files", "compact"])
async def test_an_erasure_that_was_interrupted_is_run_again(rig, monkeypatch, step):
    node = await rig.serve(desk()[0])
    file = File(name="r.pdf", data=b"annabel.upload")
    await rig.client.run(
        "annabel.text", intent="expenses", context=ANN, session_id="s", attachments=[file]
    )
    await rig.client.run("annabel.aside", intent="echo", session_id="s")
    await settle(rig, node)
    with monkeypatch.context() as broken:
        broken.setattr(removal, step, None)
        with pytest.raises(TypeError):
            await rig.client.erase(field=ANN)
    await rig.client.erase(field=ANN)
    assert await found(rig, words_of("annabel")) == set()


async def test_a_turn_that_comes_during_the_search_is_erased_too(rig, monkeypatch):
    node = await rig.serve(desk()[0])
    await rig.client.run("annabel.text", intent="echo", context=ANN, session_id="s", request_id="a")
    count_files = removal.count_files

    async def interrupt(*arguments):
        await rig.client.run("annabel.aside", intent="echo", session_id="s", request_id="b")
        await settle(rig, node)
        monkeypatch.setattr(removal, "count_files", count_files)
        return await count_files(*arguments)

    monkeypatch.setattr(removal, "count_files", interrupt)
    assert ids_in(await rig.client.erase(field=ANN)) == ["a", "b"]
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
async def test_a_later_message_goes_from_the_open_turn_that_it_has_held(rig):
    app, _ = desk()
    app.tool(name="book", side_effect=True, approval=True)(lambda idempotency_key: "booked")

    @app.agent(tools=["book"])
    async def books(task):
        return await task.call("book")

    node = await rig.serve(app)
    await rig.client.run("book it", intent="books", session_id="s", request_id="first")
    await rig.client.run("maybe not annabel.aside", session_id="s", request_id="later")
    await settle(rig, node)
    assert (await rig.entry("first")).later.unclear == ("maybe not annabel.aside",)

    assert ids_in(await rig.client.erase(session_id="s", cancel=True)) == ["first", "later"]
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
async def test_what_a_shadow_has_said_goes_even_if_it_ends_after_the_erasure(rig):
    app, seen = desk()

    @app.agent(shadow_of="echo")
    async def shadow(task):
        seen.ran.append(task.request_id)
        if task.request_id == "slow":
            await seen.go.wait()
        return f"annabel.said {task.request_id}"

    async def compared():
        return {e["request_id"] for e in await rig.records("events") if e["type"] == "shadowed"}

    node = await rig.serve(app)
    for name in ("quick", "slow"):
        await rig.client.run("annabel.text", intent="echo", context=ANN, request_id=name)
    await until(lambda: "slow" in seen.ran)
    await until(compared)
    await settle(rig, node)
    assert await found(rig, {"annabel.said"})
    await rig.client.erase(field=ANN)
    assert await found(rig, words_of("annabel")) == set()

    seen.go.set()
    assert await until(compared) == {"slow"}
    assert await (await settle(rig, node)).count(Search()) == 0
    await Remnants(rig.ledger).remove(wall_clock() + timedelta(minutes=1))
    await removal.compact(rig.ledger)
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
async def test_an_outbox_row_that_nobody_publishes_keeps_only_other_peoples_records(rig):
    async with rig.node(desk()[0]) as node:
        for name in ("annabel", "bernard"):
            await rig.client.run(f"{name}.text", intent="echo", request_id=name)
        await settle(rig, node)
    entries = await rig.ledger.read([("default", "annabel"), ("default", "bernard")])
    results = [Message.of(entry.result) for entry in entries.values()]
    packed = pack(snapshots.messages_for({}, entries, rig.ledger.key) + results)
    row = rig.ledger.outbox_row("row", packed, wall_clock() - DAY)
    await rig.ledger.database.write(lambda c: c.execute(tables.outbox.insert(), row))

    await rig.client.erase(request_id="annabel")
    left = select(tables.outbox.c.messages).filter_by(id="row")
    copy, result = unpack(await rig.ledger.database.read(lambda c: c.scalar(left)))
    assert (copy.topic, result.key) == ("journal", "bernard")
    assert await found(rig, {"annabel.text", "bernard.text"}) == {"bernard.text"}


@embedded_only
async def test_a_request_that_no_router_has_read_stays_and_is_reported(rig):
    async with rig.node(desk()[0]):
        pass
    await rig.client.send("annabel.text", intent="echo", context=ANN, request_id="r")
    report = await rig.client.erase(field=ANN)
    assert report.is_empty
    assert "no service has read yet: 1" in report.not_reached[0]
    await rig.serve(desk()[0])
    assert (await rig.client.wait("r")).answer == "annabel.text"


@embedded_only
async def test_events_that_have_outlasted_their_request_are_found(rig):
    node = await rig.serve(desk()[0])
    await rig.client.run("I am annabel.customer", intent="echo", request_id="r", session_id="s")
    await rig.client.run("annabel.aside", intent="echo", request_id="later", session_id="s")
    index = await settle(rig, node)
    await purge.purge_requests(rig.ledger, wall_clock() + DAY, 100)
    await indexer.rebuild(rig.bus, rig.ledger, afresh=True)
    assert await index.count(Search()) == 0
    # Release 0.1.0 did not note which requests it had purged.
    await rig.ledger.database.write(lambda c: c.execute(tables.purged_events.delete()))
    await indexer.rebuild(rig.bus, rig.ledger)
    assert await index.count(Search()) == 2

    assert ids_in(await rig.client.erase(field=ANN)) == ["later", "r"]
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
async def test_a_row_that_cannot_be_read_is_reported_and_can_be_named(rig):
    node = await rig.serve(desk()[0])
    await rig.client.run("annabel.text", intent="echo", context=ANN, request_id="r")
    await settle(rig, node)
    damage = update(tables.branches).values(record=b"{annabel.text")
    await rig.ledger.database.write(lambda connection: connection.execute(damage))
    [left] = (await rig.client.erase(field=ANN)).left
    assert (left.request_id, left.why) == ("r", "unreadable")
    await rig.client.erase(request_id="r")
    assert await found(rig, words_of("annabel")) == set()


@embedded_only
@bucket_only
async def test_files_leave_a_bucket_even_if_it_is_away_at_first(held, rig, monkeypatch):  # noqa: F811
    await rig.serve(desk()[0])
    file = File(name="r.pdf", data=b"the same bytes")
    await rig.client.run("annabel.text", intent="expenses", context=ANN, attachments=[file])
    his = await rig.client.run("bernard.text", intent="expenses", attachments=[file])
    assert await held(rig) == 4

    async def away(*_):
        raise StoreUnavailable("The bucket is away.")

    with monkeypatch.context() as broken:
        broken.setattr(BucketStore, "delete", away)
        report = await rig.client.erase(field=ANN)
    assert report.not_reached[0].startswith("The bucket is away. A keeper deletes")
    report = await rig.client.erase(field=ANN)
    assert (await held(rig), report.not_reached) == (2, [procedure._OUTSIDE])
    assert await rig.client.read_file(his, his.files[0]) == b"bernard.download"


@embedded_only
async def test_only_an_operator_of_the_tenant_erases_over_http(rig):
    operate = {"permissions": ["shunter:operate"]}
    keys = {
        "shop": {"tenant": "acme", "permissions": ["shunter:approve", "shunter:vouch"]},
        "reader": {"tenant": "acme", "permissions": ["shunter:read"]},
        "rival": operate | {"tenant": "globex", "own_tenant_only": True},
        "oncall": operate | {"tenant": "acme"},
    }
    node = await rig.serve(desk()[0])
    await rig.client.run("go", intent="asks", context=ANN, tenant="acme", request_id="r")
    async with gateway_on(node, keys) as gateway:

        async def post(who, **fields):
            return await gateway.post("/v1/erasures", {"field": ANN} | fields, who)

        for who in ("shop", "reader", "rival"):
            assert (await post(who, tenant="acme", cancel=True)).status_code == 403
        assert (await post("rival", cancel=True)).json()["requests"] == []
        assert (await post("oncall", cancel=True, dryrun=True)).status_code == 422
        assert (await post("oncall")).status_code == 409
        done = (await post("oncall", cancel=True)).json()
        assert ([each["request_id"] for each in done["requests"]], done["cancelled"]) == (["r"], 1)
        assert (await gateway.get("/v1/requests/r", "oncall")).status_code == 404
