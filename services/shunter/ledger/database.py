"""SQLite or PostgreSQL, used from threads so that the event loop never waits for it."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, StaticPool, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from shunter.errors import MissingExtra, ShunterError
from shunter.patience import Patience

T = TypeVar("T")

_MIGRATION_LOCK = 0x5348554E  # "SHUN"
_REVISION = "0001"


class Database:
    def __init__(self, url: str, *, waits: bool = True) -> None:
        self._engine = _engine(url)
        self.dialect = self._engine.dialect
        self._sqlite = self.dialect.name == "sqlite"
        self.name = self._engine.url.set(drivername=self._engine.name, query={}).render_as_string()
        # SQLite has one writer, so more threads would only queue on its lock.
        self._threads = ThreadPoolExecutor(1 if self._sqlite else 4, "shunter-ledger")
        self._patiently = Patience(f"The ledger at {self.name}", _away, waits=waits)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await self._run(work, writes=False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. It runs again if that fails, or seems to have."""
        return await self._run(work, writes=True)

    async def _run(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        def transact() -> T:
            with self._engine.begin() as connection:
                if writes and self._sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

        def attempt() -> T:
            # Another process may insert the same key first. The next try reads its row.
            for _ in range(5):
                try:
                    return transact()
                except exc.IntegrityError:
                    continue
            return transact()

        loop = asyncio.get_running_loop()
        return await self._patiently(lambda: loop.run_in_executor(self._threads, attempt))

    def upsert(self, table: Table, **changes: Any) -> Any:
        """An insert that, where the primary key exists, makes the changes or else replaces."""
        insert = (sqlite.insert if self._sqlite else postgresql.insert)(table)
        rest = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes or rest)

    async def migrate(self) -> None:
        """Bring the tables up to date. Any number of processes may do so at once."""
        try:
            await self.write(self._migrate)
        except exc.DBAPIError as error:
            raise ShunterError(f"The ledger at {self.name} cannot be used: {error.orig}") from error

    def _migrate(self, connection: Connection) -> None:
        if not self._sqlite:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        if connection.dialect.has_table(connection, "shunter_version"):
            found = connection.exec_driver_sql("SELECT * FROM shunter_version").scalar()
            if found == _REVISION:
                return  # without importing Alembic, which is slow
            if found is not None and found > _REVISION:
                raise ShunterError(
                    f"The ledger at {self.name} is at revision {found}, and this version of "
                    f"Shunter knows only {_REVISION}. Upgrade Shunter."
                )
        from alembic import command, config

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "shunter.ledger:migrations")
        command.upgrade(settings, "head")

    async def close(self) -> None:
        with suppress(RuntimeError):  # at the interpreter's exit, the threads take no more work
            await asyncio.get_running_loop().run_in_executor(self._threads, self._engine.dispose)
        self._threads.shutdown(wait=False)


def _away(error: BaseException) -> bool:
    """Whether waiting may help. A missing table or grant counts: no record is to blame for it."""
    if not isinstance(error, exc.DBAPIError) or isinstance(
        error, exc.DataError | exc.IntegrityError
    ):
        return False
    hopeless = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB)
    return getattr(error.orig, "sqlite_errorcode", None) not in hopeless


def _engine(address: str) -> Engine:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is not None and url.get_backend_name() == "sqlite":
        in_memory = url.database in (None, "", ":memory:")
        engine = create_engine(
            url,
            hide_parameters=True,
            connect_args={"isolation_level": None, "check_same_thread": False, "timeout": 5},
            **({"poolclass": StaticPool} if in_memory else {}),
        )
        # FULL, because a claim that a power cut could undo would let a payment be made twice.
        _on_connect(engine, "PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL")
        return engine
    if url is not None and url.get_backend_name() in ("postgresql", "postgres"):
        defaults = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
        url = url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query))
        try:
            engine = create_engine(url, hide_parameters=True, isolation_level="READ COMMITTED")
        except ImportError:
            raise MissingExtra("A PostgreSQL ledger", "postgres") from None
        # A process that is frozen in mid-transaction must not keep other requests' rows locked.
        _on_connect(engine, "SET idle_in_transaction_session_timeout = '10s'")
        return engine
    raise ShunterError(
        "The ledger's URL is not understood. Expected sqlite:///FILE or postgresql://HOST/DATABASE."
    )


def _on_connect(engine: Engine, *statements: str) -> None:
    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
