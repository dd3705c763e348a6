"""This module defines the heartbeat, which each process publishes at least once a second."""

from datetime import datetime

from pydantic import AwareDatetime

from shunter.contracts.base import Model, Record, Role, tag


class Load(Model):
    """This says how busy one agent is in one process."""

    running: int = 0
    """How many of the agent's tasks are running."""
    capacity: int
    """How many of the agent's tasks can run at once."""
    queueing: bool = False
    """Whether tasks are waiting for a free slot, and are being taken as slots come free."""
    holding: bool = False
    """Whether tasks are held in the ledger, for a slot or a rate, and this process takes them."""
    full: bool = False
    """Whether it has no slot for the held tasks. If all workers say so, routers hold new tasks."""


class Tally(Model):
    """This counts how an agent's capability, or a tool, did within the policy's `window`."""

    good: int = 0
    """How many runs or calls succeeded."""
    bad: int = 0
    """How many runs or calls failed."""
    handoffs: int = 0
    """How many runs ended in a handoff."""
    seconds: float = 0
    """The total time of the runs that succeeded."""
    last_up: datetime | None = None
    """When the agent or tool was last seen to work."""
    down: list[datetime] = []
    """The times of the latest runtime failures since `last_up`."""


class ToolPause(Model):
    """This says that a tool's provider has asked its callers to wait."""

    until: AwareDatetime
    """When calls may go on."""
    answered: AwareDatetime | None = None
    """When the provider last answered a call."""


class Heartbeat(Record):
    """A heartbeat tells the other processes that this one is alive, and what it runs."""

    schema_: str = tag("heartbeat")
    process: str
    """The id of the process."""
    at: datetime
    """When the heartbeat was sent, by the ledger's clock."""
    revision: str = "0001"
    """The ledger's revision that the process's code is written for. Release 0.1.0 sends none."""
    clock_offset: float | None = None
    """If the host's clock is wrong, how many seconds it is ahead of the ledger's."""
    roles: list[Role] = []
    """The roles that the process runs."""
    ledger: str | None = None
    """An id of the ledger that the process uses."""
    keys: list[str] = []
    """The ids of the encryption keys that the process has."""
    encoder: tuple[str, str] | None = None
    """For a router, the name of its encoder and a hash of the encoder's weights."""
    agents: dict[str, Load] = {}
    """The agents that the process takes tasks for, each with its load."""
    finishing: dict[str, int] = {}
    """For each agent that the process takes no more tasks for, how many are still running."""
    pauses: dict[str, ToolPause] = {}
    """The tools whose providers have lately given a `retry_after`."""
    tallies: dict[str, Tally] = {}
    """The recent results of agents and tools, as this process saw them."""
