"""This module reads a misspelt word as the catalog's word that was meant.

One wrong letter breaks a word into other tokens, so the encoder no longer sees its meaning. In a
short text that word is often all there is to go by.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import count

_SHORTEST = 5  # a shorter word is one slip away from too many others
_LONGEST = 30


class Spelling:
    """Corrects words to those of a catalog.

    `is_a_word` tells the language's own words, which stay: "cancer" is not a slip for "cancel".
    """

    def __init__(self, words: Collection[str], is_a_word: Callable[[str], bool]) -> None:
        self._words, self._is_a_word = words, is_a_word
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for word in words:
            if len(word) >= _SHORTEST - 1 and word.isalpha():
                for key in _keys(word):
                    self._by_key[key].append(word)

    def corrected(self, word: str) -> str:
        """Return the catalog's word that is one slip away, if there is just one, or else `word`.

        The first letter must be right, which keeps "deactivate" from becoming "reactivate".
        """
        if word in self._words or not (_SHORTEST <= len(word) <= _LONGEST and word.isalpha()):
            return word
        similar = (other for key in _keys(word) for other in self._by_key.get(key, ()))
        meant = {other for other in similar if _is_one_slip(word, other)}
        return meant.pop() if len(meant) == 1 and not self._is_a_word(word) else word


def _keys(word: str) -> tuple[str, str]:
    """Return two keys, of which a slip after the first letter leaves at least one as it is."""
    return word[:3], word[0] + word[-1]


def _is_one_slip(typed: str, word: str) -> bool:
    """Return whether two different words differ by a letter, or by the order of two letters."""
    if abs(len(typed) - len(word)) > 1:
        return False
    same = next(at for at in count() if typed[at : at + 1] != word[at : at + 1])
    typed, word = typed[same:], word[same:]
    swapped = typed[1:2] + typed[:1] + typed[2:]
    return word in (typed[1:], swapped) or word[1:] in (typed, typed[1:])
