"""Waiting out a broker or a database that is away."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from shunter.errors import ShunterError

T = TypeVar("T")

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 30


class Patience:
    """Services wait for ever, since an outage is no record's fault. Commands fail at once."""

    def __init__(self, what: str, away: Callable[[BaseException], bool], *, waits: bool) -> None:
        self._what = what
        self._away = away
        self._waits = waits
        self._warned_at: float | None = None

    async def __call__(self, attempt: Callable[[], Awaitable[T]]) -> T:
        try:
            return await attempt()
        except Exception as error:
            if not self._away(error):
                raise
            if not self._waits:
                raise ShunterError(self._complaint(error)) from error

        async def again() -> T:  # tenacity would not await what a lambda returns
            return await attempt()

        retrying = AsyncRetrying(
            sleep=asyncio.sleep,
            retry=retry_if_exception(self._away),
            # Short, since after an outage a worker has only half a lease to renew its own.
            wait=wait_exponential(multiplier=0.1, max=1),
            before_sleep=self._warn,
        )
        value: T = await retrying(again)
        if self._warned_at is not None:
            self._warned_at = None
            log.info("%s is back", self._what)
        return value

    def _warn(self, state: RetryCallState) -> None:
        """Once for all the calls that wait."""
        now = time.monotonic()
        due = self._warned_at is None or now - self._warned_at > _REMINDER_SECONDS
        if due and state.outcome and (error := state.outcome.exception()):
            self._warned_at = now
            log.warning("%s; waiting for it", self._complaint(error))

    def _complaint(self, error: BaseException) -> str:
        # SQLAlchemy's own message would quote the statement, and with it callers' data.
        cause = getattr(error, "orig", None) or error
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        if "Unable to bootstrap" in reason:  # aiokafka goes on with tuples of addresses
            reason = "no broker answers there"
        return f"{self._what} cannot be used: {reason}"
