"""What a caller's reply does to a question, whether it comes as a command or as a new request."""

from datetime import datetime

from shunter.classifier.clauses import clauses
from shunter.classifier.phrases import asks_whether, assent
from shunter.classifier.text import normalise
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.contracts.result import Wait
from shunter.contracts.verdict import End
from shunter.policy import facts, patterns, wording

CONFIRMATION = "confirmation_required"
WITHDRAWN = End(status="cancelled", reason="withdrawn")


def option_named(reply: str, wait: Wait, language: str, catalog: Catalog) -> str | None:
    """The intent that a reply picks: by its number, name or title, or by a yes to the only one."""
    options = [intent for intent in wait.options if intent in catalog.intents]
    if len(wait.options) == len(options) == 1 and assent(reply):
        return options[0]
    for intent in options:
        names = (
            str(wait.options.index(intent) + 1),
            intent,
            wording.title(catalog, intent, language),
        )
        if _bare(reply) in map(_bare, names):
            return intent
    return None


def _bare(text: str) -> str:
    return patterns.narrow(text).strip(" \t\r\n.。").casefold()


def has_pattern(wait: Wait, catalog: Catalog) -> bool:
    field = catalog.fields.get(wait.field or "")
    return bool(field and field.pattern)


def withdraws(reply: str, wait: Wait, catalog: Catalog) -> bool:
    """A no, where it cannot be the value that was asked for."""
    return (wait.reason == CONFIRMATION or has_pattern(wait, catalog)) and assent(reply) is False


def value_in(reply: str, wait: Wait, catalog: Catalog) -> str | None:
    """The value of the field that was asked for."""
    field = catalog.fields.get(wait.field or "")
    if field and field.pattern:
        values = patterns.values(field.pattern, reply)
        return values[0] if len(values) == 1 else None
    return reply.strip() if wait.field else None


def take(packet: Packet, wait: Wait, reply: str, catalog: Catalog, now: datetime) -> Packet:
    """A reply fills what is missing. "The card that I used for O2002" must not change the order."""
    settled = {
        name for name, fact in packet.facts.items() if fact.source != "session" or packet.trail
    }
    found = {n: value for n, value in facts.in_text(reply, catalog).items() if n not in settled}
    if wait.field and (value := value_in(reply, wait, catalog)):
        found[wait.field] = value
    if wait.reason == "unsure_intent" or has_pattern(wait, catalog):
        if asks_whether(reply) or any(clause.forms for clause in clauses(normalise(reply))):
            packet = packet.but(tentative=True)  # "don't refund O1001" holds the order number too
    return facts.learn(packet, found, "reply", catalog, now)
