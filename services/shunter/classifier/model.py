"""The classifier: from a text to the likeliest intents, and the chance that the first is right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from .clauses import clauses
from .kernel import USUAL_SIMILARITY
from .mentions import Listener, Understood
from .passages import clip
from .reading import Reader
from .scorer import Lessons
from .text import name_as_words, normalise
from .vectors import Embedder

_SHORTLIST = 5
_CONFUSED_SHARE = 0.25
_CONFUSED_EXAMPLES = 2  # one stray example among three is chance


@dataclass(frozen=True)
class Guess:
    scores: tuple[tuple[str, float], ...]  # the best five intents' raw scores, best first
    confidence: float  # the probability that the first is right, and so in scope at all
    margin: float  # the first score less the second; with one intent, the first
    mentions: tuple[tuple[str, float], ...] = ()
    """If the text asks for two or more different things: each intent and its confidence, in the
    order mentioned, less any that it refuses. The other fields then describe the surest."""
    wordings: tuple[str, ...] = ()
    """For each of `mentions`, the clauses that ask for it, normalised."""
    doubtful: tuple[str, ...] = ()
    """Of the intents above, those that the text only asks about, denies or muses on."""
    refused: tuple[str, ...] = ()
    """The intents that it turns down."""


class Classifier:
    """Making one blocks while it encodes the examples. Without an encoder it uses n-grams alone.

    The intents are all that `examples`, `descriptions` or `keywords` names, in any order.
    `similarity` weighs meaning against wording, from 0 (n-grams alone) to 1 (the encoder alone).
    `keyword_weight` is the share of the way to a score of 1 that a keyword takes its intent.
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
    ) -> None:
        self._intents = names = sorted({*examples, *descriptions, *keywords})
        if not names:
            raise ValueError("A classifier needs at least one intent, and the catalog has none.")
        self._numbers = {name: number for number, name in enumerate(names)}
        lessons = Lessons(
            titles=[[name_as_words(n), *_distinct([descriptions.get(n, "")])] for n in names],
            examples=[_distinct(examples.get(name, ())) for name in names],
            counter_examples=[_distinct(counter_examples.get(name, ())) for name in names],
        )
        words = [keywords.get(name, ()) for name in names]
        self._reader = Reader(lessons, encoder, similarity, words, keyword_weight)
        self._listener = Listener(self._reader, lessons)

    def classify(self, text: str, favoured: Mapping[str, float] = MappingProxyType({})) -> Guess:
        """Blocks for milliseconds. Threads may share it, and equal texts get equal guesses.

        `favoured` takes intents a share of the way to a score of 1, as a keyword does.
        """
        text = normalise(clip(text))
        if known := self._reader.example(text):
            return self._guess(Understood(known, clauses=clauses(text)))
        lifts = {self._numbers[n]: share for n, share in favoured.items() if n in self._numbers}
        return self._guess(self._listener.understand(text, lifts))

    def confusions(self) -> list[tuple[str, str, float]]:
        """An intent, the one that its left-out examples are taken for, and their share.

        Worst first, and only those worth a warning.
        """
        found = [
            (self._intents[intent], self._intents[other], round(count / total, 4))
            for intent, other, count, total in self._reader.mistakes()
            if count >= _CONFUSED_EXAMPLES and count / total >= _CONFUSED_SHARE
        ]
        return sorted(found, key=lambda row: (-row[2], row))

    def _guess(self, understood: Understood) -> Guess:
        reading, mentions = understood.reading, [each for each, _ in understood.mentions]
        scores = reading.scores.round(4) + 0.0  # no negative zero
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        margin = scores[best[0]] - (scores[best[1]] if len(best) > 1 else 0)
        named = list(dict.fromkeys([*map(int, best), *(m.intent for m in mentions)]))
        doubtful = self._listener.doubtful(understood.clauses, named)
        return Guess(
            scores=tuple((self._intents[i], float(scores[i])) for i in best),
            confidence=round(reading.confidence, 4),
            margin=round(float(margin), 4),
            mentions=tuple((self._intents[m.intent], round(m.confidence, 4)) for m in mentions),
            wordings=tuple(wording for _, wording in understood.mentions),
            doubtful=tuple(self._intents[i] for i in doubtful),
            refused=tuple(self._intents[i] for i in sorted(understood.refused)),
        )


def _distinct(texts: Sequence[str]) -> list[str]:
    return sorted({normalise(clip(text)) for text in texts} - {""})
