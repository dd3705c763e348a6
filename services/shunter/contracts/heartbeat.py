"""What each process tells the others about itself, at least once a second."""

from datetime import datetime

from shunter.contracts.base import Model, Record, Role, tag


class Load(Model):
    running: int = 0
    capacity: int
    queueing: bool = False
    """Tasks are waiting their turn, and are being taken as slots come free."""


class Tally(Model):
    """How an agent's capability, or a tool, did within the policy's window."""

    good: int = 0
    bad: int = 0
    handoffs: int = 0
    seconds: float = 0
    """Summed over the good runs."""
    last_up: datetime | None = None
    down: list[datetime] = []
    """The latest runtime failures since `last_up`."""


class Heartbeat(Record):
    schema_: str = tag("heartbeat")
    process: str
    at: datetime
    roles: list[Role] = []
    ledger: str | None = None
    """Names the ledger that it uses."""
    encoder: tuple[str, str] | None = None
    """A router's encoder: its name, and a hash of its weights."""
    agents: dict[str, Load] = {}
    finishing: dict[str, int] = {}
    """Tasks still running, of agents that it takes no more tasks for."""
    tallies: dict[str, Tally] = {}
