"""This module holds `@command`, which registers a command, and the steps that commands share.

`shunter --help` imports this module, so it imports anything slow only where that is used.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, is_dataclass
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from typer import Typer

from shunter.cli import options
from shunter.errors import ShunterError

if TYPE_CHECKING:
    from shunter.catalog.project import Project
    from shunter.cli.views import Screen
    from shunter.contracts.catalog import Catalog
    from shunter.sdk.client import Client
    from shunter.server.connections import Connections
    from shunter.server.settings import Settings

R = TypeVar("R")
T = TypeVar("T")
Output: TypeAlias = "Screen"
"""A command that has a parameter of this type takes `--json`, and is given a `Screen`."""

log = logging.getLogger(__name__)


def command(group: Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Register a function as a command, and give it the shared options that it asks for.

    A parameter is an ordinary Typer argument or option, unless its type is `Output` or a dataclass
    such as `Deployment`. A dataclass's fields become options, which follow the command's own, and
    the function is given an instance that holds their values.
    """

    def register(function: Callable[..., None]) -> None:
        def run(**given: Any) -> None:
            _call(function, given)

        parameters = _parameters(function)
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        group.command(name or function.__name__, help=function.__doc__)(run)

    return register


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    own, shared = [], []
    for parameter in signature(function).parameters.values():
        if factory := _factory(parameter.annotation):
            shared += _parameters(factory)
        else:
            own.append(parameter)
    return own + shared


def _call(function: Callable[..., T], given: dict[str, Any]) -> T:
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        factory = _factory(parameter.annotation)
        arguments[name] = _call(factory, given) if factory else given[name]
    return function(**arguments)


def _factory(kind: type) -> Callable[..., Any] | None:
    """Return what builds a parameter of this type from options, or None if Typer parses it."""
    return _screen if kind == Output else kind if is_dataclass(kind) else None


def _screen(json: options.Json = False) -> Output:
    from shunter.cli.views import Screen

    return Screen(json=json)


@dataclass(frozen=True)
class Deployment:
    """These options say which deployment a command acts on."""

    kafka: options.Kafka = None
    ledger: options.Ledger = None
    prefix: options.Prefix = None

    def settings(self, **more: Any) -> "Settings":
        from shunter.server.settings import Settings

        return Settings.of(**vars(self), **more)

    def with_client(self, work: Callable[["Client"], Awaitable[T]], *, first: bool = False) -> T:
        """Connect a client, and run `work` with it.

        On the embedded bus the ledger must exist already, unless `first` says that this work may
        come before any service has run.
        """
        from shunter.sdk.client import Client

        settings = self.settings()
        if not (first or settings.kafka):
            settings.expect_ledger()
        return _run(Client(**vars(self)), work)

    def with_connections(
        self, work: Callable[["Connections"], Awaitable[T]], *, first: bool = False
    ) -> T:
        """Connect to the bus and the ledger, which must exist unless `first`, and run `work`."""
        from shunter.server.connections import connect

        settings = self.settings()
        if not first:
            settings.expect_ledger()
        return _run(connect(settings, waits=False), work)


def _run(opening: AbstractAsyncContextManager[R], work: Callable[[R], Awaitable[T]]) -> T:
    import asyncio

    async def main() -> T:
        async with opening as resource:
            return await work(resource)

    return asyncio.run(main())


def load(catalog: str) -> "Project":
    from shunter.catalog.project import Project

    project = Project.load(catalog)
    for warning in project.warnings[:10]:
        log.warning("%s", warning)
    return project


def warn_of_idle_agents(catalog: "Catalog") -> None:
    for name, agent in catalog.serving.items():
        if not agent.runnable and not agent.review:
            log.warning("The agent %s has no `run`, so its tasks wait until they are due", name)


async def awaiting(
    request_id: str, result: Awaitable[T], timeout: float | None, *, quiet: bool = False
) -> T:
    """Wait for a result. After ten seconds, log a hint that no service may be running."""
    import asyncio

    notice = (
        "Waiting for %s. Is `shunter serve` running, with the same --kafka and --ledger? "
        "With no --kafka or SHUNTER_KAFKA, this uses the embedded bus."
    )
    level = logging.DEBUG if quiet else logging.INFO
    hint = asyncio.get_running_loop().call_later(10, log.log, level, notice, request_id)
    try:
        return await asyncio.wait_for(result, timeout)
    except TimeoutError:
        raise ShunterError(
            f"No result for {request_id} within {timeout or 0:g} s. If it reached the bus in that "
            "time, it goes on, or will when `shunter serve` runs. Sending it again with the same "
            f"id is safe. To see where it is: shunter trace {request_id}"
        ) from None
    finally:
        hint.cancel()
