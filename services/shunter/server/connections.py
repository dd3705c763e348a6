"""This module opens the bus and the ledger that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from shunter.bus.embedded.bus import EmbeddedBus
from shunter.bus.interface import Bus
from shunter.bus.kafka.client_options import ClientOptions
from shunter.bus.kafka.topic_specs import TopicOverrides
from shunter.bus.signing import Signer
from shunter.ledger import key_rows
from shunter.ledger.database import Database
from shunter.ledger.fork_safety import paused_for_forks
from shunter.ledger.store import Ledger
from shunter.server.settings import DEFAULT_LEDGER, Settings
from shunter.system.clock import Clock, wall_clock
from shunter.system.keyring import Keyring


@dataclass(frozen=True)
class Connections:
    bus: Bus
    ledger: Ledger


@asynccontextmanager
async def open_ledger(settings: Settings, *, waits: bool) -> AsyncIterator[Database]:
    database = Database(
        settings.ledger or DEFAULT_LEDGER, waits=waits, keys=Keyring.from_environment()
    )
    with paused_for_forks(database):
        try:
            await database.migrate()
            await database.clock.synchronise()
            await _open_keys(database)
            if waits:  # A command stops only if it meets a lost key, so it can retire that one.
                database.keys.require(database.keys.in_use)
            yield database
        finally:
            await database.close()


async def _open_keys(database: Database) -> None:
    """Check this process's keys. A ledger that has never served is encrypted from the start."""

    def begin(connection: Connection) -> None:
        if key_rows.is_unused(connection):
            first, now = next(iter(database.keys.given)), database.clock().timestamp()
            key_rows.make_current(connection, first, now, if_first=True)

    await database.follow_keys()
    if database.keys.given and not database.keys.listed and not database.upgrading:
        await database.write(begin)
        await database.follow_keys()


@asynccontextmanager
async def open_bus(
    settings: Settings,
    database: Database | None,
    *,
    waits: bool,
    clock: Clock | None = None,
) -> AsyncIterator[Bus]:
    """Open the bus. The embedded one lives in the database, which Kafka needs only for signing."""
    bus: Bus
    clock = clock or (database.clock if database else wall_clock)
    if settings.kafka or database is None:
        from shunter.bus.kafka.bus import KafkaBus  # slow to import
        from shunter.bus.kafka.security import login

        bus = KafkaBus(
            settings.kafka or "",
            settings.prefix,
            partitions=settings.partitions,
            overrides=TopicOverrides.read(settings.topics_file),
            creates_topics=settings.create_topics,
            options=ClientOptions(settings.kafka_options),
            waits=waits,
            login=login(settings),
            signer=await Signer.from_ledger(database) if database else None,
            clock=clock,
        )
    else:
        bus = EmbeddedBus(database, settings.prefix, clock)
    try:
        yield bus
    finally:
        await bus.close()


@asynccontextmanager
async def connect(
    settings: Settings, *, waits: bool, clock: Clock | None = None
) -> AsyncIterator[Connections]:
    """Open both. With `waits`, every call waits out an outage. Without it, an outage raises."""
    async with (
        open_ledger(settings, waits=waits) as database,
        open_bus(settings, database, waits=waits, clock=clock) as bus,
    ):
        yield Connections(bus, settings.ledger_in(database))
