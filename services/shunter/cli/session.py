"""What commands do before and around their work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from shunter.catalog.project import Project
from shunter.client import Client
from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError
from shunter.settings import Settings

T = TypeVar("T")

log = logging.getLogger(__name__)


def load(catalog: str) -> Project:
    project = Project.load(catalog)
    for warning in project.warnings[:10]:
        log.warning("%s", warning)
    return project


def warn_of_idle_agents(catalog: Catalog) -> None:
    for name, agent in catalog.agents.items():
        if not agent.runnable and not agent.review:
            log.warning("The agent %s has no `run`, so its tasks wait until they are due", name)


def with_client(
    kafka: str | None,
    ledger: str | None,
    prefix: str | None,
    work: Callable[[Client], Awaitable[T]],
    *,
    first: bool = False,
) -> T:
    """Work that may come `first`, before any service has run, may create the embedded bus."""
    settings = Settings.of(kafka=kafka, ledger=ledger)
    if not (first or settings.kafka):
        settings.expect_ledger()

    async def main() -> T:
        async with Client(kafka, ledger=ledger, prefix=prefix) as client:
            return await work(client)

    return asyncio.run(main())


async def awaiting(
    request_id: str, result: Awaitable[T], timeout: float | None, *, quiet: bool = False
) -> T:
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
            f"No result for {request_id} within {timeout or 0:g} s. It goes on, or will when "
            f"`shunter serve` runs. To see where it is: shunter trace {request_id}"
        ) from None
    finally:
        hint.cancel()
