"""Commands for requests: run, send and trace."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from shunter.cli import options
from shunter.errors import ShunterError

app = typer.Typer()


@app.command()
def run(
    catalog: options.Catalog,
    requests: Annotated[
        Path, typer.Argument(help="A JSON request on each line; - is standard input.")
    ],
    ledger: options.Ledger = None,
    prefix: options.Prefix = None,
    json: options.Json = False,
) -> None:
    """Run a file of requests, embedded, and print each one's latest result in order.

    Without a ledger nothing is kept. With one, running the file again resumes or repeats it.
    """
    import asyncio

    from shunter.cli import bulk
    from shunter.cli.session import load, warn_of_idle_agents
    from shunter.cli.views import Screen
    from shunter.running import embedded, unless_broken
    from shunter.settings import Settings

    async def main() -> None:
        settings = Settings.embedded(Settings.of(ledger=ledger).ledger, prefix)
        async with embedded(project, settings) as (node, client):
            warn_of_idle_agents(project.catalog)
            await unless_broken(node, bulk.send_all(client, rows, screen))

    screen = Screen(json=json)
    rows = bulk.read(requests)
    with screen.reserved():
        project = load(catalog)
        asyncio.run(main())


@app.command()
def send(
    text: Annotated[str | None, typer.Argument(help="The request.")] = None,
    file: Annotated[Path | None, typer.Option(help="Send a file of requests instead.")] = None,
    request_id: Annotated[
        str | None, typer.Option("--request-id", "--id", help="Default: a new one.")
    ] = None,
    session_id: Annotated[str | None, typer.Option("--session-id", "--session")] = None,
    tenant: options.Tenant = None,
    context: options.Context = None,
    permissions: options.Permissions = None,
    intent: options.Intent = None,
    language: options.Language = None,
    constraints: options.Context = None,
    budget: options.Context = None,
    deadline: Annotated[str | None, typer.Option(help="Such as 2030-01-31T09:00:00Z.")] = None,
    can_answer: Annotated[
        bool, typer.Option("--can-answer/--cannot-answer", help="Whether it may ask.")
    ] = True,
    wait: Annotated[bool, typer.Option(help="With --no-wait, print only the id.")] = True,
    timeout: options.Timeout = 600,
    kafka: options.Kafka = None,
    ledger: options.Ledger = None,
    prefix: options.Prefix = None,
    json: options.Json = False,
) -> None:
    """Publish a request and wait for its result."""
    from shunter.cli import bulk
    from shunter.cli.session import awaiting, with_client
    from shunter.cli.views import Screen
    from shunter.client import make_request

    screen, sending = Screen(json=json), partial(with_client, kafka, ledger, prefix, first=True)
    fields: dict[str, Any] = {
        "request_id": request_id,
        "session_id": session_id,
        "tenant": tenant,
        "context": options.pairs(context),
        "permissions": options.names(permissions),
        "intent": intent,
        "language": language,
        "constraints": options.pairs(constraints),
        "budget": options.pairs(budget),
        "deadline": deadline,
        "can_answer": can_answer,
    }
    if file is not None and text is None:
        if given := [name for name, value in fields.items() if value not in (None, [], True)]:
            raise typer.BadParameter(f"with --file, put {', '.join(given)} in its rows")
        if not wait:
            raise typer.BadParameter("--file waits for each result, and cannot take --no-wait")
        rows = bulk.read(file)
        return sending(lambda c: bulk.send_all(c, rows, screen, timeout))
    if text is None or file is not None:
        raise typer.BadParameter("give either TEXT or --file")
    fields["request_id"] = sent_as = str(make_request(text, fields).request_id)
    if not wait:
        sending(lambda client: client.send(text, **fields))
        return screen.data({"request_id": sent_as}) if json else screen.line(sent_as)
    result = sending(lambda c: awaiting(sent_as, c.run(text, **fields), timeout))
    return screen.result(result)


@app.command()
def trace(
    id: Annotated[str, typer.Argument(metavar="REQUEST_ID", help="Or a trace id.")],
    tenant: options.Tenant = None,
    kafka: options.Kafka = None,
    ledger: options.Ledger = None,
    prefix: options.Prefix = None,
    json: options.Json = False,
) -> None:
    """Rebuild a request's path from the events topic."""
    from itertools import groupby

    from shunter.cli.session import with_client
    from shunter.cli.views import Screen, text
    from shunter.history import agents_of, status_of

    events = with_client(kafka, ledger, prefix, lambda client: client.trace(id, tenant=tenant))
    if not events:
        raise ShunterError(f"There are no events for {id}. Check --kafka, --ledger and --prefix.")
    screen = Screen(json=json)
    for (owner, request_id, trace_id), found in groupby(
        events, lambda e: (e.tenant, e.request_id, e.trace_id)
    ):
        own = list(found)
        status = status_of(own)
        if json:
            ids = {"request_id": request_id, "tenant": owner, "trace_id": trace_id}
            about = {"status": status, "path": agents_of(own)}
            screen.data(ids | about | {"events": [event.model_dump() for event in own]})
        else:
            screen.line(
                text(request_id, "bold"), status, text(f"tenant {owner}, trace {trace_id}", "dim")
            )
            screen.events(own)
