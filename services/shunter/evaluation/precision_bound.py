"""This module says how precise routing will be on new traffic, and with what certainty.

The share of right routes among a sample is only an estimate, and a threshold that was picked to
look good on the sample flatters itself. So thresholds are tested in an order that is fixed without
looking at the labels, and the search stops at the first that fails. That is fixed-sequence testing,
and the chance that it passes a threshold which misses the target is at most `1 - certainty`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv


def lower_bound(right: ArrayLike, routed: ArrayLike, certainty: float) -> NDArray[np.float64]:
    """Return the one-sided Clopper-Pearson bound on the precision, for each pair of counts."""
    hits, total = np.asarray(right, float), np.asarray(routed, float)
    bound = betaincinv(np.maximum(hits, 1e-9), total - hits + 1, 1 - certainty)
    return np.asarray(np.where(hits > 0, bound, 0.0))


def cases_needed(precision: float, certainty: float) -> int | None:
    """Return how many routed cases, all of them right, it takes to show a precision.

    No number of cases can show a precision of 1.
    """
    if precision >= 1:
        return None
    return math.ceil(math.log(1 - certainty) / math.log(precision)) if precision > 0 else 1


def proven_threshold(
    confidences: Sequence[float], right: Sequence[bool], precision: float, certainty: float
) -> float | None:
    """Return the lowest threshold that is shown to keep the precision, or None if none is."""
    if not confidences:
        return None
    order = np.argsort(-np.asarray(confidences), kind="stable")
    ranked = np.asarray(confidences)[order]
    cuts = np.flatnonzero(np.diff(ranked, append=-1) < 0)  # A threshold cannot split a tie.
    routed = cuts + 1
    bounds = lower_bound(np.cumsum(np.asarray(right)[order])[cuts], routed, certainty)
    # A very high threshold routes too few cases to prove anything. So the search starts where the
    # confidences themselves, which need no labels, expect the test to pass by most standard errors.
    leads = np.cumsum(ranked - precision)[cuts] / np.sqrt(routed)
    is_enough = lower_bound(routed, routed, certainty) >= precision
    start = int(np.where(is_enough, leads, -np.inf).argmax())
    failures = np.flatnonzero(bounds[start:] < precision)
    passed = int(failures[0]) if len(failures) else len(cuts) - start
    return float(ranked[cuts[start + passed - 1]]) if passed else None
