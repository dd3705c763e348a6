"""Learns a catalog's examples: the raw score of each intent for a text, and how to read scores."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from . import confidence
from .background import BACKGROUND
from .encoder import Encoder
from .kernel import Kernel
from .ridge import Indices, Matrix, Ridge
from .text import normalise

T = TypeVar("T")

_MAX_LANDMARKS = 2000
_MAX_EXAMPLES = 500  # for one intent: holding an intent out is cubic in its examples
_MAX_HELD_OUT = 200  # intents; more would not move the confidence's four weights
_EXAMPLE_TRUST = 1 / 0.07
_BACKGROUND_TRUST = 1 / 0.3
_BACKGROUND = [normalise(text) for text in BACKGROUND]


class Scorer:
    """Intents are numbered. Each has examples, and titles: its name and any description.

    Titles are learnt like examples, but tell nothing about confidence: requests do not read so.
    """

    def __init__(
        self,
        titles: Sequence[Sequence[str]],
        examples: Sequence[Sequence[str]],
        encoder: Encoder | None,
    ) -> None:
        self._encoder = encoder
        groups = [[*t, *_spread(e, _MAX_EXAMPLES)] for t, e in zip(titles, examples, strict=True)]
        own = [text for group in groups for text in group]
        texts = own + _BACKGROUND
        sizes = [*map(len, groups), len(_BACKGROUND)]
        labels = np.repeat([*range(len(groups)), -1], sizes)
        background = np.flatnonzero(labels < 0)
        vectors = None
        if encoder:
            vectors = np.array([*map(encoder.layers, own), *_background_vectors(encoder)])

        def select(rows: Indices) -> tuple[list[str], NDArray[np.float32] | None]:
            return [texts[row] for row in rows], None if vectors is None else vectors[rows]

        landmarks = np.concatenate([_landmarks(sizes[:-1]), background])
        self._kernel = Kernel(*select(landmarks), examples=len(own))
        self._own_landmarks = labels[landmarks] >= 0

        likeness = self._kernel.rows(*select(background))[:, self._own_landmarks]
        trust = np.full(len(texts), _EXAMPLE_TRUST)
        trust[background] = np.where(_claimed(likeness), 0, _BACKGROUND_TRUST)

        ridge = Ridge(lambda rows: self._kernel.rows(*select(rows)), landmarks, labels, trust)
        self._weights = np.ascontiguousarray(ridge.weights(), np.float32)
        prior = confidence.WITH_ENCODER if encoder else confidence.NGRAMS_ALONE
        self.confidence = _calibrate(ridge, [len(each) for each in titles], prior)

    def scores(self, text: str) -> Matrix:
        """Near 1 for an intent whose examples the text is like, and near 0 for the others."""
        vectors = self._encoder.layers(text)[None] if self._encoder else None
        row = self._kernel.rows([text], vectors).astype(np.float32)
        return np.asarray(np.vecdot(self._weights, row), np.float64)

    def familiarity(self, texts: Sequence[str]) -> Matrix:
        """How near each text's wording is to any example's. The encoder is not called."""
        return np.asarray(self._kernel.rows(texts, None)[:, self._own_landmarks].max(axis=1))


def _claimed(likeness: Matrix) -> NDArray[np.bool_]:
    """The background phrases (rows) that must yield, being close to an example (columns).

    An example that is itself small talk claims widely: with "hello" comes "good morning".
    """
    small_talk = likeness.max(axis=0) > 0.85
    return np.asarray((likeness > np.where(small_talk, 0.35, 0.6)).any(axis=1))


def _calibrate(ridge: Ridge, titles: list[int], prior: confidence.Prior) -> confidence.Confidence:
    known, right, foreign = [], [], []
    for intent in _spread(range(len(titles)), _MAX_HELD_OUT):
        without_one, without_all = (rows[titles[intent] :] for rows in ridge.held_out(intent))
        known.append(confidence.evidence(without_one))
        right.append(without_one.argmax(axis=1) == intent)
        foreign.append(confidence.evidence(without_all))
    return confidence.Confidence(
        prior, len(titles), np.vstack(known), np.concatenate(right), np.vstack(foreign)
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


@lru_cache(maxsize=1)
def _background_vectors(encoder: Encoder) -> list[NDArray[np.float32]]:
    return [encoder.layers(text) for text in _BACKGROUND]
