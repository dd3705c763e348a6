"""A request's path, rebuilt from its events alone."""

from collections.abc import Iterable, Sequence

from shunter.contracts.event import Event
from shunter.contracts.packet import MAIN, owner_of, within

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
    # A step's events stand together, after the advance of its owner that opened it.
    places = {e.branch: e.data["place"] for e in events.values() if e.type == "forked"}

    def position(name: str) -> list[tuple[int, int, int, str]]:
        if name == MAIN:
            return []
        version, number = places.get(name, (0, 0))  # taken over from another request
        return [*position(owner_of(name)), (version, len(_VERDICTS) + 1, number, name)]

    def order(event: Event) -> list[tuple[int, int, int, str]]:
        return [*position(event.branch), (event.version, _VERDICTS.get(event.type, 0), 0, "")]

    return sorted((event for found in kept.values() for event in found), key=order)


def _one_branch(events: list[Event], accepted: set[str | None], ended: bool) -> list[Event]:
    advances = [event for event in events if event.type not in _VERDICTS]
    newest = max((event.version for event in advances), default=0)
    # A verdict that nothing has acted on may be on its way, unless the branch is at rest.
    resting = ended or any(e.version == newest and e.type == "waited" for e in advances)
    return [
        event
        for event in events
        if event.type not in _VERDICTS
        or event.id in accepted
        or (not resting and event.version >= newest)
    ]


def _ended(events: Iterable[Event]) -> set[str]:
    """The branches that have ended, and with them all those under them."""
    ends = [event for event in events if event.type in ("settled", "joined")]
    return {MAIN if e.type == "settled" else e.data.get("child") or "" for e in ends} - {""}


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
    return "needs_input" if "needs_input" in statuses else next(iter(statuses), "in_progress")
