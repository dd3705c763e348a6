import numpy as np
import pytest

from shunter.classifier.ridge import Ridge

POINTS = np.random.default_rng(0).normal(size=(14, 5))
KERNEL = np.exp(-((POINTS[:, None] - POINTS) ** 2).sum(axis=2) / 8)
LABELS = np.repeat([0, 1, 2, -1], [4, 4, 4, 2])
TRUST = np.where(LABELS < 0, 3.0, 10.0)


def refitted(without: list[int]) -> np.ndarray:
    """Every point's scores from textbook kernel ridge on the others."""
    kept = np.delete(np.arange(14), without)
    system = KERNEL[np.ix_(kept, kept)] + np.diag(1 / TRUST[kept])
    return KERNEL[:, kept] @ np.linalg.solve(system, LABELS[kept, None] == np.arange(3))


@pytest.fixture
def ridge() -> Ridge:
    return Ridge(lambda rows: KERNEL[rows], np.arange(14), LABELS, TRUST)


def test_with_every_example_a_landmark_it_is_exact(ridge: Ridge):
    scores = KERNEL @ ridge.weights().T
    assert scores == pytest.approx(refitted([]), abs=1e-3)


def test_held_out_scores_equal_fitting_again(ridge: Ridge):
    rows = [4, 5, 6, 7]
    without_one, without_all = ridge.held_out(1)
    assert without_one == pytest.approx(np.array([refitted([r])[r] for r in rows]), abs=1e-3)
    assert without_all == pytest.approx(refitted(rows)[rows], abs=1e-3)
