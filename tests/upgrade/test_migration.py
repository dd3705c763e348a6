"""The migration of a PostgreSQL ledger stops no writer, however long it has to wait."""

import asyncio
import logging

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from shunter.ledger import revisions, tables
from shunter.ledger.database import Database
from shunter.server.connections import open_ledger
from shunter.server.settings import Settings
from tests.processes.program import ROOT
from tests.released.snapshot import Snapshot
from tests.rig import until

_WRITE = "UPDATE shunter_requests SET claims = claims"
_INVALID = "SELECT count(*) FROM pg_index WHERE NOT indisvalid"
_BUILDING = """
    FROM pg_stat_activity WHERE datname = current_database()
    AND starts_with(query, 'CREATE INDEX CONCURRENTLY') AND wait_event = 'virtualxid'
"""


@pytest.fixture
async def connect(postgres):
    """Load the last release's ledger, and make connections to it."""
    Snapshot(ROOT / "tests/released/0.1.0/postgresql").load_ledger(postgres)
    opened = []

    async def make(**how):
        opened.append(await psycopg.AsyncConnection.connect(postgres, **how))
        return opened[-1]

    yield make
    for connection in opened:
        await connection.close()


@pytest.fixture
async def database(request, postgres):
    pooled = getattr(request, "param", None) == "pooled"
    opened = Database(request.getfixturevalue("pgbouncer").url if pooled else postgres, waits=False)
    yield opened
    await opened.close()


async def number(connection, query):
    return (await (await connection.execute(query)).fetchone())[0]


def differences(connection):
    context = MigrationContext.configure(connection, opts={"version_table": revisions.SCHEMA})
    return compare_metadata(context, tables.metadata)


async def test_it_gives_way_to_writers_while_a_backup_holds_a_table(connect, database, caplog):
    backup, writer = await connect(), await connect(autocommit=True)
    await backup.execute("LOCK shunter_branches IN ACCESS SHARE MODE")
    migration = asyncio.create_task(database.migrate())

    async def writes_until_it_has_warned():
        await writer.execute(_WRITE)  # Behind a migration that kept waiting, this would not return.
        return any("waits for a long transaction" in r.message for r in caplog.records)

    with caplog.at_level(logging.WARNING):
        await until(writes_until_it_has_warned)
    assert not migration.done()
    await backup.commit()
    await migration
    assert await database.read(revisions.read) == ("0002", "0001")
    assert await database.read(differences) == []


@pytest.mark.parametrize("database", ["direct", "pooled"], indirect=True)
async def test_an_index_is_built_beside_writers_and_anew_after_an_interruption(
    connect, database, postgres
):
    report, writer = await connect(), await connect(autocommit=True)
    await report.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    await report.execute("SELECT 1")  # A concurrent build waits for this snapshot.
    migration = asyncio.create_task(database.migrate())
    await until(lambda: number(writer, f"SELECT count(*) {_BUILDING}"))

    await writer.execute(_WRITE)
    await writer.execute("UPDATE shunter_branches SET due = due")
    async with open_ledger(Settings(ledger=postgres), waits=False) as second:
        assert not await second.build_indexes()  # It starts, and leaves the build to the first.
    await writer.execute(f"SELECT pg_cancel_backend(pid) {_BUILDING}")
    await asyncio.gather(migration, return_exceptions=True)
    assert await number(writer, _INVALID) == 1

    await report.commit()
    await until(database.build_indexes)
    assert await number(writer, _INVALID) == 0
    assert await database.read(differences) == []
