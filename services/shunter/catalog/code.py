"""From a catalog's `module:function` to the function."""

import pkgutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

from shunter.adapters.connections import Connections
from shunter.contracts.catalog import Catalog
from shunter.errors import CatalogError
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
        if catalog.agents[name].a2a:
            agent_for = pkgutil.resolve_name("shunter.adapters.a2a:agent_for")
            remote: Callable[..., Any] = agent_for(catalog, name, self.connections)
            return remote
        return self.load(str(catalog.agents[name].run))

    def for_tool(self, catalog: Catalog, name: str) -> Callable[..., Any]:
        return self.load(str(catalog.tools[name].run))

    def for_reconciler(self, catalog: Catalog, name: str) -> Callable[..., Any]:
        """The function that takes an idempotency key of this tool."""
        return self.lazy(str(catalog.tools[name].reconcile))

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
        if self.folder is not None and str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        try:
            return pkgutil.resolve_name(name)
        except Exception as error:
            raise CatalogError(f"{name} cannot be loaded: {describe(error)}") from error
