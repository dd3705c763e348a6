"""`shunter reindex`."""

from typing import Annotated

import typer

from shunter.cli.options import Kafka, Ledger, Prefix

app = typer.Typer()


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
    import asyncio

    from shunter.index.service import rebuild
    from shunter.index.store import Index
    from shunter.settings import Settings, connect

    async def main() -> tuple[int, int]:
        async with connect(settings, waits=False) as to:
            return await rebuild(to.bus, Index(to.ledger), afresh=afresh)

    settings = Settings.of(kafka=kafka, ledger=ledger, prefix=prefix)
    settings.expect_ledger()
    read, added = asyncio.run(main())
    print(f"Read {read:,} events, and added {added:,}.")
