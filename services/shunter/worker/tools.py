"""The gate that every tool call goes through. What it records is the evidence."""

import asyncio
import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NoReturn

from shunter import telemetry
from shunter.classifier.phrases import assent
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog, Tool
from shunter.contracts.codec import digest, dumps, plain
from shunter.contracts.packet import Ruling
from shunter.contracts.report import Action, Call, Consult, Failure, Proposal, Question
from shunter.errors import BadArguments, Denied, Unavailable
from shunter.host import Host
from shunter.jobs import Job, describe
from shunter.ledger.entry import Claim, Entry
from shunter.policy import schemas
from shunter.policy.masking import Mask
from shunter.worker import effects
from shunter.worker.making import Maker, Spawn
from shunter.worker.outcomes import failure_for, tool_result


class Stopped(BaseException):
    """Unwinds an agent whose run is over. Catching it changes nothing."""


@dataclass(frozen=True)
class TimedCall:
    call: Call
    span_id: str
    ended: datetime
    seconds: float


def _hold(held: asyncio.Future[Action], action: Action) -> NoReturn:
    if not held.done():
        held.set_result(action)
    raise Stopped


class Gate:
    """For one run of one agent."""

    def __init__(
        self,
        host: Host,
        catalog: Catalog,
        entry: Entry,
        span_id: str,
        mask: Mask,
        spawn: Spawn,
    ) -> None:
        self._host, self._catalog, self._span_id, self._mask = host, catalog, span_id, mask
        self._packet = packet = entry.packet
        step = packet.step
        self._tools = catalog.tools_for(step.agent, step.capabilities)
        claims = [c for c in entry.claims if c.state != "void"]
        # Another step's claim may yet turn out void, so it stands in for no approval here.
        self._claimed = {c.key for c in claims if c.branch == packet.branch or c.state == "done"}
        self._effects = [c for c in claims if (c.agent, c.branch) == (step.agent, packet.branch)]
        self.held: asyncio.Future[Action] = asyncio.get_running_loop().create_future()
        """What the run comes to, whatever the agent does next."""
        self.maker = Maker(host, packet, spawn, partial(_hold, self.held))
        self._count = 0
        # A resumed agent's earlier calls, to be answered from the record in the same order.
        paused = [
            step.report.calls
            for step in packet.leg[:-1]
            if step.agent == packet.step.agent
            and step.report
            and step.report.calls
            and isinstance(step.report.action, Question | Proposal | Consult)
        ]
        self._earlier = [c for c in (paused[-1] if paused else []) if c.ok and not c.omitted]
        self.calls: list[TimedCall] = []

    def hold(self, action: Action) -> NoReturn:
        _hold(self.held, action)

    async def make_approved_call(self) -> None:
        """The runtime makes it, so that it has the approved arguments whatever the agent does."""
        packet = self._packet
        ruling = packet.rulings[-1] if packet.rulings else None
        if ruling and ruling.step == len(packet.trail) - 1 and ruling.wait.tool in self._tools:
            if ruling.command.command == "approve" or _confirms(ruling):
                await self.call(ruling.wait.tool, ruling.wait.arguments or {})
                self._earlier.append(self.calls[-1].call)

    def made(self) -> list[tuple[str, dict[str, Any]]]:
        """This agent's calls before a pause, and its side effects in earlier attempts."""
        calls = [(call.tool, call.arguments) for call in self._earlier]
        calls += [(claim.tool, claim.arguments) for claim in self._effects]
        once = {digest(call): call for call in calls if call[0] in self._tools}
        return deepcopy(list(once.values()))

    async def call(self, name: str, given: dict[str, Any]) -> Any:
        if self.held.done():
            raise Stopped
        self._count += 1
        if self._count > limits.CALLS:
            detail = f"it made more than {limits.CALLS} tool calls"
            self.hold(Failure(kind="quality", reason="too_many_calls", detail=detail))
        began, span_id = self._host.clock(), digest(self._span_id, self._count)[:16]
        call = Call(tool=clip(str(name), limits.ID_CHARACTERS), ok=False)

        def note(**how: Any) -> None:
            ended = self._host.clock()
            self.calls.append(
                TimedCall(call.but(**how), span_id, ended, (ended - began).total_seconds())
            )

        try:
            tool = self._permitted(name)
            call = call.but(arguments=_arguments(given))
            with telemetry.inside(self._packet.trace, span_id):
                result, replayed = await self._answer(name, tool, call.arguments, span_id)
        except Stopped:
            if isinstance(action := self.held.result(), Failure):
                note(error=action.detail, kind=action.kind)
            raise
        except asyncio.CancelledError:
            ending = self.held.result() if self.held.done() else None
            hung = isinstance(ending, Failure) and ending.reason == "timeout"
            note(
                error="it had not returned when the agent was stopped",
                kind="runtime" if hung else None,
            )
            raise
        except Exception as error:
            failure = failure_for(error)
            note(error=failure.detail, kind=None if failure.reason == "busy" else failure.kind)
            if isinstance(error, Denied):
                self.hold(failure)
            # What a tool says of its arguments is shown to a model, like a result.
            if isinstance(error, BadArguments | Unavailable):
                error.args = tuple(self._mask(list(error.args)))
            raise
        omitted = len(dumps(result)) > limits.CALL_BYTES
        note(ok=True, result=None if omitted else result, omitted=omitted, replayed=replayed)
        return deepcopy(self._mask(result))

    def _permitted(self, name: str) -> Tool:
        tool = self._catalog.tools.get(name)
        if name not in self._tools or tool is None:
            allowed = ", ".join(sorted(self._tools & set(self._catalog.tools))) or "none"
            detail = f"this task may not call {name}; its tools are: {allowed}"
            self.hold(Failure(kind="denied", reason="tool_not_allowed", detail=clip(detail)))
        if lacking := self._packet.lacks(tool.permissions):
            raise Denied(f"{name} needs {', '.join(lacking)}, which the caller lacks")
        if tool.side_effect and self._packet.constraints.get("read_only"):
            raise Denied(f"{name} is a side effect, and the request is read-only")
        return tool

    async def _answer(
        self, name: str, tool: Tool, arguments: dict[str, Any], holder: str
    ) -> tuple[Any, bool]:
        """The result, and whether it came from the record."""
        for earlier in self._earlier:
            if (
                earlier.tool == name
                and effects.same(earlier.arguments, arguments)
                and not earlier.omitted
            ):
                if not tool.approval:  # one approval is for one call, however often it is asked for
                    self._earlier.remove(earlier)
                return earlier.result, True
        if not tool.runnable:
            raise Unavailable(f"the catalog gives {name} nothing to run")
        function = self._host.code.for_tool(self._catalog, name)
        key = effects.key_for(self._packet, name, tool, arguments) if tool.side_effect else None
        call = _bind(function, tool, arguments, key)
        approval = self._permission(name, tool, arguments, asked_before=key in self._claimed)
        if key is None:
            ending = await Job(call).within(tool.timeout)
            if ending.error is not None:
                raise _catchable(ending.error)
            return tool_result(ending.value), False
        wanted = Claim(
            key=key,
            tool=name,
            agent=self._packet.step.agent,
            branch=self._packet.branch,
            arguments=arguments,
            holder=holder,
            once=effects.once_for(self._packet, name, tool, arguments),
            approved_by=approval.command.by if approval else None,
        )
        made = await self.maker.make(wanted, tool, call)
        self._claimed.add(key)
        return made

    def _permission(
        self, name: str, tool: Tool, arguments: dict[str, Any], asked_before: bool
    ) -> Ruling | None:
        """The approval of this very call, if it has one. Suspends the run if it lacks a yes."""
        packet = self._packet
        rulings = [
            ruling
            for ruling in packet.rulings
            if ruling.wait.tool == name and effects.same(ruling.wait.arguments or {}, arguments)
        ]
        approval = next((ruling for ruling in rulings if ruling.command.command == "approve"), None)
        if approval is None and not asked_before:
            unconfirmed = tool.side_effect and packet.tentative and not any(map(_confirms, rulings))
            if unconfirmed or tool.approval:
                to_caller = unconfirmed and packet.request.can_answer
                self.hold(Proposal(tool=name, arguments=arguments, to_caller=to_caller))
        return approval


def _confirms(ruling: Ruling) -> bool:
    return ruling.command.command == "answer" and assent(ruling.command.text or "") is True


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    try:
        arguments: dict[str, Any] = plain(given)
    except ValueError as error:
        raise BadArguments(f"arguments must be JSON data: {error}") from None
    if (size := len(dumps(arguments))) > limits.CALL_BYTES:
        raise BadArguments(f"the arguments take {size:,} bytes, over {limits.CALL_BYTES:,}")
    return arguments


def _bind(
    function: Callable[..., Any], tool: Tool, arguments: dict[str, Any], key: str | None
) -> Callable[[], Any]:
    """Find wrong arguments here: a TypeError from the call would be an unknown effect."""
    if key is not None and "idempotency_key" in arguments:
        raise BadArguments("idempotency_key is given by the runtime")
    # Left to its default in one call and given in the next, it would make two keys of one effect.
    if absent := [
        name for name in (*tool.once_per, *tool.distinct_by) if arguments.get(name) is None
    ]:
        raise BadArguments(f"missing {', '.join(absent)}, which tells one effect from another")
    if tool.input_schema and (problem := schemas.violation(tool.input_schema, arguments)):
        raise BadArguments(problem)
    arguments = deepcopy(arguments) | ({} if key is None else {"idempotency_key": key})
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise BadArguments(str(error)) from None
    return partial(function, **arguments)


def _catchable(error: BaseException) -> Exception:
    """A tool's `sys.exit()` must not end the worker."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(describe(error))
