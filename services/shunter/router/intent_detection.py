"""This module finds a request's intent.

It takes the first of these that gives one: the intent that the caller named, a rule of the catalog,
the classifier, and the last turn of the session.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from shunter.contracts.base import clip
from shunter.contracts.catalog import UNSURE, Catalog
from shunter.contracts.file import ONLY_FILES
from shunter.contracts.packet import Goal, Packet, Turn
from shunter.contracts.policy import Calibration
from shunter.contracts.request import Request
from shunter.core.language.clauses import hedges
from shunter.core.language.phrases import assent
from shunter.core.language.text import normalise
from shunter.core.rules import doubts, facts, patterns, plain_orders, replies
from shunter.core.rules.attachments import intents_for
from shunter.core.rules.masking import hide_in_request
from shunter.router.follow_ups import in_context

if TYPE_CHECKING:
    from shunter.classifier.model import Guess

# A plain order counts as this confident, which passes the default `high_risk_confidence`. If a
# catalog asks for more, a plain order is not enough.
PLAIN_ORDER_CONFIDENCE = 0.95


def features(guess: "Guess") -> tuple[float, ...]:
    """Return the values that a calibration's weights are multiplied by."""
    chance = min(max(guess.confidence, 1e-4), 1 - 1e-4)
    return 1, math.log(chance / (1 - chance)), guess.scores[0][1], guess.margin


def calibrated(guess: "Guess", weights: Sequence[float]) -> float:
    """Return the classifier's confidence, corrected by weights fitted to labelled traffic."""
    odds = sum(weight * value for weight, value in zip(weights, features(guess), strict=True))
    return round(0.5 + 0.5 * math.tanh(odds / 2), 4)


@dataclass(frozen=True)
class IntentDetector:
    """A detector holds a catalog and the classifier that was fitted to it.

    Its methods block: for milliseconds with a local encoder, and for longer with a remote one.
    """

    catalog: Catalog
    classify: Callable[..., "Guess"]
    calibration: Calibration | None = None

    def read(self, request: Request, history: Sequence[Turn] = ()) -> Goal:
        """Return the request's goal. Its intent is None if the detector is unsure."""
        if request.plan:
            return Goal(intent=UNSURE, layer="caller")
        if request.intent is not None:
            return Goal(intent=request.intent, layer="caller")
        if request.text == ONLY_FILES:  # A file orders nothing, so the caller is asked.
            likely = intents_for(request.attachments, self.catalog) or self.catalog.intents
            return Goal(confidence=0, scores=dict.fromkeys(list(likely)[:3], 0))
        return in_context(request, self._read_text(request.text, request), history, self.catalog)

    def read_alone(self, request: Request) -> Goal:
        """Return the goal before `in_context` has had its say. This is the part that is slow."""
        if request.plan or request.intent or request.text == ONLY_FILES:
            return self.read(request)
        return self._read_text(request.text, request)

    def read_again(self, packet: Packet) -> Goal:
        """Find an intent that is still open, after a burst, or a reply from caller or judge."""
        if packet.gathering:
            if packet.continues is None:
                return packet.goal
            whole = packet.request.but(text=packet.text, attachments=packet.attachments)
            goal = self.read(whole, packet.history)
            return packet.goal if packet.goal.intent and not goal.intent else goal
        return doubts.with_earlier_doubts(self._read_reply(packet), packet.goal)

    def _read_reply(self, packet: Packet) -> Goal:
        """Read the caller's reply to the question of what they meant, or else the request."""
        ruling = packet.rulings[-1] if packet.rulings else None
        if ruling is None or ruling.wait.reason != "unsure_intent" or not ruling.command.text:
            if packet.goal.remark:  # The judge has not answered.
                return packet.goal
            return self.read(packet.request.but(text=packet.text), packet.history)
        reply = ruling.command.text
        if picked := replies.option_named(reply, ruling.wait, packet.language, self.catalog):
            return Goal(intent=picked, layer="reply")
        for text in (reply, packet.text):
            if (goal := self._read_text(text, packet.request)).intent:
                return goal.but(layer="reply")
        return goal

    def _read_text(self, text: str, request: Request) -> Goal:
        catalog = self.catalog
        for name, intent in catalog.intents.items():
            if any(patterns.matches_rule(rule, text) for rule in intent.rules):
                return Goal(intent=name, layer="rule", doubtful=[name] if hedges(text) else [])
        guess = self._classify(text, request)
        best, margin = guess.scores[0][0], guess.margin
        calibration, threshold = self.calibration, catalog.policy.confidence
        confidence = calibrated(guess, calibration.weights) if calibration else guess.confidence
        asked = {name: chance for name, chance in guess.mentions if chance >= threshold}
        for _ in asked:  # bounded, in case `before` goes round in a circle
            if ahead := [name for name in asked if best in catalog.intents[name].before]:
                best, confidence, margin = ahead[0], asked[ahead[0]], 1
        # A bare yes or no means something only as an answer, unless the intent has such examples.
        examples = catalog.intents[best].examples
        bare = assent(text) is not None and all(assent(e) is None for e in examples)
        sure = self._is_sure(best, confidence, margin) and not bare
        secondary = [name for name in asked if name != best] if len(asked) > 1 else []
        wordings = dict(zip(dict(guess.mentions), guess.wordings, strict=True))
        mentions = {name: self._as_written(wordings[name], text) for name in asked}
        is_ordered = partial(self._is_plainly_ordered, text, guess, mentions if secondary else {})
        sure = sure or is_ordered(best)
        # With no sure intent every doubt is kept, since the judge or the session may yet pick any.
        doubtful = [name for name in guess.doubtful if not sure or name in (best, *secondary)]
        doubtful += [n for n in secondary if not (self._is_sure(n, asked[n], 1) or is_ordered(n))]
        # A menu or the judge gives only one intent, so with no sure one any clause may be left.
        served = (best, *asked) if sure else ()
        left = [(words, name) for name, words in wordings.items() if name not in served]
        left += [(words, UNSURE if name in served else name) for words, name in guess.unclear]
        return Goal(
            intent=best if sure else None,
            confidence=confidence,
            scores=_with_first(best, dict(guess.scores)),
            secondary=secondary,
            mentions=mentions if sure and secondary else {},
            unclear={self._as_written(words, text): name for words, name in left},
            doubtful=list(dict.fromkeys([*doubtful, *guess.refused])),
        )

    def _as_written(self, words: str, text: str) -> str:
        """Restore the case of field values in words that the classifier has normalised."""
        for field in self.catalog.fields.values():
            for value in patterns.values(field.finder, text) if field.finder else ():
                words = words.replace(normalise(value), value)
        return clip(words)

    def _classify(self, text: str, request: Request) -> "Guess":
        catalog = self.catalog
        # The encoder may be somebody else's endpoint, and it has no need of a card number.
        shown = hide_in_request(text, request, catalog)
        if weight := catalog.policy.signals.inputs:
            held = {*facts.in_text(text, catalog), *request.context}
            ready = [n for n, i in catalog.intents.items() if i.inputs and held >= set(i.inputs)]
            return self.classify(shown, dict.fromkeys(ready, weight))
        return self.classify(shown)

    def _is_sure(self, intent: str, confidence: float, margin: float) -> bool:
        policy = self.catalog.policy
        thresholds = self.calibration or policy
        if self.catalog.intents[intent].risk == "high":
            confident = confidence >= thresholds.high_risk_confidence
            return confident and margin >= policy.high_risk_margin
        return confidence >= thresholds.confidence and margin >= policy.margin

    def _is_plainly_ordered(
        self, text: str, guess: "Guess", mentions: dict[str, str], intent: str
    ) -> bool:
        """Return whether the text plainly orders this high-risk intent, and none of its rivals.

        Field values and polite words lower the classifier's confidence, although they leave no
        doubt about the meaning.
        """
        catalog = self.catalog
        if catalog.intents[intent].risk != "high":
            return False
        if catalog.policy.high_risk_confidence > PLAIN_ORDER_CONFIDENCE:
            return False
        values = facts.in_text(text, catalog) | facts.in_text(mentions.get(intent, ""), catalog)
        rivals = [name for name, _ in guess.scores if name != intent]

        def orders(name: str) -> bool:
            others = {other: words for other, words in mentions.items() if other != intent}
            return plain_orders.unexplained(text, name, values, catalog, others) is None

        return orders(intent) and not any(map(orders, rivals))


def _with_first(intent: str, scores: dict[str, float]) -> dict[str, float]:
    return {intent: scores.get(intent, 0)} | scores
