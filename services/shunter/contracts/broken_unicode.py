"""This module repairs text that holds half of a surrogate pair, such as half an emoji.

A program that cuts UTF-16 text to a length can leave one half of a pair behind. UTF-8 cannot encode
that half, so it is replaced with U+FFFD, the replacement character.
"""


class Repaired(str):
    """Text with a lone surrogate replaced. It is refused as an id: two ids could become one."""

    __slots__ = ()


def well_formed(text: str) -> str:
    """Replace each lone surrogate with U+FFFD. If there is none, return the same object."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def marked(text: str) -> str:
    """Like `well_formed`, but text that had to be changed is returned as `Repaired`."""
    repaired = well_formed(text)
    return text if repaired is text else Repaired(repaired)
