"""The promises about endings and side effects hold while the ledger is restored under load."""

import pytest

from shunter.ledger.snapshots import EPOCH
from shunter.runtime.ledger_gate import LedgerGate
from tests.simulation import restores
from tests.simulation.focus import finds
from tests.simulation.restores import WithRestores
from tests.simulation.simulation import simulate

REQUESTS = 50


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_promises_hold_through_restores(seed):
    outcome = simulate(seed, REQUESTS, WithRestores)
    assert not outcome.breaks, str(outcome.breaks[0])
    assert outcome.faults["restore"]


@pytest.mark.slow
def test_without_the_gate_a_request_ends_twice_or_never(monkeypatch):
    def unchecked(_, work, connection):
        connection.info[EPOCH] = 1
        return work(connection)

    monkeypatch.setattr(LedgerGate, "_if_sound", unchecked)
    monkeypatch.setattr(restores, "LOST_SECONDS", [3])
    assert finds("one_ending", requests=20, seconds=10, kind=WithRestores)
