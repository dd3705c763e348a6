"""This module writes the output of `shunter agent compare`."""

from collections.abc import Iterator

from shunter.evaluation.terminal_report import aligned
from shunter.operations.shadow_report import ShadowReport


def lines(report: ShadowReport) -> Iterator[str]:
    name, of, total = report.agent, " and ".join(report.of), report.same + report.different
    if total:
        yield f"{name} and {of} did the same in {report.same:,} of {total:,} runs."
    else:
        yield f"No run of {name} has been compared with one of {of}."
    yield from (f"  other {aspect}: {n:,}" for aspect, n in report.differences.items() if n)
    if report.stopped or report.skipped:
        yield f"Left out: {report.stopped:,} stopped, {report.skipped:,} skipped."
    if total:
        theirs = dict(report.shadow)
        rows = [[key, _figure(real), _figure(theirs[key])] for key, real in report.real]
        yield from ("", *aligned([["", of, name], *rows]))
    for example in report.examples:
        yield from ("", f"{example.request_id} ({example.outcome})")
        for label, run in ((of, example.real), (name, example.shadow)):
            words = " ".join(run.words.split())
            refusal = f" (refused: {run.refused})" if run.refused else ""
            yield f"  {label}: {run.action}{refusal}" + (f": {words}" if words else "")
            yield from (f"    effect: {effect}" for effect in run.effects)
    if report.more:
        yield "Older requests were not read. Raise --limit for more."


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.4f}".rstrip("0").rstrip(".")
