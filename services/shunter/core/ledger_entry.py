"""This module defines what the ledger holds for one request, in the form that decisions see.

The SQL that loads and stores these objects is in `ledger/rows.py`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from shunter.contracts import limits
from shunter.contracts.approval import Approval
from shunter.contracts.base import Model
from shunter.contracts.codec import dumps, parse, validate
from shunter.contracts.command import Command
from shunter.contracts.file import File
from shunter.contracts.packet import MAIN, Outage, Packet, step_of, within
from shunter.contracts.remote import RemoteTask
from shunter.contracts.result import Effect, Result
from shunter.contracts.verdict import End, Verdict
from shunter.core.later_turns import LaterTurns
from shunter.core.transitions import NEVER_DUE, WITH_A_WAIT, BranchState

Key = tuple[str, str]
"""A request's tenant and id."""
_NONE: Mapping[str, Any] = MappingProxyType({})

RequestState = Literal[
    "open",
    "closing",  # Its ending is decided, but a side effect is still under way or to be undone.
    "ended",
    "forestalled",  # It was cancelled before it arrived.
    "forgotten",  # Retention or an erasure has removed it: see `TOMBSTONE`.
]
ClaimState = Literal[
    "started",  # The tool may be running.
    "done",
    "void",  # The call is known to have done nothing.
    "unknown",  # Only a person can find out whether it took place.
    "repeatable",  # It was not found, and the provider would ignore a second call.
    "undone",  # It was done, and has been taken back.
]
BY_THE_RUNTIME = "undo"
"""The ground of an undo that the runtime makes."""


class Undoing(Model):
    """This says how far the runtime has come with undoing one effect. See `keeper/undoing.py`."""

    since: datetime | None = None
    """When the effect's branch began to undo its effects."""
    tries: int = 0
    agent: str | None = None
    """The agent whose workers were last asked."""
    error: str = ""
    refused: bool = False
    """Whether the last try failed in a way that another would not cure."""
    review_expired: bool = False
    told: bool = False
    """Whether a review has shown the effect to a person."""
    left: bool = False
    """Whether the effect is to stay, because that review has ended."""

    @property
    def is_due(self) -> bool:
        """Return whether a worker has been asked for the undo, and may still make it."""
        return self.tries > 0 and not (self.refused or self.told or self.left)


class Claim(Model):
    """A claim records one side effect. It is stored before the call, and updated after it."""

    key: str
    tool: str
    agent: str
    branch: str = MAIN
    arguments: dict[str, Any]
    state: ClaimState = "started"
    holder: str
    """The id of the call that last took the claim."""
    doubted: bool = False
    """Whether an earlier call under this key may still take effect."""
    once: str | None = None
    """For a `once_per` tool, a key that no other request may claim unless this claim is void."""
    result: Any = None
    content: tuple[Any, ...] = ()
    """The texts that an MCP tool sent beside its structured result."""
    omitted: bool = False
    approved_by: str | None = None
    approvals: tuple[Approval, ...] = Field(default=(), exclude_if=lambda value: not value)
    ground: str | None = None
    """Why it was allowed, such as `plain_order`, `yes` or `approval`."""
    made_by: str | None = None
    remote: RemoteTask | None = None
    """Set if the claim stands for a remote agent's task. See `worker/remote_tasks.py`."""
    undoes: str | None = None
    """For an undo, the key of the effect that it takes back."""
    undoing: Undoing | None = None
    order: int = 0
    """For an effect that has an undo, a number that is higher for a later call."""
    inherited: bool = False
    """Whether `made_by` is an earlier turn that this request has taken over."""
    adopted_by: str | None = None
    """For an effect that has an undo, the first other request to adopt it through `once_per`."""
    shared: bool = False
    """For an effect that has an undo, whether another branch has been given its result."""
    remains: Literal["result", "nothing"] | None = Field(default=None, exclude_if=lambda v: not v)
    """What is left of it, if its request is gone. With `result`, its arguments are only hashes."""

    @property
    def is_settled(self) -> bool:
        """Return whether the outcome is known, so that its request may leave the ledger."""
        return self.state in ("done", "void", "undone")

    @property
    def is_being_undone(self) -> bool:
        return bool(self.undoing and self.undoing.since and not self.undoing.left)

    @property
    def followed(self) -> bool:
        """Return whether this is a remote task that is still open, and that nobody has ruled on."""
        task = self.remote
        return bool(task and task.open and (self.state == "repeatable" or not task.side_effect))

    @property
    def event_data(self) -> dict[str, Any]:
        """Return what a `looked_up` event says about the claim."""
        return {"tool": self.tool, "key": self.key, "state": self.state}

    def voided(self) -> Self:
        return self.but(state="void", once=None, doubted=False)

    def summary(self) -> Effect:
        def if_small(value: Any) -> Any:
            return value if len(dumps(value)) <= limits.SUMMARY_BYTES else None

        edits_fit = not self.approvals or if_small([[a.before, a.after] for a in self.approvals])
        return Effect(
            tool=self.tool,
            key=self.key,
            status=self.state if self.state in ("done", "undone") else "unknown",
            arguments=if_small(self.arguments),
            result=if_small(self.result),
            approved_by=self.approved_by,
            approvals=[a if edits_fit else a.but(before={}, after={}) for a in self.approvals],
            made_by=self.made_by,
            step=step_of(self.branch),
            repeatable=self.state == "repeatable",
        )


@dataclass(slots=True)
class Branch:
    """A branch is one line of work in a request: the main one, or a step of a plan."""

    state: BranchState
    held: Packet | Verdict | bytes
    """The record. Loaded bytes are parsed only when needed, and are written back unchanged, so
    fields that a later version of Shunter added are kept.
    """
    since: datetime
    """When it entered this state. A request that resumes gets the time since then back."""
    due: datetime | None
    """When the keeper's sweep next looks at it. For a running branch, this is the lease's end."""
    _parsed: Packet | Verdict | None = field(default=None, init=False, compare=False)

    @property
    def record(self) -> Packet | Verdict:
        """Return the packet, or the verdict around it if the last advance made one."""
        if not isinstance(self.held, bytes):
            return self.held
        if self._parsed is None:
            data = parse(self.held)
            self._parsed = validate(Verdict, data) if "packet" in data else validate(Packet, data)
        return self._parsed

    def expect(self, packet: Packet, encoded: bytes) -> None:
        """Use this packet as the parsed record if the stored bytes match, which saves a parse."""
        if isinstance(self.held, bytes) and self.held == encoded:
            self._parsed = packet

    @property
    def outage(self) -> Outage | None:
        """Return the outage that the branch is waiting out, if it is."""
        wait = self.packet.wait if self.state == "pending" else None
        return self.packet.goal.outage if wait and wait.kind == "outage" else None

    @property
    def packet(self) -> Packet:
        if type(self.held) is Packet:  # A request asks this dozens of times.
            return self.held
        record = self.record
        return record if isinstance(record, Packet) else record.packet

    @property
    def is_taken_over(self) -> bool:
        """Whether a later request has its work, and the keeper has yet to end it."""
        ending = self.record.next if isinstance(self.record, Verdict) else None
        return isinstance(ending, End) and ending.reason == "superseded" and self.state != "done"

    @property
    def is_held(self) -> bool:
        """Whether it is a task that waits for a slot or a rate. See `held_tasks.py`."""
        if self.state != "sleeping" or not isinstance(packet := self.record, Packet):
            return False
        return packet.step.place is not None


class PayloadNotLoaded(Exception):
    """A decision needs stored payloads. The ledger loads them, and runs the decision again."""

    def __init__(self, keys: list[str]) -> None:
        self.keys = keys


class Entry(NamedTuple):
    """An entry is the whole state of a request, seen from one of its branches.

    `branch`, `packet` and `effects` refer to the branch in view. The ledger loads an entry with the
    main branch in view, and `on` turns to another.
    """

    fingerprint: str
    branch: Branch
    state: RequestState = "open"
    result: Result | None = None
    """The latest result that was published."""
    claims: tuple[Claim, ...] = ()
    name: str = MAIN
    """The name of `branch`, the one in view."""
    others: Mapping[str, Branch] = _NONE
    """The main branch and all unfinished branches, except the one in view."""
    forks: int = 0
    """How many branches its plans have opened."""
    payloads: Mapping[str, bytes] = _NONE
    """The payloads that have been loaded, and those that are to be stored."""
    revision: int = 0
    """It rises with each copy that goes into the journal. Only the ledger sets it."""
    later: LaterTurns | None = None
    """What later messages of its session have done to it, for as long as it is open."""

    def but(self, **changes: Any) -> Self:
        return self._replace(**changes)

    @property
    def branches(self) -> dict[str, Branch]:
        return {**self.others, self.name: self.branch}

    def on(self, name: str) -> Self:
        """Return the same entry with another of its `branches` in view."""
        if name == self.name:
            return self
        others = self.branches
        return self.but(branch=others.pop(name), name=name, others=others)

    @property
    def waiting(self) -> dict[str, Branch]:
        """Return the branches that have an open wait, for a person or not, the oldest first."""
        found = [(b.since, name, b) for name, b in self.branches.items() if b.state in WITH_A_WAIT]
        return {name: branch for _, name, branch in sorted(found)}

    @property
    def at_rest(self) -> Self:
        """Return the entry seen from its waiting branch, if all others wait for that one.

        That holds too for a step whose question has been answered by a request that takes over.
        """
        leaves = {name: b for name, b in self.branches.items() if b.state not in NEVER_DUE}
        is_at_rest = self.waiting or any(leaf.is_taken_over for leaf in leaves.values())
        return self.on(*leaves) if len(leaves) == 1 and is_at_rest else self

    @property
    def attachments(self) -> list[File]:
        """Return all that the caller has attached, including replies to the steps of a plan."""
        found: list[File] = []
        for branch in self.branches.values():
            found += [file for file in branch.packet.attachments if file not in found]
        return found

    def command_for(self, wait_id: str | None) -> Command | None:
        """Return the command that ended a wait, on whichever branch that was."""
        known = (command for b in self.branches.values() for command in b.packet.commands)
        return next((command for command in known if command.wait_id == wait_id), None)

    def fetch(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return the values of these payloads. Raise `PayloadNotLoaded` if any is not loaded."""
        wanted = list(keys)
        if missing := [key for key in wanted if key not in self.payloads]:
            raise PayloadNotLoaded(missing)
        return {key: parse(self.payloads[key]).get("value") for key in wanted}

    @property
    def packet(self) -> Packet:
        return self.branch.packet

    @property
    def effects(self) -> list[Effect]:
        """Return the effects. An undo that the runtime has made shows only as `undone`."""
        claims = self.claims_in("started", "done", "unknown", "repeatable", "undone")
        return [c.summary() for c in claims if (c.ground, c.state) != (BY_THE_RUNTIME, "done")]

    def claims_in(self, *states: ClaimState) -> list[Claim]:
        """Return the claims in these states, of the branch in view and of the steps under it."""
        if not self.claims:
            return []
        return [c for c in self.claims if c.state in states and within(c.branch, self.name)]

    def with_claim(self, claim: Claim) -> Self:
        """Return the entry with this claim. An undo that is done makes its effect `undone`."""
        claims = {known.key: known for known in self.claims} | {claim.key: claim}
        entry = self.but(claims=tuple(claims.values()))
        return entry.with_undone(claim.undoes) if claim.undoes and claim.state == "done" else entry

    def with_undone(self, key: str) -> Self:
        """Mark an effect as undone, with any copy that this request has adopted from itself."""
        calls = {(c.tool, c.holder) for c in self.claims if c.key == key}
        claims = (
            c.but(state="undone", once=None)
            if c.key == key or (c.made_by and c.state == "done" and (c.tool, c.holder) in calls)
            else c
            for c in self.claims
        )
        return self.but(claims=tuple(claims))

    def with_consent(self) -> Self:
        """Note a yes or an approval for the branch in view, which overrules any unclear message."""
        return self.but(later=self.later.with_consent(self.name)) if self.later else self

    def with_branch(self, **changes: Any) -> Self:
        """Return the entry with the branch's state or due time changed, but not its version."""
        return self.but(branch=replace(self.branch, **changes))


TOMBSTONE = Entry("", Branch("done", b"", datetime.fromtimestamp(0, UTC), None), "forgotten")
"""The entry that a decision sees for a request that has been removed. It has no packet."""
ERASED = "erased"
"""The fingerprint of the tombstone that an erasure leaves."""
