"""This module holds the commands for a deployment: serve, topics and dead-letters."""

import getpass
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from shunter.cli import options
from shunter.cli.command_setup import Deployment, Output, command, load, warn_of_idle_agents
from shunter.errors import ShunterError

app = Typer()
topics = Typer(help="Set up the topics and the ledger.", no_args_is_help=True)
letters = Typer(help="List and replay records that could not be served.", no_args_is_help=True)
app.add_typer(topics, name="topics")
app.add_typer(letters, name="dead-letters")


@command(app)
def serve(
    deployment: Deployment,
    catalog: options.Catalog,
    only: Annotated[
        str | None,
        Option(
            metavar="ROLE,...",
            help="Run only these: router, worker, worker:AGENT, validator, fallback, keeper, "
            "gateway.",
        ),
    ] = None,
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Listen here, not on 127.0.0.1. Or set SHUNTER_HOST."),
    ] = None,
    port: Annotated[
        int | None,
        Option(help="Serve the gateway, metrics and health here, not on 8700 or a free port."),
    ] = None,
    access: Annotated[
        str | None,
        Option(metavar="FILE", help="Read keys and limits from here. Or set SHUNTER_ACCESS."),
    ] = None,
) -> None:
    """Run the services and the gateway until they are stopped.

    The first SIGTERM or Ctrl-C lets running agents finish. A second one stops them at once.
    """
    import asyncio

    from shunter.cli.serve import serve_until_signalled
    from shunter.gateway.server import open_port
    from shunter.gateway.settings import GatewaySettings
    from shunter.observability import logs
    from shunter.server.roles import Roles

    logs.configure_for_serving()
    project = load(catalog)
    if only is None:
        warn_of_idle_agents(project.catalog)
    settings = deployment.settings()
    roles = Roles.parse(only, project.catalog)
    listening = GatewaySettings.of(host=host, port=port, access=access)
    with open_port(listening, gateway=roles.gateway) as opened:
        # uvloop is not used: it raises on a write to a closed connection, which kills aiokafka's
        # consumer.
        asyncio.run(serve_until_signalled(project, settings, roles, opened))


@command(topics, "apply")
def apply_topics(
    deployment: Deployment,
    catalog: options.Catalog,
    partitions: Annotated[
        int | None,
        Option(min=1, help="Give each new topic this many partitions. The default is 6."),
    ] = None,
) -> None:
    """Create the topics that are missing, check the rest, and migrate the ledger."""
    import asyncio

    from shunter.bus.kafka.bus import KafkaBus
    from shunter.contracts.topics import needed_by
    from shunter.server.connections import connect

    async def main() -> None:
        async with connect(settings, waits=False) as to:
            print("The ledger is up to date.")
            if not isinstance(to.bus, KafkaBus):
                print("The embedded bus needs no topics. For Kafka, give --kafka.")
                return
            created = await to.bus.ensure(wanted)
            for name in (settings.prefix + topic.name for topic in wanted):
                print("created" if name in created else "exists ", name)
            old = [topic for topic in wanted if settings.prefix + topic.name not in created]
            for weakness in await to.bus.weaknesses(old) if old else []:
                print("warning", weakness)
            if old and (differences := await to.bus.differences(old)):
                raise ShunterError("\n".join(differences))

    settings = deployment.settings(partitions=partitions)
    wanted = needed_by(load(catalog).catalog)
    asyncio.run(main())


@command(topics, "export")
def export_topics(
    catalog: options.Catalog,
    format: Annotated[
        Literal["json", "strimzi"], Option(help="Print plain JSON, or KafkaTopic resources.")
    ] = "json",
    cluster: Annotated[
        str | None, Option(metavar="NAME", help="Name Strimzi's Kafka resource.")
    ] = None,
    prefix: options.Prefix = None,
) -> None:
    """Print the topics that a catalog needs, for somebody else to create. It needs no broker."""
    import json

    from shunter.bus.kafka import topic_export
    from shunter.bus.kafka.topic_specs import TopicOverrides
    from shunter.contracts.topics import needed_by

    if (format == "strimzi") != bool(cluster):
        raise ShunterError("Give --format strimzi and --cluster NAME together.")
    settings = Deployment(prefix=prefix).settings()
    overrides, wanted = TopicOverrides.read(settings.topics_file), needed_by(load(catalog).catalog)
    specs = [overrides.spec(topic, settings.prefix, settings.partitions) for topic in wanted]
    if cluster:
        print(topic_export.strimzi(specs, cluster), end="")
    else:
        print(json.dumps(topic_export.plain(specs), indent=2))


@command(letters, "list")
def list_dead_letters(deployment: Deployment, screen: Output) -> None:
    """List the records that could not be served, the oldest first."""

    for letter in deployment.with_client(lambda client: client.dead_letters()):
        if screen.json:
            screen.data(letter)
        else:
            origin = f"{letter.origin.topic}[{letter.origin.partition}]@{letter.origin.offset}"
            about = f"{letter.cause}: {letter.detail}"
            at = f"{letter.at:%F %T}"
            screen.line(letter.id[:12], at, origin, letter.request_id or "", about)


@command(letters)
def replay(
    deployment: Deployment,
    ids: Annotated[
        list[str], Argument(metavar="ID...", help="Give the id of a dead letter or its request.")
    ],
) -> None:
    """Resume a request that a crash left waiting, or publish a refused record again.

    If the request has already ended, its result is only repeated.
    """
    from shunter.sdk.client import Client

    async def main(client: Client) -> None:
        known = await client.dead_letters()
        found = {i: [d for d in known if i in (d.id, d.id[:12], d.request_id)] for i in ids}
        if missing := [name for name, matches in found.items() if not matches]:
            raise ShunterError(
                f"There is no dead letter {missing[0]}. See: shunter dead-letters list"
            )
        for name, matches in found.items():
            if len({letter.tenant for letter in matches}) > 1:
                raise ShunterError(
                    f"Several tenants have a request {name}. Give the dead letter's id."
                )
        for matches in found.values():
            await client.replay(matches[-1], by=getpass.getuser())
            print("replayed", matches[-1].id[:12])

    deployment.with_client(main)
