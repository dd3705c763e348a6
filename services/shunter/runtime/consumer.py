"""The interface that a role implements to handle one topic. `consumer_loop.py` calls it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

from shunter.contracts import topics
from shunter.contracts.base import Record, Role
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.packet import Packet
from shunter.contracts.verdict import Verdict
from shunter.core.dead_letters import CRASHED, dead_letter, dead_letter_and_hold
from shunter.core.decision import Decision, DecisionContext
from shunter.core.edits import Decide
from shunter.core.message import Delivery
from shunter.core.screening import Screening
from shunter.ledger.store import Decided
from shunter.runtime.cluster_view import ClusterView

R = TypeVar("R", bound=Record)


BATCH = 250  # Deciding so many holds the event loop for some tens of milliseconds.
POLL_SECONDS = 1


class Consumer(ABC, Generic[R]):
    """A consumer does the I/O around one role's decisions on one topic.

    For each batch the loop calls `room` and `prepare`, then `wants` and `parse` for every record,
    then `decide`. These run on the event loop, so none may block it. They may wait for the ledger,
    but not for users' code, except in a lane.
    """

    role: Role
    topic: str
    record_type: type[R]
    """The class that `parse` decodes. A consumer with a `parse` of its own needs none."""
    takes_new_work = False
    """Whether it admits requests or starts agents. A draining process stops such ones first."""
    has_lanes = False
    """Whether some records wait for users' code, and are served beside the loop. See `lane`."""
    is_resent = False
    """Whether the sweep sends a record again that goes unanswered. A full lane then leaves its
    overflow to the sweep. Otherwise the loop waits for room.
    """

    def __init__(self, view: ClusterView) -> None:
        self.view = view
        self.ctx = partial(view.ctx, self.role)

    @property
    def name(self) -> str:
        """Return what tells it from a process's other consumers. Most are alone on their topic."""
        return self.topic

    @property
    def group(self) -> str:
        return topics.group(self.role, self.name)

    @property
    def is_busy(self) -> bool:
        """Whether it takes no records for a good reason, so that waiting ones are no stall."""
        return False

    async def room(self) -> int:
        """Return how many records to take now. It may wait a few seconds for room."""
        return BATCH

    async def prepare(self, batch: list[Delivery]) -> list[Delivery]:
        """Return the deliveries with whatever it takes I/O to parse them.

        It may wait out an outage, for which no record is blamed, and is cancelled if the loop
        stops. Only a consumer that `takes_new_work` may override it.
        """
        return batch

    def wants(self, delivery: Delivery) -> bool:
        """Return False to skip a record that is meant for another consumer of the topic."""
        return True

    def parse(self, delivery: Delivery) -> R:
        """Return the delivery's record, or raise `Unreadable` to have it refused."""
        return decode(self.record_type, delivery.value)

    def rounds(self, batch: Sequence[tuple[Delivery, R]]) -> list[Sequence[tuple[Delivery, R]]]:
        """Split the batch into parts that are decided one after another."""
        return [batch]

    def lane(self, record: R) -> str | None:
        """With `has_lanes`, return the lane for a record that waits for users' code.

        `decide` then gets the record alone, in any order, and must not change the ledger.
        """
        return None

    def take_shortcuts(self, records: Sequence[R]) -> Sequence[tuple[R, Decide]]:
        """Return those of the records to serve in the transaction that made them, and how.

        It is called inside that transaction, perhaps on another thread, and may not wait. Each
        decision must check the fence, and return an entry. See `shortcuts.py`.
        """
        return []

    def end_shortcuts(self, taken: Sequence[Decide], decided: Decided) -> None:
        """Act on the decisions that were stored, once the transaction has ended or failed."""

    async def close(self) -> None:
        """End whatever the consumer began beside the loop. It is called when the loop stops."""

    @abstractmethod
    async def decide(self, batch: Sequence[tuple[Delivery, R]]) -> Decided:
        """Decide on the records, and return what the loop is to publish.

        If this raises, it must have changed nothing, since the batch is then tried again in parts.
        """

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        """Decide on the deliveries that could not be parsed. Each becomes a dead letter."""
        ctx = self.ctx()
        return Decided.of([Decision([dead_letter(d, ctx, e.cause, e.detail)]) for d, e in batch])

    async def abandon(self, delivery: Delivery, record: R, detail: str) -> Decided:
        """Give up on a record that is to blame, without doing again whatever failed."""
        ctx: DecisionContext = self.ctx()
        packet = record.packet if isinstance(record, Verdict) else record
        if isinstance(packet, Packet) and self.role not in ("worker", "keeper"):
            return Decided.of([dead_letter_and_hold(delivery, packet, ctx, detail)])
        # Workers may not write outcomes, and the keeper has nobody to turn to. The request's due
        # time brings it back.
        return Decided.of([Decision([dead_letter(delivery, ctx, CRASHED, detail)])])


class GuardedConsumer(Consumer[R]):
    """This is a consumer of callers' words, which `policy.guards` see first.

    While the catalog has guards, the loop calls `screen` for each record in a lane. It then gives
    `decide` the records that are ready, each with its screening in its delivery.
    """

    @abstractmethod
    def lane(self, record: R) -> str:
        """Return the lane in which the record waits for the guards."""

    @abstractmethod
    def order_keys(self, delivery: Delivery, record: R | Unreadable) -> Sequence[Hashable]:
        """Return the record's keys. Records that share a key are served in the topic's order."""

    @abstractmethod
    async def screen(self, delivery: Delivery, record: R) -> Screening | None:
        """Run the guards, or return None if the record holds nothing for them.

        This may read the ledger, where the earlier records with its keys have been decided.
        """
