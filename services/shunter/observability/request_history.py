"""This module rebuilds a request's history from its events alone.

Events can arrive twice or out of order, and some tell of verdicts that were never acted on. The
CLI, the gateway and the console all show the history that this module makes of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from shunter.contracts.event import Event
from shunter.contracts.packet import MAIN, owner_of, within
from shunter.contracts.result import precedence

# Among the events of one version, the advance comes first, and then the verdicts on the packet that
# it published, in this order.
_VERDICTS = {"validated": 1, "fell_back": 2}
_GROUNDS = {
    "named": "the sender named the intent",
    "plain_order": "the text is a plain order",
    "menu": "the caller chose from a menu",
    "reassigned": "a person reassigned it",
    "handoff": "an agent handed it on",
    "yes": "the caller said yes",
    "approval": "a person approved",
    "no_doubt": "nothing is in doubt",
}


def describe_ground(ground: str) -> str:
    """Return a ground's name as a phrase for people to read."""
    return _GROUNDS.get(ground, ground)


def explain_ground(data: Mapping[str, Any]) -> str | None:
    """Say whether a `routed` event's side effects have a ground. Return None if there
    can be none.
    """
    if "unexplained" in data:
        return f"Side effects need a yes or an approval: {data['unexplained']}"
    if "ground" in data:
        return f"Side effects have a ground: {describe_ground(data['ground'])}"
    return None


def deciding_scores(data: Mapping[str, Any]) -> dict[str, float]:
    """Return a `routed` event's scores, unless its intents were read from parts of the text.

    The scores are those of the whole text, in which one part drowns out the others.
    """
    scores: dict[str, float] = data.get("scores") or {}
    is_outscored = scores.get(data.get("intent") or "", 1) < max(scores.values(), default=0)
    by_parts = data.get("layer") == "classifier" and (data.get("secondary") or is_outscored)
    return {} if by_parts else scores


def history_of(events: Iterable[Event]) -> list[Event]:
    """Return the events in the order in which they happened, each once.

    A packet that is delivered twice can get two different verdicts, of which only one is acted on.
    The events of the other are left out.
    """
    requests: dict[tuple[str, str, str], dict[str, Event]] = {}
    for event in events:
        if event.type == "progressed":  # This is streamed text, and not part of the history.
            continue
        key = (event.tenant, event.request_id, event.trace_id)
        requests.setdefault(key, {}).setdefault(event.id, event)
    by_start = sorted(requests.values(), key=lambda found: min(e.at for e in found.values()))
    return [event for found in by_start for event in _one_request(found)]


def _one_request(events: dict[str, Event]) -> list[Event]:
    accepted: set[str | None] = set()
    branches: dict[str, list[Event]] = {MAIN: []}
    for event in events.values():
        branches.setdefault(event.branch, []).append(event)
        while (event.type not in _VERDICTS or event.id in accepted) and event.cause in events:
            accepted.add(event.cause)
            event = events[event.cause]
    ended = _ended(events.values())
    kept = {
        name: _one_branch(found, accepted, any(within(name, other) for other in ended))
        for name, found in branches.items()
    }
    # A step's events are kept together, after the event of its parent branch that started it.
    places = {e.branch: e.data["place"] for e in events.values() if e.type == "forked"}

    def position(name: str) -> list[tuple[int, int, int, str]]:
        if name == MAIN:
            return []
        # A step taken over from another request has none.
        version, number = places.get(name, (0, 0))
        return [*position(owner_of(name)), (version, len(_VERDICTS) + 1, number, name)]

    def order(event: Event) -> list[tuple[int, int, int, str]]:
        return [*position(event.branch), (event.version, _VERDICTS.get(event.type, 0), 0, "")]

    return sorted((event for found in kept.values() for event in found), key=order)


def _one_branch(events: list[Event], accepted: set[str | None], ended: bool) -> list[Event]:
    """Drop a branch's verdicts that were not acted on, and no longer can be."""
    advances = [event for event in events if event.type not in _VERDICTS]
    newest = max((event.version for event in advances), default=0)
    # A verdict that nothing has acted on may still be on its way, unless the branch has ended or is
    # waiting for a person.
    resting = ended or any(e.version == newest and e.type == "waited" for e in advances)
    return [
        event
        for event in events
        if event.type not in _VERDICTS
        or event.id in accepted
        or (not resting and event.version >= newest)
    ]


def _ended(events: Iterable[Event]) -> set[str]:
    """Return the branches that have ended. Every branch under one of them has ended too."""
    ends = [event for event in events if event.type in ("settled", "joined")]
    return {MAIN if e.type == "settled" else e.data.get("child") or "" for e in ends} - {""}


def agents_of(events: Iterable[Event]) -> list[str]:
    """Return the agents that ran, as a result's `path` lists them."""
    ran: list[str] = []
    for event in events:
        if event.type == "started":
            ran.append(event.data["agent"])
        elif event.type == "reported" and event.data.get("reason") == "not_accepted":
            if not event.data.get("late"):
                del ran[-1:]
    return [agent for agent, _ in groupby(ran)]


def status_of(path: Sequence[Event]) -> str:
    """Return the latest result's status, or `in_progress` if the request has moved on since."""
    if settled := [event for event in path if event.type == "settled"]:
        return str(settled[-1].data["status"])
    ended = _ended(path)
    newest = {event.branch: event.version for event in path}
    waits = [
        event
        for event in path
        if event.type == "waited"
        and event.version == newest[event.branch]
        and not any(within(event.branch, name) for name in ended)
    ]
    statuses = [str(event.data["status"]) for event in sorted(waits, key=lambda e: e.at)]
    return min(statuses, key=precedence, default="in_progress")
