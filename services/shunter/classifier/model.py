"""This module is the classifier's entry point. It ranks a text's intents, and says how
sure it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

import numpy as np

from shunter.classifier.confidence import caution_for
from shunter.classifier.embeddings import Embedder
from shunter.classifier.kernel import USUAL_SIMILARITY
from shunter.classifier.likeness import likeness
from shunter.classifier.multi_intent import IntentsFound, MultiIntentClassifier
from shunter.classifier.passages import drop_middle
from shunter.classifier.ridge import Matrix
from shunter.classifier.scorer import TrainingSet
from shunter.classifier.single_intent import SingleIntentClassifier
from shunter.core.language.clauses import clauses
from shunter.core.language.text import name_as_words, normalise

_SHORTLIST = 5
_CONFUSED_SHARE = 0.25
_CONFUSED_EXAMPLES = 2  # one stray example among three is chance


@dataclass(frozen=True)
class Guess:
    """What the classifier makes of one text."""

    scores: tuple[tuple[str, float], ...]
    """The five best intents with their raw scores, best first."""
    confidence: float
    """The probability that the catalog serves the text at all, and that the first
    intent is right.
    """
    margin: float
    """The first score less the second. With only one intent, it is the first score."""
    mentions: tuple[tuple[str, float], ...] = ()
    """If the text asks for two or more different things, each intent with its confidence, in the
    order of the text. Refused intents are left out. The fields above then describe the surest one.
    """
    wordings: tuple[str, ...] = ()
    """For each of `mentions`, the normalised clauses that ask for it."""
    doubtful: tuple[str, ...] = ()
    """Those of the intents above that the text only asks about, denies or wonders about."""
    refused: tuple[str, ...] = ()
    """The intents that the text turns down."""
    unclear: tuple[tuple[str, str], ...] = ()
    """The normalised clauses that ask for something further, which no intent clearly fits. Each
    comes with its likeliest intent.
    """
    in_scope: float = 1
    """The probability that the catalog serves the text at all, which is part of `confidence`."""


class Classifier:
    """Learns intents from their examples, and classifies texts.

    The constructor blocks while it encodes the examples. Without an encoder, only n-grams are used.
    The intents are all those that `examples`, `descriptions` or `keywords` names, and their order
    does not matter.

    `similarity` weighs meaning against wording, from 0 (n-grams alone) to 1 (the encoder alone).
    `keyword_weight` is the share of the gap to a score of 1 that a keyword closes for its intent.
    `later` are more accurate encoders, each of which reads what those before it are unsure of.
    `caution` replaces the one that `caution_for` gives a catalog of this size.
    """

    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        encoder: Embedder | None,
        *,
        descriptions: Mapping[str, str] = MappingProxyType({}),
        keywords: Mapping[str, Sequence[str]] = MappingProxyType({}),
        counter_examples: Mapping[str, Sequence[str]] = MappingProxyType({}),
        similarity: float = USUAL_SIMILARITY,
        keyword_weight: float = 0.4,
        later: Sequence[Embedder] = (),
        caution: float | None = None,
    ) -> None:
        self._intents = names = sorted({*examples, *descriptions, *keywords})
        if not names:
            raise ValueError("A classifier needs at least one intent, and the catalog has none.")
        self._numbers = {name: number for number, name in enumerate(names)}
        count = sum(map(len, examples.values()))
        training = TrainingSet(
            titles=[[name_as_words(n), *_distinct([descriptions.get(n, "")])] for n in names],
            examples=[_distinct(examples.get(name, ())) for name in names],
            counter_examples=[_distinct(counter_examples.get(name, ())) for name in names],
            caution=caution_for(len(names), count) if caution is None else caution,
        )
        words = [keywords.get(name, ()) for name in names]
        encoders = [encoder, *later] if encoder else []
        self._single = SingleIntentClassifier(training, encoders, similarity, words, keyword_weight)
        self._likeness = partial(likeness, encoder=encoder, similarity=similarity)
        self._multi = MultiIntentClassifier(self._single, training)

    def classify(self, text: str, favoured: Mapping[str, float] = MappingProxyType({})) -> Guess:
        """Classify a text. This blocks for milliseconds, and several threads may call it at once.

        The same text always gets the same guess. `favoured` gives, for some intents, the share of
        the gap to a score of 1 that is closed, as a keyword would close it.
        """
        text = normalise(drop_middle(text))
        if known := self._single.example(text):
            return self._guess(IntentsFound(known, clauses=clauses(text)))
        boosts = {self._numbers[n]: share for n, share in favoured.items() if n in self._numbers}
        return self._guess(self._multi.classify(text, boosts))

    def confusions(self) -> list[tuple[str, str, float]]:
        """Return the pairs of intents that are confused often enough for a warning, the worst
        first.

        Each row has an intent, the intent that its held-out examples are taken for, and the share
        of its examples that are.
        """
        found = [
            (self._intents[intent], self._intents[other], round(count / total, 4))
            for intent, other, count, total in self._single.mistakes()
            if count >= _CONFUSED_EXAMPLES and count / total >= _CONFUSED_SHARE
        ]
        return sorted(found, key=lambda row: (-row[2], row))

    def likeness(self, texts: Sequence[str]) -> Matrix:
        """Return how alike each pair of texts is, where 1 is equal. It blocks to encode them."""
        return self._likeness([normalise(drop_middle(text)) for text in texts])

    def _guess(self, found: IntentsFound) -> Guess:
        reading, mentions = found.reading, [each.reading for each in found.mentions]
        scores = reading.scores.round(4) + 0.0  # no negative zero
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        margin = scores[best[0]] - (scores[best[1]] if len(best) > 1 else 0)
        named = list(dict.fromkeys([*map(int, best), *(m.intent for m in mentions)]))
        doubtful = self._multi.doubtful(found.clauses, named)
        return Guess(
            scores=tuple((self._intents[i], float(scores[i])) for i in best),
            confidence=round(reading.confidence, 4),
            margin=round(float(margin), 4),
            mentions=tuple((self._intents[m.intent], round(m.confidence, 4)) for m in mentions),
            wordings=tuple(each.words for each in found.mentions),
            doubtful=tuple(self._intents[i] for i in doubtful),
            refused=tuple(self._intents[i] for i in sorted(found.refused)),
            unclear=tuple((c.words, self._intents[c.reading.intent]) for c in found.unclear),
            in_scope=round(reading.in_scope, 4),
        )


def _distinct(texts: Sequence[str]) -> list[str]:
    return sorted({normalise(drop_middle(text)) for text in texts} - {""})
