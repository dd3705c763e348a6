"""This module reads a catalog's file with the files that it includes, and merges them into one.

No file overrides another: each entry has one owner. What is published is the merged catalog, so a
process that adopts it needs none of the files.
"""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shunter.catalog import files
from shunter.catalog.checks import Problem
from shunter.catalog.code_loader import has_module
from shunter.catalog.source import Source
from shunter.contracts.base import schema_of
from shunter.contracts.catalog import Catalog
from shunter.errors import CatalogError, ShunterError

INCLUDE = "include"
_SECTIONS = ("intents", "fields", "agents", "tools", "sources", "policy")
_FUNCTION_KEYS = {
    "agents": ("run", "accepts", "validators"),
    "tools": ("run", "reconcile"),
    "policy": ("guards", "validators", "on_review", "on_wait"),
}
_DEEPEST = 20


@dataclass(frozen=True)
class _File:
    path: Path
    data: dict[str, Any]
    source: Source

    @classmethod
    def of(cls, path: Path, text: str) -> "_File":
        return cls(path, files.parse(path, text), Source(str(path), text))

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def error(self, location: files.Location, message: str) -> CatalogError:
        return CatalogError(self.source.show(Problem(location, message)))


def read(path: Path) -> tuple[dict[str, Any], Source]:
    """Return the data of a catalog and of all that it includes, and where each entry came from."""
    root = _File.of(path, files.read_text(path))
    parts = list(_included([root], {path.resolve()}))
    for file in (root, *parts):
        _find_encoder(file)
    for file in parts:
        _qualify_functions(file, root.folder)
    return _merged(root, parts)


def _included(chain: list[_File], seen: set[Path]) -> Iterator[_File]:
    """Yield what the chain's last file includes, depth first. Each file comes only once."""
    file = chain[-1]
    names = file.data.pop(INCLUDE, None)
    names = [] if names is None else names if isinstance(names, list) else [names]
    for name in names:
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise file.error([INCLUDE], "expected a file's name, or a list of them")
        for path in _paths(name, chain):
            if path.resolve() in seen:
                continue
            if len(chain) > _DEEPEST:
                raise file.error([INCLUDE], f"files may include each other {_DEEPEST} deep at most")
            seen.add(path.resolve())
            try:
                text = files.read_text(path)
            except ShunterError as error:
                raise file.error([INCLUDE], str(error)) from None
            yield (part := _File.of(path, text))
            yield from _included([*chain, part], seen)


def _paths(name: str, chain: list[_File]) -> list[Path]:
    """Return the files that a name or a pattern stands for, in the order of their names."""
    file, pattern = chain[-1], name.replace("\\", "/")
    base = file.folder if file.path.is_symlink() else file.path.parent
    if os.path.isfile(path := base / pattern):  # noqa: PTH113 (Path.is_file raises on a long name)
        if not files.is_catalog_file(pattern):
            raise file.error([INCLUDE], f"{name}: expected a .yaml, .json or .toml file")
        if path.resolve() in (each.path.resolve() for each in chain):
            way = " → ".join([*(str(each.path) for each in chain), str(path)])
            raise file.error([INCLUDE], f"the files include each other in a circle: {way}")
        return [path]
    if os.path.isdir(path):  # noqa: PTH112
        fix = f"{pattern.rstrip('/')}/*.yaml"
        raise file.error([INCLUDE], f"{name} is a folder; name its files, as in {fix}")
    # Unlike Path.glob, this passes over hidden files, such as an editor's copies.
    matches = sorted(glob.glob(pattern, root_dir=base, recursive=True))  # noqa: PTH207
    found = [base / m for m in matches if files.is_catalog_file(m) and not (base / m).is_dir()]
    if not found:
        raise file.error([INCLUDE], f"there is no .yaml, .json or .toml file at {path}")
    if broken := [path for path in found if not path.exists()]:
        raise file.error([INCLUDE], f"{broken[0]} is a link that leads to no file")
    return found


def _find_encoder(file: _File) -> None:
    """An encoder's folder is looked up beside the file, like a module."""
    policy = file.data.get("policy")
    if isinstance(policy, dict) and (encoder := policy.get("encoder")):
        policy["encoder"] = _beside(file.folder, encoder)


def _beside(folder: Path, encoder: Any) -> Any:
    if isinstance(encoder, list):
        return [_beside(folder, each) for each in encoder]
    is_folder = isinstance(encoder, str) and encoder and (folder / encoder).is_dir()
    return str(folder / encoder) if is_folder else encoder


def _qualify_functions(file: _File, root: Path) -> None:
    """Give each module that lies beside an included file the name that it has from the root.

    So two teams may each have a `desk.py`, and a worker needs to know only the root's folder.
    """
    if file.folder == root:
        return
    package = file.folder.relative_to(root).parts if file.folder.is_relative_to(root) else ()
    is_importable = bool(package) and not any("." in part or ":" in part for part in package)

    def qualified(name: Any, location: files.Location) -> Any:
        if isinstance(name, list):
            return [qualified(item, location) for item in name]
        module, colon, _ = name.partition(":") if isinstance(name, str) else ("", "", "")
        if not (colon and has_module(file.folder, module)):
            return name
        if is_importable:
            return ".".join([*package, name])
        if has_module(root, module):
            message = (
                f"the module {module} is both beside this file and in {root}, and only that one "
                "can be imported; rename one, or move this folder under that one"
            )
            raise file.error(location, message)
        return name

    def entry(settings: Any, *location: str) -> Any:
        """Return a copy, since YAML's anchors let entries share their settings."""
        if not isinstance(settings, dict):
            return settings
        keys = [key for key in _FUNCTION_KEYS[location[0]] if key in settings]
        return settings | {key: qualified(settings[key], [*location, key]) for key in keys}

    for section in _FUNCTION_KEYS:
        table = file.data.get(section)
        if section == "policy" and table is not None:
            file.data[section] = entry(table, section)
        elif isinstance(table, dict):
            file.data[section] = {n: entry(each, section, n) for n, each in table.items()}


def _merged(root: _File, parts: list[_File]) -> tuple[dict[str, Any], Source]:
    if not parts:
        return root.data, root.source
    data = {key: value for key, value in root.data.items() if key not in _SECTIONS}
    owners: dict[tuple[str | int, ...], Source] = {}
    clashes = []
    for file in (root, *parts):
        for section, table in file.data.items():
            if section == "schema":
                if table not in (None, expected := schema_of(Catalog)):
                    raise file.error([section], f"expected {expected}")
            elif section not in _SECTIONS:  # The catalog's own check refuses it.
                data[section], owners[section,] = table, file.source
            elif isinstance(table, dict):
                for name, settings in table.items():
                    # YAML reads the name `404` as a number, and JSON as a text.
                    if first := owners.get(place := (section, str(name))):
                        message = f"it is also in {first.place(place)}; keep one of the two"
                        clashes.append(file.source.show(Problem(place, message)))
                    owners[place] = owners[section, name] = first or file.source
                    data.setdefault(section, {})[name] = settings
            elif table is not None:
                raise file.error([section], "expected names, each with its settings")
    if clashes:
        raise CatalogError("\n".join(clashes))
    return data, replace(root.source, included=owners)
