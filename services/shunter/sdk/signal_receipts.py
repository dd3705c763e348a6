"""This module sends a signal, and learns what became of it. The keeper sends no receipt."""

import asyncio
from contextlib import suppress

from shunter.bus.interface import Bus
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.signal import Signal
from shunter.core.mailbox import is_repeat
from shunter.core.message import Message
from shunter.ledger.signals import SignalStore
from shunter.ledger.store import Ledger
from shunter.sdk.result_inbox import ResultInbox

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5


async def send_signal(
    signal: Signal, message: Message, bus: Bus, ledger: Ledger, inbox: ResultInbox
) -> DeadLetter | None:
    """Publish a signal, and wait until the ledger has it. Return its dead letter, if any."""
    store, pause = SignalStore(ledger), _FIRST_PAUSE
    async with inbox.watch((signal.tenant, "")) as news:
        await bus.publish([message])
        while not is_repeat(signal, await store.content(signal)):
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    while True:
                        item = await news.get()
                        if isinstance(item, DeadLetter) and item.original == message.value:
                            return item
            pause = min(2 * pause, _LONGEST_PAUSE)
    return None
