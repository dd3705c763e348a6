"""This module checks, clause by clause, that every word of a text belongs to a plain order.

A plain order is one or more clauses that order the intent, with nothing beside them but courtesy,
values and reasons. The patterns here are written in `lexicon.py`'s letters for parts of speech.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from shunter.core.language.orders.learned_vocabulary import (
    ACTION,
    OWN,
    Vocabulary,
    Word,
    as_text,
    clauses_of,
    parts_of,
    words_of,
)
from shunter.core.language.orders.lexicon import STRUCTURE_WORDS, TOKEN, VALUE
from shunter.core.language.orders.reasons import Reason, reason_in
from shunter.core.language.orders.shapes import order_in
from shunter.core.language.text import normalise

LONGEST_TEXT = 500
"""A text of more characters than this is never a plain order, and is not read."""

_LONGEST_CLAUSE = 30  # in words
_MOST_BOUNDARIES = 16  # between two marks of punctuation; any two may enclose a clause
_COURTESY = re.compile(r"[HTPK]+|P\?T*|[HPN]*(?:[PNU]D[GN]*|N)[PNY]*T*")
_LABEL = re.compile(r"[HK]*(?=[^V]*V)[aGtkOWBIV]+[PY]*T*")
_GREETS_SOMEBODY = re.compile("[\u4e00-\u9fff]{2}[你您]好")
_SIGNATURE = re.compile(r"((?i:regards|sincerely)),?\s+(?P<name>[A-Z][a-z]+)\.?\s*$")
# A clause may begin without punctuation only where no reader would join it to the words before.
_OPENERS = frozenset("PLUQKRT")
_SUBJECTS = frozenset({"it", "it's", "its", "i", "i'm"})
_TO_A_VALUE = (
    r"(?:\b(?:(?:on)?to|for|new|rebook\b.* on) (?:\w+ ){0,2}"
    rf"|[到至成为新]\w{{0,3}}|{VALUE}改签){VALUE}"
)
# Of an intent's several values, one may be where a thing is now and not where it is to go: "send
# $50, my account is AC123456", "change my flight AAA100 on the 12th".
_AS_IT_IS_NOW = re.compile(
    rf"(?<!to )\bmy (?:account|card)(?: number)?(?: is)? {VALUE}"
    rf"|(?<![给到至向往入])我的[账帐卡][户号]?是?{VALUE}"
    rf"|{VALUE}.*(?:to my account|[到入给]我的[账帐卡])(?!.{{0,3}}{VALUE})"
    rf"|(?:\b(?:flight|booking|reservation|trip)(?: {VALUE})?(?: is)? on (?:the )?{VALUE}"
    rf"|(?:\bis|(?:change|move|switch) \w+ (?:flight|booking)) for (?:the )?{VALUE}"
    rf"|(?:\bmy |(?<![到至成为 ])){VALUE} ?的?(?:flight|航班))(?!.*{_TO_A_VALUE})"
)


class _Clause(NamedTuple):
    role: Literal["order", "pronoun", "aside"] | Reason
    """What the clause does. An order that does not say what it is for, such as "cancel that", is a
    `pronoun`. An `aside` is courtesy, or gives a value.
    """
    text: str
    firm: bool = False


def unexplained(text: str, vocabulary: Vocabulary, *, replied: bool) -> str | None:
    """Return the first words that keep a text from being a plain order, or None if it is one.

    The text must have `VALUE` in place of each value. `replied` says whether the caller has given
    another value in a reply.
    """
    found = _read(text, vocabulary)
    if isinstance(found, str):
        return found
    orders = [clause for clause in found if clause.role in ("order", "pronoun")]
    if not orders:
        return text
    for place, clause in enumerate(found):
        follows = any(earlier in orders for earlier in found[:place])
        if (
            (clause.role == "pronoun" and (follows or not (replied or VALUE in text)))
            or (clause.role == "before_a_firm_order" and (follows or not orders[0].firm))
            or (clause.role == "with_a_firm_order" and follows and not orders[0].firm)
        ):
            return clause.text
    return None


def is_plain_reply(text: str, vocabulary: Vocabulary) -> bool:
    """Return whether a reply holds nothing but values, courtesy, the order again or a reason."""
    return _has_only(text, vocabulary, "order", "aside", "anywhere")


def is_reason(text: str, vocabulary: Vocabulary) -> bool:
    """Return whether a reply to "why?" is one of the reasons that cannot take an order back."""
    return _has_only(text, vocabulary, "aside", "anywhere", "with_a_firm_order")


def _has_only(text: str, vocabulary: Vocabulary, *roles: str) -> bool:
    found = _read(text, vocabulary)
    return not isinstance(found, str) and all(clause.role in roles for clause in found)


def _read(text: str, vocabulary: Vocabulary) -> list[_Clause] | str:
    """Return the text's clauses, or else the first unexplained stretch between punctuation."""
    if len(text) > LONGEST_TEXT or len(normalise(text)) > LONGEST_TEXT:
        return text
    if (signed := _SIGNATURE.search(text)) and signed["name"].lower() not in STRUCTURE_WORDS:
        text = text[: signed.end(1)]
    found: list[_Clause] = []
    for stretch in clauses_of(text):
        read = _split(stretch.removesuffix(":"), vocabulary, text.count(VALUE))
        # "I got a call: send the money" quotes what follows.
        if not read or (stretch.endswith(":") and read[-1].role not in ("order", "aside")):
            return stretch
        found += read
    said = ", ".join(clause.text for clause in found)
    if vocabulary.changes and said.count(VALUE) > 1 and not re.search(_TO_A_VALUE, said):
        return said  # it does not say which value is the new one
    misplaced = vocabulary.fields > 1 and _AS_IT_IS_NOW.search(said)
    return misplaced[0] if misplaced else found


def _split(stretch: str, vocabulary: Vocabulary, values: int) -> list[_Clause] | None:
    """Split a stretch that has no punctuation into clauses that can all be read, or return None."""
    words = words_of(stretch, vocabulary.parts)
    if parts_of(words) == "h" or (vocabulary.chinese and _GREETS_SOMEBODY.fullmatch(stretch)):
        return [_Clause("anywhere", stretch)]
    readings: dict[int, list[_Clause]] = {0: []}
    if len(ends := list(_boundaries(stretch, words))) > _MOST_BOUNDARIES:
        return None
    for end in ends:
        for start in [start for start in readings if 0 < end - start <= _LONGEST_CLAUSE]:
            clause = _clause(words[start:end], vocabulary, values)
            # With no pause after it, a statement may be a condition: "有问题我要退款".
            runs_on = end < len(words) and words[end].part != "K"
            if clause and not (runs_on and clause.role == "before_a_firm_order"):
                readings[end] = [*readings[start], clause]
                break
    return readings.get(len(words))


def _boundaries(stretch: str, words: Sequence[Word]) -> Iterator[int]:
    """Yield the positions at which a clause may end. In Chinese, a space counts as a comma."""
    spaced = {
        count
        for count, token in enumerate(TOKEN.finditer(stretch), 1)
        if token[0] != VALUE and not token[0].isascii() and stretch.startswith(" ", token.end())
    }
    for place, tokens in enumerate(accumulate(len(word.tokens) for word in words[:-1]), 1):
        before, word = words[place - 1].part, words[place]
        opens = word.part in _OPENERS or word.tokens[0] in _SUBJECTS
        opens |= (before, word.tokens) == ("V", ("for",))  # "send it to AC123456 for rent"
        # No clause begins straight after thanks: "谢谢你帮我退款" thanks somebody for a past
        # refund.
        only_greeted = parts_of(words[:place]).strip("H") == ""
        if (opens and before != "T") or tokens in spaced or only_greeted:
            yield place
    yield len(words)


def _clause(words: Sequence[Word], vocabulary: Vocabulary, values: int) -> _Clause | None:
    """Read the words as an order, an aside or a reason. Return None if they are none of these."""
    parts, text = parts_of(words), as_text(words)
    if order := order_in(words, vocabulary, values):
        return _Clause("order" if order.says_what else "pronoun", text, order.firm)
    if _COURTESY.fullmatch(parts) or _LABEL.fullmatch(parts):
        return _Clause("aside", text)
    if "V" in parts and vocabulary.fields > 1:  # "12号我去不了了" is not the day that is wanted
        return None
    reason = _reason(words, vocabulary)
    return _Clause(reason, text) if reason else None


def _reason(words: Sequence[Word], vocabulary: Vocabulary) -> Reason | None:
    words = words[1:] if words[0].part == "K" else words
    because = bool(words) and words[0].part == "R"
    text, parts = as_text(words[because:]), parts_of(words)
    reason, is_english = reason_in(text), text.replace(VALUE, "").isascii()
    if not (reason or is_english):  # the intent's own nouns may be spoken of as goods are
        as_goods = "".join("货" if w.part == OWN else as_text([w]) for w in words[because:])
        reason = reason_in(as_goods)
    if text in vocabulary.reasons:
        reason = reason or "before_a_firm_order"
    elif (
        not (vocabulary.english if is_english else vocabulary.chinese)
        # "The refund is overdue" and "I cancelled it" speak of the action, so they are no reasons.
        # "My trip is cancelled" and "会议取消了" only share a word with it.
        or (ACTION in parts and is_english)
        or (set(parts) & set("AE") and reason in ("before_a_firm_order", "after_because"))
    ):
        return None
    if because:
        return reason and "anywhere"
    return None if reason == "after_because" else reason
