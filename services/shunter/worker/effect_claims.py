"""This module holds the rules that let a side effect run only once.

Each rule is applied while the request is locked in the ledger. A claim is written before the call,
and the outcome is added after it. A call may have taken effect if it ends in any way other than
with a result, `Unavailable`, `BadArguments` or `Denied`. A reconciler's "not found" does not prove
that it did not, because a paused worker's call or a slow request may still arrive. So "not found"
allows a second call only if the provider would ignore one of the two.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from shunter.contracts import limits
from shunter.contracts.catalog import Tool
from shunter.contracts.codec import dumps
from shunter.contracts.report import Failure, Proposal
from shunter.core.ledger_entry import BY_THE_RUNTIME, Claim, Entry
from shunter.core.rules.consent import Consent, argument_hashes, same_arguments
from shunter.core.transitions import AWAITING_EFFECTS
from shunter.worker.effect_keys import Foldable, folded

Permit = Literal[
    "go",
    "queue",
    "done",
    "ask",
    "interrupted",
    "fenced",
    "unknown",
    "other_arguments",
    "erased",
    "busy",
    "too_many",
    "adopt",
]


class ClaimTerms(NamedTuple):
    """The terms are what `take_claim` needs to know about a call, apart from the claim itself."""

    proposal: Proposal | None = None
    """Set if the call lacks a ground or an approval. It may then only repeat an earlier claim."""
    once: Sequence[str] = ()
    """Every `once_per` name under which another request may hold it: see `effect_keys.once_for`."""
    foldable: Foldable = MappingProxyType({})
    """The arguments in which case makes no difference."""
    has_undo: bool = False
    marked: Sequence[tuple[str | None, str]] = ()
    """The other requests' claims, by request id and key, that have been marked as adopted."""
    confirmation: Callable[[], Proposal] | None = None
    """This makes the proposal for a call that a later message has interrupted."""
    has_turn: bool = True
    """Whether the tool's limits let the call start now. If not, it is told to `queue`."""
    once_per: Sequence[str] = ()

    def match(self, first: Claim, second: Claim) -> bool:
        if first.undoes and first.undoes == second.undoes:
            return True
        if second.remains:  # Its `once_per` name has already matched, in whichever spelling.
            spelt = {n: second.arguments.get(n) for n in self.once_per if n in self.foldable}
            return argument_hashes(first.arguments) | spelt == second.arguments
        return same_arguments(*(folded(c.arguments, self.foldable) for c in (first, second)))


_NO_TERMS = ClaimTerms()


def take_claim(
    new: Claim,
    version: int,
    entry: Entry,
    rival: tuple[str, Claim] | None,
    terms: ClaimTerms = _NO_TERMS,
) -> tuple[Entry, tuple[Permit, Claim]]:
    """Decide whether the run at this version may make the call.

    Return the new entry, the permit, and the claim that decided it. `rival` is the id and the claim
    of another request that holds the same `once_per` name.

    An existing claim counts as consent, because it was given consent for these same arguments. That
    is decided here, under the lock, since a claim that the worker saw earlier may now be void.
    """
    if not holds_lease(entry, new.branch, version):
        return entry, ("fenced", new)
    mine = next((claim for claim in entry.claims if claim.key == new.key), None)
    if terms.has_undo:
        new = new.but(order=1 + max((claim.order for claim in entry.claims), default=0))
    if _is_caught_in_an_undo(new, mine, entry):
        return entry, ("busy", new.but(made_by=entry.packet.request_id))
    if mine is not None and mine.state != "void":
        if not terms.match(new, mine):
            return entry, ("other_arguments", mine)
        if mine.state == "done":
            if terms.has_undo and mine.branch != new.branch:
                entry = entry.with_claim(mine.but(shared=True))
            return entry, ("done", mine)
        if mine.state == "repeatable":
            if terms.proposal and not same_arguments(mine.arguments, new.arguments):
                return entry, ("ask", new)
            consent = mine if terms.proposal else new
            new = new.but(doubted=True, once=mine.once or new.once)
            new = new.but(**{name: getattr(consent, name) for name in Consent._fields})
        elif mine.branch != new.branch:  # another step is making the call, or is in review over it
            return entry, ("busy", mine.but(made_by=entry.packet.request_id))
        elif (mine.holder, mine.state) != (new.holder, "started"):
            return entry, ("unknown", mine)
        else:  # this is a retry of the write that took the claim
            return entry, ("go", mine)
    elif terms.proposal:
        return entry, ("ask", new)
    elif mine is None and len(entry.claims) >= limits.EFFECTS:
        return entry, ("too_many", new)
    elif once := rival or _own_rival(terms.once, entry):
        request_id, theirs = once
        if theirs.state != "done":
            return entry, ("busy", theirs.but(made_by=request_id))
        if new.undoes and theirs.undoes:  # That call took back another effect, and not this one.
            return _begin(new.but(once=None), entry, terms)
        if theirs.remains == "nothing":
            return entry, ("erased", new)
        if not terms.match(new, theirs):
            return entry, ("other_arguments", theirs)
        if rival and terms.has_undo and (request_id, theirs.key) not in terms.marked:
            return entry, ("adopt", theirs.but(made_by=request_id))
        adopted = theirs.but(key=new.key, once=None, made_by=request_id, inherited=False)
        adopted = adopted.but(undoes=new.undoes, undoing=None, adopted_by=None)
        if theirs.remains:
            adopted = adopted.but(arguments=new.arguments, remains=None)
        if theirs.ground == BY_THE_RUNTIME:
            adopted = adopted.but(ground=new.ground)
        return entry.with_claim(adopted), ("done", adopted)
    return _begin(new, entry, terms)


def is_interrupted(entry: Entry, branch: str) -> bool:
    """Return whether a later message of the session keeps a branch from beginning a side effect."""
    return entry.later is not None and entry.later.holds(branch)


def _begin(new: Claim, entry: Entry, terms: ClaimTerms) -> tuple[Entry, tuple[Permit, Claim]]:
    if not new.undoes and is_interrupted(entry, new.branch):
        return entry, ("interrupted", new)
    return (entry.with_claim(new), ("go", new)) if terms.has_turn else (entry, ("queue", new))


def _is_caught_in_an_undo(new: Claim, mine: Claim | None, entry: Entry) -> bool:
    """Return whether another branch is undoing this call, or it undoes an unsettled one."""
    if new.undoes:
        return any(c.key == new.undoes and c.state not in ("done", "undone") for c in entry.claims)
    if mine is None:
        return False
    is_under_way = any(c.undoes == mine.key and c.state == "started" for c in entry.claims)
    return mine.state == "undone" or mine.is_being_undone or is_under_way


def _own_rival(once: Sequence[str], entry: Entry) -> tuple[str, Claim] | None:
    """Find a claim of this same request that holds one of the `once_per` names.

    There can be one, since `distinct_by` can give a request two keys for one `once_per` effect.
    """
    held = (claim for claim in entry.claims if claim.once in once)
    return next(((entry.packet.request_id, claim) for claim in held), None)


def holds_lease(entry: Entry, name: str, version: int) -> bool:
    branch = entry.branches.get(name)
    running = entry.state == "open" and branch is not None and branch.state == "running"
    return running and entry.branches[name].packet.version == version


def done(claim: Claim, result: Any, omitted: bool = False, content: Sequence[Any] = ()) -> Claim:
    omitted = omitted or len(dumps(result)) > limits.ANSWER_BYTES
    kept = tuple(content) if content and len(dumps(content)) <= limits.ANSWER_BYTES else ()
    return claim.but(
        state="done", result=None if omitted else result, content=kept, omitted=omitted
    )


def unknown_effect(detail: str) -> Failure:
    """Return the failure of a run whose side effect may or may not have taken place."""
    return Failure(kind="unknown_effect", reason="unknown_effect", detail=detail)


def not_found(claim: Claim, tool: Tool) -> Claim:
    return claim.but(state="repeatable" if tool.deduplicates else "unknown")


def nothing_done(claim: Claim) -> Claim:
    """Return the claim after a call that did nothing. An earlier call may still take effect."""
    return claim.but(state="repeatable") if claim.doubted else claim.voided()


def record(ended: Claim, now: datetime, entry: Entry, _: object) -> tuple[Entry, Claim]:
    """Write a call's outcome to the entry, and return the claim as it then stands.

    This needs no lease, since what really happened must be recorded, by anybody and however late.
    """
    if entry.state == "forgotten":  # A person has ruled on the outcome, and the request is gone.
        return entry, ended
    known = next(claim for claim in entry.claims if claim.key == ended.key)
    if known.state in ("done", "undone"):
        return entry, known
    ended = ended.but(undoing=known.undoing)  # The keeper may have changed it during the call.
    if ended.state == "done":
        ended = ended.but(once=known.once)  # if it was released, another request may hold it now
    elif known.holder != ended.holder or known.state == "void":
        return entry, known
    entry = entry.with_claim(ended)
    for name, branch in entry.branches.items():
        if branch.state in AWAITING_EFFECTS and not entry.on(name).claims_in("started"):
            entry = entry.on(name).with_branch(due=now)  # the keeper was waiting for this
    return entry, ended
