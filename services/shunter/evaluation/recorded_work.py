"""This module gathers a run's calls and answer from the harness, and has the scorer judge them."""

from collections.abc import Sequence
from copy import deepcopy

from shunter.catalog.project import Project
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import decode
from shunter.contracts.event import Event
from shunter.contracts.packet import Packet
from shunter.contracts.report import Call
from shunter.contracts.result import Result
from shunter.core.message import Message
from shunter.core.rules import facts
from shunter.evaluation import scorers
from shunter.evaluation.answer_checks import Work
from shunter.evaluation.cases import Case
from shunter.evaluation.sandbox import is_stubbed
from shunter.sdk.app import Shunter
from shunter.sdk.client import Client
from shunter.server.node import Node
from shunter.testing import Harness
from shunter.usercode.draft import Draft


class RecordingHarness(Harness):
    """This harness keeps the workers' reports, which hold the arguments that events lack.

    It takes them as they are published, because the bus deletes a report once it is validated.
    """

    def __init__(self, app: Shunter) -> None:
        super().__init__(app)
        self._reports: list[Message] = []

    def take_reports(self) -> list[Packet]:
        """Return the packet of each agent's run since the last call. A resent one counts once."""
        taken, self._reports = self._reports, []
        packets = [decode(Packet, message.value) for message in taken]
        return list({(p.key, p.branch, len(p.trail)): p for p in packets}.values())

    async def _start(self) -> tuple[Node, Client]:
        node, client = await super()._start()
        await node.outbox.shortcuts.remove([topics.REPORTS.name])  # Each report is to be seen.
        publish = node.bus.publish

        async def recorded(messages: Sequence[Message]) -> None:
            self._reports += [m for m in messages if m.topic == topics.REPORTS.name]
            await publish(messages)

        node.bus.publish = recorded  # type: ignore[method-assign]
        return node, client


def work_of(
    case: Case, result: Result, packets: list[Packet], events: list[Event], project: Project
) -> Work:
    catalog = project.catalog
    calls = [call for p in packets if p.step.report for call in p.step.report.calls]
    calls += _undos(result, events)
    if stub := _stub_in_the_way([packet.step.agent for packet in packets], catalog):
        why = f"a stub stands in for the agent {stub}, so its calls and answer cannot be scored"
        return Work(result.answer, calls, unscorable=why)
    # A report that was too large or too late has lost its calls.
    if case.expects_calls and sum(event.type == "tool_called" for event in events) > len(calls):
        return Work(result.answer, calls, unscorable="some of its tool calls are not on record")
    if case.scorer is None:
        return Work(result.answer, calls)
    last = next((p for p in reversed(packets) if p.request_id == result.request_id), None)
    draft = Draft(
        answer=result.answer,
        output=result.output,
        calls=deepcopy(calls),
        text=case.text,
        inputs=facts.inputs(last, facts.declared_for(last.step, catalog), catalog) if last else {},
        intent=result.intent or "",
        agent=last.step.agent if last else "",
    )
    scorer = project.code.lazy(case.scorer)
    objection = scorers.objection(case.scorer, scorer, draft, case.scorer_timeout)
    return Work(result.answer, calls, objection)


def _undos(result: Result, events: list[Event]) -> list[Call]:
    """Return the calls that the runtime made to undo effects, which are in no agent's report."""
    given = {effect.key: effect.arguments or {} for effect in result.effects}
    made = [e.data for e in events if e.type == "tool_called" and "undoes" in e.data]
    return [Call(tool=d["tool"], arguments=given.get(d["key"], {}), ok=d["ok"]) for d in made]


def _stub_in_the_way(path: list[str], catalog: Catalog) -> str | None:
    """Return a stubbed agent that had the last word, or whose real self might have made calls."""
    for name in reversed(path):
        if (agent := catalog.agents.get(name)) is None:
            return name
        has_tools = catalog.tools_for(name, list(agent.capabilities))
        if is_stubbed(agent) and (name == path[-1] or has_tools):
            return name
    return None
