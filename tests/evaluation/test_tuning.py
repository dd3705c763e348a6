import random

import numpy as np
import pytest
from scipy.special import expit

from shunter.classifier.model import Guess
from shunter.errors import ShunterError
from shunter.evaluation import metrics, scoring, tuning
from shunter.evaluation.cases import Case
from shunter.evaluation.costs import Costs
from shunter.evaluation.precision_bound import cases_needed, lower_bound, proven_threshold
from shunter.router.intent_detection import calibrated
from tests.evaluation.desk import CATALOG, project, trial

RANKED = [
    trial("track", "track", 0.9),
    trial("track", "track", 0.8),
    trial(None, "track", 0.7),
    trial("track", "track", 0.6),
    trial("repair", "track", 0.5),
]


@pytest.mark.parametrize(("precision", "bar"), [(1, 0.8), (0.75, 0.6), (0.6, 0.5)])
def test_the_threshold_is_the_lowest_that_keeps_the_precision(precision, bar):
    assert tuning.threshold(RANKED, precision, None) == bar


@pytest.mark.parametrize(("unsure", "bar"), [(0, 1), (1, 0.8), (4, 0.8), (6, 0.5)])
def test_dearer_questions_lower_the_cheapest_threshold(unsure, bar):
    assert tuning.threshold(RANKED, 0, Costs(wrong=5, unsure=unsure)) == bar


def test_the_fit_recovers_the_weights_that_the_router_applies():
    chance, truth = random.Random(1), (-1, 0.5, 2, -1)
    guesses = [
        Guess(scores=(("a", chance.random()),), confidence=chance.random(), margin=chance.random())
        for _ in range(4000)
    ]
    rows = [tuning.features(guess) for guess in guesses]
    chances = [calibrated(guess, truth) for guess in guesses]
    assert expit(np.array(rows) @ truth) == pytest.approx(chances, abs=1e-4)
    fitted = tuning.fit_weights(rows, [chance.random() < c for c in chances])
    assert fitted == pytest.approx(truth, abs=0.3)


def traffic(seed):
    """Terse requests, of which the classifier is less sure than it should be."""
    chance = random.Random(seed)
    words = {
        "track": ["parcel", "shipped"],
        "repair": ["lamp", "broken", "crashing"],
        None: ["football", "weather", "recipe"],
    }
    noise = ["hello", "quick", "question", "today", "again", "sorry", "urgent", "friend"]
    return [
        Case(
            text=" ".join([*chance.sample(noise, 3), chance.choice(words[label])]),
            labels=[label] if label else [],
        )
        for label in chance.choices(list(words), k=120)
    ]


def test_a_calibration_helps_on_other_cases_once_it_is_in_the_catalog():
    tuned = tuning.tune(traffic(1), CATALOG, tuning.Target())
    applied = project(policy={"encoder": "none", "calibration": tuned.calibration.model_dump()})

    before, after = (
        metrics.measure(scoring.try_all(traffic(2), desk), desk.catalog)
        for desk in (project(), applied)
    )

    assert after["ece"] < before["ece"]
    assert after["coverage"] > before["coverage"]
    assert after["precision"] >= 0.9
    assert tuned.calibration.high_risk_confidence >= 0.95, "no case speaks for a lower one"


@pytest.mark.parametrize("flattery", [0, 0.05], ids=["honest", "too sure"])
def test_a_proven_threshold_misses_its_target_no_more_often_than_stated(flattery):
    chance, proven, lucky = np.random.default_rng(0), [], []
    for _ in range(300):
        confidences = chance.uniform(0.5, 1, 500).round(3)
        right = chance.random(500) < confidences - flattery
        proven.append(proven_threshold(list(confidences), list(right), 0.85, 0.9))
        order = np.argsort(-confidences)
        keeps = np.cumsum(right[order]) >= 0.85 * np.arange(1, 501)
        lucky.append(confidences[order][keeps].min(initial=1))

    def missed(bars):  # Above a bar, the true precision is the mean confidence less the flattery.
        return np.mean([bar is not None and (bar + 1) / 2 - flattery < 0.85 for bar in bars])

    assert missed(proven) <= 0.1 < 0.4 < missed(lucky)
    assert np.mean([bar is not None for bar in proven]) > 0.5, "and it is not just refusing"


def test_the_bound_is_clopper_and_pearsons():
    assert lower_bound([0, 45, 95], [9, 45, 100], 0.9) == pytest.approx([0, 0.950, 0.909], abs=1e-3)
    assert (cases_needed(0.95, 0.9), cases_needed(1, 0.9)) == (45, None)


@pytest.mark.parametrize(("precision", "is_shown"), [(0.8, True), (0.999, False), (1, False)])
def test_a_promise_is_made_only_if_the_cases_can_show_it(precision, is_shown):
    tuned = tuning.tune(traffic(1), CATALOG, tuning.Target(precision, is_promise=True))
    assert (tuned.bound >= precision) == is_shown
    assert ("too few cases to promise" in tuned.notes[0]) != is_shown
    assert f"new traffic like these cases is at least {100 * tuned.bound:g}%" in str(tuned.notes)


def test_too_few_cases_are_refused():
    with pytest.raises(ShunterError, match="needs 30 cases"):
        tuning.tune(traffic(1)[:29], CATALOG, tuning.Target())
