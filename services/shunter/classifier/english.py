"""This module keeps an encoder that knows only English from reading other languages.

Such a model gives a vector for any text, and texts that it cannot read all look alike to it. Its
own vocabulary shows what it knows: a word of another language falls into many small pieces.
"""

from collections.abc import Callable

from shunter.core.language.orders.lexicon import FOREIGN_WORDS
from shunter.core.language.text import WORD

Pieces = Callable[[str], int]
"""Returns into how many tokens a model splits a word."""

# A vocabulary for several languages is far larger than English BERT's, which has 30,522 tokens.
_ONE_LANGUAGE = 60_000
_ENGLISH = ("would", "because", "yesterday", "delivery", "cancelled")
_MAX_WORDS = 40
_MOST_STRANGE = 0.4


def is_english_only(vocabulary_size: int, pieces: Pieces) -> bool:
    return vocabulary_size < _ONE_LANGUAGE and all(pieces(word) == 1 for word in _ENGLISH)


def looks_english(text: str, pieces: Pieces) -> bool:
    """Return whether a normalised text is English. It may have a few names and typos."""
    words = [word for word in WORD.findall(text) if word.isalpha()][:_MAX_WORDS]
    strange = 0.0
    for word in words:
        if not word.isascii() or word in FOREIGN_WORDS:
            strange += 2
        elif (count := pieces(word)) > 1:
            strange += 0.5 if count == 2 else 1
    return strange <= _MOST_STRANGE * len(words)
