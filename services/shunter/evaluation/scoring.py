"""Trying every case, and the report on them."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.progress import track

from shunter.catalog.project import Project
from shunter.classifier.vectors import EncoderUnavailable
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.errors import ShunterError
from shunter.evaluation import metrics
from shunter.evaluation.cases import Case
from shunter.evaluation.comparing import Report, one_agent
from shunter.evaluation.costs import Costs
from shunter.evaluation.files import CaseFile
from shunter.evaluation.reading import read_all
from shunter.evaluation.trial import Trial, problems
from shunter.router.fitting import fit
from shunter.router.reading import Reader


def reader_for(catalog: Catalog) -> tuple[Reader, str]:
    """With no falling back: a score by n-grams must not pass for that of the catalog's encoder."""
    try:
        return fit(catalog, or_ngrams=False)
    except ShunterError as error:
        if isinstance(error.__cause__, EncoderUnavailable):
            raise ShunterError(
                f"{error.__cause__} To score n-grams alone, set policy.encoder to none."
            ) from None
        raise


def try_all(cases: Sequence[Case], project: Project) -> list[Trial]:
    """In the cases' order."""
    reader, _ = reader_for(project.catalog)
    read = iter(read_all(progress([c for c in cases if not c.runs], "reading"), reader))
    ran = iter(list[Trial]())
    if running := [case for case in cases if case.runs]:
        from shunter.evaluation.running import run_all  # which imports every service

        ran = iter(run_all(progress(running, "running"), project))
    return [next(ran if case.runs else read) for case in cases]


def progress(cases: Sequence[Case], doing: str) -> Iterable[Case]:
    if not cases or not sys.stderr.isatty():
        return cases
    return track(cases, doing, console=Console(stderr=True), transient=True)


def report(
    trials: Sequence[Trial], file: CaseFile, catalog: Catalog, costs: Costs | None = None
) -> Report:
    return {
        **metrics.measure(trials, catalog, costs),
        "cases": len(trials),
        "in_scope": sum(bool(trial.case.labels) for trial in trials),
        "ran": sum(trial.run is not None for trial in trials),
        "skipped": file.skipped,
        "catalog": catalog.version,
        "cases_version": digest(sorted(trial.case.id for trial in trials))[:12],
        "intents": metrics.by_intent(trials),
        "confusions": metrics.confusions(trials),
        "calibration": metrics.reliability(trials),
        "curve": metrics.curve(trials),
        "misses": [_miss(t, found) for t in trials if (found := problems(t, catalog))],
        "one_agent": one_agent(trials, catalog, costs),
        "baseline": None,
        "regressions": [],
    }


def _miss(trial: Trial, found: list[str]) -> dict[str, Any]:
    case, goal, run = trial.case, trial.goal, trial.run
    return {
        "id": case.id,
        "place": case.place,
        "name": case.name or None,
        "text": case.text,
        "label": trial.label if case.labels else None,
        "intent": goal.intent or None,
        "layer": goal.layer,
        "confidence": goal.confidence,
        "scores": goal.scores,
        "status": run.status if run else None,
        "path": run.path if run else None,
        "problems": found,
    }
