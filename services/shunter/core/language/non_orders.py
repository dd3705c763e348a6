"""This module recognises the ways in which a clause can name an action without ordering it.

"Has my refund come?", "I'm thinking about a refund" and "thanks for the refund" all score as a
refund. No list of refusals is complete, so these patterns are broad: they match any negation and
any question. A wrong match costs a confirmation, while a missed one costs an unwanted side effect.

The patterns cover English and Chinese. Every repeat in them is bounded, so the time is linear in
the text's length.
"""

import re
from typing import Literal

from shunter.core.language.refusals import ENDING

Form = Literal["denial", "trouble", "question", "musing", "done", "ending"]
"""A way of not ordering. `trouble` is any negation, `musing` is thinking aloud, `done` speaks of
the action as past, and `ending` asks to cancel or undo something.
"""

HEDGES: frozenset[Form] = frozenset({"denial", "question", "musing", "done"})
"""The forms that put an order in doubt."""

_NOT = r"(?:n't|\b(?:not|never|cannot|(?:do|does|did|has|have|is|was|wo|ca)nt))\b"
_PATTERNS: dict[Form, str] = {
    "denial": (
        rf"{_NOT}(?: [\w']{{1,12}}){{0,3}} (?:want|wanna|need|say|said|ask|mean|help|after"
        r"|intend|going to|planning|looking)"
        r"|^(?:no|not|neither|never(?! \w{2,20}ed| got| came)) (?!.{0,40}\b(?:yet|so far)\b)"
        r"|\b(?:not to|(?:must|should)(?:n't| not)|no (?:intention|interest)|decided against"
        r"|changed my mind|hold off)\b"
        r"|^不(?![能到了知见好小])|不[是急要用想必]|不需|[没沒](?:说|說|有?要|想|打算)|谁说|算了"
        r"|[勿甭]|[无無][需须須]|(?<![特分区级类性告])[别別](?![的人处])"
    ),
    "trouble": rf"{_NOT}|\b(?:no|nothing)\b|[不没沒未无無]",
    "question": (
        r"^(?:what|where|when|why|how|which|who|is|are|was|were|did|does|has)\b"
        r"|^(?:do|have)(?= (?:i|we|you|they)\b| \w{2,20}s\b(?<!this))(?! you mind)"
        r"|^(?:can|could|will|would) (?!(?:yo)?u\b)|^can you (?:do|explain)\b|[ai]ble\?$"
        r"|^(?!.{0,40}(?:帮|幫|给我|給我|替我|[请請](?![问問])))"
        r".{0,60}(?:[吗嗎么麼哪啥]|多[久少]|几[天时]|(\w)不\1|[不没]\??$)"
    ),
    "musing": (
        r"\b(?:maybe|perhaps|might|thinking|considering|curious|wondering|questions? (?:about|on)"
        r"|tell me about|explain|polic(?:y|ies)|status)\b|^(?:wait|hold on)\b|等一?[下等]"
        r"|可能|也许|考虑|考慮|咨询|諮詢|了解|请问|請問|政策|进度|状态|的话"
    ),
    "done": (
        r"\b(?:thanks?(?: you)? for|already|(?:i|we)(?:'ve| have| had)? "
        r"(?:asked for|requested|applied for))\b|[谢謝]{2}\w{2}|已经|已經|申请[了过]"
    ),
    "ending": ENDING + r"|\b(?:withdraw|undo|reverse)\b|撤[销回銷]",
}
_COMPILED = {form: re.compile(pattern) for form, pattern in _PATTERNS.items()}
# These negatives make an order stronger, so they are ignored.
_URGING = re.compile(r"(?:don'?t|do not) (?:forget|hesitate|delay|want to wait)\b|(?:别|不要)忘")


def forms_of(clause: str) -> frozenset[Form]:
    """Return the forms that the clause has. An ordinary order or wish has none."""
    clause = _URGING.sub("", clause)
    return frozenset(form for form, pattern in _COMPILED.items() if pattern.search(clause))
