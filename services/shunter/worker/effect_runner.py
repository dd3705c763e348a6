"""This module carries out a side effect.

It takes the claim, calls the tool and records the outcome. If the way that the call ended leaves
the outcome unknown, it asks the tool's reconciler.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Tool
from shunter.contracts.packet import Packet
from shunter.contracts.report import Action, Failure
from shunter.core.ledger_entry import Claim
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.ledger.store import Ledger
from shunter.runtime.background_tasks import Spawn
from shunter.usercode.jobs import Job, describe
from shunter.worker import effect_claims
from shunter.worker.effect_claims import ClaimTerms
from shunter.worker.outcomes import Busy
from shunter.worker.reconciliation import Reconciliation, completed_claim
from shunter.worker.tool_queues import ToolTurn
from shunter.worker.tool_waits import CallWait
from shunter.worker.undo_claims import Adoption

# How long a side effect may run on after its agent has timed out, before it is looked up.
_GRACE_SECONDS = 2

_Outcome = tuple[effect_claims.Permit, Claim, BaseException | None]

LEASE_LOST = Failure(kind="runtime", reason="lease_lost", detail="it was stopped")


class EffectRunner:
    """This carries out the side effects of one run. It calls `end` to end that run."""

    def __init__(
        self,
        ledger: Ledger,
        reconciliation: Reconciliation,
        packet: Packet,
        spawn: Spawn,
        end: Callable[[Action], NoReturn],
    ) -> None:
        self._ledger, self._reconciliation = ledger, reconciliation
        self._packet, self._spawn, self._end = packet, spawn, end
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._in_flight: list[asyncio.Task[Any]] = []
        self._hurry: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._finishing = False

    @property
    def is_upgrading(self) -> bool:
        return self._ledger.database.upgrading

    async def make(
        self, wanted: Claim, terms: ClaimTerms, tool: Tool, call: Callable[[], Any], wait: CallWait
    ) -> tuple[Claim, bool]:
        """Return the claim once the side effect is done, and whether it had been done before."""

        async def attempt(turn: ToolTurn | None) -> _Outcome:
            # This runs in a task of its own, so that stopping the agent cannot interrupt it between
            # taking the claim and recording the outcome.
            work = self._claim_and_call(wanted, terms, tool, call, turn)
            task: asyncio.Task[_Outcome] = self._spawn(work)
            self._in_flight.append(task)
            if turn is not None:
                task.add_done_callback(lambda _: turn.leave())
            return await asyncio.shield(task)

        # No claim is held during a wait, and a call that will not be made takes no turn.
        permit, claim, error = await attempt(wait.queue.join() if wait.queue.is_clear() else None)
        if permit == "queue":
            turn = await wait.turn()
            permit, claim, error = await attempt(turn) if turn else ("fenced", wanted, None)
        if permit == "go" and claim.state not in ("done", "undone") and error:
            raise error
        if permit in ("go", "done"):
            return claim, permit == "done"
        if permit == "ask" and terms.proposal:
            return self._end(terms.proposal)
        if permit == "interrupted" and terms.confirmation:
            return self._end(terms.confirmation())
        if permit == "other_arguments":
            raise BadArguments(f"{claim.tool} runs once, and already had other arguments")
        if permit == "erased":
            raise BadArguments(f"{claim.tool} runs once, and ran for a request that was erased")
        if permit == "too_many":
            raise BadArguments(f"a request may have {limits.EFFECTS} side effects")
        if permit == "busy":
            raise Busy(f"{claim.tool} for the same thing is not settled in request {claim.made_by}")
        if permit == "fenced":
            return self._end(LEASE_LOST)
        detail = f"{claim.tool} may have taken effect" + (f" ({describe(error)})" if error else "")
        return self._end(effect_claims.unknown_effect(clip(detail)))

    async def finish(self, *, hurry: bool) -> None:
        """Start no more side effects, and wait until each has been recorded or looked up.

        With `hurry`, a call that is still running gets only a short time before it is looked up.
        """
        self._finishing = True
        if self._in_flight:
            if hurry:
                await asyncio.wait(self._in_flight, timeout=_GRACE_SECONDS)
                self._hurry.set_result(None)
            await asyncio.wait(self._in_flight)

    async def _claim_and_call(
        self,
        wanted: Claim,
        terms: ClaimTerms,
        tool: Tool,
        call: Callable[[], Any],
        turn: ToolTurn | None,
    ) -> _Outcome:
        async with self._locks[wanted.key]:
            if self._finishing:
                return "fenced", wanted, None
            permit, claim = await self._take(wanted, terms._replace(has_turn=turn is not None))
            if permit != "go" or turn is None:
                return permit, claim, None
            if self._hurry.done():  # The run ended while the claim waited for the journal.
                await self._reconciliation.record(self._packet, effect_claims.nothing_done(claim))
                return "fenced", claim, None
            return await self.carry_out(claim, tool, call, turn)

    async def _take(self, wanted: Claim, terms: ClaimTerms) -> tuple[effect_claims.Permit, Claim]:
        """Take the claim. An effect that has an undo is marked before it is adopted."""
        packet = self._packet
        while True:
            take = partial(effect_claims.take_claim, wanted, packet.version, terms=terms)
            permit, claim = await self._ledger.claim(packet.key, take, *terms.once)
            if permit != "adopt":
                return permit, claim
            adoption = Adoption(claim.key, packet.request_id)
            edit = (packet.request.tenant, str(claim.made_by)), adoption
            ctx, outbox = (
                partial(self._reconciliation.view.ctx, "worker"),
                self._reconciliation.outbox,
            )
            began = ctx().now
            await outbox.publish(await self._ledger.change([edit], ctx), began)
            if adoption.is_too_late:
                return "busy", claim
            terms = terms._replace(marked=[*terms.marked, (claim.made_by, claim.key)])

    async def carry_out(
        self, claim: Claim, tool: Tool, call: Callable[[], Any], turn: ToolTurn
    ) -> _Outcome:
        """Make the call whose claim has been taken, and record or look up its outcome."""
        job = turn.start(call)
        recording = self._spawn(self._record(claim, job, tool))
        ends: list[asyncio.Future[Any]] = [job.task, self._hurry]
        await asyncio.wait(ends, timeout=tool.timeout, return_when="FIRST_COMPLETED")
        known, error = None, None
        if job.task.done():
            known, error = await recording, job.task.result().error
        if known is None:
            [known] = await self._reconciliation.look_up(self._packet, [claim])
            if known.state != "done":
                return "unknown", known, error
        return "go", known, error

    async def claims(self) -> list[Claim]:
        """Return the request's claims that are not void, as the ledger holds them now."""
        entries = await self._ledger.read([self._packet.key])
        return [c for entry in entries.values() for c in entry.claims if c.state != "void"]

    async def _record(self, claim: Claim, job: Job, tool: Tool) -> Claim | None:
        """Record the call's outcome, however late it ends. Return None if that is unknown."""
        limit = asyncio.get_running_loop().call_later(tool.timeout, job.stop)
        try:
            ending = await job.task
        finally:
            limit.cancel()
        if ending.error is None:
            ended = completed_claim(claim, ending)
        elif isinstance(ending.error, Unavailable | BadArguments | Denied):
            ended = effect_claims.nothing_done(claim)
        else:
            return None
        return await self._reconciliation.record(self._packet, ended)
