"""The state of the workers, as heartbeats tell it: who is alive, how loaded, how successful.

Each process keeps a `Scoreboard` of what it has judged, and sends it with its heartbeat. Each
process merges everyone's heartbeats into a `Fleet`. Neither holds anything of one request.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from shunter.contracts.heartbeat import Heartbeat, Load, Tally
from shunter.contracts.policy import Policy

CircuitState = Literal["closed", "open", "probe"]

# An open circuit that nothing has touched for this many cooldowns is forgotten. Otherwise a tool
# that no probe happens to call would stay shut for ever.
_STALE_COOLDOWNS = 3
_BUCKETS = 10


def of_agent(agent: str, capabilities: list[str]) -> str:
    return f"agent:{agent}:{'+'.join(capabilities)}"


def of_tool(tool: str) -> str:
    return f"tool:{tool}"


class Mark(NamedTuple):
    """One judgement. `good` feeds the success rate and `up` the circuit; None feeds nothing."""

    subject: str
    good: bool | None = None
    up: bool | None = None
    seconds: float = 0
    handed_off: bool = False


class Scoreboard:
    """Marks over a sliding window, in buckets, so that its size does not grow with traffic."""

    def __init__(self) -> None:
        self._buckets: dict[str, deque[tuple[datetime, defaultdict[str, float]]]] = {}
        self._last_up: dict[str, datetime] = {}
        self._down: dict[str, list[datetime]] = {}

    def add(self, mark: Mark, policy: Policy, now: datetime) -> None:
        buckets = self._buckets.setdefault(mark.subject, deque(maxlen=_BUCKETS + 1))
        if not buckets or (now - buckets[-1][0]).total_seconds() > policy.window / _BUCKETS:
            buckets.append((now, defaultdict(float)))
        counts = buckets[-1][1]
        if mark.good is not None:
            counts["good" if mark.good else "bad"] += 1
            counts["seconds"] += mark.seconds if mark.good else 0
            counts["handoffs"] += mark.handed_off
        if mark.up:
            self._last_up[mark.subject] = now
            self._down.pop(mark.subject, None)
        elif mark.up is not None:
            earlier = self._down.get(mark.subject, [])
            self._down[mark.subject] = [*earlier, now][-policy.circuit.failures :]

    def tallies(self, policy: Policy, now: datetime) -> dict[str, Tally]:
        start = now - timedelta(seconds=policy.window)
        tallies = {}
        for subject, buckets in self._buckets.items():
            if recent := [counts for at, counts in buckets if at >= start]:
                tallies[subject] = Tally(
                    good=int(sum(counts["good"] for counts in recent)),
                    bad=int(sum(counts["bad"] for counts in recent)),
                    handoffs=int(sum(counts["handoffs"] for counts in recent)),
                    seconds=round(sum(counts["seconds"] for counts in recent), 3),
                    last_up=self._last_up.get(subject),
                    down=self._down.get(subject, []),
                )
        return tallies


class Fleet:
    """Everyone's latest heartbeat, and what this router has sent since.

    Decisions read it on SQLite's thread while heartbeats arrive on the event loop, so the
    table of heartbeats is replaced and never changed in place.
    """

    def __init__(self, beats: Iterable[Heartbeat] = ()) -> None:
        self.beats = {beat.process: beat for beat in beats}
        self.drained: frozenset[str] = frozenset()
        """The agents that an operator has drained, as the ledger last said."""
        self._sent: Counter[str] = Counter()
        self._probed: dict[str, datetime] = {}

    def hear(self, beat: Heartbeat, policy: Policy, now: datetime) -> None:
        start = now - timedelta(seconds=max(policy.window, policy.lease))
        known = self.beats.get(beat.process)
        if known is None or known.at <= beat.at:
            beats = self.beats | {beat.process: beat}
            self.beats = {process: b for process, b in beats.items() if b.at >= start}
            for agent in beat.agents:
                self._sent.pop(agent, None)

    def alive(self, policy: Policy, now: datetime) -> list[Heartbeat]:
        start = now - timedelta(seconds=policy.lease)
        return [beat for beat in self.beats.values() if beat.at >= start]

    def workers(self, agent: str, policy: Policy, now: datetime) -> list[Load]:
        """Those that take its tasks. A drained agent has none, whatever they last said."""
        if agent in self.drained:
            return []
        return [beat.agents[agent] for beat in self.alive(policy, now) if agent in beat.agents]

    def running(self, agent: str, policy: Policy, now: datetime) -> int:
        """Its tasks under way, also in workers that are only finishing them."""
        return sum(
            beat.finishing.get(agent, 0) + (agent in beat.agents and beat.agents[agent].running)
            for beat in self.alive(policy, now)
        )

    def load(self, agent: str, concurrency: int, policy: Policy, now: datetime) -> float:
        """Tasks for each slot. Counting what was just sent keeps a burst from herding."""
        workers = self.workers(agent, policy, now)
        tasks = self._sent[agent] + sum(w.running for w in workers)
        return tasks / (sum(w.capacity for w in workers) or concurrency)

    def tally(self, subject: str) -> Tally:
        parts = [beat.tallies[subject] for beat in self.beats.values() if subject in beat.tallies]
        if len(parts) <= 1:
            return parts[0] if parts else _NO_RECORD
        last_up = max((part.last_up for part in parts if part.last_up), default=None)
        return Tally(
            good=sum(part.good for part in parts),
            bad=sum(part.bad for part in parts),
            handoffs=sum(part.handoffs for part in parts),
            seconds=sum(part.seconds for part in parts),
            last_up=last_up,
            down=sorted(at for part in parts for at in part.down if not last_up or at >= last_up),
        )

    def circuit(self, subject: str, policy: Policy, now: datetime) -> CircuitState:
        down = self.tally(subject).down
        if len(down) < policy.circuit.failures:
            return "closed"
        cooldown = timedelta(seconds=policy.circuit.cooldown)
        if now - down[-1] > _STALE_COOLDOWNS * cooldown:
            return "closed"
        quiet_since = max(down[-1], self._probed.get(subject, down[-1]))
        return "probe" if now - quiet_since >= cooldown else "open"

    def sent(self, agent: str, probes: Iterable[str], now: datetime) -> None:
        """Note a dispatch, and the circuits that it probes: one task a cooldown gets through."""
        self._sent[agent] += 1
        self._probed.update(dict.fromkeys(probes, now))


_NO_RECORD = Tally()
