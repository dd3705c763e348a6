"""This module tries each way of reading a session's new message, in order of precedence."""

from shunter.contracts import limits
from shunter.router.open_turns import OpenTurn
from shunter.router.repair.answers import (
    answers,
    as_an_answer,
    as_the_reply_to_an_offer,
    as_the_same_request,
)
from shunter.router.repair.asides import as_a_request, as_small_talk
from shunter.router.repair.corrections import as_a_correction, as_part_of_a_burst
from shunter.router.repair.holds import unread
from shunter.router.repair.message import MOVED_ON, Message, Reading
from shunter.router.repair.withdrawals import as_a_withdrawal, as_giving_up


def read(message: Message) -> Reading:
    """Return what the message is. A plan or an agent's child request is no part of the chat."""
    request = message.request
    if request.plan or request.parent:
        return Reading(message.goal)
    if len(message.text) > limits.REPLY_CHARACTERS:
        return unread(message)
    if request.intent:
        return _of_a_named_intent(message)
    reading = (
        as_the_reply_to_an_offer(message)
        or as_a_correction(message)
        or as_a_withdrawal(message)
        or as_an_answer(message)
        or as_part_of_a_burst(message)
        or as_giving_up(message)
        or as_the_same_request(message)
        or as_small_talk(message)
        or as_a_request(message)
    )
    for turn in message.turns:
        if turn is not reading.continues and _no_longer_matters(message, turn, reading):
            reading.ends.setdefault(turn.key, MOVED_ON)
    if reading.goal.remark == "noted" and reading.holds <= reading.ends.keys():
        reading.goal = reading.goal.but(remark="dropped")  # Nothing is left to be checked.
    return reading


def only_as_an_answer(message: Message) -> Reading:
    """Read the message as the last release does: it answers a question, or is a new request.

    That release's workers would not notice that a turn had been held or withdrawn.
    """
    request = message.request
    if request.plan or request.parent or len(message.text) > limits.REPLY_CHARACTERS:
        return Reading(message.goal)
    if request.intent:
        found = _of_a_named_intent(message)
    else:
        found = as_the_reply_to_an_offer(message) or as_an_answer(message) or Reading(message.goal)
    return Reading(message.goal, found.tentative, found.continues)


def _of_a_named_intent(message: Message) -> Reading:
    """Read a request whose intent the sender has named, which runs whatever its text says."""
    for turn in message.turns[:1]:
        if message.is_the_subject(turn) and answers(message, turn):
            return Reading(message.goal, continues=turn)
    return unread(message) if message.casts_doubt else Reading(message.goal)


def _no_longer_matters(message: Message, turn: OpenTurn, reading: Reading) -> bool:
    """Return whether the caller has left a question behind for good."""
    if turn.has_effects or not turn.asks:
        return False
    later = message.turns[: message.turns.index(turn)]
    again = (t for t in later if t.intent == turn.intent and turn.held.items() <= t.held.items())
    if not turn.packet.trail and any(again):
        return True  # The caller has begun the same thing again.
    return message.kind == "goodbye" or (turn.is_a_menu and reading.goal.remark != "stall")
