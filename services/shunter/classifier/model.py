"""The classifier: kernel ridge regression on embeddings and n-grams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from .encoder import Encoder
from .ngrams import Ngrams
from .text import name_as_words, normalise


@dataclass(frozen=True)
class Guess:
    scores: tuple[tuple[str, float], ...]
    confidence: float
    margin: float


class Classifier:
    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        encoder: Encoder | None,
        *,
        descriptions: Mapping[str, str] = MappingProxyType({}),
        keywords: Mapping[str, Sequence[str]] = MappingProxyType({}),
    ) -> None:
        self._intents = sorted({*examples, *descriptions, *keywords})
        rows = [
            (normalise(text), label)
            for label, name in enumerate(self._intents)
            for text in (
                name_as_words(name),
                descriptions.get(name, ""),
                *examples.get(name, ()),
                *keywords.get(name, ()),
            )
            if text
        ]
        texts = [text for text, _ in rows]
        self._encoder, self._ngrams = encoder, Ngrams(texts)
        self._vectors = np.array([encoder.encode(text) for text in texts] if encoder else [])
        kernel = np.array([self._kernel(text) for text in texts]) + 0.1 * np.eye(len(rows))
        targets = np.eye(len(self._intents))[[label for _, label in rows]]
        self._weights = np.linalg.solve(kernel, targets)

    def _kernel(self, text: str) -> np.ndarray:
        grams: np.ndarray = self._ngrams.cosines([text])[0]
        if self._encoder is None:
            return grams
        cosines = self._vectors @ self._encoder.encode(text)
        return np.asarray(0.7 * (0.3 * cosines + 0.7 * cosines**3) + 0.3 * grams)

    def classify(self, text: str) -> Guess:
        scores = self._kernel(normalise(text[-2000:])) @ self._weights
        best = [(self._intents[i], round(float(scores[i]), 4)) for i in np.argsort(-scores)[:5]]
        margin = best[0][1] - (best[1][1] if len(best) > 1 else 0)
        confidence = 1 / (1 + np.exp(3.5 - 7 * best[0][1] - 10 * margin))
        return Guess(tuple(best), round(float(confidence), 4), round(margin, 4))
