"""semantic-router 1.1, given Shunter's encoder, so that only the methods differ."""

from typing import Any

from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

from benchmarks.routing.data import Examples
from shunter.classifier.encoder import Encoder


class SameEncoder(DenseEncoder):
    inner: Any

    def __call__(self, docs: list[str]) -> list[list[float]]:
        return [self.inner.encode(text).tolist() for text in docs]


def semantic_router(examples: Examples, encoder: Encoder, aggregation: str):
    """A function from a text to the best route and its score. No threshold is applied."""
    router = IndexedRouter(
        encoder=SameEncoder(name="shunter", inner=encoder),
        routes=[Route(name=name, utterances=texts) for name, texts in examples.items()],
        aggregation=aggregation,
    )

    def route(text: str) -> tuple[str | None, float]:
        choice = router(text)
        return choice.name, float(choice.confidence or 0)

    return route
