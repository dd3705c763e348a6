"""This module fits the router's confidence, and then its thresholds, to labelled cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shunter.classifier.model import Guess
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import fraction
from shunter.contracts.policy import Calibration
from shunter.core.language.text import normalise
from shunter.errors import ShunterError
from shunter.evaluation.cases import NONE, Case
from shunter.evaluation.costs import Costs
from shunter.evaluation.metrics import Metrics, measure
from shunter.evaluation.precision_bound import cases_needed, lower_bound, proven_threshold
from shunter.evaluation.routing_trials import detect_all
from shunter.evaluation.scoring import detector_for, progress
from shunter.evaluation.trial import Trial
from shunter.router.classifier_setup import stamp
from shunter.router.intent_detection import features

MIN_CASES = 30
_FOLDS = 5
_UNCHANGED = (0.0, 1.0, 0.0, 0.0)
# The prior pulls the weights towards no change. It dominates with few cases, and fades with many.
_PRIOR = 1.0


@dataclass(frozen=True)
class Target:
    """Tuning aims for at least these precisions or, if `costs` is given, for the lowest cost."""

    precision: float = 0.95
    high_risk_precision: float = 0.99
    costs: Costs | None = None
    certainty: float = 0.9
    """This is the confidence level of the bound on the precision."""
    is_promise: bool = False
    """Whether the bound must reach `precision`. Otherwise only the cases' own precision must."""


@dataclass(frozen=True)
class Tuning:
    calibration: Calibration
    cases: int
    before: Metrics | None
    after: Metrics | None
    """These are cross-validated: each case is scored by a calibration fitted without it."""
    notes: list[str]
    bound: float | None = None
    """New traffic that is like the cases is routed with this precision or more, as far as the
    target's certainty goes. It is for the intents that are not high-risk.
    """
    out_of_scope: float | None = None
    """This is the share of the unlabelled traffic that seems to be out of scope."""


def tune(cases: Sequence[Case], catalog: Catalog, target: Target) -> Tuning:
    alone = [case for case in cases if not case.turns]
    if len(alone) < MIN_CASES:
        raise ShunterError(
            f"Tuning needs {MIN_CASES} cases without earlier turns, and there are {len(alone)}. "
            "A few hundred are better."
        )
    tuner = Tuner(catalog, target)
    before = tuner.as_it_is(alone)
    notes = notes_on_examples(alone, catalog)
    held_out = tuner.cross_validate(alone, reweigh=True)
    errors = [_brier(trials) for trials in (held_out, tuner.read(alone, tuner.uncalibrated))]
    # Where the confidence is already good, new weights fit only the noise of these cases.
    if not (reweigh := errors[0] < errors[1]):
        held_out = tuner.cross_validate(alone, reweigh=False)
        notes.append("No weights beat the classifier's own confidence, so only thresholds change.")
    calibration = tuner.fit(alone, reweigh=reweigh)

    if left_out := len(cases) - len(alone):
        notes.append(f"{left_out} cases with earlier turns were left out.")
    if all(case.labels for case in alone):
        notes.append("No case is out of scope, so this will be too sure of requests that are.")
    if calibration.confidence == 1:
        notes.append("No threshold meets the target, so almost nothing will be routed.")
    if catalog.policy.judge:
        notes.append("The figures are without the judge.")
    was, now = (measure(trials, catalog, target.costs) for trials in (before, held_out))
    bound, said = _bound(tuner, alone, calibration, held_out)
    return Tuning(calibration, len(alone), was, now, [*said, *notes], bound)


def notes_on_examples(cases: Sequence[Case], catalog: Catalog) -> list[str]:
    examples = {normalise(text) for intent in catalog.intents.values() for text in intent.examples}
    taught = sum(normalise(case.text) in examples for case in cases)
    if 10 * taught <= len(cases):
        return []
    return [
        f"{taught} cases are also examples. Unless as much of your traffic equals an example, "
        "this will be too sure of other texts."
    ]


def _bound(
    tuner: "Tuner", cases: Sequence[Case], calibration: Calibration, held_out: Sequence[Trial]
) -> tuple[float | None, list[str]]:
    """Return the lower bound on the precision, and the sentences that state it."""
    target = tuner.target
    stated = (
        f"With {100 * target.certainty:g}% certainty, precision on new traffic like these cases is "
        "at least {:g}%."
    )
    unlimited = tuner.uncalibrated.but(weights=calibration.weights)
    candidates, _ = tuner.by_risk(tuner.read(cases, unlimited))
    if target.is_promise and _proven(candidates, target) is not None:
        return target.precision, [stated.format(100 * target.precision)]
    routed, _ = tuner.by_risk(held_out)
    right = sum(trial.top_is_right for trial in routed)
    bound = math.floor(1000 * float(lower_bound(right, len(routed), target.certainty))) / 1000
    said = [stated.format(100 * bound)] if routed else []
    if target.is_promise:
        needed = cases_needed(target.precision, target.certainty)
        why = "No number of cases can show it."
        if needed is not None:
            why = (
                f"It takes {needed} routed cases if all are right, and several times as many if "
                f"some are wrong. Here {len(routed)} were routed, {len(routed) - right} wrongly."
            )
        aim = f"{100 * target.precision:g}%"
        said[:0] = [f"There are too few cases to promise {aim}, or too many mistakes.", why]
    return bound if routed else None, said


def _proven(trials: Sequence[Trial], target: Target) -> float | None:
    confidences, right = [t.goal.confidence for t in trials], [t.top_is_right for t in trials]
    return proven_threshold(confidences, right, target.precision, target.certainty)


def _brier(trials: Sequence[Trial]) -> float:
    """Return the summed Brier score, which decides whether new weights are better.

    `ece` is not used, because on a few hundred cases it moves more with its bins than with the fit.
    """
    return sum((trial.goal.confidence - trial.top_is_right) ** 2 for trial in trials)


class Tuner:
    """This class runs the router's detector under each calibration, classifying a text once."""

    def __init__(self, catalog: Catalog, target: Target) -> None:
        # A calibration from the last release would bring that release's confidence with it.
        self._catalog = catalog.but(policy=catalog.policy.but(judge=None, calibration=None))
        self._in_force = catalog.policy.calibration
        self.target = target
        detector, encoder = detector_for(self._catalog)
        self._guesses: dict[tuple[str, str], Guess] = {}
        self._seen: list[Guess] = []

        def classify(text: str, *hints: Any) -> Guess:
            key = (text, repr(hints))
            if key not in self._guesses:
                self._guesses[key] = detector.classify(text, *hints)
            self._seen.append(self._guesses[key])
            return self._guesses[key]

        self.detector = replace(detector, classify=classify)
        self.uncalibrated = Calibration(
            encoder=stamp(catalog, encoder),
            intents=catalog.intents_version,
            weights=_UNCHANGED,
            confidence=0,
            high_risk_confidence=0,
        )

    def as_it_is(self, cases: Sequence[Case]) -> list[Trial]:
        """Read the cases as the router does now, with any calibration that the catalog has."""
        detector, catalog = self.detector, self._catalog
        if self._in_force:
            policy = catalog.policy.but(calibration=self._in_force)
            detector, _ = detector_for(catalog.but(policy=policy))
        return detect_all(progress(cases, "reading"), detector)

    def by_risk(self, trials: Sequence[Trial]) -> tuple[list[Trial], list[Trial]]:
        """Return the routed trials: those of the usual intents, and those of high-risk ones."""
        usual, risky = list[Trial](), list[Trial]()
        for trial in trials:
            if trial.routed:
                high = self._catalog.intent(trial.decision).risk == "high"
                (risky if high else usual).append(trial)
        return usual, risky

    def read(self, cases: Sequence[Case], calibration: Calibration) -> list[Trial]:
        return detect_all(cases, replace(self.detector, calibration=calibration))

    def cross_validate(self, cases: Sequence[Case], *, reweigh: bool) -> list[Trial]:
        # Folds are split by text, so that a repeated text is never both fitted on and scored.
        texts = sorted({case.text for case in cases}, key=fraction)
        folds = {text: index % _FOLDS for index, text in enumerate(texts)}
        trials = []
        for fold in range(_FOLDS):
            fitted = self.fit([case for case in cases if folds[case.text] != fold], reweigh=reweigh)
            trials += self.read([case for case in cases if folds[case.text] == fold], fitted)
        return trials

    def fit(self, cases: Sequence[Case], *, reweigh: bool) -> Calibration:
        weights = self.weights(cases) if reweigh else _UNCHANGED
        calibration = self.uncalibrated.but(weights=weights)

        # Both thresholds are 0 here, so no threshold could route a case that is not routed.
        usual, risky = self.by_risk(self.read(cases, calibration))
        target, policy = self.target, self._catalog.policy
        bar = _proven(usual, target) if target.is_promise else None
        if bar is None:
            bar = threshold(usual, target.precision, target.costs) if usual else policy.confidence
        high_bar = threshold(risky, target.high_risk_precision, target.costs)
        # These are too few cases to justify a threshold below the policy's.
        if len(risky) < MIN_CASES:
            high_bar = max(high_bar if risky else 0, policy.high_risk_confidence)
        return calibration.but(confidence=bar, high_risk_confidence=max(bar, high_bar))

    def weights(
        self, cases: Sequence[Case], centre: Sequence[float] = _UNCHANGED
    ) -> tuple[float, ...]:
        rows, right = [], []
        for case in cases:
            self._seen.clear()
            self.detector.read(case.request())
            for guess in self._seen[:1]:  # There is no guess if a rule decided.
                rows.append(features(guess))
                right.append(guess.scores[0][0] in case.intents)
        return fit_weights(rows, right, centre)


def fit_weights(
    rows: Sequence[Sequence[float]], right: Sequence[float], centre: Sequence[float] = _UNCHANGED
) -> tuple[float, ...]:
    """Fit a logistic regression to outcomes or their chances, with a Gaussian prior at `centre`."""
    x, y = np.array(rows, float).reshape(-1, len(_UNCHANGED)), np.array(right, float)

    def loss(weights: Any) -> tuple[float, Any]:
        odds, drift = x @ weights, weights - centre
        value = np.sum(np.logaddexp(0, odds) - y * odds) + _PRIOR * drift @ drift / 2
        return value, x.T @ (expit(odds) - y) + _PRIOR * drift

    return tuple(round(float(w), 4) for w in minimize(loss, centre, jac=True).x)


def threshold(trials: Sequence[Trial], precision: float, costs: Costs | None) -> float:
    """Return the lowest confidence that keeps the precision or, with `costs`, the cheapest one.

    Return 1 if there is none.
    """
    best, routed, right, extra, least = 1.0, 0, 0, 0.0, 0.0
    ranked = sorted(trials, key=lambda trial: -trial.goal.confidence)
    for confidence, group in groupby(ranked, lambda trial: trial.goal.confidence):
        for trial in group:
            routed, right = routed + 1, right + trial.top_is_right
            if costs:
                extra += costs.of(trial.label, trial.decision) - costs.of(trial.label, NONE)
        if extra < least if costs else right / routed >= precision:
            best, least = confidence, extra
    return best
