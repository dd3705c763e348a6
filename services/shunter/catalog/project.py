"""A checked catalog with the code that it names, from a file or from `module:app`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shunter.catalog import check, files
from shunter.catalog.check import Problem
from shunter.catalog.code import Code
from shunter.contracts.catalog import Catalog
from shunter.errors import CatalogError


@dataclass(frozen=True)
class Source:
    """Where a catalog was written, for messages."""

    name: str
    text: str = ""

    def show(self, problem: Problem) -> str:
        line = files.line_of(self.text, problem.location)
        parts = [f"{self.name}:{line}" if line else self.name, ".".join(map(str, problem.location))]
        return ": ".join([*filter(None, parts), problem.message])

    def refuse(self, problems: list[Problem]) -> None:
        if errors := [self.show(problem) for problem in problems if problem.error]:
            raise CatalogError("\n".join(dict.fromkeys(errors)))


@dataclass(frozen=True)
class Project:
    catalog: Catalog
    code: Code
    source: Source
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: dict[str, Any], code: Code, source: Source) -> "Project":
        """Raises `CatalogError`. No code is imported yet: a router may be deployed without it."""
        try:
            catalog = Catalog.model_validate(data)
        except ValidationError as error:
            source.refuse(check.shape_problems(error))
            raise
        problems = check.problems(catalog)
        if catalog.schema_ != (expected := Catalog.model_fields["schema_"].default):
            problems.append(Problem(["schema"], f"expected {expected}"))
        source.refuse(problems)
        return cls(catalog, code, source, [source.show(problem) for problem in problems])

    @classmethod
    def load(cls, name: str | Path) -> "Project":
        if files.is_catalog_file(str(name)):
            return cls.of(*read(Path(name)))
        if ":" not in str(name):
            raise CatalogError(f"{name}: expected a .yaml, .json or .toml file, or module:app")
        module, _, attribute = str(name).rpartition(":")
        path = Path(module)
        if path.suffix == ".py":
            app = Code(path.resolve().parent).find(f"{path.stem}:{attribute}")
        else:
            app = Code(Path.cwd()).find(str(name))
        from shunter.app import Shunter  # which imports this module

        if not isinstance(app, Shunter):
            raise CatalogError(f"{name} is a {type(app).__name__}; expected a Shunter")
        return app._project()

    def import_code(self, roles: Collection[str], agents: Collection[str]) -> None:
        """Import what these roles will run, so that a mistake shows now and not in a request."""
        problems = []
        for location, name in self._references(roles, agents):
            try:
                function = self.code.load(name)
            except CatalogError as error:
                problems.append(Problem(location, str(error)))
                continue
            if (
                location[0] == "tools"
                and location[2] == "run"
                and self.catalog.tools[location[1]].side_effect
            ):
                try:
                    signature(function).bind_partial(idempotency_key="")
                except TypeError:
                    problems.append(Problem(location, "a side effect must take idempotency_key"))
        self.source.refuse(problems)

    def _references(
        self, roles: Collection[str], agents: Collection[str]
    ) -> Iterator[tuple[list[str], str]]:
        catalog, policy = self.catalog, self.catalog.policy
        places: list[tuple[list[str], str | None]] = []
        for name in agents:
            agent = catalog.agents[name]
            places += [(["agents", name, key], getattr(agent, key)) for key in ("run", "accepts")]
            for tool in sorted(
                catalog.tools_for(name, list(agent.capabilities)) & set(catalog.tools)
            ):
                places += [
                    (["tools", tool, key], getattr(catalog.tools[tool], key))
                    for key in ("run", "reconcile")
                ]
        if "validator" in roles:
            places += [(["policy", "validators"], name) for name in policy.validators]
            for name, agent in catalog.agents.items():
                places += [(["agents", name, "validators"], check) for check in agent.validators]
        if "keeper" in roles:
            places.append((["policy", "on_review"], policy.on_review))
        return ((location, name) for location, name in places if name)


def read(path: Path) -> tuple[dict[str, Any], Code, Source]:
    text = files.read_text(path)
    data, folder = files.parse(path, text), path.resolve().parent
    policy = data.get("policy")
    # An encoder's folder is looked up beside the file, like a module.
    encoder = policy.get("encoder") if isinstance(policy, dict) else None
    if (
        isinstance(policy, dict)
        and isinstance(encoder, str)
        and encoder
        and (folder / encoder).is_dir()
    ):
        policy["encoder"] = str(folder / encoder)
    return data, Code(folder), Source(str(path), text)
