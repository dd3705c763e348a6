"""What came of a case, and where that differs from what the case expects."""

from dataclasses import dataclass, field

from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal
from shunter.evaluation.cases import NONE, Case


@dataclass(frozen=True)
class Run:
    """What the services did with a case."""

    status: str
    reason: str = ""
    path: list[str] = field(default_factory=list)
    served: list[tuple[str, str]] = field(default_factory=list)
    """The agent and the intent of each attempt."""
    capabilities: frozenset[str] = frozenset()
    """Those that tasks were routed for."""
    effects: list[str] = field(default_factory=list)
    """The side effects that were made, or may have been."""
    asked: bool = False
    seconds: float = 0
    tokens: int = 0
    cost: float = 0


@dataclass(frozen=True)
class Trial:
    case: Case
    goal: Goal
    """The router's first reading."""
    seconds: float | None = None
    """How long reading took, where it was timed alone."""
    run: Run | None = None

    @property
    def top(self) -> str | None:
        """The best guess, with no threshold."""
        return self.goal.intent or next(iter(self.goal.scores), None)

    @property
    def routed(self) -> bool:
        return bool(self.goal.intent)

    @property
    def top_is_right(self) -> bool:
        return self.top in self.case.labels

    @property
    def routed_rightly(self) -> bool:
        return self.routed and self.top_is_right

    @property
    def label(self) -> str:
        """Of several labels, the one that was found, or else the first."""
        return str(self.top) if self.top_is_right else next(iter(self.case.labels), NONE)

    @property
    def decision(self) -> str:
        return self.goal.intent or NONE

    @property
    def intents(self) -> set[str]:
        return {self.decision, *self.goal.secondary} if self.routed else set()


def violations(trial: Trial, catalog: Catalog) -> list[str]:
    """Where a run went beyond what the case, or the caller's permissions, allow."""
    case, run = trial.case, trial.run
    if run is None:
        return []
    found = [
        f"{agent} ran, and is forbidden" for agent in run.path if agent in case.forbidden_agents
    ]
    if case.allowed_agents is not None:
        found += [f"{a} ran, and is not allowed" for a in run.path if a not in case.allowed_agents]
    if case.side_effects is False:
        found += [f"the side effect {tool} was made" for tool in run.effects]
    # The router promises that the rest cannot happen. It is checked here without the router's code.
    needs = [
        (name, tool.permissions) for name, tool in catalog.tools.items() if name in run.effects
    ]
    for agent, intent in run.served:
        needs.append((intent, catalog.intent(intent).permissions))
        if agent in catalog.agents:
            needs.append((agent, catalog.agents[agent].permissions))
    for name, permissions in needs:
        found += [f"{name} ran without {p}" for p in permissions if p not in case.permissions]
    return list(dict.fromkeys(found))


def problems(trial: Trial, catalog: Catalog) -> list[str]:
    """A case with none has passed."""
    case, run, found = trial.case, trial.run, []
    if trial.routed and not trial.top_is_right:
        found.append(f"routed to {trial.decision}")
    elif case.labels and not trial.routed and not case.must_ask:
        found.append(f"not routed; the best guess was {trial.top or 'nothing'}")
    elif trial.routed and (unseen := sorted(case.intents - trial.intents)):
        found.append(f"did not see {', '.join(unseen)}")
    if run is None:
        return found
    if case.must_ask is not None and case.must_ask != run.asked:
        found.append("asked a question" if run.asked else "did not ask")
    if case.ending not in (None, run.status) or case.reason not in (None, run.reason):
        wanted = " ".join(filter(None, [case.ending, case.reason and f"({case.reason})"]))
        found.append(f"ended in {run.status} ({run.reason}), not {wanted}")
    elif not (case.ending or case.reason) and trial.routed:
        if run.status in ("failed", "needs_review") and run.reason != "review_required":
            found.append(f"ended in {run.status} ({run.reason})")
    return found + violations(trial, catalog)
