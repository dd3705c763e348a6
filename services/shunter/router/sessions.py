"""This module relates a new request to the earlier turns of its session.

A session has no state of its own. It is only its latest requests, as the ledger holds them.
"""

from collections.abc import Sequence

from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.contracts.file import ONLY_FILES
from shunter.contracts.packet import Fact, Goal, Packet, Turn
from shunter.contracts.result import Wait
from shunter.core import takeovers
from shunter.core.decision import DecisionContext
from shunter.core.language.phrases import asks_whether, assent
from shunter.core.ledger_entry import Entry
from shunter.core.rules import facts, patterns, replies
from shunter.core.rules.attachments import intents_for
from shunter.core.rules.masking import Mask, hide, secrets_of


def recent_requests(entries: Sequence[Entry], ctx: DecisionContext) -> list[Entry]:
    """Return the requests that are recent enough to count, and any whose question is still open.

    One that a guard stopped is left out, so the caller may reply to a question again. It stays only
    where it follows a request for a yes, since an "ok" after it may not be that yes.
    """
    start, recent = ctx.after(-ctx.policy.session), list[Entry]()
    for entry in entries:
        if entry.branch.since >= start or question_of(entry):
            if not entry.packet.withheld or (recent and _awaits_a_yes(recent[-1])):
                recent.append(entry)
    return recent


def open_question(entries: Sequence[Entry]) -> str | None:
    """Return the question that the session's next message may be a reply to."""
    asked = [(e.branch.since, wait, e) for e in entries if (wait := question_of(e))]
    if not asked:
        return None
    _, wait, entry = max(reversed(asked), key=lambda each: each[0])
    told = entry.result.waits if entry.result else []  # There, the question is masked.
    return next((each.question for each in told if each.wait_id == wait.wait_id), None)


def is_remark(entry: Entry) -> bool:
    """Return whether Shunter answers a turn by itself, as it does "thanks"."""
    packet = entry.packet
    return packet.goal.intent is None and packet.goal.remark is not None and not packet.gathering


def last_subject(entries: Sequence[Entry]) -> Entry | None:
    """Return the latest turn that is no mere remark."""
    return next((entry for entry in reversed(entries) if not is_remark(entry)), None)


def was_withdrawn(entry: Entry) -> bool:
    """Return whether the caller has called a turn off, or has left its question behind."""
    ending = entry.later.ending if entry.later else None
    reasons = {ending and ending.reason, entry.result and entry.result.reason}
    return bool(reasons & {"withdrawn", "moved_on"})


def history(entries: Sequence[Entry], catalog: Catalog) -> list[Turn]:
    """Return the requests as turns of a conversation, with their sensitive values masked."""
    turns: list[Turn] = []
    for entry in (entry for entry in entries[-limits.TURNS :] if not entry.packet.withheld):
        packet, mask = entry.packet, Mask(entry.packet, catalog)
        if takeovers.is_carried_on(entry, entries):
            continue
        if packet.takeover:
            turns = takeovers.history_of(packet, turns, catalog)
            if not packet.trail:
                continue
        intent = packet.goal.intent or None
        said = entry.result.answer if entry.result else None
        if entry.result and entry.result.reason == "superseded":
            is_answered = entry.result.detail.startswith("continued") and packet.rulings
            said = packet.rulings[-1].wait.question if is_answered else None
        held = {
            name: str(fact.value)
            for name, fact in packet.facts.items()
            if name in catalog.known_fields
        }
        short = {n: v for n, v in held.items() if len(v) <= limits.ID_CHARACTERS}
        fields = {n: v for n, v in short.items() if mask({n: v}) == {n: v}}
        text, answer = clip(mask.text(packet.request.text)), said and clip(mask.text(said))
        turn = Turn(text=text, answer=answer, intent=intent, fields=fields)
        turns.append(turn.but(remark=is_remark(entry)))
    return turns


def with_repeated_secrets(packet: Packet, entries: Sequence[Entry], catalog: Catalog) -> Packet:
    """Return a new request's packet with the earlier turns' sensitive values that its text has."""
    secrets, text = dict(packet.secrets), packet.request.text
    for entry in entries if catalog.sensitive_fields else ():
        for name, values in secrets_of(entry.packet, catalog).items():
            if repeated := [value for value in values if hide(text, [value], ()) != text]:
                secrets[name] = sorted({*secrets.get(name, ()), *repeated})
    return packet.but(secrets=secrets)


def with_session_facts(packet: Packet, entries: Sequence[Entry], ctx: DecisionContext) -> Packet:
    """Return a new request's packet with its session's history and the facts that carry over."""
    text, catalog = packet.text, ctx.catalog
    goal = packet.goal
    inherited = packet.tentative  # from its parent
    packet = packet.but(tentative=inherited or asks_whether(text), unresolved=goal.secondary)
    if goal.unclear:
        packet = packet.but(unclear=goal.unclear)
    if not entries:
        return packet
    if goal.layer == "session":
        # Only a yes to an offer is consent. After "Refunded!", "ok" must not refund again.
        is_consent = assent(text) and made_an_offer(entries[-1])
        packet = packet.but(tentative=inherited or not is_consent)
    packet = facts.gather(packet, catalog, ctx.now).but(history=history(entries, catalog))
    if (last := last_subject(entries)) is None:
        return packet
    if goal.layer == "session":  # It may go back to a turn before a digression.
        last = next((e for e in reversed(entries) if e.packet.goal.intent == goal.intent), last)
    elif any(_is_another(fact, last.packet.facts.get(n)) for n, fact in packet.facts.items()):
        return packet  # The seat that was for one booking is not for the next.
    # Identifiers carry over, unless the text names another. Free text, such as a reason, does not.
    carried = {
        name: last.packet.facts[name].value
        for name, field in catalog.fields.items()
        if name in last.packet.facts
        and not last.packet.withheld
        and last.packet.facts[name].doubt != "disputed"
        and name not in packet.facts
        and (field.finder or field.public)
        and not field.sensitive
        and not (field.finder and patterns.tokens(field.finder, text))
    }
    if (was_withdrawn(last) and last.packet.goal.intent) and carried.keys() & {
        *catalog.fields_of(goal.intent or "")
    }:
        packet = packet.but(tentative=True)  # A value may be the very reason for the withdrawal.
    return facts.learn(packet, carried, "session", catalog, ctx.now)


def _is_another(fact: Fact, earlier: Fact | None) -> bool:
    is_new = fact.source == "text" and earlier is not None and earlier.value != fact.value
    return is_new and patterns.is_an_identifier(str(fact.value))


def has_room(packet: Packet, text: str) -> bool:
    """Return whether a request could take over this packet and add this text to it."""
    is_short = len(packet.text) + len(text) <= limits.REQUEST_BYTES // 8 or packet.wait is not None
    fits = len(encode(packet)) <= limits.PACKET_BYTES - limits.REQUEST_BYTES
    return len(text) <= limits.REPLY_CHARACTERS and is_short and fits


def takes_free_text(wait: Wait, catalog: Catalog) -> bool:
    """Return whether any words could answer a question."""
    is_for_a_field = wait.field is not None and not replies.has_pattern(wait, catalog)
    return wait.reason == "agent_asked" or is_for_a_field


def answers(text: str, goal: Goal, last: Entry, catalog: Catalog) -> bool:
    """Return whether a new request's text fits the question that an earlier one waits on."""
    if (wait := question_of(last)) is None:
        return False
    if text == ONLY_FILES and goal.intent is None:
        return wait.reason != replies.CONFIRMATION  # A file is no yes, and restates no order.
    own = goal.intent if goal.layer != "session" else None
    if wait.reason == "unsure_intent":
        picked = replies.option_named(text, wait, last.packet.language, catalog)
        if last.packet.text == ONLY_FILES and own in intents_for(last.attachments, catalog):
            return True  # These are the words that go with a file which came first.
        return own in wait.options or bool(picked)
    if own not in (None, last.packet.goal.intent):
        # "The card is C1001" only gives the value, whichever intent's examples it is most like.
        return goal.layer == "classifier" and replies.is_only_a_value(text, last.packet, catalog)
    if assent(text) is not None or wait.reason == "agent_asked":
        return True
    if wait.reason == replies.CONFIRMATION:
        # "Yes, refund it" is an answer. As a request of its own, it would leave the question open.
        held = {name: fact.value for name, fact in last.packet.facts.items()}
        named = [(n, f.finder) for n, f in catalog.fields.items() if f.finder and n in held]
        same = all(v == held[n] for n, pattern in named for v in patterns.values(pattern, text))
        return own is not None and same
    if replies.has_pattern(wait, catalog):
        return replies.value_in(text, wait, catalog) is not None
    return wait.field is not None and (own is None or goal.layer == "caller")


def _awaits_a_yes(entry: Entry) -> bool:
    wait = question_of(entry)
    return wait.reason == replies.CONFIRMATION if wait else made_an_offer(entry)


def made_an_offer(entry: Entry) -> bool:
    """Return whether an agent's answer ended with a question, and came with no side effect."""
    result = None if is_remark(entry) else entry.result
    if result is None or entry.packet.withheld or result.status != "completed" or result.effects:
        return False
    return patterns.narrow(result.answer).rstrip().endswith("?")


def question_of(entry: Entry) -> Wait | None:
    """Return the question that a request waits on, unless a later message has ended it."""
    if entry.later and entry.later.ending:
        return None
    wait = entry.packet.wait
    return wait if wait and wait.kind == "question" and entry.branch.state == "waiting" else None
