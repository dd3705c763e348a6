"""This module says what lies behind a rate that is out of its range, and which requests show it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shunter.gateway.console.formatting import amount
from shunter.ledger.index.writer import ALL

Counts = Mapping[str, float]

BY_AGENT = frozenset({"execution", "no_evidence", "first_hop", "reroutes", "cost"})
"""The rates whose causes are found in each agent's counts."""

_MOST = 3


class Cause(NamedTuple):
    words: str
    filters: dict[str, str]
    """The filters of the list of requests that find it."""


_FIXED = {
    "end_to_end": [
        Cause("Requests that failed", {"status": "failed"}),
        Cause("Requests that were rejected", {"status": "rejected"}),
    ],
    "loops": [
        Cause("Requests in a loop", {"reason": "loop"}),
        Cause("Requests with too many handoffs", {"reason": "max_handoffs"}),
    ],
    "questions": [Cause("Questions that are still open", {"status": "needs_input"})],
}


def causes_of(rate: str, by_agent: Mapping[str, Counts]) -> list[Cause]:
    """Return the causes of a rate, the greatest first."""
    if rate not in BY_AGENT:
        return _FIXED.get(rate, [])
    found = [
        (size, cause)
        for agent, counts in sorted(by_agent.items())
        for size, cause in _shares(rate, agent, counts)
        if size > 0 and agent != ALL
    ]
    return [cause for _, cause in sorted(found, key=lambda each: -each[0])[:_MOST]]


def failed_runs(counts: Counts) -> float:
    return counts.get("runs", 0) - counts.get("good_runs", 0)


def _shares(rate: str, agent: str, counts: Counts) -> Iterator[tuple[float, Cause]]:
    failed, runs = failed_runs(counts), amount(counts.get("runs", 0))
    where_it_ran, where_it_failed = {"agent": agent}, {"failed": agent}
    if rate == "cost":
        cost = counts.get("cost", 0)
        yield cost, Cause(f"{agent} spent {amount(cost, 'cost')}", where_it_ran)
    elif rate == "no_evidence":
        size = counts.get("unbacked_runs", 0)
        yield size, Cause(f"{agent} had none in {amount(size)} of {runs} runs", where_it_failed)
    elif failed:
        yield failed, Cause(f"{agent} failed in {amount(failed)} of {runs} runs", where_it_failed)
    if rate in ("first_hop", "reroutes"):
        size = _sent_on(counts, "handoff")
        yield size, Cause(f"{agent} handed off {_tasks(size)}", where_it_ran)
        size = 0 if failed else _sent_on(counts, "substitute")  # It declined them, or was away.
        yield size, Cause(f"{agent} was replaced in {_tasks(size)}", where_it_ran)


def _sent_on(counts: Counts, step: str) -> float:
    return sum(count for name, count in counts.items() if name.startswith(f"{step}:"))


def _tasks(count: float) -> str:
    return f"{amount(count)} task{'s' * (count != 1)}"
