"""A transaction on SQLite or PostgreSQL, for which the event loop never waits."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, event, exc, make_url

from shunter.errors import MissingExtra, ShunterError

T = TypeVar("T")

# A plan made while a table was small reads all of it, and is kept until the next ANALYZE however
# the table grows. JIT goes too, since it would compile every plan that cannot avoid such a scan.
_BY_INDEX = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "enable_material", "jit")


class Sqlite:
    """On one thread, since more would only queue on its lock."""

    def __init__(self, url: URL) -> None:
        in_memory = url.database in (None, "", ":memory:")
        self.engine = create_engine(
            url,
            hide_parameters=True,
            connect_args={"isolation_level": None, "check_same_thread": False, "timeout": 5},
            **({"poolclass": StaticPool} if in_memory else {}),
        )
        # FULL, because a claim that a power cut could undo would let a payment be made twice.
        _on_connect(self.engine, "PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL")
        self._thread = ThreadPoolExecutor(1, "shunter-ledger")

    async def transact(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        def run() -> T:
            with self.engine.begin() as connection:
                if writes:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def close(self) -> None:
        with suppress(RuntimeError):  # at the interpreter's exit, the thread takes no more work
            await asyncio.get_running_loop().run_in_executor(self._thread, self.engine.dispose)
        self._thread.shutdown(wait=False)


class Postgres:
    """On the loop itself. Passing the GIL to and from threads cost a fifth of the throughput."""

    def __init__(self, url: URL) -> None:
        defaults = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
        try:
            from sqlalchemy.ext.asyncio import create_async_engine

            self._pool = create_async_engine(
                url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query)),
                hide_parameters=True,
                isolation_level="READ COMMITTED",
            )
        except ImportError:
            raise MissingExtra("A PostgreSQL ledger", "postgres") from None
        self.engine = self._pool.sync_engine
        _on_connect(
            self.engine,
            # A process that is frozen in mid-transaction must not keep other requests' rows locked.
            "SET idle_in_transaction_session_timeout = '10s'",
            *(f"SET {setting} = off" for setting in _BY_INDEX),
        )
        self._connections = asyncio.Semaphore(4)
        self._running: set[asyncio.Task[Any]] = set()

    async def transact(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        """Once begun it outlives its caller, whom a silent server must not keep from stopping."""

        async def run() -> T:
            async with self._pool.begin() as connection:
                return await connection.run_sync(work)

        await self._connections.acquire()
        self._running.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._ended)
        return await asyncio.shield(task)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        self._connections.release()
        if not task.cancelled():
            task.exception()  # its caller may have gone

    async def close(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=1)
        await self._pool.dispose()


def engine_for(address: str) -> Sqlite | Postgres:
    with suppress(exc.ArgumentError, ValueError):
        url = make_url(address)
        if url.get_backend_name() == "sqlite":
            return Sqlite(url)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return Postgres(url)
    raise ShunterError(
        "The ledger's URL is not understood. Expected sqlite:///FILE or postgresql://HOST/DATABASE."
    )


def _on_connect(engine: Engine, *statements: str) -> None:
    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: Any) -> None:
        for statement in statements:
            connection.cursor().execute(statement)
        connection.commit()
