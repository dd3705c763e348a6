"""What the ledger holds for one request, as decisions see it. There is no SQL here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from shunter.contracts import limits
from shunter.contracts.base import Model
from shunter.contracts.codec import dumps, parse, validate
from shunter.contracts.command import Command
from shunter.contracts.packet import MAIN, Packet, step_of, within
from shunter.contracts.remote import RemoteTask
from shunter.contracts.result import Effect, Result
from shunter.contracts.verdict import Verdict

Key = tuple[str, str]
"""A request's tenant and id."""
_NONE: Mapping[str, Any] = MappingProxyType({})

RequestState = Literal[
    "open",
    "closing",  # its ending is decided, and waits for a side effect that is under way
    "ended",
    "forestalled",  # cancelled before it arrived
    "forgotten",  # removed by retention: see `TOMBSTONE`
]
BranchState = Literal[
    "queued",  # its task is on an agent's topic
    "running",  # a worker holds its lease
    "reported",  # its report is on the way through the validator and the fallback
    "moving",  # a verdict that the ledger holds is on its way
    "sleeping",  # such a verdict, or a task handed back, is to be sent at the due time
    "settling",  # taken from a worker, which may still be in the middle of a side effect
    "looking",  # a worker has been asked to look that side effect up
    "waiting",  # for a person
    "joining",  # for the steps of its plan, each a branch with a due time of its own
    "done",
]
ClaimState = Literal[
    "started",  # the tool may be running
    "done",
    "void",  # the tool said that it did nothing
    "unknown",  # only a person can say
    "repeatable",  # not found, and the provider would ignore a second call
]


class Claim(Model):
    """The right to make one side effect, recorded before the call, and how the call ended."""

    key: str
    tool: str
    agent: str
    branch: str = MAIN
    arguments: dict[str, Any]
    state: ClaimState = "started"
    holder: str
    """The call that last took the claim."""
    doubted: bool = False
    """An earlier call under this key may still take effect."""
    once: str | None = None
    """For a `once_per` tool, what no other request may claim unless this one is void."""
    result: Any = None
    omitted: bool = False
    approved_by: str | None = None
    made_by: str | None = None
    remote: RemoteTask | None = None
    """For a remote agent's task: see `worker/delegating.py`."""

    @property
    def followed(self) -> bool:
        """Whether it is a remote task that is still open, and that nobody has ruled on."""
        task = self.remote
        return bool(task and task.open and (self.state == "repeatable" or not task.side_effect))

    def voided(self) -> Self:
        return self.but(state="void", once=None, doubted=False)

    def summary(self) -> Effect:
        def if_small(value: Any) -> Any:
            return value if len(dumps(value)) <= limits.SUMMARY_BYTES else None

        return Effect(
            tool=self.tool,
            key=self.key,
            status="done" if self.state == "done" else "unknown",
            arguments=if_small(self.arguments),
            result=if_small(self.result),
            approved_by=self.approved_by,
            made_by=self.made_by,
            step=step_of(self.branch),
            repeatable=self.state == "repeatable",
        )


@dataclass(slots=True)
class Branch:
    state: BranchState
    held: Packet | Verdict | bytes
    """Bytes are parsed only when needed, and stored again as they are: a later version's too."""
    since: datetime
    due: datetime | None
    """When the keeper's sweep looks at it. For a running step, the end of the lease."""
    _parsed: Packet | Verdict | None = field(default=None, init=False, compare=False)

    @property
    def record(self) -> Packet | Verdict:
        """The packet, with the verdict that is to move it if the last advance made one."""
        if not isinstance(self.held, bytes):
            return self.held
        if self._parsed is None:
            data = parse(self.held)
            self._parsed = validate(Verdict, data) if "packet" in data else validate(Packet, data)
        return self._parsed

    def expect(self, packet: Packet, encoded: bytes) -> None:
        """If it holds this very packet, save parsing it."""
        if isinstance(self.held, bytes) and self.held == encoded:
            self._parsed = packet

    @property
    def packet(self) -> Packet:
        record = self.record
        return record if isinstance(record, Packet) else record.packet


class Unfetched(Exception):
    """A decision needs payloads. The ledger fetches them, and has it made again."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys


class Entry(NamedTuple):
    """A request, seen from one of its branches. It is loaded as seen from the main one."""

    fingerprint: str
    branch: Branch
    state: RequestState = "open"
    result: Result | None = None
    """The latest one."""
    claims: tuple[Claim, ...] = ()
    name: str = MAIN
    """Of `branch`."""
    others: Mapping[str, Branch] = _NONE
    """The main branch and the open ones, but for `branch`."""
    forks: int = 0
    """How many branches it has opened."""
    payloads: Mapping[str, bytes] = _NONE
    """Those that have been fetched, or are to be stored."""

    def but(self, **changes: Any) -> Self:
        return self._replace(**changes)

    @property
    def branches(self) -> dict[str, Branch]:
        return {**self.others, self.name: self.branch}

    def on(self, name: str) -> Self:
        """The same request, seen from another of its `branches`."""
        if name == self.name:
            return self
        others = self.branches
        return self.but(branch=others.pop(name), name=name, others=others)

    @property
    def waiting(self) -> dict[str, Branch]:
        """The branches that wait for a person, the oldest first."""
        found = [(b.since, name, b) for name, b in self.branches.items() if b.state == "waiting"]
        return {name: branch for _, name, branch in sorted(found)}

    @property
    def at_rest(self) -> Self:
        """Seen from the branch that waits for a person, if all else waits for that one."""
        leaves = [name for name, b in self.branches.items() if b.state not in ("joining", "done")]
        return self.on(leaves[0]) if len(leaves) == 1 and self.waiting else self

    def command_for(self, wait_id: str | None) -> Command | None:
        """The command that settled a wait, on whichever branch."""
        known = (command for b in self.branches.values() for command in b.packet.commands)
        return next((command for command in known if command.wait_id == wait_id), None)

    def fetch(self, keys: Iterable[str]) -> dict[str, Any]:
        wanted = list(keys)
        if missing := [key for key in wanted if key not in self.payloads]:
            raise Unfetched(missing)
        return {key: parse(self.payloads[key]).get("value") for key in wanted}

    @property
    def packet(self) -> Packet:
        return self.branch.packet

    @property
    def effects(self) -> list[Effect]:
        return [c.summary() for c in self.claims_in("started", "done", "unknown", "repeatable")]

    def claims_in(self, *states: ClaimState) -> list[Claim]:
        """Those of this branch and of the steps under it."""
        if not self.claims:
            return []
        return [c for c in self.claims if c.state in states and within(c.branch, self.name)]

    def with_claim(self, claim: Claim) -> Self:
        claims = {known.key: known for known in self.claims} | {claim.key: claim}
        return self.but(claims=tuple(claims.values()))

    def with_branch(self, **changes: Any) -> Self:
        """Change when or how the sweep sees the branch. The packet and its version stay."""
        return self.but(branch=replace(self.branch, **changes))


TOMBSTONE = Entry("", Branch("done", b"", datetime.fromtimestamp(0, UTC), None), "forgotten")
"""What a decision sees of a request that retention has removed. It has no packet."""
