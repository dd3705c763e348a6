"""`Shunter`: a catalog written in Python, which can also run itself."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar, overload

from shunter.background import Background
from shunter.blocking import Blocking
from shunter.catalog import project
from shunter.catalog.check import did_you_mean
from shunter.catalog.code import Code
from shunter.catalog.project import Project, Source
from shunter.client import Client
from shunter.contracts.catalog import Agent, Intent
from shunter.contracts.result import Result
from shunter.errors import CatalogError
from shunter.running import embedded
from shunter.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Shunter(Blocking):
    """Keyword arguments, here and in the methods, are the catalog's own keys."""

    def __init__(
        self,
        catalog: str | Path | dict[str, Any] | None = None,
        *,
        ledger: str | None = None,
        **policy: Any,
    ) -> None:
        """Start empty, or from a catalog's file or data. With no `ledger`, nothing is kept."""
        if isinstance(catalog, str | Path):
            self._data, self._code, self._source = project.read(Path(catalog))
        else:
            self._data, self._code, self._source = (
                deepcopy(catalog or {}),
                Code(),
                Source("the app"),
            )
        self._ledger = ledger
        self._lock = threading.Lock()
        self._background: Background | None = None
        for key, value in policy.items():
            self._put("policy", key, self._named("policy", key, value))

    @overload
    def agent(self, function: F, /) -> F: ...
    @overload
    def agent(self, /, *, name: str | None = None, **settings: Any) -> Callable[[F], F]: ...
    def agent(self, function: Any = None, /, *, name: str | None = None, **settings: Any) -> Any:
        """Register an agent.

        Given an intent's keys, such as `examples` or `risk`, or no `capabilities`, it also makes
        an intent of the same name for the agent to serve, described by the function's docstring.
        """

        def register(function: F) -> F:
            title = name or function.__name__
            for key in settings.keys() - _AGENT_KEYS:
                raise CatalogError(f"{title}: unknown key {key}{did_you_mean(key, _AGENT_KEYS)}")
            intent = {key: value for key, value in settings.items() if key in _INTENT_ONLY}
            agent = {key: value for key, value in settings.items() if key not in _INTENT_ONLY}
            agent = {"description": inspect.getdoc(function) or ""} | agent | {"run": function}
            if intent or "capabilities" not in agent:
                wanted = agent.setdefault("capabilities", [title])
                wanted = [wanted] if isinstance(wanted, str) else list(wanted)
                shared = {
                    key: agent[key]
                    for key in ("description", "inputs", "permissions")
                    if key in agent
                }
                known = self._data.get("intents", {}).get(title) or {}
                self.intent(
                    title,
                    **{"requires": [title] if title in wanted else wanted}
                    | shared
                    | known
                    | intent,
                )
                if intent.get("risk") == "high":
                    agent.setdefault("max_risk", "high")
            self._define("agents", title, agent)
            return function

        return register if function is None else register(function)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, *, name: str | None = None, **settings: Any) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, name: str | None = None, **settings: Any) -> Any:
        """Register a tool, for agents that list it in `tools`."""

        def register(function: F) -> F:
            about = {"description": inspect.getdoc(function) or ""}
            self._define("tools", name or function.__name__, about | settings | {"run": function})
            return function

        return register if function is None else register(function)

    def intent(self, name: str, /, **settings: Any) -> None:
        self._put("intents", name, settings)

    def field(self, name: str, /, **settings: Any) -> None:
        """`from` is a keyword in Python, so write `source="context"`."""
        self._put("fields", name, {"from" if k == "source" else k: v for k, v in settings.items()})

    async def arun(self, text: str, **fields: Any) -> Result:
        """`run`, for async code."""
        return await asyncio.wrap_future(self._started().submit(lambda c: c.run(text, **fields)))

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Client]:
        """Run on the current event loop, for agents that share its resources. Exit drains."""
        async with embedded(self._project(), Settings.embedded(self._ledger)) as (node, client):
            yield client
            await node.drain()

    def close(self) -> None:
        """Stop what `run` started. It also stops when the app is dropped, and at exit."""
        with self._lock:
            background, self._background = self._background, None
        if background is not None:
            background.close()

    def _with_client(self, call: Callable[[Client], Awaitable[T]]) -> T:
        background = self._started()
        if background.is_current:
            raise RuntimeError("this would block an async agent; use await task.submit or app.arun")
        future = background.submit(call)
        try:
            return future.result()
        finally:
            future.cancel()

    def _started(self) -> Background:
        if self._background is not None and not self._background.usable:
            self.close()
        with self._lock:
            if self._background is None:
                self._background = Background(self._project(), Settings.embedded(self._ledger))
                weakref.finalize(self, self._background.close)
            return self._background

    def _project(self) -> Project:
        if not self._data.get("intents"):
            raise CatalogError(
                "The app has no intents. Register an agent with @app.agent(examples=[...])."
            )
        return Project.of(self._data, self._code, self._source)

    def _define(self, section: str, name: str, settings: dict[str, Any]) -> None:
        place = f"{section}.{name}"
        self._put(section, name, {key: self._named(place, key, v) for key, v in settings.items()})

    def _named(self, place: str, key: str, value: Any) -> Any:
        """A catalog holds names, so give each function one that this app can look up."""
        if isinstance(value, list | tuple):
            return [self._named(place, f"{key}.{index}", item) for index, item in enumerate(value)]
        if not callable(value):
            return value
        self._code.functions[f"@{place}.{key}"] = value
        return f"@{place}.{key}"

    def _put(self, section: str, name: str, value: Any) -> None:
        self.close()  # the next run starts with the new catalog
        self._data[section] = (self._data.get(section) or {}) | {name: value}


_AGENT_KEYS = {*Intent.model_fields, *Agent.model_fields}
_INTENT_ONLY = set(Intent.model_fields) - set(Agent.model_fields)
