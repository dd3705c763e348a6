"""Reads the public intent sets, and draws small catalogs from them."""

import json
import random
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from shunter.classifier.encoder import Encoder

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Examples = dict[str, list[str]]


class Case(NamedTuple):
    text: str
    label: str | None  # None is out of scope


def read(path: Path) -> list[Case]:
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [Case(row["text"], row["label"]) for row in rows]


def load(folder: Path, split: str) -> tuple[Examples, list[Case]]:
    examples: Examples = {}
    for text, label in read(min(folder.glob("train*.jsonl"))):
        if label is not None:
            examples.setdefault(label, []).append(text)
    return examples, read(folder / f"{split}.jsonl")


def by_domain(folder: Path, split: str) -> tuple[Examples, list[Case]]:
    """CLINC150 with its ten domains as the intents, which makes them broad."""
    domains = json.loads((folder / "domains.json").read_text(encoding="utf-8"))
    domain_of = {intent: domain for domain, intents in domains.items() for intent in intents}
    examples, cases = load(folder, split)
    merged = {
        d: [t for intent in intents for t in examples[intent]] for d, intents in domains.items()
    }
    return merged, [Case(text, domain_of.get(label)) for text, label in cases]


def small_catalogs(
    examples: Examples,
    cases: list[Case],
    count: int,
    *,
    intents: tuple[int, int] = (4, 8),
    shots: tuple[int, int] = (3, 5),
    near: bool = False,
) -> Iterator[tuple[Examples, list[Case]]]:
    """Catalogs of a few examples an intent, each with cases of which a quarter are out of scope.

    Those are the set's own out-of-scope cases or, with `near`, cases of the intents not drawn.
    """
    draw = random.Random(0)
    for _ in range(count):
        names = draw.sample(sorted(examples), min(draw.randint(*intents), len(examples)))
        catalog = {name: draw.sample(examples[name], draw.randint(*shots)) for name in names}
        inside = []
        for name in names:
            own = [case for case in cases if case.label == name]
            inside += draw.sample(own, min(len(own), 30))
        outside = [
            Case(text, None)
            for text, label in cases
            if label not in catalog and (label is not None) == near
        ]
        yield catalog, inside + draw.sample(outside, min(len(inside) // 3, len(outside)))


def mistyped(cases: list[Case]) -> list[Case]:
    """The cases, each with one slip in a word of five or more letters, if it has such a word."""
    draw = random.Random(0)

    def slip(text: str) -> str:
        if not (words := list(re.finditer("[A-Za-z]{5,}", text))):
            return text
        word = draw.choice(words)
        at, letter = draw.randrange(word.start(), word.end() - 1), draw.choice(ascii_lowercase)
        first, second = text[at : at + 2]
        typed = draw.choice([second, second + first, letter + second, letter + first + second])
        return text[:at] + typed + text[at + 2 :]

    return [Case(slip(text), label) for text, label in cases]


def remembering(encoder: Encoder) -> Encoder:
    """Make the encoder keep its vectors, since the catalogs share texts. Not for timing."""
    encoder.layers = cache(encoder.layers)
    return encoder
