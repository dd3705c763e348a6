"""Looking up side effects whose outcome is unknown."""

from collections.abc import Iterable
from functools import partial

from shunter.contracts.packet import Packet
from shunter.decision import Decision
from shunter.host import Host
from shunter.jobs import Ending, Job
from shunter.ledger.entry import Claim
from shunter.ledger.store import Decided
from shunter.worker import effects
from shunter.worker.outcomes import tool_result

_FINDINGS = {
    "done": "it took place",
    "void": "it did not take place",
    "repeatable": "not found, and safe to send again",
}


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
        began, tool = host.clock(), host.catalog.tools.get(claim.tool)
        ended = claim.but(state="unknown")
        if tool is not None and tool.reconcile:
            ending = await Job(host.code.lazy(tool.reconcile), claim.key).within(tool.timeout)
            if ending.error is None:
                missing = ending.value is None or ending.value is False
                ended = effects.not_found(claim, tool) if missing else made(claim, ending)
        found.append(known := await record(host, packet, ended))
        event = host.world("worker").event(
            packet,
            "looked_up",
            f"looked up {claim.tool}: {_FINDINGS.get(known.state, 'nobody can tell')}",
            tool=claim.tool,
            key=claim.key,
            state=known.state,
        )
        await host.publish(Decided.of([Decision([event])]), began)
    return found
