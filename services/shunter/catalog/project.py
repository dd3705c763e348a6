"""A checked catalog with the code that it names, from a file or from `module:app`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shunter import credentials
from shunter.adapters.tools import offer_of
from shunter.catalog import check, files, shape, tool_checks
from shunter.catalog.check import Problem
from shunter.catalog.code import Code
from shunter.contracts.access import Access
from shunter.contracts.adapters import Mcp
from shunter.contracts.base import schema_of
from shunter.contracts.catalog import Agent, Catalog, Tool
from shunter.errors import CatalogError, ShunterError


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
            source.refuse(shape.problems(error))
            raise
        problems = [*check.problems(catalog), *tool_checks.problems(catalog)]
        if catalog.schema_ != (expected := schema_of(Catalog)):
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
        problems = [*self._code_problems(roles, agents), *self._missing_secrets(agents)]
        self.source.refuse(problems)

    def check_code(self, roles: Collection[str], agents: Collection[str]) -> list[str]:
        """The same for a machine that will not run it, where a missing secret is a warning."""
        self.source.refuse(list(self._code_problems(roles, agents)))
        warnings = [*self._missing_secrets(agents), *self._unmarked_effects(agents)]
        return [self.source.show(problem) for problem in warnings]

    def _unmarked_effects(self, agents: Collection[str]) -> Iterator[Problem]:
        reconcilers = {tool.reconcile for tool in self.catalog.tools.values()}
        for name in self._tools(agents):
            tool = self.catalog.tools[name]
            if tool.run and not tool.side_effect and name not in reconcilers:
                with suppress(ValueError):  # a built-in may have no signature
                    if "idempotency_key" in signature(self.code.load(tool.run)).parameters:
                        message = "it takes idempotency_key, so it may need side_effect: true"
                        yield Problem(["tools", name], message, error=False)

    def _code_problems(self, roles: Collection[str], agents: Collection[str]) -> Iterator[Problem]:
        for location, load in self._loaders(roles, agents):
            try:
                load()
            except ShunterError as error:
                yield Problem(location, str(error))

    def _loaders(
        self, roles: Collection[str], agents: Collection[str]
    ) -> Iterator[tuple[list[str], Callable[[], object]]]:
        catalog, code, policy = self.catalog, self.code, self.catalog.policy
        named: list[tuple[list[str], str | None]] = []
        for name in agents:
            agent = catalog.agents[name]
            if agent.runnable:
                yield ["agents", name, _way(agent)], partial(code.for_agent, catalog, name)
            named.append((["agents", name, "accepts"], agent.accepts))
        described = self._tools(a for a in agents if _way(catalog.agents[a]) in ("llm", "http"))
        for name in self._tools(agents):
            tool = catalog.tools[name]
            if tool.runnable:
                yield ["tools", name, _way(tool)], partial(self._load_tool, name, name in described)
            if tool.reconcile not in catalog.tools and not code.stands_in("tools", name):
                named.append((["tools", name, "reconcile"], tool.reconcile))
        if "validator" in roles:
            named += [(["policy", "validators"], name) for name in policy.validators]
            for name, agent in catalog.agents.items():
                named += [(["agents", name, "validators"], check) for check in agent.validators]
        if "keeper" in roles:
            named.append((["policy", "on_review"], policy.on_review))
        yield from ((location, partial(code.load, name)) for location, name in named if name)

    def _load_tool(self, name: str, described: bool) -> None:
        tool, function = self.catalog.tools[name], self.code.for_tool(self.catalog, name)
        if tool.side_effect:
            try:
                signature(function).bind_partial(idempotency_key="")
            except TypeError:
                raise CatalogError("a side effect must take idempotency_key") from None
        if described and tool.run:
            offer_of(name, self.code.load(tool.run), with_schema=not tool.input_schema)

    def _tools(self, agents: Iterable[str]) -> list[str]:
        """Those that the agents may call, and those that reconcile them."""
        catalog = self.catalog
        names = {t for a in agents for t in catalog.tools_for(a, [*catalog.agents[a].capabilities])}
        real = {name for name in names if not self.code.stands_in("tools", name)}
        lookups = {tool.reconcile for name, tool in catalog.tools.items() if name in real}
        return [name for name in catalog.tools if name in names or name in lookups]

    def _missing_secrets(self, agents: Collection[str]) -> Iterator[Problem]:
        for section, names in (("agents", agents), ("tools", self._tools(agents))):
            for name in names:
                if self.code.stands_in(section, name):
                    continue
                entry = getattr(self.catalog, section)[name]
                for key, read in _secrets(getattr(entry, _way(entry))):
                    try:
                        read()
                    except ShunterError as error:
                        yield Problem([section, name, _way(entry), key], str(error))


def _secrets(way: object) -> Iterator[tuple[str, Callable[[], str]]]:
    if isinstance(way, Access) and way.api_key_env:
        yield "api_key_env", partial(credentials.api_key, way.api_key_env)
    if isinstance(way, Mcp):
        yield from (("secrets", partial(credentials.secret, name)) for name in way.secrets)


def _way(entry: Agent | Tool) -> str:
    """The key that says how it is run."""
    return next((key for key in ("llm", "http", "a2a", "mcp") if getattr(entry, key, None)), "run")


def read(path: Path) -> tuple[dict[str, Any], Code, Source]:
    text = files.read_text(path)
    data, folder = files.parse(path, text), path.resolve().parent
    policy = data.get("policy")
    # An encoder's folder is looked up beside the file, like a module.
    if isinstance(policy, dict) and isinstance(encoder := policy.get("encoder"), str):
        if encoder and (folder / encoder).is_dir():
            policy["encoder"] = str(folder / encoder)
    return data, Code(folder), Source(str(path), text)
