"""This module makes dead letters, so that a service can give up on a record without losing it."""

from base64 import b64encode
from collections.abc import Container, Iterable

from shunter.contracts import limits, topics
from shunter.contracts.base import clip
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.packet import Packet
from shunter.contracts.report import Failure
from shunter.contracts.verdict import Verdict, review
from shunter.core.decision import Decision, DecisionContext
from shunter.core.ledger_entry import Key
from shunter.core.message import Delivery

CRASHED = "crashed"


def dead_letter(
    delivery: Delivery, ctx: DecisionContext, cause: str, detail: str, key: Key | None = None
) -> DeadLetter:
    value = delivery.encrypted or delivery.value
    return DeadLetter(
        id=delivery.place,
        at=ctx.now,
        service=ctx.role,
        cause=cause,
        detail=clip(detail),
        origin=delivery.origin,
        tenant=key[0] if key else None,
        request_id=key[1] if key else None,
        value=None if value is None else b64encode(value[: limits.DEAD_LETTER_BYTES]).decode(),
        size=len(value or b""),
        truncated=len(value or b"") > limits.DEAD_LETTER_BYTES,
    )


def resumes_request(letter: DeadLetter) -> bool:
    """Return whether a replay resumes the letter's request, instead of publishing its record."""
    return letter.cause == CRASHED and bool(letter.request_id)


def obstacle_to_replay(letter: DeadLetter, prefix: str) -> str | None:
    """Return why a dead letter cannot be replayed, or None if it can."""
    if resumes_request(letter):
        return None
    if letter.origin.topic not in (prefix + topics.REQUESTS.name, prefix + topics.COMMANDS.name):
        return (
            "Only requests and commands can be replayed. The keeper sends internal records "
            "again by itself, and a source is read again under a new name with a `start`."
        )
    if letter.truncated:
        return f"Only part of that record's {letter.size:,} bytes was kept."
    return None if letter.size else "That record is empty, so there is nothing to replay."


def requests_in(decisions: Iterable[Decision]) -> set[Key]:
    """Return the requests that these decisions make a dead letter for, and store nothing about."""
    unstored = (record for each in decisions if each.entry is None for record in each.send)
    letters = (record for record in unstored if isinstance(record, DeadLetter))
    return {(each.tenant, each.request_id) for each in letters if each.tenant and each.request_id}


def without_values(decision: Decision, erased: Container[Key]) -> Decision:
    """Keep the dead letters of erased requests from making a new copy of what was erased."""
    send = [
        record.but(value=None, truncated=True)
        if isinstance(record, DeadLetter) and (record.tenant, record.request_id) in erased
        else record
        for record in decision.send
    ]
    return decision._replace(send=send)


def dead_letter_and_hold(
    delivery: Delivery, packet: Packet, ctx: DecisionContext, detail: str
) -> Decision:
    """Dead-letter a packet that cannot be served, and have its request wait for a person."""
    failure = Failure(kind="quality", reason=CRASHED, detail=detail)
    verdict = Verdict(packet=packet, next=review(CRASHED, detail), failure=failure)
    return Decision([dead_letter(delivery, ctx, CRASHED, detail, packet.key), verdict])
