import asyncio
from dataclasses import replace
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from shunter import ShunterError
from shunter.contracts.codec import decode, encode
from shunter.contracts.journal import JournalRecord
from shunter.core import fence
from shunter.core.decision import NOTHING, Decision
from shunter.core.last_release import OWN_REVISION
from shunter.core.ledger_entry import Branch, Claim, Entry
from shunter.ledger import migrations, revisions, snapshots, tables
from shunter.ledger.database import Database
from shunter.ledger.rows import Rows
from shunter.ledger.store import Ledger
from shunter.router.routing import route
from shunter.worker import effect_claims, lease_decisions
from tests.core.cases import NOW, context_of, packet_in

CTX = context_of({"a": {}})


@pytest.fixture(params=["sqlite", "postgresql"])
async def replicas(request, tmp_path):
    """Three connections to one new database, which they all migrate at once."""
    url = (
        request.getfixturevalue("postgres")
        if request.param == "postgresql"
        else f"sqlite:///{tmp_path}/l.db"
    )
    opened = [Database(url) for _ in range(3)]
    await asyncio.gather(*(database.migrate() for database in opened))
    yield opened
    await asyncio.gather(*(database.close() for database in opened))


def ledger_on(database, prefix="shunter."):
    return Ledger(database, prefix, embedded=False)


def task(request_id):
    return route(packet_in(CTX, request_id), "first", CTX).packet


def admit(packet, entry, ctx):
    return NOTHING if entry else Decision([packet], Entry("f", Branch("queued", packet, NOW, NOW)))


async def change(ledger, decide, packets):
    decided = await ledger.change([(p.key, partial(decide, p)) for p in packets], lambda: CTX)
    return [decision.entry.packet.request_id for decision in decided.decisions if decision.entry]


async def test_the_migrations_make_the_tables_that_the_code_uses(replicas):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "shunter_schema"})
        return compare_metadata(context, tables.metadata)

    assert await replicas[0].read(differences) == []
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == OWN_REVISION


async def test_a_ledger_from_a_later_version_is_refused(replicas):
    await replicas[0].write(
        lambda c: c.exec_driver_sql("UPDATE shunter_version SET version_num = '9999'")
    )
    with pytest.raises(ShunterError, match=r"revision 9999.*Upgrade"):
        await replicas[1].migrate()


async def test_a_ledger_that_a_later_version_has_only_migrated_can_still_be_used(replicas):
    await replicas[0].write(
        lambda c: c.exec_driver_sql("UPDATE shunter_schema SET version_num = '9999'")
    )
    await replicas[1].migrate()
    assert not await replicas[1].is_upgrading()
    assert await replicas[1].read(revisions.read) == ("9999", OWN_REVISION)


async def test_of_replicas_racing_with_duplicates_in_any_order_one_wins_each_advance(replicas):
    packets = [task(f"r-{number}") for number in range(100)]
    orders = [packets, packets[::-1], packets[50:] + packets]
    for decide in (admit, partial(lease_decisions.start, "w", "a")):
        won = await asyncio.gather(*map(change, map(ledger_on, replicas), [decide] * 3, orders))
        assert sorted(name for names in won for name in names) == sorted(
            p.request_id for p in packets
        )


async def test_a_new_due_time_leaves_what_a_later_version_stored_as_it_is(replicas):
    ledger, packet = ledger_on(replicas[0]), task("r-1")
    stored = encode(packet).replace(b'"request":{', b'"request":{"added":1,')
    assert b"added" in stored

    def admit_later(packet, entry, ctx):
        return Decision(entry=Entry("f", Branch("queued", stored, NOW, NOW)))

    def postpone(packet, entry, ctx):
        assert entry.packet.key == packet.key
        return Decision(entry=entry.with_branch(due=ctx.after(9)))

    for decide in (admit_later, postpone):
        await change(ledger, decide, [packet])
    branch = (await ledger.read([packet.key]))[packet.key].branch
    assert (branch.held, branch.due) == (stored, CTX.after(9))


async def test_output_is_offered_to_one_sweep_until_it_is_published(replicas):
    ledger, packet = ledger_on(replicas[0]), task("r-1")
    decided = await ledger.change([(packet.key, partial(admit, packet))], lambda: CTX)
    soon, late, later = (replace(CTX, now=CTX.after(seconds)) for seconds in (1, 10, 20))
    assert await ledger.unpublished(soon) is None
    assert await ledger_on(replicas[1], "other.").unpublished(late) is None
    assert (await ledger.unpublished(late)).messages == decided.messages
    assert await ledger_on(replicas[1]).unpublished(late) is None
    await ledger.published(decided.receipt)
    assert await ledger.unpublished(later) is None


async def test_a_decision_that_raises_leaves_its_whole_batch_unwritten(replicas):
    ledger, packet = ledger_on(replicas[0]), task("r-1")
    with pytest.raises(ZeroDivisionError):
        await ledger.change(
            [(packet.key, partial(admit, packet)), (("t", "x"), lambda *_: 1 / 0)], lambda: CTX
        )
    assert await ledger.read([packet.key]) == {}


async def test_a_step_that_was_taken_can_neither_renew_nor_claim_but_may_record(replicas):
    ledger, packet = ledger_on(replicas[0]), task("r-1")
    await change(ledger, admit, [packet])
    await change(ledger, partial(lease_decisions.start, "w", "a"), [packet])
    step, claim = (
        (packet.key, "main", 1),
        Claim(key="k", tool="pay", agent="a", arguments={}, holder="h"),
    )
    assert await ledger.renew([step], lambda: CTX.after(99)) == {step}
    assert await ledger.overdue(CTX.after(98), (), 10) == []
    assert (await ledger.claim(packet.key, partial(effect_claims.take_claim, claim, 1)))[0] == "go"

    def take_over(_, entry, ctx):
        return Decision(
            [], fence.advance(entry, "running", fence.next_version(entry, entry.packet), ctx, NOW)
        )

    await change(ledger, take_over, [packet])
    assert await ledger.renew([step], lambda: CTX.after(99)) == set()
    assert (
        await ledger.claim(packet.key, partial(effect_claims.take_claim, claim.but(key="j"), 1))
    )[0] == "fenced"
    await ledger.claim(
        packet.key, partial(effect_claims.record, effect_claims.done(claim, "R-1"), NOW)
    )
    [effect] = (await ledger.read([packet.key]))[packet.key].effects
    assert (effect.status, effect.result) == ("done", "R-1")


async def test_of_requests_racing_for_a_once_per_effect_one_gets_it(replicas):
    ledger, packets = ledger_on(replicas[0]), [task(f"r-{number}") for number in range(9)]
    await change(ledger, admit, packets)
    await change(ledger, partial(lease_decisions.start, "w", "a"), packets)
    claim = Claim(key="k", tool="pay", agent="a", arguments={}, holder="h", once="order 1")
    permits = await asyncio.gather(
        *(
            ledger_on(replicas[number % 3]).claim(
                packet.key, partial(effect_claims.take_claim, claim, 1), claim.once
            )
            for number, packet in enumerate(packets)
        )
    )
    assert sorted(permit for permit, _ in permits) == ["busy"] * 8 + ["go"]


@pytest.mark.parametrize(
    "url", ["desk.db", "mysql://u:hunter2@localhost/d", "sqlite:////no/such/folder/l.db"]
)
async def test_a_ledger_that_can_never_work_is_refused_at_once_without_its_password(url):
    with pytest.raises(ShunterError, match="ledger") as refusal:
        await Database(url).migrate()
    assert "hunter2" not in str(refusal.value)


def test_a_start_whose_acknowledgement_was_lost_is_still_this_workers_and_no_others():
    packet = task("r-1")
    queued = admit(packet, None, CTX).entry
    ours, duplicate, theirs = (
        lease_decisions.LeaseAttempt(worker, "a", packet, lambda _: True)
        for worker in ("w1", "w1", "w2")
    )
    assert theirs(queued, CTX).entry  # and rolled back
    running = ours(queued, CTX).entry
    assert [start(running, CTX).entry for start in (ours, duplicate, theirs)] == [
        running,
        None,
        None,
    ]


@pytest.mark.parametrize("replicas", ["postgresql"], indirect=True)
@pytest.mark.parametrize("size", [5, 20, 300])
async def test_a_plan_made_for_a_young_ledger_reads_only_the_rows_asked_for(replicas, size):
    """PostgreSQL keeps a plan until it next analyses the table, however much that has grown."""
    database, packets = replicas[0], [task(f"r-{number}") for number in range(size)]
    await change(ledger_on(database), admit, packets)
    await database.write(lambda connection: connection.exec_driver_sql("ANALYZE"))
    rows = Rows(database, "shunter.", "shunter.")
    tally = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relname ^@ 'shunter_'"""

    def rows_read(connection):
        for _ in range(20):  # after some runs, psycopg prepares it and PostgreSQL keeps a plan
            rows.load(connection, [packets[0].key], lock=True)
        later = [task(f"later-{number}") for number in range(100)]
        rows.save(connection, {}, {p.key: admit(p, None, CTX).entry for p in later})
        before = connection.exec_driver_sql(tally).scalar()
        assert rows.load(connection, [packets[0].key], lock=True)
        return connection.exec_driver_sql(tally).scalar() - before

    assert await database.write(rows_read) == 2  # the request and its branch


async def test_claims_share_the_journal_s_records_and_every_revision_is_copied(replicas):
    ledger, sent = ledger_on(replicas[0]), []
    packets = [task(f"r{number}") for number in range(10)]
    await change(ledger, admit, packets)
    await change(ledger, partial(lease_decisions.start, "w", "a"), packets)

    async def in_an_epoch(run, work):
        return await run(lambda c: c.info.update({snapshots.EPOCH: 1}) or work(c))

    async def journal(messages):
        sent.extend(decode(JournalRecord, message.value) for message in messages)
        for _ in range(50):  # The others come while this is being sent.
            await asyncio.sleep(0)

    ledger.database.gate, ledger.journal = in_an_epoch, journal
    claims = [Claim(key=key, tool="pay", agent="a", arguments={}, holder="h") for key in "jk"]
    takes = [(p.key, partial(effect_claims.take_claim, c, 1)) for p in packets for c in claims]
    permits = await asyncio.gather(*(ledger.claim(*take) for take in takes))

    assert {permit for permit, _ in permits} == {"go"}
    copies = [(key, e) for record in sent for key, e in snapshots.entries_in([record]).items()]
    assert sorted((key, len(entry.claims)) for key, entry in copies) == [
        (packet.key, count) for packet in packets for count in (1, 2)
    ]
    assert len(sent) < len(packets)
