"""Cuts a normalised text into clauses, and finds the scope of each refusal.

Only a negated wish or order is a refusal: "I don't want", "do not send", "不要". A negated fact,
such as "it hasn't arrived" or "我没收到", describes a problem, and is the request's whole point.
"""

import re
from dataclasses import dataclass

from .text import WORD

_SUBJECT = r"(?:i|we)(?:'m|'d|'re| am| are| would)?"
_NEW_CLAUSE = (
    r"(?:i|i'd|i'm|i've|we|it|it's|my|also|then|please|just|can|could|would|will|do|does|don't|"
    r"is|are|has|have|what|what's|where|where's|when|why|how|tell|let|give|send|show|"
    r"\w{2,20} (?:my|me|it|the|this|that|an?|to))"
)
_BREAK = re.compile(
    r"[;!?。\n—]+|(?<!\d),|,(?!\d)|\.+(?= |$)| -+ "
    rf"| (?:and|plus)(?: also| then)? (?={_NEW_CLAUSE}\b)| and (?:also|then) | as well as "
    r"| but (?=\w)| (?=(?:because|instead of|rather than|and not)\b)"
    r"|(?<!\bi)(?<!\bwe)(?<!\byou) (?=(?:(?:i|we) )?(?:just|only) (?:want|need|tell|let|give|send)\b)"
    r"|但是|不过|而是|另外|顺便|然后|并且|以及|同时|(?=而不是|因为|我只[想要是])|(?<!我)(?=只想|只要|只是)"
    r"|(?<=[\u3400-\u9fff]) (?=[\u3400-\u9fff])"
)
_REASON = re.compile(r"(?:because|since|as|cause|so that|in case|otherwise)\b|因为|由于|否则|不然")

# "Don't forget to" and "I don't want to wait for" ask for what follows, and "don't know" is a fact.
_STILL_WANTED = (
    r"(?! (?:to )?(?:forget|miss|wait|lose|hesitate|delay|be|have to|let|make me|keep me)\b)"
)
_STATE = (
    r"(?! (?:know|have|see|think|understand|remember|recall|recogni[sz]e|get|like|seem|you|i)\b)"
)
_DO_NOT = r"(?:don'?t|do not)"
_ADVERB = r"(?: (?:really|actually|even|just|still|definitely))?"
_LEAD_IN = r"^(?:(?:and|but|so|no|please|actually|just|ok) ){0,3}"
_REFUSAL = re.compile(
    "|".join(
        [
            rf"(?:{_LEAD_IN}|\b{_SUBJECT}{_ADVERB} )(?:{_DO_NOT}|no longer|never|didn'?t|did not)"
            rf"{_ADVERB} (?:want(?:ed)?|need|wish|require|care (?:about|for)|ask(?:ed)? for)\b"
            + _STILL_WANTED,
            rf"(?:{_LEAD_IN}|\b{_SUBJECT}{_ADVERB} )not{_ADVERB} "
            r"(?:(?:asking|looking|here|calling) (?:for|to|about)|interested in|after|trying to)\b",
            rf"\b{_SUBJECT} (?:rather not|prefer not to)\b",
            r"\b(?:this|it)(?: is not| isn'?t|'s not) about\b",
            r"\bno need (?:to|for)\b",
            rf"{_LEAD_IN}{_DO_NOT}\b(?! (?:want|need)\b){_STILL_WANTED}{_STATE}",
            _LEAD_IN + r"(?:instead of|rather than|never ?mind|forget(?: about)?(?= the\b))\b",
            _LEAD_IN + r"not(?= (?:an?|the|my|for|to)\b)",
            _LEAD_IN + r"no(?= [\w ]{1,30} (?:needed|necessary|required|wanted|please|thanks)$)",
            r"^no(?= \w{1,20}$)(?! (?:problem|worries|thanks|idea)$)",
            r"\b(?:is not|isn'?t|are not|aren'?t|not) (?:needed|necessary|what i want)$",
            r"(?:(?<!要)不要|(?<!想)不想要?|(?<!用)不用|(?<!需)(?<!需要)不需要|无需|不必|不打算"
            r"|(?<!是)不是(?:想要|要|想|来|问)|而不是|(?:^|(?<=[请先你就万也]))别(?![的人处]))"
            r"(?!再?(?:忘|等|错过|拖|让我|紧|被))(?![^,]{0,30}[吗嗎]$)",
        ]
    )
)
_ENDING = re.compile(
    r"\b(?:cancel|stop|clos(?:e|ing)\b|unsubscrib|terminat|delet|remov|disabl|deactivat|quit\b|"
    r"end\b|turn off|opt out|get rid|return)|取消|退订|注销|关闭|停止|删除|解约|退货"
)


@dataclass(frozen=True)
class Clause:
    text: str
    start: int
    refused: str | None
    """What it turns down, which may be empty, or None if it is no refusal."""

    @property
    def is_reason(self) -> bool:
        return bool(_REASON.match(self.text))


def clauses(text: str) -> list[Clause]:
    edges = [0, *(edge for found in _BREAK.finditer(text) for edge in found.span()), len(text)]
    parts = [(start, text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [
        Clause(part.strip(), start + len(part) - len(part.lstrip()), _refused(part.strip()))
        for start, part in parts
        if WORD.search(part)
    ]


def _refused(clause: str) -> str | None:
    if not (cue := _REFUSAL.search(clause)):
        return None
    after = clause[cue.end() :].strip()
    # The thing can come first: "a refund is not needed", "退款就不用了".
    return after if after.strip("了啦的吧啊") else clause[: cue.start()].strip()


def ends_something(text: str) -> bool:
    """Whether it speaks of cancelling or the like, which is what not wanting a thing can mean."""
    return bool(_ENDING.search(text))
