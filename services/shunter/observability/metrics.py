"""This module declares the name, labels and meaning of every Prometheus metric.

A label's value is one of Shunter's own codes or a name from the catalog. It is never anything that
a caller chose, so the number of series does not grow with traffic.
"""

from dataclasses import dataclass
from typing import Literal

_QUICK = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SLOW = (0.05, 0.25, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


def _counter(name: str, help: str, *labels: str) -> Metric:
    return Metric(f"shunter_{name}_total", "counter", help, labels)


def _gauge(name: str, help: str, *labels: str) -> Metric:
    return Metric(f"shunter_{name}", "gauge", help, labels)


def _histogram(name: str, buckets: tuple[float, ...], help: str, *labels: str) -> Metric:
    return Metric(f"shunter_{name}_seconds", "histogram", help, labels, buckets)


# Each process counts these from the events and dead letters that it publishes.
REQUESTS = _counter("requests", "Requests received.")
ROUTES = _counter("routes", "Routing decisions.", "intent", "layer")
CLASSIFIED = _counter("classified", "Routes by the classifier: sure or unsure.", "outcome")
RESULTS = _counter("results", "Results, waiting and final.", "status", "reason")
RUNS = _counter("runs", "Runs of agents: accepted, or the kind of failure.", "agent", "outcome")
TOOL_CALLS = _counter("tool_calls", "Tool calls: ok, or the kind of failure.", "tool", "outcome")
UNDONE = _counter("undone_effects", "Side effects that ended up undone.", "tool")
FALLBACKS = _counter("fallbacks", "What followed a failure.", "kind", "outcome")
TOKENS = _counter("tokens", "Tokens that agents reported.", "agent")
COST = _counter("cost", "Cost that agents reported.", "agent")
SHED = _counter("shed_tasks", "Tasks that were ended since too little time was left.", "agent")
DEAD_LETTERS = _counter("dead_letters", "Records that could not be served.", "service")
ROUTING_SECONDS = _histogram("routing", _QUICK, "From taking a request up to its first route.")
QUEUE_SECONDS = _histogram("queue", _SLOW, "How long a task waited for a worker.", "agent")
RUN_SECONDS = _histogram("run", _SLOW, "How long an agent ran.", "agent")
TOOL_SECONDS = _histogram("tool", _SLOW, "How long a tool call took.", "tool")
TOOL_WAIT_SECONDS = _histogram(
    "tool_wait", _SLOW, "How long a call waited for a tool's limit.", "tool", "limit"
)
RATE_PART = _counter("rate_part", "The numerator of a rate.", "rate")
RATE_WHOLE = _counter("rate_whole", "The denominator of a rate.", "rate")

# These describe the process that reports them.
EXPIRED = _counter(
    "expired_records", "Records that retention deleted before they were read.", "topic"
)
ROLE = _gauge("role", "1 for each role that the process has.", "role")
RATE_HEALTHY = _gauge("rate_healthy", "The min or max of a rate's healthy range.", "rate", "end")
REACHABLE = _gauge("reachable", "Whether the process has its bus, and its ledger.", "dependency")
LEDGER_BEHIND = _gauge("ledger_behind", "Whether the ledger has lost commits, and needs recovery.")
STALLED = _gauge("consumer_stalled", "Whether it has work here and makes no progress.", "topic")
TASK_STALLED = _gauge("background_task_stalled", "Whether it is stuck, or has ended.", "task")
CLOCK_OFFSET = _gauge("clock_offset_seconds", "How far its host's clock is ahead of the ledger's.")

# These describe the whole deployment. Every keeper reports them, so take the maximum and not the
# sum.
LAG = _gauge("consumer_lag", "Records that a topic's group has yet to serve.", "topic", "agent")
OFFSET = _gauge("consumer_offset", "The sum of that group's committed offsets.", "topic", "agent")
WORKERS = _gauge("agent_workers", "Workers that take an agent's tasks.", "agent")
RUNNING = _gauge("agent_running", "An agent's tasks under way.", "agent")
CAPACITY = _gauge("agent_capacity", "How many tasks its workers can run at once.", "agent")
QUEUEING = _gauge("agent_queueing", "Whether its workers are full, and at work.", "agent")
NEEDED = _gauge("agent_workers_needed", "Workers that would leave no task waiting.", "agent")
HELD = _gauge("held_tasks", "Tasks that wait for a slot or a rate.", "agent", "priority")
OLDEST_HELD = _gauge("oldest_held_seconds", "The longest wait among those.", "agent", "priority")
DRAINED = _gauge("agent_drained", "Whether it is drained.", "agent")
CIRCUIT_OPEN = _gauge("agent_circuit_open", "Whether it, or a tool of its, keeps failing.", "agent")
OUTAGE = _gauge("outage_requests", "Requests that are pending until an agent is back.", "agent")
WAITING = _gauge("waiting_requests", "Requests that wait for a person.")
OLDEST_WAITING = _gauge("oldest_waiting_seconds", "How long the oldest of those has waited.")
UNKNOWN_EFFECTS = _gauge("unknown_effects", "Side effects whose outcome a person must look up.")

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Metric))
