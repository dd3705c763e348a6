"""This module turns a text into the token ids that a model was trained on.

The `tokenizers` library does the work, except for a multilingual unigram vocabulary. Its search
tree for one of those takes 300 MB and seconds to build, which is more than the model itself. So for
those models the library only normalises the text, and the pieces are looked up in a plain
dictionary.
"""

import json
import math
import re
import weakref
from array import array
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

Tokenise = Callable[[str], list[int]]

MAX_TOKENS = 128

_WORD = re.compile("▁[^▁]*|[^▁]+")  # "▁" is how these vocabularies write the start of a word


def load_tokenizer(path: Path, limit: int) -> Tokenise:
    """Read a `tokenizer.json`. A text over `limit` tokens keeps its start and its end marker."""
    spec = json.loads(path.read_bytes()) | {"padding": None, "truncation": None}
    model = spec["model"]
    if model.get("type") == "Unigram" and not model.get("byte_fallback"):
        tokenise: Tokenise = _Unigram(spec)
    else:
        tokenise = _from_library(spec)

    def within_limit(text: str) -> list[int]:
        ids = tokenise(text)
        return ids if len(ids) <= limit else ids[: limit - 1] + ids[-1:]

    return within_limit


def _from_library(spec: dict[str, Any]) -> Tokenise:
    tokenizer: Any = Tokenizer.from_str(json.dumps(spec))
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 added this step
        tokenizer = tokenizer.compile()
    return lambda text: list(tokenizer.encode(text).ids)


class _Unigram:
    """Splits a text into the pieces with the best total score."""

    def __init__(self, spec: dict[str, Any]) -> None:
        vocabulary, self._unknown = spec["model"]["vocab"], spec["model"]["unk_id"]
        markers = {token["id"] for token in spec["added_tokens"]}
        self._ids = {piece: i for i, (piece, _) in enumerate(vocabulary) if i not in markers}
        self._scores = array("d", (score for _, score in vocabulary))
        self._longest = max(map(len, self._ids))

        # A tokenizer that knows only single characters spells the normalised text out. The
        # markers keep their ids, since the library puts them around the text by number.
        leading = 1 + max(i for i in markers | {self._unknown} if i < len(markers) + 1)
        alphabet = vocabulary[:leading] + [e for e in vocabulary[leading:] if len(e[0]) == 1]
        # Nothing in a text may be read as a marker, so they get names that no word can hold.
        alphabet = [[f" {i}", 0.0] if i in markers else e for i, e in enumerate(alphabet)]
        self._letters = ["\0" if i in markers else e[0] for i, e in enumerate(alphabet)]
        model = spec["model"] | {"vocab": alphabet}
        speller: dict[str, Any] = spec | {"model": model, "added_tokens": []}
        self._spell = _from_library(speller | {"post_processor": None})
        frame = _from_library(speller)("")
        self._opening, self._closing = frame[:-1], frame[-1:]
        # Held weakly, or the vocabulary of a replaced encoder would stay around.
        weakly: Any = weakref.proxy(self)
        self._split_short = lru_cache(maxsize=4096)(partial(_Unigram._split, weakly))

    def __call__(self, text: str) -> list[int]:
        spelt = "".join(self._letters[letter] for letter in self._spell(text))
        pieces = []
        for word in _WORD.findall(spelt):  # in Chinese, a whole sentence
            pieces += self._split_short(word) if len(word) <= 16 else self._split(word)
        return self._opening + pieces + self._closing

    def _split(self, text: str) -> list[int]:
        # best[n] is the score of the best split of text[:n]; last[n] is its final piece.
        best = [0.0] + [-math.inf] * len(text)
        last = [(n - 1, self._unknown) for n in range(len(text) + 1)]
        for start, letter in enumerate(text):
            if letter not in self._ids:
                best[start + 1] = best[start]
                continue
            for end in range(start + 1, min(start + self._longest, len(text)) + 1):
                piece = self._ids.get(text[start:end])
                if piece is not None and best[start] + self._scores[piece] > best[end]:
                    best[end] = best[start] + self._scores[piece]
                    last[end] = (start, piece)
        ids, end = [], len(text)
        while end:
            end, piece = last[end]
            ids.append(piece)
        return ids[::-1]
