"""This module renders an evaluation as one HTML file, which runs no script and loads nothing."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from shunter.evaluation import plots
from shunter.evaluation.cases import NONE
from shunter.evaluation.comparison import Report
from shunter.evaluation.metrics import Trials
from shunter.evaluation.summary import comparison, figure


class _Confusion(NamedTuple):
    label: str | None
    decision: str | None
    misses: list[dict[str, Any]]
    of: int
    """How many cases have this label."""


def page(title: str, report: Report, trials: Trials) -> str:
    templates = Environment(
        loader=PackageLoader("shunter.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        title=title,
        report=report,
        figure=figure,
        axis_top=plots.axis_top,
        table=comparison(report),
        confusions=_confusions(report, trials),
        other_misses=[miss for miss in report["misses"] if miss["label"] == miss["intent"]],
        bars=plots.histogram(trials),
    )


def _confusions(report: Report, trials: Trials) -> list[_Confusion]:
    """Group the misses whose decision is not their label. Wrong routes come first.

    A case that should be asked about is rightly left unrouted, so it is not among them.
    """
    labelled = Counter(trial.label for trial in trials)
    groups = defaultdict(list)
    for miss in report["misses"]:
        if miss["label"] != miss["intent"]:
            groups[miss["label"], miss["intent"]].append(miss)
    found = [_Confusion(*pair, cases, labelled[pair[0] or NONE]) for pair, cases in groups.items()]
    return sorted(found, key=lambda each: (each.decision is None, -len(each.misses), each.of))
