"""This module shows where a request would go, and where each step of its plan would.

A step's packet is made by the keeper's own code and routed by the router's, so the preview cannot
drift from what they do. No step runs, so nothing is known of what it would find.
"""

from collections.abc import Iterator
from typing import Any

from shunter.contracts.packet import Packet, Part, PlanSource, Progress
from shunter.contracts.plan import ITEM, PlanStep
from shunter.contracts.request import Request
from shunter.contracts.verdict import Fork, Hold
from shunter.core.decision import DecisionContext
from shunter.core.ledger_entry import Branch, Entry
from shunter.core.rules import plans
from shunter.core.rules.handoffs import NotAllowed
from shunter.core.rules.masking import Mask
from shunter.core.screening import Screening
from shunter.keeper import plan_steps
from shunter.router.intent_detection import IntentDetector
from shunter.router.preview import described, first_routing
from shunter.router.routing import route

_UNKNOWN = "…"  # This stands for a value that only a run of the plan would give.


def preview(request: Request, reader: IntentDetector, screening: Screening) -> dict[str, Any]:
    """Return the data of the `routed` event that the request would get, with any question.

    `steps` has the same for each step of its plan, in the order that they would begin. This blocks.
    """
    routing, ctx = first_routing(request, reader, screening)
    steps = []
    if isinstance(routing.next, Fork):
        entry = Entry("", Branch("moving", routing.packet, ctx.now, None))
        steps = list(_Walk(entry, ctx).steps(routing.packet, routing.next.source, ""))
    return described(routing, ctx, screening.remark) | {"steps": steps}


class _Walk:
    def __init__(self, entry: Entry, ctx: DecisionContext) -> None:
        self._entry, self._ctx = entry, ctx

    def steps(self, packet: Packet, source: PlanSource, prefix: str) -> Iterator[dict[str, Any]]:
        """Yield each step of a packet's plan, followed by the steps of its own plan, if any."""
        ctx, plan = self._ctx, plans.plan_from(source, packet, self._ctx.catalog)
        progress = Progress(source=source, steps=plan.steps, planner=plan.planner)
        owner = packet.but(plan=progress, request=packet.request.but(plan=None))
        needs = plans.graph(plan.steps)
        for step in _in_order(plan.steps, needs):
            words = packet.goal.mentions.get(step.work or "") if source == "intents" else None
            about = {
                "id": prefix + step.id,
                "after": [prefix + name for name in dict.fromkeys(needs[step.id])],
                "words": words and Mask(packet, ctx.catalog).text(words),
                "notes": list(_conditions(step)),
            }
            try:
                routing = route(self._packet_for(owner, step), "first", ctx)
            except NotAllowed as refusal:
                ending = {"outcome": "failed", "reason": refusal.reason, "summary": str(refusal)}
                yield about | ending | {"intent": step.work, "agent": None, "question": None}
                continue
            decision, then = described(routing, ctx), routing.next
            if isinstance(then, Hold) and plans.fails_step(routing.packet, then.wait):
                decision["outcome"] = "failed"
            yield decision | about
            if isinstance(then, Fork):
                yield from self.steps(routing.packet, then.source, f"{prefix}{step.id}/")

    def _packet_for(self, owner: Packet, step: PlanStep) -> Packet:
        unknown = [*step.inputs] or [ITEM] * (step.for_each is not None)
        given = step.facts | dict.fromkeys(unknown, _UNKNOWN)
        # The context would seem to conflict with a value that is not known yet.
        given |= {n: v for n in unknown if (v := owner.request.context.get(n)) is not None}
        entry, packet = plan_steps.packet_for(
            self._entry, owner, Part(step=step.id), given, owner.budget, self._ctx
        )
        self._entry = entry.but(forks=entry.forks + 1)
        return packet


def _in_order(steps: list[PlanStep], needs: dict[str, list[str]]) -> Iterator[PlanStep]:
    begun = set[str]()
    while ready := [s for s in steps if s.id not in begun and begun.issuperset(needs[s.id])]:
        yield from ready
        begun.update(step.id for step in ready)


def _conditions(step: PlanStep) -> Iterator[str]:
    """Yield what only a run of the plan can settle about a step."""
    if step.when:
        yield f"depending on {', '.join(step.when)}"
    if step.for_each is not None:
        items = step.for_each if isinstance(step.for_each, str) else f"{len(step.for_each)} items"
        yield f"once for each of {items}"
