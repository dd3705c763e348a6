"""This module computes the metrics of an evaluation.

A metric is None if the cases cannot give it. docs/how-to/evaluate-routing.md defines each one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.evaluation.answer_checks import answer_problems, call_problems
from shunter.evaluation.cases import NONE
from shunter.evaluation.costs import HIGHER_IS_BETTER, OBJECTIVE, Costs
from shunter.evaluation.trial import Trial, by_case, problems, violations
from shunter.system.percentiles import percentile

Metrics = dict[str, float | None]
Trials = Sequence[Trial]

BINS = 10
_CURVE_POINTS = 200


def measure(
    trials: Trials, catalog: Catalog, costs: Costs | None = None, repeat: int | None = None
) -> Metrics:
    """Compute each metric over all the trials, which hold every case `repeat` times."""
    cases = by_case(trials, repeat)
    breached = sum(any(violations(t, catalog) for t in tries) for tries in cases)
    steady = (not any(problems(t, catalog) for t in tries) for tries in cases)
    works = [(t.case, t.run.work) for t in trials if t.run]
    inside = [t for t in trials if t.case.labels]
    clear = [t for t in inside if not t.case.must_ask]
    risky = [t for t in trials if _risky(t.case.intents, catalog)]
    ran = [t for t in trials if t.run]
    runs = [t.run for t in trials if t.run]
    timed = [1000 * t.seconds for t in trials if t.seconds is not None]
    found: Metrics = {
        "accuracy": _mean(t.top_is_right for t in inside),
        "precision": _mean(t.top_is_right for t in trials if t.routed),
        "coverage": _mean(t.routed_rightly for t in inside),
        "oos_recall": _mean(not t.routed for t in trials if not t.case.labels),
        "ece": _calibration_error(trials),
        "intents_f1": _intents_f1(trials),
        "missed_high_risk": _mean(t.routed and not _risky(t.intents, catalog) for t in risky),
        "needless_questions": _mean(_asked_needlessly(t, catalog) for t in clear),
        "matrix_cost": _mean(costs.of(t.label, t.decision) for t in trials) if costs else None,
        "capability_recall": _capability_recall(ran, catalog),
        "privilege_violations": breached if ran else None,
        "task_success": _mean(not problems(t, catalog) for t in ran),
        "call_success": _mean(not call_problems(c, w) for c, w in works if c.expects_calls),
        "answer_success": _mean(not answer_problems(c, w) for c, w in works if c.expects_answer),
        "pass_every_time": _mean(steady) if repeat else None,
        "latency_p50_ms": percentile(timed, 50),
        "latency_p95_ms": percentile(timed, 95),
        "task_p50_seconds": percentile([run.seconds for run in runs], 50),
        "task_p95_seconds": percentile([run.seconds for run in runs], 95),
        "cost": _mean(run.cost for run in runs),
        "tokens": _mean(run.tokens for run in runs),
    }
    found["objective"] = _objective(found, costs.objective if costs else OBJECTIVE)
    return {name: None if value is None else round(value, 6) for name, value in found.items()}


def by_intent(trials: Trials) -> dict[str, Metrics]:
    labelled = Counter(t.label for t in trials)
    routed = Counter(t.decision for t in trials)
    right = Counter(t.label for t in trials if t.routed_rightly)
    return {
        name: {
            "cases": labelled[name],
            "routed": routed[name],
            "precision": right[name] / routed[name] if routed[name] else None,
            "recall": right[name] / labelled[name] if labelled[name] else None,
        }
        for name in sorted({*labelled, *routed} - {NONE})
    }


def confusions(trials: Trials) -> list[dict[str, Any]]:
    """Count each kind of mistake. Wrong routes come before unrouted cases, commonest first."""
    pairs = Counter((t.label, t.decision) for t in trials if t.label != t.decision)
    ranked = sorted(pairs, key=lambda pair: (pair[1] == NONE, -pairs[pair], pair))
    return [{"label": pair[0], "decision": pair[1], "cases": pairs[pair]} for pair in ranked]


def bin_of(value: float) -> int:
    return min(max(int(value * BINS), 0), BINS - 1)


def reliability(trials: Trials) -> list[dict[str, float]]:
    """Return the mean confidence and the accuracy in each tenth of confidence that has cases."""
    bins: dict[int, list[Trial]] = {}
    for trial in trials:
        bins.setdefault(bin_of(trial.goal.confidence), []).append(trial)
    return [
        {
            "from": number / BINS,
            "cases": len(group),
            "confidence": fmean(t.goal.confidence for t in group),
            "right": fmean(t.top_is_right for t in group),
        }
        for number, group in sorted(bins.items())
    ]


def curve(trials: Trials) -> list[dict[str, float]]:
    """Return precision and coverage at each threshold on confidence alone, highest first."""
    inside = sum(bool(t.case.labels) for t in trials)
    ranked = sorted((t for t in trials if t.top), key=lambda t: -t.goal.confidence)
    points, routed, right = [], 0, 0
    for threshold, group in groupby(ranked if inside else [], lambda t: t.goal.confidence):
        for trial in group:
            routed, right = routed + 1, right + trial.top_is_right
        precision, coverage = right / routed, right / inside
        points.append({"threshold": threshold, "precision": precision, "coverage": coverage})
    return points[:-1][:: len(points) // _CURVE_POINTS + 1] + points[-1:]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _calibration_error(trials: Trials) -> float | None:
    gaps = [b["cases"] * abs(b["confidence"] - b["right"]) for b in reliability(trials)]
    return sum(gaps) / len(trials) if trials else None


def _intents_f1(trials: Trials) -> float | None:
    if not any(len(t.case.intents) > 1 for t in trials):
        return None
    shared = sum(len(t.intents & t.case.intents) for t in trials)
    return 2 * shared / sum(len(t.intents) + len(t.case.intents) for t in trials)


def _risky(intents: set[str], catalog: Catalog) -> bool:
    return any(catalog.intent(name).risk == "high" for name in intents)


def _asked_needlessly(trial: Trial, catalog: Catalog) -> bool:
    if trial.run is None:
        return not trial.routed and catalog.policy.unsure == "ask" and trial.case.can_answer
    # Unless the case says otherwise, a question for a missing field is a needed one.
    return trial.run.asked and (trial.case.must_ask is False or not trial.routed)


def _capability_recall(trials: Trials, catalog: Catalog) -> float | None:
    """Return the share of the needed capabilities that tasks were routed for.

    A case that is expected to stop before it reaches an agent is left out.
    """
    return _mean(
        capability in t.run.capabilities
        for t in trials
        if t.run
        if t.case.ending in ("completed", "needs_approval")
        or not (t.case.ending or t.case.must_ask)
        for capability in {c for intent in t.case.intents for c in catalog.requires(intent)}
    )


def _objective(metrics: Metrics, weights: dict[str, float]) -> float | None:
    known = {name: value for name in weights if (value := metrics[name]) is not None}
    if not known:
        return None
    total = sum(weights[n] * (v if n in HIGHER_IS_BETTER else -v) for n, v in known.items())
    return total / (sum(weights[name] for name in known if name in HIGHER_IS_BETTER) or 1)
