"""From a request's events and results to what a caller who follows it is told.

An update's id is a position in the event index and a result's sequence. Both are in the ledger, so
an id means the same on every replica. Events are written for operators: of each, a caller gets only
the names that a result would show anyway.
"""

import re
from collections.abc import Iterator, Sequence

from shunter.contracts.codec import digest
from shunter.contracts.event import Event
from shunter.contracts.result import Result
from shunter.gateway.problems import Problem
from shunter.gateway.views import Partial, Pending, Stage, Update

UPDATE_ID = r"^([0-9]{1,9})\.([0-9]{1,9})$"

# A result waits this long for the index to show what came before it.
_LAG_SECONDS = 2


class Follower:
    def __init__(self, after: str | None) -> None:
        if not (place := re.fullmatch(UPDATE_ID, after or "0.0")):
            raise Problem("invalid", "Last-Event-ID must be the id of an event of this stream.")
        self._position, self._sequence = int(place[1]), int(place[2])
        self.read = 0
        """The position of the last event looked at. Earlier ones tell how far the index is."""
        self.finished = False
        self._rests: set[str | None] = set()
        self._held_since: float | None = None

    @property
    def expecting(self) -> bool:
        return self._held_since is not None

    def has_had(self, standing: Result | Pending) -> bool:
        return isinstance(standing, Result) and standing.sequence <= self._sequence

    def updates(
        self, events: Sequence[tuple[int, Event]], standing: Result | Pending, now: float
    ) -> Iterator[Update]:
        if standing.final and self.has_had(standing):
            self.finished = True
            return
        for self.read, event in events:
            if event.type in ("waited", "settled"):
                self._rests.add(event.data.get("wait_id"))
            if self.read > self._position:
                self._position = self.read
                if news := _told(event):
                    yield self._update(news)
        if not isinstance(standing, Result) or self.has_had(standing):
            self._held_since = None
            return
        self._held_since = self._held_since or now
        indexed = self._rests.issuperset([wait.wait_id for wait in standing.waits] or [None])
        if indexed or now - self._held_since >= _LAG_SECONDS:
            self._sequence, self._held_since = standing.sequence, None
            self.finished = standing.final
            yield self._update(standing)

    def _update(self, news: Stage | Partial | Result) -> Update:
        return Update(f"{self._position}.{self._sequence}", news)


def _told(event: Event) -> Stage | Partial | None:
    data, run = event.data, digest(event.branch, event.version)[:8]
    match event.type:
        case "received":
            return Stage(stage="received")
        case "started":
            return Stage(stage="started", agent=data["agent"])
        case "progressed":
            return Partial(agent=data["agent"], run=run, text=data["text"])
        case "tool_called" if not data.get("replayed"):
            return Stage(stage="tool_called", tool=data["tool"])
        case "commanded" if data.get("command") in ("answer", "approve", "reassign", "replay"):
            return None if "successor" in data else Stage(stage="resumed")
    return None
