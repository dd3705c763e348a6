"""Reads a text clause by clause: what it refuses, and the different things that it asks for.

Neither an embedding nor an n-gram can tell "I don't want a refund" from its opposite, and both
blur two requests into one unsure one. So the order is:

1. Refusals are cut out, and the intents that they name leave the running.
2. The rest is read whole. If it has one clause, that is the answer.
3. Its clauses are read singly, to see whether they ask for different things.
4. An intent that no plain clause asks for is marked as doubtful.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from .clauses import Clause, clauses
from .forms import HEDGES, Form
from .passages import SHORT
from .phrases import asks_whether, assent
from .reading import Lifts, Reader, Reading
from .refusals import ends_something
from .scorer import Lessons
from .text import content_words

# These bound the calls to the encoder.
_MAX_REFUSALS = 3
_MAX_CLAUSES = 5
_FAMILIAR = 0.2

_NAMED = 0.4  # low, since to ask needlessly costs less than to do what was refused
_SURE = 0.75
_MOST_BY_COMPANY = 0.85
_ORDERED = 0.2  # the score at which a plain clause is taken to order its intent
_HINT = 0.3  # a little less than a keyword

# A second intent must show in the whole text, and its clause must not also read as the first.
_TRACE = 0.05
_SHARE_OF_WHOLE = 0.2
_OVERLAP = 0.25
# The confidence and the score that its clause needs. The less a clause looks like one more
# request, the more like the examples it must be.
_ANNOUNCED = (0.5, 0.25)
_REQUESTED = (0.75, 0.25)
_TROUBLE = (0.6, 0.2)
_STATED = (0.9, 0.5)


@dataclass(frozen=True)
class Understood:
    reading: Reading
    mentions: Sequence[tuple[Reading, str]] = ()
    """Each with the clauses that ask for it."""
    clauses: Sequence[Clause] = ()
    """Less those that were cut out."""
    refused: Collection[int] = ()


class Listener:
    def __init__(self, reader: Reader, lessons: Lessons) -> None:
        self._reader = reader
        self._vocabulary = [
            content_words(" ".join([*titles, *examples]))
            for titles, examples in zip(lessons.titles, lessons.examples, strict=True)
        ]
        self._endings = {i for i, titles in enumerate(lessons.titles) if ends_something(titles[0])}
        # What each intent's own examples turn down. For these, a refusal can be the request.
        self._declined = [
            [content_words(c.refused) for t in texts for c in clauses(t) if c.refused is not None]
            for texts in lessons.examples
        ]
        self._usual = [
            _usual_forms([titles[0], *texts])
            for titles, texts in zip(lessons.titles, lessons.examples, strict=True)
        ]

    def understand(self, text: str, lifts: Lifts) -> Understood:
        parts = clauses(text)
        refused: set[int] = set()
        dismissed: set[int] = set()
        whole = None
        for clause in self._likeliest([c for c in parts if c.refused], _MAX_REFUSALS):
            alone = len(parts) == 1 and not refused and len(text) <= SHORT
            said = self._reader.read(text if alone else clause.text[:SHORT])
            if (intent := self._turned_down(clause, said, alone)) is not None:
                refused.add(intent)
                parts = [other for other in parts if other.text != clause.text]
            elif alone and not lifts:
                whole = said
        if refused:
            text = ", ".join(clause.text for clause in parts)
            refused -= self._asked_after_all(text)
            lifts = self._hint(text, refused) | dict(lifts)
        if not whole and (narrowed := self._without_dismissals(parts, lifts, refused)):
            parts, whole, dismissed = narrowed
        whole = whole or self._without_reasons(parts, lifts, refused)
        whole = whole or self._reader.read(text, lifts, refused)
        mentions, wordings = self._mentions(parts, whole, refused)
        if len(mentions) < 2:
            return Understood(whole, (), parts, refused | (dismissed - {whole.intent}))
        surest = max(mentions, key=lambda reading: reading.confidence)
        worded = [(_beside(each, surest), wordings[each.intent]) for each in mentions]
        return Understood(surest, worded, parts, refused | (dismissed - {*wordings}))

    def doubtful(self, parts: Sequence[Clause], intents: Sequence[int]) -> list[int]:
        """Those of the intents that the text may name without asking for them."""
        if len(parts) > 1 and assent(parts[-1].text) is False:
            return list(intents)  # "Refund it. No, don't."
        skims: dict[str, Reading] = {}

        def orders(clause: Clause, intent: int) -> bool:
            if clause.text not in skims:
                skims[clause.text] = self._reader.skim(clause.text[:SHORT])
            return bool(skims[clause.text].scores[intent] >= _ORDERED)

        found, ends = [], [*parts[:_MAX_CLAUSES], *parts[_MAX_CLAUSES:][-_MAX_CLAUSES:]]
        for intent in intents:
            usual = self._usual[intent]
            if any(clause.forms - usual for clause in parts):
                if not any(orders(clause, intent) for clause in ends if clause.forms <= usual):
                    found.append(intent)
        return found

    def _turned_down(self, clause: Clause, said: Reading, alone: bool) -> int | None:
        """The intent that a refusal names. None if it names none, or is itself a request."""
        refused = (clause.refused or "")[:SHORT]
        words, declined = content_words(refused), self._declined[said.intent]
        may_be_request = bool(declined) or said.intent in self._endings
        thing = self._reader.skim(refused)
        if thing.confidence < _SURE:
            # A lone clause is spared a second call to the encoder unless much depends on it.
            thing = self._reader.read(refused) if words and (may_be_request or not alone) else said
        if may_be_request and not ends_something(refused):
            if not words or (thing.intent != said.intent and thing.confidence < said.confidence):
                return None
            if thing.intent == said.intent:
                if said.intent in self._endings or any(words & other for other in declined):
                    return None
        return thing.intent if thing.confidence >= _NAMED else None

    def _asked_after_all(self, rest: str) -> set[int]:
        # "Don't refund the lamp, refund the chair". It takes the intent's own words: in meaning,
        # "I want a replacement" is near enough to a refund.
        reading = self._reader.skim(rest)
        known = content_words(rest) & self._vocabulary[reading.intent]
        return {reading.intent} if known and reading.confidence >= _SURE else set()

    def _hint(self, rest: str, refused: set[int]) -> dict[int, float]:
        # "Just tell me where it is" has no subject, and alone it would mean nothing. The refusal
        # shows that the subject is the catalog's, so it is enough that one intent has its words.
        words = content_words(rest)
        fits = [i for i, own in enumerate(self._vocabulary) if words <= own and i not in refused]
        return {fits[0]: _HINT} if words and len(fits) == 1 else {}

    def _without_dismissals(
        self, parts: list[Clause], lifts: Lifts, refused: set[int]
    ) -> tuple[list[Clause], Reading, set[int]] | None:
        """What is left without "no refund" or "thanks for the refund", if that is a clear request.

        Alone, such a clause may be a complaint. Beside a request, it says what that is not about.
        """
        suspects = [clause for clause in parts if clause.forms & {"denial", "done"}]
        if len(parts) < 2 or not suspects:
            return None
        said = {c: self._reader.skim(c.text[:SHORT]) for c in suspects[:_MAX_REFUSALS]}
        cut = {c: each.intent for c, each in said.items() if self._dismisses(c, each)}
        if not 0 < len(cut) < len(parts):
            return None
        rest = [clause for clause in parts if clause not in cut]
        text = ", ".join(clause.text for clause in rest)
        reading = self._reader.read(text, lifts, refused)
        # In "no invoice, can you send it" the rest has no subject of its own.
        named = content_words(text) & self._vocabulary[reading.intent]
        return (rest, reading, {*cut.values()}) if named and reading.confidence >= _SURE else None

    def _dismisses(self, clause: Clause, said: Reading) -> bool:
        if said.confidence < _NAMED:
            return False
        if "denial" not in clause.forms:
            return "done" not in self._usual[said.intent]
        may_be_request = self._declined[said.intent] or said.intent in self._endings
        return "ending" in clause.forms or not may_be_request

    def _without_reasons(
        self, parts: list[Clause], lifts: Lifts, refused: set[int]
    ) -> Reading | None:
        """The reading of what is asked, if that is clear without the "because"."""
        asked = [clause.text for clause in parts if not clause.is_reason]
        if not 0 < len(asked) < len(parts):
            return None
        reading = self._reader.read(", ".join(asked), lifts, refused)
        return reading if reading.confidence >= _SURE else None

    def _mentions(
        self, parts: list[Clause], whole: Reading, refused: set[int]
    ) -> tuple[list[Reading], dict[int, str]]:
        asked = [clause for clause in parts if clause.role != "aside"]
        if len(asked) < 2 or (whole.scores >= _TRACE).sum() < 2:
            return [], {}
        asked = self._likeliest(asked, _MAX_CLAUSES)
        found: dict[int, Reading] = {}
        wordings: dict[int, str] = {}
        for clause, following in zip(asked, [*asked[1:], None], strict=True):
            reading = self._reader.read(clause.text[:SHORT], without=refused)
            listed = clause.added or bool(following and following.added)
            if _counts(clause, listed, reading, whole):
                earlier = found.get(reading.intent, reading)
                found[reading.intent] = max(earlier, reading, key=lambda each: each.confidence)
                said = wordings.get(reading.intent)
                wordings[reading.intent] = f"{said}, {clause.text}" if said else clause.text
        return list(found.values()), wordings

    def _likeliest(self, parts: list[Clause], limit: int) -> list[Clause]:
        """In their order. Past the limit, n-grams choose, since they are cheap."""
        parts = list({clause.text: clause for clause in parts}.values())
        if len(parts) <= limit:
            return parts
        parts = parts if len(parts) <= 160 else parts[:80] + parts[-80:]
        familiarity = self._reader.familiarity([clause.text[:SHORT] for clause in parts])
        chosen = sorted(np.argsort(-familiarity, kind="stable")[:limit])
        return [parts[i] for i in chosen if familiarity[i] >= _FAMILIAR]


def _usual_forms(examples: Sequence[str]) -> frozenset[Form]:
    """The forms in which callers do ask for an intent, as tracking is asked for by a question."""
    shown = [
        frozenset.intersection(*(clause.forms for clause in parts))
        for text in examples
        if not asks_whether(text) and (parts := clauses(text))
    ]
    # "I don't want it" may order a cancellation, but it is too like "I don't want to cancel".
    counts = Counter(form for forms in shown if "denial" not in forms for form in forms)
    # One "where is my refund" among the examples must not make every question an order to pay.
    return frozenset(f for f, n in counts.items() if f not in HEDGES or 2 * n >= len(shown) - 1)


def _beside(reading: Reading, surest: Reading) -> Reading:
    """Confidence allows for strays, and a clause beside a sure request is seldom one.

    So its odds are doubled, though never to where a high-risk intent would pass on that account.
    """
    own = reading.confidence
    doubled = min(2 * own / (1 + own), surest.confidence, _MOST_BY_COMPANY)
    return Reading(reading.scores, max(own, doubled) if surest.confidence >= _SURE else own)


def _counts(clause: Clause, listed: bool, reading: Reading, whole: Reading) -> bool:
    """Whether a clause asks for its intent, and is not just a detail of the main request."""
    score, trace = reading.scores[reading.intent], whole.scores[reading.intent]
    if reading.intent == whole.intent:
        return reading.confidence >= _ANNOUNCED[0]
    announced = listed and clause.role == "request"
    if trace < _TRACE or reading.scores[whole.intent] > _OVERLAP * (2 if announced else 1) * score:
        return False
    if announced:
        confidence, least = _ANNOUNCED
    elif trace < max(2 * _TRACE, _SHARE_OF_WHOLE * whole.scores[whole.intent]):
        return False
    elif clause.added or clause.role == "request":
        confidence, least = _REQUESTED
    else:
        confidence, least = _TROUBLE if clause.reports_trouble else _STATED
    return bool(reading.confidence >= confidence and score >= least)
