"""This module decides whether one clause orders the intent.

Known words are not enough: "thanks for the refund" has only those. The clause must also have the
shape of an order. The shapes are written in the letters that `lexicon.py` gives to parts of speech.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shunter.core.language.orders import lexicon
from shunter.core.language.orders.learned_vocabulary import (
    ACTION,
    OWN,
    PARTICIPLE,
    Vocabulary,
    Word,
    as_text,
    parts_of,
    without_courtesy,
)
from shunter.core.language.refusals import ENDING

_ORDER = re.compile(
    r"""[HK]*+
    (?:[aGtkWB]*V[aGWBV]*+)?        # What it is about may come first: "order O1001 refund".
    [PNLUQ]*+
    (?P<body>[PNUDaGtkmXWBV]*+      # "Carry it out" comes before the action.
        (?:[APNaGtwkMmWBVK]|(?<=[WVGMN])b?E|(?<=U)E|(?<=[tK])[bD]E|(?<=A)D)*+)
    F?[NY]*P?\??T*""",
    re.X,
)
# Each of these has the shape of an order, and means something else.
_LOOKS_LIKE_ONE = re.compile(
    r"""^[^LUD]*E                   # "O1001 refunded"
    | ^[^D]*AD                      # "取消申请", which cancels the request
    | a(?![GN]*[AWBVkDE])           # "批准EX1001的那张", which leaves the noun unsaid
    | E[WBV]                        # "I need the paid invoice"
    | aAW | [AE]B                   # "give me the refund amount", "the refund number"
    | (?<![tw])(?<![tw][aG])(?<!B)B++(?!V)    # "delete my number on AC123456"
    | Aa?k(?![VW]) | ^[HK]*k        # "remove my husband", "我妈要转账"
    | w(?!V)                        # "help me with my refund"
    | ^[^AEW]*M                     # "我转¥50", where it is the caller who acts
    """,
    re.X,
)
# With several values, these leave it open which is which: "move $40 in AC123456 to my account".
_LEADS_NOWHERE = re.compile(r"(?<!L)t(?![aGkWB]*V)")
# "Pay me", "AC123456给我转¥50" and "AC123456要转¥50" have the money go the other way.
_TURNS_A_PAYMENT = re.compile(r"[AEW].*[Mm]|V.*m|^[HK]*[aGWB]*V[aGWB]*U.*V")
_PREPOSITIONS = frozenset(lexicon.phrases("for | of | on"))
_EDGE = Word((), "")


class Order(NamedTuple):
    firm: bool
    """Whether it is clearly an order, and could not be a subject line such as "O1001 refund"."""
    says_what: bool
    """Whether it says what it is for. "Cancel that" does not, and may be a withdrawal."""


def order_in(words: Sequence[Word], vocabulary: Vocabulary, values: int) -> Order | None:
    """Return the order that the clause gives, or None. `values` counts the whole text's values."""
    parts, text = parts_of(words), as_text(words)
    has, own = set(parts), _own(words)
    like_an_example = any(set(own) >= set(order) for order in vocabulary.orders.values())
    says_what = bool(has & {"V", OWN}) or (like_an_example and not re.search(ENDING, text))
    if without_courtesy(words) in vocabulary.whole_examples:
        return Order(firm=False, says_what=True)
    shape = _ORDER.fullmatch(parts)
    is_led = bool(has & set("PLUQ"))
    if shape is None or not (like_an_example or has & {ACTION, PARTICIPLE}):
        return None
    if (
        _LOOKS_LIKE_ONE.search(parts)
        or (values > 1 and _LEADS_NOWHERE.search(parts))
        or (vocabulary.pays_out and _TURNS_A_PAYMENT.search(parts))
        or _has_two_actions(words, parts, vocabulary)
        or (not is_led and _is_a_heading(words, shape["body"]))
        or not _ends_as_an_order(words, parts)
        or _has_a_word_out_of_place(words, vocabulary)
    ):
        return None
    starts_with_its_verb = re.match("[HKN]*A(?:[aG]?[WB]*V|[aG]W|G$)|.*AN", parts)
    return Order(is_led or bool(has & set("XYDMmt") or starts_with_its_verb), says_what)


def _own(words: Sequence[Word]) -> tuple[str, ...]:
    return tuple(t for word in words if word.part in (ACTION, PARTICIPLE, OWN) for t in word.tokens)


def _has_two_actions(words: Sequence[Word], parts: str, vocabulary: Vocabulary) -> bool:
    """Return whether the clause names two actions, as "cancel the cancellation" does.

    Two that stand together in an example, as in 退货退款, count as one.
    """
    both = re.search("[AE][^K]*[AE]", parts)
    said = both and as_text(words[both.start() : both.end()])
    return bool(said and not any(said in example for example in vocabulary.orders))


def _is_a_heading(words: Sequence[Word], body: str) -> bool:
    """Return whether the clause only names the action, as in "payment INV-1001" or "power cut"."""
    if "D" in body or "X" in body:
        return False
    is_a_compound = re.fullmatch("[HK]*W+AT*", parts_of(words))
    return bool(is_a_compound or body.startswith(("a", "G"))) or any(
        before.part == "a" or word.tokens in lexicon.ONLY_NOUNS or after.tokens in _PREPOSITIONS
        for before, word, after in _with_neighbours(words)
        if word.part == ACTION
    )


def _ends_as_an_order(words: Sequence[Word], parts: str) -> bool:
    """Return whether the clause's ending fits an order.

    A question mark fits only with "can you" or "please". A final 了 reports something as done,
    unless it follows a plea.
    """
    if "?" in parts and "Q" not in parts and not ("P" in parts and words[-1].tokens == ("?",)):
        return False
    if "F" not in parts or re.search("[PQ]|[UNm].*X|X.*[UY]|U.*Y", parts):
        return True
    verb = words[parts.index("F") - 1]  # "把它退了" and "帮我退了" are orders
    is_short_action = len(verb.tokens) == 1 and verb.part == ACTION
    return is_short_action and bool(re.search("[把帮吧]", as_text(words)))


def _has_a_word_out_of_place(words: Sequence[Word], vocabulary: Vocabulary) -> bool:
    unarticled = [word for word in words if word.part != "a"]
    return any(
        # A "with" or "from" that no example has.
        (word.part == "w" and word.tokens not in vocabulary.prepositions)
        # A verb that is used as a noun, as in "an update", or that describes one: "转的¥40".
        or (word.part == ACTION and after.tokens == ("的",))
        or (
            (before.part, word.part) == ("a", ACTION)
            and word.tokens[0].isascii()
            and word.tokens not in vocabulary.nouns_of_action
        )
        # To request a payment is to be paid.
        or (vocabulary.pays_out and word.tokens in (("request",), ("ask", "for")))
        for before, word, after in _with_neighbours(words)
    ) or any(
        # "The invoice for my payment", and "refund it to my sister".
        (word.part == ACTION and before.tokens in _PREPOSITIONS)
        or ((before.part, word.part) == ("t", "k") and not vocabulary.pays_out)
        for before, word, _ in _with_neighbours(unarticled)
    )


def _with_neighbours(words: Sequence[Word]) -> Iterator[tuple[Word, Word, Word]]:
    """Yield each word with the one before it and the one after it."""
    return zip([_EDGE, *words], words, [*words[1:], _EDGE], strict=False)
