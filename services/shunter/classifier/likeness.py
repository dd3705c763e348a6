"""This module compares callers' texts with each other, for tools that group or sample them."""

from collections.abc import Sequence

import numpy as np

from shunter.classifier.embeddings import Embedder, encode
from shunter.classifier.kernel import Kernel
from shunter.classifier.ngrams import Ngrams
from shunter.classifier.ridge import Matrix


def likeness(texts: Sequence[str], encoder: Embedder | None, similarity: float) -> Matrix:
    """Return the kernel of each pair of normalised texts. It blocks while it encodes them all."""
    # `encode_all` is not used, because it would keep the vectors of callers' texts on disk.
    vectors = np.array([encode(encoder, text) for text in texts]) if encoder else None
    return Kernel(Ngrams(texts), vectors, len(texts), similarity).rows(texts, vectors)
