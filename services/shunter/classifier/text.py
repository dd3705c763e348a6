"""Brings a text to one spelling, and cuts it into words and sentences."""

import re
import unicodedata

# Scripts that put no space between words. Each of their characters counts as a word.
UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u3040-\u30ff"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"  # Chinese characters
)
SPACED_LETTER = rf"[^\W_{UNSPACED}]"
WORD = re.compile(rf"[{UNSPACED}]|{SPACED_LETTER}+|[\u2600-\u27bf\U0001f300-\U0001faff]")

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff\ufe0f]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。!?])(?=[^\x00-\x7f])|(?<=。)|\n")


def normalise(text: str) -> str:
    """Lower case, with full-width forms made plain and single spaces. Line breaks stay."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower().replace("’", "'")
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))


def name_as_words(name: str) -> str:
    """`track_parcel`, `track-parcel` and `TrackParcel` all read "track parcel"."""
    return normalise(re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", name))


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if WORD.search(part)]
