"""Commands for remote agents: `a2a import` and `a2a check`."""

from typing import Annotated

import typer

from shunter.cli import options
from shunter.errors import ShunterError

app = typer.Typer()
a2a = typer.Typer(help="Bring in and check remote agents that speak A2A.", no_args_is_help=True)
app.add_typer(a2a, name="a2a")


@a2a.command("import")
def import_card(
    url: Annotated[str, typer.Argument(help="The agent's address, or its card's.")],
    name: Annotated[str | None, typer.Option(help="Default: from the card.")] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds the agent's key.")
    ] = None,
) -> None:
    """Print an agent's card as a catalog: an intent for each skill, and the agent."""
    import asyncio
    import sys

    import yaml

    from shunter.adapters.a2a import require_sdk

    require_sdk("shunter a2a")
    from shunter.adapters.a2a.importing import catalog_from

    catalog, warnings = asyncio.run(catalog_from(url, name, api_key_env))
    print(yaml.safe_dump(catalog, sort_keys=False, allow_unicode=True), end="")
    for warning in warnings:
        print(f"warning: {_one_line(warning)}", file=sys.stderr)


@a2a.command()
def check(catalog: options.Catalog) -> None:
    """Hold each remote agent's card against the catalog, and send its probes."""
    import asyncio

    from shunter.adapters.a2a import require_sdk
    from shunter.catalog.project import Project

    require_sdk("shunter a2a")
    from shunter.adapters.a2a.probing import examine

    agents = Project.load(catalog).catalog.agents
    if not (remote := {name: agent for name, agent in agents.items() if agent.a2a}):
        raise ShunterError(f"{catalog} has no agent with a2a:. See shunter a2a import --help.")
    failed = False
    for name, agent in remote.items():
        for good, finding in asyncio.run(examine(agent)):
            print(f"{'ok' if good else 'error'}: {name}: {_one_line(finding)}", flush=True)
            failed |= not good
    if failed:
        raise typer.Exit(1)


def _one_line(text: str) -> str:
    """A stranger wrote part of it, and a terminal obeys control characters."""
    return "".join(c if c.isprintable() else " " for c in text)
