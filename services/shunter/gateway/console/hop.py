"""This module defines a box of a request's graph: a stay with the router, an agent or a person."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from shunter.contracts.event import Event
from shunter.gateway.console import formatting

Kind = Literal["request", "router", "agent", "person", "plan", "step", "undo", "end"]
"""What a hop stands for. A `step` is a step of a plan that has not been routed, or never was.

A `person` is any wait, including one that ends by itself.
"""

_TITLES = {"request": "Request", "router": "Router", "plan": "Plan", "step": "", "end": "Result"}
_ACTION_OUTCOMES = {
    "answer": ("answered", "good"),
    "handoff": ("handed off", "good"),
    "plan": ("planned", "good"),
    "consult": ("consulted", "good"),
    "question": ("asked", "good"),
    "proposal": ("needs a yes", "good"),
    "pause": ("paused", "good"),
    "escalation": ("escalated", "wait"),
}
_COMMAND_OUTCOMES = {
    "take": ("taken over", "busy"),
    "say": ("wrote", "busy"),
    "release": ("released", "good"),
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
    """The numbers of the hops that lead to this one."""
    branch: str
    step: str | None
    """The name of the plan's step that it is part of."""
    until: datetime | None = None
    """If the hop went on after its last event, when it ended, or the current time if it is open."""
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
        own = (event.at for event in self.events if event.type != "shadowed")
        return max([self.until or self.began, *own])

    @property
    def seconds(self) -> float:
        return (self.ended - self.began).total_seconds()

    @property
    def title(self) -> str:
        if self.kind == "undo":
            return f"Undo {self.data['tool']}"
        if self.kind == "agent":
            return str(self.data["agent"])
        if self.kind == "person" and self.data.get("status") == "pending":
            return formatting.words(self.data.get("kind")).capitalize()
        if self.kind == "person":
            return "Caller" if self.data.get("status") == "needs_input" else "Person"
        return _TITLES[self.kind]

    @property
    def outcome(self) -> tuple[str, str]:
        """Return how the hop went, in a word or two, and the tone to show that in."""
        joined = self.last("joined")
        if joined and (self.kind == "step" or joined.data["status"] == "cancelled"):
            return joined.data["status"], formatting.tone(joined.data["status"])
        match self.kind:
            case "agent":
                return self._how_the_agent_did()
            case "person" if ruling := self.last("commanded"):
                verb = ruling.data["command"]  # A later version may have commands of its own.
                return _COMMAND_OUTCOMES.get(verb, (verb, "quiet"))
            case "person" if self.last("woke"):
                return "went on", "good"
            case "person":
                return formatting.words(self.data["status"]) if self.open else "not settled", "wait"
            case "router":
                outcome, reason = self.data.get("outcome"), self.data.get("reason")
                tone = "bad" if outcome in ("rejected", "failed") else "wait" if reason else "quiet"
                return formatting.words(reason or outcome), tone
            case "undo":
                made = [event.data for event in self.all("tool_called", "looked_up")]
                undos = [data for data in made if data["tool"] == self.data["undo"]]
                if any(data.get("ok") or data.get("state") == "done" for data in undos):
                    return "undone", "good"
                return ("not undone", "bad") if made else ("asked", "busy")
            case "end":
                return self.data["status"], formatting.tone(self.data["status"])
            case "plan":
                count = len(self.data["steps"])
                return f"{count} step{'s' * (count != 1)}", "plan"
        return self.events[0].type, "quiet"

    def _how_the_agent_did(self) -> tuple[str, str]:
        judged = self.last("overdue") or self.last("validated") or self.last("reported")
        if judged and judged.data.get("late"):  # Its step or its request had ended meanwhile.
            return "cancelled", "quiet"
        if judged and (reason := judged.data.get("reason")):
            return formatting.words(reason), "wait" if reason == "declined" else "bad"
        if report := self.last("reported"):
            return _ACTION_OUTCOMES.get(action := report.data["action"], (action, "good"))
        delayed = self.last("delayed")
        if delayed and delayed.data.get("shed"):
            return "shed", "bad"
        if not self.open:
            return "stopped", "quiet"
        if delayed and "priority" in delayed.data and not self.last("started"):
            return "held", "wait"
        return "running" if self.last("started") else "queued", "busy"

    @property
    def why(self) -> str:
        """Return the one sentence that best explains the hop."""
        if (verdict := self.last("validated")) and verdict.data.get("outcome") == "refused":
            return verdict.summary
        told = self.last("overdue") or self.last("reported", "commanded", "woke") or self.opening
        if self.kind == "agent" and self.outcome[0] == "cancelled":
            return "it was stopped, because its step or its request had ended"
        if told.data.get("answer"):
            return f"“{told.data['answer']}”"
        return told.summary.removeprefix(f"{self.title} ") if self.kind == "agent" else told.summary


def _start(event: Event) -> datetime:
    return event.at - timedelta(seconds=event.seconds or 0)
