"""What a request is: the caller's word, else a rule, else the classifier, else its session."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shunter.classifier.clauses import hedges
from shunter.classifier.phrases import assent
from shunter.classifier.text import normalise
from shunter.contracts.base import clip
from shunter.contracts.catalog import UNSURE, Catalog
from shunter.contracts.packet import Goal, Packet, Turn
from shunter.contracts.policy import Calibration
from shunter.contracts.request import Request
from shunter.policy import doubts, facts, patterns, replies
from shunter.policy.masking import hide_in_request

if TYPE_CHECKING:
    from shunter.classifier.model import Guess

# An unsure text stays with the last turn's intent if that scores this close to the best, and this
# high at all. Chosen on the validation split of benchmarks/follow_ups.py.
FOLLOW_UP_GAP = 0.1
FOLLOW_UP_FLOOR = 0.15


def features(guess: "Guess") -> tuple[float, ...]:
    """What a calibration's weights are for."""
    chance = min(max(guess.confidence, 1e-4), 1 - 1e-4)
    return 1, math.log(chance / (1 - chance)), guess.scores[0][1], guess.margin


def calibrated(guess: "Guess", weights: Sequence[float]) -> float:
    """The confidence, as fitted to labelled traffic."""
    odds = sum(weight * value for weight, value in zip(weights, features(guess), strict=True))
    return round(0.5 + 0.5 * math.tanh(odds / 2), 4)


@dataclass(frozen=True)
class Reader:
    """A catalog with the classifier fitted to it. Reading blocks for milliseconds."""

    catalog: Catalog
    classify: Callable[..., "Guess"]
    calibration: Calibration | None = None

    def read(self, request: Request, history: Sequence[Turn] = ()) -> Goal:
        if request.plan:
            return Goal(intent=UNSURE, layer="caller")
        if request.intent is not None:
            return Goal(intent=request.intent, layer="caller")
        goal = self._read_text(request.text, request)
        last = history[-1].intent if history else None
        if (
            goal.intent is None
            and last in self.catalog.intents
            and self._follows(request, goal, last)
        ):
            return goal.but(intent=last, layer="session", scores=_first(last, goal.scores))
        return goal

    def read_again(self, packet: Packet) -> Goal:
        """A request whose intent is still open, after the caller or the judge has been asked."""
        ruling = packet.rulings[-1] if packet.rulings else None
        if ruling is None or ruling.wait.reason != "unsure_intent" or not ruling.command.text:
            return self.read(packet.request, packet.history)
        reply = ruling.command.text
        if picked := replies.option_named(reply, ruling.wait, packet.language, self.catalog):
            return Goal(intent=picked, layer="reply", doubtful=packet.goal.doubtful)
        for text in (reply, packet.text):
            if (goal := self._read_text(text, packet.request)).intent:
                return doubts.kept(goal, packet.goal).but(layer="reply")
        return goal

    def _read_text(self, text: str, request: Request) -> Goal:
        catalog = self.catalog
        for name, intent in catalog.intents.items():
            if any(patterns.matches_rule(rule, text) for rule in intent.rules):
                return Goal(intent=name, layer="rule", doubtful=[name] if hedges(text) else [])
        guess = self._classify(text, request)
        best, margin = guess.scores[0][0], guess.margin
        confidence = (
            calibrated(guess, self.calibration.weights) if self.calibration else guess.confidence
        )
        asked = {
            name: chance for name, chance in guess.mentions if chance >= catalog.policy.confidence
        }
        for _ in asked:  # bounded, in case `before` goes round in a circle
            if ahead := [name for name in asked if best in catalog.intents[name].before]:
                best, confidence, margin = ahead[0], asked[ahead[0]], 1
        # A bare yes or no means something only as an answer, unless an intent's examples are such.
        bare = assent(text) is not None and all(
            assent(e) is None for e in catalog.intents[best].examples
        )
        sure = self._is_sure(best, confidence, margin) and not bare
        secondary = [name for name in asked if name != best] if len(asked) > 1 else []
        # An unsure reading keeps all its doubts, since the judge or the session may yet choose.
        doubtful = [name for name in guess.doubtful if not sure or name in (best, *secondary)]
        doubtful += [name for name in secondary if not self._is_sure(name, asked[name], 1)]
        wordings = zip(dict(guess.mentions), guess.wordings, strict=True)
        mentions = {n: self._as_written(words, text) for n, words in wordings if n in asked}
        return Goal(
            intent=best if sure else None,
            confidence=confidence,
            scores=_first(best, dict(guess.scores)),
            secondary=secondary,
            mentions=mentions if sure and secondary else {},
            doubtful=list(dict.fromkeys([*doubtful, *guess.refused])),
        )

    def _as_written(self, words: str, text: str) -> str:
        """The classifier folds case, which a field's value must keep."""
        for field in self.catalog.fields.values():
            for value in patterns.values(field.pattern, text) if field.pattern else ():
                words = words.replace(normalise(value), value)
        return clip(words)

    def _classify(self, text: str, request: Request) -> "Guess":
        catalog = self.catalog
        # The encoder may be somebody else's endpoint, and a card number tells it nothing.
        shown = hide_in_request(text, request, catalog)
        if weight := catalog.policy.signals.inputs:
            held = {*facts.in_text(text, catalog), *request.context}
            ready = [n for n, i in catalog.intents.items() if i.inputs and held >= set(i.inputs)]
            return self.classify(shown, dict.fromkeys(ready, weight))
        return self.classify(shown)

    def _is_sure(self, intent: str, confidence: float, margin: float) -> bool:
        policy = self.catalog.policy
        bars = self.calibration or policy
        if self.catalog.intents[intent].risk == "high":
            return confidence >= bars.high_risk_confidence and margin >= policy.high_risk_margin
        return confidence >= bars.confidence and margin >= policy.margin

    def _follows(self, request: Request, goal: Goal, last: str) -> bool:
        """Whether an unsure text goes on with the last turn's subject."""
        if assent(request.text) is not None:
            return True
        intent = self.catalog.intents[last]
        if intent.risk == "high":
            return False
        score = goal.scores.get(last, 0)
        # "What about O1002?" says nothing but an input.
        names_input = bool(facts.in_text(request.text, self.catalog).keys() & set(intent.inputs))
        close = max(goal.scores.values()) - score <= FOLLOW_UP_GAP
        return close and (score >= FOLLOW_UP_FLOOR or names_input)


def _first(intent: str, scores: dict[str, float]) -> dict[str, float]:
    return {intent: scores.get(intent, 0)} | scores
