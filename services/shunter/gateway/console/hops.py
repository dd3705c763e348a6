"""A request's events as hops, each with those that lead to it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from shunter.contracts.event import Event
from shunter.contracts.packet import MAIN, within
from shunter.gateway.console.hop import Hop, Kind
from shunter.history import path_of

_OPENS: dict[str, Kind] = {
    "received": "request",
    "routed": "router",
    "waited": "person",
    "commanded": "person",
    "planned": "plan",
    "forked": "step",
    "settled": "end",
}


def hops_of(events: Iterable[Event], now: datetime) -> list[Hop]:
    walk = _Walk()
    for event in path_of(e for e in events if e.type != "marked"):
        walk.take(event)
    for branch, hop in walk.latest.items():
        over = any(within(branch, ended) for ended in walk.ended)
        if not over and _lingers(hop):
            hop.open, hop.until = True, now
    return walk.hops


class _Walk:
    """In reading order, a step's events follow those of every step that it waited for."""

    def __init__(self) -> None:
        self.hops: list[Hop] = []
        self.latest: dict[str, Hop] = {}
        self.ended: set[str] = set()
        self._upstream: dict[int, set[int]] = {}
        self._after: dict[tuple[str, str], list[str]] = {}
        """For an owner's branch and a step's id, the steps that it waits for."""
        self._last_of: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        """For the same, the hops in which it ended."""

    def take(self, event: Event) -> None:
        if event.type == "joined":
            self._join(event)
            return
        hop, kind = self.latest.get(event.branch), _OPENS.get(event.type)
        if event.type == "routed" and "agent" in event.data:
            kind = "agent"
        if hop is None:
            owner, _, name = event.branch.rpartition("/")
            step = event.data["step"] if event.type == "forked" else name if owner else None
            sources = self._before_step(owner, step) if step else []
            hop = self._add(kind or "router", event.branch, step, sources)
        elif kind and hop.kind == "step":
            hop.kind = kind
        elif kind and not _goes_on(hop, event):
            if _lingers(hop):
                hop.until = event.at
            hop = self._add(kind, event.branch, hop.step, self._under(event.branch))
        self.latest[event.branch] = hop
        hop.events.append(event)
        if event.type == "planned":
            self._after |= {(event.branch, s["id"]): s["after"] for s in event.data["steps"]}
        elif event.type == "settled":
            self.ended.add(MAIN)

    def _join(self, event: Event) -> None:
        """It is told on the owner's branch, and shown with the step."""
        step, child = event.data["step"], event.data.get("child", "")
        if hop := self.latest.get(child):
            self.ended.add(child)
            last = self._under(child)
        else:
            hop = self._add("step", event.branch, step, self._before_step(event.branch, step))
            last = [hop.number]
        hop.events.append(event)
        self._last_of[event.branch, _id_of(step)] += last

    def _before_step(self, owner: str, step: str) -> list[int]:
        # A planner that is asked again is no step of the plan, and follows all that has ended.
        ended = [name for branch, name in self._last_of if branch == owner]
        after = self._after.get((owner, _id_of(step)), ended)
        planned = [self.latest[owner].number] if owner in self.latest else []
        return planned + [n for name in after for n in self._last_of.get((owner, name), ())]

    def _under(self, branch: str) -> list[int]:
        """The hops of a branch, less those of its steps that are still under way."""
        return [
            hop.number
            for hop in self.hops
            if hop.branch == branch
            or any(within(hop.branch, e) and within(e, branch) for e in self.ended)
        ]

    def _add(self, kind: Kind, branch: str, step: str | None, before: list[int]) -> Hop:
        """An arrow is left out where others already lead from its start to its end."""
        implied = set[int]().union(*(self._upstream[number] for number in before))
        hop = Hop(len(self.hops) + 1, kind, [], sorted(set(before) - implied), branch, step)
        self._upstream[hop.number] = implied | set(before)
        self.hops.append(hop)
        return hop


def _goes_on(hop: Hop, event: Event) -> bool:
    if event.type == "commanded":
        return hop.kind == "person"
    # Another look at an agent that is still down.
    return (hop.kind, event.type) == ("router", "routed") and hop.opening.summary == event.summary


def _lingers(hop: Hop) -> bool:
    """Whether its last event left it waiting for something."""
    if hop.kind == "person":
        return not hop.last("commanded")
    if hop.kind == "router":
        return hop.data.get("outcome") in ("delay", "judge")
    return hop.kind == "agent" and bool(hop.last("delayed") or not hop.last("reported", "overdue"))


def _id_of(step: str) -> str:
    """A step that is run for each item of a list has the item's number after a dot."""
    return step.partition(".")[0]
