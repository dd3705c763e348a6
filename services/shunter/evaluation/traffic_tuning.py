"""This module fits the router's confidence to unlabelled traffic, and to any cases beside it.

The cases need not be a fair sample, and those from `shunter label` are not. So they only correct
the confidence, and whatever depends on the mix of requests is taken from the traffic.
"""

from collections.abc import Sequence

import numpy as np

from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError
from shunter.evaluation.cases import Case
from shunter.evaluation.out_of_scope_share import estimate
from shunter.evaluation.traffic import Seen, survey
from shunter.evaluation.tuning import Target, Tuner, Tuning, fit_weights, notes_on_examples
from shunter.router.intent_detection import calibrated, features

MIN_TEXTS = 100


def tune_to_traffic(
    texts: Sequence[str], cases: Sequence[Case], catalog: Catalog, precision: float | None
) -> Tuning:
    """Return a calibration. Without a `precision` to aim for, it keeps the policy's thresholds."""
    policy = catalog.policy
    seen = survey(texts, catalog.but(policy=policy.but(calibration=None)))
    # Small talk is answered before any threshold is looked at.
    seen = [each for each in seen if not each.is_chat]
    counts = [each.count for each in seen]
    if sum(counts) < MIN_TEXTS:
        raise ShunterError(
            f"Tuning to traffic needs {MIN_TEXTS} texts that are neither small talk nor decided "
            f"by a rule, and there are {sum(counts)}."
        )
    share, chances = estimate(seen, catalog)
    rows = np.repeat([features(each.guess) for each in seen], counts, axis=0)
    weights = fit_weights(rows.tolist(), np.repeat(chances, counts).tolist())
    tuner, alone = Tuner(catalog, Target()), [case for case in cases if not case.turns]
    if alone:
        weights = tuner.weights(alone, weights)

    bar = policy.confidence if precision is None else _threshold(seen, weights, precision)
    calibration = tuner.uncalibrated.but(
        weights=weights, confidence=bar, high_risk_confidence=max(bar, policy.high_risk_confidence)
    )
    routed = [(c, s.count) for s in seen if (c := calibrated(s.guess, weights)) >= bar]
    total = sum(count for _, count in routed)
    notes = [f"Of {sum(counts)} texts, about {share:.0%} seem out of scope or unlike any example."]
    if total:
        expected = sum(chance * count for chance, count in routed) / total
        notes.append(
            f"{total / sum(counts):.0%} would be routed, with a precision of about {expected:.0%}."
        )
    else:
        notes.append("None of them would be routed.")
    notes.append("These are estimates. For a promise, tune on a random sample without --traffic.")
    notes += notes_on_examples(alone, catalog)
    return Tuning(calibration, len(alone), None, None, notes, out_of_scope=round(share, 4))


def _threshold(seen: Sequence[Seen], weights: Sequence[float], precision: float) -> float:
    """Return the lowest confidence above which the mean confidence reaches the precision."""
    chances = [calibrated(each.guess, weights) for each in seen]
    ranked = np.sort(np.repeat(chances, [each.count for each in seen]))[::-1]
    means = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    can_cut = np.diff(ranked, append=-1) < 0
    return float(ranked[can_cut & (means >= precision)].min(initial=1))
