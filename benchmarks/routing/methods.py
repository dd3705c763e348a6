"""The ways of routing that are compared, each given the same examples and encoder."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial

from benchmarks.peers import SEMANTIC_ROUTER, packages
from benchmarks.routing.data import Examples
from shunter.classifier.encoder import Encoder
from shunter.classifier.model import Classifier

Route = Callable[[str], tuple[str | None, float]]
Method = Callable[[Examples, Encoder], Route]


def shunter(examples: Examples, encoder: Encoder | None, later: Sequence[Encoder] = ()) -> Route:
    classifier = Classifier(examples, encoder, later=later)

    def route(text: str) -> tuple[str, float]:
        guess = classifier.classify(text)
        return guess.scores[0][0], guess.confidence

    return route


@cache
def peers() -> dict[str, Method]:
    sys.path.append(str(packages(SEMANTIC_ROUTER)))  # last, so that shared packages stay ours
    from benchmarks.routing.peer import semantic_router

    return {
        f"semantic-router, {how}": partial(semantic_router, aggregation=how)
        for how in ("mean", "sum")
    }
