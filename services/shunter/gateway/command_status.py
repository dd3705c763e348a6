"""This module tells from the ledger whether a command took effect, since it gets no receipt."""

from shunter.contracts.command import Command
from shunter.core.ledger_entry import Entry
from shunter.gateway.problems import Problem


def has_taken_effect(command: Command, before: Entry | None, entry: Entry | None) -> bool:
    """Return whether the command has taken effect, or raise a `Problem` if it never will.

    `before` is the request's entry from before the command was sent, and `entry` the current one.
    """
    if entry is None:
        return False
    result = entry.result
    if command.command == "cancel":
        if result and result.final and result.status != "cancelled":
            raise Problem("already_decided", f"The request has ended as {result.status}.")
        return entry.state != "open"
    settled_by = entry.command_for(command.wait_id)
    if settled_by is not None and settled_by.was_sent_with(command.text):
        as_sent = settled_by.but(text=command.text, sent_digest=command.sent_digest)
        as_sent = as_sent.but(permissions=command.permissions)  # The ledger keeps none.
        if as_sent.without_unknown() == command:
            return True
    if (
        before
        and _resolves_effect_after_end(command, before)
        and not (settled_by and settled_by.command == "reassign")
    ):
        return _in_doubt(entry) < _in_doubt(before)
    if settled_by is not None:
        raise Problem(
            "already_decided", f"Another command, {settled_by.command}, settled that wait."
        )
    if entry.state != "open" and not entry.waiting:
        raise Problem("already_decided", "The request has ended, and waits for nobody.")
    if result is None or all(wait.wait_id != command.wait_id for wait in result.waits):
        raise Problem("refused", "The request has no such wait. Its latest result lists its waits.")
    return False


def _resolves_effect_after_end(command: Command, entry: Entry) -> bool:
    """Return whether the command says if a side effect took place, after its request has ended."""
    says = command.command == "resolve" and command.happened is not None
    return says and entry.state == "ended" and _in_doubt(entry) > 0


def _in_doubt(entry: Entry) -> int:
    """Return how many of the request's side effects have an unknown outcome."""
    return len(entry.claims_in("unknown", "repeatable"))
