"""The topics, and which record goes to which. Names here are without the prefix."""

from dataclasses import dataclass, replace

from shunter.contracts.base import Record
from shunter.contracts.catalog import Catalog
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.heartbeat import Heartbeat
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.contracts.source import Source
from shunter.contracts.verdict import Lookup, Recover, Route, Verdict

DAY = 86400
SERVICES = ("router", "worker", "validator", "fallback", "keeper")
PROCESSES = (*SERVICES, "gateway")
_BRANCH = "request_id, and for a step of a plan its path"


@dataclass(frozen=True)
class Topic:
    name: str
    purpose: str
    records: tuple[type[Record], ...]
    writers: tuple[str, ...]
    readers: tuple[str, ...]
    key: str = "request_id"
    public: bool = False
    retention: int | None = 7 * DAY  # seconds; None keeps for ever
    compacted: bool = False
    partitions: int = 6

    @property
    def config(self) -> dict[str, str]:
        """In Kafka's terms."""
        policies = ["compact"] * self.compacted + ["delete"] * bool(self.retention)
        config = {
            "cleanup.policy": ",".join(policies),
            "retention.ms": str(self.retention * 1000 if self.retention else -1),
        }
        if self.compacted and self.retention:
            # Kafka never cleans the segment in use, and every process reads this topic whole.
            config["segment.ms"] = str(self.retention * 500)
        return config


# The keeper writes wherever an advance does, since it publishes what a dead process left unsent.
REQUESTS = Topic(
    "requests",
    "Requests from upstream systems, and from agents.",
    (Request,),
    writers=("upstream", "worker", "gateway"),
    readers=("router",),
    key="any",
    public=True,
)
ROUTING = Topic(
    "routing",
    "Packets that need an agent again: handoffs, retries, substitutes and resumes.",
    (Verdict,),
    writers=("validator", "fallback", "keeper"),
    readers=("router",),
    key=_BRANCH,
)
TASKS = Topic(
    "tasks.{agent}",
    "One agent's tasks.",
    (Packet, Lookup),
    writers=("router", "keeper"),
    readers=("worker",),
    key=_BRANCH,
)
REPORTS = Topic(
    "reports",
    "Packets whose last step holds an agent's report.",
    (Packet,),
    writers=("worker", "keeper"),
    readers=("validator",),
    key=_BRANCH,
)
FAILURES = Topic(
    "failures",
    "Packets whose last step failed.",
    (Verdict,),
    writers=("validator", "keeper"),
    readers=("fallback",),
    key=_BRANCH,
)
OUTCOMES = Topic(
    "outcomes",
    "Packets that are to wait or to end.",
    (Verdict,),
    writers=("router", "validator", "fallback", "keeper"),
    readers=("keeper",),
    key=_BRANCH,
)
COMMANDS = Topic(
    "commands",
    "Answers, approvals and other decisions by people.",
    (Command,),
    writers=("upstream", "gateway"),
    readers=("keeper",),
    public=True,
)
RESULTS = Topic(
    "results",
    "A result each time a request starts to wait for a person, and when it ends.",
    (Result,),
    writers=("keeper", "router"),
    readers=("upstream", "router", "keeper", "gateway"),
    public=True,
)
EVENTS = Topic(
    "events",
    "Every decision, with its reasons.",
    (Event,),
    writers=SERVICES,
    readers=("upstream", "keeper", "gateway"),
    public=True,
)
DEAD_LETTERS = Topic(
    "dead-letters",
    "Records that could not be served.",
    (DeadLetter,),
    writers=SERVICES,
    readers=("upstream", "gateway"),
    public=True,
    retention=14 * DAY,
)
CATALOG = Topic(
    "catalog",
    "The catalog in force.",
    (Catalog,),
    writers=("operator",),
    readers=(*PROCESSES, "operator"),
    key="the word `catalog`",
    retention=None,
    compacted=True,
    partitions=1,
)
WORKERS = Topic(
    "workers",
    "Each process's heartbeat: the agents that it runs, and how agents and tools have done.",
    (Heartbeat,),
    writers=PROCESSES,
    readers=(*PROCESSES, "operator"),
    key="process",
    retention=600,
    compacted=True,
    partitions=1,
)

FIXED = (
    *(REQUESTS, ROUTING, REPORTS, FAILURES, OUTCOMES),
    *(COMMANDS, RESULTS, EVENTS, DEAD_LETTERS, CATALOG, WORKERS),
)
_BY_REQUEST = {topic.records[0]: topic.name for topic in FIXED if topic.public}
_OPEN = {topic.name for topic in FIXED if topic.public} | {CATALOG.name}
_FOREIGN = "/"  # which Kafka allows in no name


def tasks(agent: str) -> str:
    return TASKS.name.format(agent=agent)


def foreign(name: str) -> str:
    """How a topic that is not Shunter's is named to a bus, which then adds no prefix."""
    return _FOREIGN + name


def is_foreign(topic: str) -> bool:
    return topic.startswith(_FOREIGN)


def in_full(prefix: str, topic: str) -> str:
    return topic.removeprefix(_FOREIGN) if is_foreign(topic) else prefix + topic


def is_sealed(topic: str) -> bool:
    """Whether only Shunter's own processes write it."""
    return topic not in _OPEN and not is_foreign(topic)


def source_group(name: str, source: Source) -> str:
    """With another topic it is a new source, which has its own start."""
    return f"router.sources.{name}.{source.topic}"


def needed_by(catalog: Catalog) -> list[Topic]:
    return [*FIXED, *(replace(TASKS, name=tasks(name)) for name in catalog.staffed)]


def address(record: Record) -> tuple[str, str | None]:
    """The topic that a record belongs on, and its key."""
    if public := _BY_REQUEST.get(type(record)):
        return public, getattr(record, "request_id", None)
    match record:
        case Packet():
            topic = REPORTS.name if record.step.report else tasks(record.step.agent)
            return topic, _by_branch(record)
        case Verdict(next=Recover()):
            return FAILURES.name, _by_branch(record.packet)
        case Verdict(next=Route(delay=0)):
            return ROUTING.name, _by_branch(record.packet)
        case Verdict():
            return OUTCOMES.name, _by_branch(record.packet)
        case Lookup():
            return tasks(record.agent), _by_branch(record)
        case Heartbeat():
            return WORKERS.name, record.process
        case Catalog():
            return CATALOG.name, "catalog"
    raise TypeError(f"no topic takes a {type(record).__name__}")


def _by_branch(record: Packet | Lookup) -> str:
    """So that a plan's steps spread over partitions, and with them over workers."""
    return record.request_id + record.branch.removeprefix(MAIN)
