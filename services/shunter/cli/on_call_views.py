"""The fleet, the doctor's findings and a replay, as people read them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from shunter.cli.views import Screen, text

if TYPE_CHECKING:
    from shunter.monitoring.doctor import Finding
    from shunter.monitoring.replay import Replay
    from shunter.monitoring.status import Status
    from shunter.monitoring.survey import AgentState
    from shunter.router.replaying import Way

_EXAMPLES = 3
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": "dim"}
_CONDITIONS = {"ok": "green", "full": "yellow", "draining": "yellow", "drained": "yellow"}


def status(screen: Screen, state: "Status", *, json: bool) -> None:
    ledger = state.ledger
    waited = round((state.at - (ledger.waiting_since or state.at)).total_seconds())
    if json:
        return screen.data(
            {
                "catalog": state.catalog.version,
                "processes": [
                    {"name": beat.process, "roles": beat.roles, "agents": list(beat.agents)}
                    for beat in state.processes
                ],
                "vacant_roles": state.vacant,
                "agents": [asdict(agent) for agent in state.agents],
                "lag": state.queues,
                "open": ledger.open,
                "waiting": ledger.waiting,
                "oldest_waiting_seconds": waited,
                "unknown_effects": ledger.unknown_effects,
                "in_doubt": [{"tenant": t, "request_id": r} for t, r in ledger.in_doubt],
            }
        )
    if state.processes:
        rows = ([beat.process, ", ".join(beat.roles)] for beat in state.processes)
        _table(screen, ["PROCESS", "ROLES"], rows)
    _table(
        screen,
        ["AGENT", "STATE", "WORKERS", "RUNNING", "LAG", "RUNS", "SUCCESS", "MEAN"],
        map(_agent, state.agents),
    )
    behind = ", ".join(f"{topic} {lag}" for topic, lag in state.queues.items() if lag)
    oldest = f", the oldest for {timedelta(seconds=waited)}" if ledger.waiting else ""
    screen.line("Catalog: ", state.catalog.version)
    screen.line("Lag:     ", behind or "none between the services")
    screen.line(
        "Requests:", f"{ledger.open} open; of those, {ledger.waiting} with a person{oldest}"
    )
    if ledger.unknown_effects:
        named = ", ".join(f"{request_id} ({tenant})" for tenant, request_id in ledger.in_doubt)
        screen.line(
            text(f"Effects of unknown outcome: {ledger.unknown_effects}, in {named}", "red")
        )
    if state.vacant or state.strangers:
        lacking = f"No process is {', '.join(state.vacant)}." if state.vacant else ""
        strangers = "Some processes have another ledger." if state.strangers else ""
        screen.line(text(lacking, "red"), text(strangers, "red"), "See: shunter doctor")
    return None


def _agent(agent: "AgentState") -> list[Text | str]:
    return [
        agent.name,
        text(agent.condition, _CONDITIONS.get(agent.condition, "red")),
        str(agent.workers),
        f"{agent.running}/{agent.capacity}",
        "-" if agent.lag is None else str(agent.lag),
        str(agent.runs),
        "-" if agent.success is None else f"{agent.success:.0%}",
        "-" if agent.seconds is None else f"{agent.seconds:.2f}s",
    ]


def finding(screen: Screen, found: "Finding", *, json: bool) -> None:
    if json:
        return screen.data(asdict(found))
    screen.line(text(f"{found.level:7}", _COLOURS[found.level]), f"{found.check:7}", found.detail)
    if found.fix:
        screen.line(" " * 15, text(found.fix, "bold"))
    return None


def replay(screen: Screen, found: "Replay", *, json: bool) -> None:
    changes = [(summary, change) for summary, changes in found.changed for change in changes]
    if json:
        return screen.data(
            {
                "replayed": found.replayed,
                "changed": len(found.changed),
                "skipped": dict(found.skipped),
                "more": found.more,
                "changes": [
                    {"tenant": s.tenant, "request_id": s.request_id, "text": s.text}
                    | asdict(change)
                    for s, change in changes
                ],
            }
        )
    alike = defaultdict(list)
    for summary, change in changes:
        alike[change.at, change.was, change.now].append((summary, change.why))
    for (at, was, now), cases in sorted(alike.items(), key=lambda item: -len(item[1])):
        where = "" if at == "first" else f"at a {at}:"
        screen.line(f"{len(cases):5}", where, _way(was), "becomes", text(_way(now), "bold"))
        for summary, why in cases[:_EXAMPLES]:
            screen.line(" " * 5, text(summary.request_id, "cyan"), " ".join(summary.text.split()))
            screen.line(" " * 7, text(why, "dim"))
    screen.line(f"{len(found.changed)} of {found.replayed} requests would be routed otherwise.")
    for why, count in found.skipped.items():
        screen.line(text(f"{count} not replayed: {why}.", "dim"))
    if found.more:
        screen.line(text("There are older requests. To replay more, raise --limit.", "dim"))
    return None


def _way(way: "Way") -> str:
    return f"{way.intent or 'unsure'} → {way.outcome}" + (f" ({way.reason})" if way.reason else "")


def _table(screen: Screen, heads: Sequence[str], rows: Iterable[Sequence[Text | str]]) -> None:
    table = Table(*heads, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    screen.console.print(table)
    screen.console.print()
