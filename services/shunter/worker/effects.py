"""The rules that let a side effect run once. Each is applied while its request is locked.

The intent is recorded before the call, as a claim, and the outcome after it. A call that ends in
any way but a result or one of the three named exceptions may have taken effect. "Not found" from a
reconciler does not prove otherwise, since a paused worker or a slow request may still land. So it
allows a second call only where the provider would ignore one of the two.
"""

from datetime import datetime
from typing import Any, Literal

from shunter.contracts import limits
from shunter.contracts.catalog import Tool
from shunter.contracts.codec import digest, dumps
from shunter.contracts.packet import Packet
from shunter.ledger.entry import Claim, Entry

Permit = Literal["go", "done", "fenced", "unknown", "other_arguments", "busy", "too_many"]


def key_for(packet: Packet, name: str, tool: Tool, arguments: dict[str, Any]) -> str:
    """The same across retries, substitutes and resumes, and in a request that continues this."""
    return digest(packet.first_key, name, _values(arguments, tool.distinct_by))


def once_for(packet: Packet, name: str, tool: Tool, arguments: dict[str, Any]) -> str | None:
    if not tool.once_per:
        return None
    return digest(packet.request.tenant, name, _values(arguments, tool.once_per))


def _values(arguments: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Order 1001 and order "1001" are one order."""
    picked = {name: arguments.get(name) for name in names}
    return {n: str(_whole(v)) if type(v) in (int, float) else v for n, v in picked.items()}


def same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether two calls have the same arguments. 50 is 50.0, but 1 is not true."""
    return digest(_whole(first)) == digest(_whole(second))


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def take(
    wanted: Claim, version: int, entry: Entry, rival: tuple[str, Claim] | None
) -> tuple[Entry, tuple[Permit, Claim]]:
    """Whether the step of this version may make the call, and the claim that decides it."""
    if not holds_lease(entry, wanted.branch, version):
        return entry, ("fenced", wanted)
    mine = next((claim for claim in entry.claims if claim.key == wanted.key), None)
    if mine is not None and mine.state != "void":
        if not same(mine.arguments, wanted.arguments):
            return entry, ("other_arguments", mine)
        if mine.state == "done":
            return entry, ("done", mine)
        if mine.state == "repeatable":
            wanted = wanted.but(doubted=True)
        elif mine.branch != wanted.branch:  # another step is making it, or waits for a ruling on it
            return entry, ("busy", mine.but(made_by=entry.packet.request_id))
        elif (mine.holder, mine.state) != (wanted.holder, "started"):  # else: this write, retried
            return entry, ("unknown", mine)
    elif mine is None and len(entry.claims) >= limits.EFFECTS:
        return entry, ("too_many", wanted)
    elif once := rival or _own_rival(wanted, entry):
        request_id, theirs = once
        if theirs.state != "done":
            return entry, ("busy", theirs.but(made_by=request_id))
        if not same(theirs.arguments, wanted.arguments):
            return entry, ("other_arguments", theirs)
        adopted = theirs.but(key=wanted.key, once=None, made_by=request_id)
        return entry.with_claim(adopted), ("done", adopted)
    return entry.with_claim(wanted), ("go", wanted)


def _own_rival(wanted: Claim, entry: Entry) -> tuple[str, Claim] | None:
    """`distinct_by` can give one request two keys for what `once_per` allows once."""
    held = (claim for claim in entry.claims if wanted.once and claim.once == wanted.once)
    return next(((entry.packet.request_id, claim) for claim in held), None)


def holds_lease(entry: Entry, name: str, version: int) -> bool:
    branch = entry.branches.get(name)
    running = entry.state == "open" and branch is not None and branch.state == "running"
    return running and entry.branches[name].packet.version == version


def done(claim: Claim, result: Any, omitted: bool = False) -> Claim:
    omitted = omitted or len(dumps(result)) > limits.ANSWER_BYTES
    return claim.but(state="done", result=None if omitted else result, omitted=omitted)


def not_found(claim: Claim, tool: Tool) -> Claim:
    return claim.but(state="repeatable" if tool.deduplicates else "unknown")


def nothing_done(claim: Claim) -> Claim:
    """The tool says that this call did nothing, which says nothing of an earlier one."""
    return claim.but(state="repeatable") if claim.doubted else claim.voided()


def record(ended: Claim, now: datetime, entry: Entry, _: object) -> tuple[Entry, Claim]:
    """Write how a call ended. This needs no lease: the truth is wanted from anyone, at any time."""
    known = next(claim for claim in entry.claims if claim.key == ended.key)
    if known.state == "done":
        return entry, known
    if ended.state == "done":
        ended = ended.but(once=known.once)  # if it was released, another request may hold it now
    elif known.holder != ended.holder or known.state == "void":
        return entry, known
    entry = entry.with_claim(ended)
    for name, branch in entry.branches.items():
        if branch.state in ("settling", "looking") and not entry.on(name).claims_in("started"):
            entry = entry.on(name).with_branch(due=now)  # the keeper was waiting for this
    return entry, ended
