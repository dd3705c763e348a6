"""This module holds `shunter index move`."""

from typing import Annotated

from typer import Option, Typer

from shunter.cli.command_setup import Deployment, command
from shunter.cli.upgrade_commands import AllPrefixes

app = Typer()
indexes = Typer(help="Give the event index a database of its own.", no_args_is_help=True)
app.add_typer(indexes, name="index")


@command(indexes)
def move(
    deployment: Deployment,
    back: Annotated[bool, Option("--back", help="Move it into the ledger's database.")] = False,
    all_prefixes: AllPrefixes = False,
) -> None:
    """Move the event index from the ledger to the database that SHUNTER_EVENT_INDEX names.

    Stop the keepers and gateways first. If it is interrupted, run it again.
    """
    from shunter.operations.index_move import move_index

    moved = deployment.with_connections(
        lambda to: move_index(to.bus, to.ledger, back=back, all_prefixes=all_prefixes)
    )
    place = "the ledger's database" if back else "a database of its own"
    if moved is None:
        print(f"The event index is already in {place}.")
    else:
        print(f"The event index is now in {place}. Requests moved: {moved:,}")
