"""Measures how well the classifier finds several intents in one request."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.routing.data import Case, Examples, load, small_catalogs
from shunter.classifier.encoder import Encoder
from shunter.classifier.model import Classifier, Guess

EXAMPLES = 10
JOINTS = (" and ", ", ", ". ", ". Also, ")

Labelled = list[tuple[str, set[str]]]


def read(path: Path) -> Labelled:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [(row["text"], set(row["labels"])) for row in rows]


def nlupp(folder: Path, split: str) -> tuple[Examples, Labelled]:
    """Each label is an intent, and its examples are the rows with the fewest other labels."""
    examples: Examples = {}
    for text, labels in sorted(read(folder / "train.jsonl"), key=lambda row: len(row[1])):
        for label in labels:
            examples.setdefault(label, []).append(text)
    catalog = {label: texts[:EXAMPLES] for label, texts in examples.items()}
    return catalog, read(folder / f"{split}.jsonl")


def joined(cases: list[Case], draw: random.Random, count: int) -> Labelled:
    """Requests for two different intents, made by joining two cases."""
    inside = [case for case in cases if case.label]
    pairs: Labelled = []
    while len(pairs) < count:
        first, second = draw.sample(inside, 2)
        if first.label != second.label:
            text = first.text.rstrip(".") + draw.choice(JOINTS) + second.text
            pairs.append((text, {first.label, second.label}))
    return pairs


def trials(data: Path, split: str) -> Iterator[tuple[str, list[tuple[Examples, Labelled]]]]:
    if (data / "nlupp_banking").exists():
        yield "NLU++ banking", [nlupp(data / "nlupp_banking", split)]
    draw = random.Random(0)
    catalogs = list(small_catalogs(*load(data / "clinc150", split), 30))
    yield "small, two joined", [(examples, joined(cases, draw, 10)) for examples, cases in catalogs]
    singles = [(e, [(text, {label}) for text, label in cases if label]) for e, cases in catalogs]
    yield "small, one request", singles


def found(guess: Guess, threshold: float) -> set[str]:
    named = guess.mentions or [(guess.scores[0][0], guess.confidence)]
    return {intent for intent, confidence in named if confidence >= threshold}


def is_silent(guess: Guess, labels: set[str], threshold: float) -> bool:
    """Whether a part of the text is served, and the caller hears nothing of the rest."""
    served = found(guess, threshold)
    return bool(served) and served < labels and not is_noticed(guess, threshold)


def is_noticed(guess: Guess, threshold: float) -> bool:
    """Whether a part of the text is served, and the caller is asked or told about another."""
    served = found(guess, threshold)
    return bool(served) and bool(guess.unclear or len(guess.mentions) > len(served))


def print_several(
    data: Path, split: str, encoder: Encoder, later: list[Encoder], threshold: float
) -> None:
    print("\n| Set | Threshold | Precision | Recall | F1 | Exact | Two or more | Told | Silent |")
    print("| --- " * 9 + "|")
    for trial, catalogs in trials(data, split):
        guesses = []
        for examples, cases in catalogs:
            classifier = Classifier(examples, encoder, later=later)
            guesses += [(classifier.classify(text), labels) for text, labels in cases]
        for bar in (threshold, 0):
            rows = [(found(guess, bar), labels) for guess, labels in guesses]
            hits = sum(len(got & labels) for got, labels in rows)
            given, wanted = (sum(map(len, column)) for column in zip(*rows, strict=True))
            figures = [
                hits / max(given, 1),
                hits / wanted,
                2 * hits / (given + wanted),
                sum(got == labels for got, labels in rows) / len(rows),
                sum(len(got) > 1 for got, _ in rows) / len(rows),
                sum(is_noticed(guess, bar) for guess, _ in guesses) / len(rows),
                sum(is_silent(guess, labels, bar) for guess, labels in guesses) / len(rows),
            ]
            cells = [f"{100 * figure:.1f}" for figure in figures]
            print("|", " | ".join([trial, str(bar), *cells]), "|", flush=True)
