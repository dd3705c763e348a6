"""Commands for scoring and improving the routing: eval, tune and learn."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from shunter.cli import options
from shunter.errors import ShunterError

if TYPE_CHECKING:
    from shunter.cli.views import Screen

app = typer.Typer()

Cases = Annotated[Path, Argument(metavar="CASES", help="A JSON Lines, CSV or YAML file.")]
Costs = Annotated[
    Path | None, Option(metavar="FILE", help="Your cost matrix, and the objective's weights.")
]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also write the proposed change here.")]


@app.command("eval")
def evaluate(
    catalog: options.Catalog,
    cases: Cases,
    costs: Costs = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with plots.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Keep it, for --baseline.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Compare with a saved run.")
    ] = None,
    tolerance: Annotated[
        float, Option(min=0, max=1, help="How far a metric may fall behind the saved run.")
    ] = 0.005,
    require: Annotated[
        list[str] | None,
        Option(metavar="METRIC=VALUE", help="The worst that a metric may be. Repeat it."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Score the routing. No real side effect runs. A regression exits with 1."""
    from shunter.catalog.project import Project
    from shunter.cli.views import Screen
    from shunter.contracts.codec import dumps
    from shunter.evaluation import comparing, scoring
    from shunter.evaluation.costs import read_costs
    from shunter.evaluation.files import read_cases
    from shunter.evaluation.page import page
    from shunter.evaluation.printing import report_lines

    screen = Screen(json=json)
    _check_outputs([html, save], [catalog, cases, costs])
    bounds = comparing.read_bounds(require or [])
    saved = comparing.read_saved(baseline) if baseline else None
    with screen.reserved():
        project = Project.load(catalog)
        matrix = read_costs(costs, project.catalog) if costs else None
        file = read_cases(cases, project.catalog)
        trials = scoring.try_all(file.cases, project)
    report = scoring.report(trials, file, project.catalog, matrix)
    if saved:
        report["baseline"] = comparing.compare(report, saved, tolerance)
        report["regressions"] = report["baseline"].pop("regressions")
    report["regressions"] += comparing.unmet(report, bounds)

    if html:
        _write(html, page(f"{Path(catalog).name} on {cases.name}", report, trials))
    # A run that regressed must not become the baseline that would let it pass the next time.
    if save and not (report["regressions"] and baseline and save.resolve() == baseline.resolve()):
        _write(save, dumps(report).decode() + "\n")
    _show(screen, report if json else "\n".join(report_lines(report)))
    if report["regressions"]:
        raise ShunterError("\n".join(f"Regression: {line}" for line in report["regressions"]))


@app.command()
def tune(
    catalog: options.Catalog,
    cases: Cases,
    precision: Annotated[
        float | None, Option(min=0, max=1, help="To reach among routed requests. Default: 0.95.")
    ] = None,
    high_risk_precision: Annotated[
        float | None, Option(min=0, max=1, help="The same, for high-risk intents. Default: 0.99.")
    ] = None,
    costs: Annotated[
        Path | None, Option(metavar="FILE", help="Aim for the least cost under this matrix.")
    ] = None,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Propose a calibration: confidence and thresholds fitted to labelled cases."""
    from shunter.catalog.project import Project
    from shunter.cli.views import Screen
    from shunter.evaluation import tuning
    from shunter.evaluation.costs import read_costs
    from shunter.evaluation.files import read_cases
    from shunter.evaluation.printing import aligned, proposal
    from shunter.evaluation.summary import side_by_side

    aims = {"precision": precision, "high_risk_precision": high_risk_precision}
    given = {name: value for name, value in aims.items() if value is not None}
    if costs and given:
        raise ShunterError("Give a precision or --costs, not both.")
    screen = Screen(json=json)
    _check_outputs([out], [catalog, cases, costs])
    with screen.reserved():
        found = Project.load(catalog).catalog
        target = tuning.Target(**given, costs=read_costs(costs, found) if costs else None)
        tuned = tuning.tune(read_cases(cases, found).cases, found, target)

    change = {"policy": {"calibration": tuned.calibration.model_dump(mode="json")}}
    figures = {"before": tuned.before, "after": tuned.after}
    remarks = [
        f"On {tuned.cases} cases, each scored by a fit that left it out:",
        *aligned(side_by_side(figures, times=False)),
        *tuned.notes,
        "To apply it, add `calibration` to the catalog's policy.",
    ]
    if out:
        _write(out, proposal(change, remarks))
    data = {"change": change, "cases": tuned.cases, **figures, "notes": tuned.notes}
    _show(screen, data if json else proposal(change, remarks))


@app.command()
def learn(
    catalog: options.Catalog,
    cases: Annotated[
        Path | None,
        Argument(metavar="[CASES]", help="Labelled cases, on which to show the change's effect."),
    ] = None,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Events as JSON Lines, in place of the topic.")
    ] = None,
    tenant: Annotated[str | None, Option(help="Learn from this tenant alone.")] = None,
    least: Annotated[int, Option(min=1, help="How many requests an example must stand for.")] = 1,
    most: Annotated[int, Option(min=1, help="New examples for each intent.")] = 10,
    costs: Costs = None,
    out: Out = None,
    kafka: options.Kafka = None,
    ledger: options.Ledger = None,
    prefix: options.Prefix = None,
    json: options.Json = False,
) -> None:
    """Propose new examples, from requests that were clarified, rerouted, corrected or marked."""
    from shunter.catalog.project import Project
    from shunter.cli.session import with_client
    from shunter.cli.views import Screen
    from shunter.evaluation import learning, printing
    from shunter.evaluation.costs import read_costs
    from shunter.evaluation.files import read_cases
    from shunter.evaluation.lessons import complaints, fetch_events, lessons, read_events

    screen = Screen(json=json)
    _check_outputs([out], [catalog, cases, costs, events])
    with screen.reserved():
        project = Project.load(catalog)
        matrix = read_costs(costs, project.catalog) if costs else None
        file = read_cases(cases, project.catalog) if cases else None
        past = read_events(events) if events else with_client(kafka, ledger, prefix, fetch_events)
        past = [event for event in past if tenant in (None, event.tenant)]
        found, marked = lessons(past), complaints(past)
        groups, left_out = learning.propose(found, project.catalog, least=least, most=most)
        effect = learning.effect(groups, project, file, matrix) if file and groups else None

    intents: dict[str, Any] = {}
    for group in groups:
        intents.setdefault(group.intent, {"examples": []})["examples"].append(group.example)
    change = {"intents": intents} if intents else {}
    remarks = printing.lesson_lines(len(found), groups, left_out, effect)
    remarks += [f"Requests marked for {about}: {count}" for about, count in marked.most_common()]
    if groups and project.catalog.policy.calibration:
        remarks.append("The calibration will no longer apply. Afterwards, run: shunter tune")
    if out:
        _write(out, printing.proposal(change, remarks))
    data = {"change": change, "requests": len(found), "left_out": left_out, "effect": effect}
    data |= {"groups": [vars(group) for group in groups], "marked": marked}
    _show(screen, data if json else printing.proposal(change, remarks))


def _show(screen: "Screen", content: dict[str, Any] | str) -> None:
    from shunter.cli.views import text

    if isinstance(content, dict):
        screen.data(content)
    else:
        print(text(content.rstrip("\n")).plain, flush=True)


def _check_outputs(outputs: list[Path | None], inputs: list[Path | str | None]) -> None:
    """Before the work, which may take minutes."""
    for output in filter(None, outputs):
        if not output.parent.is_dir():
            raise ShunterError(f"{output} cannot be written: there is no folder {output.parent}")
        for path in map(Path, filter(None, inputs)):
            if output.exists() and path.exists() and output.samefile(path):
                raise ShunterError(f"{output} is one of the inputs. Name another file.")


def _write(path: Path, content: str) -> None:
    try:
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise ShunterError(f"{path} cannot be written: {error.strerror}") from None
    print(f"Wrote {path}", file=sys.stderr)
