"""From a catalog's agent, tool or `module:function` to the function that a service calls."""

import pkgutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from shunter.adapters.connections import Connections
from shunter.adapters.tools import KEY, FarTool, as_reconciler, offer_of, without
from shunter.contracts.catalog import Catalog
from shunter.contracts.turn import Offer
from shunter.errors import CatalogError, MissingExtra
from shunter.jobs import describe


class Code:
    def __init__(
        self, folder: Path | None = None, given: Mapping[str, Callable[..., Any]] | None = None
    ) -> None:
        """Modules are looked up in `folder` first. `given` has functions registered in Python."""
        self.folder = folder
        self.functions = dict(given or {})
        self.connections = Connections()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        """The same code for one node, with connections of its own that last as long as it does."""
        code = copy(self)
        code.connections = Connections()
        try:
            yield code
        finally:
            await code.connections.close()

    def load(self, name: str) -> Callable[..., Any]:
        if name not in self.functions:
            function = self.find(name)
            if not callable(function):
                raise CatalogError(f"{name} is a {type(function).__name__}; expected a function")
            self.functions[name] = function
        return self.functions[name]

    def for_agent(self, catalog: Catalog, name: str) -> Callable[..., Any]:
        """The function that takes the agent's `Task`. Making it calls nobody."""
        agent = catalog.agents[name]
        if agent.a2a:
            from shunter.adapters.a2a import agent_for

            return agent_for(catalog, name, self.connections)
        if agent.llm:
            try:
                from shunter.adapters import llm
            except ImportError:
                raise MissingExtra("An llm agent", "models") from None
            return partial(llm.run, agent.llm, catalog, name, self.connections, self.describe)
        if agent.http:
            from shunter.adapters.http_agent import run

            return partial(run, agent.http, catalog, name, self.connections, self.describe)
        return self.load(str(agent.run))

    def for_tool(self, catalog: Catalog, name: str) -> Callable[..., Any]:
        far = self._far_tool(catalog, name)
        return far.call if far else self.load(str(catalog.tools[name].run))

    def for_reconciler(self, catalog: Catalog, name: str) -> Callable[..., Any]:
        """The function that takes an idempotency key of this tool."""
        reconciler = str(catalog.tools[name].reconcile)
        if reconciler in catalog.tools:
            return as_reconciler(reconciler, partial(self.for_tool, catalog, reconciler))
        return self.lazy(reconciler)

    async def describe(self, catalog: Catalog, name: str) -> Offer:
        """The tool as an agent is told of it. The catalog's words win over the tool's own."""
        tool = catalog.tools[name]
        own, described = Offer(name=name), tool.description and tool.input_schema
        if tool.run:
            own = offer_of(name, self.load(tool.run), with_schema=not tool.input_schema)
        elif not (tool.mcp and (described or self.stands_in("tools", name))):
            far = self._far_tool(catalog, name)
            own = await far.offer() if far else own
        return own.but(
            description=tool.description or own.description,
            input_schema=without(tool.input_schema or own.input_schema, {KEY}),
            side_effect=tool.side_effect,
        )

    def _far_tool(self, catalog: Catalog, name: str) -> FarTool | None:
        tool = catalog.tools[name]
        if tool.http:
            from shunter.adapters.http_tool import EndpointTool

            return EndpointTool(name, tool, tool.http, self.connections)
        if tool.mcp:
            try:
                from shunter.adapters.mcp_tool import ServerTool
            except ImportError:
                raise MissingExtra("An MCP tool", "mcp") from None
            return ServerTool(name, tool, tool.mcp, self.connections, self.folder)
        return None

    def stands_in(self, section: str, name: str) -> bool:
        """Whether a test's script replaces this agent or tool, whose server is then not needed."""
        return False

    def lazy(self, name: str) -> Callable[..., Any]:
        """The function, or one that raises why it cannot be had when it is called."""
        try:
            return self.load(name)
        except CatalogError:
            return lambda *args, **kwargs: self.load(name)(*args, **kwargs)

    def find(self, name: str) -> Any:
        if name.startswith("@"):
            raise CatalogError(f"{name} was registered in a Python app; give that as module:app")
        if ":" not in name:
            raise CatalogError(f"{name} is not of the form module:function")
        # Only where it is needed, since the folder's modules hide all others of their names.
        loaded = name.partition(":")[0].partition(".")[0] in sys.modules
        if self.folder is not None and not loaded and str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        try:
            return pkgutil.resolve_name(name)
        except Exception as error:
            raise CatalogError(f"{name} cannot be loaded: {describe(error)}") from error
