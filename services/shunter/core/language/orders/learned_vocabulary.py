"""This module learns from an intent's examples which words may be used to order it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from shunter.core.language.non_orders import forms_of
from shunter.core.language.orders import lexicon
from shunter.core.language.orders.lexicon import PART_OF, TOKEN, VALUE, Phrase
from shunter.core.language.orders.reasons import reason_in
from shunter.core.language.phrases import asks_whether
from shunter.core.language.text import UNSPACED, normalise

ACTION, PARTICIPLE, OWN, UNKNOWN = "A", "E", "W", "!"
"""The parts of speech that are not in the lexicon: the intent's verb, that verb's past participle,
any other word of the intent's own, and a word that nothing explains.
"""

_CHINESE = re.compile("[\u3400-\u9fff]")
_LATIN = re.compile("[a-z]")
_LONGEST = max(map(len, PART_OF))
# A symbol that introduces a value, and a currency beside it, are read as part of the value.
_AROUND_A_VALUE = re.compile(
    r"(?:(?:[:#(]|(?<=[a-z] )no\.|(?<=order )no)[ \n#]*)?[$¥]?"
    rf"{VALUE}(?:\)|'s| dollars| ?元| ?块钱?)?"
)
# Three dots trail off, so they are no break between clauses, and stay unexplained.
_BREAK = re.compile(r"[,;!。、\n]|(?<!\.)\.(?!\.)|(?<=[?:])(?!\?)| [-–—] |(?<!~)~$")
_SPACE_IN_CHINESE = re.compile(rf"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
_MAY_I = re.compile(r"^(?:can|could|may) i (?:please )?")
_IMPERATIVE = re.compile(r"[HPN]*(?:(?:Lt|U|Q)[PN]*)*!")
_ALSO_FOREIGN = {"a", "me", "in", "an", "on"}
_ENGLISH = {word for phrase in PART_OF for word in phrase if word.isascii()} - _ALSO_FOREIGN
_ASKING = frozenset({"question", "musing", "done"})
_PICK_ANOTHER = {phrase for phrase, part in PART_OF.items() if part == UNKNOWN}
_THINGS = {phrase for _, row in lexicon.SAME_THING for phrase in row}
_ACTIONS = {phrase for keys, _ in lexicon.SAME_ACTION for phrase in keys}


class Word(NamedTuple):
    """A phrase of a clause, with the letter of its part of speech."""

    tokens: Phrase
    part: str


@dataclass(frozen=True)
class Vocabulary:
    """The words and phrases with which one intent may be ordered."""

    parts: dict[Phrase, str]
    """The part of speech of each of the intent's words, and of the lexicon in its languages."""
    orders: dict[str, Phrase]
    """Each example that orders the intent, with those of its words that are not in the lexicon."""
    whole_examples: frozenset[str]
    """Examples such as "do not renew", which teach no words, but are orders when repeated whole."""
    reasons: frozenset[str]
    """The clauses that stand beside an order in an example. They may be repeated whole too."""
    prepositions: frozenset[Phrase]
    """The words that may come before a value."""
    nouns_of_action: frozenset[Phrase]
    """The words for the action that may follow an article, as in "a refund"."""
    pays_out: bool
    """Whether the action takes the caller's money."""
    changes: bool
    """Whether the action has an old value and a new one."""
    fields: int
    """How many fields the intent has."""
    english: bool
    chinese: bool


def clauses_of(text: str) -> list[str]:
    """Normalise a text with `VALUE` for its values, and split it at punctuation but colons."""
    text = normalise(text).translate(lexicon.SIMPLIFIED).replace(":)", "☺")
    text = _AROUND_A_VALUE.sub(VALUE, text)
    return [clause.strip() for clause in _BREAK.split(text) if clause.strip(" :")]


def words_of(clause: str, parts: dict[Phrase, str]) -> list[Word]:
    """Split a clause into phrases, each with its part of speech.

    The longest known phrase wins, so "不要" is never read as an unknown word followed by a wish.
    """
    tokens, words, start = tuple(TOKEN.findall(clause)), [], 0
    while start < len(tokens):
        choices = (tokens[start : start + size] for size in range(_LONGEST, 0, -1))
        phrase = next(filter(parts.__contains__, choices), tokens[start : start + 1])
        words.append(Word(phrase, parts.get(phrase, UNKNOWN)))
        start += len(phrase)
    return words


def parts_of(words: Iterable[Word]) -> str:
    """Return the words' parts of speech as a string, with one letter for each."""
    return "".join(word.part for word in words)


def without_courtesy(words: Sequence[Word]) -> str:
    """Join the words into a text, without courtesies, values and the words that
    introduce a value.
    """
    following = [*(word.part for word in words[1:]), ""]
    return as_text(
        word
        for word, after in zip(words, following, strict=True)
        if word.part not in "VHPT" and not (word.part in "GB" and after == "V")
    )


def as_text(words: Iterable[Word]) -> str:
    """Join the words into a text with standard spacing, whatever the caller's spacing was."""
    return _SPACE_IN_CHINESE.sub("", " ".join(token for word in words for token in word.tokens))


@lru_cache(maxsize=1024)
def learn(
    examples: tuple[str, ...],
    names: tuple[str, ...],
    keywords: tuple[str, ...],
    nouns: tuple[str, ...],
) -> Vocabulary:
    """Build an intent's vocabulary from its examples.

    `names` are the intent's name and titles, and `nouns` the names of its fields. They count only
    in a language that the examples use.
    """
    written = normalise(" ".join(examples))
    english, chinese = bool(_LATIN.search(written)), bool(_CHINESE.search(written))

    def is_used(text: str) -> bool:
        return chinese if _CHINESE.search(text) else english or not _LATIN.search(text)

    orders, labels, reasons, whole = [], [], set(), set()
    for example in [*examples, *filter(is_used, map(normalise, names))]:
        texts = [_MAY_I.sub("i want to ", text.removesuffix(":")) for text in clauses_of(example)]
        for words in (words_of(text, PART_OF) for text in texts):
            if _is_order(words, alone=len(texts) == 1):
                orders.append(words)
            elif re.fullmatch("!{1,2}B?V", parts_of(words)):  # "employee E10001"
                labels.append(as_text(words))
            elif example in examples:
                reasons.add(as_text(words))
            if texts[1:] == [] and example in examples and _can_stand_as_an_order(words):
                whole.add(without_courtesy(words))

    own = [_own_words(words) for words in orders]
    verbs = _verbs(orders)
    actions = _actions(own, verbs)
    parts = _parts(own + _words_of_each([*keywords, *nouns, *labels]), actions)
    pairs = [pair for words in orders for pair in pairwise(words)]
    # "Another day" is the intent's own wording, though "another" alone is not.
    qualified = [a.tokens + b.tokens for a, b in pairs if a.tokens[0] in lexicon.QUALIFIERS]
    parts |= dict.fromkeys(qualified, OWN)
    prepositions = {first.tokens for first, second in pairs if second.part == "V"}
    if not actions.isdisjoint(lexicon.TOPPING_UP):
        prepositions |= {("with",), ("by",)}
    # An example's verb may be a noun too, as in "a refill". But to want "an update" is to ask a
    # question.
    as_nouns = set(verbs) - {("update",), ("check",)}
    as_nouns |= {second.tokens for first, second in pairs if first.part == "a"}
    # The two words of "send out" may stand apart.
    parted = {" ".join(verb): verb for verb in verbs if not lexicon.PARTICLES.isdisjoint(verb)}
    return Vocabulary(
        parts={phrase: part for phrase, part in parts.items() if is_used("".join(phrase))},
        orders=dict(zip(map(as_text, orders), own, strict=True)) | parted,
        whole_examples=frozenset(
            whole - {without_courtesy(words) for words in orders if _is_regular(words)}
        ),
        reasons=frozenset(reasons),
        prepositions=frozenset(prepositions),
        nouns_of_action=frozenset({*lexicon.ONLY_NOUNS, *lexicon.ALSO_NOUNS, *as_nouns}),
        pays_out=not actions.isdisjoint(lexicon.PAYING_OUT),
        changes=not actions.isdisjoint(lexicon.CHANGING),
        fields=len(nouns),
        english=english,
        chinese=chinese,
    )


def _actions(own: Sequence[Phrase], verbs: Sequence[Phrase]) -> set[Phrase]:
    """Return the examples' verbs, and their synonyms."""
    actions = {verb for verb in verbs if verb}
    actions |= {verb[:1] for verb in actions if _CHINESE.match(verb[0])}  # 卖 is short for 卖出
    for keys, row in lexicon.SAME_ACTION:
        if any(_opens_with(words, key) for words in (*own, *verbs) for key in keys):
            actions |= set(row)
    return actions


def _parts(own: Sequence[Phrase], actions: set[Phrase]) -> dict[Phrase, str]:
    """Return the part of speech of each of the intent's own words, together with the lexicon."""
    parts: dict[Phrase, str] = {(token,): OWN for tokens in own for token in tokens}
    for keys, row in lexicon.SAME_THING:
        if any(_contains(tokens, key) for tokens in own for key in keys):
            parts |= dict.fromkeys(set(row) - _ACTIONS, OWN)
    # 设 may be short for the verb 设置, but not where it opens another word, as in 设备.
    pairs = [pair for tokens in own for pair in pairwise(tokens) if _CHINESE.match(pair[0])]
    parts |= dict.fromkeys([pair for pair in pairs if pair[:1] in actions], OWN)
    parts |= dict.fromkeys(actions, ACTION)
    parts |= {phrase: PARTICIPLE for phrase in parts if re.fullmatch(r".+[^e]ed", phrase[0])}
    parts |= {
        (form,): PARTICIPLE for verb, *more in actions if not more for form in _participles(verb)
    }
    # Only "would you mind" takes the form in -ing, so the two are one phrase.
    minds = [form for verb, *more in actions if not more for form in _ing_forms(verb)]
    return parts | dict.fromkeys([("mind", form) for form in minds], ACTION) | PART_OF


def _opens_with(own: Phrase, action: Phrase) -> bool:
    """Return whether an example begins with the action. "Cancel my transfer" orders no transfer."""
    topics = [thing for thing in _THINGS - _ACTIONS if own[: len(thing)] == thing]
    starts = [own, *(own[len(thing) :] for thing in topics)]
    return any(_contains(start[: len(action)], action) for start in starts)


def _can_stand_as_an_order(words: Sequence[Word]) -> bool:
    """Return whether an example states a wish or a fact, and does not ask or wonder."""
    text = as_text(words)
    return "?" not in text and not asks_whether(text) and not forms_of(text) & _ASKING


def _is_regular(words: Sequence[Word]) -> bool:
    """Return whether `shapes.py` can read the example by its words. If not, it is kept whole."""
    return "w" not in parts_of(words)


def _own_words(words: Sequence[Word]) -> Phrase:
    """Return the tokens that are neither in the lexicon nor qualifiers."""
    unknown = (word.tokens[0] for word in words if word.part == UNKNOWN)
    return tuple(token for token in unknown if token not in lexicon.QUALIFIERS)


def _words_of_each(texts: Iterable[str]) -> list[Phrase]:
    found = (_own_words(words_of(normalise(text), PART_OF)) for text in texts)
    return [tokens for tokens in found if lexicon.STRUCTURE_WORDS.isdisjoint(tokens)]


def _is_order(words: Sequence[Word], *, alone: bool) -> bool:
    """Return whether a clause of an example gives an order, so that its words may be learnt."""
    own, parts = _own_words(words), {word.part for word in words}
    if not own or parts & {"I", "R"} or any(word.tokens in _PICK_ANOTHER for word in words):
        return False
    # "Find my phone" has the loosest form of a reason, and alone it is an order.
    reason = None if parts & set("PLUQX") else reason_in(as_text(words))
    if reason and not (alone and reason == "before_a_firm_order"):
        return False
    unknown = as_text(word for word in words if word.part == UNKNOWN)
    tokens = TOKEN.findall(lexicon.COMPOUNDS.sub("", unknown))
    if any(token in lexicon.STRUCTURE_WORDS or "'" in token or token.isdigit() for token in tokens):
        return False
    if "?" in parts and not parts & {"L", "Q"}:
        return False
    return alone or bool(parts & set("PLUQXaGMm")) or any(_contains(own, key) for key in _ACTIONS)


def _verbs(orders: Sequence[Sequence[Word]]) -> list[Phrase]:
    """Return each example's verb, or an empty phrase if the word order does not make it certain."""
    english = any(token in _ENGLISH for words in orders for w in words for token in w.tokens)
    pairs = (pair for words in orders for pair in pairwise(words))
    nouns = {second.tokens for first, second in pairs if first.part == "a"} | _THINGS

    def verb_of(words: Sequence[Word]) -> Phrase:
        own, parts = _own_words(words), parts_of(words)
        # in "check my order and refund it", "check" is not the action
        if "K" in parts.lstrip("HK"):
            return ()
        if _CHINESE.match(own[0]):
            verb = _chinese_verb(words)
            return () if any(_contains(verb, thing) for thing in _THINGS - _ACTIONS) else verb
        # An English order opens with its verb. In another language that may be the object.
        is_foreign = any(not token.isascii() or token in lexicon.FOREIGN_WORDS for token in own)
        if not english or is_foreign or not _IMPERATIVE.match(parts):
            return ()
        if own[:1] in nouns - _ACTIONS and parts[0] not in "PLUQ" and parts[1:2] not in "aGV":
            return ()  # "password reset"
        return (own[0], *[token for token in own if token in lexicon.PARTICLES][:1])

    return [verb_of(words) for words in orders]


def _chinese_verb(words: Sequence[Word]) -> Phrase:
    """Return a Chinese example's verb, which usually has two characters.

    The verb comes first, unless the sentence puts its object ahead of it.
    """
    parts = parts_of(words)
    runs = [run.span() for run in re.finditer("!+", parts)]
    start, end = runs[-1] if "X" in parts or re.match("!+V!", parts) else runs[0]
    characters = _own_words(words[start:end])
    if "X" in parts:  # before 了 or 去, as in "把货发了", one character is the rule
        return characters[-1:] if as_text(words[end : end + 1]) in ("了", "去") else characters[-2:]
    return () if parts[:start].endswith(("a", "G", "t")) else characters[:2]  # a noun follows 的


def _participles(verb: str) -> list[str]:
    """Return the possible spellings of a verb's past participle. One that is no word
    does no harm.
    """
    irregular = lexicon.PARTICIPLES.get(verb, f"{verb}ed")
    return [irregular, f"{verb.removesuffix('e')}ed", f"{verb}{verb[-1]}ed"] * verb.isascii()


def _ing_forms(verb: str) -> list[str]:
    return [f"{verb.removesuffix('e')}ing", f"{verb}{verb[-1]}ing"] * verb.isascii()


def _contains(tokens: Phrase, phrase: Phrase) -> bool:
    """Return whether the tokens contain the phrase, in the singular or the plural."""
    singular = tuple(token.removesuffix("s") for token in tokens)
    places = range(len(tokens))
    return any(form[n : n + len(phrase)] == phrase for form in (tokens, singular) for n in places)
