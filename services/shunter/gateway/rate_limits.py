"""This module limits one replica's callers: their rate, their open calls and their uploads."""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from shunter.contracts.limits import UPLOADS_BYTES
from shunter.gateway.callers import Caller
from shunter.gateway.problems import Problem
from shunter.gateway.settings import Limits

_BURST_SECONDS = 2
_ROOM_SECONDS = 60


class RateLimiter:
    def __init__(self, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self._limits = limits
        self._clock = clock
        # Each call adds `1 / rate` seconds to its caller's debt. This holds the time at which each
        # debt runs out, and a caller is forgotten once it has.
        self._paid: OrderedDict[tuple[str, str], float] = OrderedDict()
        self._held: Counter[str] = Counter()
        self._uploads: Counter[str] = Counter()
        self._upload_ended = asyncio.Event()

    def count(self, caller: Caller) -> None:
        """Count one call, or raise a `Problem` if the caller is over its rate."""
        now, price, key = self._clock(), 1 / self._limits.rate, (caller.tenant, caller.name)
        while self._paid and next(iter(self._paid.values())) <= now:
            self._paid.popitem(last=False)
        owed = max(self._paid.get(key, now) - now, 0)
        if (early := owed - max(_BURST_SECONDS - price, 0)) > 0:
            detail = f"A caller may make {self._limits.rate:g} calls a second. Slow down."
            raise Problem("rate_limited", detail, retry_after=early)
        self._paid[key] = now + owed + price
        self._paid.move_to_end(key)

    @contextmanager
    def holding(self, caller: Caller) -> Iterator[None]:
        """Count the block among the tenant's open calls. Raise a `Problem` if it has too many."""
        if self._held[caller.tenant] >= self._limits.held:
            detail = f"A tenant may have {self._limits.held:,} streams and waiting calls open."
            raise Problem("rate_limited", detail, retry_after=1)
        self._held[caller.tenant] += 1
        try:
            yield
        finally:
            self._held[caller.tenant] -= 1
            if not self._held[caller.tenant]:
                del self._held[caller.tenant]

    @asynccontextmanager
    async def uploading(self, caller: Caller, size: int) -> AsyncIterator[None]:
        """Wait for room for a large body and keep it during the block, or raise a `Problem`.

        A tenant may have half of the room, so that its slow uploads cannot keep the others out.
        """
        try:
            async with asyncio.timeout(_ROOM_SECONDS):
                while (
                    self._uploads.total() + size > UPLOADS_BYTES
                    or self._uploads[caller.tenant] + size > UPLOADS_BYTES // 2
                ):
                    self._upload_ended.clear()
                    await self._upload_ended.wait()
        except TimeoutError:
            detail = "Too many uploads are under way, and this one was not read. Send it again."
            raise Problem("rate_limited", detail, retry_after=1) from None
        self._uploads[caller.tenant] += size
        try:
            yield
        finally:
            self._uploads -= Counter({caller.tenant: size})
            self._upload_ended.set()
