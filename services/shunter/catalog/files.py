"""This module reads the files that people write, such as catalogs in YAML, JSON or TOML.

Every file must be UTF-8, with or without a byte order mark. The module also finds the line of a
key, so that an error message can point to it.
"""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from shunter.errors import CatalogError, ShunterError

Location = Sequence[str | int]

_ALWAYS_TEXT = {"examples", "keywords", "rules", "description", "title", "ask", "pattern"}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ShunterError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ShunterError(
            f"{path} is not UTF-8 (see byte {error.start}); save it as UTF-8"
            + ', which Excel calls "CSV UTF-8"' * (path.suffix.lower() == ".csv")
        ) from None


def read_input(path: Path) -> str:
    """Read a file, or standard input if the path is `-`."""
    return read_text(Path("/dev/stdin") if str(path) == "-" else path)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Return each line that is not blank, with its number.

    `splitlines` is not used, because it also breaks at characters that a JSON string may hold.
    """
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def keep_as_text(node: yaml.Node) -> None:
    """Mark a YAML value, or each item of a list, as text, even if it is `true` or `1.50`."""
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        if isinstance(item, yaml.ScalarNode) and item.value:
            item.tag = "tag:yaml.org,2002:str"


class Loader(yaml.SafeLoader):
    """This YAML loader reads only JSON's numbers and booleans, so `yes`, `no` and `007` stay text.

    It also refuses a repeated key.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in _ALWAYS_TEXT:
                    keep_as_text(value)
                if key.value in seen:
                    problem = _repeated(key.value)
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": r"<<",
}.items():
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def _repeated(key: str) -> str:
    return f"the key {key} is repeated; the second would silently replace the first"


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dictionary from pairs, and raise `ValueError` if a key is repeated."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(_repeated(key))
        found[key] = value
    return found


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".yaml": lambda text: yaml.load(text, Loader),
    ".yml": lambda text: yaml.load(text, Loader),
    ".json": lambda text: json.loads(text, object_pairs_hook=unique),
    ".toml": tomllib.loads,
}


def is_catalog_file(name: str) -> bool:
    return Path(name).suffix.lower() in _PARSERS


def parse(
    path: Path, text: str, expected: str = "sections such as intents and agents"
) -> dict[str, Any]:
    try:
        data = _PARSERS[path.suffix.lower()](text)
    except yaml.MarkedYAMLError as error:
        raise CatalogError(yaml_problem(path, text, error)) from None
    except json.JSONDecodeError as error:
        raise CatalogError(_at(path, text, error.lineno, error.msg)) from None
    except (yaml.YAMLError, ValueError) as error:
        raise CatalogError(f"{path}: {error}") from None
    except RecursionError:
        raise CatalogError(f"{path}: it is nested too deeply") from None
    if not isinstance(data, dict):
        raise CatalogError(f"{path}: expected {expected}")
    return data


def yaml_problem(path: Path, text: str, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = str(error.problem)
    if error.context == "while parsing a flow sequence":
        problem += " (between [ and ], put a text that has punctuation in quotes)"
    return _at(path, text, line, problem)


def _at(path: Path, text: str, line: int, problem: str) -> str:
    """Format a problem with its line and the one before, quoted so that odd spaces show."""
    near = "\n".join(row[:100] for row in text.split("\n")[max(0, line - 2) : line])
    return f"{path}:{line}: {problem}, near {near!r}"


def line_of(text: str, location: Location) -> int | None:
    """Return the line of a key or, if it is not in the file, of its nearest parent that is."""
    node, line = _outline(text), None
    if not isinstance(node, yaml.MappingNode):
        return _line_in_toml(text, location)
    for part in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part] if part < len(node.value) else node
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == part:
                    node, line = value, key.start_mark.line + 1
    return line


@lru_cache(maxsize=1)
def _outline(text: str) -> Any:
    """Parse YAML or JSON to nodes that know their lines. JSON is YAML, apart from its tabs."""
    with suppress(yaml.YAMLError):
        return yaml.compose(text.replace("\t", " "), Loader)


def _line_in_toml(text: str, location: Location) -> int | None:
    """Search for each part of the key in turn, because `tomllib` keeps no line numbers."""
    table = re.search(rf"^\[{re.escape(str(location[0]))}\b", text, re.M) if location else None
    position = table.start() if table else None
    for part in location:
        if isinstance(part, str):
            key = rf"""(?:^|[{{,.\[])[ \t]*["']?({re.escape(part)})["']?[ \t]*[:=.\]]"""
            if found := re.compile(key, re.M).search(text, position or 0):
                position = found.start(1)
    return None if position is None else text.count("\n", 0, position) + 1
