"""Looking up side effects whose outcome is unknown."""

from collections.abc import Iterable, Sized
from functools import partial

from shunter.contracts.packet import Packet
from shunter.decision import Decision
from shunter.host import Host
from shunter.jobs import Ending, Job, describe
from shunter.ledger.entry import Claim
from shunter.ledger.store import Decided
from shunter.worker import delegating, effects
from shunter.worker.outcomes import tool_result


async def record(host: Host, packet: Packet, ended: Claim) -> Claim:
    """Write how a call ended, and return what the ledger then holds."""
    return await host.ledger.claim(packet.key, partial(effects.record, ended, host.clock()))


def made(claim: Claim, ending: Ending) -> Claim:
    """The claim as done. A result that cannot be kept does not undo the effect."""
    try:
        return effects.done(claim, tool_result(ending.value))
    except ValueError:
        return effects.done(claim, None, omitted=True)


async def look_up(host: Host, packet: Packet, claims: Iterable[Claim]) -> list[Claim]:
    """Ask each tool's reconciler, record the answers, and say so in events."""
    found = []
    for claim in claims:
        began = host.clock()
        ended, finding = await _ask(host, claim)
        found.append(known := await record(host, packet, ended))
        event = host.world("worker").event(
            packet,
            "looked_up",
            f"looked up {claim.tool}: {'it took place' if known.state == 'done' else finding}",
            tool=claim.tool,
            key=claim.key,
            state=known.state,
        )
        await host.publish(Decided.of([Decision([event])]), began)
    return found


async def _ask(host: Host, claim: Claim) -> tuple[Claim, str]:
    if claim.remote:
        return await delegating.look_up(host, claim)
    tool = host.catalog.tools.get(claim.tool)
    if tool is None or tool.reconcile is None:
        return claim.but(state="unknown"), "it has no reconciler"
    reconciler = host.code.for_reconciler(host.catalog, claim.tool)
    ending = await Job(reconciler, claim.key).within(tool.timeout)
    if ending.error is not None:
        return claim.but(state="unknown"), f"the reconciler raised {describe(ending.error)}"
    if ending.value is None or ending.value is False:
        safe = "safe to send again" if tool.deduplicates else "it may still arrive"
        return effects.not_found(claim, tool), f"not found, and {safe}"
    if isinstance(ending.value, Sized) and not len(ending.value):  # a search with no match?
        return claim.but(state="unknown"), "the reconciler returned neither a result nor None"
    return made(claim, ending), "it took place"
