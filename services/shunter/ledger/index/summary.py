"""This module builds a request's summary from its events, which may come in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

from shunter.contracts.base import clip
from shunter.contracts.event import Event
from shunter.contracts.packet import MAIN
from shunter.contracts.result import Ending, Waiting, precedence
from shunter.observability import rates

IN_PROGRESS = "in_progress"
ENDINGS: tuple[str, ...] = get_args(Ending)
PENDING = "pending"
WAITS: tuple[str, ...] = tuple(status for status in get_args(Waiting) if status != PENDING)
"""These are the statuses in which a request waits for a person."""

_STRANDED = ("no_healthy_agent", "agents_unavailable", "agents_exhausted")
_OUT_OF_SERVICE = ("circuit_open", "tool_down", "no_worker", "drained")
_TEXT_CHARACTERS = 160
_JOINED = 2**62  # A joined branch gets this version, which none of its events can exceed.


@dataclass(slots=True)
class Summary:
    tenant: str
    request_id: str
    trace_id: str
    earliest: float
    latest: float
    """This and `earliest` are the times of its events, in seconds since the epoch."""
    session_id: str | None = None
    text: str = ""
    """The beginning of the request's text, masked."""
    status: str = IN_PROGRESS
    """The status of its latest result, or `in_progress`."""
    reason: str | None = None
    intent: str | None = None
    agents: list[str] = field(default_factory=list)
    """The agents that it was routed to, each named once."""
    failed_agents: list[str] = field(default_factory=list)
    """The agents that failed in it, or that were out of service when it had no other."""
    degraded: bool = False
    branches: dict[str, Sequence[Any]] = field(default_factory=dict)
    """Each branch's highest version, with the status and reason if it waits. Empty once ended."""

    @classmethod
    def begun_by(cls, event: Event) -> "Summary":
        at = event.at.timestamp()
        return cls(event.tenant, event.request_id, event.trace_id, at, at)

    @property
    def began(self) -> datetime:
        return datetime.fromtimestamp(self.earliest, UTC)

    @property
    def changed(self) -> datetime:
        return datetime.fromtimestamp(self.latest, UTC)

    @property
    def final(self) -> bool:
        return self.status in ENDINGS

    def note(self, event: Event) -> None:
        kind, branch, data, at = event.type, event.branch, event.data, event.at.timestamp()
        if kind == "shadowed":  # It is no part of the request's own time or state.
            return
        self.earliest, self.latest = min(self.earliest, at), max(self.latest, at)
        if kind == "received":
            # PostgreSQL's text cannot hold a NUL.
            self.text = clip(str(data.get("text", "")), _TEXT_CHARACTERS).replace("\0", " ")
            self.session_id = data.get("session_id")
        elif kind == "routed" and "agent" in data and data["agent"] not in self.agents:
            self.agents.append(data["agent"])
        if failed := _failed_in(event):
            self.failed_agents = sorted({*self.failed_agents, *failed})
        if self.final:
            return
        if branch == MAIN and kind in ("routed", "settled"):
            self.intent = data.get("intent", self.intent)
        if branch == MAIN and kind == "settled":
            self.status, self.reason, self.branches = data["status"], data["reason"], {}
            self.degraded = bool(data.get("degraded"))
            return
        version = self.branches.get(branch, (-1,))[0]
        if kind == "waited" and event.version >= version:
            self.branches[branch] = (event.version, data["status"], data["reason"])
        elif event.version > version:
            self.branches[branch] = (event.version, None, None)
        if kind == "joined" and "child" in data:
            self.branches[data["child"]] = (_JOINED, None, None)
        if kind == "waited" or self.status != IN_PROGRESS:
            self._show_first_wait()

    def _show_first_wait(self) -> None:
        over = tuple(f"{name}/" for name, state in self.branches.items() if state[0] == _JOINED)
        waits = [
            (status, reason)
            for name, (_, status, reason) in sorted(self.branches.items())
            if status and not name.startswith(over)
        ]
        waits.sort(key=lambda wait: precedence(wait[0]))
        self.status, self.reason = (*waits, (IN_PROGRESS, None))[0]


def _failed_in(event: Event) -> list[str]:
    """Return the agents that an event shows to have let its request down."""
    data = event.data
    if event.type == "routed" and data.get("reason") in _STRANDED:
        candidates = data.get("candidates", ())
        return [each["agent"] for each in candidates if each.get("excluded") in _OUT_OF_SERVICE]
    if event.type == "validated" and data.get("outcome") != "accepted":
        has_failed = "runs" in rates.amounts(event)  # A run that the rates excuse has not failed.
    else:
        has_failed = event.type == "overdue" and not data.get("excused")
    return [data["agent"]] if has_failed and "agent" in data else []
