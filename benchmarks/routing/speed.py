"""How many texts each method routes in a second of processor time, on one thread."""

import statistics
import time

from benchmarks.routing.data import Examples
from benchmarks.routing.methods import peers, shunter
from shunter.classifier.encoder import Encoder


def rates(examples: Examples, texts: list[str], encoder: Encoder) -> dict[str, float]:
    """Of Shunter, semantic-router and the encoder alone. No method sees a text twice."""
    methods = {"Shunter": shunter} | dict(list(peers().items())[:1])
    routes = {name: method(examples, encoder) for name, method in methods.items()}
    routes["The encoder alone"] = encoder.encode
    measured = {name: [] for name in routes}
    for turn in range(10):  # in turns, so that a busy moment does not fall on one method
        batch = texts[turn::30]
        for name, route in routes.items():
            start = time.process_time()
            for text in batch:
                route(text)
            measured[name].append(len(batch) / (time.process_time() - start))
    return {name: statistics.median(each) for name, each in measured.items()}
