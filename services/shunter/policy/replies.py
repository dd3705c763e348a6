"""What a caller's reply does to a question, whether it comes as a command or as a new request."""

import re
from datetime import datetime

from shunter.classifier.phrases import asks_whether, assent
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Packet
from shunter.contracts.result import Wait
from shunter.contracts.verdict import End
from shunter.policy import facts, patterns, wording

CONFIRMATION = "confirmation_required"
WITHDRAWN = End(status="cancelled", reason="withdrawn")

_MISGIVING = re.compile(
    r"\b(not|dont|never|cancel|stop|wait)\b|n['’]t\b|不要|不用|不想|别|算了|取消", re.I
)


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


def take(packet: Packet, wait: Wait, reply: str, catalog: Catalog, now: datetime) -> Packet:
    found = facts.in_text(reply, catalog)
    if wait.field and not has_pattern(wait, catalog):
        found[wait.field] = reply.strip()
    elif wait.reason != "agent_asked" and (asks_whether(reply) or _MISGIVING.search(reply)):
        packet = packet.but(tentative=True)  # "don't refund O1001" holds the order number too
    return facts.learn(packet, found, "reply", catalog, now)
