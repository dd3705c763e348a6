"""While the last release may be running, each new feature is refused or stays off."""

import asyncio
from datetime import timedelta

import pytest

from shunter import File, Refused, ShunterError
from shunter.contracts.codec import digest
from shunter.contracts.request import retry_id
from shunter.core import last_release
from shunter.core.decision import Decision
from shunter.ledger import revisions
from shunter.operations import catalog_changes
from shunter.server import upgrade
from shunter.server.startup import publish_catalog
from tests.core.cases import context_of, packet_in
from tests.rig import embedded_only, quick_app, until

pytestmark = embedded_only

REFUSAL = "cannot be used while the upgrade from Shunter 0.1.0 is under way"
LATER = "2099-01-01T00:00:00Z"
RECEIPT = {"name": "r.pdf", "media_type": "application/pdf", "url": "https://example.com/r.pdf"}


def shop(paid=None, gate=None, **policy):
    catalog = {
        "fields": {"order": {"pattern": r"(?i)o\d{4}"}},
        "intents": {
            "chat": {"examples": ["tell me the opening hours"]},
            "refund": {"rules": "refund", "inputs": "order", "risk": "high"},
        },
    }
    app = quick_app(catalog, **policy)

    @app.agent(capabilities=["chat"], concurrency=1)
    async def clerk(task):
        match task.text:
            case "sleep":
                await task.sleep("1d")
            case "abort":
                return task.abort("no seat")
            case "file":
                return task.answer("Here.", files=[File(**RECEIPT)])
            case "submit":
                await task.submit("later", intent="chat", not_before=LATER)
            case "block":
                await gate.wait()
        return "Done."

    @app.tool(side_effect=True, once_per=["order"], distinct_by=["order"])
    async def pay(order, idempotency_key):
        paid.append(order)

    @app.agent(capabilities=["refund"], tools=["pay"], max_risk="high")
    async def cashier(task):
        if gate:
            await gate.wait()
        await task.call("pay", order=task.inputs["order"].lower())
        return "Paid."

    return app


async def new_things(rig, *request_ids):
    entries = [await rig.entry(request_id) for request_id in request_ids]
    return [new.what for entry in entries for new in last_release.new_in_entry(entry)]


async def test_an_agent_that_uses_a_new_feature_goes_to_review_until_the_finish(rig, old):
    await rig.serve(shop())
    named = {"sleep": "A sleep", "abort": "task.abort", "file": "A file", "submit": "A timer"}
    for text, feature in named.items():
        result = await rig.client.run(text, intent="chat", timeout=60)
        assert result.status == "needs_review"
        assert result.waits[0].detail.startswith(feature)
        assert REFUSAL in result.waits[0].detail
        assert await new_things(rig, result.request_id) == []

    await old.finish_upgrade()
    assert (await rig.client.run("sleep", intent="chat", timeout=60)).status == "pending"
    assert (await rig.client.run("abort", intent="chat", timeout=60)).reason == "aborted"


async def test_a_client_that_has_the_ledger_refuses_before_it_publishes(rig, old):
    await rig.serve(shop())
    client = rig.client
    await client.send("help", intent="nothing", request_id="r-1")
    await client.wait("r-1", timeout=60)
    for call in (
        client.send("help", not_before=LATER),
        client.send("help", attachments=[RECEIPT]),
        client.answer("r-1", "w", "here", attachments=[RECEIPT]),
        client.signal("arrived"),
        client.take("s-1", by="maria"),
        client.retry("r-1"),
        client.bulk("retry", status="failed"),
    ):
        with pytest.raises(Refused, match=REFUSAL):
            await call
    assert len(await rig.records("requests")) == 1
    assert await rig.records("commands") == []


async def test_the_services_refuse_what_reaches_the_topics(rig, old):
    await rig.serve(shop())
    retry = {"request_id": retry_id("default", "r-1"), "retry_of": "r-1"}
    for fields in ({"request_id": "r-1", "not_before": LATER}, retry):
        await rig.publish("requests", {"text": "help", "intent": "chat"} | fields)
    await rig.publish("commands", {"command": "signal", "name": "arrived"})
    await rig.publish("commands", {"command": "take", "session_id": "s-1", "by": "maria"})

    async def letters():
        found = await rig.client.dead_letters()
        return len(found) == 4 and found

    assert all(d.cause == "upgrading" and REFUSAL in d.detail for d in await until(letters))
    result = await rig.client.wait("r-1", timeout=60)
    assert (result.status, result.reason) == ("rejected", "upgrading")
    assert await rig.entry(retry["request_id"]) is None  # So the retry can be made afterwards.


async def test_a_catalog_with_new_keys_is_refused_until_no_old_process_is_left(rig, old):
    node, catalog = await rig.serve(shop()), shop(outage="1h")._project().catalog
    with pytest.raises(ShunterError, match=r"sets policy\.outage, which .* would ignore.*: old-1"):
        await publish_catalog(rig.bus, catalog)
    with pytest.raises(ShunterError, match="Replace or stop these processes: old-1"):
        await upgrade.finish(rig.bus, rig.ledger, rig.ledger.database.clock, 15)

    await old.stop()
    await publish_catalog(rig.bus, catalog)
    await until(lambda: node.view.catalog.version == catalog.version)
    assert await rig.ledger.database.read(revisions.read) == ("0002", "0002")


async def test_a_keeper_finishes_once_no_old_process_has_been_heard_for_ten_minutes(rig, old):
    node, reads = await rig.serve(shop()), []
    database, clock = node.ledger.database, node.view.clock
    is_upgrading = database.is_upgrading
    database.is_upgrading = lambda: reads.append(1) or is_upgrading()
    await old.stop()
    await until(lambda: len(reads) >= 2)
    assert await rig.ledger.database.is_upgrading()

    heard = node._upgrade._old_heard
    await until(lambda: node.view.fleet.beats["old-1"].roles == [])
    node.view.clock = lambda: max(clock(), heard + timedelta(seconds=upgrade.QUIET_SECONDS + 60))
    await until(lambda: not node.view.fleet.upgrading)
    assert not await rig.ledger.database.is_upgrading()


async def test_an_embedded_process_with_every_role_finishes_as_it_starts(rig, old):
    await old.stop()
    async with rig.node(shop(), "router") as router:
        assert router.view.fleet.upgrading
    async with rig.node(shop()) as whole:
        assert not whole.view.fleet.upgrading


async def test_a_shared_ledger_is_finished_only_on_an_operators_word(rig, old):
    await rig.serve(shop())
    await rig.client.run("help", intent="chat", request_id="r-1", timeout=60)
    await until(lambda: rig.client.trace("r-1"))
    other = type(rig.ledger)(rig.ledger.database, "other.", embedded=True)
    await until(lambda: upgrade.other_prefixes(other))
    await old.stop()
    with pytest.raises(ShunterError, match=f"shared with the prefix {rig.settings.prefix}"):
        await upgrade.finish(rig.bus, other, other.database.clock, 15)
    catalog = shop(outage="1h")._project().catalog  # No process could start on it.
    with pytest.raises(ShunterError, match=r"sets policy\.outage\. The ledger is shared"):
        await catalog_changes.apply(rig.bus, other, catalog, by="maria")
    await upgrade.finish(rig.bus, other, other.database.clock, 15, all_prefixes=True)
    assert not await other.database.is_upgrading()


async def test_a_full_worker_leaves_its_tasks_on_their_topic(rig, old):
    gate = asyncio.Event()
    node = await rig.serve(shop(gate=gate))
    sent = [await rig.client.send("block", intent="chat") for _ in range(4)]
    await rig.reaches(sent[-1], "queued")
    await rig.reaches(sent[0], "running")
    assert await node.loops["tasks.clerk"].consumer.room() == 0
    gate.set()
    for request_id in sent:
        assert (await rig.client.wait(request_id, timeout=60)).status == "completed"
    assert [e for e in await rig.records("events") if e["type"] == "delayed"] == []


async def test_a_sessions_messages_are_read_as_the_last_release_reads_them(rig, old):
    gate, paid = asyncio.Event(), []
    await rig.serve(shop(paid, gate))

    async def say(request_id, text, **fields):
        return await rig.client.run(text, request_id=request_id, timeout=60, **fields)

    assert (await say("alone", "thanks")).reason == "unsure_intent"
    assert (await say("hi", "hi", session_id="s-0")).reason == "unsure_intent"
    assert (await say("person", "let me talk to a human", session_id="s-0")).status == "needs_input"
    assert (await say("ask", "refund my order", session_id="s-1")).reason == "missing_input"
    await rig.client.send("O1001", session_id="s-1", request_id="reply")
    await rig.reaches("reply", "running")
    await rig.client.send("never mind", session_id="s-1", request_id="stop")
    await until(lambda: rig.entry("stop"))
    assert await new_things(rig, "alone", "hi", "person", "ask", "reply", "stop") == []
    assert (await rig.entry("reply")).state == "open"

    await old.finish_upgrade()

    async def chats():
        return (await rig.client.run("thanks", timeout=60)).reason == "small_talk"

    await until(chats)
    gate.set()


async def test_an_old_worker_would_insist_on_a_yes_too_and_would_find_the_claim(rig, old):
    await rig.serve(shop(paid := []))
    asked = await rig.client.run("refund O1001 purple monkey dishwasher", timeout=60)
    assert asked.reason == "confirmation_required"
    assert (await rig.entry(asked.request_id)).packet.tentative
    await rig.client.answer(asked.request_id, asked.waits[0].wait_id, "yes", timeout=60)
    assert paid == ["o1001"]
    [claim] = (await rig.entry(asked.request_id)).claims  # It is named as the last release would.
    assert claim.key == digest(("default", asked.request_id), "pay", {"order": "o1001"})
    assert claim.once == digest("default", "pay", {"order": "o1001"})


async def test_the_ledger_stores_nothing_that_the_last_release_could_not_read(rig, old):
    ctx = context_of({"a": {}})
    ctx.fleet.upgrading, packet = True, packet_in(ctx, "r-1")
    edits = [(packet.key, lambda *_: Decision([ctx.event(packet, "woke", "it woke")]))]
    with pytest.raises(last_release.TooNew, match=r"Event\.type=woke"):
        await rig.ledger.change(edits, lambda: ctx)
    await old.finish_upgrade()
    assert (await rig.ledger.change(edits, lambda: ctx)).messages
