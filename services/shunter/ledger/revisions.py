"""This module keeps the ledger's two revisions, and migrates its tables while they are in use.

`shunter_schema` says which migrations have run. They only add, so older code can go on.
`shunter_version` names the oldest code that may use the ledger, and any older code refuses to
start. A migration leaves it alone. It is raised when the upgrade is finished, and from then on new
features may be used: see `server/upgrade.py`.
"""

import threading
from typing import NamedTuple

from sqlalchemy import Connection, exc, inspect, select, update

from shunter.core.last_release import OWN_REVISION
from shunter.ledger.database_errors import lacked_a_lock
from shunter.ledger.tables import metadata, oldest_code, requests

SCHEMA = "shunter_schema"
_MIGRATION_LOCK = 0x5348554E  # "SHUN"
_ALEMBIC = threading.Lock()  # Alembic keeps the running migration in global variables.
# Every other statement on a table queues behind a migration that waits for it. This is also below
# PostgreSQL's `deadlock_timeout`, so that in a deadlock it is the migration that gives way.
LOCK_TIMEOUT = "500ms"


class Revisions(NamedTuple):
    tables: str | None
    oldest_code: str | None


class TablesBusy(Exception):
    """A long transaction, such as a backup's, holds a table that is to be changed."""


def read(connection: Connection) -> Revisions:
    """Return the revisions. Both are None if the ledger is empty."""
    if not connection.dialect.has_table(connection, oldest_code.name):
        return Revisions(None, None)
    oldest = read_oldest_code(connection)
    if not connection.dialect.has_table(connection, SCHEMA):  # Release 0.1.0 had only one.
        return Revisions(oldest, oldest)
    return Revisions(connection.exec_driver_sql(f"SELECT * FROM {SCHEMA}").scalar(), oldest)


def read_oldest_code(connection: Connection) -> str | None:
    found: str | None = connection.scalar(select(oldest_code.c.version_num))
    return found


def set_oldest_code(connection: Connection, revision: str) -> None:
    connection.execute(update(oldest_code).values(version_num=revision))


def migrate(connection: Connection) -> Revisions:
    """Run the migrations that the ledger lacks, in the caller's transaction."""
    is_postgres = connection.dialect.name == "postgresql"
    if is_postgres:
        # Another process's migration may take long, and so may this one's import of Alembic.
        connection.exec_driver_sql(
            "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; "
            "SET LOCAL idle_in_transaction_session_timeout = '60s'"
        )
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    found = read(connection)
    if found.tables is not None and found.tables >= OWN_REVISION:
        return found  # This spares the import of Alembic, which is slow.
    while not _ALEMBIC.acquire(blocking=not is_postgres):  # Only SQLite has a thread to block.
        connection.exec_driver_sql("SELECT pg_sleep(0.05)")
    try:
        _run_alembic(connection, found.tables, is_in_use=is_postgres and found.tables is not None)
    except exc.DBAPIError as error:
        if lacked_a_lock(error):
            raise TablesBusy from None
        raise
    finally:
        _ALEMBIC.release()
    if found.oldest_code is None:  # No older code has ever used it.
        oldest_code.create(connection, checkfirst=True)
        connection.execute(oldest_code.insert().values(version_num=OWN_REVISION))
    return read(connection)


def _run_alembic(connection: Connection, start: str | None, *, is_in_use: bool) -> None:
    from alembic import command, config

    in_use = set(inspect(connection).get_table_names() if is_in_use else ()) & {*metadata.tables}
    settings = config.Config(attributes={"connection": connection, "tables_in_use": in_use})
    settings.set_main_option("script_location", "shunter.ledger:migrations")
    if start:
        command.stamp(settings, start)  # This also loads all the code, before anything is locked.
    if in_use:
        # This lock stops no service. The wait for it is long enough to make an autovacuum give way.
        connection.exec_driver_sql("SET LOCAL lock_timeout = '3s'")
        connection.exec_driver_sql(
            f"LOCK {', '.join(sorted(in_use))} IN SHARE UPDATE EXCLUSIVE MODE"
        )
        # The services lock a request before its other rows, so this order avoids most deadlocks.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'")
        connection.exec_driver_sql(f"LOCK {requests.name}")
    command.upgrade(settings, "head")
