"""The promises hold in the simulation, and the simulation notices when they would not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from shunter.contracts.codec import digest
from shunter.ledger import fence
from shunter.ledger.rows import Rows
from shunter.policy import access
from shunter.policy.masking import Mask
from shunter.router import sessions
from shunter.validator import judging
from shunter.worker import effects, reconciling
from tests.simulation.chance import OTHERS
from tests.simulation.simulation import simulate

REQUESTS = 100


@pytest.mark.parametrize("seed", range(4))
def test_the_promises_hold(seed):
    outcome = simulate(seed, REQUESTS)
    again = f"python -m tests.simulation --seed {seed} --requests {REQUESTS}"
    assert not outcome.breaks, f"{outcome.breaks[0]}\nAgain: {again}"
    assert outcome.endings.total() >= REQUESTS


def test_a_seed_gives_one_transcript_in_any_process():
    def elsewhere(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--seed", "2", "--requests", "20"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        root = Path(__file__).parents[2]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    here = simulate(2, 20).transcript[:16]
    assert f"seed 2: {here}" in elsewhere("1").stderr
    assert f"seed 2: {here}" in elsewhere("2").stderr


def finds(promise, words):
    return any(
        found.promise == promise and words in found.what
        for seed in range(10)
        for found in simulate(seed, REQUESTS).breaks
    )


def test_without_the_fence_a_request_ends_twice(monkeypatch):
    monkeypatch.setattr(fence, "admits", lambda entry, packet, *states: entry is not None)
    assert finds("one_ending", "a final result is not the last")


def test_without_the_reconcile_step_a_payment_is_made_twice(monkeypatch):
    async def assume_that_nothing_happened(host, packet, claims):
        return [await reconciling.record(host, packet, claim.voided()) for claim in claims]

    monkeypatch.setattr(reconciling, "look_up", assume_that_nothing_happened)
    monkeypatch.setitem(OTHERS, "payment made, reply lost", 0.5)
    assert finds("one_effect", "paid 2 times")


def test_trusting_not_found_from_any_provider_repeats_a_payment(monkeypatch):
    monkeypatch.setattr(effects, "not_found", lambda claim, tool: claim.but(state="repeatable"))
    monkeypatch.setitem(OTHERS, "payment lost on the way", 0.5)
    assert finds("one_effect", "again on a guess")


def test_without_the_risk_rule_a_substitute_gains_a_side_effect(monkeypatch):
    monkeypatch.setattr(access, "powers", lambda catalog, agent, capabilities: frozenset())
    assert finds("fallback_never_raises_risk", "courier took over from tracker")


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "promise", "words"),
    [
        (access, "has_edge", lambda *_: True, "no_way_around_policy", "has no edge"),
        (Mask, "text", lambda _, text: text, "an_agent_sees_only_its_scope", "card number"),
        (judging, "_check", lambda *_: None, "evidence_comes_from_the_runtime", ""),
        (sessions, "asks_whether", lambda _: False, "a_doubtful_payment_has_a_yes", ""),
        (Rows, "key", lambda _, *parts: digest(parts[-1]), "a_session_is_its_own", ""),
    ],
)
def test_the_other_checks_can_fail(monkeypatch, owner, name, replacement, promise, words):
    monkeypatch.setitem(OTHERS, "forbidden handoff", 0.1)
    monkeypatch.setattr(owner, name, replacement)
    assert finds(promise, words)
