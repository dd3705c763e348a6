"""Hiding sensitive fields: by name, by known value and by pattern."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.contracts.request import Request
from shunter.policy import patterns

HIDDEN = "***"


class Mask:
    """Hides a packet's sensitive fields, all but `shown`, in any text or JSON value."""

    _names: Collection[str] = ()
    _patterns: Collection[str] = ()
    _values: Collection[str] = ()

    def __init__(self, packet: Packet, catalog: Catalog, shown: Collection[str] = ()) -> None:
        if sensitive := catalog.sensitive_fields:
            self._names = names = sensitive.keys() - shown
            self._patterns = [catalog.patterns[name] for name in names & catalog.patterns.keys()]
            self._values = set(_secrets(_data(packet), names))

    def __call__(self, value: Any) -> Any:
        if not self._names:
            return value
        if isinstance(value, dict):
            return {
                self.text(key): HIDDEN if key in self._names else self(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if type(value) is int and self.text(str(value)).strip("*") == "":
            return HIDDEN
        return self.text(value) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        return hide(text, self._values, self._patterns) if self._names else text

    def decided(self, text: str) -> int:
        """How much of the text is masked the same, whatever comes after it."""
        text, end = patterns.narrow(text), len(text)
        for pattern in self._patterns:
            end = min(end, len(text) - patterns.undecided(pattern, text))
        for value in self._values:
            starts = range(max(len(text) - len(value), 0), end)
            end = next((start for start in starts if value.startswith(text[start:])), end)
        return end


def secrets_of(packet: Packet, catalog: Catalog) -> dict[str, list[str]]:
    """The values of each sensitive field that a packet holds, for another branch to mask too."""
    names = catalog.sensitive_fields
    data = _data(packet) if names else []
    found = {name: sorted(set(_secrets(data, {name}))) for name in names}
    return {name: values for name, values in found.items() if values}


def _data(packet: Packet) -> list[Any]:
    """Wherever a field may stand under its name."""
    facts = {name: fact.value for name, fact in packet.facts.items()}
    reports = [step.report for step in packet.trail if step.report]
    known: list[Any] = [packet.request.context, facts, packet.secrets]
    known += [report.facts for report in reports]
    known += [[call.arguments, call.result] for report in reports for call in report.calls]
    return known + [[effect.arguments, effect.result] for effect in packet.effects]


def hide_in_request(text: str, request: Request, catalog: Catalog) -> str:
    """For a text that has no packet yet."""
    fields = catalog.sensitive_fields
    found_by = [field.pattern for field in fields.values() if field.pattern]
    return hide(text, set(_secrets(request.context, set(fields))), found_by) if fields else text


def hide(text: str, values: Collection[str], found_by: Collection[str]) -> str:
    """A star for each character, so that masking never makes a record larger."""
    spans = [span for pattern in found_by for span in patterns.tokens(pattern, text)]
    narrowed = patterns.narrow(text)
    for value in values:
        # Starring a short value out of a longer number would spoil that, and give the value away.
        whole = r"(?<![0-9A-Za-z]){}(?![0-9A-Za-z])" if len(value) < 6 else "{}"
        spans += [match.span() for match in re.finditer(whole.format(re.escape(value)), narrowed)]
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "*" * (end - start)
    return "".join(characters)


def _secrets(value: Any, names: set[str], named: bool = False) -> Iterator[str]:
    """The texts under any of these keys. One or two characters would match everywhere."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, names, named or key in names)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, names, named)
    elif named and value is not None and not isinstance(value, bool) and len(str(value)) > 2:
        yield patterns.narrow(str(value))
