"""Reading cases from JSON Lines, CSV or YAML. One bad row stops no other."""

import csv
import io
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from shunter.catalog.check import did_you_mean
from shunter.catalog.files import (
    Loader,
    keep_as_text,
    numbered_lines,
    read_input,
    unique,
    yaml_problem,
)
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import explain
from shunter.errors import Refused, ShunterError
from shunter.evaluation.cases import KEYS, Case, case_of

log = logging.getLogger(__name__)

Rows = Iterator[tuple[int | str, Callable[[], Any]]]
"""Each row's line, and a function that gives its data or raises `ValueError`."""

_WORDS = {"text", "name", "turns", "replies"}
_WARNINGS = 20


@dataclass(frozen=True)
class CaseFile:
    cases: list[Case]
    skipped: list[str]
    """For each row that could not be read: its file, line and cause."""


def read_cases(path: Path, catalog: Catalog) -> CaseFile:
    text = read_input(path)
    cases, skipped, unknown = [], [], dict[str, str]()
    for line, load in _FORMATS.get(path.suffix.lower(), _json_rows)(path, text):
        place = f"{path}:{line}"
        try:
            row = _keyed(load())
            unknown = dict.fromkeys(sorted(row.keys() - KEYS), place) | unknown
            cases.append(case_of(row, place, catalog))
        except ValidationError as error:
            skipped.append(f"{place}: {explain(error)}")
        except (ValueError, Refused) as error:
            skipped.append(f"{place}: {error}")
        except RecursionError:
            skipped.append(f"{place}: it is nested too deeply")
    if not cases:
        raise ShunterError("\n".join([f"{path} has no case that can be scored.", *skipped[:5]]))
    for key, place in list(unknown.items())[:_WARNINGS]:
        log.warning("%s: %r is not a key of a case, and is ignored%s", place, key, _hint(key))
    for problem in skipped[:_WARNINGS]:
        log.warning("Skipped %s", problem)
    if len(skipped) > _WARNINGS:
        log.warning("Skipped %d more rows. --json lists them all.", len(skipped) - _WARNINGS)
    return CaseFile(cases, skipped)


def _hint(key: str) -> str:
    return did_you_mean(key, sorted(KEYS))


def _key(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def _keyed(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError('expected a case such as {"text": "where is it", "label": "track"}')
    return unique([(_key(name), value) for name, value in row.items()])


def _json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error.msg}, at column {error.colno}") from None


def _json_rows(path: Path, text: str) -> Rows:
    if re.match(r"\s*\[\s*\{", text):
        try:
            items = json.loads(text)
        except json.JSONDecodeError as error:
            raise ShunterError(f"{path}:{error.lineno}: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise ShunterError(f"{path}: {error}") from None
        for index in range(len(items)):
            yield f"case {index + 1}", partial(items.__getitem__, index)
        return
    for number, line in numbered_lines(text):
        yield number, partial(_json, line)


def _csv_rows(path: Path, text: str) -> Rows:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(path, lines)
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            # Going on from the next line keeps an open quote from swallowing the rest.
            yield start + 1, partial(_refuse, f"check its quotes ({error})")
            start += 1
            continue
        if any(cell.strip() for cell in cells) and [_key(cell) for cell in cells] != header:
            yield start + 1, partial(_cells, header, cells)
        start += reader.line_num


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """It may stand below a title, and it shows which delimiter the file uses."""
    for number, line in enumerate(lines[:50], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [_key(cell) for cell in cells]
            if "text" in header and {"label", "labels"} & set(header):
                return number, delimiter, header
    raise ShunterError(f"{path}:1: expected a header with the columns text and label")


def _refuse(cause: str) -> None:
    raise ValueError(cause)


def _cells(header: list[str], cells: list[str]) -> dict[str, Any]:
    cells = [cell.strip() for cell in cells]
    if any(cells[len(header) :]):
        raise ValueError(
            f"it has {len(cells)} cells and the header {len(header)}; put the text in quotes"
        )
    return unique(
        [(key, _cell(key, cell)) for key, cell in zip(header, cells, strict=False) if key]
    )


def _cell(key: str, cell: str) -> Any:
    if key in KEYS - {"text", "name"} and cell.startswith(("[", "{")):
        try:
            return _json(cell)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    return cell or None


def _yaml_rows(path: Path, text: str) -> Rows:
    try:
        root = yaml.compose(text, Loader)
        defaults = {}
        if isinstance(root, yaml.MappingNode):
            sections = unique([(_key(key.value), value) for key, value in root.value])
            if strange := sections.keys() - {"cases", "defaults"}:
                raise ValueError(f"expected cases and defaults, and found {min(strange)}")
            defaults = _keyed(_built(sections["defaults"])) if "defaults" in sections else {}
            root = sections.get("cases")
    except yaml.MarkedYAMLError as error:
        raise ShunterError(yaml_problem(path, text, error)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ShunterError(f"{path}: {error}") from None
    if not isinstance(root, yaml.SequenceNode):
        raise ShunterError(f"{path}:1: expected a list of cases, alone or under `cases`")

    def row(node: yaml.Node) -> dict[str, Any]:
        return defaults | _keyed(_built(node))

    for node in root.value:
        yield node.start_mark.line + 1, partial(row, node)


def _built(node: yaml.Node) -> Any:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if _key(key.value) in _WORDS:
            keep_as_text(value)
    try:
        return Loader("").construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise ValueError(error.problem) from None


_FORMATS = {
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
    ".yaml": _yaml_rows,
    ".yml": _yaml_rows,
}
