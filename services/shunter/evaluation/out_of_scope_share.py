"""This module estimates, without labels, how much of the traffic the catalog does not serve.

The classifier's chance that a text is in scope assumes some share of strays. If the traffic's mean
chance disagrees with that share, the share is moved until the two agree. This is the EM method of
Saerens, Latinne and Decaestecker for a change of prior.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from shunter.classifier.confidence import assumed_strays
from shunter.contracts.catalog import Catalog
from shunter.evaluation.traffic import Seen
from shunter.router.classifier_setup import size_of

_ROUNDS = 100
_LIMITS = (0.01, 0.99)
# Requests that are in scope, but worded unlike the examples, are counted as strays too. So the
# confidence is moved only this part of the way to the estimate. Strays that are close to an intent
# are not counted at all, so a low estimate never raises it.
_TRUST = 0.5


def estimate(seen: Sequence[Seen], catalog: Catalog) -> tuple[float, NDArray[np.float64]]:
    """Return the share that is out of scope, and each text's confidence given such a share."""
    assumed = assumed_strays(*size_of(catalog))
    counts = np.array([each.count for each in seen])
    in_scope = np.clip([each.guess.in_scope for each in seen], 1e-6, 1 - 1e-6)
    odds, share, shift = logit(in_scope), assumed, 0.0
    for _ in range(_ROUNDS):
        share = float(np.clip(1 - np.average(expit(odds + shift), weights=counts), *_LIMITS))
        shift = logit(assumed) - logit(share)
    right_if_in_scope = np.minimum([each.guess.confidence for each in seen] / in_scope, 1)
    return share, np.asarray(expit(odds + _TRUST * min(shift, 0)) * right_if_in_scope)
