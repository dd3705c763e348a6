"""A file of requests in, and a result for each out, in order. One bad row stops no other."""

import asyncio
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from shunter.catalog.files import numbered_lines, read_input
from shunter.cli.session import awaiting
from shunter.cli.views import Screen
from shunter.client import Client
from shunter.contracts.codec import Unreadable, digest
from shunter.contracts.request import DEFAULT_TENANT, Request, identify, read_request
from shunter.contracts.result import Result
from shunter.errors import Refused, ShunterError
from shunter.ledger.entry import Key
from shunter.policy import wording

_IN_FLIGHT = 2000


@dataclass(frozen=True)
class Row:
    place: str
    request_id: str
    tenant: str
    content: Request | Unreadable

    @property
    def key(self) -> Key:
        return self.tenant, self.request_id


def read(path: Path) -> list[Row]:
    lines = [(number, line.strip()) for number, line in numbered_lines(read_input(path))]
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
    sender = _Sender(client, rows, timeout)
    statuses: Counter[str] = Counter()
    # A bar would tangle with results on the same terminal, where they show the progress anyway.
    hidden = screen.console.is_terminal or not sys.stderr.isatty()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=hidden, redirect_stdout=False)
    try:
        with bar:
            for row in bar.track(rows, description="requests"):
                result = await sender.latest(row)
                statuses[result.status] += 1
                screen.result(result)
    finally:
        await sender.close()
    summary = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    print(summary or "no requests", file=sys.stderr)


class _Sender:
    """Sends many requests at once, but a session's one by one, as its caller would."""

    def __init__(self, client: Client, rows: list[Row], timeout: float | None) -> None:
        self._client, self._timeout = client, timeout
        self._room = asyncio.Semaphore(_IN_FLIGHT)
        self._sent: dict[Key, tuple[Row, Request, asyncio.Task[Result]]] = {}
        self._next_turn: dict[Key, asyncio.Task[Result]] = {}
        last_turn: dict[Key, Key] = {}
        for row in rows:
            if isinstance(request := row.content, Request) and row.key not in self._sent:
                before = last_turn.get((row.tenant, request.session_id or ""))
                task = asyncio.create_task(
                    self._send(request, self._sent[before][2] if before else None)
                )
                self._sent[row.key] = row, request, task
                if before:
                    self._next_turn[before] = task
                if request.session_id:
                    last_turn[row.tenant, request.session_id] = row.key

    async def latest(self, row: Row) -> Result:
        if isinstance(row.content, Unreadable):
            return _rejected(row, row.content.cause, row.content.detail)
        first, request, task = self._sent[row.key]
        if first is not row and request.fingerprint() != row.content.fingerprint():
            return _rejected(row, "conflict", f"{first.place} has this id with other content")
        try:
            result = await task
        except Refused as refusal:
            return _rejected(row, "conflict", str(refusal))
        if not result.final and (following := self._next_turn.get(row.key)):
            with suppress(Refused):
                if (await following).continues:  # which has ended this one
                    return await self._send(request, None, final=True)
        return result

    async def _send(
        self, request: Request, after: asyncio.Task[Result] | None, final: bool = False
    ) -> Result:
        if after is not None:
            await asyncio.wait([after])
        async with self._room:
            # Sending it again is the cheap way to its latest result.
            exchange = self._client._exchange(
                request, lambda result: result.final or not final, None
            )
            return await awaiting(str(request.request_id), exchange, self._timeout, quiet=True)

    async def close(self) -> None:
        tasks = [task for _, _, task in self._sent.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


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
