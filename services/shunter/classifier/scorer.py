"""Learns a catalog's examples: the raw score of each intent for a text, and how to read scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from . import confidence
from .background import BACKGROUND
from .kernel import USUAL_SIMILARITY, Kernel
from .ngrams import Ngrams
from .ridge import Indices, Matrix, Ridge
from .text import normalise
from .vectors import Embedder, encode, encode_all

T = TypeVar("T")

_MAX_LANDMARKS = 2000
_MAX_EXAMPLES = 500  # for one intent: holding an intent out is cubic in its examples
_MAX_HELD_OUT = 200  # intents; more would not move the confidence's few weights
_EXAMPLE_TRUST = 1 / 0.07
_BACKGROUND_TRUST = 1 / 0.3
_ALIKE = 0.4  # a counter-example that is further off than this vetoes nothing outright
_CLEAR_LEAD = 0.08
_TAKEN = 0.25
_BACKGROUND = [normalise(text) for text in BACKGROUND]


@dataclass(frozen=True)
class Lessons:
    """Normalised texts, for each intent by its number. Titles are its name and any description.

    Titles are learnt like examples, but tell nothing about confidence: requests do not read so.
    """

    titles: Sequence[Sequence[str]]
    examples: Sequence[Sequence[str]]
    counter_examples: Sequence[Sequence[str]]


class Scorer:
    def __init__(
        self,
        lessons: Lessons,
        encoder: Embedder | None,
        similarity: float,
        ngrams: Ngrams | None = None,
    ) -> None:
        """`ngrams` are those of another scorer of the same lessons, to be shared."""
        self._encoder = encoder
        pairs = zip(lessons.titles, lessons.examples, strict=True)
        groups = [[*titles, *_spread(examples, _MAX_EXAMPLES)] for titles, examples in pairs]
        own = [text for group in groups for text in group]
        counters = _spread(
            [(i, text) for i, group in enumerate(lessons.counter_examples) for text in group],
            _MAX_LANDMARKS,
        )
        texts = own + _BACKGROUND + [text for _, text in counters]
        sizes = [*map(len, groups), len(texts) - len(own)]
        labels = np.repeat([*range(len(groups)), -1], sizes)
        background = len(own) + np.arange(len(_BACKGROUND))
        vectors = encode_all(encoder, texts) if encoder else None

        def select(rows: Indices) -> tuple[list[str], NDArray[np.float32] | None]:
            return [texts[row] for row in rows], None if vectors is None else vectors[rows]

        landmarks = np.concatenate([_landmarks(sizes[:-1]), np.flatnonzero(labels < 0)])
        wordings, meanings = select(landmarks)
        self.ngrams = ngrams or Ngrams(wordings)
        self._kernel = Kernel(self.ngrams, meanings, examples=len(own), similarity=similarity)
        self._own_landmarks = labels[landmarks] >= 0

        # Counter-examples are landmarks only to be compared with. Fitting one to zero would count
        # against every intent, and it may well belong to another.
        against = np.array([-1] * (len(landmarks) - len(counters)) + [i for i, _ in counters])
        self._contested = {
            i: (np.flatnonzero(labels[landmarks] == i), np.flatnonzero(against == i))
            for i in {i for i, _ in counters}
        }

        likeness = self._kernel.rows(*select(background))[:, self._own_landmarks]
        trust = np.where(labels < 0, 0, _EXAMPLE_TRUST)
        trust[background] = np.where(_claimed(likeness), 0, _BACKGROUND_TRUST)

        ridge = Ridge(lambda rows: self._kernel.rows(*select(rows)), landmarks, labels, trust)
        self._weights = np.ascontiguousarray(ridge.weights(), np.float32)
        prior = confidence.prior_for(similarity / USUAL_SIMILARITY if encoder else 0)
        held_out = {
            i: [rows[len(lessons.titles[i]) :] for rows in ridge.held_out(i)]
            for i in range(len(groups))
        }
        self.confidence = _calibrate(held_out, prior)
        self._taken_for = {i: self._taken(rows[0]) for i, rows in held_out.items()}

    def scores(self, text: str) -> tuple[Matrix, Matrix]:
        """Near 1 for an intent whose examples the text is like, and near 0 for the others.

        With them comes the share of each that may stand: 0 if a counter-example is nearer.
        """
        vectors = encode(self._encoder, text)[None] if self._encoder else None
        row = self._kernel.rows([text], vectors).astype(np.float32)
        allowed = np.ones(len(self._weights))
        for intent, (examples, counters) in self._contested.items():
            lead = row[0, examples].max(initial=_ALIKE) - row[0, counters].max()
            allowed[intent] = min(max(lead / _CLEAR_LEAD, 0), 1)
        return np.asarray(np.vecdot(self._weights, row), np.float64), allowed

    def mistakes(self) -> list[tuple[int, int, int, int]]:
        """An intent, another, how many left-out examples were taken for that, and of how many."""
        return [
            (intent, other, count, len(taken))
            for intent, taken in self._taken_for.items()
            for other, count in Counter(taken).items()
            if other is not None and other != intent
        ]

    def _taken(self, scores: Matrix) -> list[int | None]:
        # An example that resembles nothing is not confused with whatever happens to come first.
        return [int(row.argmax()) if row.max() >= _TAKEN else None for row in scores]

    def familiarity(self, texts: Sequence[str]) -> Matrix:
        """How near each text's wording is to any example's. The encoder is not called."""
        return np.asarray(self._kernel.rows(texts, None)[:, self._own_landmarks].max(axis=1))


def _claimed(likeness: Matrix) -> NDArray[np.bool_]:
    """The background phrases (rows) that must yield, being close to an example (columns).

    An example that is itself small talk claims widely: with "hello" comes "good morning".
    """
    small_talk = likeness.max(axis=0) > 0.85
    return np.asarray((likeness > np.where(small_talk, 0.35, 0.6)).any(axis=1))


def _calibrate(held_out: dict[int, list[Matrix]], prior: confidence.Prior) -> confidence.Confidence:
    known, right, foreign = [], [], []
    for intent in _spread(range(len(held_out)), _MAX_HELD_OUT):
        without_one, without_all = held_out[intent]
        known.append(confidence.evidence(without_one))
        right.append(without_one.argmax(axis=1) == intent)
        foreign.append(confidence.evidence(without_all))
    return confidence.Confidence(
        prior, len(held_out), np.vstack(known), np.concatenate(right), np.vstack(foreign)
    )


def _landmarks(sizes: list[int]) -> Indices:
    """Rows taken from each intent in turn, so that a large intent cannot crowd a small one out."""
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    # From the end: where there is room for few, an example is worth more than a title.
    turns = zip_longest(*(group[::-1] for group in groups))
    return np.array([row for turn in turns for row in turn if row is not None][:_MAX_LANDMARKS])


def _spread(items: Sequence[T], limit: int) -> list[T]:
    count = min(len(items), limit)
    return [items[i * len(items) // count] for i in range(count)]
