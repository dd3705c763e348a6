"""Trying a case by reading its text, as the router does. No agent runs."""

import time
from collections.abc import Iterable

from shunter.evaluation.cases import Case
from shunter.evaluation.trial import Trial
from shunter.router import preview
from shunter.router.reading import Reader


def read_all(cases: Iterable[Case], reader: Reader) -> list[Trial]:
    """One at a time, so that the judge is not crowded and each is timed alone."""
    trials = []
    for case in cases:
        request, began = case.request(), time.perf_counter()
        goal = preview.read(request, reader)
        trials.append(Trial(case, goal, time.perf_counter() - began))
    return trials
