"""This module holds the commands for a team's own agent: serve and compare."""

from typing import Annotated

from typer import Argument, Option, Typer

from shunter.cli import options
from shunter.cli.command_setup import Deployment, Output, command

app = Typer()


@command(app)
def serve(
    function: Annotated[
        str, Argument(metavar="MODULE:FUNCTION", help="Name the agent's Python function.")
    ],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Listen here. Any but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="Listen on this port.")] = 8710,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="Require the key that this secret holds.")
    ] = None,
    api_key_header: Annotated[
        str | None, Option(metavar="NAME", help="Expect the key here, and not as a bearer token.")
    ] = None,
    timeout: Annotated[
        int, Option(metavar="SECONDS", min=1, help="Give up on a turn, or on the next, after this.")
    ] = 300,
) -> None:
    """Serve a Python agent by the `http:` protocol, with no access to Kafka or the ledger."""
    from shunter.agent_server import server
    from shunter.observability import logs

    logs.configure_for_serving()
    server.serve(function, host, port, api_key_env, api_key_header, timeout)


@command(app)
def compare(
    deployment: Deployment,
    screen: Output,
    shadow: Annotated[str, Argument(metavar="SHADOW", help="Name an agent that has shadow_of.")],
    since: Annotated[
        str | None, Option(metavar="DURATION", help="Go back only this far, such as 2h or 7d.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="Read this many of the latest requests.")] = 10_000,
    examples: Annotated[int, Option(min=0, help="Show this many runs that differ.")] = 10,
    tenant: options.OnlyTenant = None,
) -> None:
    """Compare a shadow's runs with those of the agent that it shadows."""
    from shunter.cli import shadow_view

    report = deployment.with_client(
        lambda client: client.compare(shadow, since, tenant=tenant, limit=limit, examples=examples)
    )
    if screen.json:
        screen.data(report.model_dump(mode="json"))
        return
    for line in shadow_view.lines(report):
        screen.line(line)
