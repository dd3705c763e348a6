"""An agent's partial output: gathered, masked, and published a piece at a time.

A sensitive value may be split over two calls. So the whole text so far is masked, and its end is
held back for as long as more text could make a sensitive value of it.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

from shunter.policy.masking import Mask
from shunter.worker.making import Spawn

CHARACTERS = 64_000
"""Of one run. The rest is dropped: the answer is what counts."""

# Each pause is longer than the last, so that ten minutes make under 200 pieces, and a day 350.
_FIRST_PAUSE = 0.1
_SLOWING = 1.03
_LAST_PIECE_SECONDS = 2


class Progress:
    def __init__(
        self,
        mask: Callable[[], Mask],
        publish: Callable[[int, str], Awaitable[None]],
        spawn: Spawn,
    ) -> None:
        """`mask` knows what the run has learnt so far. `publish` takes a numbered piece."""
        self._mask, self._publish, self._spawn = mask, publish, spawn
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._text = ""
        self._shown = self._pieces = 0
        self._sending: asyncio.Task[None] | None = None
        self._closed = asyncio.Event()
        self._grown = self._whole = False

    def add(self, text: str) -> None:
        """From any thread. It never waits."""
        if not isinstance(text, str):
            raise TypeError(f"progress takes text, not {type(text).__name__}")
        with self._lock:
            if not text or self._closed.is_set() or len(self._text) >= CHARACTERS:
                return
            self._text += text[: CHARACTERS - len(self._text)].encode(errors="replace").decode()
        self._loop.call_soon_threadsafe(self._wake)

    async def close(self, *, whole: bool) -> None:
        """Publish the rest. Unless the agent got to its end, what is held back stays so."""
        with self._lock:
            self._whole = whole and len(self._text) < CHARACTERS
            self._closed.set()
        if self._text:
            with suppress(TimeoutError):  # the report matters more
                await asyncio.wait_for(self._wake(), _LAST_PIECE_SECONDS)
        else:  # they lead back to the run, whose packets would wait for the garbage collector
            del self._mask, self._publish

    def _wake(self) -> asyncio.Task[None]:
        self._grown = True
        if self._sending is None or self._sending.done():
            self._sending = self._spawn(self._send_while_it_grows())
        return self._sending

    async def _send_while_it_grows(self) -> None:
        while self._grown:
            self._grown = False
            text, mask = self._text, self._mask()
            end = len(text) if self._whole else mask.decided(text)
            if end > self._shown:
                piece, self._shown = mask.text(text)[self._shown : end], end
                self._pieces += 1
                await self._publish(self._pieces, piece)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), _FIRST_PAUSE * _SLOWING**self._pieces)
