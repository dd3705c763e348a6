"""This module computes the numbers for the HTML report's plots, which its template draws."""

from math import ceil

from shunter.evaluation.metrics import BINS, Trials, bin_of


def axis_top(tallest: int) -> int:
    """Return a round maximum for an axis that has five equal steps."""
    unit: int = 10 ** (len(str(tallest // 5)) - 1)
    return 5 * unit * ceil(tallest / (5 * unit))


def histogram(trials: Trials) -> dict[str, list[int]]:
    """Count the right, wrong and out-of-scope cases in each tenth of confidence."""
    bars = {kind: [0] * BINS for kind in ("right", "wrong", "outside")}
    for trial in trials:
        kind = "right" if trial.top_is_right else "wrong" if trial.case.labels else "outside"
        bars[kind][bin_of(trial.goal.confidence)] += 1
    return bars
