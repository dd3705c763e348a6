"""Commands for running the services: serve, topics, catalog and dead-letters."""

from typing import Annotated

import typer

from shunter.cli import options
from shunter.cli.options import Json, Kafka, Ledger, Prefix
from shunter.errors import ShunterError

app = typer.Typer()
topics = typer.Typer(help="Set up the topics and the ledger.", no_args_is_help=True)
catalogs = typer.Typer(help="Change the catalog in force.", no_args_is_help=True)
letters = typer.Typer(
    help="List and replay records that could not be served.", no_args_is_help=True
)
app.add_typer(topics, name="topics")
app.add_typer(catalogs, name="catalog")
app.add_typer(letters, name="dead-letters")


@app.command()
def serve(
    catalog: options.Catalog,
    only: Annotated[
        str | None,
        typer.Option(
            metavar="ROLE,...",
            help="Of router, worker, worker:AGENT, validator, fallback, keeper and gateway.",
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="To listen on; 127.0.0.1 unless SHUNTER_HOST is set."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(help="Of the gateway, metrics and health; 8700 or a free one by default."),
    ] = None,
    access: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="API keys, providers and limits. Or set SHUNTER_ACCESS."),
    ] = None,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
) -> None:
    """Run the services. SIGTERM or Ctrl-C lets running agents finish; a second one does not."""
    import asyncio

    from shunter import logs
    from shunter.cli.serving import serve_until_signalled
    from shunter.cli.session import load, warn_of_idle_agents
    from shunter.gateway.server import open_port
    from shunter.gateway.settings import GatewaySettings
    from shunter.roles import Roles
    from shunter.settings import Settings

    logs.for_serving()
    project = load(catalog)
    if only is None:
        warn_of_idle_agents(project.catalog)
    settings = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix)
    roles = Roles.parse(only, project.catalog)
    listening = GatewaySettings.of(host=host, port=port, access=access)
    with open_port(listening, gateway=roles.gateway) as opened:
        # Not uvloop: a write to a closed connection raises there, and kills aiokafka's consumer.
        asyncio.run(serve_until_signalled(project, settings, roles, opened))


@topics.command("apply")
def apply_topics(
    catalog: options.Catalog,
    partitions: Annotated[
        int | None, typer.Option(min=1, help="Of each new topic. Default: 6.")
    ] = None,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
) -> None:
    """Create the topics that are missing, check the rest, and migrate the ledger."""
    import asyncio

    from shunter.bus.kafka import KafkaBus
    from shunter.cli.session import load
    from shunter.contracts.topics import needed_by
    from shunter.settings import Settings, connect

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
            if old and (differences := await to.bus.differences(old)):
                raise ShunterError("\n".join(differences))

    settings = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix, partitions=partitions)
    wanted = needed_by(load(catalog).catalog)
    asyncio.run(main())


@catalogs.command("apply")
def apply_catalog(
    catalog: options.Catalog, kafka: Kafka = None, ledger: Ledger = None, prefix: Prefix = None
) -> None:
    """Put a catalog in force. Running services switch to it."""
    from shunter.cli.session import load, with_client
    from shunter.joining import publish_catalog

    checked = load(catalog).catalog
    with_client(
        kafka, ledger, prefix, lambda client: publish_catalog(client._bus, checked), first=True
    )
    print(f"The catalog {checked.version} is published.")


@letters.command("list")
def list_letters(
    kafka: Kafka = None, ledger: Ledger = None, prefix: Prefix = None, json: Json = False
) -> None:
    """List dead letters, the oldest first."""
    from shunter.cli.session import with_client
    from shunter.cli.views import Screen

    screen = Screen(json=json)
    for letter in with_client(kafka, ledger, prefix, lambda client: client.dead_letters()):
        if json:
            screen.data(letter)
        else:
            origin = f"{letter.origin.topic}[{letter.origin.partition}]@{letter.origin.offset}"
            about = f"{letter.cause}: {letter.detail}"
            screen.line(
                letter.id[:12], f"{letter.at:%F %T}", origin, letter.request_id or "", about
            )


@letters.command()
def replay(
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="A dead letter's id, or its request's.")
    ],
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
) -> None:
    """Resume a request that a crash left waiting, or publish a refused record again.

    A request that has ended only repeats its result.
    """
    from shunter.cli.session import with_client
    from shunter.client import Client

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
            await client.replay(matches[-1])
            print("replayed", matches[-1].id[:12])

    with_client(kafka, ledger, prefix, main)
