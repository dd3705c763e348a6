"""Topics that exist already, and other systems' formats, written and read by confluent-kafka."""

import asyncio
import json
import random
import subprocess
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import pytest
from aiokafka.client import AIOKafkaClient
from aiokafka.errors import GroupLoadInProgressError, NotCoordinatorForGroupError
from aiokafka.protocol.commit import OffsetFetchRequest, OffsetFetchResponse_v3

from shunter import Client, ShunterError
from shunter.contracts import topics
from shunter.server.startup import publish_catalog
from tests.bus.foreign import Foreign
from tests.bus.test_buses import take
from tests.infrastructure.kafka import jars
from tests.rig import kafka_only, quick_app, until
from tests.router.test_request_formats import BINARY, EVENT, HELLO, TRACEPARENT

pytestmark = kafka_only


@pytest.fixture
def foreign(kafka):
    return Foreign(kafka)


@pytest.fixture
def their(prefix):
    """A name outside the prefix."""
    return lambda name: f"their-{prefix}{name}"


def desk(runs, guards=(), **sources):
    app = quick_app({"sources": sources}, guards=guards)

    @app.agent(permissions=["read"])
    def echo(task):
        runs.append(task.text)
        return task.ask("Sure?") if task.text == "ask" and not task.replies else task.text

    return app


def mapped(topic, **keys):
    fixed = {"intent": "echo", "tenant": "acme", "permissions": "read"}
    return {"topic": topic, "text": "body", "request_id": "id"} | fixed | keys


def ticket(body, **more):
    return {"id": body, "body": body} | more


async def test_a_source_is_served_from_its_end_and_every_result_is_replied(rig, foreign, their):
    tickets, replies = [await foreign.create(their(name)) for name in ("tickets", "replies")]
    await foreign.send(tickets, ticket("old refund", kind="new"))
    runs = []
    source = mapped(tickets, reply_to=replies, where={"kind": "new"})
    await rig.serve(desk(runs, tickets=source))
    await rig.client.run("not theirs", intent="echo", permissions=["read"])

    headers = {"correlation_id": "c-1", "traceparent": TRACEPARENT}
    passed_over = [ticket("closed", kind="closed"), None]
    await foreign.send(tickets, *passed_over, ticket("ask", kind="new"), headers=headers)
    [asked] = await foreign.read(replies, 1)
    [wait] = json.loads(asked.value())["waits"]
    await rig.client.answer("ask", wait["wait_id"], "yes", tenant="acme")
    await foreign.read(replies, 2)
    await foreign.send(tickets, ticket("ask", kind="new"))  # again, with no correlation id
    await foreign.read(replies, 3)
    await foreign.send(tickets, {"id": "empty", "kind": "new"})
    records = await foreign.read(replies, 4)

    copies = [json.loads(record.value()) for record in records]
    assert copies == [r for r in await rig.records("results") if r["tenant"] == "acme"]
    assert [c["status"] for c in copies] == ["needs_input", "completed", "completed", "rejected"]
    assert copies[1] == copies[2]
    assert (copies[1]["trace_id"], copies[1]["source"]) == ("a" * 32, "tickets")
    assert (records[1].key(), dict(records[1].headers())["correlation_id"]) == (b"ask", b"c-1")
    assert copies[3]["detail"] == "the source tickets found no text at body"
    assert runs == ["not theirs", "ask", "ask"]
    assert [letter.origin.topic for letter in await rig.client.dead_letters()] == [tickets]


async def test_the_guards_see_what_a_source_brings(rig, foreign, their):
    tickets, runs = await foreign.create(their("tickets")), []
    guards = [lambda incoming: incoming.replace("guarded")]
    await rig.serve(desk(runs, guards, tickets=mapped(tickets)))
    await foreign.send(tickets, ticket("raw"))
    assert await until(lambda: runs) == ["guarded"]


async def test_sources_follow_the_catalog_and_miss_nothing_meanwhile(rig, foreign, their):
    first, second = [await foreign.create(their(name)) for name in ("first", "second")]
    runs = []
    node = await rig.serve(desk(runs, a=mapped(first)))
    await foreign.send(first, ticket("one"))
    await until(lambda: runs == ["one"])

    await publish_catalog(rig.bus, desk([], b=mapped(second))._project().catalog)
    await foreign.send(second, ticket("two"))
    await until(lambda: runs == ["one", "two"])
    assert list(node.services["router"].sources.loops) == [f"router.sources.b.{second}"]

    await foreign.send(first, {"id": "three", "renamed": "three"})
    await publish_catalog(rig.bus, desk([], a=mapped(first, text="renamed"))._project().catalog)
    await until(lambda: runs == ["one", "two", "three"])


async def test_a_start_is_fixed_once_and_a_later_partition_is_read_whole(rig, foreign, their):
    name = await foreign.create(their("tickets"), retention_ms=-1)
    topic = topics.foreign(name)
    for year in (2020, 2022):
        at = int(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000)
        await foreign.send(name, str(year).encode(), timestamp=at)
    starts = {"end": "end", "all": "beginning", "since": datetime(2021, 1, 1, tzinfo=UTC)}
    for group, start in starts.items():
        await rig.bus.begin(topic, group, start)
    await foreign.widen(name, 2)
    await foreign.send(name, b"new", partition=0)
    await foreign.send(name, b"wide", partition=1)
    for group, old in {"end": [], "all": [b"2020", b"2022"], "since": [b"2022"]}.items():
        await rig.bus.begin(topic, group, "end")
        assert (await rig.bus.lags({topic: group}))[topic].behind == len(old) + 2
        member = await rig.bus.subscribe(topic, group)
        assert sorted(d.value for d in await take(member, len(old) + 2)) == [*old, b"new", b"wide"]
        await member.close()


@pytest.mark.parametrize("error", [GroupLoadInProgressError, NotCoordinatorForGroupError])
async def test_a_coordinator_that_is_loading_or_has_moved_does_not_make_a_group_seem_new(
    rig, foreign, their, monkeypatch, error
):
    name = await foreign.create(their("tickets"))
    topic = topics.foreign(name)
    await foreign.send(name, b"old refund")
    await rig.bus.begin(topic, "desk", "end")
    await foreign.send(name, b"sent while down")
    loading, send = cycle([True, False]), AIOKafkaClient.send

    async def just_restarted(client, node, request, **how):
        if isinstance(request, OffsetFetchRequest) and next(loading):
            return OffsetFetchResponse_v3(0, [], error.errno)
        return await send(client, node, request, **how)

    monkeypatch.setattr(AIOKafkaClient, "send", just_restarted)
    await rig.bus.begin(topic, "desk", "end")
    assert (await rig.bus.lags({topic: "desk"}))[topic].behind == 1
    member = await rig.bus.subscribe(topic, "desk")
    assert [delivery.value for delivery in await take(member, 1)] == [b"sent while down"]
    await member.close()


async def test_a_persons_words_go_to_the_reply_topic_of_the_sessions_source(rig, foreign, their):
    tickets, replies = [await foreign.create(their(name)) for name in ("tickets", "replies")]
    await rig.serve(desk([], tickets=mapped(tickets, reply_to=replies, session_id="chat")))
    await foreign.send(tickets, ticket("one", chat="s-1"), headers={"correlation_id": "c-1"})
    await foreign.read(replies, 1)
    await rig.client.take("s-1", by="maria", tenant="acme")
    await rig.client.say("s-1", "Hello", tenant="acme")
    said = (await foreign.read(replies, 3))[2]
    assert json.loads(said.value())["answer"] == "Hello"
    assert dict(said.headers())["correlation_id"] == b"c-1"


async def test_a_bad_reply_topic_holds_up_only_its_replies_which_outlive_the_router(
    rig, foreign, their, caplog
):
    tickets, runs = await foreign.create(their("tickets")), []
    app = desk(runs, tickets=mapped(tickets, reply_to=their("replies")))
    await rig.serve(app, "worker,validator,keeper")
    async with rig.node(app, "router"):
        for body in ("one", "big" + random.Random(0).randbytes(4000).hex(), "two"):  # even in gzip
            await foreign.send(tickets, {"id": body[:3], "body": body})
            assert (await rig.client.wait(body[:3], tenant="acme")).answer == body
        await until(lambda: f"The topic {their('replies')} of Kafka" in caplog.text)
    await foreign.create(their("replies"), max_message_bytes=2000)
    await rig.serve(app, "router")
    replies = await foreign.read(their("replies"), 2)
    assert [json.loads(reply.value())["answer"] for reply in replies] == ["one", "two"]
    [letter] = await rig.client.dead_letters()
    assert "MessageSizeTooLarge" in letter.detail


async def test_a_catalog_whose_source_is_missing_is_not_applied(rig, their):
    catalog = desk([], a=mapped(their("typo")))._project().catalog
    async with Client(rig.settings.kafka, prefix=rig.settings.prefix) as operator:
        with pytest.raises(ShunterError, match=f"{their('typo')} .* no such topic"):
            await publish_catalog(operator._bus, catalog)
    assert await rig.records("catalog") == []


async def test_events_and_framed_json_are_requests_whose_correlation_id_comes_back(rig, foreign):
    app, runs = quick_app(), []
    app.agent(name="a", examples=["hello"])(lambda task: runs.append(task.text) or "done")
    await rig.serve(app)
    requests, results = (rig.settings.prefix + name for name in ("requests", "results"))
    await foreign.send(requests, HELLO, headers=BINARY | {"ce_traceparent": TRACEPARENT})
    await foreign.read(results, 1)
    structured = {"content-type": "application/cloudevents+json"}
    await foreign.send(requests, EVENT | {"data": {"text": "hello"}}, headers=structured)
    await foreign.read(results, 2)
    await foreign.send(requests, b"\0\0\0\0\7" + HELLO, headers={"correlation_id": "订单-7"})
    binary, again, framed = await foreign.read(results, 3)

    assert binary.value() == again.value()
    assert json.loads(binary.value())["trace_id"] == "a" * 32
    for record, expected in ((binary, "e-1"), (again, "e-1"), (framed, "订单-7")):
        assert json.loads(record.value())["correlation_id"] == expected
        assert dict(record.headers())["correlation_id"] == expected.encode()
    assert runs == ["hello", "hello"]


async def test_the_example_in_java_gets_its_result(rig):
    await rig.serve(desk([]))
    request = {"request_id": "j-1", "text": "hello", "intent": "echo", "permissions": ["read"]}
    example = Path(__file__).parents[2] / "examples/producer/Ask.java"
    where = rig.settings
    argv = ["java", "-cp", jars() / "*", example, where.kafka, where.prefix, json.dumps(request)]
    ran = await asyncio.to_thread(
        subprocess.run, [*argv, "j-1"], capture_output=True, text=True, timeout=120
    )
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout.splitlines()[-1])["answer"] == "hello"
