"""One stay of a request with the router, an agent or a person, and how it went."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from shunter.contracts.event import Event
from shunter.gateway.console import wording

Kind = Literal["request", "router", "agent", "person", "plan", "step", "end"]
"""A `step` is one of a plan's that has not been routed, or never was."""

_TITLES = {"request": "Request", "router": "Router", "plan": "Plan", "step": "", "end": "Result"}
_DEEDS = {
    "answer": ("answered", "good"),
    "handoff": ("handed off", "good"),
    "plan": ("planned", "good"),
    "consult": ("consulted", "good"),
    "question": ("asked", "good"),
    "proposal": ("needs a yes", "good"),
    "escalation": ("escalated", "wait"),
}
_RULINGS = {
    "answer": ("answered", "good"),
    "approve": ("approved", "good"),
    "deny": ("denied", "bad"),
    "resolve": ("resolved", "good"),
    "reassign": ("reassigned", "good"),
    "cancel": ("cancelled", "quiet"),
    "replay": ("replayed", "good"),
}


@dataclass
class Hop:
    number: int
    kind: Kind
    events: list[Event]
    sources: list[int]
    """The hops that lead to it."""
    branch: str
    step: str | None
    """The name of the plan's step that it is part of."""
    until: datetime | None = None
    """For one that was still going on after its last event: when that ended, or now."""
    open: bool = False

    @property
    def opening(self) -> Event:
        return self.last("routed", "planned", "waited") or self.events[0]

    @property
    def data(self) -> dict[str, Any]:
        return self.opening.data

    def all(self, *types: str) -> list[Event]:
        return [event for event in self.events if event.type in types]

    def last(self, *types: str) -> Event | None:
        return next(reversed(self.all(*types)), None)

    def total(self, name: str) -> float:
        return float(sum(event.data.get(name, 0) for event in self.all("reported")))

    @property
    def began(self) -> datetime:
        return min(map(_start, self.events))

    @property
    def ended(self) -> datetime:
        return max(self.until or self.began, *(event.at for event in self.events))

    @property
    def seconds(self) -> float:
        return (self.ended - self.began).total_seconds()

    @property
    def title(self) -> str:
        if self.kind == "agent":
            return str(self.data["agent"])
        if self.kind == "person":
            return "Caller" if self.data.get("status") == "needs_input" else "Person"
        return _TITLES[self.kind]

    @property
    def outcome(self) -> tuple[str, str]:
        """In a word or two, with its tone."""
        joined = self.last("joined")
        if joined and (self.kind == "step" or joined.data["status"] == "cancelled"):
            return joined.data["status"], wording.tone(joined.data["status"])
        match self.kind:
            case "agent":
                return self._how_the_agent_did()
            case "person" if ruling := self.last("commanded"):
                return _RULINGS[ruling.data["command"]]
            case "person":
                return wording.words(self.data["status"]) if self.open else "not settled", "wait"
            case "router":
                outcome, reason = self.data.get("outcome"), self.data.get("reason")
                tone = "bad" if outcome in ("rejected", "failed") else "wait" if reason else "quiet"
                return wording.words(reason or outcome), tone
            case "end":
                return self.data["status"], wording.tone(self.data["status"])
            case "plan":
                count = len(self.data["steps"])
                return f"{count} step{'s' * (count != 1)}", "plan"
        return self.events[0].type, "quiet"

    def _how_the_agent_did(self) -> tuple[str, str]:
        judged = self.last("overdue") or self.last("validated") or self.last("reported")
        if judged and (reason := judged.data.get("reason")):
            return wording.words(reason), "wait" if reason == "declined" else "bad"
        if report := self.last("reported"):
            return _DEEDS.get(action := report.data["action"], (action, "good"))
        if not self.open:
            return "stopped", "quiet"
        return "running" if self.last("started") else "queued", "busy"

    @property
    def why(self) -> str:
        """The one sentence that says most."""
        if (verdict := self.last("validated")) and verdict.data.get("outcome") == "refused":
            return verdict.summary
        told = self.last("overdue") or self.last("reported", "commanded") or self.opening
        if told.data.get("answer"):
            return f"“{told.data['answer']}”"
        return told.summary.removeprefix(f"{self.title} ") if self.kind == "agent" else told.summary


def _start(event: Event) -> datetime:
    return event.at - timedelta(seconds=event.seconds or 0)
