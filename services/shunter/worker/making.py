"""Making a side effect: claim, call, record, and look it up if the call did not tell."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NoReturn

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Tool
from shunter.contracts.packet import Packet
from shunter.contracts.report import Failure
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.host import Host
from shunter.jobs import Job, describe
from shunter.ledger.entry import Claim
from shunter.worker import effects, reconciling
from shunter.worker.outcomes import Busy

Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]

# How long a side effect may run on after its agent has timed out, before it is looked up.
_GRACE_SECONDS = 2

LEASE_LOST = Failure(kind="runtime", reason="lease_lost", detail="it was stopped")


class Maker:
    """The side effects of one run. `fail` ends that run."""

    def __init__(
        self, host: Host, packet: Packet, spawn: Spawn, fail: Callable[[Failure], NoReturn]
    ) -> None:
        self._host, self._packet, self._spawn, self._fail = host, packet, spawn, fail
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._under_way: list[asyncio.Task[Any]] = []
        self._hurry: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._finishing = False

    async def make(self, wanted: Claim, tool: Tool, call: Callable[[], Any]) -> tuple[Any, bool]:
        """The result, and whether it came from the ledger."""
        # In a task of its own, so that stopping the agent cannot come between claim and record.
        self._under_way.append(self._spawn(self._claim_and_call(wanted, tool, call)))
        permit, claim, error = await asyncio.shield(self._under_way[-1])
        if permit == "go" and claim.state != "done":
            raise error
        if permit in ("go", "done"):
            return claim.result, permit == "done"
        if permit == "other_arguments":
            raise BadArguments(f"{claim.tool} runs once, and already had other arguments")
        if permit == "too_many":
            raise BadArguments(f"a request may have {limits.EFFECTS} side effects")
        if permit == "busy":
            raise Busy(f"{claim.tool} for the same thing is not settled in request {claim.made_by}")
        if permit == "fenced":
            return self._fail(LEASE_LOST)
        detail = f"{claim.tool} may have taken effect" + (f" ({describe(error)})" if error else "")
        return self._fail(
            Failure(kind="unknown_effect", reason="unknown_effect", detail=clip(detail))
        )

    async def finish(self, *, hurry: bool) -> None:
        """Start no more, and wait until each has been recorded or looked up."""
        self._finishing = True
        if self._under_way:
            if hurry:
                await asyncio.wait(self._under_way, timeout=_GRACE_SECONDS)
                self._hurry.set_result(None)
            await asyncio.wait(self._under_way)

    async def _claim_and_call(
        self, wanted: Claim, tool: Tool, call: Callable[[], Any]
    ) -> tuple[effects.Permit, Claim, BaseException | None]:
        host, packet = self._host, self._packet
        async with self._turns[wanted.key]:
            if self._finishing:
                return "fenced", wanted, None
            take = partial(effects.take, wanted, packet.version)
            permit, claim = await host.ledger.claim(packet.key, take, wanted.once)
            if permit != "go":
                return permit, claim, None
            job = Job(call)
            recording = self._spawn(self._record(claim, job, tool))
            ends: list[asyncio.Future[Any]] = [job.task, self._hurry]
            await asyncio.wait(ends, timeout=tool.timeout, return_when="FIRST_COMPLETED")
            known, error = None, None
            if job.task.done():
                known, error = await recording, job.task.result().error
            if known is None:
                [known] = await reconciling.look_up(host, packet, [claim])
                if known.state != "done":
                    return "unknown", known, error
            return "go", known, error

    async def _record(self, claim: Claim, job: Job, tool: Tool) -> Claim | None:
        """However late the call ends. None if the way that it ended does not tell what it did."""
        limit = asyncio.get_running_loop().call_later(tool.timeout, job.stop)
        try:
            ending = await job.task
        finally:
            limit.cancel()
        if ending.error is None:
            ended = reconciling.made(claim, ending)
        elif isinstance(ending.error, Unavailable | BadArguments | Denied):
            ended = effects.nothing_done(claim)
        else:
            return None
        return await reconciling.record(self._host, self._packet, ended)
