"""The context budget: which of the things that an agent is shown have to be shortened, and how."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from shunter.contracts.base import clip
from shunter.policy import patterns

SUMMARY_CHARACTERS = 240

_WORD = re.compile(r"[0-9A-Za-z][0-9A-Za-z_.:/@=?&%#+-]*")
# An address, a code of letters and digits, a long number or a date. Not "3rd", "12.5" or "1,200".
_IDENTIFIER = re.compile(r"://|@|\d{4}|[A-Za-z][-_#]?\d|\d[A-Za-z]+\d")


def tokens(text: str) -> int:
    """An estimate that needs no tokenizer: four ASCII characters, or any other one."""
    plain = len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain


def identifiers(text: str, found_by: Collection[str]) -> list[str]:
    """Each once: those that look like one, and those that a field's pattern finds."""
    words = dict.fromkeys(word.rstrip(".:/?&#+-=") for word in _WORD.findall(patterns.narrow(text)))
    fields = [value for pattern in found_by for value in patterns.values(pattern, text)]
    return list(dict.fromkeys([*filter(_IDENTIFIER.search, words), *fields]))


@dataclass(frozen=True)
class Piece:
    """An earlier turn, a finding, or the result of an earlier step."""

    name: str
    text: str
    found_by: Collection[str] = ()

    @cached_property
    def _identifiers(self) -> list[str]:
        return identifiers(self.text, self.found_by)

    def summarised(self, summary: str | None = None) -> str:
        """Whoever wrote the summary, no identifier is left to it."""
        most = SUMMARY_CHARACTERS // (
            1 if (summary or self.text)[:SUMMARY_CHARACTERS].isascii() else 2
        )
        start = clip(summary or self.text, most)
        kept = set(identifiers(start, self.found_by))
        rest = [name for name in self._identifiers if name not in kept]
        return f"{start} [also: {' '.join(rest)}]" if rest else start

    def dropped(self) -> str:
        return f"[left out{': ' if self._identifiers else ''}{' '.join(self._identifiers)}]"


def fit(pieces: Sequence[Piece], room: int) -> tuple[list[Piece], list[Piece]]:
    """Those to summarise and those to drop, oldest first, until they fit or none is left."""
    sizes = {piece.name: tokens(piece.text) for piece in pieces}
    over = sum(sizes.values()) - room
    shortened: dict[str, str] = {}
    for how in ("summarised", "dropped"):
        for piece in pieces:
            if over > 0 and (saved := sizes[piece.name] - tokens(getattr(piece, how)())) > 0:
                shortened[piece.name] = how
                sizes[piece.name] -= saved
                over -= saved
    return (
        [piece for piece in pieces if shortened.get(piece.name) == "summarised"],
        [piece for piece in pieces if shortened.get(piece.name) == "dropped"],
    )
