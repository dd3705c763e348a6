"""Fits the priors in shunter/classifier/confidence.py, on the validation splits only.

    python -m benchmarks.routing.prior DATA

Run it after any change to the scores. Every kind of catalog weighs the same, so that no one set
decides: narrow intents, broad ones, close ones, Chinese, very few, and strays close to the domain.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.routing.data import DEFAULT_ENCODER, by_domain, load, remembering, small_catalogs
from shunter.classifier.confidence import (
    PRIOR_STRAY_SHARE,
    Prior,
    crowding,
    fit_logistic,
    score_features,
)
from shunter.classifier.encoder import load_encoder
from shunter.classifier.model import Classifier

CATALOGS = 30


def kinds_of_catalog(data: Path):
    clinc = load(data / "clinc150", "val")
    banking, banking_cases = load(data / "banking77", "val")
    strays = [case for case in clinc[1] if case.label is None]
    yield small_catalogs(*clinc, CATALOGS)
    yield small_catalogs(*clinc, CATALOGS, near=True)
    yield small_catalogs(*clinc, CATALOGS, intents=(1, 3))
    yield small_catalogs(*by_domain(data / "clinc150", "val"), CATALOGS, intents=(2, 6))
    yield small_catalogs(banking, banking_cases + strays, CATALOGS, intents=(2, 8))
    yield small_catalogs(*load(data / "crosswoz", "val"), CATALOGS, intents=(2, 5))


def fit(data: Path, encoder) -> Prior:
    rows = []
    for kind in kinds_of_catalog(data):
        for examples, cases in kind:
            classifier = Classifier(examples, encoder)
            inside = sum(label is not None for _, label in cases)
            for text, label in cases:
                names, scores = zip(*classifier.classify(text).scores, strict=True)
                _, strength, lead = score_features(np.array([scores]))[0]
                if label is None:
                    weight = PRIOR_STRAY_SHARE / (len(cases) - inside)
                else:
                    weight = (1 - PRIOR_STRAY_SHARE) / inside
                facts = label is not None, names[0] == label
                rows.append((1, strength, crowding(len(examples)), lead, weight, *facts))
    table = np.array(rows)
    contested = table[(table[:, 5] > 0) & (table[:, 2] > 0)]
    flat = np.full(3, 1e3)
    in_scope = fit_logistic(table[:, :3], table[:, 5] > 0, table[:, 4], np.zeros(3), flat)
    right = fit_logistic(
        contested[:, 3:4], contested[:, 6] > 0, contested[:, 4], np.zeros(1), flat[:1]
    )
    return Prior(*(round(float(weight), 2) for weight in (*in_scope, *right)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    print("WITH_ENCODER =", fit(folder, remembering(load_encoder(DEFAULT_ENCODER))))
    print("NGRAMS_ALONE =", fit(folder, None))
