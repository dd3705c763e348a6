"""This module finds a percentile by the nearest rank, so that it is always one of the values."""

from collections.abc import Collection
from math import ceil


def percentile(values: Collection[float], rank: int) -> float | None:
    return sorted(values)[ceil(len(values) * rank / 100) - 1] if values else None
