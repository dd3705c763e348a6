"""This module holds the commands that finish an upgrade, and that go back on one."""

from typing import Annotated

from typer import Option, Typer

from shunter.cli.command_setup import Deployment, command

app = Typer()
upgrades = Typer(help="Finish an upgrade, or go back to the last release.", no_args_is_help=True)
app.add_typer(upgrades, name="upgrade")

AllPrefixes = Annotated[
    bool,
    Option("--all-prefixes", help="Vouch for the other deployments that share this ledger."),
]


@command(upgrades)
def finish(deployment: Deployment, all_prefixes: AllPrefixes = False) -> None:
    """Close the ledger to the last release, which turns the new features on.

    It refuses while a process of that release is running. A keeper does the same by itself once
    none has been heard for ten minutes.
    """
    from shunter.operations.status import policy_in_force
    from shunter.server import upgrade
    from shunter.server.connections import Connections

    async def main(to: Connections) -> None:
        lease, clock = (await policy_in_force(to.bus)).lease, to.ledger.database.clock
        await upgrade.finish(to.bus, to.ledger, clock, lease, all_prefixes=all_prefixes)

    deployment.with_connections(main)
    print("The upgrade is finished, and every feature can be used.")


@command(upgrades)
def revert(
    deployment: Deployment,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what stands in the way, and change nothing.")
    ] = False,
    forget_ended: Annotated[
        bool,
        Option("--forget-ended", help="Remove the ended requests that it could not read."),
    ] = False,
    all_prefixes: AllPrefixes = False,
) -> None:
    """Downgrade the ledger, so that the last release can start on it again.

    It refuses while anything new is in use, and names it. Stop this version's processes first.
    """
    from shunter.core.last_release import NAME
    from shunter.operations.downgrade import downgrade

    options = {"dry_run": dry_run, "forget_ended": forget_ended, "all_prefixes": all_prefixes}
    removed = deployment.with_connections(lambda to: downgrade(to.bus, to.ledger, **options))
    if removed:
        print(f"Ended requests that {'would be' if dry_run else 'were'} removed: {removed:,}")
    print("Nothing stands in the way." if dry_run else f"Shunter {NAME} can start on this ledger.")
