"""This module asks a person for the intents of texts, and saves each answer as a case."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from shunter.cli.views import text
from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError
from shunter.evaluation.cases import intent_named
from shunter.evaluation.traffic import Seen

_HELP = "Type a number or an intent's name, 0 for out of scope, nothing to skip, or q to stop."
_SHOWN_CHARACTERS = 1000


def ask_for_labels(
    texts: Sequence[Seen], catalog: Catalog, cases: Path
) -> list[tuple[Seen, str | None]]:
    """Return the texts that were labelled. Each is saved at once, so that stopping loses none."""
    labels = []
    _say(_HELP if texts else "Every text that could teach something has a label.")
    try:
        for number, seen in enumerate(texts, 1):
            options = [name for name, _ in seen.guess.scores]
            _say("")
            _say(f"{number} of {len(texts)}: {' '.join(seen.text.split())[:_SHOWN_CHARACTERS]}")
            _say("  " + "   ".join(f"{n} {name}" for n, name in enumerate(options, 1)))
            for label in _answer(options, catalog):
                _append(cases, seen.text, label)
                labels.append((seen, label))
    except (EOFError, KeyboardInterrupt):
        _say("")
    return labels


def _answer(options: list[str], catalog: Catalog) -> list[str | None]:
    """Return the one label that the person gives, or none if they skip the text."""
    numbered = {str(number): name for number, name in enumerate([None, *options])}
    while True:
        print("> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        typed = line.strip()
        if not line or (typed.lower() == "q" and typed not in catalog.intents):
            raise EOFError
        if not typed:
            return []
        try:
            return [numbered[typed] if typed in numbered else intent_named(typed, catalog)]
        except ValueError as error:
            _say(f"{str(error).partition('; if it is')[0]}. {_HELP}")


def _append(cases: Path, said: str, label: str | None) -> None:
    row = json.dumps({"text": said, "label": label}, ensure_ascii=False)
    try:
        with cases.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            gap = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(gap + row.encode(errors="replace") + b"\n")
    except OSError as error:
        raise ShunterError(f"{cases} cannot be written: {error.strerror}") from None


def _say(line: str) -> None:
    print(text(line).plain, file=sys.stderr)
