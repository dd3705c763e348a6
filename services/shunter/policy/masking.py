"""Hiding sensitive fields: by name, by known value and by pattern."""

import re
from collections.abc import Collection
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.policy import patterns

HIDDEN = "***"


class Mask:
    """Hides a packet's sensitive fields, all but `shown`, in any text or JSON value."""

    def __init__(self, packet: Packet, catalog: Catalog, shown: Collection[str] = ()) -> None:
        fields = {n: f for n, f in catalog.fields.items() if f.sensitive and n not in shown}
        self._names = set(fields)
        self._patterns = [field.pattern for field in fields.values() if field.pattern]
        if fields:
            known = [packet.request.context, {n: fact.value for n, fact in packet.facts.items()}]
            known += [step.report.facts for step in packet.trail if step.report]
            self._values = {
                leaf for found in known for n in fields for leaf in _leaves(found.get(n))
            }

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


def hide(text: str, values: Collection[str], found_by: Collection[str]) -> str:
    """A star for each character, so that masking never makes a record larger."""
    spans = [span for pattern in found_by for span in patterns.tokens(pattern, text)]
    narrowed = patterns.narrow(text)
    for value in values:
        spans += [match.span() for match in re.finditer(re.escape(value), narrowed)]
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "*" * (end - start)
    return "".join(characters)


def _leaves(value: Any) -> list[str]:
    """The texts that would give a value away. One or two characters would match everywhere."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in _leaves(item)]
    text = "" if value is None or isinstance(value, bool) else patterns.narrow(str(value))
    return [text] if len(text) > 2 else []
