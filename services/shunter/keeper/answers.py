"""What a branch that has ended has to say: its agent's answer, a person's, or its plan's."""

from dataclasses import dataclass
from typing import Any

from shunter.contracts.codec import dumps
from shunter.contracts.packet import Packet, Part, Progress
from shunter.contracts.report import Answer
from shunter.contracts.verdict import End
from shunter.keeper import schedule
from shunter.ledger.entry import Entry
from shunter.policy import wording


@dataclass(frozen=True)
class Said:
    text: str = ""
    output: Any = None
    degraded: bool = False

    @property
    def is_only_output(self) -> bool:
        """Whether the text is only the output, written out for want of words."""
        return self.output is not None and self.text == dumps(self.output).decode()


def of(entry: Entry, packet: Packet, end: End) -> Said:
    """For a plan that did not complete, what its finished steps said."""
    if end.reason == "resolved":
        return Said(end.detail or wording.say(packet.language, "resolved"))
    if packet.plan and packet.plan.source != "consult":
        return _of_plan(entry, packet.plan, packet.language, end.status == "completed")
    action = packet.action
    if end.reason != "answered" or not isinstance(action, Answer):
        return Said()
    text, output = action.text, action.output
    if action.stored:
        text, output = entry.fetch([action.stored])[action.stored]
    return Said(text, output, packet.step.rung != "primary")


def _of_plan(entry: Entry, plan: Progress, language: str, completed: bool) -> Said:
    parts = [part for part in plan.parts if part.step]
    done = [part for part in parts if part.status == "completed"]
    missed = [part for part in parts if part.status in schedule.FAILED] if completed else []
    degraded = any(p.degraded for p in done) or any(p.reason != "withdrawn" for p in missed)
    final = next((s for s in plan.steps if s.final and s.id in {p.step for p in done}), None)
    if final is not None:
        done, missed = [part for part in done if part.step == final.id], []
    texts = [text for text, _ in schedule.said(done, entry) if text]
    ran = {part.step for part in done}
    output = {s.id: schedule.value_of(s, plan, entry) for s in plan.steps if s.id in ran} or None
    if final is not None and output:
        output = output[final.id] if final.for_each else schedule.said(done, entry)[0][1]
    if completed and not texts:
        texts = [dumps(output).decode() if output else wording.say(language, "nothing_to_do")]
    texts += [_apology(part, language) for part in missed if part.reason != "withdrawn"]
    return Said("\n\n".join(dict.fromkeys(texts)), output, degraded)


def _apology(part: Part, language: str) -> str:
    sentence = wording.say(language, "not_done").format(str(part.step).replace("_", " "))
    refused = part.status == "rejected"
    return f"{sentence} {wording.say(language, part.reason, 'rejected')}" if refused else sentence
