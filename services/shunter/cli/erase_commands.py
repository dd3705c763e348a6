"""This module holds `shunter erase`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option, Typer, confirm

from shunter.cli import options
from shunter.cli.command_setup import Deployment, Output, command
from shunter.errors import Refused

if TYPE_CHECKING:
    from shunter.operations.erasure.models import ErasureReport

app = Typer()

_SHOWN = 50  # A text report lists this many of the requests that are left.
_WORDS = {
    "named": "was named",
    "field": "has the field",
    "session": "is a turn of their session",
    "child": "was submitted by a request of theirs",
    "same_work": "is the same work as a request of theirs, retried or continued",
    "open": "(still open)",
    "unknown_effect": "(has a side effect of unknown outcome)",
    "shares_session": "shares a session with them",
    "parent": "submitted a request of theirs",
    "other_value": "follows from a request of theirs, but has another value in its context",
    "adopted": "was given the result of a side effect of theirs",
    "mentions": "mentions the value",
    "unreadable": "(cannot be read)",
}


@command(app)
def erase(
    deployment: Deployment,
    screen: Output,
    field: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Erase the requests in which a field has this value."),
    ] = None,
    session: Annotated[list[str] | None, Option(metavar="ID", help="Erase this session.")] = None,
    request: Annotated[list[str] | None, Option(metavar="ID", help="Erase this request.")] = None,
    tenant: Annotated[
        str | None, Option(help="Name the person's tenant, if not `default`.")
    ] = None,
    cancel: Annotated[
        bool, Option("--cancel", help="Cancel their open requests first, with any undos.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be erased, and change nothing.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove one person's texts, fields, files and recorded calls from the ledger, for good.

    It also takes their requests' children, retries and continuations, and for a field the other
    turns of their sessions. In a terminal it first shows what it found, and asks. A rerun is safe.
    """
    from shunter.operations.erasure import procedure
    from shunter.operations.erasure.models import Erasure

    # These are lists only so that a second one is refused, and does not silently replace the first.
    if len([*(field or ()), *(session or ()), *(request or ())]) != 1:
        raise BadParameter("give exactly one of --field, --session and --request, once")
    person = {"field": options.pairs(field), "tenant": tenant}
    ids = {"session_id": session and session[0], "request_id": request and request[0]}
    try:
        erasure = Erasure.of(person | ids | {"cancel": cancel})
    except Refused as error:
        raise BadParameter(str(error)) from None

    def run(*, dry_run: bool) -> "ErasureReport":
        wanted = erasure.but(dry_run=dry_run)
        return deployment.with_connections(
            lambda to: procedure.erase(to.bus, to.ledger, wanted, to.ledger.database.clock)
        )

    if not (dry_run or yes) and sys.stdin.isatty():
        if not (preview := run(dry_run=True)).is_empty:
            print(*_found(preview), sep="\n", file=sys.stderr)
            confirm("This cannot be undone. Go on?", abort=True, err=True)
    report = run(dry_run=dry_run)
    if screen.json:
        return screen.data(report)
    nothing = f"Nothing of theirs was found in the tenant {erasure.tenant}."
    for line in [*([nothing] if report.is_empty else _found(report)), *_rest(report)]:
        screen.line(line)
    return None


def _found(report: "ErasureReport") -> list[str]:
    counts = {
        "Cancelled first": report.cancelled,
        "Files": report.files,
        "Signals": report.signals,
        "Results of earlier side effects": report.earlier_effects,
        "Records on the embedded bus": report.records,
    }
    return [
        f"Requests {'to erase' if report.dry_run else 'erased'}: {len(report.requests):,}",
        *(
            f"  {each.request_id} {_WORDS[each.why]} {_WORDS.get(each.obstacle or '', '')}".rstrip()
            for each in report.requests
        ),
        *(f"{name}: {count:,}" for name, count in counts.items() if count),
    ]


def _rest(report: "ErasureReport") -> list[str]:
    lines = [f"Left for you to look at: {len(report.left):,}"] if report.left else []
    lines += [f"  {each.request_id} {_WORDS[each.why]}" for each in report.left[:_SHOWN]]
    lines += ["  For the rest, add --json."] if report.left[_SHOWN:] else []
    lines += ["Not reached:", *(f"  {sentence}" for sentence in report.not_reached)]
    return lines + ["This was a dry run, so nothing was changed."] * report.dry_run
