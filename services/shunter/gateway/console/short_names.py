"""This module shortens names that are shown together, and keeps the parts in which they differ."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from unicodedata import east_asian_width


def tell_apart(names: Iterable[str], columns: int) -> dict[str, str]:
    """Return a form of each name that fits in so many columns. A Chinese character takes two.

    A long name keeps its two ends. If that makes several names read the same, each also keeps the
    place where they part, for as long as there is room.
    """
    forks: dict[str, list[int]] = {name: [] for name in names}
    short = {name: _shorten(name, (), columns) for name in forks}
    for _ in range((columns - 3) // 3 - 1):
        readers = defaultdict(list)
        for name, shown in short.items():
            readers[shown].append(name)
        for alike in (group for group in readers.values() if len(group) > 1):
            fork = next(n for n, column in enumerate(zip_longest(*alike)) if len({*column}) > 1)
            for name in alike:
                forks[name].append(fork)
                short[name] = _shorten(name, forks[name], columns)
    return short


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def _shorten(name: str, forks: Sequence[int], columns: int) -> str:
    """Keep equal stretches of a name, as long as will fit: its ends, and one round each fork."""
    if width(name) <= columns:
        return name
    for size in range(columns // (len(forks) + 2), 0, -1):
        starts = (0, *(max(fork - size // 2, 0) for fork in forks), max(len(name) - size, 0))
        shown, end = "", 0
        for start in sorted(starts):
            shown += "…" * (start > end) + name[max(start, end) : start + size]
            end = start + size
        if width(shown) <= columns:
            return shown
    return "…"
