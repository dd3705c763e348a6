"""This module tries every case of an evaluation, and builds the report."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

from shunter.catalog.project import Project
from shunter.classifier.embeddings import EncoderUnavailable
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import digest
from shunter.errors import ShunterError
from shunter.evaluation import metrics
from shunter.evaluation.case_files import CaseFile
from shunter.evaluation.cases import Case
from shunter.evaluation.comparison import Report, one_agent
from shunter.evaluation.costs import Costs
from shunter.evaluation.routing_trials import detect_all
from shunter.evaluation.trial import Trial, by_case, problems
from shunter.router.classifier_setup import fit
from shunter.router.intent_detection import IntentDetector

T = TypeVar("T")

_CALL_KEYS = {"tool", "arguments", "ok", "error", "replayed"}


def detector_for(catalog: Catalog) -> tuple[IntentDetector, str]:
    """Fit the catalog's intent detector, and fail if its encoder is unavailable.

    The router would fall back to n-grams, but their score must not be reported as the encoder's.
    """
    try:
        return fit(catalog, or_ngrams=False)
    except ShunterError as error:
        if isinstance(error.__cause__, EncoderUnavailable):
            raise ShunterError(
                f"{error.__cause__} To score n-grams alone, set policy.encoder to none."
            ) from None
        raise


def try_all(cases: Sequence[Case], project: Project) -> list[Trial]:
    """Try each case, and return the trials in the order of the cases."""
    project.import_code(["router"], [])
    detector, _ = detector_for(project.catalog)
    read = iter(
        detect_all(progress([c for c in cases if not c.runs], "reading"), detector, project.code)
    )
    ran = iter(list[Trial]())
    if running := [case for case in cases if case.runs]:
        # This is imported late because it imports every service, which is slow.
        from shunter.evaluation.end_to_end_trials import run_all

        ran = iter(run_all(progress(running, "running"), project))
    return [next(ran if case.runs else read) for case in cases]


def progress(cases: Sequence[T], doing: str) -> Iterable[T]:
    if not cases or not sys.stderr.isatty():
        return cases
    return track(cases, doing, console=Console(stderr=True), transient=True)


def one_for_each_case(trials: Sequence[Trial], catalog: Catalog, repeat: int | None) -> list[Trial]:
    """Return each case's first trial that missed, or else its first, for tables and plots."""
    return [
        next((t for t in tries if problems(t, catalog)), tries[0])
        for tries in by_case(trials, repeat)
    ]


def report(
    every_trial: Sequence[Trial],
    file: CaseFile,
    catalog: Catalog,
    costs: Costs | None = None,
    repeat: int | None = None,
) -> Report:
    trials = one_for_each_case(every_trial, catalog, repeat)
    return {
        **metrics.measure(every_trial, catalog, costs, repeat),
        "repeat": repeat,
        "cases": len(trials),
        "in_scope": sum(bool(trial.case.labels) for trial in trials),
        "ran": sum(trial.run is not None for trial in trials),
        "skipped": file.skipped,
        "unknown_keys": file.unknown_keys,
        "catalog": catalog.version,
        "cases_version": digest(sorted(trial.case.id for trial in trials))[:12],
        "intents": metrics.by_intent(trials),
        "confusions": metrics.confusions(trials),
        "calibration": metrics.reliability(trials),
        "curve": metrics.curve(trials),
        "misses": [
            _miss(trial, [problems(t, catalog) for t in tries])
            for trial, tries in zip(trials, by_case(every_trial, repeat), strict=True)
            if problems(trial, catalog)
        ],
        "one_agent": one_agent(trials, catalog, costs),
        "baseline": None,
        "regressions": [],
    }


def _miss(trial: Trial, found: list[list[str]]) -> dict[str, Any]:
    """Describe a case that missed. `found` holds the problems of each time that it was tried."""
    case, goal, run = trial.case, trial.goal, trial.run
    work = run.work if run and case.expects_work else None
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
        "answer": work.answer if work else None,
        "calls": [call.model_dump(include=_CALL_KEYS) for call in work.calls] if work else None,
        "passed": found.count([]),
        "problems": list(dict.fromkeys(problem for each in found for problem in each)),
    }
