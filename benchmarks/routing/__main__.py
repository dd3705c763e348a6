"""Measures the classifier on public intent sets, beside semantic-router.

    OMP_NUM_THREADS=1 python -m benchmarks.routing DATA

DATA has a folder for each set, with train*.jsonl, val.jsonl and test.jsonl. A row is
{"text", "label"}, and a null label is out of scope; NLU++ has a list of "labels" instead.
The output is Markdown.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.routing.data import (
    DEFAULT_ENCODER,
    by_domain,
    load,
    mistyped,
    remembering,
    small_catalogs,
)
from benchmarks.routing.methods import Method, peers, shunter
from benchmarks.routing.several import print_several
from benchmarks.routing.speed import rates
from shunter.classifier.encoder import Encoder, load_encoder

THRESHOLD = 0.75
SETS = ("clinc150", "banking77", "crosswoz", "hint3_sofmattress")


class Verdicts:
    """One method's answers, pooled over catalogs."""

    def __init__(self, method: Method, encoder: Encoder, catalogs) -> None:
        rows = []
        for examples, cases in catalogs:
            route = method(examples, encoder)
            for text, label in cases:
                intent, confidence = route(text)
                rows.append((label is not None, label is not None and intent == label, confidence))
        self.inside, self.right, self.confidence = map(np.array, zip(*rows, strict=True))

    def ranking(self) -> list[float]:
        """Accuracy in scope, and the most of it that any threshold routes at 95% precision."""
        order = np.argsort(-self.confidence, kind="stable")
        hits = np.cumsum(self.right[order])
        can_cut = np.diff(self.confidence[order], append=-np.inf) < 0  # never within a tie
        precise = can_cut & (hits >= 0.95 * np.arange(1, len(hits) + 1))
        return [self.right[self.inside].mean(), hits[precise].max(initial=0) / self.inside.sum()]

    def at_threshold(self) -> list[float | None]:
        """Precision, routed rightly, strays caught, and calibration error over ten bins."""
        routed = self.confidence >= THRESHOLD
        bins = np.minimum(self.confidence * 10, 9).astype(int)
        return [
            self.right[routed].mean(),
            (routed & self.right)[self.inside].mean(),
            None if self.inside.all() else 1 - routed[~self.inside].mean(),
            np.abs(np.bincount(bins, self.confidence - self.right)).sum() / len(bins),
        ]


def trials(data: Path, split: str):
    for name in SETS:
        if (data / name / f"{split}.jsonl").exists():
            yield name, [load(data / name, split)]
    clinc = load(data / "clinc150", split)
    yield "small catalogs", list(small_catalogs(*clinc, 100))
    yield "small, near strays", list(small_catalogs(*clinc, 100, near=True))
    domains = by_domain(data / "clinc150", split)
    yield "small, broad intents", list(small_catalogs(*domains, 100))
    yield "small, broad, ten examples", list(small_catalogs(*domains, 100, shots=(10, 10)))
    yield "small, mistyped", list(small_catalogs(clinc[0], mistyped(clinc[1]), 100))


def print_quality(data: Path, split: str, encoder: Encoder, later: list[Encoder]) -> None:
    ours = {"Shunter": shunter, "Shunter, n-grams": lambda examples, _: shunter(examples, None)}
    if later:
        ours = {"Shunter, cascade": partial(shunter, later=later)}
    print("| Set | Method | Accuracy | At 95% | Precision | Routed rightly | Caught | ECE |")
    print("| --- " * 8 + "|")
    for trial, catalogs in trials(data, split):
        # The last trials only show our own weak spots, and a peer takes minutes on each.
        alone = later or trial.startswith("small,")
        for name, method in (ours if alone else ours | peers()).items():
            verdicts = Verdicts(method, encoder, catalogs)
            # A peer's score is no probability, so our threshold says nothing about it.
            figures = verdicts.ranking() + (verdicts.at_threshold() if name in ours else [None] * 4)
            cells = ["-" if figure is None else f"{100 * figure:.1f}" for figure in figures]
            print("|", " | ".join([trial, name, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--then", action="append", default=[], help="a cascade's next encoder")
    parser.add_argument("--only", choices=("quality", "several", "speed"))
    arguments = parser.parse_args()
    if arguments.only == "speed":
        examples, cases = load(arguments.data / "clinc150", arguments.split)
        texts = list(dict.fromkeys(text for text, _ in cases))
        for name, rate in rates(examples, texts, load_encoder(arguments.encoder)).items():
            print(f"- {name}: {rate:.0f} texts a second")
        return
    encoder = remembering(load_encoder(arguments.encoder))
    later = [remembering(load_encoder(name)) for name in arguments.then]
    if arguments.only in (None, "quality"):
        print_quality(arguments.data, arguments.split, encoder, later)
    if arguments.only in (None, "several"):
        print_several(arguments.data, arguments.split, encoder, later, THRESHOLD)


if __name__ == "__main__":
    main()
