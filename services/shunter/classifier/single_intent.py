"""This module classifies a text as one request.

It first looks for an example that equals the text, then scores it by n-grams, and calls the encoder
only if that leaves any doubt. In a cascade, each further encoder is called only if doubt remains.
"""

import re
import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from shunter.classifier.embeddings import Embedder, has_word, reads
from shunter.classifier.keywords import keyword_pattern
from shunter.classifier.passages import passages
from shunter.classifier.ridge import Matrix
from shunter.classifier.scorer import Scorer, TrainingSet
from shunter.classifier.spelling import Spelling
from shunter.core.language.text import SPACED_LETTER, WORD

Boosts = Mapping[int, float]  # for some intents, the share of the gap to a score of 1 to close

_EXAMPLE_CONFIDENCE = 0.99
_RIVAL_CONFIDENCE = 0.75
_DECISIVE_MARGIN = 0.55
_SETTLED = 0.95  # the confidence at which no later encoder is asked
_LEAD_OVER_A_BOOST = 0.15  # a keyword alone must not be decisive
_TOKEN = re.compile(f"{SPACED_LETTER}+")
_SERIAL = re.compile(r"\d{4}")
_NO_BOOSTS: Boosts = MappingProxyType({})


@dataclass(frozen=True)
class IntentScores:
    """The score of every intent, by its number, and the confidence in the best one."""

    scores: Matrix
    confidence: float
    in_scope: float = 1
    """The chance that the catalog serves the text at all."""

    @property
    def intent(self) -> int:
        return int(self.scores.argmax())

    @property
    def margin(self) -> float:
        ranked = np.sort(self.scores)
        return float(ranked[-1] - (ranked[-2] if len(ranked) > 1 else 0))


@dataclass(frozen=True)
class _Stage:
    """An encoder of a cascade, after the first."""

    encoder: Embedder
    scorer: Scorer
    unreadable: frozenset[int]
    """The intents that have examples, all in languages that the encoder does not know."""


class SingleIntentClassifier:
    """Classifies one request. It takes normalised texts, and knows intents by their numbers."""

    def __init__(
        self,
        training: TrainingSet,
        encoders: Sequence[Embedder],
        similarity: float,
        keywords: Sequence[Sequence[str]],
        keyword_weight: float,
    ) -> None:
        self._training = training
        self._full_scorer = self._ngram_scorer = Scorer(training, None, 0)
        self._later: list[_Stage] = []
        if encoders and similarity:
            ngrams = self._ngram_scorer.ngrams
            self._full_scorer, *later = (Scorer(training, e, similarity, ngrams) for e in encoders)
            self._later = [
                _Stage(encoder, scorer, _unreadable(training, encoder))
                for encoder, scorer in zip(encoders[1:], later, strict=True)
            ]
        self.familiarity = self._ngram_scorer.familiarity
        self.mistakes = self._full_scorer.mistakes
        patterns = enumerate(map(keyword_pattern, keywords))
        self._keywords = [(intent, pattern) for intent, pattern in patterns if pattern]
        self._keyword_weight = keyword_weight
        self._intents_of_example: dict[str, set[int]] = {}
        for intent, group in enumerate(training.examples):
            for text in group:
                self._intents_of_example.setdefault(_bare(text), set()).add(intent)
        groups = [*training.titles, *training.examples, *training.counter_examples]
        self._tokens = {token for group in groups for token in _TOKEN.findall(" ".join(group))}
        # Only an encoder's vocabulary can tell a slip from another word.
        words = self._tokens if encoders and similarity else ()
        self._spelling = Spelling(words, lambda word: has_word(encoders[0], word))

    def example(self, text: str) -> IntentScores | None:
        """Return the result for a text that equals an example, or None for any other text.

        An example has the intent that the catalog gives it, whatever else it resembles.
        """
        if not (intents := self._intents_of_example.get(_bare(text))):
            return None
        scores = np.minimum(self._scores(self._ngram_scorer, text, _NO_BOOSTS, ()), 0.5)
        scores[list(intents)] = 1
        return IntentScores(scores, _EXAMPLE_CONFIDENCE / len(intents))

    def read(
        self, text: str, boosts: Boosts = _NO_BOOSTS, without: Collection[int] = ()
    ) -> IntentScores:
        """Classify a text. The intents in `without` are ranked last."""
        if (known := self.example(text)) and known.intent not in without:
            return known
        parts = passages(text, self.familiarity)
        if len(parts) == 1 and self._full_scorer is not self._ngram_scorer:
            # The encoder is nine tenths of the cost, so skip it if n-grams give a wide lead. It
            # hardly ever overturns one.
            reading = self._read(self._ngram_scorer, parts, boosts, without)
            boost = max([self._keyword_weight if self._keywords else 0, *boosts.values()])
            if reading.margin >= max(_DECISIVE_MARGIN, boost + _LEAD_OVER_A_BOOST):
                if not self._training.counter_examples[reading.intent]:  # else meaning may veto
                    return reading
        reading = self._read(self._full_scorer, parts, boosts, without)
        for stage in self._later:
            if reading.confidence >= _SETTLED:
                break
            if reading.intent not in stage.unreadable and reads(stage.encoder, text):
                reading = self._read(stage.scorer, parts, boosts, without)
        return reading

    def skim(self, text: str) -> IntentScores:
        """Classify a text by n-grams and keywords alone, at a tenth of the cost of the encoder."""
        return self._read(self._ngram_scorer, passages(text, self.familiarity), _NO_BOOSTS, ())

    def _read(
        self, scorer: Scorer, parts: list[str], boosts: Boosts, without: Collection[int]
    ) -> IntentScores:
        readings = [self._scores(scorer, part, boosts, without) for part in parts]
        if len(parts) == 1:
            return IntentScores(readings[0], *scorer.confidence.of(readings[0]))
        chances = [scorer.confidence.of(scores)[0] for scores in readings]
        # Parts that say nothing are ignored. Parts that clearly ask for different things tie.
        bar = min(max(chances), _RIVAL_CONFIDENCE)
        scores = np.max([s for s, c in zip(readings, chances, strict=True) if c >= bar], axis=0)
        return IntentScores(scores, *scorer.confidence.of(scores))

    def _scores(
        self, scorer: Scorer, text: str, boosts: Boosts, without: Collection[int]
    ) -> Matrix:
        wording = _TOKEN.sub(self._as_read, text).strip()
        size = len(self._training.titles)
        scores, allowed = np.zeros(size), np.ones(size)
        if WORD.search(wording):
            scores, allowed = scorer.scores(wording)
        matched = [(i, self._keyword_weight) for i, words in self._keywords if words.search(text)]
        for intent, share in [*matched, *boosts.items()]:
            scores[intent] += share * max(1 - scores[intent], 0)
        scores = np.minimum(scores, scores * allowed)
        if without:  # strictly last, so that a tie at zero cannot put one first
            scores[list(without)] = min(scores.min(), 0) - 0.01
        return scores

    def _as_read(self, token: re.Match[str]) -> str:
        # An order number that no example has says nothing, yet it would be much of a short text.
        if _SERIAL.search(token[0]) and token[0] not in self._tokens:
            return ""
        return self._spelling.corrected(token[0])


def _unreadable(training: TrainingSet, encoder: Embedder) -> frozenset[int]:
    return frozenset(
        intent
        for intent, texts in enumerate(training.examples)
        if texts and not any(reads(encoder, text) for text in texts)
    )


def _bare(text: str) -> str:
    return text.rstrip(string.whitespace + ".!?。") or text
