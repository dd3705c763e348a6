"""Users' regular expressions. RE2 matches in linear time, so none can hang a service."""

import re
from functools import lru_cache
from typing import Any

import re2

# Full-width letters, digits and signs to ASCII, one for one, so that positions stay the same.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20, 0xA0: 0x20}
_ANCHORS = ("^", "$", r"\A", r"\z")
_PIECE = re.compile(r"\\Q.*?\\E|\\[pP]\{.*?\}|\\.|\[\^?\]?(?:\[:.*?:\]|\\.|[^\]])*\]|[\^$]", re.S)
_EDGE = "[^0-9A-Za-z]"
_SYNTAX = re.compile(
    r"""\\Q(?P<quoted>.*?)(?:\\E|$)
    | \\[AbBz] | \{\d+(?:,\d*)?\} | \(\?P?<\w+> | \(\?(?P<flags>[imsU-]*)[:)] | [()|*+?^$]
    | (?P<atom> \\[pPx]\{.*?\} | \\x.. | \\[pP]. | \\[0-7]{1,3} | \\.
              | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\] | . )""",
    re.S | re.X,
)


def narrow(text: str) -> str:
    return text if text.isascii() else text.translate(_NARROW)


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> Any:
    """Raises ValueError, with the reason, for a pattern that RE2 does not take."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(error.args[0].decode()) from None


def matches_rule(rule: str, text: str) -> bool:
    search = compiled(f"(?i){rule}").search
    return any(search(form.strip()) for form in {text, narrow(text)})


def tokens(pattern: str, text: str) -> list[tuple[int, int]]:
    """Where the pattern stands as a whole token. Chinese may touch it, but no letter or digit."""
    text = narrow(text) + " "
    # A pattern anchored to describe the whole value means the same as one that is not.
    bare = _PIECE.sub(lambda piece: "" if piece[0] in _ANCHORS else piece[0], pattern)
    found = compiled(f"(?:^|{_EDGE})({bare}){_EDGE}")
    data, spans, position, characters, counted = text.encode(), [], 0, 0, 0
    while (match := found.search(data, position)) and position < len(data):
        start, end = match.span(1)
        position = max(end, position + 1)  # the edge after it may also be the edge before the next
        if end > start:
            characters += len(data[counted:start].decode())
            spans.append((characters, characters + len(data[start:end].decode())))
            counted = start
    return spans


def values(pattern: str, text: str) -> list[str]:
    """The different tokens in the text that match, in order."""
    return list(dict.fromkeys(narrow(text[start:end]) for start, end in tokens(pattern, text)))


def undecided(pattern: str, text: str) -> int:
    """How many of a narrowed text's last characters more text could make part of a match."""
    return len(_run_at_end(pattern).search(text.encode())[0].decode())


@lru_cache(maxsize=4096)
def _run_at_end(pattern: str) -> Any:
    """Finds the last characters of a text that could all be within one match of the pattern.

    RE2 cannot say that a match is under way. But each character of a match fits one of the
    pattern's atoms, so none is under way from before a character that fits no atom.
    """
    atoms, flags = [], "i"
    for token in _SYNTAX.finditer(pattern):
        atoms += [token["atom"]] if token["atom"] else []
        atoms += [f"\\x{{{ord(character):x}}}" for character in token["quoted"] or ""]
        flags += "s" * ("s" in (token["flags"] or ""))
    any_atom = "|".join(atoms)
    return compiled(f"(?:{any_atom}|(?{flags}:{any_atom}))*\\z")
