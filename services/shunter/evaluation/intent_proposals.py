"""This module groups the traffic that no intent takes, to show what the catalog lacks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from shunter.classifier.out_of_scope import BACKGROUND
from shunter.contracts.catalog import Catalog
from shunter.core.language.text import content_words, normalise
from shunter.evaluation.example_proposals import MAX_LENGTH, without_values
from shunter.evaluation.traffic import Seen, commonest, likeness

LEAST_TEXTS = 3
_MAX_INTENTS = 20
# The mean likeness between two groups at which they are joined. N-grams see less in common.
_ALIKE, _ALIKE_BY_NGRAMS = 0.3, 0.15
_COMMON_WORDS = content_words(" ".join(BACKGROUND))


@dataclass(frozen=True)
class NewIntent:
    """This is a group of alike requests that the router was unsure of."""

    name: str
    examples: list[str]
    """These are its most typical texts, the most typical first."""
    requests: int
    nearest: str
    """This is the catalog's intent that the group is most often taken for."""


def propose_intents(
    seen: Sequence[Seen], catalog: Catalog, *, least: int = 1, most: int = 10
) -> list[NewIntent]:
    """Return the largest groups that have `least` requests, each with up to `most` examples."""
    unsure = commonest(
        [
            each
            for each in seen
            if not (each.goal.intent or each.is_chat or "*" in each.text)
            and len(each.text) <= MAX_LENGTH
            and content_words(normalise(without_values(each.text, catalog)))
        ]
    )
    if len(unsure) < LEAST_TEXTS:
        return []
    texts = [without_values(each.text, catalog) for each in unsure]
    alike = likeness(texts, catalog)
    by_meaning = catalog.policy.encoder != "none" and catalog.policy.signals.similarity
    tree = linkage(squareform(np.maximum(1 - alike, 0), checks=False), "average")
    labels = fcluster(tree, 1 - (_ALIKE if by_meaning else _ALIKE_BY_NGRAMS), "distance")
    counts = np.array([each.count for each in unsure])
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    proposed: list[NewIntent] = []
    for group in sorted(groups, key=lambda rows: -counts[rows].sum()):
        typical = group[np.argsort(-alike[np.ix_(group, group)] @ counts[group], kind="stable")]
        examples = list(dict.fromkeys(texts[row] for row in typical))
        if len(examples) < LEAST_TEXTS or counts[group].sum() < least:
            continue
        name = _name(examples, {*catalog.intents, *(each.name for each in proposed)})
        nearest = Counter(unsure[row].guess.scores[0][0] for row in typical).most_common(1)[0][0]
        proposed.append(NewIntent(name, examples[:most], int(counts[group].sum()), nearest))
        if len(proposed) == _MAX_INTENTS:
            break
    return proposed


def _name(texts: Sequence[str], taken: set[str]) -> str:
    """Return a name made of the texts' two commonest words, as far as a name can hold them."""
    words = Counter(w for text in texts for w in sorted(content_words(normalise(text))))
    telling = [
        word[:20]
        for word, count in words.most_common()
        if count > 1 and word.isascii() and word.isalpha() and word not in _COMMON_WORDS
    ]
    stem = "_".join(telling[:2]) or "unnamed"
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
