"""What a request is: the caller's word, else a rule, else the classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal, Packet
from shunter.contracts.request import Request
from shunter.policy import patterns, wording

if TYPE_CHECKING:
    from shunter.classifier.model import Guess


@dataclass(frozen=True)
class Reader:
    """A catalog with the classifier fitted to it. Reading blocks for milliseconds."""

    catalog: Catalog
    classify: Callable[[str], "Guess"]

    def read(self, request: Request) -> Goal:
        if request.intent is not None:
            return Goal(intent=request.intent, layer="caller")
        return self._read_text(request.text)

    def read_again(self, packet: Packet) -> Goal:
        """A request whose intent is still open, after the caller has been asked."""
        ruling = packet.rulings[-1] if packet.rulings else None
        if ruling is None or ruling.wait.reason != "unsure_intent" or not ruling.command.text:
            return self.read(packet.request)
        reply = ruling.command.text
        if picked := self._pick(reply, ruling.wait.options, packet.language):
            return Goal(intent=picked, layer="reply")
        alone = self._read_text(reply)
        return alone if alone.intent else self._read_text(packet.text)

    def _read_text(self, text: str) -> Goal:
        for name, intent in self.catalog.intents.items():
            if any(patterns.matches_rule(rule, text) for rule in intent.rules):
                return Goal(intent=name, layer="rule")
        guess = self.classify(text)
        best, policy = guess.scores[0][0], self.catalog.policy
        risky = self.catalog.intents[best].risk == "high"
        sure = guess.confidence >= (policy.high_risk_confidence if risky else policy.confidence)
        return Goal(
            intent=best if sure else None, confidence=guess.confidence, scores=dict(guess.scores)
        )

    def _pick(self, reply: str, options: list[str], language: str) -> str | None:
        """The option that a reply names: by its number, its name or its title."""
        said = patterns.narrow(reply).strip(" \t\r\n.。").casefold()
        for number, intent in enumerate(options, 1):
            if intent in self.catalog.intents:
                title = patterns.narrow(wording.title(self.catalog, intent, language))
                if said in (str(number), intent.casefold(), title.strip(".。").casefold()):
                    return intent
        return None
