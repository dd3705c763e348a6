"""This module checks and makes every tool call of an agent, and records it as evidence."""

import asyncio
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, NoReturn

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog, Tool
from shunter.contracts.codec import digest, dumps
from shunter.contracts.remote import effect_of
from shunter.contracts.report import (
    Action,
    Call,
    Consult,
    Escalation,
    Failure,
    Pause,
    Proposal,
    Question,
)
from shunter.core.ledger_entry import Claim, Entry
from shunter.core.rules import consent, grounds, undo
from shunter.core.rules.approval_conditions import needs_approval, rules_of
from shunter.core.rules.consent import Consent
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.observability import tracing
from shunter.system.clock import Clock
from shunter.usercode.jobs import describe
from shunter.usercode.tool_results import ToolResult
from shunter.worker import edited_calls, effect_keys
from shunter.worker.arguments import as_data, bind, result_for
from shunter.worker.effect_claims import ClaimTerms
from shunter.worker.effect_runner import EffectRunner
from shunter.worker.masked_values import AgentMask
from shunter.worker.outcomes import failure_for, tool_result
from shunter.worker.run_events import TimedCall
from shunter.worker.tool_waits import CallWait


class Stopped(BaseException):
    """This unwinds an agent whose run is over. Catching it changes nothing."""


class _Answered(NamedTuple):
    result: ToolResult
    replayed: bool = False
    """Whether the result is a recorded one, so that the tool did not run again."""
    ground: str | None = None


def _end(ended: asyncio.Future[Action], action: Action) -> NoReturn:
    if not ended.done():
        ended.set_result(action)
    raise Stopped


class ToolCaller:
    """This makes the tool calls of one run of one agent."""

    def __init__(
        self,
        code: CodeLoader,
        clock: Clock,
        catalog: Catalog,
        entry: Entry,
        span_id: str,
        mask: AgentMask,
        new_runner: Callable[[Callable[[Action], NoReturn]], EffectRunner],
        new_wait: Callable[[str, asyncio.Future[Action]], CallWait],
    ) -> None:
        self._code, self._clock, self._new_wait = code, clock, new_wait
        self._catalog, self._span_id, self._mask = catalog, span_id, mask
        self._packet = packet = entry.packet
        step = packet.step
        self._tools = catalog.tools_for(step.agent, step.capabilities)
        agent = catalog.agents.get(step.agent)
        self._shows_content = agent is not None and agent.run is None
        self._starts_over = agent is not None and agent.run is not None
        self._edited = edited_calls.edited_waits(entry)
        self._fair_seconds = agent.timeout / 2 if agent else 0
        # These may be out of date by the time of a call, so they never allow one.
        self._claims = claims = [c for c in entry.claims if c.state != "void"]
        place = step.agent, packet.branch
        self._earlier_effects = [c for c in claims if (c.agent, c.branch) == place]
        # These calls were approved and made, and this run has yet to ask for them again.
        standing = [claim for claim in claims if claim.state != "undone"]
        self._unrepeated = [
            ruling
            for ruling in packet.rulings
            if ruling.step > packet.goal.since
            and any(consent.is_about(ruling, claim.tool, claim.arguments) for claim in standing)
        ]
        self.ended: asyncio.Future[Action] = asyncio.get_running_loop().create_future()
        """The action that ends the run. The first one set wins, even over a later return value."""
        self.effects = new_runner(partial(_end, self.ended))
        self._count = 0
        # A resumed agent's earlier calls get their recorded results, in the same order.
        paused = [
            step.report.calls
            for step in packet.goal_hops[:-1]
            if step.agent == packet.step.agent
            and step.report
            and step.report.calls
            and isinstance(step.report.action, Question | Proposal | Consult | Pause)
        ]
        self._earlier = [c for c in (paused[-1] if paused else []) if c.ok and not c.omitted]
        self.calls: list[TimedCall] = []

    def end(self, action: Action) -> NoReturn:
        """End the run with this action, unless it has already ended, and raise `Stopped`."""
        _end(self.ended, action)

    async def make_approved_call(self) -> None:
        """Make the call that has just been approved, if there is one, before the agent runs again.

        The runtime makes it, so that it has the approved arguments whatever the agent does. An undo
        is left to an agent that starts over, which would otherwise make the undone effect again.
        """
        packet = self._packet
        ruling = packet.rulings[-1] if packet.rulings else None
        is_new = ruling and all(hop.written_off for hop in packet.trail[ruling.step : -1])
        if ruling and is_new and ruling.wait.tool in self._tools:
            tool, arguments = ruling.wait.tool, ruling.wait.arguments or {}
            if self._starts_over and undo.target_of(tool, arguments, self._claims, self._catalog):
                return
            if consent.allows(ruling, packet, self._catalog):
                made_before, self._unrepeated = self._unrepeated, []
                await self.call(tool, arguments, is_approved=True)
                self._earlier.append(self.calls[-1].call)
                self._unrepeated = [*made_before, ruling]

    def allow_remote_task(self) -> None:
        """Suspend the run if a remote agent that may have side effects lacks a ground.

        Its task is as likely to answer a question as to act, so a doubt alone does not stop it.
        """
        packet, catalog = self._packet, self._catalog
        if grounds.ground_for(packet, catalog).confirm != "when_doubted":
            name = effect_of(packet.step.agent)
            given = consent.for_call(
                packet, catalog, name, {}, side_effect=True, needs_approval=False
            )
            if isinstance(given, Proposal):
                self.end(given)

    def confirm_remote_task(self) -> NoReturn:
        """Suspend the run, because a later message may have taken back the remote agent's task."""
        name = effect_of(self._packet.step.agent)
        self.end(consent.proposal_for(self._packet, self._catalog, name, {}))

    def made(self) -> list[tuple[str, dict[str, Any]]]:
        """Return this agent's calls before a wait, and its side effects in earlier attempts."""
        calls = [(call.tool, call.arguments) for call in self._earlier]
        calls += [(claim.tool, claim.arguments) for claim in self._earlier_effects]
        calls = [call for call in calls if undo.is_on_record(*call, self._claims, self._catalog)]
        # An agent that has paused may poll, so each of its look-ups has a result of its own.
        polls = any(step.woke for step in self._packet.trail)
        once = {
            digest(call, number if polls and self._only_reads(call[0]) else 0): call
            for number, call in enumerate(calls)
            if call[0] in self._tools
        }
        return deepcopy(list(once.values()))

    def _only_reads(self, name: str) -> bool:
        tool = self._catalog.tools.get(name)
        return tool is not None and not (tool.side_effect or tool.approval)

    async def call(
        self, name: str, given: dict[str, Any], *, is_approved: bool = False
    ) -> ToolResult:
        """Make a call. Where an approver has edited these arguments, the edited ones are used."""
        if self.ended.done():
            raise Stopped
        self._count += 1
        if self._count > limits.CALLS:
            detail = f"it made more than {limits.CALLS} tool calls"
            self.end(Failure(kind="quality", reason="too_many_calls", detail=detail))
        began, span_id = self._clock(), digest(self._span_id, self._count)[:16]
        call = Call(tool=clip(str(name), limits.ID_CHARACTERS), ok=False)
        if call.tool not in self._catalog.tools:
            if self._catalog.validates_all(self._packet.step.agent):
                call = call.but(tool="(unknown)")  # A caller is shown the name, which is made up.

        wait: CallWait | None = None

        def note(ground: str | None = None, **how: Any) -> None:
            ended = self._clock()
            seconds = max(0, (ended - began).total_seconds() - (wait.seconds if wait else 0))
            if wait and wait.is_waiting:  # The tool was never called, so it is not to blame.
                how |= {"kind": None}
            waited = wait.waited if wait else None
            self.calls.append(TimedCall(call.but(**how), span_id, ended, seconds, ground, waited))

        try:
            tool = self._permitted(name)
            call = call.but(arguments=as_data(given))
            if self._edited and not is_approved:
                edited = edited_calls.as_edited(self._edited, self._catalog, name, call.arguments)
                call = call.but(arguments=edited)
            wait = self._new_wait(name, self.ended)
            with tracing.inside(self._packet.trace, span_id):
                answer = partial(self._answer, name, tool, call.arguments, span_id, wait)
                result, replayed, ground = await wait.until_accepted(answer)
        except Stopped:
            if isinstance(action := self.ended.result(), Failure):
                note(error=action.detail, kind=action.kind)
            raise
        except asyncio.CancelledError:
            ending = self.ended.result() if self.ended.done() else None
            timed_out = isinstance(ending, Failure) and ending.reason == "timeout"
            # A tool is not at fault if the deadline or the agent left it little time.
            had = (self._clock() - began).total_seconds() - (wait.seconds if wait else 0)
            hung = timed_out and had >= self._fair_seconds
            unfinished = "it had not returned when the agent was stopped"
            note(error=unfinished, kind="runtime" if hung else None)
            raise
        except Exception as error:
            failure = failure_for(error)
            note(error=failure.detail, kind=None if failure.reason == "busy" else failure.kind)
            if isinstance(error, Denied):
                self.end(failure)
            # What a tool says of its arguments is shown to a model, like a result.
            if isinstance(error, BadArguments | Unavailable):
                error.args = tuple(self._mask.result(list(error.args)))
            raise
        value, content = result.value, list(result.content) if self._shows_content else []
        omitted = len(dumps([value, content] if content else value)) > limits.CALL_BYTES
        kept = {} if omitted else {"result": value, "content": content}
        note(ground, ok=True, omitted=omitted, replayed=replayed, **kept)
        return ToolResult(
            deepcopy(self._mask.result(value)), content and self._mask.result(content, beside=value)
        )

    def _permitted(self, name: str) -> Tool:
        tool = self._catalog.tools.get(name)
        if name not in self._tools or tool is None:
            allowed = ", ".join(sorted(self._tools & set(self._catalog.tools))) or "none"
            detail = f"this task may not call {name}; its tools are: {allowed}"
            self.end(Failure(kind="denied", reason="tool_not_allowed", detail=clip(detail)))
        if lacking := self._packet.missing_permissions(tool.permissions):
            raise Denied(f"{name} needs {', '.join(lacking)}, which the caller lacks")
        if tool.side_effect and self._packet.constraints.get("read_only"):
            raise Denied(f"{name} is a side effect, and the request is read-only")
        return tool

    async def _answer(
        self, name: str, tool: Tool, arguments: dict[str, Any], holder: str, wait: CallWait
    ) -> _Answered:
        self._unrepeated = [r for r in self._unrepeated if not consent.is_about(r, name, arguments)]
        # Only its claim knows whether a call has been undone since.
        for earlier in () if name in self._catalog.tools_in_undos else self._earlier:
            replayable = earlier.tool == name and not earlier.omitted
            if replayable and consent.same_arguments(earlier.arguments, arguments):
                # One approval is for one call, however often it is asked for.
                if not needs_approval(self._catalog, name, arguments):
                    self._earlier.remove(earlier)
                return _Answered(ToolResult(earlier.result, earlier.content), replayed=True)
        if not tool.runnable:
            raise Unavailable(f"the catalog gives {name} nothing to run")
        function = self._code.for_tool(self._catalog, name)
        self._mask.refuse_stars(arguments)
        if tool.side_effect:
            return await self._call_side_effect(name, tool, function, arguments, holder, wait)
        call = bind(name, function, tool, arguments, None)
        asked = await self._consent(name, tool, arguments) if tool.approval else None
        if isinstance(asked, Proposal):
            self._refuse_a_replacement(name)
            self.end(asked)
        if (turn := await wait.turn()) is None:
            raise Stopped
        ending = await turn.start(call).within(tool.timeout)
        if ending.error is not None:
            raise catchable(ending.error)
        return _Answered(tool_result(ending.value))

    async def _call_side_effect(
        self,
        name: str,
        tool: Tool,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        holder: str,
        wait: CallWait,
    ) -> _Answered:
        packet = self._packet
        foldable = effect_keys.foldable(packet, self._catalog, tool, arguments)
        target, result_of_target, as_spelt = None, None, self.effects.is_upgrading
        if name in self._catalog.tools_in_undos:  # Another step may have made or undone an effect.
            self._claims = await self.effects.claims()
            target = undo.target_of(name, arguments, self._claims, self._catalog)
            if not target and (
                named := undo.named_by(name, arguments, self._claims, self._catalog)
            ):
                theirs = f"{named[0].tool} was made by the request {named[0].made_by}"
                raise BadArguments(f"{theirs}, so this one may not undo it")
        if target is None:
            key = effect_keys.key_for(
                packet, name, tool, arguments, foldable, self._claims, as_spelt=as_spelt
            )
        else:
            key = undo.key_of(target)
            result_of_target = await result_for(self._code, self._catalog, name, arguments, target)
        call = bind(name, function, tool, arguments, key, result_of_target)
        given = await self._consent(name, tool, arguments)
        proposal, allowed = (given, Consent()) if isinstance(given, Proposal) else (None, given)
        if all(claim.key != key for claim in self._claims):
            self._refuse_a_replacement(name)
            if proposal is None:  # only a call that will really run needs a thread
                call.refuse_if_hung()
        once = effect_keys.once_for(packet, name, tool, arguments, foldable)
        if once and as_spelt:
            once.insert(0, effect_keys.once_as_spelt(packet.key[0], name, tool, arguments))
        claim = Claim(
            key=key,
            tool=name,
            agent=packet.step.agent,
            branch=packet.branch,
            arguments=arguments,
            holder=holder,
            once=once[0] if once else None,
            undoes=target.key if target else None,
            **allowed._asdict(),
        )
        terms = ClaimTerms(proposal, once, foldable, has_undo=bool(tool.undo and not target))
        confirmation = partial(consent.proposal_for, packet, self._catalog, name, arguments)
        terms = terms._replace(confirmation=confirmation, once_per=tool.once_per)
        made, replayed = await self.effects.make(claim, terms, tool, call, wait)
        self._claims.append(made)
        if target is not None:
            self._claims = await self.effects.claims()
        result = ToolResult(made.result, made.content)
        return _Answered(result, replayed, None if replayed else made.ground)

    async def _consent(
        self, name: str, tool: Tool, arguments: dict[str, Any]
    ) -> Consent | Proposal:
        catalog = self._catalog
        needed = needs_approval(catalog, name, arguments)
        needs = {"side_effect": bool(tool.side_effect), "needs_approval": needed}
        used = undo.approvals_used(name, arguments, self._claims, self._packet.branch)
        given = consent.for_call(self._packet, catalog, name, arguments, used=used, **needs)
        if isinstance(given, Proposal) and not tool.input_schema and rules_of(catalog, name):
            return given.but(
                input_schema=await edited_calls.schema_for_edits(self._code, catalog, name)
            )
        return given

    def _refuse_a_replacement(self, name: str) -> None:
        """Escalate if the agent calls an approved tool with other arguments than the approved ones.

        Otherwise an agent that makes up a new reference on each run would pay once for each yes.
        """
        if any(ruling.wait.tool == name for ruling in self._unrepeated):
            reason = (
                f"the call to {name} that was agreed to has been made, and the agent then "
                "called it with other arguments in place of those"
            )
            self.end(Escalation(reason=reason))


def catchable(error: BaseException) -> Exception:
    """Return the error as one that an agent can catch, so `sys.exit()` cannot end the worker."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(describe(error))
