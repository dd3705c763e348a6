"""Reads a text as one request: by the examples, then by n-grams, and by the encoder if need be."""

import re
import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from .keywords import keyword_pattern
from .passages import passages
from .ridge import Matrix
from .scorer import Lessons, Scorer
from .text import SPACED_LETTER, WORD
from .vectors import Embedder

Lifts = Mapping[int, float]  # for some intents, the share of the way to a score of 1

_EXAMPLE_CONFIDENCE = 0.99
_RIVAL_CONFIDENCE = 0.75
_DECISIVE_MARGIN = 0.55
_BEYOND_A_LIFT = 0.15  # a keyword alone must not be decisive
_TOKEN = re.compile(f"{SPACED_LETTER}+")
_SERIAL = re.compile(r"\d{4}")
_NO_LIFTS: Lifts = MappingProxyType({})


@dataclass(frozen=True)
class Reading:
    scores: Matrix
    confidence: float

    @property
    def intent(self) -> int:
        return int(self.scores.argmax())

    @property
    def margin(self) -> float:
        ranked = np.sort(self.scores)
        return float(ranked[-1] - (ranked[-2] if len(ranked) > 1 else 0))


class Reader:
    """Intents are numbered, and texts are normalised."""

    def __init__(
        self,
        lessons: Lessons,
        encoder: Embedder | None,
        similarity: float,
        keywords: Sequence[Sequence[str]],
        keyword_weight: float,
    ) -> None:
        self._lessons = lessons
        self._full = self._quick = Scorer(lessons, None, 0)
        if encoder and similarity:
            self._full = Scorer(lessons, encoder, similarity, self._quick.ngrams)
        self.familiarity = self._quick.familiarity
        self.mistakes = self._full.mistakes
        patterns = enumerate(map(keyword_pattern, keywords))
        self._keywords = [(intent, pattern) for intent, pattern in patterns if pattern]
        self._keyword_weight = keyword_weight
        self._owners: dict[str, set[int]] = {}
        for intent, group in enumerate(lessons.examples):
            for text in group:
                self._owners.setdefault(_bare(text), set()).add(intent)
        groups = [*lessons.titles, *lessons.examples, *lessons.counter_examples]
        self._tokens = {token for group in groups for token in _TOKEN.findall(" ".join(group))}

    def example(self, text: str) -> Reading | None:
        """The catalog has said what an example is, whatever else it resembles."""
        if not (owners := self._owners.get(_bare(text))):
            return None
        scores = np.minimum(self._scores(self._quick, text, _NO_LIFTS, ()), 0.5)
        scores[list(owners)] = 1
        return Reading(scores, _EXAMPLE_CONFIDENCE / len(owners))

    def read(self, text: str, lifts: Lifts = _NO_LIFTS, without: Collection[int] = ()) -> Reading:
        """The intents in `without` are out of the running."""
        if (known := self.example(text)) and known.intent not in without:
            return known
        parts = passages(text, self.familiarity)
        if len(parts) == 1 and self._full is not self._quick:
            # The encoder is nine tenths of the cost, and hardly ever overturns so wide a lead.
            reading = self._read(self._quick, parts, lifts, without)
            lift = max([self._keyword_weight if self._keywords else 0, *lifts.values()])
            if reading.margin >= max(_DECISIVE_MARGIN, lift + _BEYOND_A_LIFT):
                if not self._lessons.counter_examples[reading.intent]:  # else meaning may veto
                    return reading
        return self._read(self._full, parts, lifts, without)

    def skim(self, text: str) -> Reading:
        """By n-grams and keywords alone, at a tenth of the cost."""
        return self._read(self._quick, passages(text, self.familiarity), _NO_LIFTS, ())

    def _read(
        self, scorer: Scorer, parts: list[str], lifts: Lifts, without: Collection[int]
    ) -> Reading:
        readings = [self._scores(scorer, part, lifts, without) for part in parts]
        chances = [scorer.confidence.of(scores) for scores in readings]
        if len(parts) == 1:
            return Reading(readings[0], chances[0])
        # Parts that say nothing are ignored. Parts that clearly ask for different things tie.
        bar = min(max(chances), _RIVAL_CONFIDENCE)
        scores = np.max([s for s, c in zip(readings, chances, strict=True) if c >= bar], axis=0)
        return Reading(scores, scorer.confidence.of(scores))

    def _scores(self, scorer: Scorer, text: str, lifts: Lifts, without: Collection[int]) -> Matrix:
        wording = _TOKEN.sub(self._without_serial, text).strip()
        size = len(self._lessons.titles)
        scores, allowed = np.zeros(size), np.ones(size)
        if WORD.search(wording):
            scores, allowed = scorer.scores(wording)
        matched = [(i, self._keyword_weight) for i, words in self._keywords if words.search(text)]
        for intent, share in [*matched, *lifts.items()]:
            scores[intent] += share * max(1 - scores[intent], 0)
        scores = np.minimum(scores, scores * allowed)
        if without:  # strictly last, so that a tie at zero cannot put one first
            scores[list(without)] = min(scores.min(), 0) - 0.01
        return scores

    def _without_serial(self, token: re.Match[str]) -> str:
        # An order number that no example has says nothing, yet it would be much of a short text.
        return "" if _SERIAL.search(token[0]) and token[0] not in self._tokens else token[0]


def _bare(text: str) -> str:
    return text.rstrip(string.whitespace + ".!?。") or text
