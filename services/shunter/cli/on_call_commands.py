"""This module holds the on-call commands: status, doctor, usage, replay, reindex and agent."""

import getpass
import logging
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from shunter.cli import agent_commands, options
from shunter.cli.command_setup import Deployment, Output, command, load
from shunter.errors import ShunterError
from shunter.system.clock import ago, wall_clock

if TYPE_CHECKING:
    from shunter.contracts.catalog import Catalog
    from shunter.server.connections import Connections

Agent = Annotated[str, Argument(metavar="AGENT", help="Name an agent of the catalog.")]

app = Typer()
agents = Typer(help="Serve, compare, drain or bring back an agent.", no_args_is_help=True)
agents.add_typer(agent_commands.app)
app.add_typer(agents, name="agent")


@command(app)
def status(deployment: Deployment, screen: Output) -> None:
    """Show the running processes, each agent's state, the lag and the requests that wait."""
    from shunter.cli import on_call_views
    from shunter.operations.status import Status, status

    async def look(to: "Connections") -> Status:
        return await status(to.bus, to.ledger, await _in_force(to))

    on_call_views.status(screen, deployment.with_connections(look))


@command(app)
def doctor(
    deployment: Deployment,
    screen: Output,
    catalog: Annotated[
        str | None, Argument(metavar="[CATALOG]", help="Compare this catalog with the one in use.")
    ] = None,
) -> None:
    """Check Kafka, the topics, the ledger, the models, tracing and the workers.

    Each problem is shown with its fix. The exit status is 1 if there is a problem.
    """
    import asyncio

    from shunter.cli import on_call_views
    from shunter.operations.doctor import run_checks

    async def main() -> bool:
        healthy = True
        async for finding in run_checks(settings, given):
            on_call_views.finding(screen, finding)
            healthy &= finding.level != "problem"
        return healthy

    logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # The finding reports any error.
    settings = deployment.settings()
    given = load(catalog).catalog if catalog else None
    if not asyncio.run(main()):
        raise Exit(1)


@command(app)
def usage(
    deployment: Deployment,
    screen: Output,
    by: Annotated[
        str, Option(metavar="NAMES", help="Group by any of tenant, agent and model, with commas.")
    ] = "tenant",
    since: Annotated[
        str, Option(metavar="DURATION", help="Go back this far, and on to the full hour.")
    ] = "7d",
    tenant: options.OnlyTenant = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV in place of text.")] = False,
) -> None:
    """Total the requests, tokens and cost of a period, and show the tenants' limits."""
    from shunter.cli import usage_view
    from shunter.core.tenant_limits import Standing
    from shunter.ledger.index.usage import Usage, dimensions_in, totals
    from shunter.operations.status import tenant_standings

    if csv and screen.json:
        raise BadParameter("give either --csv or --json")
    try:
        groups, start = dimensions_in(by), _start(since)
    except ShunterError as error:
        raise BadParameter(str(error), param_hint="--by") from None

    async def read(to: "Connections") -> tuple[list[Usage], list[Standing]]:
        rows = await totals(to.ledger, groups, start, tenant)
        if csv or groups != ["tenant"]:
            return rows, []
        seen = [tenant] if tenant else [str(row.tenant) for row in rows]
        return rows, await tenant_standings(to.bus, to.ledger, seen, and_named=not tenant)

    rows, limited = deployment.with_connections(read)
    if csv:
        usage_view.write_csv(rows, groups)
    else:
        usage_view.show(screen, rows, groups, start, limited)


@command(app)
def replay(
    deployment: Deployment,
    screen: Output,
    catalog: options.Catalog,
    request_id: Annotated[
        str | None, Argument(metavar="[REQUEST_ID]", help="Replay only this request.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DURATION", help="Go back only this far, such as 2h or 7d.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="Replay this many of the latest requests.")] = 10_000,
    tenant: options.OnlyTenant = None,
) -> None:
    """Show which past requests this catalog would route differently. No agent runs."""
    from shunter.cli import on_call_views
    from shunter.ledger.index.search import Search
    from shunter.operations.replay import replay_latest
    from shunter.router.classifier_setup import fit

    start = _start(since) if since else None
    checked = load(catalog).catalog
    search = Search(tenant=tenant, request_id=request_id, since=start)
    found = deployment.with_connections(
        lambda to: replay_latest(to.ledger, fit(checked, or_ngrams=True)[0], search, limit)
    )
    if not found.replayed and not found.skipped:
        raise ShunterError(
            "The ledger's event index has no such requests. Check --ledger, --prefix and what was "
            "asked for. If the index has been lost: shunter reindex"
        )
    on_call_views.replay(screen, found)


@command(app)
def reindex(
    deployment: Deployment,
    afresh: Annotated[
        bool, Option("--afresh", help="Empty the index first. Events that left the topic are lost.")
    ] = False,
) -> None:
    """Rebuild the console's event index from the events topic. The services may keep running."""
    from shunter.keeper.indexer import rebuild

    read, added = deployment.with_connections(lambda to: rebuild(to.bus, to.ledger, afresh=afresh))
    print(f"Read {read:,} events, and added {added:,}.")


@command(agents)
def drain(deployment: Deployment, agent: Agent) -> None:
    """Stop giving an agent new tasks, and let it finish those that it is running."""
    from shunter.ledger import drained_agents

    async def main(to: "Connections") -> None:
        catalog = await _in_force(to)
        now = to.ledger.database.clock()
        await drained_agents.drain(to.ledger, catalog, agent, by=getpass.getuser(), at=now)

    deployment.with_connections(main)
    print(f"{agent} is drained. `shunter status` shows what it is still running.")


@command(agents)
def restore(deployment: Deployment, agent: Agent) -> None:
    """Let a drained agent take tasks again."""
    from shunter.ledger import drained_agents

    async def main(to: "Connections") -> None:
        if not await drained_agents.restore(to.ledger, agent):
            drained = ", ".join(await drained_agents.drained(to.ledger)) or "none"
            raise ShunterError(f"The agent {agent!r} is not drained. Those that are: {drained}.")

    deployment.with_connections(main)
    print(f"{agent} is back.")


def _start(since: str) -> datetime:
    try:
        return ago(since, wall_clock())
    except ShunterError:
        raise BadParameter("expected a duration such as 2h or 7d", param_hint="--since") from None


async def _in_force(to: "Connections") -> "Catalog":
    from shunter.operations.status import catalog_in_force

    if (catalog := await catalog_in_force(to.bus)) is None:
        raise ShunterError(
            "No catalog is in force, so nothing has served here. Check --kafka, --ledger and "
            "--prefix, or run: shunter serve CATALOG"
        )
    return catalog
