"""This module holds the checks of `shunter doctor`. Each warning or problem names its fix."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Literal

from opentelemetry.sdk.trace.export import SpanExportResult

from shunter.bus.interface import Bus
from shunter.bus.kafka.bus import KafkaBus
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.source import SchemaRegistry
from shunter.core import last_release
from shunter.errors import KeyMissing, ShunterError
from shunter.ledger import checkpoint
from shunter.ledger.database import Database
from shunter.ledger.database_errors import is_read_only
from shunter.ledger.file_stores import BucketStore
from shunter.ledger.index_database import VARIABLE
from shunter.ledger.store import Ledger
from shunter.observability import tracing
from shunter.operations.model_probe import models_of, probe
from shunter.operations.status import Status, catalog_in_force, status
from shunter.router.classifier_setup import classifier_for
from shunter.router.schema_registry import decoding
from shunter.router.schema_registry.client import RegistryAway
from shunter.runtime.journal_check import JournalCheck
from shunter.runtime.ledger_gate import BEHIND, RECOVER
from shunter.server.connections import open_bus, open_ledger
from shunter.server.settings import Settings
from shunter.system.keyring import Keyring
from shunter.system.ledger_clock import TOLERANCE_SECONDS, describe_offset

_APPLY = "Run: shunter topics apply CATALOG"
_EXPORT = "Have them created from: shunter topics export CATALOG"
_INDEX = "See docs/how-to/move-the-event-index.md#when-the-index-cannot-be-used"
_KEYS = "See docs/how-to/encrypt-data.md#when-a-key-is-missing"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "problem", "skipped"]
    detail: str
    fix: str = ""


async def run_checks(settings: Settings, given: Catalog | None) -> AsyncIterator[Finding]:
    """Yield each check's finding as soon as it is known.

    The catalog `given` is compared with the one in force, and is used in its place if there is none
    or it cannot be read.
    """
    # Start the tracing check first, because the exporter is slow to give up.
    tracing = asyncio.create_task(asyncio.to_thread(_tracing))
    catalog, state = given, None
    async with AsyncExitStack() as stack:
        database, finding = await _ledger(settings, stack)
        yield finding
        if database and database.keys.given:
            yield _keys(database.keys)
        if database:
            async for finding in _index(settings.ledger_in(database)):
                yield finding
        bus, finding = await _bus(settings, database, stack)
        yield finding
        if bus is None:
            yield Finding("topics", "skipped", "they need the bus")
        else:
            lacks_catalog = isinstance(bus, KafkaBus) and await bus.missing([topics.CATALOG])
            in_force = None if lacks_catalog else await catalog_in_force(bus)
            catalog = in_force or given
            found = await _topics(bus, catalog, settings)
            for finding in (*found, _catalog(in_force, given)):
                yield finding
            if database and isinstance(bus, KafkaBus):
                async for finding in _journal(bus, settings.ledger_in(database)):
                    yield finding
            heard = not isinstance(bus, KafkaBus) or not await bus.missing([topics.WORKERS])
            if database and catalog and heard:
                state = await status(bus, settings.ledger_in(database), catalog)
    if catalog is None:
        yield Finding("model", "skipped", "it needs a catalog: shunter doctor CATALOG")
    else:
        yield await asyncio.to_thread(_encoder, catalog, state)
        for diagnosis in await asyncio.gather(*(probe(*named) for named in models_of(catalog))):
            yield Finding("model", *diagnosis)
        if registry := catalog.policy.schema_registry:
            yield await _registry(registry)
    if settings.files:
        yield await _bucket(settings.files)
    yield await tracing
    for finding in _clocks(database, state):
        yield finding
    if state is None:
        yield Finding("workers", "skipped", "they need the ledger, the topics and a catalog")
    else:
        serving = Finding("workers", "ok", f"{len(state.processes)} serving, every agent at work")
        for finding in list(_fleet(state)) or [serving]:
            yield finding


async def _ledger(settings: Settings, stack: AsyncExitStack) -> tuple[Database | None, Finding]:
    try:
        settings.expect_ledger()
        database = await stack.enter_async_context(open_ledger(settings, waits=False))
        await database.check_writable()
        database.keys.require(database.keys.in_use)
    except KeyMissing as error:
        return None, Finding("keys", "problem", str(error), _KEYS)
    except ShunterError as error:
        fix = "Start the database, or correct --ledger or SHUNTER_LEDGER."
        if is_read_only(error.__cause__):
            fix = "It is read-only. Allow writes, promote the standby, or name the primary too."
        return None, Finding("ledger", "problem", str(error), fix)
    if database.upgrading:
        detail = f"{database.name} is open to Shunter {last_release.NAME}, so new features are off"
        fix = "Once no process of that version is left, run: shunter upgrade finish"
        return database, Finding("ledger", "warning", detail, fix)
    return database, Finding("ledger", "ok", f"{database.name} is up to date")


async def _index(ledger: Ledger) -> AsyncIterator[Finding]:
    index = ledger.index_database
    try:
        if await index.refresh():
            await (database := await index.current()).check_writable()
            yield Finding("index", "ok", f"{database.name} holds the event index")
        elif index.url:
            detail = f"{VARIABLE} has no effect, since the event index is in the ledger's database"
            yield Finding("index", "warning", detail, "To move it: shunter index move")
    except ShunterError as error:
        yield Finding("index", "problem", str(error), _INDEX)


def _keys(keys: Keyring) -> Finding:
    if keys.current is None:
        detail = "nothing is encrypted until every process that serves has the key"
        return Finding("keys", "warning", detail, "To see which lack it: shunter keys status")
    return Finding("keys", "ok", f"data is encrypted with the key {keys.current.id}")


async def _bucket(url: str) -> Finding:
    try:
        bucket = BucketStore(url)
        name = f"{bucket.root}doctor/{uuid.uuid4().hex}"
        await bucket.put(name, b"")
        try:
            await bucket.get(name)
            await bucket.names(name)
        finally:
            await bucket.delete(name)
    except ShunterError as error:
        fix = "Correct SHUNTER_FILES or the AWS_* settings. Allow put, get, list and delete."
        return Finding("files", "problem", str(error), fix)
    return Finding("files", "ok", f"{url} keeps files")


async def _bus(
    settings: Settings, database: Database | None, stack: AsyncExitStack
) -> tuple[Bus | None, Finding]:
    if not settings.kafka and database is None:
        return None, Finding("kafka", "skipped", "no --kafka, and the embedded bus is the ledger's")
    try:
        bus = await stack.enter_async_context(open_bus(settings, database, waits=False))
        if not isinstance(bus, KafkaBus):
            return bus, Finding("kafka", "ok", "not used: the bus is embedded")
        await bus.missing([])
    except ShunterError as error:
        fix = (
            "Start the broker, or correct --kafka and the SHUNTER_KAFKA_* settings. This host must "
            "also reach the broker's advertised listener."
        )
        return None, Finding("kafka", "problem", str(error), fix)
    return bus, Finding("kafka", "ok", f"{settings.kafka} answers")


async def _journal(bus: KafkaBus, ledger: Ledger) -> AsyncIterator[Finding]:
    """Yield a finding if the ledger has gone back in time, whether or not a service has noticed."""
    if await bus.missing([topics.JOURNAL, topics.RESULTS]):
        return
    try:
        standing = await checkpoint.read(ledger)
        loss = await (await JournalCheck.begin(bus, ledger, standing)).loss()
    except KeyMissing as error:
        yield Finding("keys", "problem", str(error), _KEYS)
        return
    except ShunterError as error:
        yield Finding("ledger", "warning", str(error), "Let this user read the journal's topic.")
        return
    if loss or standing.checkpoint.behind:
        detail = f"{BEHIND}, so nothing is served: {loss or 'its recovery has not finished'}"
        yield Finding("ledger", "problem", detail, RECOVER)


async def _topics(bus: Bus, catalog: Catalog | None, settings: Settings) -> list[Finding]:
    if not isinstance(bus, KafkaBus):
        return [Finding("topics", "ok", "the embedded bus needs none")]
    prefix, create = settings.prefix, _APPLY if settings.create_topics else _EXPORT
    wanted = topics.needed_by(catalog) if catalog else topics.FIXED
    missing = await bus.missing(wanted)
    there = [topic for topic in wanted if prefix + topic.name not in missing]
    try:
        found = [
            Finding("topics", "problem", difference, "Alter the topic with kafka-configs.sh.")
            for difference in (await bus.differences(there) if there else [])
        ]
        fix = "See docs/how-to/use-managed-kafka.md#replicas"
        for weakness in await bus.weaknesses(there) if there else []:
            found.append(Finding("topics", "warning", weakness, fix))
    except ShunterError as error:
        found = [Finding("topics", "warning", str(error), "Grant this user DescribeConfigs.")]
    if not there:
        detail = f"none has the prefix {prefix}"
        found.append(Finding("topics", "problem", detail, f"Check --prefix. {create}"))
    elif missing:
        found.append(Finding("topics", "problem", f"missing: {', '.join(missing)}", create))
    return found or [Finding("topics", "ok", f"all {len(wanted)} exist, and are set up safely")]


def _catalog(in_force: Catalog | None, given: Catalog | None) -> Finding:
    fix = "Run: shunter catalog apply CATALOG"
    if in_force is None:
        return Finding("catalog", "problem", "none is in force", f"{fix}, or shunter serve CATALOG")
    if given is not None and given.version != in_force.version:
        detail = f"the one in force ({in_force.version}) is not this one ({given.version})"
        return Finding("catalog", "warning", detail, fix)
    return Finding("catalog", "ok", f"{in_force.version} is in force")


def _encoder(catalog: Catalog, state: Status | None) -> Finding:
    name = catalog.policy.encoder_name
    try:
        _, weights = classifier_for(catalog, or_ngrams=False)
    except ShunterError as error:
        fix = "Fix that wherever a router runs, or set policy.encoder to none."
        return Finding("model", "problem", str(error.__cause__ or error), fix)
    for beat in state.processes if state else ():
        if beat.encoder and beat.encoder[1] != weights:
            detail = f"the router {beat.process} lacks the weights that this host has for {name}"
            return Finding("model", "warning", detail, "Give it this copy, and restart it.")
    detail = "no encoder: n-grams alone" if name == "none" else f"the encoder {name} loads"
    return Finding("model", "ok", detail)


async def _registry(registry: SchemaRegistry) -> Finding:
    try:
        await decoding.probe(registry)
    except (RegistryAway, ShunterError) as error:
        fix = "Start it, or correct policy.schema_registry. Records that need it wait meanwhile."
        return Finding("registry", "problem", str(error), fix)
    return Finding("registry", "ok", f"{registry.url} answers")


def _tracing() -> Finding:
    """Check tracing by sending an empty batch of spans through the services' own exporter."""
    variable = "OTEL_EXPORTER_OTLP_ENDPOINT"
    try:
        exporter = tracing._exporter()
    except ShunterError as error:
        return Finding("tracing", "problem", str(error), "Correct that variable, or unset it.")
    if exporter is None:
        return Finding("tracing", "warning", "it is off", f"Set {variable} to a collector's URL.")
    try:
        taken = exporter.export([]) is SpanExportResult.SUCCESS
    except OSError:
        taken = False
    finally:
        exporter.shutdown()
    if taken:
        return Finding("tracing", "ok", "the collector takes an export")
    fix = f"Start it, or correct {variable}: 4318 is the usual port for HTTP, and 4317 for gRPC."
    return Finding("tracing", "problem", "the collector does not take an export", fix)


def _clocks(database: Database | None, state: Status | None) -> Iterator[Finding]:
    offsets = {"this host": database.clock.host_offset} if database else {}
    if state:
        for beat in state.processes:
            # A process of the last release reports no offset, and goes by its host's clock.
            ahead = max(0, (beat.at - state.at).total_seconds())
            offsets[beat.process] = beat.clock_offset or ahead
    for name, offset in offsets.items():
        if abs(offset) > TOLERANCE_SECONDS:
            detail = f"the clock of {name} is {describe_offset(offset)}"
            fix = "Run NTP there. If every host differs alike, run it on the database's host."
            yield Finding("clock", "warning", detail, fix)


def _fleet(state: Status) -> Iterator[Finding]:
    problem = partial(Finding, "workers", "problem")
    warning = partial(Finding, "workers", "warning")
    for process in state.on_other_ledger:
        yield problem(f"{process} has another ledger", "Give it and this command one --ledger.")
    if not state.processes:
        yield problem("no process is serving", "Run: shunter serve CATALOG")
        return
    if vacant := ",".join(state.vacant):
        yield problem(f"no process is {vacant}", f"Run: shunter serve CATALOG --only {vacant}")
    for agent in state.agents:
        name = agent.name
        if agent.drained:
            yield warning(f"{name} is drained", f"Run: shunter agent restore {name}")
        elif not state.catalog.agents[name].runnable:
            yield problem(f"{name} has no code to run", f"Give agents.{name} a `run`.")
        elif not agent.workers:
            fix = f"Run: shunter serve CATALOG --only worker:{name}"
            yield problem(f"{name} has no worker", fix)
        elif (agent.lag or agent.held) and agent.running >= agent.capacity and not agent.queueing:
            detail = f"every slot of {name} is held by a run that has outlived its timeout"
            yield problem(detail, "Restart its workers, and give its blocking calls a timeout.")
        elif agent.circuit != "closed":
            fix = "Its workers' logs name the requests. To see why: shunter trace REQUEST_ID"
            yield problem(f"{name}, or a tool of its, keeps failing", fix)
        elif (queued := (agent.lag or 0) + agent.held) and agent.queueing:
            detail = f"{name} is full, with {queued} queued"
            yield warning(detail, f"Add workers, or raise agents.{name}.concurrency.")
