"""This module reads evaluation cases from JSON Lines, CSV or YAML.

A row that cannot be read is skipped with a warning, and the other rows are still scored.
"""

import csv
import io
import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from shunter.catalog import files
from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import explain
from shunter.errors import CatalogError, Refused, ShunterError, did_you_mean
from shunter.evaluation.cases import KEYS, Case, case_of
from shunter.evaluation.expected_calls import ArgumentCheck

log = logging.getLogger(__name__)

Rows = Iterator[tuple[int | str, Callable[[], Any]]]
"""A reader yields each row's line number, and a function that returns the row's data. The function
raises `ValueError` for a bad row, so that the error does not end the iteration.
"""

_PHRASE_KEYS = {"must_contain", "must_not_contain"}
_TEXT_KEYS = {"text", "name", "turns", "replies", *_PHRASE_KEYS}
_MAX_WARNINGS = 20


@dataclass(frozen=True)
class CaseFile:
    cases: list[Case]
    skipped: list[str]
    """This holds the file, line and cause of each row that could not be read."""
    unknown_keys: list[str] = field(default_factory=list)
    """This holds a message for each key that was ignored, with the first line that has it."""


def read_cases(path: Path, catalog: Catalog, code: CodeLoader | None = None) -> CaseFile:
    """Read a file of cases. Give `code` if they are to run, so that what they name is checked."""
    check_arguments = ArgumentCheck(catalog, code) if code else None
    text = files.read_input(path)
    cases, skipped, unknown = [], [], dict[str, str]()
    for line, load in rows_in(path, text):
        place = f"{path}:{line}"
        try:
            row = fold_keys(load())
            unknown = dict.fromkeys(sorted(row.keys() - KEYS), place) | unknown
            case = case_of(row, place, catalog)
            if check_arguments:
                check_arguments([*case.must_call, *case.must_not_call])
            if code and case.scorer:
                code.load(case.scorer)
            cases.append(case)
        except ValidationError as error:
            skipped.append(f"{place}: {explain(error)}")
        except (ValueError, Refused, CatalogError) as error:
            skipped.append(f"{place}: {error}")
        except RecursionError:
            skipped.append(f"{place}: it is nested too deeply")
    if not cases:
        raise ShunterError("\n".join([f"{path} has no case that can be scored.", *skipped[:5]]))
    ignored = [
        f"{place}: {key!r} is not a key of a case, and is ignored{did_you_mean(key, sorted(KEYS))}"
        for key, place in unknown.items()
    ]
    for warning in ignored[:_MAX_WARNINGS]:
        log.warning("%s", warning)
    for problem in skipped[:_MAX_WARNINGS]:
        log.warning("Skipped %s", problem)
    if len(skipped) > _MAX_WARNINGS:
        log.warning("Skipped %d more rows. --json lists them all.", len(skipped) - _MAX_WARNINGS)
    return CaseFile(cases, skipped, ignored)


def rows_in(path: Path, text: str, *, labelled: bool = True) -> Rows:
    """Return the rows of a file's text, in the format that its suffix gives."""
    reader = FORMATS.get(path.suffix.lower(), _json_rows)
    return _csv_rows(path, text, labelled) if reader is _csv_rows else reader(path, text)


def _fold_key(name: object) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def fold_keys(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise ValueError('expected a case such as {"text": "where is it", "label": "track"}')
    return files.unique([(_fold_key(name), value) for name, value in row.items()])


def _json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=files.unique)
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
    for number, line in files.numbered_lines(text):
        yield number, partial(_json, line)


def _csv_rows(path: Path, text: str, labelled: bool = True) -> Rows:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(path, lines, labelled)
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            # Resume at the next line, so that an unclosed quote cannot swallow the other rows.
            yield start + 1, partial(_refuse, f"check its quotes ({error})")
            start += 1
            continue
        if any(cell.strip() for cell in cells) and [_fold_key(cell) for cell in cells] != header:
            yield start + 1, partial(_cells, header, cells)
        start += reader.line_num


def _find_header(path: Path, lines: list[str], labelled: bool) -> tuple[int, str, list[str]]:
    """Return the header's line number, the file's delimiter and the column names.

    The header is the first line that some delimiter splits into `text` and `label`, so it may stand
    below a title. `csv.Sniffer` cannot do this job. It guesses from how often characters occur, and
    so takes the commas in callers' texts, or in a column's name, for the delimiter.
    """
    for number, line in enumerate(lines[:50], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [_fold_key(cell) for cell in cells]
            if "text" in header and (not labelled or {"label", "labels"} & set(header)):
                return number, delimiter, header
    columns = "the columns text and label" if labelled else "the column text"
    raise ShunterError(f"{path}:1: expected a header with {columns}")


def _refuse(cause: str) -> None:
    raise ValueError(cause)


def _cells(header: list[str], cells: list[str]) -> dict[str, Any]:
    cells = [cell.strip() for cell in cells]
    if any(cells[len(header) :]):
        raise ValueError(
            f"it has {len(cells)} cells and the header {len(header)}; put the text in quotes"
        )
    columns = zip(header, cells, strict=False)
    return files.unique([(key, _cell(key, cell)) for key, cell in columns if key])


def _cell(key: str, cell: str) -> Any:
    if key in KEYS - {"text", "name"} and cell.startswith(("[", "{")):
        try:
            return _json(cell)
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    if key in _PHRASE_KEYS and cell:
        return [phrase.strip() for phrase in cell.split("|")]
    return cell or None


def _yaml_rows(path: Path, text: str) -> Rows:
    try:
        root = yaml.compose(text, files.Loader)
        defaults = {}
        if isinstance(root, yaml.MappingNode):
            sections = files.unique([(_fold_key(key.value), value) for key, value in root.value])
            if unexpected := sections.keys() - {"cases", "defaults"}:
                raise ValueError(f"expected cases and defaults, and found {min(unexpected)}")
            if "defaults" in sections:
                defaults = fold_keys(_yaml_data(sections["defaults"]))
            root = sections.get("cases")
    except yaml.MarkedYAMLError as error:
        raise ShunterError(files.yaml_problem(path, text, error)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ShunterError(f"{path}: {error}") from None
    if not isinstance(root, yaml.SequenceNode):
        raise ShunterError(f"{path}:1: expected a list of cases, alone or under `cases`")

    def row(node: yaml.Node) -> dict[str, Any]:
        return defaults | fold_keys(_yaml_data(node))

    for node in root.value:
        yield node.start_mark.line + 1, partial(row, node)


def _yaml_data(node: yaml.Node) -> Any:
    """Build the data of a YAML node, and keep whatever a caller typed as text."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if _fold_key(key.value) in _TEXT_KEYS:
            files.keep_as_text(value)
    try:
        return files.Loader("").construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise ValueError(error.problem) from None


FORMATS: dict[str, Callable[[Path, str], Rows]] = {
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
    ".yaml": _yaml_rows,
    ".yml": _yaml_rows,
}
