"""This module proposes new examples from misrouted requests, and measures their effect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shunter.catalog.project import Project
from shunter.contracts.catalog import Catalog
from shunter.contracts.request import Request
from shunter.core.language.text import normalise
from shunter.core.rules import patterns
from shunter.evaluation.case_files import CaseFile
from shunter.evaluation.comparison import compare
from shunter.evaluation.costs import METRICS, Costs
from shunter.evaluation.misroutes import Misroute
from shunter.evaluation.scoring import detector_for, report, try_all

MAX_LENGTH = 300
_ALIKE = 0.6
"""Two texts are in one group if they have this share of their character trigrams in common."""


@dataclass
class Group:
    """This is a set of requests that say nearly the same. The commonest becomes an example."""

    intent: str
    example: str
    how: Counter[str]

    @property
    def requests(self) -> int:
        return self.how.total()


def propose(
    misroutes: Sequence[Misroute], catalog: Catalog, *, least: int = 1, most: int = 10
) -> tuple[list[Group], Counter[str]]:
    """Return the `most` largest groups of each intent, and count what was left out by its cause."""
    left_out = Counter[str]()
    examples = (text for intent in catalog.intents.values() for text in intent.examples)
    known = {_folded(text, catalog) for text in examples}
    alike: dict[str, list[Misroute]] = {}
    for item in misroutes:
        if "*" in item.text:
            left_out["has masked parts"] += 1
        elif item.intent not in catalog.intents:
            left_out["its intent is gone"] += 1
        elif len(item.text) > MAX_LENGTH or not (folded := _folded(item.text, catalog)):
            left_out["too long, or has no words"] += 1
        elif folded in known:
            left_out["already an example"] += 1
        else:
            alike.setdefault(folded, []).append(item)

    detector = detector_for(catalog)[0] if alike else None
    groups: dict[str, list[tuple[set[str], Group]]] = {}
    for folded, same in sorted(alike.items(), key=lambda item: (-len(item[1]), item[0])):
        text, intent = same[0].text, same[0].intent
        if any(item.intent != intent for item in same):
            left_out["meant different things"] += len(same)
        elif detector and detector.read(Request(text=text)).intent == intent:
            left_out["routed rightly by now"] += len(same)
        else:
            own, grams = groups.setdefault(intent, []), _trigrams(folded)
            group = next((g for o, g in own if len(o & grams) >= _ALIKE * len(o | grams)), None)
            if group is None:
                group = Group(intent, without_values(text, catalog), Counter())
                own.append((grams, group))
            group.how.update(item.how for item in same)

    proposed = []
    for intent in sorted(groups):
        ranked = sorted((group for _, group in groups[intent]), key=lambda g: -g.requests)
        kept = [group for group in ranked if group.requests >= least][:most]
        proposed += kept
        left_out["too rare"] += sum(group.requests for group in ranked[len(kept) :])
    return proposed, +left_out


def effect(
    groups: Sequence[Group], project: Project, file: CaseFile, costs: Costs | None
) -> dict[str, Any]:
    """Evaluate the cases with and without the new examples, and compare the two."""
    catalog = project.catalog
    data = catalog.model_dump(exclude_unset=True)
    for group in groups:
        intent = data["intents"][group.intent]
        intent["examples"] = [*intent.get("examples", ()), group.example]
    data.get("policy", {}).pop("calibration", None)  # new examples make it stale
    changed = replace(project, catalog=Catalog.model_validate(data))

    # A case that has become an example would be sure to pass, and overstate the gain.
    taught = {_folded(group.example, catalog) for group in groups}
    cases = [case for case in file.cases if _folded(case.text, catalog) not in taught]
    before, after = (report(try_all(cases, p), file, p.catalog, costs) for p in (project, changed))
    compared = compare(after, before)
    return {
        "cases": len(cases),
        "cases_left_out": len(file.cases) - len(cases),
        "before": compared["metrics"],
        "after": {name: after[name] for name in METRICS},
        **{key: compared[key] for key in ("newly_missed", "no_longer_missed", "regressions")},
    }


def without_values(text: str, catalog: Catalog) -> str:
    """Remove field values, such as an order number, which teach nothing and are private."""
    for field in catalog.fields.values():
        for start, end in reversed(patterns.tokens(field.finder, text) if field.finder else []):
            text = f"{text[:start]} {text[end:]}"
    return " ".join(text.split())


def _folded(text: str, catalog: Catalog) -> str:
    plain = normalise(without_values(text, catalog))
    return " ".join("".join(c if c.isalnum() else " " for c in plain).split())


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(max(len(text) - 2, 1))}
