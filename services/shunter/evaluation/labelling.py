"""This module picks the texts whose labels would teach most, and turns labels into a change."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shunter.contracts.catalog import Catalog
from shunter.core.language.text import normalise
from shunter.evaluation.example_proposals import MAX_LENGTH, propose, without_values
from shunter.evaluation.misroutes import Misroute
from shunter.evaluation.traffic import Seen, commonest, likeness

# A text that is out of scope becomes a counter-example of an intent that was this sure of it.
_TEMPTED = 0.5


def most_telling(
    seen: Sequence[Seen], labelled: Sequence[str], catalog: Catalog, count: int
) -> list[Seen]:
    """Return up to `count` texts that are not `labelled` yet, the most telling first.

    A label helps with the texts that are like its own. So each turn takes the text that is nearest
    to the most doubt that no earlier label is near.
    """
    done = set(map(normalise, labelled))
    pool = commonest([each for each in seen if not each.is_chat])
    is_open = np.array([normalise(each.text) not in done for each in pool], bool)
    if not is_open.any():
        return []
    alike = np.maximum(likeness([each.text for each in pool], catalog), 0).astype(np.float32)
    doubt = np.array([_doubt(each) for each in pool], np.float32)
    covered = alike[~is_open].max(axis=0, initial=0)
    chosen = []
    for _ in range(min(count, int(is_open.sum()))):
        gains = np.maximum(alike - covered, 0) @ doubt
        best = int(np.where(is_open, gains, -1).argmax())
        is_open[best], covered = False, np.maximum(covered, alike[best])
        chosen.append(pool[best])
    return chosen


def _doubt(seen: Seen) -> float:
    """Return what a text's label is worth. One that is surely out of scope teaches little."""
    return float(seen.count * (1 - seen.guess.confidence) * seen.guess.in_scope**0.5)


def change_from(labels: Sequence[tuple[Seen, str | None]], catalog: Catalog) -> dict[str, Any]:
    """Return the examples and counter-examples that the labels suggest, as part of a catalog."""
    meant = [Misroute(seen.text, label, "marked") for seen, label in labels if label]
    intents: dict[str, dict[str, list[str]]] = {}
    for group in propose(meant, catalog, most=len(meant))[0]:
        intents.setdefault(group.intent, {}).setdefault("examples", []).append(group.example)
    for seen, label in labels:
        text = without_values(seen.text, catalog)
        is_usable = 0 < len(text) <= MAX_LENGTH and "*" not in text
        if label is None and seen.guess.confidence >= _TEMPTED and is_usable:
            tempted = intents.setdefault(seen.guess.scores[0][0], {})
            tempted.setdefault("counter_examples", []).append(text)
    return {"intents": intents} if intents else {}
