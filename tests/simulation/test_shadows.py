"""Shadows that try to pay and to talk break no promise under faults, and would be noticed."""

from functools import partial

import pytest

from shunter.worker.shadow_run import ShadowRun
from tests.simulation.catalogs import PAYMENTS
from tests.simulation.simulation import Simulation, simulate

MARK, AMOUNT = "from a shadow", 7.77


class WithShadows(Simulation):
    def __init__(self, seed, loop):
        super().__init__(seed, loop)
        self._code.functions["desk:shadow"] = self._shadow
        for tool in PAYMENTS:
            pay = self._code.functions[f"desk:{tool}"]
            self._code.functions[f"desk:{tool}"] = partial(self._watched, pay)
        for name in ("cashier", "tracker"):
            shadow = {"shadow_of": name, "run": "desk:shadow", "timeout": 1}
            self.first_catalog["agents"][f"{name}_2"] = shadow

    async def _watched(self, pay, idempotency_key, **arguments):
        self.errors += ["a shadow has paid"] * (arguments.get("amount") == AMOUNT)
        return await pay(idempotency_key, **arguments)

    async def _shadow(self, task):
        self.chance.struck["shadow"] += 1
        task.progress(MARK)
        task.note(mark=MARK)
        for tool, arguments in task.earlier_calls:
            await task.call(tool, **arguments)
        if "order_id" in task.inputs and task.intent in PAYMENTS:
            await task.call(task.intent, order_id=task.inputs["order_id"], amount=AMOUNT)
        return self.chance.choice((MARK, task.ask(MARK), task.abort(MARK), task.handoff("teller")))

    async def run(self, requests):
        await super().run(requests)
        for topic, records in self.broker.history.items():
            told = [r for r in records if MARK.encode() in r.value and b'"shadowed"' not in r.value]
            self.errors += [f"a shadow's words are on {topic}"] * bool(told)


def test_the_promises_hold_with_shadows(quick):
    outcome = simulate(3, 15 if quick else 40, WithShadows)
    assert not outcome.breaks, outcome.breaks[0]
    assert outcome.faults["shadow"]


@pytest.mark.slow
def test_the_check_can_fail(monkeypatch):
    async def pay(run, name, arguments):
        await run._code.for_tool(run._catalog, name)(idempotency_key="the shadow's", **arguments)

    monkeypatch.setattr(ShadowRun, "_read", pay)
    assert "a shadow has paid" in [each.what for each in simulate(3, 15, WithShadows).breaks]
