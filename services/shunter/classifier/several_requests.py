"""This module decides which of a text's clauses are requests of their own.

A clause may ask for a second intent, or be a detail of the first. It may also ask for something
that no intent clearly fits, and the caller must then be told that it was left.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from shunter.classifier.out_of_scope import BACKGROUND
from shunter.classifier.passages import SHORT
from shunter.classifier.single_intent import IntentScores, SingleIntentClassifier
from shunter.core.language.clauses import Clause, clauses
from shunter.core.language.small_talk import kind_of
from shunter.core.language.text import UNSPACED, content_words

SURE = 0.75
_MAX_BOOSTED_CONFIDENCE = 0.85

# A second intent must also score in the whole text, and its clause must not also read as the first
# intent.
MIN_WHOLE_SCORE = 0.05
_OVERLAP = (0.4, 0.7)  # The second is for a request that is announced, or that stands apart.
_UNSPACED_OVERLAP = (0.25, 0.5)  # In Chinese, a comma also parts the phrases of one request.
# Each pair is the confidence and the score that the clause of a second intent needs. The less a
# clause looks like one more request, the closer to the examples it must be.
_ANNOUNCED = (0.5, 0.25)
_REQUESTED = (0.75, 0.25)
_TROUBLE = (0.6, 0.2)
_STATED = (0.8, 0.3)
# With these a clause needs no score in the whole text: a request with a subject, and any other.
_BY_ITSELF, _UNMISTAKABLE = (0.5, 0.2), (0.9, 0.35)
# The caller is told of a clause that is this like an intent which will not be served. The first
# confidence is for a request with a subject, the second for another clause with one if it is
# beside a request, and the third for the rest, which may only go on with the story.
_RIVAL_REQUEST, _RIVAL_OF_A_REQUEST, _OTHER_RIVAL = 0.3, 0.5, 0.7
_RIVAL_OVERLAP = 0.85  # for a clause that stands apart

_UNSPACED = re.compile(f"[{UNSPACED}]")
_AND = re.compile(r" and (?=\w)")
_HALF_WORDS = 3
_HALF_SCORE = 0.1
_DETAIL = 0.2  # the score at which a clause is about an intent that the text asks for anyway
_LIKELY = 0.4
_ALSO = r"\b(?:also|as well|another thing|by the way)\b|另外|顺便"
_POINTS_BACK = re.compile(r"\b(?:it|this|that|them|they|these|those|one|so)\b|[它这那]")
# These phrases have such a word, and yet it stands for nothing that another clause has said.
_POINTS_NOWHERE = re.compile(
    r"\bis it \w{2,20} (?:to|that)\b|\bit (?:mean (?:to|if|when)|(?:take|cost)s? (?:me )?to)\b"
    r"|\bthis (?:morning|afternoon|evening|week|weekend|month|year)\b"
)
# These words press a request or ask about its course, whatever its subject is.
_NO_SUBJECT = content_words(
    " ".join(BACKGROUND)
    + """ also too well by way asap urgent urgently quickly quick fast soon today tomorrow away
    already still yet again ever once then next first possible able sure make get got take takes
    look check explain advise assist confirm update updated posted fix sort solve resolve handle
    wrong happen happens happened happening going doing issue problem matter reason mean means
    best options steps time day might may must shall not no t anything anyone someone somebody
    everything all some kindly appreciate hope think guys back hurry from as up
    try issues assistance end okay alright correct same gone through cause causing suddenly
    explanation information inform thought got message
    尽快赶紧马上立刻处理解决回事原因情况需能该如何到底已经多久帮忙知会"""
)


@dataclass(frozen=True)
class Request:
    """One of the things that a text asks for."""

    reading: IntentScores
    words: str
    """The clauses that ask for it."""
    is_worded_as_one: bool = False
    """Whether one of them is worded as a request, and not as a statement."""

    def joined(self, later: "Request") -> "Request":
        """Return one request for this and a later clause that asks for the same intent."""
        surer = max(self.reading, later.reading, key=lambda each: each.confidence)
        worded = self.is_worded_as_one or later.is_worded_as_one
        return Request(surer, f"{self.words}, {later.words}", worded)


def split_at_and(clause: Clause, single: SingleIntentClassifier) -> list[Clause]:
    """Split a request at an "and" that has a different intent on each side, if there is one.

    `clauses` splits only where the next word shows that a new clause begins.
    """
    if clause.role != "request" or clause.refused is not None or len(clause.text) > SHORT:
        return [clause]
    for joint in list(_AND.finditer(clause.text))[:2]:
        halves = clause.text[: joint.start()], clause.text[joint.end() :]
        if min(len(half.split()) for half in halves) < _HALF_WORDS:
            continue
        left, right = map(single.skim, halves)
        if left.intent == right.intent or min(left.scores.max(), right.scores.max()) < _HALF_SCORE:
            continue
        left, right = map(single.read, halves)
        pieces = [piece for half in halves for piece in clauses(half)]
        is_sure = min(left.confidence, right.confidence) >= SURE
        if is_sure and left.intent != right.intent and len(pieces) == 2:
            # A question or a condition at the start covers what follows the "and" too.
            first, second = (replace(each, forms=each.forms | clause.forms) for each in pieces)
            return [replace(first, added=clause.added), replace(second, added=True)]
    return [clause]


def is_own_request(
    clause: Clause, listed: bool, reading: IntentScores, whole: IntentScores, beside_request: bool
) -> bool:
    """Return whether a clause asks for its intent, and is not just a detail of the main request.

    `beside_request` says that the main intent has a clause which is worded as a request. After a
    mere statement, such as "my card is stuck", a request is often what that was leading to.
    """
    score, in_whole = reading.scores[reading.intent], whole.scores[reading.intent]
    if reading.intent == whole.intent:
        return reading.confidence >= _ANNOUNCED[0]
    announced = listed and clause.role == "request"
    overlap, if_announced = _UNSPACED_OVERLAP if _UNSPACED.search(clause.text) else _OVERLAP
    if announced or (beside_request and _asks_by_itself(clause) and _stands_apart(clause)):
        overlap = if_announced
    if reading.scores[whole.intent] > overlap * score:
        return False
    confidence, least = _BY_ITSELF if _asks_by_itself(clause) else _UNMISTAKABLE
    if reading.confidence >= confidence and score >= least and not kind_of(clause.text):
        return True
    if in_whole < MIN_WHOLE_SCORE:
        return False
    if announced:
        confidence, least = _ANNOUNCED
    elif in_whole < 2 * MIN_WHOLE_SCORE:
        return False
    elif clause.added or clause.role == "request":
        confidence, least = _REQUESTED
    else:
        confidence, least = _TROUBLE if clause.reports_trouble else _STATED
    return bool(reading.confidence >= confidence and score >= least)


def boosted_beside(request: Request, surest: Request) -> Request:
    """Raise the confidence of a request that stands beside a sure one.

    The confidence allows for texts that are out of scope, and such a clause seldom is. So its odds
    are doubled, or tripled if both are worded as requests. They are never raised so far that a
    high-risk intent would pass for that reason.
    """
    own, most = request.reading.confidence, surest.reading.confidence
    factor = 3 if request.is_worded_as_one and surest.is_worded_as_one else 2
    raised = min(factor * own / (1 + (factor - 1) * own), most, _MAX_BOOSTED_CONFIDENCE)
    confidence = max(own, raised) if most >= SURE else own
    return replace(request, reading=IntentScores(request.reading.scores, confidence))


def subject_size(clause: Clause, text: str, known: Collection[str]) -> float:
    """Return how many words of a clause that asks for something are not `known`, nor of any
    request. It is 0 for a clause that asks for nothing.
    """
    if clause.role == "aside" or clause.refused is not None or kind_of(clause.text):
        return 0
    if clause.role != "request" and not _says_also(clause, text):
        return 0
    words = content_words(clause.text) - _NO_SUBJECT
    own = [word for word in words if word.isalpha() and word not in known]
    # A Chinese word has two characters, as a rule.
    return sum(0.5 if _UNSPACED.match(word) else 1 for word in own)


def is_rival(
    clause: Clause,
    reading: IntentScores,
    whole: IntentScores,
    served: Sequence[int],
    beside_request: bool,
) -> bool:
    """Return whether a clause is like a further intent, though too little for that to be served."""
    own = reading.scores[reading.intent]
    nearest = max(reading.scores[intent] for intent in served)
    apart = beside_request and _stands_apart(clause)
    if nearest > (_RIVAL_OVERLAP if apart else _OVERLAP[0]) * own or _UNSPACED.search(clause.text):
        return False
    if _asks_by_itself(clause):
        least = _RIVAL_REQUEST
    else:
        least = _RIVAL_OF_A_REQUEST if beside_request and not _points_back(clause) else _OTHER_RIVAL
    shows = apart or whole.scores[reading.intent] >= 2 * MIN_WHOLE_SCORE
    return bool(shows and reading.confidence >= least) and not kind_of(clause.text)


def is_left_over(
    clause: Clause,
    listed: bool,
    text: str,
    reading: IntentScores,
    served: Sequence[int],
    size: float,
) -> bool:
    """Return whether a clause asks for something other than the intents that will be served.

    `size` is its `subject_size`. A needless notice is a nuisance, so the less a clause looks like
    one more request, the more of a subject it must have.
    """
    nearest = max(reading.scores[intent] for intent in served)
    if nearest >= _DETAIL and 2 * nearest >= reading.scores.max():
        return False
    is_likely = reading.intent not in served and reading.confidence >= _LIKELY
    points_back = _points_back(clause)
    if _says_also(clause, text) or (listed and (is_likely or not points_back)):
        return size >= 1
    # A clause that repeats a word of another goes on with its subject, and a pasted log or letter
    # has many lines that look like orders.
    if points_back or len(text) > SHORT:
        return False
    if _UNSPACED.search(clause.text) and not _is_a_sentence(clause, text):
        return False
    repeats = (content_words(clause.text) - _NO_SUBJECT) & content_words(
        text.replace(clause.text, " ")
    )
    return not repeats and size >= (1 if is_likely else 2)


def _asks_by_itself(clause: Clause) -> bool:
    """Return whether a clause is a request with no pronoun for another clause's subject.

    Chinese leaves such a pronoun out, so there its absence shows nothing.
    """
    if _UNSPACED.search(clause.text):
        return False
    return clause.role == "request" and not _points_back(clause)


def _points_back(clause: Clause) -> bool:
    return bool(_POINTS_BACK.search(_POINTS_NOWHERE.sub("", clause.text)))


def _stands_apart(clause: Clause) -> bool:
    """Return whether a clause is a request or an addition, with a subject of its own."""
    if _points_back(clause) or not (clause.role == "request" or clause.added):
        return False
    return bool(content_words(clause.text) - _NO_SUBJECT)


def _is_a_sentence(clause: Clause, text: str) -> bool:
    sentences = (sentence.strip() for sentence in re.split(r"[。!;]|(?<=\?)", text))
    return clause.text in sentences


def _says_also(clause: Clause, text: str) -> bool:
    before = text.partition(clause.text)[0][-16:].rstrip(" ,:")
    return bool(re.search(_ALSO, clause.text) or re.search(f"(?:{_ALSO})$", before))
