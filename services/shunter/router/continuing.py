"""Carrying a plan over to the request that answers the question which one of its steps waits on."""

from shunter.contracts.packet import MAIN, Packet, Part
from shunter.decision import World
from shunter.ledger.entry import Branch, Entry
from shunter.policy import inheriting


def carried(new: Entry, taken: Packet, old: Entry, world: World) -> tuple[Entry, Packet]:
    """The new request's entry and packet, seen from the branch that waited in the old one."""
    above = {name: b.packet for name, b in old.others.items() if b.state == "joining"}
    entry = new.but(payloads=old.payloads)
    taken = _afresh(taken).but(secrets=old.packet.secrets)
    if old.name == MAIN:
        return entry, taken
    others, own = {}, new.packet.budget
    for name, packet in above.items():
        vouched = {n: fact for n, fact in taken.facts.items() if fact.source == "context"}
        packet = _afresh(packet).but(
            request_id=taken.request_id,
            request=taken.request,
            version=0,
            trace=taken.trace,
            turn=taken.turn,
            history=taken.history,
            continues=taken.continues,
            facts=packet.facts | vouched,
            constraints=taken.constraints,
            permissions=taken.permissions,
            budget=inheriting.budget(packet.budget.but(deadline=own.deadline), own),
        )
        others[name] = Branch("joining", packet, world.now, None)
    taken = taken.but(
        branch=old.name,
        assignment=old.packet.assignment,
        owner=old.packet.owner,
    )
    return entry.but(name=old.name, others=others, forks=old.forks), taken


def _afresh(packet: Packet) -> Packet:
    """A request's `path` lists only the agents that ran for it."""

    def unrun(parts: list[Part]) -> list[Part]:
        return [part.but(path=[]) for part in parts]

    trail = [step.but(ran=False, consulted=unrun(step.consulted)) for step in packet.trail]
    return packet.but(
        trail=trail, plan=packet.plan and packet.plan.but(parts=unrun(packet.plan.parts))
    )
