"""This module writes the parts of the manual that come from the code. Run it with `make reference`.

The pages are committed, so that they can be read on a code host, and a test fails when they differ
from what this module would write. To change their wording, change the docstring or the help text
that it comes from.
"""

import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
import typer
import yaml

import shunter
import shunter.testing
from shunter.cli import app
from shunter.contracts.catalog import Catalog
from shunter.core.transitions import TRANSITIONS, state_diagram

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/generate.py. Change the code, then run `make reference`. -->"
END = "<!-- The generated part ends here. -->"

Schema = dict[str, Any]


def documents() -> dict[Path, str]:
    """Return the text that each generated page should have."""
    return {
        DOCS / "reference/catalog-keys.md": page(CatalogKeys().blocks()),
        DOCS / "reference/commands.md": page(commands()),
        DOCS / "reference/python-api.md": page(PythonApi().blocks()),
        DOCS / "architecture.md": with_generated_part(DOCS / "architecture.md", transitions()),
    }


def with_generated_part(path: Path, blocks: Iterable[str]) -> str:
    """Return the text of a page that is written by hand, with its generated part up to date."""
    before, rest = path.read_text(encoding="utf-8").split(NOTICE)
    return before + "\n\n".join([NOTICE, *blocks, END]) + rest.split(END)[1]


# Markdown


def page(blocks: Iterable[str]) -> str:
    title, *rest = filter(None, blocks)
    return "\n\n".join([title, NOTICE, *rest]) + "\n"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows])) if rows else ""


def link(heading: str, text: str = "") -> str:
    """Return a link to a heading on the same page."""
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text or f'`{heading}`'}](#{anchor})"


# The states of a branch


def transitions() -> Iterator[str]:
    """Draw the transitions, and list their causes apart, since labels would crowd the diagram."""
    diagram = state_diagram()
    yield "```mermaid\n" + re.sub(r"(--> \w+): .*", r"\1", diagram) + "\n```"
    groups = {name: label for label, name in re.findall(r'state "(.*)" as (\w+)', diagram)}
    labels = groups | {"new": "a new branch"}
    yield table(
        ["From", "To", "When"],
        [
            [labels.get(source, f"`{source}`"), f"`{target}`", cause]
            for source, targets in TRANSITIONS.items()
            for target, cause in targets.items()
        ],
    )


# The catalog's keys


class CatalogKeys:
    """This describes every key of the catalog, from the JSON Schema that pydantic makes of it."""

    def __init__(self) -> None:
        self.root = Catalog.model_json_schema()
        # A section that can stand in several places is described under the first of them.
        self.first_place: dict[str, str] = {}

    def blocks(self) -> Iterator[str]:
        yield "# Catalog keys"
        yield (
            "This page lists every key of a catalog. [The catalog](catalog.md) has an example, and "
            "explains how to write durations, patterns and the names of functions. In a heading, "
            "`NAME` stands for a name of your choice, and `N` for an item of a list."
        )
        yield from self._section(self.root, "")

    def _section(self, section: Schema, place: str) -> Iterator[str]:
        keys = self._with_keys(section)
        known = set(self.first_place)
        rows = [
            [
                f"`{key}`",
                self._type(about, f"{place}.{key}".lstrip(".")),
                "required" if key in keys.get("required", ()) else self._default(about),
                about.get("description", ""),
            ]
            for key, about in keys["properties"].items()
        ]
        if place:
            yield f"{'##' if place.removesuffix('.NAME').isidentifier() else '###'} `{place}`"
            yield section.get("description") or keys.get("description", "")
        yield table(["Key", "Type", "Default", "Meaning"], rows)
        for name in [name for name in self.first_place if name not in known]:
            yield from self._section(self._definition(name), self.first_place[name])

    def _definition(self, reference: str) -> Schema:
        return self.root["$defs"][reference.rpartition("/")[2]]

    def _with_keys(self, section: Schema) -> Schema:
        """Return the form of a section that has keys. Some also have a short form."""
        return next(form for form in section.get("anyOf", [section]) if "properties" in form)

    def _type(self, about: Schema, place: str) -> str:
        if "$ref" in about:
            return link(self.first_place.setdefault(about["$ref"], place), "section")
        if choices := about.get("anyOf", about.get("oneOf")):
            forms = [self._type(f, place) for f in choices if f.get("type") != "null"]
            return " or ".join(dict.fromkeys(forms))
        if "enum" in about:
            return " or ".join(f"`{value}`" for value in about["enum"])
        if is_duration(about):
            return "duration"
        match about.get("type"):
            case "array":
                item = self._type(about.get("items", {}), f"{place}.N")
                return "list" if item == "any" else f"list of {item}"
            case "object":
                values = [about.get("additionalProperties")]
                values += about.get("patternProperties", {}).values()
                value = next((value for value in values if isinstance(value, dict)), None)
                return f"map of {self._type(value, f'{place}.NAME')}" if value else "map"
            case "number" | "integer" as kind:
                return kind + bounds(about)
            case "string":
                return "time" if about.get("format") == "date-time" else "text"
            case kind:
                return kind or "any"

    def _default(self, about: Schema) -> str:
        default = about.get("default")
        if default and "$ref" in about:  # Show only what differs from the section's own defaults.
            usual = self._with_keys(self._definition(about["$ref"]))["properties"]
            default = {
                key: value
                for key, value in default.items()
                if value != usual[key].get("default") and value is not None
            }
        if default in (None, "", [], {}):
            return ""
        if is_duration(about):
            return f"`{duration(default)}`"
        return f"`{yaml.safe_dump([default], default_flow_style=True, width=999).strip()[1:-1]}`"


def is_duration(about: Schema) -> bool:
    return about.get("type") == ["number", "string"]


def duration(seconds: float) -> str:
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    whole = (f"{seconds / size:g}{unit}" for unit, size in units.items() if seconds % size == 0)
    return next(whole, f"{seconds * 1000:g}ms")


def bounds(about: Schema) -> str:
    if "maximum" in about:
        return f", {about['minimum']} to {about['maximum']}"
    if "minimum" in about:
        return f", at least {about['minimum']}"
    return f", above {about['exclusiveMinimum']}" if "exclusiveMinimum" in about else ""


# The CLI


def commands() -> Iterator[str]:
    """Describe every CLI command. Typer's own Markdown is not used, as it cuts summaries short."""
    found = list(leaves(typer.Context(typer.main.get_command(app), info_name="shunter")))
    yield "# CLI commands"
    yield (
        "This page lists every command of the `shunter` program, as `shunter COMMAND --help` does. "
        "Results go to standard output, and progress and logs go to standard error."
    )
    yield table(
        ["Command", "What it does"],
        [[link(c.command_path), c.command.get_short_help_str(limit=999)] for c in found],
    )
    for context in found:
        command = context.command
        yield f"## `{context.command_path}`"
        yield command.help
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield f"```text\n{usage}\n```"
        records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
        yield table(["Argument or option", "Meaning"], [[f"`{n}`", text] for n, text in records])


def leaves(context: typer.Context) -> Iterator[typer.Context]:
    """Yield the context of each command that is not just a group of other commands."""
    if not hasattr(context.command, "commands"):
        yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from leaves(typer.Context(command, parent=context, info_name=name))


# The Python API


class PythonApi:
    """This describes the exported classes. Griffe reads their signatures and docstrings."""

    def __init__(self) -> None:
        self.package = griffe.load("shunter", search_paths=[DOCS.parent / "services"])

    def blocks(self) -> Iterator[str]:
        yield "# Python API"
        yield (
            "This page lists everything that `shunter` and `shunter.testing` export. For examples, "
            "see [Write an agent](../how-to/write-an-agent.md), "
            "[Run Shunter from Python](../how-to/run-from-python.md) and "
            "[Test agents](../how-to/test-agents.md)."
        )
        exported = {
            module.__name__: sorted(
                (self._find(getattr(module, name)) for name in module.__all__),
                key=lambda cls: cls.module.name == "errors",
            )
            for module in (shunter, shunter.testing)
        }
        yield table(
            ["Import from", "Names"],
            [[f"`{m}`", ", ".join(link(c.name) for c in cs)] for m, cs in exported.items()],
        )
        public = [cls for classes in exported.values() for cls in classes]
        for module, classes in exported.items():
            yield f"## In `{module}`"
            for cls in classes:
                yield from self._class(cls, exported=True)
        yield "## Types of attributes and return values"
        yield "You receive these from the classes above, and do not need to import them."
        for cls in self._types_within(public):
            yield from self._class(cls, exported=False)

    def _find(self, cls: type) -> griffe.Class:
        return self.package.modules_collection[f"{cls.__module__}.{cls.__qualname__}"]

    def _types_within(self, public: list[griffe.Class]) -> list[griffe.Class]:
        """Return the other classes of ours that the members of these classes hold or return."""
        classes = list(public)
        for cls in classes:  # The list grows while it is read.
            for member in public_members(cls):
                for named in named_types(member).values():
                    if isinstance(named, type) and self._find(named) not in classes:
                        classes.append(self._find(named))
        return sorted(classes[len(public) :], key=lambda cls: cls.name)

    def _class(self, cls: griffe.Class, *, exported: bool) -> Iterator[str]:
        yield f"### `{cls.name}`"
        init = cls.members.get("__init__")
        # A dataclass's `__init__`, which has no line of its own, would only repeat its attributes.
        written = exported and init is not None and init.lineno
        if written:
            yield f"```python\n{signature(init, cls.name)}\n```"
        yield docstring(cls)
        if written:
            yield docstring(init)
        if cls.module.name == "errors":
            yield f"It is a subclass of `{cls.bases[0]}`."
        members = public_members(cls)
        yield table(
            ["Attribute", "Type", "Meaning"],
            [[f"`{m.name}`", type_of(m), docstring(m)] for m in members if m.is_attribute],
        )
        for method in (member for member in members if member.is_function):
            yield f"#### `{cls.name}.{method.name}`"
            yield f"```python\n{signature(method, method.name)}\n```"
            yield docstring(method)


def public_members(cls: griffe.Class) -> list[Any]:
    """Return the class's own public members, and those that it inherits from `BlockingClient`.

    What a record inherits is machinery that users have no need of.
    """
    owners = [cls, *(base for base in cls.mro() if base.name == "BlockingClient")]
    members = {name: m for owner in reversed(owners) for name, m in owner.members.items()}
    return [m for name, m in members.items() if "_" not in (name[0], name[-1])]


def named_types(member: Any) -> dict[str, Any]:
    """Return, by name, our own types in an attribute's annotation or a method's return type."""
    parts = member.annotation.iterate() if isinstance(member.annotation, griffe.Expr) else ()
    names = [part for part in parts if isinstance(part, griffe.ExprName)]
    return {
        name.name: pkgutil.resolve_name(name.canonical_path)
        for name in names
        if name.canonical_path.startswith("shunter.")
    }


def type_of(attribute: griffe.Attribute) -> str:
    """Return the annotation, with each alias of a `Literal` replaced by the values it allows."""
    text = str(attribute.annotation or "")
    for name, named in named_types(attribute).items():
        if get_origin(named) is Literal:
            text = re.sub(rf"\b{name}\b", " | ".join(map(repr, get_args(named))), text)
    return text and f"`{text}`"


def signature(function: griffe.Function, name: str) -> str:
    """Return how to call the function, with a line for each argument if it is long."""
    text = function.signature(name=name, return_type=function.name != "__init__")
    text = text.replace("(/, ", "(")  # It is left over when only `self` is positional-only.
    if "async" in function.labels and not function.decorators:
        text = f"await {text}"
    elif any("asynccontextmanager" in str(decorator.value) for decorator in function.decorators):
        text = f"async with {text}"
    if len(text) <= 88:
        return text
    head, arguments, tail = re.fullmatch(r"(.*?\()(.*)(\).*)", text).groups()
    lines = re.split(r", (?=[*/]|\w+:)", arguments)
    return "\n".join([head, *(f"    {line}," for line in lines), tail])


def docstring(member: griffe.Object) -> str:
    return member.docstring.value if member.docstring else ""


if __name__ == "__main__":
    for path, text in documents().items():
        path.write_text(text, encoding="utf-8")
