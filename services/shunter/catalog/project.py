"""This module loads a project, which is a checked catalog together with the code that it names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shunter.adapters.remote_tool import offer_of
from shunter.catalog import (
    approval_checks,
    checks,
    condition_checks,
    files,
    function_checks,
    includes,
    schema_errors,
    shadow_checks,
    tool_checks,
    undo_checks,
)
from shunter.catalog.checks import Problem
from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.source import Source
from shunter.contracts.access import Access
from shunter.contracts.adapters import Mcp
from shunter.contracts.base import schema_of
from shunter.contracts.catalog import Agent, Catalog, Tool
from shunter.contracts.notice import Webhook
from shunter.errors import CatalogError, ShunterError
from shunter.system import credentials


@dataclass(frozen=True)
class Project:
    catalog: Catalog
    code: CodeLoader
    source: Source
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: dict[str, Any], code: CodeLoader, source: Source) -> "Project":
        """Check a catalog's data, and raise `CatalogError` if it has errors.

        No code is imported yet, because a router may be deployed without the agents' code.
        """
        try:
            catalog = Catalog.model_validate(data)
        except ValidationError as error:
            source.refuse(schema_errors.problems(error))
            raise
        problems = [*checks.problems(catalog), *tool_checks.problems(catalog)]
        problems += approval_checks.problems(catalog)
        problems += [*undo_checks.problems(catalog), *shadow_checks.problems(catalog)]
        if not any(problem.error for problem in problems):  # It applies the catalog's schemas.
            problems += condition_checks.problems(catalog)
        if catalog.schema_ != (expected := schema_of(Catalog)):
            problems.append(Problem(["schema"], f"expected {expected}"))
        source.refuse(problems)
        problems += approval_checks.unreachable(catalog)  # `check_code` refuses these.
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
            app = CodeLoader(path.resolve().parent).find(f"{path.stem}:{attribute}")
        else:
            app = CodeLoader(Path.cwd()).find(str(name))
        if not isinstance(app, App):
            raise CatalogError(f"{name} is a {type(app).__name__}; expected a Shunter")
        return app._project()

    def import_code(self, roles: Collection[str], agents: Collection[str]) -> None:
        """Import what these roles will run, so that a mistake shows at start-up."""
        problems = [*self._code_problems(roles, agents), *self._missing_secrets(agents)]
        problems += self._webhook_problems() if "keeper" in roles else ()
        self.source.refuse(problems)

    def check_code(self, roles: Collection[str], agents: Collection[str]) -> list[str]:
        """Check the code as `import_code` does, and return the warnings.

        This is for a machine that will not run the agents, so a missing secret is only a warning.
        """
        found = [*self._code_problems(roles, agents), *approval_checks.unreachable(self.catalog)]
        self.source.refuse(found)
        warnings = [*found, *self._missing_secrets(agents), *self._unmarked_effects(agents)]
        warnings += self._webhook_problems()
        return [self.source.show(problem) for problem in warnings]

    def _webhook_problems(self) -> Iterator[Problem]:
        if isinstance(hook := self.catalog.policy.on_wait, Webhook):
            from shunter.adapters.webhook import DEFAULT_SECRET, signing_keys  # slow to import

            try:
                credentials.headers(hook)
                if not signing_keys(hook):
                    message = f"its notices are not signed unless {DEFAULT_SECRET} is set"
                    yield Problem(["policy", "on_wait"], message, error=False)
            except ShunterError as error:
                yield Problem(["policy", "on_wait"], str(error))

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
        tools = self.catalog.tools
        for name in (name for name in self._tools(agents) if tools[name].undo):
            pair = (n for n in (name, str(tools[name].undo)) if not self.code.stands_in("tools", n))
            with suppress(ShunterError):  # A function that cannot be loaded has been reported.
                functions = {n: self.code.load(run) for n in pair if (run := tools[n].run)}
                yield from undo_checks.argument_problems(self.catalog, name, functions)
        for name in self._tools(agents):
            tool = self.catalog.tools[name]
            if isinstance(tool.approval, list) and tool.run and not tool.input_schema:
                with suppress(ShunterError):  # It cannot be loaded, or its signature says nothing.
                    schema = offer_of(name, self.code.load(tool.run), with_schema=True).input_schema
                    schema = {"additionalProperties": True} | schema  # It has none with **kwargs.
                    yield from approval_checks.against_schema(self.catalog, name, schema)

    def _loaders(
        self, roles: Collection[str], agents: Collection[str]
    ) -> Iterator[tuple[list[str], Callable[[], object]]]:
        catalog, code, policy = self.catalog, self.code, self.catalog.policy
        named: list[tuple[list[str], str | None]] = []
        for name in agents:
            agent = catalog.agents[name]
            if agent.runnable:
                yield ["agents", name, _kind(agent)], partial(code.for_agent, catalog, name)
            if not code.stands_in("agents", name):
                named.append((["agents", name, "run"], agent.run))
            named.append((["agents", name, "accepts"], agent.accepts))
        described = self._tools(a for a in agents if _kind(catalog.agents[a]) in ("llm", "http"))
        for name in self._tools(agents):
            tool = catalog.tools[name]
            if tool.runnable:
                load = partial(self._load_tool, name, name in described)
                yield ["tools", name, _kind(tool)], load
            if tool.reconcile not in catalog.tools and not code.stands_in("tools", name):
                named.append((["tools", name, "reconcile"], tool.reconcile))
        if "validator" in roles:
            named += [(["policy", "validators"], name) for name in policy.validators]
            for name, agent in catalog.serving.items():
                named += [(["agents", name, "validators"], check) for check in agent.validators]
        if "keeper" in roles:
            named.append((["policy", "on_review"], policy.on_review))
            if isinstance(policy.on_wait, str):
                yield ["policy", "on_wait"], partial(self._load_hook, policy.on_wait)
        if "router" in roles or "keeper" in roles:
            yield from ((["policy", "guards"], partial(self._load_guard, g)) for g in policy.guards)
        yield from ((location, partial(self._load, name)) for location, name in named if name)

    def _load(self, name: str) -> None:
        function_checks.refuse_generator(name.removeprefix("@"), self.code.load(name))

    def _load_guard(self, name: str) -> None:
        function_checks.refuse_unless_unary(
            name.removeprefix("@"), self.code.load(name), "an Incoming"
        )

    def _load_hook(self, name: str) -> None:
        function_checks.refuse_unless_unary(
            name.removeprefix("@"), self.code.load(name), "a Notice"
        )

    def _load_tool(self, name: str, described: bool) -> None:
        tool, function = self.catalog.tools[name], self.code.for_tool(self.catalog, name)
        if tool.run and not self.code.stands_in("tools", name):
            function_checks.refuse_as_tool(name, self.code.load(tool.run))
        if tool.side_effect:
            try:
                signature(function).bind_partial(idempotency_key="")
            except TypeError:
                raise CatalogError("a side effect must take idempotency_key") from None
        if described and tool.run:
            offer_of(name, self.code.load(tool.run), with_schema=not tool.input_schema)

    def _tools(self, agents: Iterable[str]) -> list[str]:
        """Return the tools that the agents may call, and those that undo or reconcile them."""
        catalog = self.catalog
        names = {t for a in agents for t in catalog.tools_for(a, [*catalog.agents[a].capabilities])}
        names |= {tool.undo for name, tool in catalog.tools.items() if name in names and tool.undo}
        real = {name for name in names if not self.code.stands_in("tools", name)}
        lookups = {tool.reconcile for name, tool in catalog.tools.items() if name in real}
        return [name for name in catalog.tools if name in names or name in lookups]

    def _missing_secrets(self, agents: Collection[str]) -> Iterator[Problem]:
        for section, names in (("agents", agents), ("tools", self._tools(agents))):
            for name in names:
                if self.code.stands_in(section, name):
                    continue
                entry = getattr(self.catalog, section)[name]
                for key, read in _secrets(getattr(entry, _kind(entry))):
                    try:
                        read()
                    except ShunterError as error:
                        yield Problem([section, name, _kind(entry), key], str(error))


class App(ABC):
    """An object that `module:app` may name. `Shunter`, in a higher layer, is the only kind."""

    @abstractmethod
    def _project(self) -> Project: ...


def _secrets(adapter: object) -> Iterator[tuple[str, Callable[[], str]]]:
    if isinstance(adapter, Access) and adapter.api_key_env:
        yield "api_key_env", partial(credentials.api_key, adapter.api_key_env)
    if isinstance(adapter, Mcp):
        yield from (("secrets", partial(credentials.secret, name)) for name in adapter.secrets)


def _kind(entry: Agent | Tool) -> str:
    """Return the catalog key that says how an agent or tool is run, such as `llm` or `http`."""
    return next((key for key in ("llm", "http", "a2a", "mcp") if getattr(entry, key, None)), "run")


def read(path: Path) -> tuple[dict[str, Any], CodeLoader, Source]:
    data, source = includes.read(path)
    return data, CodeLoader(path.resolve().parent), source
