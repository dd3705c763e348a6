"""Waiting out a broker or a database that is away."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from shunter.errors import ShunterError

T = TypeVar("T")

log = logging.getLogger(__name__)


class Patience:
    """Services wait for ever, since an outage is no record's fault. Commands fail at once."""

    def __init__(self, what: str, away: Callable[[BaseException], bool], *, waits: bool) -> None:
        self._what = what
        self._away = away
        self._waits = waits

    async def __call__(self, attempt: Callable[[], Awaitable[T]]) -> T:
        try:
            return await attempt()
        except Exception as error:
            if not self._away(error):
                raise
            if not self._waits:
                raise ShunterError(self._complaint(error)) from error

        async def again() -> T:
            return await attempt()

        retrying = AsyncRetrying(
            sleep=asyncio.sleep,
            retry=retry_if_exception(self._away),
            wait=wait_exponential(multiplier=0.1, max=2),
            before_sleep=self._warn,
        )
        return await retrying(again)

    def _warn(self, state: RetryCallState) -> None:
        if (
            state.attempt_number % 15 == 1
            and state.outcome
            and (error := state.outcome.exception())
        ):
            log.warning("%s; waiting for it", self._complaint(error))

    def _complaint(self, error: BaseException) -> str:
        # SQLAlchemy's own message would quote the statement, and with it callers' data.
        cause = getattr(error, "orig", None) or error
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        return f"{self._what} cannot be used: {reason}"
