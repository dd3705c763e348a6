"""This module tracks which workers are alive, how loaded they are and how often they succeed.

Each process keeps a `Scoreboard` of the outcomes that it has seen, and sends its totals with its
heartbeat. Each process merges all heartbeats into a `Fleet`. Neither holds anything about a single
request.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from shunter.contracts.heartbeat import Heartbeat, Load, Tally
from shunter.contracts.policy import Policy

CircuitState = Literal["closed", "open", "probe"]

# An open circuit that nothing has touched for this many cooldowns is forgotten. Otherwise a tool
# that no probe happens to call would stay blocked for ever.
_STALE_COOLDOWNS = 3
_BUCKETS = 10
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def of_agent(agent: str, capabilities: list[str]) -> str:
    """Return the subject under which an agent's outcomes for these capabilities are counted."""
    return f"agent:{agent}:{'+'.join(capabilities)}"


def of_tool(tool: str) -> str:
    return f"tool:{tool}"


class CallOutcome(NamedTuple):
    """This is the outcome of one agent run or tool call.

    `good` counts towards the success rate, and `up` towards the circuit. None counts towards
    neither.
    """

    subject: str
    good: bool | None = None
    up: bool | None = None
    seconds: float = 0
    handed_off: bool = False


class Dispatch(NamedTuple):
    """A dispatch names the agent that was given a task, and the open circuits that it probes."""

    agent: str
    probes: Collection[str]


class Scoreboard:
    """A scoreboard counts outcomes over a sliding window, in buckets that keep its size fixed."""

    def __init__(self) -> None:
        self._buckets: dict[str, deque[tuple[datetime, defaultdict[str, float]]]] = {}
        self._last_up: dict[str, datetime] = {}
        self._down: dict[str, list[datetime]] = {}

    def add(self, outcome: CallOutcome, policy: Policy, now: datetime) -> None:
        buckets = self._buckets.setdefault(outcome.subject, deque(maxlen=_BUCKETS + 1))
        if not buckets or (now - buckets[-1][0]).total_seconds() > policy.window / _BUCKETS:
            buckets.append((now, defaultdict(float)))
        counts = buckets[-1][1]
        if outcome.good is not None:
            counts["good" if outcome.good else "bad"] += 1
            counts["seconds"] += outcome.seconds if outcome.good else 0
            counts["handoffs"] += outcome.handed_off
        if outcome.up:
            self._last_up[outcome.subject] = now
            self._down.pop(outcome.subject, None)
        elif outcome.up is not None:
            earlier = self._down.get(outcome.subject, [])
            self._down[outcome.subject] = [*earlier, now][-policy.circuit.failures :]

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
    """The fleet holds each process's latest heartbeat, and the tasks that were sent since.

    Decisions read it on SQLite's thread while heartbeats arrive on the event loop, so the table of
    heartbeats is replaced and never changed in place.
    """

    def __init__(self, beats: Iterable[Heartbeat] = ()) -> None:
        self.beats = {beat.process: beat for beat in beats}
        self.drained: frozenset[str] = frozenset()
        """The agents that an operator has drained, as the ledger last said."""
        self.upgrading = False
        """Whether the last release's processes may be among them. See `last_release.py`."""
        self.dispatched = 0
        """How many tasks this process has ever dispatched."""
        self._sent: Counter[str] = Counter()
        self._changed: dict[str, datetime] = {}
        self._listening_since: datetime | None = None
        self._drained_when_heard = self.drained
        self._probed: dict[str, datetime] = {}

    def hear(self, beat: Heartbeat, policy: Policy, now: datetime) -> None:
        """Take in a heartbeat unless a newer one is known, and drop those that are too old."""
        start = now - timedelta(seconds=max(policy.window, policy.lease))
        known = self.beats.get(beat.process)
        if known is None or known.at <= beat.at:
            beats = self.beats | {beat.process: beat}
            self.beats = {process: b for process, b in beats.items() if b.at >= start}
            for agent in beat.agents:
                self._sent.pop(agent, None)
            self._listening_since = self._listening_since or now
            came_or_went = beat.agents.keys() ^ (known.agents.keys() if known else set())
            self._note_change(came_or_went | (self.drained ^ self._drained_when_heard), now)
            self._drained_when_heard = self.drained
            expired = now - timedelta(seconds=policy.lease)
            for silent in (b for b in beats.values() if b.at < expired):
                self._note_change(silent.agents, silent.at)

    def _note_change(self, agents: Iterable[str], at: datetime) -> None:
        for agent in agents:
            self._changed[agent] = max(at, self._changed.get(agent, at))

    def unchanged_since(self, agent: str, now: datetime) -> datetime:
        """Return when one of the agent's workers last came or went, or a drain began or ended.

        For an agent with no worker, that is when its absence began. A process vouches for no time
        before it began to listen.
        """
        if agent in self.drained ^ self._drained_when_heard:
            return now
        start = self._listening_since or _LONG_AGO
        return min(now, max(start, self._changed.get(agent, start)))

    def follow_clock(self, step: float, now: datetime) -> None:
        """Keep the heartbeats as fresh as they were, now that the time has jumped by `step`."""
        forward = timedelta(seconds=max(0, step))
        self.beats = {p: b.but(at=min(b.at + forward, now)) for p, b in self.beats.items()}

    def alive(self, policy: Policy, now: datetime) -> list[Heartbeat]:
        start = now - timedelta(seconds=policy.lease)
        return [beat for beat in self.beats.values() if beat.at >= start]

    def workers(self, agent: str, policy: Policy, now: datetime) -> list[Load]:
        """Return the load of each live worker for an agent. A drained agent has no workers."""
        if agent in self.drained:
            return []
        return [beat.agents[agent] for beat in self.alive(policy, now) if agent in beat.agents]

    def is_full(self, agent: str, policy: Policy, now: datetime) -> bool:
        """Return whether the agent has workers, and each has more held tasks than free slots."""
        workers = self.workers(agent, policy, now)
        return bool(workers) and all(worker.full for worker in workers)

    def running(self, agent: str, policy: Policy, now: datetime) -> int:
        """Return how many of an agent's tasks are running, also in workers that are stopping."""
        return sum(
            beat.finishing.get(agent, 0) + (agent in beat.agents and beat.agents[agent].running)
            for beat in self.alive(policy, now)
        )

    def load(self, agent: str, concurrency: int, policy: Policy, now: datetime) -> float:
        """Return the agent's number of tasks for each slot.

        Tasks sent since its last heartbeat count too, or a burst would all go to the same agent.
        """
        workers = self.workers(agent, policy, now)
        tasks = self._sent[agent] + sum(w.running for w in workers)
        return tasks / (sum(w.capacity for w in workers) or concurrency)

    def tally(self, subject: str) -> Tally:
        """Return the outcomes of an agent or a tool, summed over all processes."""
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
        """Return the state of a circuit. `probe` means that it is open but one task may pass."""
        down = self.tally(subject).down
        if len(down) < policy.circuit.failures:
            return "closed"
        cooldown = timedelta(seconds=policy.circuit.cooldown)
        if now - down[-1] > _STALE_COOLDOWNS * cooldown:
            return "closed"
        quiet_since = max(down[-1], self._probed.get(subject, down[-1]))
        return "probe" if now - quiet_since >= cooldown else "open"

    def sent(self, agent: str, probes: Iterable[str], now: datetime) -> None:
        """Count a dispatch, and note the circuits that it probes: one probe passes per cooldown."""
        self.dispatched += 1
        self._sent[agent] += 1
        self._probed.update(dict.fromkeys(probes, now))

    def unsent(self, agent: str, probes: Iterable[str]) -> None:
        """Take back a dispatch whose transaction failed, so that another task may be the probe."""
        if self._sent[agent]:  # A heartbeat may have reset the count meanwhile.
            self._sent[agent] -= 1
        for subject in probes:
            self._probed.pop(subject, None)


_NO_RECORD = Tally()
