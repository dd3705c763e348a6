"""This module lists a request's timers and waits for signals, from its events."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from shunter.contracts.event import Event
from shunter.contracts.packet import step_of

_WHAT = {"not_before": "the start that its sender asked for", "sleeping": "its agent's sleep"}


class Pause(NamedTuple):
    what: str
    step: str | None
    began: datetime
    until: datetime | None
    """When it ends at the latest."""
    ended: datetime | None
    outcome: str


def pauses_of(events: Sequence[Event], *, has_ended: bool) -> list[Pause]:
    """Return each pause once, the earliest first. `has_ended` says whether the request has."""
    by_wait: dict[str, dict[str, Event]] = {}
    for event in events:
        if event.type in ("waited", "woke") and event.data.get("kind") in ("timer", "signal"):
            # A signal that came first wakes the request at once, and no wait is opened for it.
            of_wait = by_wait.setdefault(event.data.get("wait_id") or event.id, {})
            of_wait.setdefault(event.type, event)
    pauses = []
    for of_wait in by_wait.values():
        woke, first = of_wait.get("woke"), of_wait.get("waited") or of_wait["woke"]
        data = first.data
        what = _WHAT.get(data["reason"], data["reason"].replace("_", " "))
        if "signal" in data:
            key = f" with the key {data['key']}" if "key" in data else ""
            what = f"the signal {data['signal']}{key}"
        outcome = woke.summary if woke else "the request ended first" if has_ended else "waiting"
        until = datetime.fromisoformat(data["until"]) if "until" in data else None
        step, ended = step_of(first.branch), woke.at if woke else None
        pauses.append(Pause(what, step, first.at, until, ended, outcome))
    return sorted(pauses, key=lambda pause: pause.began)
