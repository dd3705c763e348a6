"""A file of requests in, and a result for each out, in order. One bad row stops no other."""

import asyncio
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from shunter.catalog.files import read_text
from shunter.cli.session import awaiting
from shunter.cli.views import Screen
from shunter.client import Client
from shunter.contracts.codec import Unreadable, digest
from shunter.contracts.request import DEFAULT_TENANT, Request, identify, read_request
from shunter.contracts.result import Result
from shunter.errors import Refused, ShunterError
from shunter.policy import wording

_IN_FLIGHT = 2000


@dataclass(frozen=True)
class Row:
    place: str
    request_id: str
    tenant: str
    content: Request | Unreadable


def read(path: Path) -> list[Row]:
    text = read_text(Path("/dev/stdin") if str(path) == "-" else path)
    # Not `splitlines`, which also breaks at characters that JSON text may hold.
    lines = [
        (number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()
    ]
    if lines and (lines[0][1] in ("{", "[") or lines[0][1].startswith("[{")):
        raise ShunterError(
            f"{path}:{lines[0][0]}: expected JSON Lines: one whole request on each line, "
            'not an array or an indented object. For example: {"text": "where is my parcel"}'
        )
    return [
        _row(f"{path}:{number}", position, line) for position, (number, line) in enumerate(lines)
    ]


def _row(place: str, position: int, line: str) -> Row:
    """A row with no id gets one that is the same when the file is run again."""
    try:
        request = read_request(line.encode())
    except Unreadable as error:
        named = identify(line.encode())
        request_id = named and named.request_id
        return Row(
            place,
            request_id or f"r-{digest(position, line)[:20]}",
            named.tenant if named else DEFAULT_TENANT,
            error,
        )
    request_id = request.request_id or f"r-{digest(position, request.fingerprint())[:20]}"
    return Row(place, request_id, request.tenant, request.but(request_id=request_id))


async def send_all(
    client: Client, rows: list[Row], screen: Screen, timeout: float | None = None
) -> None:
    room = asyncio.Semaphore(_IN_FLIGHT)
    first: dict[tuple[str, str], tuple[Row, asyncio.Task[Result]]] = {}
    results: asyncio.Queue[asyncio.Task[Result]] = asyncio.Queue()

    async def outcome(row: Row, earlier: tuple[Row, asyncio.Task[Result]] | None) -> Result:
        try:
            if isinstance(row.content, Unreadable):
                return _rejected(row, row.content.cause, row.content.detail)
            if earlier and isinstance(earlier[0].content, Request):
                if earlier[0].content.fingerprint() == row.content.fingerprint():
                    return await earlier[1]
                return _rejected(
                    row, "conflict", f"{earlier[0].place} has this id with other content"
                )
            fields = row.content.model_dump(exclude_defaults=True, exclude={"schema_"})
            return await awaiting(row.request_id, client.run(**fields), timeout)
        except Refused as refusal:
            return _rejected(row, "conflict", str(refusal))
        finally:
            room.release()

    async def start_all() -> None:
        for row in rows:
            await room.acquire()
            key = (row.tenant, row.request_id)
            task = asyncio.create_task(outcome(row, first.get(key)))
            if isinstance(row.content, Request):
                first.setdefault(key, (row, task))
            results.put_nowait(task)

    starting = asyncio.create_task(start_all())
    statuses: Counter[str] = Counter()
    # A bar would tangle with results on the same terminal, where they show the progress anyway.
    hidden = screen.console.is_terminal or not sys.stderr.isatty()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    try:
        with Progress(
            *columns, console=Console(stderr=True), disable=hidden, redirect_stdout=False
        ) as progress:
            for _ in progress.track(rows, description="requests"):
                result = await (await results.get())
                statuses[result.status] += 1
                screen.result(result)
    finally:
        starting.cancel()
    print(
        ", ".join(f"{n} {status}" for status, n in statuses.most_common()) or "no requests",
        file=sys.stderr,
    )


def _rejected(row: Row, reason: str, detail: str) -> Result:
    """For a row that was never accepted, and so has no trace."""
    print(f"{row.place}: {detail}", file=sys.stderr)
    return Result(
        id=digest(row.place, row.request_id, reason),
        request_id=row.request_id,
        tenant=row.tenant,
        trace_id="",
        sequence=1,
        final=True,
        status="rejected",
        reason=reason,
        detail=f"{row.place}: {detail}",
        answer=wording.say("en", "rejected"),
    )
