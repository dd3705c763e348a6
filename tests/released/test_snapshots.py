"""Today's code opens what each release stored, and finishes its requests. See README.md."""

import asyncio
import json
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path
from unittest.mock import ANY

import pytest

from shunter import Client, Refused
from shunter.catalog.project import Project
from shunter.core.message import Message
from shunter.ledger.index.store import Index
from shunter.server.lifecycle import running
from shunter.server.settings import Settings
from shunter.system import keyring
from tests.gateway.rig import gateway_on
from tests.released import desk
from tests.released.snapshot import PREFIX, Snapshot, clock_from, transaction
from tests.rig import Rig, until

SNAPSHOTS = [
    pytest.param(Snapshot(release.parent / ledger), id=f"{release.parent.name}-{ledger}")
    for release in sorted(Path(__file__).parent.glob("*/catalog.yaml"))
    for ledger in ("sqlite", "postgresql")
]

# What people do, for each reason that a request waits for.
APPROVE = {"approval_required": ("approve", {"by": "maria"})}
YES = {"confirmation_required": ("answer", {"text": "yes"})}
EMAIL = {"agent_asked": ("answer", {"text": "email"})}
DECISIONS = {
    "question": {"missing_input": ("answer", {"text": "AB3001"})},
    "other-tenant": {"missing_input": ("answer", {"text": "AB1001"})},
    "review": {"review_required": ("resolve", {"text": "We are sorry."})},
    "unknown-effect": {
        "unknown_effect": ("resolve", {"text": "It was credited.", "happened": True})
    },
    "approval": APPROVE | EMAIL,
    "joining": APPROVE | EMAIL,
    "confirmation": YES,
    "queued-by-rule": YES,  # The release did not ask about it, but a later version may.
    "paused-after-approval": EMAIL,
    "paused-after-yes": EMAIL,
    "moving-unpublished": EMAIL,
    "unread-command": EMAIL,
}


def paid(order, more=""):
    return "completed", "answered", f"Paid {order}.{more}", [order]


BY_EMAIL = " Receipt by email."
# Each request's status, reason and answer, and the orders of its effects.
ENDINGS = {
    "done": paid("AB1001"),
    "done-lower-case": paid("ab1002"),
    "done-mixed-case": paid("Ab1003"),
    "done-adopted": paid("AB1001"),
    "done-unpublished": ("rejected", "denied", "This was not approved.", []),
    "payload": ("completed", "answered", desk.REPORT, []),
    "session": ("completed", "answered", "AB1004 is on its way.", []),
    "by-http": ("completed", "answered", "AB1005 is on its way.", []),
    "forestalled": ("cancelled", "cancelled", "This request was cancelled.", []),
    "question": ("completed", "answered", "AB3001 is on its way.", []),
    "other-tenant": paid("AB1001"),
    "review": ("completed", "resolved", "We are sorry.", []),
    "unknown-effect": ("completed", "resolved", "It was credited.", ["AB2001"]),
    "approval": paid("AB1006", BY_EMAIL),
    "confirmation": paid("AB1008"),
    "paused-after-approval": paid("AB1007", BY_EMAIL),
    "paused-after-yes": paid("AB1009", BY_EMAIL),
    "joining": (
        "completed",
        "answered",
        f"Paid AB1010.\n\nPaid AB1011.{BY_EMAIL}\n\nAB1012 is on its way.",
        ["AB1010", "AB1011"],
    ),
    "queued": paid("AB1016"),
    "queued-by-rule": paid("AB1017"),
    "running": paid("AB2003"),
    "reported": paid("AB1018"),
    "repeatable": paid("AB2006"),
    "moving": paid("AB1020"),
    "moving-unpublished": paid("AB1013", BY_EMAIL),
    "sleeping": paid("AB2002"),
    "closing": ("cancelled", "cancelled", ANY, ["AB2004"]),  # Today's code words its effect.
    "looking": paid("AB2005"),
    "unread-request": paid("AB1019"),
    "unread-command": paid("AB1015", BY_EMAIL),
}
KEYS = [("acme" if name == "other-tenant" else "default", name) for name in ENDINGS]
# AB1000 is the forgotten request's, and each of two tenants has an order AB1001.
PAYMENTS = sorted(["AB1000", "AB1001", *{order for *_, made in ENDINGS.values() for order in made}])


@pytest.mark.parametrize("snapshot", SNAPSHOTS)
def test_a_snapshot_holds_every_state_that_the_release_could_store(snapshot):
    def states(table):
        return {row["state"] for row in snapshot.rows(f"shunter_{table}")}

    branches = snapshot.rows("shunter_branches")
    waits = [json.loads(b["record"])["wait"] for b in branches if b["state"] == "waiting"]
    claims = [json.loads(row["claim"]) for row in snapshot.rows("shunter_claims") if row["once"]]
    topics = {record["topic"].removeprefix(PREFIX) for record in snapshot.records}

    assert states("branches") == {
        *("queued", "running", "reported", "moving", "sleeping"),
        *("settling", "looking", "waiting", "joining", "done"),
    }
    assert states("requests") == {"open", "closing", "ended", "forestalled", "forgotten"}
    assert states("claims") == {"started", "done", "void", "unknown", "repeatable"}
    assert {wait["kind"] for wait in waits} == {"question", "approval", "review"}
    assert {wait["reason"] for wait in waits} == {r for some in DECISIONS.values() for r in some}
    assert {claim["arguments"]["order_id"] for claim in claims} > {"AB1000", "ab1002", "Ab1003"}
    assert any(row["session"] for row in snapshot.rows("shunter_requests"))
    for table in ("payloads", "outbox", "submissions", "summaries", "events", "counts"):
        assert snapshot.rows(f"shunter_{table}"), table
    assert topics > {"requests", "commands", "results", "events", "dead-letters", "catalog"}
    assert topics > {"tasks.vouchers", "reports", "routing", "workers"}
    if snapshot.folder.name == "postgresql":
        assert topics > {"failures", "outcomes"}
        headers = {name for record in snapshot.records for name in record["headers"]}
        assert headers == {"shunter-seal", "traceparent", "correlation_id"}


@pytest.fixture
def stored_settings(snapshot, request, tmp_path):
    """The keys and seals depend on the prefix, so the snapshot needs a broker of its own."""
    if snapshot.folder.name == "sqlite":
        return Settings.embedded(f"sqlite:///{tmp_path}/ledger.db", PREFIX)
    kafka, postgres = request.getfixturevalue("own_kafka"), request.getfixturevalue("postgres")
    return Settings(kafka=kafka.address, ledger=postgres, prefix=PREFIX, partitions=1)


@pytest.fixture
async def upgraded(snapshot, stored_settings, keys, monkeypatch):
    """Today's services on a snapshot, five minutes after the release was killed.

    Every lease and timer has run out by then, and no deadline, wait or retention has.
    """
    settings = stored_settings
    monkeypatch.setattr(desk, "payments", snapshot.payments)
    monkeypatch.setenv(keyring.VARIABLE, keys)
    snapshot.load_ledger(settings.ledger)
    if settings.kafka:  # No offset is committed, so the services are given every record again.
        await snapshot.create_topics(settings.kafka)
        await snapshot.produce(settings.kafka)
    clock = clock_from(snapshot.stopped_at + timedelta(minutes=5))
    async with AsyncExitStack() as stack:
        services = running(Project.load(snapshot.catalog), settings, clock=clock)
        rig = Rig(settings, stack)
        rig.node = node = await stack.enter_async_context(services)
        rig.bus, rig.ledger = node.bus, node.ledger
        rig.client = await stack.enter_async_context(Client._on(rig.bus, rig.ledger, PREFIX))
        yield rig
        assert not node.tasks.broken.done(), repr(node.tasks.broken.result())


async def finish(rig):
    """Decide each wait as `DECISIONS` says, and return the results once all are final."""
    left = {name: dict(decisions) for name, decisions in DECISIONS.items()}
    unfinished = {}

    async def all_ended():
        entries = await rig.ledger.read(KEYS)
        unfinished.clear()
        for (tenant, name), entry in entries.items():
            waits = [branch.packet.wait for branch in entry.waiting.values()]
            if entry.state != "ended":
                unfinished[name] = entry.branch.state, [wait.reason for wait in waits]
            for wait in waits:
                if decision := left.get(name, {}).pop(wait.reason, None):
                    verb, fields = decision
                    ids = {"request_id": name, "tenant": tenant, "wait_id": wait.wait_id}
                    await rig.publish("commands", {"command": verb} | ids | fields, name)
        await asyncio.sleep(0.2)
        return len(entries) == len(KEYS) and not unfinished and entries

    try:
        entries = await until(all_ended)
    except TimeoutError:
        pytest.fail(f"These requests did not end: {unfinished}")
    return {name: entry.result for (_, name), entry in entries.items()}


async def replay(rig, snapshot):
    if rig.settings.kafka:
        await snapshot.produce(rig.settings.kafka)
    else:
        await rig.bus.publish(
            [
                Message(r["topic"].removeprefix(PREFIX), r["key"], r["value"], r["traceparent"])
                for r in snapshot.records
            ]
        )
    await served(rig)


async def served(rig):
    async def nothing_left():
        lags = await rig.bus.lags({t: loop.consumer.group for t, loop in rig.node.loops.items()})
        with transaction(rig.settings.ledger) as connection:
            unpublished = connection.exec_driver_sql("SELECT count(*) FROM shunter_outbox").scalar()
        return not unpublished and not any(lag.behind for lag in lags.values())

    await until(nothing_left)


@pytest.mark.parametrize("keys", ["", keyring.new_key()], ids=["clear", "encrypted"])
@pytest.mark.parametrize("snapshot", SNAPSHOTS)
async def test_every_stored_request_is_finished_and_nothing_is_paid_twice(snapshot, keys, upgraded):
    rig = upgraded
    assert bool(rig.ledger.database.keys.current) == bool(keys)
    await rig.client.send("Refund AB3002", intent="refund", request_id="forestalled")

    results = await finish(rig)
    await replay(rig, snapshot)

    whole = {name: await rig.ledger.whole(result) for name, result in results.items()}
    assert {
        name: (r.status, r.reason, r.answer, [e.arguments["order_id"] for e in r.effects])
        for name, r in whole.items()
    } == ENDINGS
    assert sorted(order for order, _ in desk.payments) == PAYMENTS
    assert await finish(rig) == results
    check_effects(snapshot, results)
    await check_published(rig, snapshot, results)
    await check_later_requests(rig, results)
    assert sorted(order for order, _ in desk.payments) == PAYMENTS


def check_effects(snapshot, results):
    """Each effect is done, under the idempotency key that the release gave it."""
    effects = {name: result.effects[0] for name, result in results.items() if result.effects}
    keys = {row["key"] for row in snapshot.rows("shunter_claims")}
    assert {effect.status for effect in effects.values()} == {"done"}
    assert {effects[name].key for name in ("sleeping", "repeatable", "running", "looking")} < keys
    assert {e.key for e in effects.values() if not e.made_by} < {key for _, key in desk.payments}
    assert {name: e.made_by for name, e in effects.items() if e.made_by} == {"done-adopted": "done"}
    assert {name: e.approved_by for name, e in effects.items() if e.approved_by} == {
        "approval": "maria",
        "paused-after-approval": "maria",
        "moving-unpublished": "maria",
        "unread-command": "omar",
    }


async def check_published(rig, snapshot, results):
    """Each request has one ending on the topics and in the index, and no record was unreadable."""
    published = await rig.records("results")
    endings = {(r["request_id"], r["id"]) for r in published if r["final"]}
    assert {e for e in endings if e[0] != "forgotten"} == {(n, r.id) for n, r in results.items()}

    [outbox] = snapshot.rows("shunter_outbox")
    unpublished = [json.loads(line) for line in outbox["messages"].split(b"\n")[1:]]
    published += await rig.records("events")
    assert [r for r in unpublished if "packet" not in r and r not in published] == []

    causes = {letter["cause"] for letter in await rig.records("dead-letters")}
    assert causes - {"forgotten"} == {"cancelled_early"}

    index = Index(rig.ledger)
    for key in KEYS:
        assert (await index.summary(key)).status == results[key[1]].status, key
    types = [event.type for _, event in await index.events(("default", "running"))]
    assert (types[0], types.count("received"), types[-1]) == ("received", 1, "settled")


async def check_later_requests(rig, results):
    """What the release stored still counts for requests that come after the upgrade."""

    def run(text, **fields):
        return rig.client.run(text, timeout=60, **fields)

    made = {"AB1000": "forgotten", "ab1002": "done-lower-case", "Ab1003": "done-mixed-case"}
    made |= {"AB1002": "done-lower-case", "aB1003": "done-mixed-case"}
    for order, maker in made.items():
        again = await run(f"Refund {order}", intent="refund")
        assert [effect.made_by for effect in again.effects] == [maker], order

    assert await run("Refund AB1001", intent="refund", request_id="done") == results["done"]
    with pytest.raises(Refused, match="has left the ledger"):
        await run("Refund AB1000", intent="refund", request_id="forgotten")

    turn = await run("Where is AB3003?", intent="shipping", session_id="s-1")
    assert turn.answer == "AB3003 is on its way. Earlier: AB1004 is on its way."

    async with gateway_on(rig.node) as gateway:
        body = {"request_id": "by-http", "intent": "shipping", "text": "Where is AB1005?"}
        assert (await gateway.post("/v1/requests", body)).json()["id"] == results["by-http"].id
