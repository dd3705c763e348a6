"""Catching a report that contradicts what its tools returned, such as an invented receipt number.

Only identifiers and figures are compared. Whether a sentence follows from the evidence is a
question for a user's own validator.
"""

import re
from collections.abc import Iterator
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.contracts.report import Answer, Report
from shunter.policy import patterns

_TOKEN = re.compile(r"[0-9A-Za-z]+(?:[-_][0-9A-Za-z]+)*")
# What R-1001 and R-9999, or re_3Kx9 and re_77ab, have in common.
_PREFIX = re.compile(r"[A-Za-z]{1,8}[-_]|[A-Za-z]{1,8}(?=\d{3})")
_NUMBERED = re.compile(r"(id|receipt|number|no|ref|reference|号)$", re.I)


def contradiction(packet: Packet, report: Report, catalog: Catalog) -> str | None:
    calls = [call for call in report.calls if call.ok]
    effects = [c for c in calls if c.tool in catalog.tools and catalog.tools[c.tool].side_effect]
    if any(call.omitted for call in calls):
        # What was too large to keep could back any claim but one about a side effect.
        calls = effects
    if not calls:
        return None
    results = [call.result for call in calls]
    answer = report.action if isinstance(report.action, Answer) else Answer(text="")
    # Nothing that an agent wrote is evidence: not its facts, nor what it gave its tools.
    given = [packet.text, packet.request.context, [r.command.text for r in packet.rulings]]
    given += [[fact.value for fact in packet.facts.values() if fact.source != "agent"]]
    given += [[c.result for step in packet.trail if step.report for c in step.report.calls]]
    given += [[e.result for e in packet.effects], [[t.text, t.answer] for t in packet.history]]
    given += [report.cited]
    returned = _text(results)
    evidence = f"{returned}\n{_text(given)}".casefold()
    claimed = _text([answer.text, answer.output, report.facts])

    kinds = {_kind(token) for token in _TOKEN.findall(returned)} - {None}
    suspects = [token for token in _TOKEN.findall(claimed) if _kind(token) in kinds]
    for field in catalog.fields.values():
        if field.pattern and patterns.tokens(field.pattern, returned):
            suspects += patterns.values(field.pattern, claimed)
    for suspect in dict.fromkeys(suspects):
        if not _stands_in(evidence, suspect.casefold()):
            return f"it names {suspect}, which no tool returned and the caller did not give"

    receipts = [call.result for call in effects]
    words = _TOKEN.findall(claimed)
    for number in [
        str(v)
        for n, v in _pairs(receipts, "id")
        if _NUMBERED.search(n) and re.fullmatch(r"\d{5,}", str(v))
    ]:
        # A bare number could be anything, so it is suspect only in the place of the real one.
        for word in () if number in words else words:
            if word.isdigit() and len(word) == len(number) and not _stands_in(evidence, word):
                return f"it names {word}, where the tool returned {number}"
    figures = {name for name, value in _pairs(receipts) if any(map(str.isdigit, str(value)))}
    recorded = {(name, _figure(value)) for name, value in _pairs(results)}
    for name, value in _pairs([answer.output, report.facts]):
        if name in figures and value is not None and (name, _figure(value)) not in recorded:
            return f"it gives {name} as {value}, which is not what the tool returned"
    return None


def _kind(token: str) -> str | None:
    prefix = _PREFIX.match(token)
    if prefix is None or sum(map(str.isdigit, token)) == 0:
        return None
    return prefix[0]


def _stands_in(evidence: str, token: str) -> bool:
    return re.search(rf"(?<![0-9a-z]){re.escape(token)}(?![0-9a-z])", evidence) is not None


def _figure(value: Any) -> str:
    """The same for 50, 50.0 and "50.00"."""
    text = str(value)
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text


def _pairs(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, with the key that it stands under."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _pairs(item, name)
    elif name:
        yield name, value


def _text(value: Any) -> str:
    return patterns.narrow("\n".join(f"{name}\n{item}" for name, item in _pairs(value, " ")))
