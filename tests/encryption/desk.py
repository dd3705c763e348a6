"""A desk that puts a marker wherever callers' data can go, and the means to search for it."""

import asyncio
import base64
import os
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch

from sqlalchemy import MetaData

from shunter import File
from shunter.contracts import topics
from shunter.ledger.compression import decompress
from shunter.server.connections import connect, open_bus
from shunter.system.keyring import VARIABLE, Key, new_key
from tests.infrastructure.postgres import _programs
from tests.released.snapshot import transaction
from tests.rig import Rig, quick_app

OLD, NEW = new_key(), new_key()
MARKER = "zqxmark"
SCAN = File(name=f"{MARKER}.pdf", data=f"%PDF {MARKER} scan".encode())


def id_of(key):
    return Key(base64.b64decode(key)).id


def having(*keys):
    """Whatever connects inside the block has these keys, and keeps them."""
    return patch.dict(os.environ, {VARIABLE: ",".join(keys)})


@asynccontextmanager
async def opened(settings, *keys):
    async with AsyncExitStack() as stack:
        with having(*keys):
            await (rig := Rig(settings, stack)).open()
        yield rig


@asynccontextmanager
async def serving(settings, app, *keys, only=None):
    async with AsyncExitStack() as stack:
        with having(*keys):
            node = await stack.enter_async_context(Rig(settings, stack).node(app, only))
        yield node


async def command(settings, keys, work):
    """Do what a `shunter` command with these keys does."""
    async with AsyncExitStack() as stack:
        with having(*keys):
            to = await stack.enter_async_context(connect(settings, waits=False))
        return await work(to)


def desk(**policy):
    app = quick_app(record={"tool_calls": "masked"}, **policy)
    app.paid = []

    @app.tool(side_effect=True, once_per=["order"])
    async def pay(order, idempotency_key):
        app.paid.append(order)
        return {"receipt": f"{MARKER} receipt"}

    @app.agent(tools=["pay"], attachments="application/pdf")
    async def refunds(task):
        paid = await task.call("pay", order=task.text)
        if task.attempt == 1:
            raise ValueError(f"{MARKER} failure")
        return task.answer(paid["receipt"], files=task.attachments)

    @app.agent()
    async def asks(task):
        return f"{MARKER} thanks" if task.replies else task.ask(f"{MARKER} which?")

    @app.agent()
    async def essays(task):
        return f"{MARKER} " * 50_000

    @app.agent()
    async def aborts(task):
        return task.abort(f"{MARKER} no seat")

    return app


def stored(settings):
    """Every value in the ledger, as a program that has no key reads it."""
    with transaction(settings.ledger) as connection:
        (metadata := MetaData()).reflect(connection)
        return [
            (f"{name}.{column}", decompress(v) if isinstance(v, bytes) else str(v).encode())
            for name, table in metadata.tables.items()
            for row in connection.execute(table.select()).mappings()
            for column, v in row.items()
        ]


def columns_with(settings, text=MARKER):
    return {column for column, value in stored(settings) if text.encode() in value}


async def dump(settings):
    """The bytes that a thief would get: `pg_dump`'s output, or SQLite's files."""
    if settings.kafka:
        argv = [_programs() / "pg_dump", settings.ledger]
        done = await asyncio.to_thread(subprocess.run, argv, check=True, capture_output=True)
        return done.stdout
    # Another process reads them, since closing a file would release this one's locks on it.
    file = settings.ledger.removeprefix("sqlite:///")
    return subprocess.run(["cat", file, f"{file}-wal"], capture_output=True).stdout


async def on_topics(settings, catalog):
    """Kafka's internal topics, as a reader with no ledger and no key finds them."""
    found = {}
    async with open_bus(settings, None, waits=False) as bus:
        for topic in topics.needed_by(catalog):
            if topics.is_signed(topic.name):
                reader = await bus.read(topic.name, from_start=True)
                found[topic.name] = [delivery async for delivery in reader.backlog()]
                await reader.close()
    return found
