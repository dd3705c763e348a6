"""Results and events as people read them. Callers' text is shown as text, never as markup."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from shunter.contracts.base import Model
from shunter.contracts.codec import dumps, encode
from shunter.contracts.event import Event
from shunter.contracts.result import Result

_COLOURS = {"completed": "green", "rejected": "red", "failed": "red", "cancelled": "red"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def text(content: object, style: str = "") -> Text:
    """With no control characters, which could rewrite the reader's terminal."""
    return Text(_CONTROL.sub("\ufffd", str(content)), style=style)


def _told(event: Event) -> str:
    if event.type != "reported" or not (event.data.get("tokens") or event.data.get("cost")):
        return event.summary
    tokens, cost = event.data.get("tokens", 0), event.data.get("cost", 0)
    return f"{event.summary} ({tokens:,} tokens, cost {cost:g})"


class Screen:
    def __init__(self, *, json: bool = False) -> None:
        self._json = json
        self._out = sys.stdout
        # Off a terminal, lines are for other programs and are not folded.
        self.console = Console(
            file=self._out, highlight=False, width=None if self._out.isatty() else 500
        )

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Send whatever agents print to standard error, so that it cannot spoil the results."""
        with redirect_stdout(sys.stderr):
            yield

    def data(self, value: Model | dict[str, Any]) -> None:
        self._out.buffer.write(
            (encode(value) if isinstance(value, Model) else dumps(value)) + b"\n"
        )
        self._out.flush()

    def line(self, *parts: Text | str) -> None:
        self.console.print(
            Text(" ").join(p if isinstance(p, Text) else text(p) for p in parts if p)
        )

    def result(self, result: Result, *, ids: bool = True) -> None:
        if self._json:
            return self.data(result)
        why = "degraded" if result.degraded else result.reason
        self.line(
            text(result.request_id, "dim") if ids else "",
            text(result.status, f"bold {_COLOURS.get(result.status, 'yellow')}"),
            "" if why in ("answered", result.status) else f"({why})",
            text(" → ".join(result.path), "cyan"),
        )
        notes = [result.detail] + [
            f"effect: {effect.tool} {effect.status}" for effect in result.effects
        ]
        for wait in result.waits:
            call = f"{wait.tool} {dumps(wait.arguments).decode()}" if wait.tool else ""
            notes.append(
                " ".join(filter(None, [wait.wait_id if ids else "", wait.step, call, wait.detail]))
            )
        if ids and result.waits and result.tenant != "default":
            notes.append(f"tenant: {result.tenant}")
        for line in [text(result.answer), *(text(note, "dim") for note in notes if note)]:
            self.console.print(Padding(line, (0, 0, 0, 2), expand=False))
        return None

    def events(self, events: Sequence[Event]) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", no_wrap=True)
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for event in events:
            table.add_row(
                text(f"{(event.at - events[0].at).total_seconds():7.3f}s", "dim"),
                text(event.service, "cyan"),
                Text.assemble(
                    text("│ " * event.branch.count("/"), "dim"),
                    text(_told(event), "yellow" if "failure_kind" in event.data else ""),
                ),
            )
        with self.console.capture() as drawn:
            self.console.print(table)
        self._out.write(re.sub(r" +$", "", drawn.get(), flags=re.M))
