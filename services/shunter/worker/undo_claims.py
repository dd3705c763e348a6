"""This module holds the rules for the claim of an undo, and for adopting an effect that has one.

Each rule is applied while the request is locked in the ledger.
"""

from datetime import datetime

from shunter.contracts.base import clip
from shunter.contracts.report import Failure
from shunter.core.decision import NOTHING, Decision, DecisionContext
from shunter.core.ledger_entry import Claim, Entry
from shunter.core.rules import undo


def asked_for(entry: Entry, branch: str, key: str | None) -> Claim | None:
    """Return the effect with this key, if the branch is waiting for a worker to undo it."""
    if branch not in entry.branches or entry.branches[branch].state != "undoing":
        return None
    claims = entry.claims_in("done", "unknown", "repeatable")
    return next((c for c in claims if c.key == key and c.undoing and c.undoing.is_due), None)


def take(
    new: Claim, branch: str, lease: datetime, entry: Entry, rival: tuple[str, Claim] | None
) -> tuple[Entry, Claim | Failure | None]:
    """Return the claim if the runtime may make this undo now, or else why it never may.

    Return None if the undo is no longer wanted, or is in other hands.
    """
    mine = next((c for c in entry.claims if c.key == new.key and c.state != "void"), None)
    if mine is not None and (mine.holder, mine.state) == (new.holder, "started"):
        return entry, mine  # This is a retry of the write that took the claim.
    effect = asked_for(entry, branch, new.undoes)
    if effect is None or effect.state != "done" or (mine and mine.state != "repeatable"):
        return entry, None
    own = (("this request", c) for c in entry.claims if new.once and c.once == new.once)
    if mine is not None:
        new = new.but(doubted=True, once=mine.once)
    elif holder := rival or next(own, None):
        request_id, theirs = holder
        if theirs.undoes is None:
            detail = "it runs once, and has been called for the same thing in "
            detail += request_id or "a request that was erased"
            return entry, Failure(kind="argument", reason="bad_arguments", detail=detail)
        new = new.but(once=None)  # That call took back an earlier effect, and not this one.
    return renew(branch, lease, entry.with_claim(new), None)[0], new


def renew(branch: str, lease: datetime, entry: Entry, _: object) -> tuple[Entry, None]:
    if branch in entry.branches and entry.branches[branch].state == "undoing":
        entry = entry.on(branch).with_branch(due=lease)
    return entry, None


def hand_back(
    branch: str, key: str, failure: Failure | None, entry: Entry | None, ctx: DecisionContext
) -> Decision:
    """Note how an attempt ended, and let the keeper go on, after a delay if it is to try again."""
    if entry is None or branch not in entry.branches or entry.branches[branch].state != "undoing":
        return NOTHING
    entry, policy, delay = entry.on(branch), ctx.policy, 0.0
    if entry.claims_in("started"):  # A second copy of the lookup has begun another attempt.
        return NOTHING
    if failure and (effect := asked_for(entry, branch, key)) and (progress := effect.undoing):
        asked = failure.retry_after or 0
        refused = failure.kind != "runtime" or asked > policy.budget.time
        progress = progress.but(error=clip(failure.detail), refused=refused)
        call = undo.call_of(effect, entry.claims)
        is_unknown = call is not None and call.state == "unknown"
        if undo.may_try_again(progress, policy, ctx.now) and not is_unknown:
            doubled = policy.backoff * 2.0 ** min(progress.tries - 1, 32)
            delay = max(asked, min(policy.max_backoff, doubled))
        entry = entry.with_claim(effect.but(undoing=progress))
    return Decision([], entry.with_branch(state="settling", due=ctx.after(delay)))


class Adoption:
    """This decision marks an effect as one that another request relies on, so that it stays.

    It locks the request that made the effect, as an undo does, so only one of the two can win.
    """

    def __init__(self, key: str, adopter: str) -> None:
        self._key, self._adopter = key, adopter
        self.is_too_late = False

    def __call__(self, entry: Entry | None, ctx: DecisionContext) -> Decision:
        self.is_too_late = False
        held = (c for c in entry.claims if c.key == self._key and c.once) if entry else iter(())
        if entry is None or (effect := next(held, None)) is None:
            return NOTHING  # Retention has removed its request, or it no longer holds the name.
        self.is_too_late = effect.is_being_undone or bool(undo.call_of(effect, entry.claims))
        if self.is_too_late or effect.adopted_by:
            return NOTHING
        return Decision([], entry.with_claim(effect.but(adopted_by=self._adopter)))
