"""Conversations. A session is nothing but its latest requests, as the ledger holds them."""

from collections.abc import Sequence

from shunter.classifier.phrases import asks_whether, assent
from shunter.contracts import limits
from shunter.contracts.base import clip
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.contracts.command import Command
from shunter.contracts.packet import Continued, Goal, Packet, Turn
from shunter.contracts.result import Wait
from shunter.contracts.verdict import End
from shunter.decision import Decision, World
from shunter.ledger import fence
from shunter.ledger.entry import Claim, Entry
from shunter.policy import doubts, facts, inheriting, patterns, replies
from shunter.policy.masking import Mask


def remembered(entries: Sequence[Entry], world: World) -> list[Entry]:
    """Those recent enough, and any whose question is still open."""
    start = world.after(-world.policy.session)
    return [entry for entry in entries if entry.branch.since >= start or _question(entry)]


def history(entries: Sequence[Entry], catalog: Catalog) -> list[Turn]:
    turns = []
    for entry in entries:
        packet, mask = entry.packet, Mask(entry.packet, catalog)
        said = entry.result.answer if entry.result else None
        if entry.result and entry.result.reason == "superseded":
            said = packet.rulings[-1].wait.question
        held = {
            name: str(fact.value)
            for name, fact in packet.facts.items()
            if name in catalog.known_fields
        }
        turns.append(
            Turn(
                text=clip(mask.text(packet.request.text)),
                answer=said and clip(mask.text(said)),
                intent=packet.goal.intent or None,
                fields={
                    n: v
                    for n, v in held.items()
                    if mask({n: v}) == {n: v} and len(v) <= limits.ID_CHARACTERS
                },
            )
        )
    return turns


def follow(packet: Packet, entries: Sequence[Entry], world: World) -> Packet:
    """A new request, with what its session already knows."""
    text, catalog = packet.request.text, world.catalog
    goal = packet.goal
    inherited = packet.tentative  # from its parent
    packet = packet.but(tentative=inherited or asks_whether(text), unresolved=goal.secondary)
    if not entries:
        return packet
    last = entries[-1]
    if goal.layer == "session":
        # Only a yes to an offer is consent. After "Refunded!", "ok" must not refund again.
        packet = packet.but(tentative=inherited or not (assent(text) and _made_an_offer(last)))
    packet = facts.gather(packet, catalog, world.now)
    # Identifiers carry over, unless the text names another. Free text, such as a reason, does not.
    carried = {
        name: last.packet.facts[name].value
        for name, field in catalog.fields.items()
        if name in last.packet.facts
        and name not in packet.facts
        and (field.pattern or field.public)
        and not field.sensitive
        and not (field.pattern and patterns.tokens(field.pattern, text))
    }
    packet = facts.learn(packet, carried, "session", catalog, world.now)
    return packet.but(history=history(entries, catalog))


def answers(text: str, goal: Goal, last: Entry, world: World) -> bool:
    """Whether a new request's text answers the question that the last one waits on."""
    wait, catalog = _question(last), world.catalog
    if wait is None or len(text) > limits.REPLY_CHARACTERS:
        return False
    if len(encode(last.packet)) > limits.PACKET_BYTES - limits.REQUEST_BYTES:
        return False
    own = goal.intent if goal.layer != "session" else None
    if wait.reason == "unsure_intent":
        return own in wait.options or bool(
            replies.option_named(text, wait, last.packet.language, catalog)
        )
    if own not in (None, last.packet.goal.intent):
        return False
    if assent(text) is not None or wait.reason == "agent_asked":
        return True
    if wait.reason == replies.CONFIRMATION:
        # "Yes, refund it". Left to be a request of its own, it would leave the question open.
        held = {name: fact.value for name, fact in last.packet.facts.items()}
        named = [(n, f.pattern) for n, f in catalog.fields.items() if f.pattern and n in held]
        same = all(v == held[n] for n, pattern in named for v in patterns.values(pattern, text))
        return own is not None and same
    if replies.has_pattern(wait, catalog):
        return replies.value_in(text, wait, catalog) is not None
    return wait.field is not None and (own is None or goal.layer == "caller")


def supersede(waiting: Entry, successor: str, text: str, world: World) -> Decision:
    """End a request whose question another has answered, so that only one of them goes on."""
    packet = fence.next_version(waiting, _ruled(waiting.packet, text, world))
    wait_id = packet.rulings[-1].wait.wait_id
    summary = f"answered by the request {successor}, which takes over"
    event = world.event(
        packet, "commanded", summary, command="answer", wait_id=wait_id, successor=successor
    )
    end = End(status="cancelled", reason="superseded", detail=f"continued as {successor}")
    claims = tuple(c if c.state == "done" else c.but(once=None) for c in waiting.claims)
    entry, verdict = fence.pass_on(waiting.but(claims=claims), packet, end, event.id, world)
    return Decision([event, verdict], entry)


def take_over(packet: Packet, waiting: Entry, world: World) -> tuple[Packet, list[Claim]]:
    """The new request, going on from where the old one waited, under its own permissions.

    It gets the old one's claims and keys, so that a payment made before the question is not made
    again after it.
    """
    text, catalog = packet.request.text, world.catalog
    old = _ruled(waiting.packet, text, world)
    wait, goal = old.rulings[-1].wait, old.goal
    if goal.intent is None:
        picked = replies.option_named(text, wait, old.language, catalog)
        goal = Goal(intent=picked, layer="reply") if picked else packet.goal
        goal = doubts.kept(goal, old.goal)
    if restated := wait.reason == replies.CONFIRMATION and assent(text) is None:
        goal = goal.but(doubtful=packet.goal.doubtful)
    taken = packet.but(
        goal=goal,
        continues=old.continues or Continued(request_id=old.request_id, text=old.request.text),
        language=old.language,  # an order number is in no language
        tentative=packet.tentative if restated else old.tentative,
        facts=old.facts | {n: fact for n, fact in packet.facts.items() if fact.source == "context"},
        unresolved=old.unresolved,
        constraints=inheriting.constraints(old.constraints, packet.constraints),
        budget=inheriting.budget(old.budget.but(deadline=packet.budget.deadline), packet.budget),
        ancestors=old.ancestors + old.path[:-1],
        trail=[step.but(ran=False) for step in old.trail],
        rulings=old.rulings,
    )
    # One claim holds `once_per`: the old one if it is done, else this, which may yet settle it.
    claims = [
        c.but(once=None if c.state == "done" else c.once, made_by=c.made_by or old.request_id)
        for c in waiting.claims
        if c.state != "void" or c.followed
    ]
    return replies.take(taken, wait, text, catalog, world.now), claims


def _made_an_offer(entry: Entry) -> bool:
    result = entry.result
    if result is None or result.status != "completed" or result.effects:
        return False
    return patterns.narrow(result.answer).rstrip().endswith("?")


def _question(entry: Entry) -> Wait | None:
    wait = entry.packet.wait
    return wait if wait and wait.kind == "question" and entry.branch.state == "waiting" else None


def _ruled(packet: Packet, text: str, world: World) -> Packet:
    if packet.wait is None:
        return packet
    tenant, request_id = packet.key
    command = Command(
        command="answer",
        request_id=request_id,
        tenant=tenant,
        wait_id=packet.wait.wait_id,
        text=text,
    )
    return packet.ruled(packet.wait, command, world.now)
