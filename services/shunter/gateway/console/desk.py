"""What the console keeps between pages."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from pydantic_settings import BaseSettings, SettingsConfigDict

from shunter.bus.interface import Lag
from shunter.contracts.request import Request
from shunter.gateway.console.letters import Letters
from shunter.gateway.reception import Reception
from shunter.index.store import Index
from shunter.monitoring import survey
from shunter.router.fitting import fit
from shunter.router.preview import preview
from shunter.router.reading import Reader

_LAG_SECONDS = 0.1
_RECENT_SECONDS = 15


class _Links(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHUNTER_", env_ignore_empty=True)

    jaeger_url: str | None = None
    """Of Jaeger's web interface, as a browser reaches it."""


class Desk:
    def __init__(self, reception: Reception) -> None:
        self.reception = reception
        self.host = host = reception.host
        self.index = Index(host.ledger)
        self.letters = Letters(host.bus, host.ledger)
        self._jaeger = _Links().jaeger_url
        self._reader: Reader | None = None
        self._trying = asyncio.Lock()
        self._lags: tuple[float, dict[str, Lag]] = (0, {})
        self._wanted, self._measured = asyncio.Event(), asyncio.Event()

    async def lags(self) -> dict[str, Lag]:
        """Or recent ones, or none: the rest of a page is worth seeing most when Kafka is slow."""
        self._measured.clear()
        self._wanted.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._measured.wait(), _LAG_SECONDS)
        at, lags = self._lags
        return lags if time.monotonic() - at < _RECENT_SECONDS else {}

    async def keep_measuring(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            with suppress(Exception):  # a column of a page is no reason to stop the gateway
                lags = await survey.lags(self.host.bus, self.host.catalog)
                self._lags = time.monotonic(), lags
            self._measured.set()

    def trace_url(self, trace_id: str) -> str | None:
        return self._jaeger and f"{self._jaeger.rstrip('/')}/trace/{trace_id}"

    async def preview(self, request: Request) -> dict[str, Any]:
        """The first under each catalog fits a classifier, since this process may have no router."""
        catalog = self.host.catalog

        def work() -> dict[str, Any]:
            if self._reader is None or self._reader.catalog is not catalog:
                self._reader = fit(catalog, or_ngrams=True)[0]
            return preview(request, self._reader)

        async with self._trying:
            return await asyncio.to_thread(work)
