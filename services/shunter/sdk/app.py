"""This module holds `Shunter`: a catalog that is written in Python, and can run itself."""

import inspect
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar, overload

from shunter.catalog import project
from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.project import App, Project
from shunter.catalog.registration import Registrations
from shunter.catalog.source import Source
from shunter.contracts.catalog import Agent, Intent
from shunter.contracts.result import Result
from shunter.errors import CatalogError, did_you_mean
from shunter.sdk.blocking_client import BlockingClient
from shunter.sdk.client import Client
from shunter.sdk.embedded import embedded
from shunter.sdk.service_thread import ServiceThread
from shunter.server.lifecycle import in_empty_context
from shunter.server.settings import Settings
from shunter.system import forks

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class Shunter(BlockingClient, App):
    """An app holds agents, tools and intents, and routes requests to them.

    Register them with `agent`, `tool`, `intent` and `field`, whose keyword arguments are the
    catalog's own keys. Then call `run`, which starts every service in this process, or deploy the
    app with `shunter serve module:app`.
    """

    def __init__(
        self,
        catalog: str | Path | dict[str, Any] | None = None,
        *,
        ledger: str | None = None,
        **policy: Any,
    ) -> None:
        """Start empty, or from a catalog's file or data.

        `ledger` is a database URL. Without one, nothing is kept after the app closes. Any other
        keyword sets a key of the catalog's `policy`.
        """
        if isinstance(catalog, str | Path):
            self._data, self._code, self._source = project.read(Path(catalog))
        else:
            self._data = deepcopy(catalog or {})
            self._code, self._source = CodeLoader(), Source("the app")
        self._registrations = Registrations(self._data, self._code)
        self._ledger = ledger
        self._lock = threading.Lock()
        self._thread: ServiceThread | None = None
        forks.call_in_child(self, Shunter._forget_services)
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
            self._registrations.check("agents", title, function, settings)
            for key in settings.keys() - _AGENT_KEYS:
                raise CatalogError(f"{title}: unknown key {key}{did_you_mean(key, _AGENT_KEYS)}")
            intent = {key: value for key, value in settings.items() if key in _INTENT_ONLY}
            agent = {key: value for key, value in settings.items() if key not in _INTENT_ONLY}
            agent = {"description": inspect.getdoc(function) or ""} | agent | {"run": function}
            if intent or not agent.keys() & {"capabilities", "shadow_of"}:
                wanted = agent.setdefault("capabilities", [title])
                wanted = [wanted] if isinstance(wanted, str) else list(wanted)
                shared = {key: agent[key] for key in _SHARED_WITH_INTENT if key in agent}
                known = self._data.get("intents", {}).get(title) or {}
                requires = {"requires": [title] if title in wanted else wanted}
                self.intent(title, **(requires | shared | known | intent))
                if intent.get("risk") == "high":
                    agent.setdefault("max_risk", "high")
            self._define("agents", title, self._registrations.declared_rate(title) | agent)
            return function

        return register if function is None else register(function)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, *, name: str | None = None, **settings: Any) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, /, *, name: str | None = None, **settings: Any) -> Any:
        """Register a tool, for agents that list it in `tools`."""

        def register(function: F) -> F:
            title = name or function.__name__
            self._registrations.check("tools", title, function, settings)
            about = {"description": inspect.getdoc(function) or ""}
            declared = self._registrations.declared(title)
            self._define("tools", title, about | declared | settings | {"run": function})
            return function

        return register if function is None else register(function)

    def intent(self, name: str, /, **settings: Any) -> None:
        """Define an intent, which is a kind of request. Keywords are an intent's catalog keys."""
        self._put("intents", name, settings)

    def field(self, name: str, /, **settings: Any) -> None:
        """Define a field, which is a value that intents take from a request.

        Keywords are a catalog field's. `from` is reserved in Python, so write `source="context"`.
        """
        self._put("fields", name, {"from" if k == "source" else k: v for k, v in settings.items()})

    async def arun(self, text: str, **fields: Any) -> Result:
        """Route a request and return its result, as `run` does, for async code."""
        return await self._started().acall(lambda c: c.run(text, **fields), fields.get("timeout"))

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Client]:
        """Run the services on the current event loop, and yield a client for them.

        Use this when agents share the loop's resources, such as a connection pool. Leaving the
        block waits for running agents to finish.
        """
        services = embedded(self._project(), Settings.embedded(self._ledger))
        async with AsyncExitStack() as stack:
            node, client = await in_empty_context(stack.enter_async_context(services))
            yield client
            await in_empty_context(node.drain())  # Draining runs validators too.

    def close(self) -> None:
        """Stop the services that `run` started. They also stop at exit."""
        with self._lock:
            thread, self._thread = self._thread, None
        if thread is not None:
            thread.close()

    def _with_client(
        self, call: Callable[[Client], Awaitable[T]], timeout: float | None = None
    ) -> T:
        thread = self._started()
        if thread.is_current:
            raise RuntimeError("this would block an async agent; use await task.submit or app.arun")
        return thread.call(call, timeout)

    def _forget_services(self) -> None:
        """A forked child leaves its parent's services alone, and starts its own when it runs."""
        self._lock, self._thread = threading.Lock(), None

    def _started(self) -> ServiceThread:
        if self._thread is not None and not self._thread.usable:
            self.close()
        with self._lock:
            if self._thread is None:
                self._thread = ServiceThread(self._project(), Settings.embedded(self._ledger))
                weakref.finalize(self, self._thread.close)
            return self._thread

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
        """Replace each function in a value with a name that this app can look up.

        A catalog is data, so it can hold only names.
        """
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
_SHARED_WITH_INTENT = ("description", "inputs", "permissions")
_INTENT_ONLY = set(Intent.model_fields) - set(Agent.model_fields)
