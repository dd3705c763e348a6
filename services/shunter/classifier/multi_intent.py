"""This module reads a text clause by clause, to find what it refuses and each thing it asks for.

Neither an embedding nor an n-gram can tell "I don't want a refund" from its opposite, and both
blur two requests into one unsure one. So the work has four steps:

1. Refusals are cut out, and the intents that they name are ruled out.
2. The rest is classified as a whole. If it has one clause, that is the answer.
3. Its clauses are classified one by one, to see whether they ask for different things.
4. An intent that no plain clause asks for is marked as doubtful.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from shunter.classifier import several_requests as several
from shunter.classifier.passages import SHORT
from shunter.classifier.scorer import TrainingSet
from shunter.classifier.several_requests import SURE, Request
from shunter.classifier.single_intent import Boosts, IntentScores, SingleIntentClassifier
from shunter.core.language.clauses import Clause, clauses
from shunter.core.language.non_orders import HEDGES, Form
from shunter.core.language.phrases import asks_whether, assent
from shunter.core.language.refusals import ends_something
from shunter.core.language.text import content_words

# These limit how often the encoder is called for one text.
_MAX_REFUSALS = 3
_MAX_CLAUSES = 5
_FAMILIAR = 0.2
_MAX_SCANNED = 40

# This is the confidence at which a refusal is taken to name an intent. It is low, because a
# needless question costs less than doing what was refused.
_NAMED = 0.4
_ORDERED = 0.2  # the score at which a plain clause is taken to order its intent
_HINT = 0.3  # a little less than a keyword
# These have the words of a dismissal, but they complain, or put a condition on a request.
_NO_DISMISSAL = re.compile(
    r"\bshould(?:n't| not) be (?:there|here|on)\b|(?:n't|not) (?:understand|hear|catch|get) what\b"
    r"|\w (?:if|unless) .{0,30}\balready\b"
)


@dataclass(frozen=True)
class IntentsFound:
    """What a text asks for, and what it turns down."""

    reading: IntentScores
    """The result for the whole text or, if it asks for several things, for the main one."""
    mentions: Sequence[Request] = ()
    """If it asks for several intents, the request for each."""
    clauses: Sequence[Clause] = ()
    """The text's clauses, without those that were cut out."""
    refused: Collection[int] = ()
    unclear: Sequence[Request] = ()
    """The clauses that ask for something further, which no intent clearly fits."""


class MultiIntentClassifier:
    def __init__(self, single: SingleIntentClassifier, training: TrainingSet) -> None:
        self._single = single
        taught = list(zip(training.titles, training.examples, strict=True))
        self._vocabulary = [content_words(" ".join([*titles, *texts])) for titles, texts in taught]
        self._endings = {i for i, titles in enumerate(training.titles) if ends_something(titles[0])}
        # These are the things that each intent's own examples turn down. For such an intent, a
        # refusal can be the request.
        self._declined = [
            [content_words(c.refused) for t in texts for c in clauses(t) if c.refused is not None]
            for texts in training.examples
        ]
        self._usual = [_usual_forms([titles[0], *texts]) for titles, texts in taught]

    def classify(self, text: str, boosts: Boosts) -> IntentsFound:
        """Classify a normalised text, in the steps that the top of this module lists."""
        parts = clauses(text)
        refused: set[int] = set()
        dismissed: set[int] = set()
        whole = None
        for clause in self._likeliest([c for c in parts if c.refused], _MAX_REFUSALS):
            alone = len(parts) == 1 and not refused and len(text) <= SHORT
            said = self._single.read(text if alone else clause.text[:SHORT])
            if (intent := self._turned_down(clause, said, alone)) is not None:
                refused.add(intent)
                parts = [other for other in parts if other.text != clause.text]
            elif alone and not boosts:
                whole = said
        if refused:
            text = ", ".join(clause.text for clause in parts)
            refused -= self._asked_after_all(text)
            boosts = self._hint(text, refused) | dict(boosts)
        if not whole and (narrowed := self._without_dismissals(parts, boosts, refused)):
            parts, whole, dismissed = narrowed
        whole = whole or self._without_reasons(parts, boosts, refused)
        whole = whole or self._single.read(text, boosts, refused)
        if len(parts) < _MAX_CLAUSES:
            parts = [piece for part in parts for piece in several.split_at_and(part, self._single)]
        found, unclear = self._requests(text, parts, whole, refused)
        if len(found) < 2:
            return IntentsFound(whole, (), parts, refused | (dismissed - {whole.intent}), unclear)
        if (main := found.get(whole.intent)) and whole.confidence > main.reading.confidence:
            main = found[whole.intent] = replace(main, reading=whole)
        surest = max(found.values(), key=lambda each: each.reading.confidence)
        # One request may have been taken for two, and then the whole text shows which is meant.
        first = main.reading if main and main.reading.confidence >= SURE else surest.reading
        mentions = [several.boosted_beside(each, surest) for each in found.values()]
        return IntentsFound(first, mentions, parts, refused | (dismissed - {*found}), unclear)

    def doubtful(self, parts: Sequence[Clause], intents: Sequence[int]) -> list[int]:
        """Return those of the intents that the text may name without asking for them."""
        if len(parts) > 1 and assent(parts[-1].text) is False:
            return list(intents)  # "Refund it. No, don't."
        skims: dict[str, IntentScores] = {}

        def orders(clause: Clause, intent: int) -> bool:
            if clause.text not in skims:
                skims[clause.text] = self._single.skim(clause.text[:SHORT])
            return bool(skims[clause.text].scores[intent] >= _ORDERED)

        found, ends = [], [*parts[:_MAX_CLAUSES], *parts[_MAX_CLAUSES:][-_MAX_CLAUSES:]]
        for intent in intents:
            usual = self._usual[intent]
            if any(clause.forms - usual for clause in parts):
                if not any(orders(clause, intent) for clause in ends if clause.forms <= usual):
                    found.append(intent)
        return found

    def _turned_down(self, clause: Clause, said: IntentScores, alone: bool) -> int | None:
        """Return the intent that a refusal names, or None if it names none or is itself
        a request.
        """
        refused = (clause.refused or "")[:SHORT]
        words, declined = content_words(refused), self._declined[said.intent]
        may_be_request = bool(declined) or said.intent in self._endings
        thing = self._single.skim(refused)
        if thing.confidence < SURE:
            # For a lone clause, skip a second call to the encoder unless it may be a request.
            thing = self._single.read(refused) if words and (may_be_request or not alone) else said
        if may_be_request and not ends_something(refused):
            if not words or (thing.intent != said.intent and thing.confidence < said.confidence):
                return None
            if thing.intent == said.intent:
                if said.intent in self._endings or any(words & other for other in declined):
                    return None
        return thing.intent if thing.confidence >= _NAMED else None

    def _asked_after_all(self, rest: str) -> set[int]:
        """Return the intent, if any, that the text clearly asks for once its refusals
        are cut out.
        """
        # An example is "Don't refund the lamp, refund the chair". The rest must have the intent's
        # own words, because by meaning alone "I want a replacement" is close to a refund.
        reading = self._single.skim(rest)
        known = content_words(rest) & self._vocabulary[reading.intent]
        return {reading.intent} if known and reading.confidence >= SURE else set()

    def _hint(self, rest: str, refused: set[int]) -> dict[int, float]:
        """Return a boost for the one intent, if there is just one, that has all the remaining
        words.
        """
        # "Just tell me where it is" has no subject, and alone it would mean nothing. The refusal
        # shows that the subject is the catalog's, so it is enough that one intent has its words.
        words = content_words(rest)
        fits = [i for i, own in enumerate(self._vocabulary) if words <= own and i not in refused]
        return {fits[0]: _HINT} if words and len(fits) == 1 else {}

    def _without_dismissals(
        self, parts: list[Clause], boosts: Boosts, refused: set[int]
    ) -> tuple[list[Clause], IntentScores, set[int]] | None:
        """Classify the text without clauses such as "no refund" or "thanks for the refund".

        Alone, such a clause may be a complaint. Beside a request, it says what the request is not
        about. Return the remaining clauses, their result and the dismissed intents, or None if what
        remains is not a clear request.
        """
        suspects = [clause for clause in parts if clause.forms & {"denial", "done"}]
        if len(parts) < 2 or not suspects:
            return None
        said = {c: self._single.skim(c.text[:SHORT]) for c in suspects[:_MAX_REFUSALS]}
        cut = {c: each.intent for c, each in said.items() if self._dismisses(c, each)}
        if not 0 < len(cut) < len(parts):
            return None
        rest = [clause for clause in parts if clause not in cut]
        text = ", ".join(clause.text for clause in rest)
        reading = self._single.read(text, boosts, refused)
        # In "no invoice, can you send it" the rest has no subject of its own.
        named = content_words(text) & self._vocabulary[reading.intent]
        return (rest, reading, {*cut.values()}) if named and reading.confidence >= SURE else None

    def _dismisses(self, clause: Clause, said: IntentScores) -> bool:
        if said.confidence < _NAMED or _NO_DISMISSAL.search(clause.text):
            return False
        if "denial" not in clause.forms:
            return "done" not in self._usual[said.intent]
        may_be_request = self._declined[said.intent] or said.intent in self._endings
        return "ending" in clause.forms or not may_be_request

    def _without_reasons(
        self, parts: list[Clause], boosts: Boosts, refused: set[int]
    ) -> IntentScores | None:
        """Classify the text without its "because" clauses. Return None unless that is clear."""
        asked = [clause.text for clause in parts if not clause.is_reason]
        if not 0 < len(asked) < len(parts):
            return None
        reading = self._single.read(", ".join(asked), boosts, refused)
        return reading if reading.confidence >= SURE else None

    def _requests(
        self, text: str, parts: list[Clause], whole: IntentScores, refused: set[int]
    ) -> tuple[dict[int, Request], list[Request]]:
        """Return the request for each intent that a clause asks for, and the clauses that ask for
        something else.
        """
        asked = list({c.text: c for c in parts if c.role != "aside"}.values())
        if len(asked) < 2:
            return {}, []
        listed = {c: c.added or after.added for c, after in pairwise([*asked, asked[-1]])}
        has_rival = (whole.scores >= several.MIN_WHOLE_SCORE).sum() > 1
        known = self._vocabulary[whole.intent]
        # Their words show these clauses to be about something else, whatever the scores say.
        others = (c for c in asked[:_MAX_SCANNED] if several.subject_size(c, text, known) >= 1)
        suspects = list(islice(others, 2 * _MAX_CLAUSES))
        chosen = self._likeliest(asked, _MAX_CLAUSES) if has_rival or suspects else []
        readings = {c: self._single.read(c.text[:SHORT], without=refused) for c in chosen}
        beside_request = any(
            clause.role == "request" and each.intent == whole.intent and each.confidence >= SURE
            for clause, each in readings.items()
        )
        found: dict[int, Request] = {}
        for clause, reading in readings.items():
            if several.is_own_request(clause, listed[clause], reading, whole, beside_request):
                request = Request(reading, clause.text, clause.role == "request")
                earlier = found.get(reading.intent)
                found[reading.intent] = earlier.joined(request) if earlier else request

        served = list(found) if len(found) > 1 else [whole.intent]
        words = set[str]().union(*(self._vocabulary[intent] for intent in served))
        # The clause that is most like an intent is the request for it, however unsure.
        mains = [max(readings, key=lambda c: readings[c].scores[i]) for i in served if readings]
        rivals = [
            c
            for c, each in readings.items()
            if several.is_rival(c, each, whole, served, beside_request)
        ]
        unclear = []
        for clause in (c for c in asked if c not in mains and (c in suspects or c in rivals)):
            reading = readings.get(clause) or self._single.skim(clause.text[:SHORT])
            size = several.subject_size(clause, text, words)
            if clause in rivals or several.is_left_over(
                clause, listed[clause], text, reading, served, size
            ):
                unclear.append(Request(reading, clause.text[:SHORT]))
        return found, unclear[:_MAX_CLAUSES]

    def _likeliest(self, parts: list[Clause], limit: int) -> list[Clause]:
        """Return at most `limit` clauses, in their order. N-grams choose them, since those are
        cheap.
        """
        parts = list({clause.text: clause for clause in parts}.values())
        if len(parts) <= limit:
            return parts
        parts = parts if len(parts) <= 160 else parts[:80] + parts[-80:]
        familiarity = self._single.familiarity([clause.text[:SHORT] for clause in parts])
        chosen = sorted(np.argsort(-familiarity, kind="stable")[:limit])
        return [parts[i] for i in chosen if familiarity[i] >= _FAMILIAR]


def _usual_forms(examples: Sequence[str]) -> frozenset[Form]:
    """Return the forms in which callers do ask for an intent, such as a question for tracking."""
    shown = [
        frozenset.intersection(*(clause.forms for clause in parts))
        for text in examples
        if not asks_whether(text) and (parts := clauses(text))
    ]
    # "I don't want it" may order a cancellation, but it is too like "I don't want to cancel".
    counts = Counter(form for forms in shown if "denial" not in forms for form in forms)
    # One "where is my refund" among the examples must not make every question an order to pay.
    return frozenset(f for f, n in counts.items() if f not in HEDGES or 2 * n >= len(shown) - 1)
