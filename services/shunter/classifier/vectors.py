"""What the classifier needs of an encoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Embedder(Protocol):
    @property
    def fingerprint(self) -> str:
        """Equal fingerprints promise equal vectors."""

    def layers(self, text: str) -> NDArray[np.float32]:
        """One or two unit vectors of any width, in rows. May block; threads call it at once."""


def encode_all(encoder: Embedder, texts: Sequence[str]) -> NDArray[np.float32]:
    return np.array([encoder.layers(text) for text in texts], np.float32)
