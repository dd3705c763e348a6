"""What the services in one process share: bus, ledger, catalog, fleet and clock."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from shunter import logs
from shunter.bus.interface import Bus
from shunter.catalog.code import Code
from shunter.contracts.base import Role
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import decode
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.topics import DEAD_LETTERS, EVENTS
from shunter.decision import World
from shunter.fleet import Fleet, Scoreboard
from shunter.ledger.store import Decided, Ledger
from shunter.monitoring.meter import Meter
from shunter.telemetry import Telemetry


def wall_clock() -> datetime:
    return datetime.now(UTC)


@dataclass
class Host:
    name: str
    """Of this process, among all that send heartbeats."""
    bus: Bus
    ledger: Ledger
    catalog: Catalog
    """The one in force."""
    code: Code
    telemetry: Telemetry
    clock: Callable[[], datetime] = wall_clock
    fleet: Fleet = field(default_factory=Fleet)
    scoreboard: Scoreboard = field(default_factory=Scoreboard)
    meter: Meter = field(default_factory=Meter)
    _receipts: set[str] = field(default_factory=set, init=False)

    def world(self, role: Role) -> World:
        return World(role, self.catalog, self.fleet, self.clock())

    async def publish(self, decided: Decided, began: datetime, source: str | None = None) -> None:
        """Send what was decided. Only then may it be struck off in the ledger."""
        messages = decided.messages
        if decided.receipt is None:
            # With nothing stored, a decision made again after a crash may come out otherwise. So a
            # verdict must not be acted on before the event that explains it is safe.
            await self.bus.publish([m for m in messages if m.topic == EVENTS.name])
            messages = [m for m in messages if m.topic != EVENTS.name]
        await self.bus.publish(messages)
        now = self.clock()
        for decision in decided.decisions:
            for mark in decision.marks:
                self.scoreboard.add(mark, self.catalog.policy, now)
            for record in decision.send:
                if isinstance(record, Event):
                    self.telemetry.record(record, began, now, source)
                    self.meter.event(record, self.catalog)
                    logs.event(record)
        for message in messages:
            if message.topic == DEAD_LETTERS.name:
                self.meter.letter(letter := decode(DeadLetter, message.value))
                logs.letter(letter)
        if decided.receipt:
            self._receipts.add(decided.receipt)

    async def strike_off(self) -> None:
        """All that has been sent, in one transaction. Left undone, the sweep sends it again."""
        if receipts := sorted(self._receipts):
            await self.ledger.published(*receipts)
            self._receipts.difference_update(receipts)
