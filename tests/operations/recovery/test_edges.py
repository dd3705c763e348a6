"""These are the rare cases of a restore. The ledger is SQLite, and the bus has its own database."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing
from functools import partial

import pytest

from shunter import Client, Result, ShunterError
from shunter.bus.embedded.bus import EmbeddedBus
from shunter.contracts import topics
from shunter.contracts.packet import Step
from shunter.core import held_tasks
from shunter.core.decision import DecisionContext
from shunter.core.fleet import Fleet
from shunter.core.ledger_entry import Branch, Entry
from shunter.keeper import undoing
from shunter.ledger import checkpoint, recovery_writes, snapshots
from shunter.ledger.database import Database
from shunter.ledger.store import Ledger
from shunter.observability.tracing import Tracing
from shunter.operations.recovery import decisions
from shunter.operations.recovery.procedure import recover
from shunter.router.classifier_setup import fit
from shunter.runtime import ledger_gate
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.outbox import Outbox
from shunter.server.node import Node
from shunter.server.roles import Roles
from shunter.system.clock import wall_clock
from tests.cli.commands import shunter
from tests.core.cases import context_of, packet_in
from tests.rig import quick_app, until


class History(EmbeddedBus):
    expired_up_to = results_expired_up_to = 0
    before_journalling = None

    async def extent(self, topic, *, unserved_by=None):
        start = {"journal": self.expired_up_to, "results": self.results_expired_up_to}.get(topic, 0)
        end = (await self.read(topic, from_start=False)).end
        return {0: range(min(start, end), end)}

    async def scan(self, topic, offsets):
        async for delivery in (await self.read(topic, from_start=True)).backlog():
            if delivery.offset in offsets[0]:
                yield delivery

    async def publish(self, messages):
        if self.before_journalling and messages and messages[0].topic == topics.JOURNAL.name:
            await self.before_journalling()
        await super().publish(messages)


class Site:
    def __init__(self, stack):
        self.app, self.paid, self._stack = quick_app(), [], stack
        self._copy = stack.enter_context(
            closing(sqlite3.connect(":memory:", check_same_thread=False))
        )

        @self.app.tool(side_effect=True, once_per=["order"])
        async def pay(order, idempotency_key):
            self.paid.append(order)
            return {"order": order}

    async def start(self):
        self.database, log = Database("sqlite://"), Database("sqlite://")
        for database in (self.database, log):
            self._stack.push_async_callback(database.close)
            await database.migrate()
        self.bus = History(log, "", wall_clock)
        self._stack.push_async_callback(self.bus.close)
        await self.serve()
        self.client = await self._stack.enter_async_context(Client._on(self.bus, self.ledger, ""))

    async def serve(self):
        self.database.gate = None
        self.ledger, project = Ledger(self.database, "", embedded=False), self.app._project()
        self._ctx = partial(DecisionContext, "keeper", project.catalog, Fleet())
        outbox = Outbox(ClusterView("p", project.catalog), self.bus, self.ledger, Tracing())
        code = await self._stack.enter_async_context(project.code.opened())
        self.node = Node(outbox, code, Roles(), partial(fit, or_ngrams=True), alone=False)
        self._stack.push_async_callback(self.node.close)
        await self.node.start()

    async def dump(self):
        await self.database.read(lambda c: c.connection.driver_connection.backup(self._copy))

    async def restore(self):
        await self.database.read(lambda c: self._copy.backup(c.connection.driver_connection))

    async def recover(self):
        await until(lambda: self.node.outbox.gate.is_behind)
        return await recover(self.bus, self.ungated(), lambda: self._ctx(wall_clock()))

    def ungated(self, prefix=""):
        """Return a `Ledger` whose transactions do not pass the node's gate."""
        apart = object.__new__(Database)
        vars(apart).update(vars(self.database), gate=None)
        return Ledger(apart, prefix, embedded=False)


@pytest.fixture
async def site(monkeypatch):
    monkeypatch.setattr(ledger_gate, "UNCONFIRMED_SECONDS", 0)
    monkeypatch.setattr(ledger_gate, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(ledger_gate, "CHECKPOINT_SECONDS", 3600)
    async with AsyncExitStack() as stack:
        yield Site(stack)


async def test_a_claim_that_is_lost_before_the_journal_has_it_is_taken_again(site):
    """The restored ledger passes its check, since Kafka has not heard of the claim yet."""

    async def lose_the_claim():
        site.bus.before_journalling = None
        await site.restore()
        await site.ledger.waiting()  # This returns once the check has passed.

    @site.app.agent(tools=["pay"])
    async def refunds(task):
        await site.dump()
        site.bus.before_journalling = lose_the_claim
        await task.call("pay", order=1)
        return "Paid."

    await site.start()
    result = await site.client.run("go", intent="refunds")
    assert (result.status, site.paid) == ("completed", [1])
    assert [effect.status for effect in result.effects] == ["done"]


async def test_large_and_odd_values_come_back_as_they_were(site, monkeypatch):
    monkeypatch.setattr(snapshots, "_PART_CHARACTERS", 1000)
    order, answer = 10**30 + 1, "退款\n" * 100_000

    @site.app.agent(tools=["pay"])
    async def refunds(task):
        await task.call("pay", order=order)
        return answer

    await site.start()
    await site.dump()
    result = await site.client.run("请退款 🙂", intent="refunds")
    key = "default", result.request_id
    before = (await site.ledger.read([key]))[key]
    await site.restore()
    assert (await site.recover()).not_recovered == []
    after = (await site.ledger.read([key]))[key]
    assert (after.claims, after.packet, after.result) == (
        before.claims,
        before.packet,
        before.result,
    )
    assert after.claims[0].result == {"order": order}
    assert (await site.ledger.whole(after.result)).answer == result.answer == answer


async def test_a_signal_is_still_kept_or_consumed(site):
    @site.app.agent
    async def bags(task):
        return str(await task.wait_for("traced", key=task.text, timeout="1d"))

    await site.start()
    await site.dump()
    for tag in ("kept", "consumed"):
        await site.client.signal("traced", key=tag, data=tag)
    waiting = await site.client.run("later", intent="bags")
    await site.client.send("consumed", intent="bags", request_id="first")
    await until(lambda: is_final(site, "first"))
    await site.restore()
    await site.recover()
    await site.client.send("kept", intent="bags", request_id="second")
    await site.client.signal("traced", key="later", data="later")
    assert (await until(lambda: is_final(site, "second"))).answer == "kept"
    assert (await until(lambda: is_final(site, waiting.request_id))).answer == "later"
    assert (await site.client.run("consumed", intent="bags")).status == "pending"


async def test_a_sleeper_keeps_its_time_and_a_pause_that_was_over_is_not_made_again(site):
    @site.app.agent
    async def bags(task):
        found = await task.wait_for("traced", key=task.text)
        await task.sleep(found)
        return "Awake."

    async def has_said_that_it_sleeps(name):
        results = site.client._read(topics.RESULTS.name, Result, name)
        return "sleeping" in [result.reason async for result in results]

    async def sleeper(name):
        await until(lambda: has_said_that_it_sleeps(name))
        branch = (await site.ledger.read([("default", name)]))["default", name].branch
        return branch.state, branch.due, branch.packet.wait

    await site.start()
    for name in ("before", "after", "short"):
        await site.client.run(name, intent="bags", request_id=name)
    await site.client.signal("traced", key="before", data="1d")
    asleep = [await sleeper("before")]
    await site.dump()
    await site.client.signal("traced", key="after", data="1d")
    asleep.append(await sleeper("after"))
    await site.client.signal("traced", key="short", data="1s")
    await sleeper("short")
    await site.restore()
    await site.recover()
    assert [await sleeper(name) for name in ("before", "after")] == asleep
    assert (await until(lambda: is_final(site, "short"))).answer == "Awake."


async def is_final(site, request_id):
    result = await site.ledger.result(("default", request_id))
    return result if result and result.final else None


async def test_work_under_way_goes_on_with_no_attempt_used(site):
    attempts, release = [], asyncio.Event()

    @site.app.agent(tools=["pay"])
    async def refunds(task):
        await task.call("pay", order=1)
        attempts.append(task.attempt)
        await release.wait()
        return "Paid."

    await site.start()
    await site.dump()
    request_id = await site.client.send("go", intent="refunds")
    await until(lambda: attempts)
    await site.restore()
    assert (await site.recover()).under_way == 1
    await until(lambda: len(attempts) == 2)
    release.set()
    assert (await site.client.wait(request_id)).status == "completed"
    assert (attempts, site.paid) == ([1, 1], [1])


def test_the_trace_says_that_a_held_task_was_recovered_since_it_may_have_run():
    ctx = context_of({"a": {}})
    packet = packet_in(ctx).but(trail=[Step(agent="a", intent="track", capabilities=["track"])])
    queued = Entry("f", Branch("queued", packet, ctx.now, None))
    held, _ = held_tasks.hold(queued, packet, 7, ctx.now, "concurrency", ctx)
    resumed = decisions.resume(held, ctx)
    assert ["the ledger was recovered" in event.summary for event in resumed.send] == [True]
    assert (resumed.entry.branch.is_held, resumed.entry.packet.step.place) == (True, 7)


async def test_a_task_whose_lease_alone_was_lost_is_sent_again(site):
    runs = []

    async def dump_it_queued():
        site.bus.before_journalling = None
        await site.dump()

    @site.app.agent
    async def chat(task):
        runs.append(task.attempt)
        if len(runs) == 1:
            await site.restore()
            await asyncio.Event().wait()
        return "Hello."

    await site.start()
    await site.node.outbox.shortcuts.remove(["tasks.chat"])
    site.bus.before_journalling = dump_it_queued
    assert (await site.client.run("go", intent="chat")).status == "completed"
    assert runs == [1, 1]


async def test_a_dump_older_than_the_journal_leaves_its_waits_to_a_person(site):
    site.app.tool(name="wire", side_effect=True, approval=True)(
        lambda idempotency_key: site.paid.append("wire")
    )
    site.app.agent(name="wires", tools=["wire"])(lambda task: task.call_sync("wire") or "Sent.")
    await site.start()
    waiting = await site.client.run("go", intent="wires")
    await site.dump()
    site.bus.expired_up_to = 10**9
    await site.restore()
    gap, request = (await site.recover()).not_recovered
    assert "no longer has" in gap
    assert request.startswith(waiting.request_id)
    [review] = await site.ledger.waiting()
    assert (review.reason, review.sequence) == ("ledger_restored", 2)


async def test_an_interrupted_recovery_keeps_the_services_waiting(site, monkeypatch):
    site.app.agent(name="refunds", tools=["pay"])(lambda t: str(t.call_sync("pay", order=1)))
    await site.start()
    await site.dump()
    first = await site.client.run("go", intent="refunds")
    await site.restore()
    with monkeypatch.context() as broken:
        broken.setattr(recovery_writes, "unfinished", None)
        with pytest.raises(TypeError):
            await site.recover()
    assert (await site.recover()).was_behind
    again = await site.client.run("go", intent="refunds")
    assert (again.effects[0].made_by, site.paid) == (first.request_id, [1])


def fail(*_):
    raise ValueError


async def test_a_stop_that_outlasts_the_journal_is_no_restore(site):
    site.app.agent(name="chat")(lambda task: "Hello.")
    await site.start()
    await site.client.run("go", intent="chat")
    await site.node.drain()
    await site.node.close()
    site.bus.expired_up_to = 10**9
    await site.dump()
    await site.restore()  # The database is a new incarnation, as it is after any restart.
    await site.serve()
    assert site.node.outbox.gate.is_open


async def test_a_slow_check_does_not_move_the_checkpoint_back(site):
    site.app.agent(name="chat")(lambda task: "Hello.")
    await site.start()
    standing = await checkpoint.read(site.ledger)
    for end in (9, 5):
        moved = standing.checkpoint._replace(offsets={"journal": {0: end}})
        assert await checkpoint.replace(site.ledger, standing, moved)
    assert (await checkpoint.read(site.ledger)).checkpoint.offsets["journal"] == {0: 9}


async def test_another_deployment_s_requests_do_not_make_a_ledger_a_used_one(site):
    site.app.agent(name="chat")(lambda task: "Hello.")
    await site.start()
    await site.client.run("go", intent="chat")
    assert (await checkpoint.read(site.ungated("other."))).checkpoint.was_empty


async def test_what_a_process_with_no_journal_did_is_missed_after_an_upgrade_too(site):
    site.app.agent(name="refunds", tools=["pay"])(lambda t: str(t.call_sync("pay", order=1)))
    await site.start()
    await site.dump()
    journal, site.ledger.journal = site.ledger.journal, None
    first = await site.client.run("go", intent="refunds")
    site.ledger.journal = journal
    await site.restore()
    await site.recover()
    again = await site.client.run("go", intent="refunds")
    assert (again.effects[0].made_by, site.paid) == (first.request_id, [1])


@pytest.mark.parametrize("broken", [(snapshots, "entries_in"), (decisions, "from_snapshot")])
async def test_a_request_whose_copy_cannot_be_used_stops_and_keeps_its_keys(
    site, monkeypatch, broken
):
    site.app.tool(name="tip", side_effect=True)(lambda idempotency_key: site.paid.append("tip"))

    @site.app.agent(tools=["pay", "tip"])
    async def refunds(task):
        await task.call("pay", order=1)
        if task.text == "twice":
            if site.paid == [1]:
                await site.dump()
            await task.call("tip")
            await asyncio.Event().wait()
        return "Paid."

    await site.start()
    first = await site.client.send("twice", intent="refunds")
    await until(lambda: "tip" in site.paid)
    await site.restore()
    monkeypatch.setattr(*broken, fail)
    assert (await site.recover()).under_way == 0
    assert (await site.client.wait(first)).reason == "ledger_restored"
    assert (await site.client.run("once", intent="refunds")).effects[0].made_by == first
    assert site.paid == [1, "tip"]


async def test_a_key_that_was_given_up_after_the_dump_goes_to_its_new_holder(site):
    site.app.tool(name="release", side_effect=True)(lambda seat, idempotency_key: "released")
    site.app.tool(name="hold", side_effect=True, once_per=["seat"], undo="release")(
        lambda seat, idempotency_key: site.paid.append(seat)
    )

    @site.app.agent(tools=["hold"])
    async def seats(task):
        await task.call("hold", seat="1A")
        return str(await task.wait_for("paid", key=task.text))

    await site.start()
    await site.client.run("first", intent="seats", request_id="first")
    await site.dump()
    await site.client.cancel("first")
    await until(lambda: is_final(site, "first"))
    await site.client.run("second", intent="seats", request_id="second")
    await site.restore()
    assert (await site.recover()).not_recovered == []
    assert (await site.client.run("third", intent="seats")).effects[0].made_by == "second"
    assert site.paid == ["1A", "1A"]


async def test_an_undo_that_the_journal_has_forgotten_is_left_to_a_person(site):
    async def dump_before_the_claim(claim, *arguments):
        del site.ledger.claim
        await site.dump()
        return await claim(*arguments)

    site.app.tool(name="release", side_effect=True)(
        lambda idempotency_key: site.paid.append("back")
    )
    site.app.tool(name="hold", side_effect=True, undo="release")(lambda idempotency_key: "held")

    @site.app.agent(tools=["hold"])
    async def seats(task):
        await task.call("hold")
        return str(await task.wait_for("paid", key="1A"))

    await site.start()
    await site.client.run("go", intent="seats", request_id="r")
    site.ledger.claim = partial(dump_before_the_claim, site.ledger.claim)
    await site.client.cancel("r")
    await until(lambda: is_final(site, "r"))
    site.bus.expired_up_to = site.bus.results_expired_up_to = 10**9
    await site.restore()
    await site.recover()
    [entry] = (await site.ledger.read([("default", "r")])).values()
    _, review = undoing.next_step(entry, entry.branch.record.next, site._ctx(wall_clock()))
    assert (review.kind, site.paid) == ("review", ["back"])
    assert "restored" in review.detail


async def test_a_recovery_stops_once_another_has_finished(site, monkeypatch):
    async def overtaken(*arguments, **options):
        monkeypatch.setattr(recovery_writes, "rewrite", rewrite)
        await site.recover()
        return await rewrite(*arguments, **options)

    site.app.agent(name="refunds", tools=["pay"])(lambda t: str(t.call_sync("pay", order=1)))
    await site.start()
    await site.dump()
    await site.client.run("go", intent="refunds")
    await site.restore()
    rewrite = recovery_writes.rewrite
    monkeypatch.setattr(recovery_writes, "rewrite", overtaken)
    with pytest.raises(ShunterError, match="no longer marked as behind"):
        await site.recover()


@pytest.mark.slow
def test_on_the_embedded_bus_the_command_says_why_it_cannot_help(tmp_path):
    (tmp_path / "shunter.db").touch()
    assert "give --kafka" in shunter("ledger", "recover", cwd=tmp_path, code=1).stderr
