"""Commands for requests that wait for a person. Each prints the result that follows."""

import getpass
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from shunter.cli.options import Json, Kafka, Ledger, Prefix, Tenant, Timeout

app = typer.Typer()

RequestId = Annotated[str, typer.Argument()]
WaitId = Annotated[str, typer.Argument(help="From the result, or from `shunter waiting`.")]
Reply = Annotated[str, typer.Argument(help="The reply.")]
Answer = Annotated[str | None, typer.Argument(help="The answer for the caller.")]
By = Annotated[str | None, typer.Option(help="Who decides. Default: your login name.")]
Note = Annotated[str | None, typer.Option("--note", "--text", help="Why, for the record.")]
Effect = Annotated[str | None, typer.Option(metavar="KEY", help="Which effect, of several.")]
Happened = Annotated[
    bool | None,
    typer.Option("--happened/--did-not-happen", help="Settle an effect of unknown outcome."),
]

_ENDS_AS = {"deny": "denied", "resolve": "resolved", "cancel": "cancelled"}


@app.command()
def waiting(
    tenant: Tenant = None,
    kafka: Kafka = None,
    ledger: Ledger = None,
    prefix: Prefix = None,
    json: Json = False,
) -> None:
    """List the requests that wait for a person, the oldest first."""
    from shunter.cli.session import with_client
    from shunter.cli.views import Screen

    screen = Screen(json=json)
    results = with_client(kafka, ledger, prefix, lambda client: client.waiting(tenant=tenant))
    for result in results:
        screen.result(result)
    if not results:
        typer.echo("Nothing waits.", err=True)


def _command(about: str, *own: tuple[str, Any, Any]) -> Callable[..., None]:
    """A command with its own arguments, each a name, a type and a default, and the shared ones."""

    def command(context: typer.Context, **given: Any) -> None:
        from shunter.cli.session import awaiting, with_client
        from shunter.cli.views import Screen

        kafka, ledger, prefix = (given.pop(name) for name in ("kafka", "ledger", "prefix"))
        screen, timeout = Screen(json=given.pop("json")), given.pop("timeout")
        given["by"] = given["by"] or getpass.getuser()

        def send(client: Any) -> Any:
            return awaiting(
                given["request_id"], getattr(client, str(context.info_name))(**given), timeout
            )

        result = with_client(kafka, ledger, prefix, send)
        screen.result(result)
        if _ENDS_AS.get(str(context.info_name), result.reason) != result.reason:
            typer.echo(
                "This result is not from your command: that had already been decided.", err=True
            )

    arguments = [
        ("context", typer.Context, _NEEDED),
        ("request_id", RequestId, _NEEDED),
        *own,
        *_SHARED,
    ]
    parameters = [
        Parameter(n, Parameter.KEYWORD_ONLY, annotation=t, default=d) for n, t, d in arguments
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {name: kind for name, kind, _ in arguments}
    command.__doc__ = about
    return command


_NEEDED = Parameter.empty
_SHARED = [
    ("by", By, None),
    ("tenant", Tenant, None),
    ("timeout", Timeout, 600),
    ("kafka", Kafka, None),
    ("ledger", Ledger, None),
    ("prefix", Prefix, None),
    ("json", Json, False),
]
_WAIT = ("wait_id", WaitId, _NEEDED)
_NOTE = ("text", Note, None)
_HAPPENED = ("happened", Happened, None), ("effect", Effect, None)

for _name, _function in {
    "answer": _command("Answer a question.", _WAIT, ("text", Reply, _NEEDED)),
    "approve": _command("Let a tool call be made, with the arguments shown.", _WAIT, _NOTE),
    "deny": _command("Refuse what waits. The request ends as rejected.", _WAIT, _NOTE),
    "resolve": _command(
        "End a request that you have dealt with.", _WAIT, ("text", Answer, None), *_HAPPENED
    ),
    "reassign": _command(
        "Give a waiting request to an agent of your choice.",
        _WAIT,
        ("agent", Annotated[str, typer.Argument()], _NEEDED),
        ("intent", Annotated[str | None, typer.Option(help="If the agent serves several.")], None),
        _NOTE,
        *_HAPPENED,
    ),
    "cancel": _command("Cancel a request, running or waiting.", _NOTE),
}.items():
    app.command(_name)(_function)
