"""What `shunter doctor` checks. Each finding that is not `ok` names its fix."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Literal

import httpx2
from opentelemetry.sdk.trace.export import SpanExportResult

from shunter import credentials, telemetry
from shunter.bus.interface import Bus
from shunter.bus.kafka import KafkaBus
from shunter.contracts import topics
from shunter.contracts.access import Access
from shunter.contracts.catalog import Catalog
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError
from shunter.ledger.database import Database
from shunter.monitoring.status import Status, catalog_in_force, status
from shunter.router.fitting import classifier_for
from shunter.settings import Settings, open_bus, open_ledger

_ANSWER_SECONDS = 5
_APPLY = "Run: shunter topics apply CATALOG"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "warning", "problem", "skipped"]
    detail: str
    fix: str = ""


async def examine(settings: Settings, given: Catalog | None) -> AsyncIterator[Finding]:
    """`given` stands for the catalog in force where there is none, or it cannot be read."""
    tracing = asyncio.create_task(asyncio.to_thread(_tracing))  # its exporter gives up slowly
    catalog, state = given, None
    async with AsyncExitStack() as stack:
        database, finding = await _ledger(settings, stack)
        yield finding
        bus, finding = await _bus(settings, database, stack)
        yield finding
        if bus is None:
            yield Finding("topics", "skipped", "they need the bus")
        else:
            lacks_catalog = isinstance(bus, KafkaBus) and await bus.missing([topics.CATALOG])
            in_force = None if lacks_catalog else await catalog_in_force(bus)
            catalog = in_force or given
            found = await _topics(bus, catalog, settings.prefix)
            for finding in (*found, _catalog(in_force, given)):
                yield finding
            heard = not isinstance(bus, KafkaBus) or not await bus.missing([topics.WORKERS])
            if database and catalog and heard:
                state = await status(bus, settings.ledger_in(database), catalog)
    if catalog is None:
        yield Finding("model", "skipped", "it needs a catalog: shunter doctor CATALOG")
    else:
        yield await asyncio.to_thread(_encoder, catalog, state)
        for finding in await asyncio.gather(*(_endpoint(*e) for e in _endpoints(catalog))):
            yield finding
    yield await tracing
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
    except ShunterError as error:
        fix = "Start the database, or correct --ledger or SHUNTER_LEDGER."
        return None, Finding("ledger", "problem", str(error), fix)
    return database, Finding("ledger", "ok", f"{database.name} is up to date")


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


async def _topics(bus: Bus, catalog: Catalog | None, prefix: str) -> list[Finding]:
    if not isinstance(bus, KafkaBus):
        return [Finding("topics", "ok", "the embedded bus needs none")]
    wanted = topics.needed_by(catalog) if catalog else topics.FIXED
    missing = await bus.missing(wanted)
    there = [topic for topic in wanted if prefix + topic.name not in missing]
    try:
        found = [
            Finding("topics", "problem", difference, "Alter the topic with kafka-configs.sh.")
            for difference in (await bus.differences(there) if there else [])
        ]
    except ShunterError as error:
        found = [Finding("topics", "warning", str(error), "Grant this user DescribeConfigs.")]
    if not there:
        detail = f"none has the prefix {prefix}"
        found.append(Finding("topics", "problem", detail, f"Check --prefix. {_APPLY}"))
    elif missing:
        found.append(Finding("topics", "problem", f"missing: {', '.join(missing)}", _APPLY))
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
        fix = "Mend that wherever a router runs, or set policy.encoder to none."
        return Finding("model", "problem", str(error.__cause__ or error), fix)
    for beat in state.processes if state else ():
        if beat.encoder and beat.encoder[1] != weights:
            detail = f"the router {beat.process} lacks the weights that this host has for {name}"
            return Finding("model", "warning", detail, "Give it this copy, and restart it.")
    detail = "no encoder: n-grams alone" if name == "none" else f"the encoder {name} loads"
    return Finding("model", "ok", detail)


def _endpoints(catalog: Catalog) -> Iterator[tuple[str, Endpoint]]:
    if catalog.policy.judge:
        yield "policy.judge", catalog.policy.judge
    for name, agent in catalog.agents.items():
        if agent.llm:
            yield f"agents.{name}.llm", agent.llm


async def _endpoint(key: str, endpoint: Endpoint) -> Finding:
    """It asks for the list of models, which costs nothing."""
    access = endpoint if isinstance(endpoint, Access) else Access(api_key_env=endpoint.api_key_env)
    try:
        async with httpx2.AsyncClient(timeout=_ANSWER_SECONDS) as http:
            url = f"{endpoint.url.rstrip('/')}/models"
            code = (await http.get(url, headers=credentials.headers(access))).status_code
    except ShunterError as error:
        return Finding("model", "problem", f"{key}: {error}", "Set it wherever that model is used.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        detail = f"{key} does not answer ({type(error).__name__})"
        return Finding("model", "problem", detail, f"Start its server, or correct {key}.url.")
    detail = f"{key} answers with HTTP {code}"
    if code in (401, 403):
        return Finding("model", "problem", detail, f"Correct the key that {key}.api_key_env names.")
    if code != 200:
        return Finding("model", "warning", detail, f"Check {key}.url, which often ends in /v1.")
    return Finding("model", "ok", f"{key} answers")


def _tracing() -> Finding:
    """Sends an empty batch of spans, through the exporter that the services would use."""
    variable = "OTEL_EXPORTER_OTLP_ENDPOINT"
    try:
        exporter = telemetry._exporter()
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


def _fleet(state: Status) -> Iterator[Finding]:
    def problem(detail: str, fix: str) -> Finding:
        return Finding("workers", "problem", detail, fix)

    def warning(detail: str, fix: str) -> Finding:
        return Finding("workers", "warning", detail, fix)

    for process in state.strangers:
        yield problem(f"{process} has another ledger", "Give it and this command one --ledger.")
    if not state.processes:
        yield problem("no process is serving", "Run: shunter serve CATALOG")
        return
    if vacant := ",".join(state.vacant):
        yield problem(f"no process is {vacant}", f"Run: shunter serve CATALOG --only {vacant}")
    for beat in state.processes:
        if (ahead := (beat.at - state.at).total_seconds()) > state.catalog.policy.lease / 4:
            detail = f"the clock of {beat.process} is {ahead:.0f} s ahead of this host's"
            yield warning(detail, "Synchronise the clocks, since leases compare them.")
    for agent in state.agents:
        name = agent.name
        if agent.drained:
            yield warning(f"{name} is drained", f"Run: shunter agent restore {name}")
        elif not state.catalog.agents[name].runnable:
            yield problem(f"{name} has no code to run", f"Give agents.{name} a `run`.")
        elif not agent.workers:
            fix = f"Run: shunter serve CATALOG --only worker:{name}"
            yield problem(f"{name} has no worker", fix)
        elif agent.lag and agent.running >= agent.capacity and not agent.queueing:
            detail = f"every slot of {name} is held by a run that has outlived its timeout"
            yield problem(detail, "Restart its workers, and give its blocking calls a timeout.")
        elif agent.circuit != "closed":
            fix = "Its workers' logs name the requests. To see why: shunter trace REQUEST_ID"
            yield problem(f"{name}, or a tool of its, keeps failing", fix)
        elif agent.lag and agent.queueing:
            detail = f"{name} is full, with {agent.lag} queued"
            yield warning(detail, f"Add workers, or raise agents.{name}.concurrency.")
