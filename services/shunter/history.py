"""A request's path, rebuilt from its events alone."""

from collections.abc import Iterable, Sequence

from shunter.contracts.event import Event

# Within one version, the advance comes first, then the verdicts on what it published.
_VERDICTS = {"validated": 1, "fell_back": 2}


def path_of(events: Iterable[Event]) -> list[Event]:
    """Each event once and in order, less the verdicts that lost a fork."""
    requests: dict[tuple[str, str, str], dict[str, Event]] = {}
    for event in events:
        if event.type == "progressed":  # an agent's words, and no step of the path
            continue
        requests.setdefault((event.tenant, event.request_id, event.trace_id), {}).setdefault(
            event.id, event
        )
    by_start = sorted(requests.values(), key=lambda found: min(e.at for e in found.values()))
    return [event for found in by_start for event in _one_request(found)]


def _one_request(events: dict[str, Event]) -> list[Event]:
    advances = [event for event in events.values() if event.type not in _VERDICTS]
    accepted = set()
    for event in advances:
        while event.cause in events:
            accepted.add(event.cause)
            event = events[event.cause]
    newest = max((event.version for event in advances), default=0)
    # A verdict that nothing has acted on may be on its way, unless the request is at rest.
    moving = not any(e.version == newest and e.type in ("waited", "settled") for e in advances)
    kept = [
        event
        for event in events.values()
        if event.type not in _VERDICTS
        or event.id in accepted
        or (moving and event.version >= newest)
    ]
    return sorted(kept, key=lambda event: (event.version, _VERDICTS.get(event.type, 0)))


def agents_of(events: Iterable[Event]) -> list[str]:
    """The agents that ran, as a result's `path` lists them."""
    ran: list[str] = []
    for event in events:
        if event.type == "started":
            ran.append(event.data["agent"])
        elif (
            event.type == "reported"
            and event.data.get("reason") == "not_accepted"
            and not event.data.get("late")
        ):
            del ran[-1:]
    return [agent for index, agent in enumerate(ran) if ran[index - 1 : index] != [agent]]


def status_of(path: Sequence[Event]) -> str:
    """That of the latest result, unless the request has moved on since."""
    rests = [event for event in path if event.type in ("waited", "settled")]
    newest = max(event.version for event in path)
    return str(rests[-1].data["status"]) if rests and rests[-1].version == newest else "in_progress"
