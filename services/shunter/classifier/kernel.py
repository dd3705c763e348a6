"""How alike two texts are, in meaning and in wording. A text is 1 to itself."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .ngrams import Ngrams

USUAL_SIMILARITY = 0.7
_INNER_LAYER = 0.4


class Kernel:
    """Compares texts with a fixed list of landmarks, of which it is given the n-grams and vectors.

    Vectors are indexed by text, encoder layer and dimension, and are None without an encoder.
    """

    def __init__(
        self,
        ngrams: Ngrams,
        vectors: NDArray[np.float32] | None,
        examples: int,
        similarity: float,
    ) -> None:
        self._ngrams = ngrams
        self._vectors = vectors
        # The n-grams' share. Their term in `rows` is itself damped by meaning, and the
        # confidence's prior was fitted with a quarter, so that is what the usual setting gives.
        self._wording = float(np.interp(similarity, [0, USUAL_SIMILARITY, 1], [1, 0.25, 0]))
        # The plain cosine reaches far from an example, and its cube stays near. A few examples
        # must each stand for much, while many must be told apart.
        self._reach = 0.2 + 0.7 * 25 / (25 + examples)

    def rows(
        self, texts: Sequence[str], vectors: NDArray[np.float32] | None
    ) -> NDArray[np.float64]:
        """A row for each text, and a column for each landmark."""
        wording = self._ngrams.cosines(texts)
        if vectors is None or self._vectors is None:
            return wording
        if len(texts) == 1:
            # A matrix product would wake BLAS's threads, which then spin between requests.
            cosines = np.vecdot(self._vectors, vectors).T[:, None].astype(np.float64)
        else:
            cosines = np.matmul(
                vectors.transpose(1, 0, 2), self._vectors.transpose(1, 2, 0), dtype=np.float64
            )
        last = cosines[0]
        both = (1 - _INNER_LAYER) * last + _INNER_LAYER * cosines[-1]
        meaning = self._reach * last + (1 - self._reach) * both * both * both
        # Shared words count for less between texts that mean different things.
        share = self._wording
        return np.asarray((1 - share) * meaning + share * wording * (1 + both) / 2)
