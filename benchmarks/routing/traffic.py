"""Measures what unlabelled traffic, and a few labels, buy.

    OMP_NUM_THREADS=1 python -m benchmarks.routing.traffic DATA

Each set's requests are split in two. The commands see one half, and the other half is scored. The
set's own labels stand in for the person who answers `shunter label`.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

from benchmarks.routing.data import Case, Examples, load
from shunter.contracts.catalog import Catalog
from shunter.evaluation import cases as evaluation
from shunter.evaluation.intent_proposals import propose_intents
from shunter.evaluation.labelling import change_from, most_telling
from shunter.evaluation.metrics import measure
from shunter.evaluation.routing_trials import detect_all
from shunter.evaluation.scoring import detector_for
from shunter.evaluation.traffic import survey
from shunter.evaluation.traffic_tuning import tune_to_traffic

SHOWN = ("accuracy", "precision", "coverage", "ece")
INTENTS, MISSING, EXAMPLES = 25, 12, 5


def part_of(folder: Path, split: str) -> tuple[Examples, list[Case]]:
    """A catalog of 25 intents with five examples each, whose traffic has 12 further intents."""
    examples, cases = load(folder, split)
    drawn = random.Random(0).sample(sorted(examples), INTENTS + MISSING)
    catalog = {name: examples[name][:EXAMPLES] for name in drawn[:INTENTS]}
    return catalog, [case for case in cases if case.label in drawn]


def sets(data: Path, split: str):
    yield "BANKING77, part", *part_of(data / "banking77", split)
    yield "CLINC150, part", *part_of(data / "clinc150", split)
    if split == "test":
        yield "HINT3 SOFMattress", *load(data / "hint3_sofmattress", split)


def catalog_of(examples: Examples, change: dict) -> Catalog:
    added = change.get("intents", {})
    intents = {
        name: added.get(name, {}) | {"examples": texts + added.get(name, {}).get("examples", [])}
        for name, texts in examples.items()
    }
    return Catalog.model_validate({"intents": intents})


def figures(catalog: Catalog, cases: list[Case]) -> str:
    labelled = [
        evaluation.Case(text=text, labels=[label] if label in catalog.intents else [])
        for text, label in cases
    ]
    measured = measure(detect_all(labelled, detector_for(catalog)[0]), catalog)
    return " | ".join(f"{100 * measured[name]:.1f}" for name in SHOWN)


def report(name: str, examples: Examples, cases: list[Case]) -> None:
    cases = random.Random(0).sample(cases, len(cases))
    pool, scored = cases[::2], cases[1::2]
    texts, truth = [case.text for case in pool], dict(pool)
    catalog = catalog_of(examples, {})
    seen = survey(texts, catalog)
    print(f"| {name} | nothing | {figures(catalog, scored)} |", flush=True)

    tuned = tune_to_traffic(texts, [], catalog, None)
    calibrated = catalog.but(policy=catalog.policy.but(calibration=tuned.calibration))
    strays = sum(label not in examples for _, label in pool) / len(pool)
    how = f"tune --traffic: {tuned.out_of_scope:.0%} out of scope, truly {strays:.0%}"
    print(f"| {name} | {how} | {figures(calibrated, scored)} |", flush=True)

    for count in (50, 200):
        drawn = random.Random(0).sample(seen, min(count, len(seen)))
        for how, asked in (("label", most_telling(seen, [], catalog, count)), ("random", drawn)):
            labels = [(s, truth[s.text] if truth[s.text] in examples else None) for s in asked]
            taught = catalog_of(examples, change_from(labels, catalog))
            print(f"| {name} | {len(asked)}, {how} | {figures(taught, scored)} |", flush=True)

    groups = propose_intents(seen, catalog, most=len(seen))
    tops = [Counter(truth.get(text) for text in g.examples).most_common(1)[0] for g in groups]
    purity = sum(count for _, count in tops) / max(sum(len(g.examples) for g in groups), 1)
    found = {label for label, _ in tops if label and label not in examples}
    print(f"| {name} | {len(groups)} groups, {purity:.0%} pure, {len(found)} missing intents |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    arguments = parser.parse_args()
    print("| Set | With | Accuracy | Precision | Routed rightly | ECE |")
    print("| --- " * 6 + "|")
    for name, examples, cases in sets(arguments.data, arguments.split):
        report(name, examples, cases)


if __name__ == "__main__":
    main()
