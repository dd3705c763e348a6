"""This module keeps the latest dead letters in memory, so that their page reads no topic."""

import heapq
from base64 import b64encode
from contextlib import suppress

from shunter.bus.interface import Bus
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.dead_letter import DeadLetter
from shunter.gateway.problems import Problem
from shunter.ledger.store import Ledger
from shunter.runtime.consumer import BATCH, POLL_SECONDS
from shunter.sdk.client import Client

KEPT = 1000
SHOWN_BYTES = 1000


class DeadLetterCache:
    def __init__(self, bus: Bus, ledger: Ledger) -> None:
        self._bus = bus
        self._client = Client._on(bus, ledger, ledger.prefix)
        self.latest: list[DeadLetter] = []
        """The latest dead letters, the newest first, each with only the beginning of its value."""

    async def follow(self) -> None:
        """Read the topic from its start, and keep `latest` up to date until cancelled."""
        reader = await self._bus.read(topics.DEAD_LETTERS.name, from_start=True)
        try:
            while True:
                arrived = []
                for delivery in await reader.poll(BATCH, POLL_SECONDS):
                    with suppress(Unreadable, ValueError):
                        arrived.append(_shortened(decode(DeadLetter, delivery.value)))
                if arrived:
                    known = {letter.id: letter for letter in arrived + self.latest}
                    self.latest = heapq.nlargest(KEPT, known.values(), lambda letter: letter.at)
        finally:
            await reader.close()

    async def replay(self, letter_id: str, *, by: str) -> None:
        topic = topics.DEAD_LETTERS.name
        mentions = self._client._read(topic, DeadLetter, letter_id, anywhere=True)
        found = [letter async for letter in mentions if letter.id == letter_id]
        if not found:
            raise Problem("not_found", "The topic no longer has that dead letter.")
        await self._client.replay(found[0], by=by)


def _shortened(letter: DeadLetter) -> DeadLetter:
    original = letter.original
    return letter.but(value=(original and b64encode(original[:SHOWN_BYTES]).decode()) or None)
