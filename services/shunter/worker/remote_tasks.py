"""This module gives a task to a remote A2A agent, follows it, and cancels it if the request ends.

A2A does not promise that a second message is ignored, so the task is a side effect, with a claim.

1. The claim is written under the lease, before the message is sent. The task's id is added as soon
   as it is known, by whoever learns it and however late.
2. While the task is open its claim is `repeatable`: running the agent again is safe, since a run
   that finds the claim asks for the task's state and sends nothing. No other agent may take over.
3. A run that times out or loses its lease leaves the task alone, for the next run to follow.
4. When the request closes, the keeper makes the claim `started` and has it looked up. Only that
   cancels the task.

The claim of an agent with `side_effect: false` is `void` throughout. It only holds the task's id.
It keeps no other agent from taking over, and no result lists it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from shunter.adapters.a2a import client_for
from shunter.adapters.a2a.task_status import NoResponse, RemoteStatus
from shunter.adapters.connections import Connections
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest
from shunter.contracts.file import File, references
from shunter.contracts.packet import Packet
from shunter.contracts.remote import RemoteTask, effect_of
from shunter.contracts.report import Answer, Failure
from shunter.core.ledger_entry import Claim, Entry
from shunter.errors import BadArguments, Denied, ShunterError, Unavailable
from shunter.ledger.store import Ledger
from shunter.runtime.background_tasks import Spawn
from shunter.runtime.cluster_view import ClusterView
from shunter.system.clock import Clock
from shunter.usercode.task import Move, Task
from shunter.worker import effect_claims

if TYPE_CHECKING:
    from shunter.adapters.a2a.client import RemoteAgentClient

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 2
_MISSES = 5  # polls that may fail in a row before the run does
_LATE_SECONDS = 60  # how long a message's reply is waited for, after its run has timed out
_NO_STATUS_ERRORS = (NoResponse, Unavailable, BadArguments)


class _Interrupted(Exception):
    """A later message of the session keeps the task from beginning."""


class RemoteTaskRunner:
    """This starts or follows the remote task of one run."""

    def __init__(
        self,
        view: ClusterView,
        ledger: Ledger,
        packet: Packet,
        spawn: Spawn,
        task: Task,
        peer: "RemoteAgentClient",
    ) -> None:
        self._view, self._ledger, self._packet, self._spawn = view, ledger, packet, spawn
        self._task, self._peer, self._step = task, peer, packet.step
        self._seconds = view.catalog.agents[packet.step.agent].timeout + _LATE_SECONDS
        self._key = _key_for(packet, peer.remote.side_effect)
        self._holder = digest(packet.branch, packet.version)

    async def run(self, allow: Callable[[], None], confirm: Callable[[], NoReturn]) -> Any:
        """Return the task's outcome.

        `allow` ends the run if it may not begin side effects. `confirm` ends it to ask the caller.
        """
        claim, task = await self._read(), self._task
        if claim and claim.state == "done" and claim.result:
            files = [File.model_validate(file) for file in claim.result.get("files", ())]
            whole = await self._ledger.files.with_data(self._packet.key, files)
            return _answer(**claim.result | {"files": whole})
        if claim and _must_follow(claim):
            status = await self._find(claim)
        else:
            if self._peer.remote.side_effect and task.constraints.get("read_only"):
                raise Denied(f"{self._step.agent} may have side effects; the request is read-only")
            if problems := await self._peer.problems(self._step.capabilities):
                return task.decline("; ".join(problems))
            if self._peer.remote.side_effect:
                allow()
            try:
                status = await self._begin()
            except _Interrupted:
                confirm()
        status = _as_expected(await self._follow(status), self._view, self._packet)
        match status.state:
            case "completed":
                return _answer(status.text, status.output, status.files, status.bad_files)
            case "asking":
                return task.ask(status.text.strip() or "Could you tell me more?")
            case "rejected":
                return task.decline(status.text)
            case "locked":
                raise Denied(f"its task {status.task_id} needs credentials: {status.text}")
        how = {"failed": "failed", "cancelled": "was cancelled", "lost": "is lost"}[status.state]
        detail = f"its task {status.task_id} {how}: {status.text}".removesuffix(": ")
        if not self._peer.remote.side_effect:
            raise Unavailable(detail)
        return Move(effect_claims.unknown_effect(clip(detail)))

    async def _begin(self) -> RemoteStatus:
        def claimed(claim: Claim | None) -> Claim:
            if claim and _must_follow(claim):  # from a retry of this write, or from another branch
                return claim
            number = _remote_of(claim).number + 1 if claim else 1
            context_id = digest(self._key, self._packet.trace.span_id, number)
            acts = self._peer.remote.side_effect
            return Claim(
                key=self._key,
                tool=effect_of(self._step.agent),
                agent=self._step.agent,
                branch=self._packet.branch,
                arguments={"context_id": context_id},
                state="repeatable" if acts else "void",
                holder=self._holder,
                remote=RemoteTask(side_effect=acts, number=number, context_id=context_id),
            )

        claim = await self._under_lease(claimed)
        if claim.holder != self._holder:
            return await self._find(claim)
        skills, context_id = self._step.capabilities, _remote_of(claim).context_id
        send = partial(self._peer.begin, self._task, skills, context_id, self._seconds)
        return await self._send(claim, send, lambda claim: _with_remote(claim.voided(), open=False))

    async def _follow(self, status: RemoteStatus) -> RemoteStatus:
        """Poll until the task ends, or until it asks a question that this run cannot answer."""
        pause, misses, told, replies = _FIRST_PAUSE, 0, "", self._task.replies
        claim = await self._read()
        assert claim is not None
        while status.state in ("working", "asking"):
            remote = _remote_of(claim)
            # The task may go on showing a question for a while after it has been answered.
            known = remote.question == status.mark
            if status.state == "asking" and not (known and remote.answered):
                due = known and len(replies) > remote.replies
                news = {"answered": True} if due else _asked(status, self._task)
                claim = await self._under_lease(partial(_with_remote, **news))
                if not due:
                    return status
                skills, files = (
                    self._step.capabilities,
                    self._task.attachments[remote.attachments :],
                )
                send = partial(self._peer.reply, replies[-1], files, skills, status, self._seconds)
                status = await self._send(claim, send, partial(_with_remote, answered=False))
                continue
            if status.state == "working" and status.text and status.mark != told:
                self._task.progress(f"{status.text}\n")
                told = status.mark
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            try:
                status, misses = await self._peer.get(str(status.task_id)), 0
            except _NO_STATUS_ERRORS as error:
                if (misses := misses + 1) >= _MISSES:
                    raise _no_status(error) from None
        await self._record_status(claim, status)
        return status

    async def _send(
        self,
        claim: Claim,
        send: Callable[[], Awaitable[RemoteStatus]],
        undo: Callable[[Claim], Claim],
    ) -> RemoteStatus:
        async def send_and_record() -> RemoteStatus | Exception:
            try:
                status = await send()
            except (Unavailable, BadArguments) as refusal:
                await self._amend(claim, undo)
                return refusal
            except NoResponse as error:
                return error
            if not await self._record_status(claim, status) and status.open:
                with suppress(*_NO_STATUS_ERRORS):  # the request ended before the id was known
                    await self._record_status(claim, await self._peer.cancel(str(status.task_id)))
            return status

        # This runs in a task of its own, so that stopping the agent does not lose the id.
        ended: RemoteStatus | Exception = await asyncio.shield(self._spawn(send_and_record()))
        if isinstance(ended, NoResponse):
            return await self._find(claim, ended)
        if isinstance(ended, Exception):
            raise ended
        return ended

    async def _find(self, claim: Claim, silence: Exception | None = None) -> RemoteStatus:
        try:
            status = await _fetch_status(self._peer, _remote_of(claim))
        except _NO_STATUS_ERRORS as error:
            raise _no_status(error) from None
        if status is None:
            why = f" ({silence})" if silence else ""
            raise Unavailable(f"its task may have arrived{why}, but cannot be found")
        await self._record_status(claim, status)
        return status

    async def _record_status(self, claim: Claim, status: RemoteStatus) -> bool:
        status = _as_expected(status, self._view, self._packet)
        await _keep_files(self._ledger, self._packet, status, self._view.clock)
        return await self._amend(claim, partial(_with_status, status=status))

    async def _amend(self, claim: Claim, change: Callable[[Claim], Claim]) -> bool:
        """Change the claim, with or without the lease. Return whether the branch is still open."""
        now = self._view.clock()

        def decide(entry: Entry, _: object) -> tuple[Entry, bool]:
            known = self._claim_in(entry)
            if known and known.state == "started":  # the keeper is waiting for this
                entry, _ = effect_claims.record(change(known), now, entry, None)
            elif known and _remote_of(known).number == _remote_of(claim).number:
                entry = entry.with_claim(change(known))
            return entry, entry.state == "open" and self._packet.branch in entry.branches

        return await self._ledger.claim(self._packet.key, decide)

    async def _read(self) -> Claim | None:
        key = self._packet.key
        return self._claim_in((await self._ledger.read([key]))[key])

    async def _under_lease(self, change: Callable[[Any], Claim]) -> Claim:
        def decide(entry: Entry, _: object) -> tuple[Entry, Claim | Exception]:
            known = self._claim_in(entry)
            if not effect_claims.holds_lease(entry, self._packet.branch, self._packet.version):
                return entry, Unavailable("it was stopped")
            if known is None and len(entry.claims) >= limits.EFFECTS:
                return entry, BadArguments(f"a request may have {limits.EFFECTS} side effects")
            claim = change(known)
            is_new = _remote_of(claim).side_effect and not (known and _must_follow(known))
            if is_new and effect_claims.is_interrupted(entry, self._packet.branch):
                return entry, _Interrupted()
            return entry.with_claim(claim), claim

        claim = await self._ledger.claim(self._packet.key, decide)
        if isinstance(claim, Exception):
            raise claim
        return claim

    def _claim_in(self, entry: Entry) -> Claim | None:
        return next((claim for claim in entry.claims if claim.key == self._key), None)


async def look_up(
    view: ClusterView, ledger: Ledger, connections: Connections, packet: Packet, claim: Claim
) -> tuple[Claim, str]:
    """Find out what became of a remote task, as a reconciler does for a tool.

    If the keeper has made the claim `started`, this also cancels the task.
    """
    agent, remote = view.catalog.agents.get(claim.agent), _remote_of(claim)
    unknown = claim.but(state="unknown") if remote.side_effect else claim.voided()
    if agent is None or agent.a2a is None:
        return unknown, "its agent has left the catalog"
    try:
        peer = await client_for(agent.a2a, connections)
        status = await _fetch_status(peer, remote)
        if status and status.open and claim.state == "started":
            status = await peer.cancel(str(status.task_id))
    except (*_NO_STATUS_ERRORS, ShunterError) as error:
        return unknown, f"its agent did not say: {error}"
    if status is None:
        return unknown, "not found, and it may still arrive"
    status = _as_expected(status, view, packet)
    await _keep_files(ledger, packet, status, view.clock)
    if status.open and claim.state == "unknown":
        unknown = claim.but(state="repeatable")
    return _with_status(unknown, status), f"its task {status.task_id} is {status.state}"


def _as_expected(status: RemoteStatus, view: ClusterView, packet: Packet) -> RemoteStatus:
    """A catalog that lists no attachments for the agent may date from version 0.1.0, whose
    programs look for the agent's files in the output.
    """
    if status.inline is None or view.catalog.attachments_for(packet.step.agent, packet.step.intent):
        return status
    status = status.with_files_inline()
    return replace(status, files=()) if view.fleet.upgrading else status


async def _keep_files(ledger: Ledger, packet: Packet, status: RemoteStatus, clock: Clock) -> None:
    """Store an answer's files before its claim refers to them. The task cannot be run again for
    them, so the ledger takes them if the bucket is away.
    """
    await ledger.files.receive(packet.key, status.files, clock)


async def _fetch_status(peer: "RemoteAgentClient", remote: RemoteTask) -> RemoteStatus | None:
    return await (peer.get(remote.task_id) if remote.task_id else peer.find(remote.context_id))


def _key_for(packet: Packet, side_effect: bool) -> str:
    step, branch = packet.step, None if side_effect else packet.branch
    # Steps that ask for different things are different tasks. A replanned step is the same one.
    given = {name: fact.value for name, fact in packet.facts.items() if fact.source == "plan"}
    asked = packet.assignment and packet.assignment.text, given
    return digest(packet.first_key, step.agent, step.capabilities, branch, asked)


def _must_follow(claim: Claim) -> bool:
    """Return whether a run has to follow this claim's task, and may not begin another."""
    remote = _remote_of(claim)
    return claim.state != "void" if remote.side_effect else remote.open and bool(remote.task_id)


def _with_status(claim: Claim, status: RemoteStatus) -> Claim:
    if claim.state == "done":
        return claim
    claim = _with_remote(claim, task_id=status.task_id, open=status.open)
    if status.task_id:
        claim = claim.but(arguments={"task_id": clip(status.task_id)})
    if status.open:
        return claim
    if status.state == "rejected" or not _remote_of(claim).side_effect:
        return claim.voided()
    if status.state == "completed":
        files = [file.model_dump() for file in references(status.files)]
        more = {n: v for n, v in {"files": files, "bad_files": status.bad_files}.items() if v}
        return effect_claims.done(claim, {"text": status.text, "output": status.output} | more)
    return claim.but(state="unknown")  # it may have paid before it stopped


def _asked(status: RemoteStatus, task: Task) -> dict[str, Any]:
    counts = {"replies": len(task.replies), "attachments": len(task.attachments)}
    return {"question": status.mark, "answered": False} | counts


def _answer(text: str, output: Any, files: Sequence[File], bad_files: str = "") -> Any:
    if bad_files:
        return Move(Failure(kind="quality", reason="invalid_output", detail=clip(bad_files)))
    return Move(Answer(text=text, output=output, files=list(files))) if text.strip() else text


def _no_status(error: Exception) -> Unavailable:
    wait = getattr(error, "retry_after", None)
    return Unavailable(f"it does not say how its task stands: {error}", retry_after=wait)


def _remote_of(claim: Claim) -> RemoteTask:
    assert claim.remote is not None
    return claim.remote


def _with_remote(claim: Claim, **changes: Any) -> Claim:
    return claim.but(remote=_remote_of(claim).but(**changes))
