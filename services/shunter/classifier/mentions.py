"""Reads a text clause by clause: what it refuses, and the different things that it asks for.

Neither an embedding nor an n-gram can tell "I don't want a refund" from its opposite, and both
blur two requests into one unsure one. So refusals are cut out first, the rest is read whole, and
then its clauses are read singly to see whether they disagree.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .clauses import Clause, clauses, ends_something
from .reading import Lifts, Reader, Reading

_MAX_REFUSALS = 3
_MAX_CLAUSES = 5
_MAX_LENGTH = 240
_NAMED = 0.4
_MENTIONED = 0.5
_SURE = 0.75


@dataclass(frozen=True)
class Understood:
    reading: Reading
    mentions: Sequence[Reading] = ()


class Listener:
    def __init__(
        self, reader: Reader, titles: Sequence[Sequence[str]], examples: Sequence[Sequence[str]]
    ) -> None:
        self._reader = reader
        # The intents that a refusal can be a request for.
        self._declining = {
            intent
            for intent, texts in enumerate(examples)
            if ends_something(titles[intent][0])
            or any(clause.refused is not None for text in texts for clause in clauses(text))
        }

    def understand(self, text: str, lifts: Lifts) -> Understood:
        parts = clauses(text)
        refused: set[int] = set()
        for clause in self._likeliest([c for c in parts if c.refused], _MAX_REFUSALS):
            if (intent := self._refuses(clause)) is not None:
                refused.add(intent)
                parts.remove(clause)
        if refused:
            text = ", ".join(clause.text for clause in parts)
        whole = self._reader.read(text, lifts, without=refused)
        asked = [clause for clause in parts if not clause.is_reason]
        if len(asked) < 2:
            return Understood(whole)
        found: dict[int, Reading] = {}
        for clause in self._likeliest(asked, _MAX_CLAUSES):
            reading = self._reader.read(clause.text[:_MAX_LENGTH], without=refused)
            if reading.confidence >= _MENTIONED:
                found[reading.intent] = max(found.get(reading.intent, reading), reading, key=_sure)
        if len(found) < 2:
            return Understood(whole)
        return Understood(max(found.values(), key=_sure), list(found.values()))

    def _refuses(self, clause: Clause) -> int | None:
        thing = self._reader.read((clause.refused or "")[:_MAX_LENGTH])
        said = self._reader.read(clause.text[:_MAX_LENGTH])
        if said.intent in self._declining and not ends_something(clause.text):
            if said.intent == thing.intent or said.confidence > thing.confidence:
                return None
        best = max(thing, said, key=_sure)
        return best.intent if best.confidence >= _NAMED else None

    def _likeliest(self, parts: list[Clause], limit: int) -> list[Clause]:
        if len(parts) <= limit:
            return parts
        familiarity = self._reader.familiarity([clause.text[:_MAX_LENGTH] for clause in parts])
        chosen = sorted(np.argsort(-familiarity, kind="stable")[:limit])
        return [parts[i] for i in chosen if familiarity[i] > 0.2]


def _sure(reading: Reading) -> float:
    return reading.confidence
