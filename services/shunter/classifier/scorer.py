"""This module learns from a catalog's examples to give each intent a raw score for a text.

It fits the regression of `ridge.py` with the similarity of `kernel.py`. A text is compared with the
landmarks: a bounded sample of the examples, the background phrases of `out_of_scope.py`, and the
counter-examples. The same fit also calibrates the confidence.
"""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from shunter.classifier import confidence
from shunter.classifier.embeddings import Embedder, encode, encode_all
from shunter.classifier.kernel import USUAL_SIMILARITY, Kernel
from shunter.classifier.ngrams import Ngrams
from shunter.classifier.out_of_scope import BACKGROUND
from shunter.classifier.ridge import Indices, Matrix, Ridge
from shunter.core.language.text import normalise

T = TypeVar("T")

_MAX_LANDMARKS = 2000
_MAX_EXAMPLES = 500  # for one intent, since holding it out takes time cubic in its examples
_MAX_HELD_OUT = 200  # intents; more would not move the confidence's few weights
_EXAMPLE_TRUST = 1 / 0.07
_BACKGROUND_TRUST = 1 / 0.3
_ALIKE = 0.4  # a counter-example that is less similar than this never vetoes completely
_CLEAR_LEAD = 0.08
_TAKEN = 0.25
_RECENT = 2000  # texts whose scores are kept, or fewer if they would pass _RECENT_SCORES
_RECENT_SCORES = 150_000
_BACKGROUND = [normalise(text) for text in BACKGROUND]


@dataclass(frozen=True)
class TrainingSet:
    """The normalised texts of each intent, indexed by the intent's number.

    An intent's titles are its name and its description, if it has one. They are learnt like
    examples, but are left out when the confidence is calibrated, because requests are not worded
    like them.
    """

    titles: Sequence[Sequence[str]]
    examples: Sequence[Sequence[str]]
    counter_examples: Sequence[Sequence[str]]
    caution: float
    """What is taken off the log-odds of every confidence."""


class Scorer:
    """Scores every intent for a text. The constructor fits it, and blocks while it does."""

    def __init__(
        self,
        training: TrainingSet,
        encoder: Embedder | None,
        similarity: float,
        ngrams: Ngrams | None = None,
    ) -> None:
        """Pass `ngrams` to share those of another scorer that has the same training set."""
        self._encoder = encoder
        self._recent = OrderedDict[bytes, tuple[Matrix, Matrix]]()
        self._room = max(min(_RECENT, _RECENT_SCORES // len(training.titles)), 100)
        pairs = zip(training.titles, training.examples, strict=True)
        groups = [[*titles, *_spread(examples, _MAX_EXAMPLES)] for titles, examples in pairs]
        own = [text for group in groups for text in group]
        listed = [(i, text) for i, group in enumerate(training.counter_examples) for text in group]
        counters = _spread(listed, _MAX_LANDMARKS)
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

        # Counter-examples are compared with, but not fitted. Fitting one to zero would count
        # against every intent, and it may well belong to another.
        against = np.array([-1] * (len(landmarks) - len(counters)) + [i for i, _ in counters])
        self._contested = {
            i: (np.flatnonzero(labels[landmarks] == i), np.flatnonzero(against == i))
            for i in {i for i, _ in counters}
        }

        likeness = self._kernel.rows(*select(background))[:, self._own_landmarks]
        trust = np.where(labels < 0, 0, _EXAMPLE_TRUST)
        trust[background] = np.where(_near_an_example(likeness), 0, _BACKGROUND_TRUST)

        ridge = Ridge(lambda rows: self._kernel.rows(*select(rows)), landmarks, labels, trust)
        self._weights = np.ascontiguousarray(ridge.weights(), np.float32)
        prior = confidence.prior_for(similarity / USUAL_SIMILARITY if encoder else 0)
        held_out = {
            i: [rows[len(training.titles[i]) :] for rows in ridge.held_out(i)]
            for i in range(len(groups))
        }
        self.confidence = _calibrate(held_out, prior, training.caution)
        self._taken_for = {i: self._taken(rows[0]) for i, rows in held_out.items()}

    def scores(self, text: str) -> tuple[Matrix, Matrix]:
        """Return each intent's score, and the share of that score that its counter-examples allow.

        A score is near 1 if the text is like the intent's examples, and otherwise near 0. The share
        is 0 if one of the intent's counter-examples is nearer to the text than its examples are.
        """
        if not self._encoder:
            return self._scores(text, None)
        # Callers repeat a few texts very often. The key is a hash, so that no text stays in memory.
        key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        # Each step is atomic, so threads need no lock, which a forked child could inherit held.
        found = self._recent.pop(key, None) or self._scores(text, encode(self._encoder, text)[None])
        self._recent[key] = found
        if len(self._recent) > self._room:
            self._recent.popitem(last=False)
        return found[0].copy(), found[1].copy()

    def _scores(self, text: str, vectors: NDArray[np.float32] | None) -> tuple[Matrix, Matrix]:
        row = self._kernel.rows([text], vectors).astype(np.float32)
        allowed = np.ones(len(self._weights))
        for intent, (examples, counters) in self._contested.items():
            lead = row[0, examples].max(initial=_ALIKE) - row[0, counters].max()
            allowed[intent] = min(max(lead / _CLEAR_LEAD, 0), 1)
        return np.asarray(np.vecdot(self._weights, row), np.float64), allowed

    def mistakes(self) -> list[tuple[int, int, int, int]]:
        """Return a row for each intent whose held-out examples were taken for another intent.

        A row has the intent, the other one, how many examples were mistaken, and how many there
        are.
        """
        return [
            (intent, other, count, len(taken))
            for intent, taken in self._taken_for.items()
            for other, count in Counter(taken).items()
            if other is not None and other != intent
        ]

    def _taken(self, scores: Matrix) -> list[int | None]:
        """Return the intent that each row of scores is taken for, or None if no score is high
        enough.
        """
        # An example that resembles nothing is not confused with whatever happens to come first.
        return [int(row.argmax()) if row.max() >= _TAKEN else None for row in scores]

    def familiarity(self, texts: Sequence[str]) -> Matrix:
        """Return how near each text's wording is to the nearest example's, without the encoder."""
        return np.asarray(self._kernel.rows(texts, None)[:, self._own_landmarks].max(axis=1))


def _near_an_example(likeness: Matrix) -> NDArray[np.bool_]:
    """Return which background phrases (rows) are too close to an example (columns) to fit to zero.

    An example that is itself small talk has a wider reach: "hello" also covers "good morning".
    """
    small_talk = likeness.max(axis=0) > 0.85
    return np.asarray((likeness > np.where(small_talk, 0.35, 0.6)).any(axis=1))


def _calibrate(
    held_out: dict[int, list[Matrix]], prior: confidence.Prior, caution: float
) -> confidence.Confidence:
    """Fit the confidence to the scores of held-out examples and held-out intents."""
    known, right, foreign = [], [], []
    for intent in _spread(range(len(held_out)), _MAX_HELD_OUT):
        without_one, without_all = held_out[intent]
        known.append(confidence.score_features(without_one))
        right.append(without_one.argmax(axis=1) == intent)
        foreign.append(confidence.score_features(without_all))
    return confidence.Confidence(
        prior,
        len(held_out),
        np.vstack(known),
        np.concatenate(right),
        np.vstack(foreign),
        caution,
    )


def _landmarks(sizes: list[int]) -> Indices:
    """Choose rows from each intent in turn, so that a large intent cannot crowd out a small one."""
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    # Start from the end of each group. If there is room for few, an example is worth more than a
    # title.
    turns = zip_longest(*(group[::-1] for group in groups))
    return np.array([row for turn in turns for row in turn if row is not None][:_MAX_LANDMARKS])


def _spread(items: Sequence[T], limit: int) -> list[T]:
    """Return at most `limit` of the items, evenly spaced."""
    count = min(len(items), limit)
    return [items[i * len(items) // count] for i in range(count)]
