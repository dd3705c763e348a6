"""This module holds the commands that score and improve routing: eval, tune, learn and label."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from shunter.cli import options
from shunter.cli.command_setup import Deployment, Output, command
from shunter.errors import ShunterError

app = Typer()

Cases = Annotated[Path, Argument(metavar="CASES", help="Name a JSON Lines, CSV or YAML file.")]
Costs = Annotated[
    Path | None, Option(metavar="FILE", help="Read the cost matrix and metric weights from here.")
]
Traffic = Annotated[
    Path | None, Option(metavar="FILE", help="Read callers' texts, with no labels, from here.")
]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also write the proposed change here.")]


@command(app, "eval")
def evaluate(
    screen: Output,
    catalog: options.Catalog,
    cases: Cases,
    costs: Costs = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with plots.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the run as a baseline.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Compare with a run that --save wrote.")
    ] = None,
    tolerance: Annotated[
        float, Option(min=0, max=1, help="Let a metric be this much worse than the baseline.")
    ] = 0.005,
    require: Annotated[
        list[str] | None,
        Option(metavar="METRIC=VALUE", help="Fail if the metric is worse. You can repeat it."),
    ] = None,
    repeat: Annotated[
        int | None,
        Option(metavar="N", min=1, max=1000, help="Try each case N times, for pass_every_time."),
    ] = None,
) -> None:
    """Score the routing, the tool calls and the answers on labelled cases.

    No real side effect runs. With --baseline or --require, the exit status is 1 if a metric is
    worse than they allow, or if a case is skipped or has an unknown key.
    """
    from shunter.catalog.project import Project
    from shunter.contracts.codec import dumps
    from shunter.evaluation import case_files, comparison, html_report, scoring, terminal_report
    from shunter.evaluation.costs import read_costs

    _check_outputs([html, save], [catalog, cases, costs])
    bounds = comparison.read_bounds(require or [])
    saved = comparison.read_saved(baseline) if baseline else None
    with screen.reserved():
        project = Project.load(catalog)
        matrix = read_costs(costs, project.catalog) if costs else None
        file = case_files.read_cases(cases, project.catalog, project.code)
        trials = [t for _ in range(repeat or 1) for t in scoring.try_all(file.cases, project)]
    report = scoring.report(trials, file, project.catalog, matrix, repeat)
    if saved:
        report["baseline"] = comparison.compare(report, saved, tolerance)
        report["regressions"] = report["baseline"].pop("regressions")
    report["regressions"] += comparison.unmet(report, bounds)
    if saved or bounds:
        report["regressions"] += comparison.unscored(report)

    if html:
        plotted = scoring.one_for_each_case(trials, project.catalog, repeat)
        _write(html, html_report.page(f"{Path(catalog).name} on {cases.name}", report, plotted))
    # A run that regressed must not become the baseline that would let it pass the next time.
    if save and not (report["regressions"] and baseline and save.resolve() == baseline.resolve()):
        _write(save, dumps(report).decode() + "\n")
    _show(screen, report if screen.json else "\n".join(terminal_report.report_lines(report)))
    if report["regressions"]:
        raise ShunterError("\n".join(f"Regression: {line}" for line in report["regressions"]))


@command(app)
def tune(
    screen: Output,
    catalog: options.Catalog,
    cases: Annotated[
        Path | None, Argument(metavar="[CASES]", help="Name a JSON Lines, CSV or YAML file.")
    ] = None,
    traffic: Traffic = None,
    precision: Annotated[
        float | None,
        Option(min=0, max=1, help="Promise this precision. The default only aims for 0.95."),
    ] = None,
    certainty: Annotated[
        float | None,
        Option(min=0.5, max=0.999, help="Bound the precision this surely. The default is 0.9."),
    ] = None,
    high_risk_precision: Annotated[
        float | None,
        Option(
            min=0, max=1, help="Aim for this precision on high-risk intents. The default is 0.99."
        ),
    ] = None,
    costs: Annotated[
        Path | None, Option(metavar="FILE", help="Aim for the lowest cost under this cost matrix.")
    ] = None,
    out: Out = None,
) -> None:
    """Fit the router's confidence and thresholds to labelled cases, or to unlabelled traffic.

    The result is printed as a calibration that you can add to the catalog's policy.
    """
    from shunter.catalog.project import Project
    from shunter.evaluation import case_files, summary, tuning
    from shunter.evaluation.costs import read_costs
    from shunter.evaluation.terminal_report import aligned
    from shunter.evaluation.traffic import read_traffic
    from shunter.evaluation.traffic_tuning import tune_to_traffic

    aims = {"precision": precision, "high_risk_precision": high_risk_precision}
    given = {name: value for name, value in aims.items() if value is not None}
    if costs and given:
        raise ShunterError("Give a precision or --costs, not both.")
    if not (cases or traffic):
        raise ShunterError("Give CASES with labels, --traffic without them, or both.")
    if traffic and (costs or certainty or high_risk_precision is not None):
        raise ShunterError(
            "--costs, --certainty and --high-risk-precision need cases that are a random sample. "
            "Leave them out, or leave out --traffic."
        )
    _check_outputs([out], [catalog, cases, costs, traffic])
    with screen.reserved():
        found = Project.load(catalog).catalog
        labelled = case_files.read_cases(cases, found).cases if cases else []
        if traffic:
            tuned = tune_to_traffic(read_traffic(traffic, found), labelled, found, precision)
        else:
            target = tuning.Target(
                **given,
                costs=read_costs(costs, found) if costs else None,
                certainty=certainty or tuning.Target.certainty,
                is_promise=precision is not None,
            )
            tuned = tuning.tune(labelled, found, target)

    change = {"policy": {"calibration": tuned.calibration.model_dump(mode="json")}}
    figures = {"before": tuned.before, "after": tuned.after}
    remarks = [*tuned.notes, "To apply it, add `calibration` to the catalog's policy."]
    if tuned.before and tuned.after:
        table = summary.side_by_side({"before": tuned.before, "after": tuned.after}, times=False)
        heading = f"On {tuned.cases} cases, each scored by a fit that left it out:"
        remarks = [heading, *aligned(table), *remarks]
    data: dict[str, Any] = {"change": change, "cases": tuned.cases, **figures, "notes": tuned.notes}
    data |= {"precision_at_least": tuned.bound, "out_of_scope": tuned.out_of_scope}
    _propose(screen, data, remarks, out)


@command(app)
def learn(
    deployment: Deployment,
    screen: Output,
    catalog: options.Catalog,
    cases: Annotated[
        Path | None,
        Argument(metavar="[CASES]", help="Show the change's effect on these labelled cases."),
    ] = None,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Read events from JSON Lines, not from the topic.")
    ] = None,
    traffic: Traffic = None,
    generate: Annotated[
        int | None,
        Option(min=1, max=50, help="Have the judge write this many examples for each intent."),
    ] = None,
    tenant: options.OnlyTenant = None,
    least: Annotated[int, Option(min=1, help="Require this many requests for an example.")] = 1,
    most: Annotated[int, Option(min=1, help="Propose at most this many for each intent.")] = 10,
    costs: Costs = None,
    out: Out = None,
) -> None:
    """Propose new examples for the catalog, from past requests that were misrouted.

    These are the requests that a caller clarified, an agent rerouted, or a person corrected or
    marked. With --traffic, propose new intents instead, for the requests that no intent takes.
    With --generate, propose examples that the judge writes.
    """
    from shunter.catalog.project import Project
    from shunter.evaluation import case_files, example_proposals, terminal_report
    from shunter.evaluation.costs import read_costs
    from shunter.evaluation.misroutes import fetch_events, find_misroutes, other_marks, read_events
    from shunter.evaluation.proposal_reports import new_intents, written_examples

    if traffic or generate:
        if (traffic and generate) or cases or events or tenant or costs:
            raise ShunterError(
                "--traffic and --generate each work alone, with no CASES, --events, --tenant or "
                "--costs. To see a change's effect, apply it and run: shunter eval"
            )
        _check_outputs([out], [catalog, traffic])
        with screen.reserved():
            spec = Project.load(catalog).catalog
            proposed = (
                new_intents(spec, traffic, least, most)
                if traffic
                else written_examples(spec, generate or 0)
            )
        _propose(screen, *proposed, out)
        return

    _check_outputs([out], [catalog, cases, costs, events])
    with screen.reserved():
        project = Project.load(catalog)
        matrix = read_costs(costs, project.catalog) if costs else None
        file = case_files.read_cases(cases, project.catalog, project.code) if cases else None
        past = read_events(events) if events else deployment.with_client(fetch_events)
        past = [event for event in past if tenant in (None, event.tenant)]
        found, marked = find_misroutes(past), other_marks(past)
        groups, left_out = example_proposals.propose(found, project.catalog, least=least, most=most)
        effect = (
            example_proposals.effect(groups, project, file, matrix) if file and groups else None
        )

    intents: dict[str, Any] = {}
    for group in groups:
        intents.setdefault(group.intent, {"examples": []})["examples"].append(group.example)
    change = {"intents": intents} if intents else {}
    remarks = terminal_report.misroute_lines(len(found), groups, left_out, effect)
    remarks += [f"Requests marked for {about}: {count}" for about, count in marked.most_common()]
    if groups and project.catalog.policy.calibration:
        remarks.append("The calibration will no longer apply. Afterwards, run: shunter tune")
    data = {"change": change, "requests": len(found), "left_out": left_out, "effect": effect}
    data |= {"groups": [vars(group) for group in groups], "marked": marked}
    _propose(screen, data, remarks, out)


@command(app)
def label(
    screen: Output,
    catalog: options.Catalog,
    traffic: Annotated[
        Path, Argument(metavar="TRAFFIC", help="Name a file of callers' texts, with no labels.")
    ],
    cases: Annotated[
        Path, Argument(metavar="CASES", help="Add the labelled texts to this JSON Lines file.")
    ],
    count: Annotated[int, Option(min=1, max=1000, help="Ask about this many texts.")] = 50,
    out: Out = None,
) -> None:
    """Ask you for the intents of the few texts that would teach the classifier most.

    Each answer is saved at once, and a later run goes on with other texts. At the end, the examples
    that your answers suggest are printed.
    """
    from shunter.catalog.project import Project
    from shunter.cli.label_prompts import ask_for_labels
    from shunter.evaluation import labelling
    from shunter.evaluation.proposal_reports import READ_THEM
    from shunter.evaluation.traffic import read_traffic, survey

    if str(traffic) == "-":
        raise ShunterError("Your answers come from standard input, so TRAFFIC must be a file.")
    if cases.suffix.lower() != ".jsonl":
        raise ShunterError(f"Labels are saved as JSON Lines, so {cases} must end in .jsonl.")
    if out and out.resolve() == cases.resolve():
        raise ShunterError(f"{out} is one of the inputs. Name another file.")
    _check_outputs([cases, out], [catalog, traffic])
    with screen.reserved():
        found = Project.load(catalog).catalog
        done = read_traffic(cases, found) if cases.exists() and cases.stat().st_size else []
        seen = survey(read_traffic(traffic, found), found)
        labels = ask_for_labels(labelling.most_telling(seen, done, found, count), found, cases)
        change = labelling.change_from(labels, found)
    remarks = [f"Labels added to {cases}: {len(labels)}"]
    remarks.append(READ_THEM if change else "There is nothing to propose.")
    _propose(screen, {"change": change, "labelled": len(labels)}, remarks, out)


def _propose(screen: Output, data: dict[str, Any], remarks: list[str], out: Path | None) -> None:
    from shunter.evaluation.terminal_report import proposal

    shown = proposal(data["change"], remarks)
    if out:
        _write(out, shown)
    _show(screen, data if screen.json else shown)


def _show(screen: Output, content: dict[str, Any] | str) -> None:
    from shunter.cli.views import text

    if isinstance(content, dict):
        screen.data(content)
    else:
        print(text(content.rstrip("\n")).plain, flush=True)


def _check_outputs(outputs: list[Path | None], inputs: list[Path | str | None]) -> None:
    """Check the output paths before the work starts, because the work may take minutes."""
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
