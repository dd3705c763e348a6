"""The validator's service: it checks each agent's report, and runs users' own validators."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from shunter.catalog.code_loader import CodeLoader
from shunter.contracts import topics
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.packet import MAIN, Packet
from shunter.contracts.report import Answer, Escalation, Failure, Report
from shunter.core import fence
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.edits import Decide
from shunter.core.ledger_entry import Entry
from shunter.core.message import Delivery
from shunter.ledger.store import Decided, Ledger
from shunter.runtime.cluster_view import ClusterView
from shunter.runtime.consumer import Consumer
from shunter.runtime.service import Service
from shunter.usercode.draft import reason_to_refuse
from shunter.usercode.jobs import Job, describe
from shunter.validator import false_success
from shunter.validator.checks import check_report, failure_of
from shunter.validator.drafts import Words, draft_of, words_of

VALIDATOR_SECONDS = 10


@dataclass
class Validator(Service):
    view: ClusterView
    ledger: Ledger
    code: CodeLoader

    def consumers(self) -> Sequence[Consumer[Packet]]:
        return [ReportConsumer(self.view, self.ledger, self.code)]


class ReportConsumer(Consumer[Packet]):
    role = "validator"
    topic = topics.REPORTS.name
    has_lanes = is_resent = True

    def __init__(self, view: ClusterView, ledger: Ledger, code: CodeLoader) -> None:
        super().__init__(view)
        self._ledger, self._code = ledger, code

    def parse(self, delivery: Delivery) -> Packet:
        packet = decode(Packet, delivery.value)
        if not packet.trail or packet.step.report is None:
            raise Unreadable("invalid", "the packet holds no report")
        return packet

    def lane(self, record: Packet) -> str | None:
        """Each agent's reports have a lane, so that a slow validator delays no other agent."""
        return record.step.agent if _is_for_validators(record, self.view.catalog) else None

    async def decide(self, batch: Sequence[tuple[Delivery, Packet]]) -> Decided:
        ctx = self.ctx()
        return Decided.of([await self._decide(p, r, ctx) for _, p in batch if (r := p.step.report)])

    def take_shortcuts(self, records: Sequence[Packet]) -> Sequence[tuple[Packet, Decide]]:
        """Take the reports that no code of the user's has to see."""
        return [(p, partial(_check_in_place, p)) for p in records if self.lane(p) is None]

    async def _decide(self, packet: Packet, report: Report, ctx: DecisionContext) -> Decision:
        catalog, report = ctx.catalog, await self._whole(packet, report)
        failure = failure_of(packet, report, await self._made(packet, report, catalog), ctx)
        if not _is_for_validators(packet, catalog):
            return check_report(packet, report, failure, ctx)
        objection = partial(self._objection, packet, report, catalog)
        if words := words_of(report.action):
            objected = await objection(words)
            failure = failure or objected
        # A refusal's reason may quote what was refused, so it is checked like an agent's own.
        reason = report.action.reason if isinstance(report.action, Escalation) else ""
        reason = failure.detail if failure else reason
        is_checked = reason and catalog.validates_all(packet.step.agent)
        withhold = bool(is_checked and await objection(Words("reason", reason)))
        return check_report(packet, report, failure, ctx, withhold_reason=withhold)

    async def _made(self, packet: Packet, report: Report, catalog: Catalog) -> set[str]:
        """Return the tools that have taken effect. A step's packet lists only its own."""
        made = _made_by_branch(packet, report)
        if packet.branch != MAIN and false_success.unbacked(report.action, made, catalog):
            for entry in (await self._ledger.read([packet.key])).values():
                made |= _made_by_request(entry)
        return made

    async def _whole(self, packet: Packet, report: Report) -> Report:
        """Fetch the report's answer if it was stored by reference."""
        keys = _stored_apart(report)
        return _with_answer(report, await self._ledger.fetch(packet.key, keys)) if keys else report

    async def _objection(
        self, packet: Packet, report: Report, catalog: Catalog, words: Words
    ) -> Failure | None:
        draft = draft_of(words, packet, report, catalog)
        for name in catalog.validators_of(packet.step.agent):
            # A copy, since a packet that a validator changed would not pass the fence.
            ending = await Job(self._code.lazy(name), deepcopy(draft)).within(VALIDATOR_SECONDS)
            if ending.error is not None:
                why = clip(f"{name} raised {describe(ending.error)}")
                return Failure(kind="quality", reason="validator_error", detail=why, excused=True)
            if reason := reason_to_refuse(name, ending.value):
                return Failure(kind="quality", reason="validator_refused", detail=clip(reason))
        return None


def _check_in_place(packet: Packet, entry: Entry | None, ctx: DecisionContext) -> Decision:
    """Check a report in the transaction that stores it, where its whole entry is at hand."""
    if not fence.admits(entry, packet, "reported") or (report := packet.step.report) is None:
        return NOTHING
    if keys := _stored_apart(report):
        report = _with_answer(report, entry.fetch(keys))
    made = _made_by_branch(packet, report) | _made_by_request(entry)
    send, _, outcomes, _ = check_report(packet, report, failure_of(packet, report, made, ctx), ctx)
    return Decision(send, entry, outcomes)


def _stored_apart(report: Report) -> list[str]:
    action = report.action
    return [action.stored] if isinstance(action, Answer) and action.stored else []


def _with_answer(report: Report, found: Mapping[str, Any]) -> Report:
    """Put a stored answer in the place of its reference, or else the beginning that it has."""
    assert isinstance(report.action, Answer)
    text, output = found.get(report.action.stored or "") or (report.action.text, None)
    return report.but(action=Answer(text=text, output=output))


def _made_by_branch(packet: Packet, report: Report) -> set[str]:
    made = {effect.tool for effect in packet.effects if effect.status == "done"}
    return made | {call.tool for call in report.calls if call.ok}


def _made_by_request(entry: Entry) -> set[str]:
    return {claim.tool for claim in entry.claims if claim.state == "done"}


def _is_for_validators(packet: Packet, catalog: Catalog) -> bool:
    agent = packet.step.agent
    is_answer = isinstance(packet.action, Answer)
    return bool(catalog.validators_of(agent)) if is_answer else catalog.validates_all(agent)
