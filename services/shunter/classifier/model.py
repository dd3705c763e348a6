"""The classifier: from a text to the likeliest intents, and the chance that the first is right."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from .encoder import Encoder
from .keywords import keyword_pattern
from .passages import clip, passages
from .ridge import Matrix
from .scorer import Scorer
from .text import SPACED_LETTER, WORD, name_as_words, normalise

_SHORTLIST = 5
_KEYWORD_WEIGHT = 0.4  # the share of the way to a score of 1
_EXAMPLE_CONFIDENCE = 0.99
_RIVAL_CONFIDENCE = 0.75
_DECISIVE_MARGIN = 0.55  # above what a keyword gives alone
_TOKEN = re.compile(f"{SPACED_LETTER}+")
_SERIAL = re.compile(r"\d{4}")


@dataclass(frozen=True)
class Guess:
    scores: tuple[tuple[str, float], ...]  # the best five intents' raw scores, best first
    confidence: float  # the probability that the first is right, and so in scope at all
    margin: float  # the first score less the second; with one intent, the first


class Classifier:
    """Making one blocks while it encodes every example. Without an encoder it uses n-grams alone.

    The intents are all that any of the three mappings names, and their order does not matter.
    """

    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        encoder: Encoder | None,
        *,
        descriptions: Mapping[str, str] = MappingProxyType({}),
        keywords: Mapping[str, Sequence[str]] = MappingProxyType({}),
    ) -> None:
        self._intents = sorted({*examples, *descriptions, *keywords})
        if not self._intents:
            raise ValueError("A classifier needs at least one intent, and the catalog has none.")
        titles = [
            [name_as_words(name), *_distinct([descriptions.get(name, "")])]
            for name in self._intents
        ]
        texts = [_distinct(examples.get(name, ())) for name in self._intents]
        self._quick = Scorer(titles, texts, None)
        self._full = Scorer(titles, texts, encoder) if encoder else self._quick
        self._keywords = [
            (intent, pattern)
            for intent, name in enumerate(self._intents)
            if (pattern := keyword_pattern(keywords.get(name, ())))
        ]
        self._owners: dict[str, set[int]] = {}
        for intent, group in enumerate(texts):
            for text in group:
                self._owners.setdefault(_bare(text), set()).add(intent)
        self._tokens = {t for group in titles + texts for t in _TOKEN.findall(" ".join(group))}

    def classify(self, text: str) -> Guess:
        """Blocks for milliseconds. Threads may share it, and equal texts get equal guesses."""
        text = normalise(clip(text))
        if owners := self._owners.get(_bare(text)):
            # The catalog has said what this text is, whatever else it resembles.
            scores = np.minimum(self._scores(self._quick, text), 0.5)
            scores[list(owners)] = 1
            return self._guess(scores, _EXAMPLE_CONFIDENCE / len(owners))

        parts = passages(text, self._quick.familiarity)
        if len(parts) == 1 and self._full is not self._quick:
            # The encoder is nine tenths of the cost, and hardly ever overturns so wide a lead.
            guess = self._read(self._quick, parts)
            if guess.margin >= _DECISIVE_MARGIN:
                return guess
        return self._read(self._full, parts)

    def _read(self, scorer: Scorer, parts: list[str]) -> Guess:
        readings = [self._scores(scorer, part) for part in parts]
        chances = [scorer.confidence.of(scores) for scores in readings]
        if len(parts) == 1:
            return self._guess(readings[0], chances[0])
        # Parts that say nothing are ignored. Parts that clearly ask for different things tie.
        bar = min(max(chances), _RIVAL_CONFIDENCE)
        scores = np.max([s for s, c in zip(readings, chances, strict=True) if c >= bar], axis=0)
        return self._guess(scores, scorer.confidence.of(scores))

    def _scores(self, scorer: Scorer, text: str) -> Matrix:
        wording = _TOKEN.sub(self._without_serial, text).strip()
        scores = scorer.scores(wording) if WORD.search(wording) else np.zeros(len(self._intents))
        for intent, pattern in self._keywords:
            if pattern.search(text):
                scores[intent] += _KEYWORD_WEIGHT * max(1 - scores[intent], 0)
        return scores

    def _without_serial(self, token: re.Match[str]) -> str:
        # An order number that no example has says nothing, yet it would be much of a short text.
        return "" if _SERIAL.search(token[0]) and token[0] not in self._tokens else token[0]

    def _guess(self, scores: Matrix, confidence: float) -> Guess:
        scores = scores.round(4) + 0.0  # no negative zero
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        margin = scores[best[0]] - (scores[best[1]] if len(best) > 1 else 0)
        return Guess(
            scores=tuple((self._intents[i], float(scores[i])) for i in best),
            confidence=round(float(confidence), 4),
            margin=round(float(margin), 4),
        )


def _distinct(texts: Sequence[str]) -> list[str]:
    return sorted({normalise(clip(text)) for text in texts} - {""})


def _bare(text: str) -> str:
    return text.rstrip(string.whitespace + ".!?。") or text
