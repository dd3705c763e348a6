"""What the ledger holds for one request, as decisions see it. There is no SQL here."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Self

from shunter.contracts import limits
from shunter.contracts.base import Model
from shunter.contracts.codec import dumps
from shunter.contracts.packet import Packet
from shunter.contracts.remote import RemoteTask
from shunter.contracts.result import Effect, Result
from shunter.contracts.verdict import Verdict

Key = tuple[str, str]
"""A request's tenant and id."""

RequestState = Literal[
    "open",
    "closing",  # its ending is decided, and waits for a side effect that is under way
    "ended",
    "forestalled",  # cancelled before it arrived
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
            repeatable=self.state == "repeatable",
        )


@dataclass(frozen=True)
class Branch:
    state: BranchState
    record: Packet | Verdict
    """The packet, with the verdict that is to move it if the last advance made one."""
    since: datetime
    due: datetime | None
    """When the keeper's sweep looks at it. For a running step, the end of the lease."""

    @property
    def packet(self) -> Packet:
        return self.record.packet if isinstance(self.record, Verdict) else self.record


@dataclass(frozen=True)
class Entry:
    fingerprint: str
    branch: Branch
    state: RequestState = "open"
    result: Result | None = None
    """The latest one."""
    claims: tuple[Claim, ...] = ()

    @property
    def packet(self) -> Packet:
        return self.branch.packet

    @property
    def effects(self) -> list[Effect]:
        return [claim.summary() for claim in self.claims if claim.state != "void"]

    def claims_in(self, *states: ClaimState) -> list[Claim]:
        return [claim for claim in self.claims if claim.state in states]

    def with_claim(self, claim: Claim) -> Self:
        claims = {known.key: known for known in self.claims} | {claim.key: claim}
        return replace(self, claims=tuple(claims.values()))

    def with_branch(self, **changes: Any) -> Self:
        """Change when or how the sweep sees the branch. The packet and its version stay."""
        return replace(self, branch=replace(self.branch, **changes))
