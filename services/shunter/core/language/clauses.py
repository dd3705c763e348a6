"""This module splits a normalised text into clauses, and says whether each is a request.

It goes by fixed lists of function words, in English and Chinese. Other languages are split at
punctuation alone. Every repeat in a pattern is bounded, so the time is linear in the text's length.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from shunter.core.language.non_orders import HEDGES, Form, forms_of
from shunter.core.language.refusals import split_refusal
from shunter.core.language.text import WORD, normalise

Role = Literal["request", "statement", "aside"]
"""What a clause does. An `aside` gives a reason, a condition or a time for another clause."""

# "And" joins two clauses or two things ("a refund and an invoice"), but not "terms and conditions".
_AFTER_AND = (
    r"(?:i|we|it|my|an?|the|also|then|please|just|can|could|would|will|do|does|don't|is|are|has|"
    r"have|what|where|when|why|how|which|who|"
    r"\w{2,20} (?:my|me|it|the|this|that|an?|to|\w{0,4}\d{3,20}))\b"
)
_BREAK = re.compile(
    r"[;!。\n—]|(?<=\?)|(?<!\d),|,(?!\d)|\.(?= |$)| - "
    rf"| (?=(?:and|plus) {_AFTER_AND}|(?:as well as|but|because|instead of|rather than|and not) )"
    r"|(?=但是|不过|而是|而不是|因为|另外|顺便|然后|以及|同时|并(?![不没非未])|还要|还想)"
    r"|(?<=不要了)|(?<=不想要了)|(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])"
)
# These two patterns fix commas before the split. The first adds one to "I want a refund not a
# voucher". The second removes those that part a "not" from its verb.
_CORRECTION = re.compile(
    r"(\b(?:want|need|like)(?: (?!(?:is|was|are|am|do|did|does|why)\b)\w{1,20}){1,4})"
    r" not (?=(?:an?|the|to|\w{2,20}(?<!ed)(?<!ing) it)\b)"
)
_PARENTHESIS = re.compile(r"(?:(?<=do not)|(?<=don't)), [^,.]{1,40},(?= (?:want|need)\b)")
_LINK = re.compile(
    r"(?:(?:and|also|plus|then|as well as|but|so)\b ?){1,3}"
    r"|但是|不过|而是|另外|顺便|然后|以及|同时|并且?|还(?=[要想])"
)
_CONTRAST = ("but", "so", "但是", "不过", "而是")
_REASON = re.compile(
    r"(?:because|since(?! when)|cause|as (?:i|it|my|the)|otherwise)\b|因为|由于|否则|不然"
)
_SETTING = re.compile(
    r"(?:if|unless|after|before|once|while|without|in case|when (?:i|we|it|my))\b"
    r"|如果|要是|既然|最好|.{0,12}(?:以后|之后|过后|完后|结束后|的时候)$"
)
_REQUEST = re.compile(
    r"\?$|^(?:can|could|would|will|do|does|is|are|has|have|what|where|when|why|how|which|who)\b"
    r"|\b(?:please|want|need|'d like|'d love|would like|tell me|let me know)\b"
    # An order opens with a verb and its object, so with no pronoun, preposition or conjunction.
    r"|^(?!(?:i|we|it|you|they|he|she|there|that|this|for|in|on|at|with|without|to|from"
    r"|if|unless|after|before|once|while)\b)"
    r"\w{2,20}(?<!ed)(?<!ing) (?:my|me|it|the|this|that|an?|to|\w{0,4}\d{3,20})\b"
    r"|[请帮想要查吗呢哪]|给我|麻烦|怎么|什么|多少|如何|告诉"
)
_ASKS_POLITELY = re.compile(r"[查看问].{0,20}(?:哪|多少|几点|什么时候)")
_TROUBLE = re.compile(r"n't\b|\b(?:not|never|no|cannot|cant|wont)\b|[没未]|不[了到上开能]|无法")


@dataclass(frozen=True)
class Clause:
    text: str
    """The clause, without the word that links it to the one before."""
    role: Role
    added: bool
    """Whether it follows a word such as "and" or "also", which announces one more request."""
    refused: str | None
    """What the clause turns down, or None if it is not a refusal."""
    forms: frozenset[Form]
    """The ways in which the clause falls short of an order."""

    @property
    def is_reason(self) -> bool:
        return bool(_REASON.match(self.text))

    @property
    def reports_trouble(self) -> bool:
        return bool(_TROUBLE.search(self.text))


def clauses(text: str) -> list[Clause]:
    found: list[Clause] = []
    added = False
    text = _CORRECTION.sub(r"\1, i don't want ", _PARENTHESIS.sub("", text))
    parts = [part.strip() for part in _BREAK.split(text) if WORD.search(part)]
    for part, following in pairwise([*parts, ""]):
        if link := _LINK.match(part):
            added = not link[0].startswith(_CONTRAST)
            part = part[link.end() :]
        if not WORD.search(part):
            continue  # "Also, ..." keeps its link for the clause that follows
        for piece, refused in split_refusal(part, following):
            found.append(Clause(piece, _role(piece), added, refused, forms_of(piece)))
            added = False
    return found


def hedges(text: str) -> bool:
    """Return whether any clause asks, refuses, wonders or speaks of something already done.

    The text need not be normalised.
    """
    return any(c.refused is not None or c.forms & HEDGES for c in clauses(normalise(text)))


def is_a_question(text: str) -> bool:
    """Return whether any clause asks something. The text need not be normalised."""
    text = normalise(text)
    return bool(_ASKS_POLITELY.search(text)) or any("question" in c.forms for c in clauses(text))


def _role(clause: str) -> Role:
    if _REASON.match(clause):
        return "aside"
    if _REQUEST.search(clause):
        return "request"
    return "aside" if _SETTING.match(clause) else "statement"
