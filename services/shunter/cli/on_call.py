"""Commands for whoever is on call: status, doctor, replay, reindex, and draining an agent."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from shunter.cli import options
from shunter.cli.options import Json, Kafka, Ledger, Prefix
from shunter.errors import ShunterError

if TYPE_CHECKING:
    from shunter.contracts.catalog import Catalog
    from shunter.settings import Connections

T = TypeVar("T")

Agent = Annotated[str, typer.Argument(metavar="AGENT")]

app = typer.Typer()
agents = typer.Typer(help="Drain an agent, and bring it back.", no_args_is_help=True)
app.add_typer(agents, name="agent")


@app.command()
def status(
    kafka: Kafka = None, ledger: Ledger = None, prefix: Prefix = None, json: Json = False
) -> None:
    """Show the processes, the agents, the queues and what waits."""
    from shunter.cli import on_call_views
    from shunter.cli.views import Screen
    from shunter.monitoring.status import Status, status

    async def look(to: "Connections") -> Status:
        return await status(to.bus, to.ledger, await _in_force(to))

    on_call_views.status(Screen(json=json), _connected(kafka, ledger, prefix, look), json=json)


@app.command()
def doctor(
    catalog: Annotated[
        str | None, typer.Argument(metavar="[CATALOG]", help="To compare with the one in force.")
    ] = None,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Check Kafka, topics, ledger, model, tracing and workers. It exits with 1 on a problem."""
    import asyncio
    import logging

    from shunter.cli import on_call_views
    from shunter.cli.session import load
    from shunter.cli.views import Screen
    from shunter.monitoring.doctor import examine
    from shunter.settings import Settings

    async def main() -> bool:
        sound = True
        async for finding in examine(settings, given):
            on_call_views.finding(screen, finding, json=json)
            sound &= finding.level != "problem"
        return sound

    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # the finding says it once
    settings, screen = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix), Screen(json=json)
    given = load(catalog).catalog if catalog else None
    if not asyncio.run(main()):
        raise typer.Exit(1)


@app.command()
def replay(
    catalog: options.Catalog,
    request_id: Annotated[
        str | None, typer.Argument(metavar="[REQUEST_ID]", help="Only this request.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How far back, such as 2h or 7d.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest requests.")] = 10_000,
    tenant: options.Tenant = None,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """Show which recorded routes this catalog would change. No agent runs."""
    from datetime import timedelta

    from shunter.cli import on_call_views
    from shunter.cli.session import load
    from shunter.cli.views import Screen
    from shunter.contracts.base import seconds
    from shunter.host import wall_clock
    from shunter.index.search import Search
    from shunter.monitoring.replay import Replay, replay_latest
    from shunter.router.fitting import fit

    async def main(to: "Connections") -> Replay:
        return await replay_latest(to.ledger, fit(checked, or_ngrams=True)[0], search, limit)

    try:
        start = wall_clock() - timedelta(seconds=seconds(since)) if since else None
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "expected a duration such as 2h or 7d", param_hint="--since"
        ) from None
    checked = load(catalog).catalog
    search = Search(tenant=tenant, request_id=request_id, since=start)
    found = _connected(kafka, ledger, prefix, main)
    if not found.replayed and not found.skipped:
        raise ShunterError(
            "The ledger's event index has no such requests. Check --ledger, --prefix and what was "
            "asked for. If the index has been lost: shunter reindex"
        )
    on_call_views.replay(Screen(json=json), found, json=json)


@app.command()
def reindex(
    afresh: Annotated[
        bool,
        typer.Option("--afresh", help="Empty the index first, and lose what the topic has lost."),
    ] = False,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
) -> None:
    """Rebuild the console's event index from the events topic. The services may keep running."""
    from shunter.index.service import rebuild
    from shunter.index.store import Index

    async def main(to: "Connections") -> tuple[int, int]:
        return await rebuild(to.bus, Index(to.ledger), afresh=afresh)

    read, added = _connected(kafka, ledger, prefix, main)
    print(f"Read {read:,} events, and added {added:,}.")


@agents.command()
def drain(agent: Agent, kafka: Kafka = None, ledger: Ledger = None, prefix: Prefix = None) -> None:
    """Let an agent finish what it is running, and start nothing more."""
    import getpass

    from shunter.host import wall_clock
    from shunter.ledger import drains

    async def main(to: "Connections") -> None:
        catalog = await _in_force(to)
        await drains.drain(to.ledger, catalog, agent, by=getpass.getuser(), at=wall_clock())

    _connected(kafka, ledger, prefix, main)
    print(f"{agent} is drained. `shunter status` shows what it is still running.")


@agents.command()
def restore(
    agent: Agent, kafka: Kafka = None, ledger: Ledger = None, prefix: Prefix = None
) -> None:
    """Bring a drained agent back."""
    from shunter.ledger import drains

    async def main(to: "Connections") -> None:
        if not await drains.restore(to.ledger, agent):
            drained = ", ".join(await drains.drained(to.ledger)) or "none"
            raise ShunterError(f"The agent {agent!r} is not drained. Those that are: {drained}.")

    _connected(kafka, ledger, prefix, main)
    print(f"{agent} is back.")


def _connected(
    kafka: str | None,
    ledger: str | None,
    prefix: str | None,
    work: Callable[["Connections"], Awaitable[T]],
) -> T:
    import asyncio

    from shunter.settings import Settings, connect

    async def main() -> T:
        async with connect(settings, waits=False) as to:
            return await work(to)

    settings = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix)
    settings.expect_ledger()
    return asyncio.run(main())


async def _in_force(to: "Connections") -> "Catalog":
    from shunter.monitoring.status import catalog_in_force

    if (catalog := await catalog_in_force(to.bus)) is None:
        raise ShunterError(
            "No catalog is in force, so nothing has served here. Check --kafka, --ledger and "
            "--prefix, or run: shunter serve CATALOG"
        )
    return catalog
