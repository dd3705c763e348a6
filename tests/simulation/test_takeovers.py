"""Takeovers hold under faults, and the simulation notices when they would not."""

import pytest

from shunter.router.repair.reading import read
from shunter.router.takeovers import ForAPerson
from tests.simulation.takeovers import run

pytestmark = pytest.mark.slow

SEED = 1


def test_no_agent_gets_a_message_of_a_session_that_a_person_holds():
    wrong, during = run(SEED)
    assert (wrong, during > 0) == ([], True)


def test_the_checks_of_takeovers_can_fail(monkeypatch):
    monkeypatch.setattr(ForAPerson, "read", lambda self: read(self.message))
    wrong = (what for seed in range(SEED, SEED + 10) for what in run(seed)[0])
    assert any(what.startswith("an agent got") for what in wrong)
