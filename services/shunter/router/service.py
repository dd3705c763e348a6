"""The router's service: it admits requests, and chooses the agent for each of their hops."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts.catalog import Catalog
from shunter.ledger.store import Ledger
from shunter.router.consumers import RequestConsumer, RoutingConsumer
from shunter.router.intent_detection import IntentDetector
from shunter.router.schema_registry import decoding
from shunter.router.sources import Sources
from shunter.runtime.background_tasks import BackgroundTasks
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer
from shunter.runtime.outbox import Outbox
from shunter.runtime.service import Service

Fit = Callable[[Catalog], tuple[IntentDetector, str]]
"""This fits a classifier to a catalog. It also returns a hash of the encoder's weights."""


class Router(Service):
    starts_last = True  # Its first decision then knows of this process's own workers.

    def __init__(
        self,
        view: ClusterView,
        ledger: Ledger,
        outbox: Outbox,
        code: CodeLoader,
        tasks: BackgroundTasks,
        fit: Fit,
        alone: bool,
    ) -> None:
        self._view, self._ledger, self._outbox, self._fit = view, ledger, outbox, fit
        self._code, self._alone = code, alone
        self.sources = Sources(outbox, code, self._detector, tasks.check)

    def consumers(self) -> Sequence[Consumer[Any]]:
        return [
            RequestConsumer(self._outbox, self._code, self._detector),
            RoutingConsumer(self._outbox, self._detector),
        ]

    def heartbeat_fields(self, consumed: Collection[str]) -> dict[str, Any]:
        return {"encoder": (self._detector().catalog.policy.encoder_name, self._fitted[1])}

    async def prepare(self, catalog: Catalog) -> None:
        if registry := catalog.policy.schema_registry:
            await asyncio.to_thread(decoding.check, registry)
        self._fitted = await asyncio.to_thread(self._fit, catalog)

    async def follow_catalog(self) -> None:
        if not self._alone:  # Sources are Kafka topics, which the embedded bus does not have.
            await self.sources.follow()

    async def close(self) -> None:
        await self.sources.stop()

    drain = close

    def _detector(self) -> IntentDetector:
        return self._fitted[0]
