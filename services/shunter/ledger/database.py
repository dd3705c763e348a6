"""The ledger's database: transactions that wait out an outage, and migrations."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, exc
from sqlalchemy.dialects import postgresql, sqlite

from shunter.errors import ShunterError
from shunter.ledger.engines import engine_for
from shunter.patience import Patience

T = TypeVar("T")

_MIGRATION_LOCK = 0x5348554E  # "SHUN"
_REVISION = "0001"


class Database:
    def __init__(self, url: str, *, waits: bool = True) -> None:
        self._server = engine_for(url)
        engine = self._server.engine
        self.dialect, self._sqlite = engine.dialect, engine.name == "sqlite"
        self.name = engine.url.set(drivername=engine.name, query={}).render_as_string()
        self._patiently = Patience(f"The ledger at {self.name}", _away, waits=waits)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await self._run(work, writes=False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction. It runs again if that fails, or seems to have."""
        return await self._run(work, writes=True)

    async def _run(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        async def attempt() -> T:
            # Another process may insert the same key first. The next try reads its row.
            for _ in range(5):
                with suppress(exc.IntegrityError):
                    return await self._server.transact(work, writes=writes)
            return await self._server.transact(work, writes=writes)

        return await self._patiently(attempt)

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
        await self._server.close()


def _away(error: BaseException) -> bool:
    """Whether waiting may help. A missing table or grant counts: no record is to blame for it."""
    if not isinstance(error, exc.DBAPIError) or isinstance(
        error, exc.DataError | exc.IntegrityError
    ):
        return False
    hopeless = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB)
    return getattr(error.orig, "sqlite_errorcode", None) not in hopeless
