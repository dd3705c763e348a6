"""This module turns raw scores into the probability that the best intent is right.

Two things must hold: the request is one that the catalog serves, and the best intent is the one
that was meant. Each has a logistic regression, and the confidence is the product of the two. So a
tie never gets more than a half, however high its scores, and a lone intent is not sure merely
because it has no rival.

Both are fitted to the catalog's own examples. A held-out example stands for a request, and a
held-out intent stands for requests that are out of scope. A handful of examples cannot fix the
weights, so they start from a prior, and move as far as the examples justify.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from shunter.classifier.ridge import Matrix


@dataclass(frozen=True)
class Prior:
    """The weights that the regressions start from.

    The first three are for the log-odds of being in scope, and `lead` is for those of being right.
    """

    constant: float
    strength: float
    crowding: float
    lead: float


# benchmarks/routing/prior.py prints these, from random small catalogs.
WITH_ENCODER = Prior(constant=-5.07, strength=14.12, crowding=-0.47, lead=10.84)
NGRAMS_ALONE = Prior(constant=-2.68, strength=11.48, crowding=-0.51, lead=11.55)
PRIOR_STRAY_SHARE = 0.2  # the share of out-of-scope requests with which those were fitted

# A held-out intent is nearer to the rest than most out-of-scope requests are, so it counts for
# little.
_FOREIGN_SHARE = 0.1
_SIZES = (8, 12, 40, 75)  # the numbers of intents between which caution rises, holds and falls
_EXAMPLES = (40, 160)  # the numbers of examples between which it rises
_TOLD_APART = (0.75, 0.85)  # shares of the held-out examples that get their own intent
_CAUTIOUS_STRAY_SHARE = 0.35  # the share of out-of-scope requests that full caution allows for
# How far a catalog is expected to lie from the prior, as standard deviations.
_IN_SCOPE_SPREAD = np.array([0.25, 0.5])
_LEAD_SPREAD = np.array([1.5])


def caution_for(intents: int, examples: int) -> float:
    """Return by how much the log-odds of a catalog's confidence are lowered, from 0 to 1.

    A catalog of a few dozen intents covers only part of its subject, so many requests lie just
    outside it, and its examples cannot show that. A very large one leaves few gaps. With few
    intents or examples the prior decides, and that allows for such requests already.
    """
    by_size = np.interp(intents, _SIZES, [0, 1, 1, 0])
    return float(by_size * np.interp(examples, _EXAMPLES, [0, 1]))


def assumed_strays(intents: int, examples: int) -> float:
    """Return the share of out-of-scope requests with which a catalog's confidence is right."""
    plain = float(np.interp(intents, _SIZES[2:], [PRIOR_STRAY_SHARE, _FOREIGN_SHARE]))
    return plain + caution_for(intents, examples) * (_CAUTIOUS_STRAY_SHARE - plain)


def prior_for(meaning: float) -> Prior:
    """Mix the two priors. `meaning` is 0 for n-grams alone, and 1 for the encoder's
    usual weight.
    """
    share = min(meaning, 1)
    pairs = zip(astuple(WITH_ENCODER), astuple(NGRAMS_ALONE), strict=True)
    return Prior(*(share * full + (1 - share) * bare for full, bare in pairs))


def score_features(scores: Matrix) -> Matrix:
    """Return, for each row of scores: 1, the square root of the best, and its lead over
    the next.
    """
    padded = np.column_stack([np.maximum(scores, 0), np.zeros(len(scores))])
    second, best = np.sort(padded, axis=1)[:, -2:].T
    return np.column_stack([np.ones(len(scores)), np.sqrt(best), best - second])


def crowding(intents: int) -> float:
    """Return the term for a catalog's size: more intents give a stray request more to resemble.

    It stops growing at eight intents, because from there the held-out examples show the effect.
    """
    return math.log(min(intents, 8))


class Confidence:
    """The two fitted regressions.

    `known` holds the features of held-out examples, and `right` whether each got its own intent.
    `foreign` holds their features when their whole intent is held out, so that they are out of
    scope. `caution` is taken off the log-odds.
    """

    def __init__(
        self,
        prior: Prior,
        intents: int,
        known: Matrix,
        right: NDArray[np.bool_],
        foreign: Matrix,
        caution: float = 0,
    ) -> None:
        self._odds_kept = math.exp(-caution)
        self._told_apart = float(np.interp(right.sum() / max(len(right), 1), _TOLD_APART, [0, 1]))
        sizes = [len(known), len(foreign)]
        self._in_scope = fit_logistic(
            np.vstack([known, foreign])[:, :2],
            truth=np.repeat([True, False], sizes),
            weight=np.repeat([1 - _FOREIGN_SHARE, _FOREIGN_SHARE], sizes),
            mean=np.array([prior.constant + prior.crowding * crowding(intents), prior.strength]),
            spread=_IN_SCOPE_SPREAD,
        )
        self._right = fit_logistic(
            known[:, 2:], right, np.ones(len(known)), np.array([prior.lead]), _LEAD_SPREAD
        )

    def of(self, scores: Matrix) -> tuple[float, float]:
        """Return the confidence, and the chance of being in scope that is part of it."""
        # This is `score_features` for one row, where numpy's overhead would be most of the cost.
        *others, best = np.sort(scores)[-2:].tolist()
        if best <= 0:
            return 0.0, 0.0
        lead = best - max([*others, 0])
        odds = self._in_scope[0] + self._in_scope[1] * math.sqrt(best), self._right[0] * lead
        in_scope, right = expit(np.array(odds)).tolist()
        right = right if others else 1
        # Where examples are often taken for each other, `right` is low enough as it is.
        whole, scope_only = self._cautious(in_scope * right), self._cautious(in_scope) * right
        return scope_only + self._told_apart * (whole - scope_only), self._cautious(in_scope)

    def _cautious(self, chance: float) -> float:
        return chance * self._odds_kept / (1 - chance * (1 - self._odds_kept))


def expit(odds: Matrix) -> Matrix:
    """Return the probability for these log-odds. It is written with `tanh`, so it
    cannot overflow.
    """
    return 0.5 + 0.5 * np.tanh(odds / 2)


def fit_logistic(
    features: Matrix, truth: NDArray[np.bool_], weight: Matrix, mean: Matrix, spread: Matrix
) -> Matrix:
    """Fit a logistic regression under a Gaussian prior with this mean and spread.

    scikit-learn cannot do it, because it only centres the prior on zero.
    """
    weights, precision = np.zeros(len(mean)), spread**-2.0
    for _ in range(25):  # Newton's method, from zero because it can overshoot from anywhere else
        chance = expit(features @ weights)
        slope = features.T @ (weight * (chance - truth)) + precision * (weights - mean)
        curve = (features.T * (weight * chance * (1 - chance))) @ features + np.diag(precision)
        weights = weights - np.linalg.solve(curve, slope)
    return weights
