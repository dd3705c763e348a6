"""This module holds what the console keeps in memory between pages."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from shunter.bus.interface import Lag
from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.guards import Guards
from shunter.contracts.request import Request
from shunter.gateway.console.dead_letter_cache import DeadLetterCache
from shunter.gateway.service import GatewayService
from shunter.ledger.index.store import Index
from shunter.operations.route_preview import preview
from shunter.router.classifier_setup import fit
from shunter.router.intent_detection import IntentDetector
from shunter.server import agent_states
from shunter.server.settings import FromEnvironment

_LAG_SECONDS = 0.1
_RECENT_SECONDS = 15


class _Links(FromEnvironment):
    jaeger_url: str | None = None
    """The URL at which a browser reaches Jaeger's web interface."""


class ConsoleState:
    def __init__(self, service: GatewayService, code: CodeLoader) -> None:
        self.service, self._code = service, code
        self.view, self.bus, self.ledger = service.view, service.bus, service.ledger
        self.index = Index(self.ledger)
        self.dead_letters = DeadLetterCache(self.bus, self.ledger)
        self._jaeger = _Links().jaeger_url
        self._detector: IntentDetector | None = None
        self._trying = asyncio.Lock()
        self._lags: tuple[float, dict[str, Lag]] = (0, {})
        self._wanted, self._measured = asyncio.Event(), asyncio.Event()

    async def lags(self) -> dict[str, Lag]:
        """Return the agents' consumer lags. If measuring is slow, return recent ones, or none.

        The page must not wait, because the rest of it is needed most when Kafka is slow.
        """
        self._measured.clear()
        self._wanted.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._measured.wait(), _LAG_SECONDS)
        at, lags = self._lags
        return lags if time.monotonic() - at < _RECENT_SECONDS else {}

    async def keep_measuring(self) -> None:
        """Measure the lags whenever a page asks for them, until this task is cancelled."""
        while await self._wanted.wait():
            self._wanted.clear()
            with suppress(Exception):  # One column of a page is no reason to stop the gateway.
                lags = await agent_states.lags(self.bus, self.view.catalog)
                self._lags = time.monotonic(), lags
            self._measured.set()

    def trace_url(self, trace_id: str) -> str | None:
        return self._jaeger and f"{self._jaeger.rstrip('/')}/trace/{trace_id}"

    async def preview(self, request: Request) -> dict[str, Any]:
        """Return the router's decision for a request, without running it.

        The first call under each catalog fits a classifier, since this process may have no router.
        """
        catalog = self.view.catalog
        guards = Guards(catalog.policy, self._code)
        screening = await guards.screen_request(request, str(request.request_id))

        def work() -> dict[str, Any]:
            if self._detector is None or self._detector.catalog is not catalog:
                self._detector = fit(catalog, or_ngrams=True)[0]
            return preview(request, self._detector, screening)

        async with self._trying:
            return await asyncio.to_thread(work)
