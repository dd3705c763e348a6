"""From lessons to new examples, and what those would do to the score."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shunter.catalog.project import Project
from shunter.classifier.text import normalise
from shunter.contracts.catalog import Catalog
from shunter.contracts.request import Request
from shunter.evaluation.comparing import compare
from shunter.evaluation.costs import METRICS, Costs
from shunter.evaluation.files import CaseFile
from shunter.evaluation.lessons import Lesson
from shunter.evaluation.scoring import reader_for, report, try_all
from shunter.policy import patterns

_LONGEST = 300
_ALIKE = 0.6
"""The share of their character trigrams that two texts of one group have in common."""


@dataclass
class Group:
    """Requests that say nearly the same. The commonest is proposed as an example."""

    intent: str
    example: str
    how: Counter[str]

    @property
    def requests(self) -> int:
        return self.how.total()


def propose(
    lessons: Sequence[Lesson], catalog: Catalog, *, least: int = 1, most: int = 10
) -> tuple[list[Group], Counter[str]]:
    """The `most` largest groups of each intent, and how many lessons were left out, by cause."""
    left_out = Counter[str]()
    known = {
        _bare(text, catalog) for intent in catalog.intents.values() for text in intent.examples
    }
    alike: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        if "*" in lesson.text:
            left_out["has masked parts"] += 1
        elif lesson.intent not in catalog.intents:
            left_out["its intent is gone"] += 1
        elif len(lesson.text) > _LONGEST or not (bare := _bare(lesson.text, catalog)):
            left_out["too long, or has no words"] += 1
        elif bare in known:
            left_out["already an example"] += 1
        else:
            alike.setdefault(bare, []).append(lesson)

    reader = reader_for(catalog)[0] if alike else None
    groups: dict[str, list[tuple[set[str], Group]]] = {}
    for bare, same in sorted(alike.items(), key=lambda item: (-len(item[1]), item[0])):
        text, intent = same[0].text, same[0].intent
        if any(lesson.intent != intent for lesson in same):
            left_out["meant different things"] += len(same)
        elif reader and reader.read(Request(text=text)).intent == intent:
            left_out["routed rightly by now"] += len(same)
        else:
            own, grams = groups.setdefault(intent, []), _trigrams(bare)
            group = next((g for o, g in own if len(o & grams) >= _ALIKE * len(o | grams)), None)
            if group is None:
                own.append(
                    (grams, group := Group(intent, _without_values(text, catalog), Counter()))
                )
            group.how.update(lesson.how for lesson in same)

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
    """The eval with the new examples, beside the eval without."""
    catalog = project.catalog
    data = catalog.model_dump(exclude_unset=True)
    for group in groups:
        intent = data["intents"][group.intent]
        intent["examples"] = [*intent.get("examples", ()), group.example]
    data.get("policy", {}).pop("calibration", None)  # new examples make it stale
    changed = replace(project, catalog=Catalog.model_validate(data))

    # A case that has become an example would pass by heart, and flatter the change.
    taught = {_bare(group.example, catalog) for group in groups}
    cases = [case for case in file.cases if _bare(case.text, catalog) not in taught]
    before, after = (report(try_all(cases, p), file, p.catalog, costs) for p in (project, changed))
    compared = compare(after, before)
    return {
        "cases": len(cases),
        "cases_left_out": len(file.cases) - len(cases),
        "before": compared["metrics"],
        "after": {name: after[name] for name in METRICS},
        **{key: compared[key] for key in ("newly_missed", "no_longer_missed", "regressions")},
    }


def _without_values(text: str, catalog: Catalog) -> str:
    """One customer's order number teaches nothing, and does not belong in a catalog."""
    for field in catalog.fields.values():
        for start, end in reversed(patterns.tokens(field.pattern, text) if field.pattern else []):
            text = f"{text[:start]} {text[end:]}"
    return " ".join(text.split())


def _bare(text: str, catalog: Catalog) -> str:
    plain = normalise(_without_values(text, catalog))
    return " ".join("".join(c if c.isalnum() else " " for c in plain).split())


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(max(len(text) - 2, 1))}
