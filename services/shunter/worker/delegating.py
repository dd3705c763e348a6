"""A task that a remote agent runs: sent once, followed by its id, and recalled if the request ends.

A2A does not promise that a second message is ignored, so the task is a side effect, with a claim.

1. The claim is written under the lease, before the message is sent. The task's id is added as soon
   as it is known, by whoever learns it and however late.
2. While the task is open its claim is `repeatable`: running the agent again is safe, since a run
   that finds the claim asks for the task's state and sends nothing. No other agent may take over.
3. A run that times out or loses its lease leaves the task alone, for the next run to follow.
4. When the request closes, the keeper makes the claim `started` and has it looked up. Only that
   cancels the task.

The claim of an agent with `side_effect: false` is `void` throughout. It holds the id, binds nobody
and is listed nowhere.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from shunter.adapters.a2a import peer_for
from shunter.adapters.a2a.standing import Silent, Standing
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.codec import digest
from shunter.contracts.packet import Packet
from shunter.contracts.remote import RemoteTask, effect_of
from shunter.contracts.report import Answer, Failure
from shunter.errors import BadArguments, Denied, ShunterError, Unavailable
from shunter.host import Host
from shunter.ledger.entry import Claim, Entry
from shunter.worker import effects
from shunter.worker.task import Move, Task

if TYPE_CHECKING:
    from shunter.adapters.a2a.peer import Peer
    from shunter.worker.making import Spawn

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 2
_MISSES = 5  # polls that may fail in a row before the run does
_LATE_SECONDS = 60  # how long a message's reply is waited for, after its run has timed out
_NO_NEWS = (Silent, Unavailable, BadArguments)


class Delegation:
    """One run's dealings with its remote task."""

    def __init__(
        self, host: Host, packet: Packet, spawn: "Spawn", task: Task, peer: "Peer"
    ) -> None:
        self._host, self._packet, self._spawn = host, packet, spawn
        self._task, self._peer, self._step = task, peer, packet.step
        self._seconds = host.catalog.agents[packet.step.agent].timeout + _LATE_SECONDS
        self._key = _key_for(packet, peer.remote.side_effect)
        self._holder = digest(packet.branch, packet.version)

    async def run(self) -> Any:
        claim, task = await self._read(), self._task
        if claim and claim.state == "done" and claim.result:
            return _answer(**claim.result)
        if claim and _binds(claim):
            standing = await self._find(claim)
        else:
            if self._peer.remote.side_effect and task.constraints.get("read_only"):
                raise Denied(f"{self._step.agent} may have side effects; the request is read-only")
            if problems := await self._peer.problems(self._step.capabilities):
                return task.decline("; ".join(problems))
            standing = await self._begin()
        standing = await self._follow(standing)
        match standing.state:
            case "completed":
                return _answer(standing.text, standing.output)
            case "asking":
                return task.ask(standing.text.strip() or "Could you tell me more?")
            case "rejected":
                return task.decline(standing.text)
            case "locked":
                raise Denied(f"its task {standing.task_id} needs credentials: {standing.text}")
        how = {"failed": "failed", "cancelled": "was cancelled", "lost": "is lost"}[standing.state]
        detail = f"its task {standing.task_id} {how}: {standing.text}".removesuffix(": ")
        if not self._peer.remote.side_effect:
            raise Unavailable(detail)
        return Move(Failure(kind="unknown_effect", reason="unknown_effect", detail=clip(detail)))

    async def _begin(self) -> Standing:
        def claimed(claim: Claim | None) -> Claim:
            if claim and _binds(claim):  # this write, retried; or another branch's
                return claim
            number = _of(claim).number + 1 if claim else 1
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
        skills, context_id = self._step.capabilities, _of(claim).context_id
        send = partial(self._peer.begin, self._task, skills, context_id, self._seconds)
        return await self._send(claim, send, lambda claim: _but(claim.voided(), open=False))

    async def _follow(self, standing: Standing) -> Standing:
        """Until the task ends, or wants something that this run cannot give."""
        pause, misses, told, replies = _FIRST_PAUSE, 0, "", self._task.replies
        claim = await self._read()
        assert claim is not None
        while standing.state in ("working", "asking"):
            remote = _of(claim)
            # A question that has been answered may show for a while yet.
            known = remote.question == standing.mark
            if standing.state == "asking" and not (known and remote.answered):
                due = known and len(replies) > remote.replies
                news = {"answered": True} if due else _asked(standing, len(replies))
                claim = await self._under_lease(partial(_but, **news))
                if not due:
                    return standing
                skills = self._step.capabilities
                send = partial(self._peer.reply, replies[-1], skills, standing, self._seconds)
                standing = await self._send(claim, send, partial(_but, answered=False))
                continue
            if standing.state == "working" and standing.text and standing.mark != told:
                self._task.progress(f"{standing.text}\n")
                told = standing.mark
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            try:
                standing, misses = await self._peer.get(str(standing.task_id)), 0
            except _NO_NEWS as error:
                if (misses := misses + 1) >= _MISSES:
                    raise _unfollowed(error) from None
        await self._note(claim, standing)
        return standing

    async def _send(
        self, claim: Claim, send: Callable[[], Awaitable[Standing]], undo: Callable[[Claim], Claim]
    ) -> Standing:
        async def send_and_record() -> Standing | Exception:
            try:
                standing = await send()
            except (Unavailable, BadArguments) as refusal:
                await self._amend(claim, undo)
                return refusal
            except Silent as error:
                return error
            if not await self._note(claim, standing) and standing.open:
                with suppress(*_NO_NEWS):  # the recall came before the id did
                    await self._note(claim, await self._peer.cancel(str(standing.task_id)))
            return standing

        # In a task of its own, so that stopping the agent does not lose the id.
        ended: Standing | Exception = await asyncio.shield(self._spawn(send_and_record()))
        if isinstance(ended, Silent):
            return await self._find(claim, ended)
        if isinstance(ended, Exception):
            raise ended
        return ended

    async def _find(self, claim: Claim, silence: Exception | None = None) -> Standing:
        try:
            standing = await _standing(self._peer, _of(claim))
        except _NO_NEWS as error:
            raise _unfollowed(error) from None
        if standing is None:
            why = f" ({silence})" if silence else ""
            raise Unavailable(f"its task may have arrived{why}, but cannot be found")
        await self._note(claim, standing)
        return standing

    async def _note(self, claim: Claim, standing: Standing) -> bool:
        return await self._amend(claim, partial(_noted, standing=standing))

    async def _amend(self, claim: Claim, change: Callable[[Claim], Claim]) -> bool:
        """Needs no lease. Returns whether the branch is still open."""
        now = self._host.clock()

        def decide(entry: Entry, _: object) -> tuple[Entry, bool]:
            known = self._claim_in(entry)
            if known and known.state == "started":  # the keeper is waiting for this
                entry, _ = effects.record(change(known), now, entry, None)
            elif known and _of(known).number == _of(claim).number:
                entry = entry.with_claim(change(known))
            return entry, entry.state == "open" and self._packet.branch in entry.branches

        return await self._host.ledger.claim(self._packet.key, decide)

    async def _read(self) -> Claim | None:
        key = self._packet.key
        return self._claim_in((await self._host.ledger.read([key]))[key])

    async def _under_lease(self, change: Callable[[Any], Claim]) -> Claim:
        def decide(entry: Entry, _: object) -> tuple[Entry, Claim | Exception]:
            known = self._claim_in(entry)
            if not effects.holds_lease(entry, self._packet.branch, self._packet.version):
                return entry, Unavailable("it was stopped")
            if known is None and len(entry.claims) >= limits.EFFECTS:
                return entry, BadArguments(f"a request may have {limits.EFFECTS} side effects")
            return entry.with_claim(claim := change(known)), claim

        claim = await self._host.ledger.claim(self._packet.key, decide)
        if isinstance(claim, Exception):
            raise claim
        return claim

    def _claim_in(self, entry: Entry) -> Claim | None:
        return next((claim for claim in entry.claims if claim.key == self._key), None)


async def look_up(host: Host, claim: Claim) -> tuple[Claim, str]:
    """A remote task's reconciler. It cancels the task if the claim has been recalled."""
    agent, remote = host.catalog.agents.get(claim.agent), _of(claim)
    unknown = claim.but(state="unknown") if remote.side_effect else claim.voided()
    if agent is None or agent.a2a is None:
        return unknown, "its agent has left the catalog"
    try:
        peer = await peer_for(agent.a2a, host.code.connections)
        standing = await _standing(peer, remote)
        if standing and standing.open and claim.state == "started":
            standing = await peer.cancel(str(standing.task_id))
    except (*_NO_NEWS, ShunterError) as error:
        return unknown, f"its agent did not say: {error}"
    if standing is None:
        return unknown, "not found, and it may still arrive"
    if standing.open and claim.state == "unknown":
        unknown = claim.but(state="repeatable")
    return _noted(unknown, standing), f"its task {standing.task_id} is {standing.state}"


async def _standing(peer: "Peer", remote: RemoteTask) -> Standing | None:
    return await (peer.get(remote.task_id) if remote.task_id else peer.find(remote.context_id))


def _key_for(packet: Packet, side_effect: bool) -> str:
    step, branch = packet.step, None if side_effect else packet.branch
    # Steps that ask for different things are different tasks. A replanned step is the same one.
    given = {name: fact.value for name, fact in packet.facts.items() if fact.source == "plan"}
    asked = packet.assignment and packet.assignment.text, given
    return digest(packet.first_key, step.agent, step.capabilities, branch, asked)


def _binds(claim: Claim) -> bool:
    """Whether a run has to follow this task, and may not begin another."""
    remote = _of(claim)
    return claim.state != "void" if remote.side_effect else remote.open and bool(remote.task_id)


def _noted(claim: Claim, standing: Standing) -> Claim:
    if claim.state == "done":
        return claim
    claim = _but(claim, task_id=standing.task_id, open=standing.open)
    if standing.task_id:
        claim = claim.but(arguments={"task_id": clip(standing.task_id)})
    if standing.open:
        return claim
    if standing.state == "rejected" or not _of(claim).side_effect:
        return claim.voided()
    if standing.state == "completed":
        return effects.done(claim, {"text": standing.text, "output": standing.output})
    return claim.but(state="unknown")  # it may have paid before it stopped


def _asked(standing: Standing, replies: int) -> dict[str, Any]:
    return {"question": standing.mark, "replies": replies, "answered": False}


def _answer(text: str, output: Any) -> Any:
    return Move(Answer(text=text, output=output)) if text.strip() else text


def _unfollowed(error: Exception) -> Unavailable:
    wait = getattr(error, "retry_after", None)
    return Unavailable(f"it does not say how its task stands: {error}", retry_after=wait)


def _of(claim: Claim) -> RemoteTask:
    assert claim.remote is not None
    return claim.remote


def _but(claim: Claim, **changes: Any) -> Claim:
    return claim.but(remote=_of(claim).but(**changes))
