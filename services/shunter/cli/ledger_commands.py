"""This module holds `shunter ledger recover`."""

from typing import Annotated

from typer import Argument, Option, Typer

from shunter.cli.command_setup import Deployment, Output, command, load
from shunter.errors import ShunterError

app = Typer()
ledgers = Typer(help="Bring a restored ledger up to date.", no_args_is_help=True)
app.add_typer(ledgers, name="ledger")


@command(ledgers)
def recover(
    deployment: Deployment,
    screen: Output,
    catalog: Annotated[
        str | None, Argument(metavar="[CATALOG]", help="Use this catalog if none is in force.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be done, and change nothing.")
    ] = False,
) -> None:
    """Rebuild from Kafka what a restore or a failover has taken from the ledger.

    Running services wait for it, and then go on by themselves. It is safe to run again, and does
    nothing to a ledger that is not behind.
    """
    from shunter.bus.interface import History
    from shunter.core.decision import DecisionContext
    from shunter.core.fleet import Fleet
    from shunter.operations.recovery import procedure
    from shunter.operations.status import catalog_in_force
    from shunter.server.connections import Connections

    async def main(to: Connections) -> procedure.Recovered:
        if not isinstance(to.bus, History):
            raise ShunterError(
                "The embedded bus keeps its records in the ledger, so they were restored with it, "
                "and there is nothing to recover from. If the services use Kafka, give --kafka."
            )
        if (used := await catalog_in_force(to.bus) or given) is None:
            raise ShunterError("No catalog is in force. Check --prefix, or give the CATALOG.")
        return await procedure.recover(
            to.bus,
            to.ledger,
            lambda: DecisionContext("keeper", used, Fleet(), to.ledger.database.clock()),
            dry_run=dry_run,
        )

    given = load(catalog).catalog if catalog else None
    found = deployment.with_connections(main)
    if screen.json:
        screen.data(vars(found))
    elif not found.was_behind:
        screen.line("The ledger is not behind Kafka. There is nothing to recover.")
    else:
        screen.line(f"Requests that had ended: {found.ended}")
        screen.line(f"Requests that wait: {found.waiting}")
        screen.line(f"Requests that go on: {found.under_way}")
        screen.line(f"Side effects that were made: {found.effects}")
        if found.erased:
            screen.line(f"Requests that are erased again: {found.erased}")
        for effect in found.unknown_effects:
            screen.line(f"Outcome unknown: {effect}")
        for gap in found.not_recovered:
            screen.line(f"Could not recover: {gap}")
        screen.line(_NEVER_RECOVERED)
        screen.line("This was a dry run." if dry_run else "The ledger is recovered.")


_NEVER_RECOVERED = (
    "Kafka has no record of drained agents, tenants' quotas and spending, sign-ins, recorded calls "
    "or models' transcripts, so those stay as they were in the backup."
)
