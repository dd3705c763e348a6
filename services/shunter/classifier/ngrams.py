"""Compares a text with the examples by TF-IDF over word and character n-grams.

scikit-learn's vectoriser would drop unseen n-grams before it takes the norm, so a long text with
one familiar word would look just like that word. It also costs a millisecond a call.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .text import WORD


def _word_grams(words: list[str]) -> list[str]:
    return words + [f"{first} {second}" for first, second in pairwise(words)]


def _character_grams(words: list[str]) -> list[str]:
    padded = [f"<{word}>" for word in words]
    return [f"#{w[i : i + n]}" for w in padded for n in (3, 4, 5) for i in range(len(w) - n + 1)]


def _count(text: str) -> list[Counter[str]]:
    words = WORD.findall(text)
    return [Counter(_word_grams(words)), Counter(_character_grams(words))]


class Ngrams:
    def __init__(self, examples: Sequence[str]) -> None:
        seen = Counter(gram for text in examples for kind in _count(text) for gram in kind)
        self._unseen = 1 + math.log(1 + len(examples))
        self._grams = {
            gram: (column, self._unseen - math.log(1 + count))
            for column, (gram, count) in enumerate(seen.items())
        }
        self._examples = self._vectors(examples).T.tocsr()

    def cosines(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """A row for each text, and a column for each example."""
        return np.asarray((self._vectors(texts) @ self._examples).toarray())

    def _vectors(self, texts: Sequence[str]) -> sparse.csr_array:
        values: list[float] = []
        columns: list[int] = []
        ends = [0]
        for text in texts:
            kinds = _count(text)
            for kind in kinds:
                known, squares = [], 0.0
                for gram, count in kind.items():
                    column, rarity = self._grams.get(gram, (-1, self._unseen))
                    weight = rarity * (1 + math.log(count))
                    squares += weight * weight
                    if column >= 0:
                        columns.append(column)
                        known.append(weight)
                norm = math.sqrt(squares * len(kinds))
                values += [weight / norm for weight in known]
            ends.append(len(values))
        return sparse.csr_array(
            (np.array(values), np.array(columns, np.int32), np.array(ends, np.int32)),
            shape=(len(texts), len(self._grams)),
        )
