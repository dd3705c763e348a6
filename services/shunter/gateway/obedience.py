"""Whether a command has taken effect. The keeper sends no receipt, so the ledger has to show it."""

from shunter.contracts.command import Command
from shunter.gateway.problems import Problem
from shunter.ledger.entry import Entry


def obeyed(command: Command, before: Entry | None, entry: Entry | None) -> bool:
    """`before` is from before it was sent. Raises a `Problem` if it never will take effect."""
    if entry is None:
        return False
    result = entry.result
    if command.command == "cancel":
        if result and result.final and result.status != "cancelled":
            raise Problem("already_decided", f"The request has ended as {result.status}.")
        return entry.state != "open"
    ruled = entry.command_for(command.wait_id)
    if ruled == command:
        return True
    if before and _rules_late(command, before) and not (ruled and ruled.command == "reassign"):
        return _in_doubt(entry) < _in_doubt(before)
    if ruled is not None:
        raise Problem("already_decided", f"Another command, {ruled.command}, settled that wait.")
    if entry.state != "open":
        raise Problem("already_decided", "The request has ended, and waits for nobody.")
    if result is None or all(wait.wait_id != command.wait_id for wait in result.waits):
        raise Problem("refused", "The request has no such wait. Its latest result lists its waits.")
    return False


def _rules_late(command: Command, entry: Entry) -> bool:
    """A person may still say how an effect of unknown outcome went, after its request has ended."""
    says = command.command == "resolve" and command.happened is not None
    return says and entry.state == "ended" and _in_doubt(entry) > 0


def _in_doubt(entry: Entry) -> int:
    return len(entry.claims_in("unknown", "repeatable"))
