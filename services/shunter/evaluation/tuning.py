"""Fitting the confidence, and then the thresholds, to labelled cases."""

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
from shunter.errors import ShunterError
from shunter.evaluation.cases import NONE, Case
from shunter.evaluation.costs import Costs
from shunter.evaluation.metrics import Metrics, measure
from shunter.evaluation.reading import read_all
from shunter.evaluation.scoring import progress, reader_for
from shunter.evaluation.trial import Trial
from shunter.router.reading import features

LEAST_CASES = 30
_FOLDS = 5
_UNCHANGED = (0.0, 1.0, 0.0, 0.0)
# Pulls the weights towards no change. It decides with few cases, and fades with many.
_PRIOR = 1.0


@dataclass(frozen=True)
class Target:
    """The least precision, or with `costs` the least cost."""

    precision: float = 0.95
    high_risk_precision: float = 0.99
    costs: Costs | None = None


@dataclass(frozen=True)
class Tuning:
    calibration: Calibration
    cases: int
    before: Metrics
    after: Metrics
    """Each case under a calibration that was fitted without it."""
    notes: list[str]


def tune(cases: Sequence[Case], catalog: Catalog, target: Target) -> Tuning:
    alone = [case for case in cases if not case.turns]
    if len(alone) < LEAST_CASES:
        raise ShunterError(
            f"Tuning needs {LEAST_CASES} cases without earlier turns, and there are {len(alone)}. "
            "A few hundred are better."
        )
    tuner = _Tuner(catalog, target)
    before = read_all(progress(alone, "reading"), tuner.reader)
    notes = []
    held_out = tuner.cross_validate(alone, reweigh=True)
    errors = [_brier(trials) for trials in (held_out, tuner.read(alone, tuner.open))]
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
    return Tuning(calibration, len(alone), was, now, notes)


def _brier(trials: Sequence[Trial]) -> float:
    """To choose by. On a few hundred cases, `ece` moves more with its bins than with the fit."""
    return sum((trial.goal.confidence - trial.top_is_right) ** 2 for trial in trials)


class _Tuner:
    """Reads with the router's own reader under each calibration, but classifies a text once."""

    def __init__(self, catalog: Catalog, target: Target) -> None:
        self._catalog = catalog.but(policy=catalog.policy.but(judge=None))
        self._target = target
        reader, encoder = reader_for(self._catalog)
        self._guesses: dict[tuple[str, str], Guess] = {}
        self._seen: list[Guess] = []

        def classify(text: str, *hints: Any) -> Guess:
            key = (text, repr(hints))
            if key not in self._guesses:
                self._guesses[key] = reader.classify(text, *hints)
            self._seen.append(self._guesses[key])
            return self._guesses[key]

        self.reader = replace(reader, classify=classify)
        self.open = Calibration(
            encoder=encoder,
            intents=catalog.intents_version,
            weights=_UNCHANGED,
            confidence=0,
            high_risk_confidence=0,
        )

    def read(self, cases: Sequence[Case], calibration: Calibration) -> list[Trial]:
        return read_all(cases, replace(self.reader, calibration=calibration))

    def cross_validate(self, cases: Sequence[Case], *, reweigh: bool) -> list[Trial]:
        # By text, so that a repeated one is never on both sides.
        texts = sorted({case.text for case in cases}, key=fraction)
        folds = {text: index % _FOLDS for index, text in enumerate(texts)}
        trials = []
        for fold in range(_FOLDS):
            fitted = self.fit([case for case in cases if folds[case.text] != fold], reweigh=reweigh)
            trials += self.read([case for case in cases if folds[case.text] == fold], fitted)
        return trials

    def fit(self, cases: Sequence[Case], *, reweigh: bool) -> Calibration:
        calibration = self.open.but(weights=self._weights(cases)) if reweigh else self.open

        # With both thresholds at 0, what is still not routed is beyond any threshold's reach.
        usual, risky = list[Trial](), list[Trial]()
        for trial in self.read(cases, calibration):
            if trial.routed:
                high = self._catalog.intent(trial.decision).risk == "high"
                (risky if high else usual).append(trial)
        target, policy = self._target, self._catalog.policy
        bar = threshold(usual, target.precision, target.costs) if usual else policy.confidence
        high_bar = threshold(risky, target.high_risk_precision, target.costs)
        if len(risky) < LEAST_CASES:  # too few to justify a lower one
            high_bar = max(high_bar if risky else 0, policy.high_risk_confidence)
        return calibration.but(confidence=bar, high_risk_confidence=max(bar, high_bar))

    def _weights(self, cases: Sequence[Case]) -> tuple[float, ...]:
        rows, right = [], []
        for case in cases:
            self._seen.clear()
            self.reader.read(case.request())
            for guess in self._seen[:1]:  # none where a rule decided
                rows.append(features(guess))
                right.append(guess.scores[0][0] in case.intents)
        return fit_weights(rows, right)


def fit_weights(rows: Sequence[Sequence[float]], right: Sequence[bool]) -> tuple[float, ...]:
    """Logistic regression, with a Gaussian prior on the weights that change nothing."""
    x, y = np.array(rows, float).reshape(-1, len(_UNCHANGED)), np.array(right, float)

    def loss(weights: Any) -> tuple[float, Any]:
        odds, drift = x @ weights, weights - _UNCHANGED
        value = np.sum(np.logaddexp(0, odds) - y * odds) + _PRIOR * drift @ drift / 2
        return value, x.T @ (expit(odds) - y) + _PRIOR * drift

    return tuple(round(float(w), 4) for w in minimize(loss, _UNCHANGED, jac=True).x)


def threshold(trials: Sequence[Trial], precision: float, costs: Costs | None) -> float:
    """The lowest confidence that keeps the precision, or with `costs` the cheapest. Else 1."""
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
