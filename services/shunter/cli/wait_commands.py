"""This module holds the commands for requests that wait for a person, such as approve and deny.

It also holds `retry`. Each command that acts on a request prints the result that follows.
"""

import getpass
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer, echo

from shunter.cli.bulk_actions import Many
from shunter.cli.command_setup import Deployment, Output, awaiting, command
from shunter.cli.file_commands import Attach, attached
from shunter.cli.options import OnlyTenant, Tenant, Timeout, names, pairs

app = Typer()

RequestId = Annotated[str, Argument(help="Give the id of the request.")]
WaitId = Annotated[str, Argument(help="Give the wait's id, as `shunter waiting` shows it.")]
OneId = Annotated[str | None, Argument(help="Give the request's id, or select many by options.")]
OneWait = Annotated[str | None, Argument(help="With a request's id, give the wait's id.")]
Reply = Annotated[str | None, Argument(help="Give the caller's reply to the question.")]
Answer = Annotated[str | None, Argument(help="Give the answer that the caller gets.")]
By = Annotated[str | None, Option(help="Name who decides. The default is your login name.")]
Note = Annotated[str | None, Option("--note", "--text", help="Record the reason.")]
Effect = Annotated[str | None, Option(metavar="KEY", help="Say which side effect, if several.")]
Happened = Annotated[
    bool | None,
    Option("--happened/--did-not-happen", help="Say if a side effect in doubt took place."),
]
Held = Annotated[
    list[str] | None,
    Option("--permission", "--permissions", help="Name a permission that the approver holds."),
]
Edits = Annotated[
    list[str] | None,
    Option(
        "--argument",
        "--arguments",
        metavar="KEY=VALUE",
        help="Edit an argument. A value is read as JSON if it is JSON. Or give a JSON object.",
    ),
]

_ENDS_AS = {"deny": "denied", "resolve": "resolved", "cancel": "cancelled"}


@command(app)
def waiting(deployment: Deployment, screen: Output, tenant: OnlyTenant = None) -> None:
    """List the requests that wait for a person, the oldest first."""

    results = deployment.with_client(lambda client: client.waiting(tenant=tenant))
    for result in results:
        screen.result(result)
    if not results:
        echo("Nothing waits.", err=True)


@dataclass(frozen=True)
class Operator:
    """These options belong to every command that a person sends to a request."""

    deployment: Deployment
    screen: Output
    by: By = None
    tenant: Tenant = None
    timeout: Timeout = 600

    def send(self, verb: str, request_id: str, **fields: Any) -> None:
        """Call the client's method that is named `verb`, and print the result that follows."""
        fields |= {"by": self.by or getpass.getuser(), "tenant": self.tenant}
        result = self.deployment.with_client(
            lambda c: awaiting(request_id, getattr(c, verb)(request_id, **fields), self.timeout)
        )
        self.screen.result(result)
        # The review of an undo leaves the ending as it was, and may follow a deny or a cancel.
        settled = f"{verb} settled the review {fields.get('wait_id')}" in result.detail
        is_about_an_undo = settled or any(wait.undo for wait in result.waits)
        if _ENDS_AS.get(verb, result.reason) != result.reason and not is_about_an_undo:
            echo("This result is not from your command: that had already been decided.", err=True)

    def send_to(self, verb: str, request_id: str | None, many: Many, **fields: Any) -> None:
        """Send a command to one request or, with no id, to all that the options select."""
        if request_id is not None:
            many.refuse_beside_an_id()
            for name in ("wait_id", "agent"):
                if fields.get(name, "") is None:
                    raise BadParameter(f"with a request's id, {verb} needs {name.upper()}")
            return self.send(verb, request_id, **fields)
        if fields.pop("happened", None) is not None or fields.pop("effect", None):
            raise BadParameter("a side effect in doubt has to be looked up request by request")
        fields |= {"to": fields.pop("agent", None), "by": self.by or getpass.getuser()}
        return many.run(verb, self.deployment, self.screen, tenant=self.tenant, **fields)


@command(app)
def answer(
    operator: Operator,
    request_id: RequestId,
    wait_id: WaitId,
    text: Reply = None,
    attach: Attach = None,
) -> None:
    """Answer a request's question."""
    if text is None and not attach:
        raise BadParameter("give TEXT, --attach or both")
    operator.send("answer", request_id, wait_id=wait_id, text=text, attachments=attached(attach))


@command(app)
def approve(
    operator: Operator,
    request_id: RequestId,
    wait_id: WaitId,
    text: Note = None,
    permissions: Held = None,
    arguments: Edits = None,
) -> None:
    """Approve a waiting tool call, with the arguments shown or with your edits."""
    fields = {"permissions": names(permissions), "arguments": pairs(arguments, typed=True)}
    operator.send("approve", request_id, wait_id=wait_id, text=text, **fields)


@command(app)
def deny(
    operator: Operator,
    many: Many,
    request_id: OneId = None,
    wait_id: OneWait = None,
    text: Note = None,
) -> None:
    """Refuse a waiting request, or many. They then end as rejected."""
    operator.send_to("deny", request_id, many, wait_id=wait_id, text=text)


@command(app)
def resolve(
    operator: Operator,
    request_id: RequestId,
    wait_id: WaitId,
    text: Answer = None,
    happened: Happened = None,
    effect: Effect = None,
) -> None:
    """End a request that you dealt with yourself."""
    outcome = {"happened": happened, "effect": effect}
    operator.send("resolve", request_id, wait_id=wait_id, text=text, **outcome)


@command(app)
def reassign(
    operator: Operator,
    many: Many,
    request_id: OneId = None,
    wait_id: OneWait = None,
    agent: Annotated[str | None, Argument(help="Name the agent that takes it.")] = None,
    to: Annotated[
        str | None, Option(metavar="AGENT", help="Name the agent that takes many.")
    ] = None,
    intent: Annotated[str | None, Option(help="Choose among the agent's intents.")] = None,
    text: Note = None,
    happened: Happened = None,
    effect: Effect = None,
) -> None:
    """Give a waiting request, or many, to an agent of your choice."""
    fields = {"agent": agent or to, "intent": intent, "happened": happened, "effect": effect}
    operator.send_to("reassign", request_id, many, wait_id=wait_id, text=text, **fields)


@command(app)
def cancel(operator: Operator, many: Many, request_id: OneId = None, text: Note = None) -> None:
    """Cancel a request that is running or waiting, or many."""
    operator.send_to("cancel", request_id, many, text=text)


@command(app)
def retry(
    deployment: Deployment,
    screen: Output,
    many: Many,
    request_id: OneId = None,
    tenant: Tenant = None,
    timeout: Timeout = 600,
) -> None:
    """Run a request that has ended again, or many, without repeating any side effect."""
    if request_id is None:
        return many.run("retry", deployment, screen, tenant=tenant)
    many.refuse_beside_an_id()
    result = deployment.with_client(
        lambda c: awaiting(request_id, c.retry(request_id, tenant=tenant or "default"), timeout)
    )
    return screen.result(result)
