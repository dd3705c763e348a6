"""This module finds reasons to doubt that the caller wants a side effect, whatever its ground.

It works from lists of suspect wordings, so it misses some. Nothing else guards an intent with
`confirm: when_doubted`.
"""

import re
import unicodedata
from functools import lru_cache

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal, Packet
from shunter.core.language.orders import lexicon
from shunter.core.language.text import WORD, normalise
from shunter.core.rules import patterns

_READ = 2000  # Of a long text, this many characters are read at each end.
_ANOTHER = re.compile(
    r"\b(?:(?:an)?other|different|second|new|newer|old|older|earlier|previous|last|latest|next|else"
    r"|except|not (?:that|this))\b|\d"
    r"|[另别別]|其[他它]|[上下前]一|之前|第[二三]|[新旧]的|不是[这那]"
)
_LEXICON_WORDS = {word for phrase in lexicon.PART_OF for word in phrase}
_ENGLISH = _LEXICON_WORDS | (lexicon.STRUCTURE_WORDS - lexicon.FOREIGN_NEGATIONS)
_ALSO_ENGLISH = frozenset({"non", "sin", "ne", "pas", "sem"})


def with_earlier_doubts(goal: Goal, earlier: Goal) -> Goal:
    """Return the goal with an earlier goal's doubts added.

    Neither a reply nor a child request may turn the caller's question into an order.
    """
    return goal.but(
        doubtful=list(dict.fromkeys([*goal.doubtful, *earlier.doubtful])),
        inherited=earlier.inherited,
    )


def apply_to_goal(packet: Packet, catalog: Catalog) -> Packet:
    """Mark the packet as tentative if its goal is a doubtful intent, or a capability of one."""
    goal = packet.goal
    doubted = (goal.intent in (intent, *catalog.requires(intent)) for intent in goal.doubtful)
    return packet.but(tentative=True) if not packet.tentative and any(doubted) else packet


def points_to_another(text: str, catalog: Catalog) -> bool:
    """Return whether a text may mean another thing than the last turn, as "my other order" does."""
    return bool(_ANOTHER.search(_without_values(text, catalog)))


def is_foreign(text: str, intent: str, catalog: Catalog) -> bool:
    """Return whether a text is in a language that the intent's examples do not use.

    The encoder still finds such a text's intent, but no rule here would see a refusal or question.
    """
    spec = catalog.intent(intent)
    taught = spec.examples or [intent, spec.description, *spec.rules]
    known, scripts = _words_and_scripts((*taught, *spec.keywords))
    words = [word for word in WORD.findall(_without_values(text, catalog)) if word.isalpha()]
    if 4 * sum(_script(word) not in scripts for word in words) > len(words):
        return True
    unknown = [word for word in words if word not in known and word not in _ENGLISH]
    if any(word in lexicon.FOREIGN_NEGATIONS - _ALSO_ENGLISH for word in unknown):
        return True
    # Many languages share the Latin script, and unknown words alone may be a shopping list.
    latin = [word for word in unknown if _script(word) == "LATIN"]
    telling = any(word in lexicon.FOREIGN_WORDS or not word.isascii() for word in latin)
    return telling and 2 * len(latin) > len(words)


@lru_cache(maxsize=1024)
def _words_and_scripts(texts: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    words = frozenset(WORD.findall(normalise(" ".join(texts))))
    return words, frozenset(_script(word) for word in words if word.isalpha())


def _script(word: str) -> str:
    """Return a word's script, such as LATIN or CJK, which begins each letter's name in Unicode."""
    return unicodedata.name(word[0], "").partition(" ")[0]


def _without_values(text: str, catalog: Catalog) -> str:
    text = patterns.narrow(text if len(text) <= 2 * _READ else f"{text[:_READ]} {text[-_READ:]}")
    for pattern in catalog.patterns.values():
        for value in patterns.values(pattern, text):
            text = text.replace(value, " ")
    return normalise(text)
