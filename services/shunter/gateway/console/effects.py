"""This module lists a request's side effects as the ledger has them now.

A result cannot serve for that, since it stays as it is when a person later says what happened.
"""

from typing import NamedTuple

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import MAIN
from shunter.contracts.result import Effect
from shunter.core.ledger_entry import Claim, Entry
from shunter.core.rules.masking import Mask
from shunter.observability.request_history import describe_ground

_STATES = {
    "started": ("under way", "busy"),
    "done": ("took place", "good"),
    "undone": ("undone", "quiet"),
}


class ShownEffect(NamedTuple):
    effect: Effect
    """The effect, with sensitive fields masked."""
    state: str
    tone: str
    ground: str
    """Why the effect was allowed, or an empty string if that was not recorded."""
    undoing: str
    """How far the undoing of the effect has come, if it has begun."""

    @property
    def is_unknown(self) -> bool:
        return self.state == "unknown"


def effects_of(entry: Entry, catalog: Catalog) -> list[ShownEffect]:
    if not entry.claims:
        return []
    entry, claims = entry.on(MAIN), {claim.key: claim for claim in entry.claims}
    mask = Mask(entry.packet, catalog).knowing([[c.arguments, c.result] for c in entry.claims])
    return [_shown(effect, claims[effect.key], entry, mask) for effect in entry.effects]


def _shown(effect: Effect, claim: Claim, entry: Entry, mask: Mask) -> ShownEffect:
    approvals = [a.but(before=mask(a.before), after=mask(a.after)) for a in effect.approvals]
    effect = effect.but(
        arguments=mask(claim.arguments), result=mask(effect.result), approvals=approvals
    )
    state, tone = _STATES.get(claim.state, ("unknown", "bad"))
    ground = describe_ground(claim.ground or "")
    return ShownEffect(effect, state, tone, ground, mask.text(_undoing(claim, entry)))


def _undoing(claim: Claim, entry: Entry) -> str:
    if claim.state == "undone":
        undos = [undo.tool for undo in entry.claims_in("done") if undo.undoes == claim.key]
        return f"It was taken back with {undos[-1]}." if undos else "It was taken back."
    if claim.undoing is None or claim.undoing.since is None:
        return ""
    error = f" The last try failed: {claim.undoing.error}" * bool(claim.undoing.error)
    return ("It was left in place." if claim.undoing.left else "It is to be undone.") + error
