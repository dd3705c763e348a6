"""A request that goes on from another, as its child or its answer, is bound by both."""

from contextlib import suppress
from typing import Any

from shunter.contracts.packet import Budget
from shunter.policy import access


def constraints(earlier: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The earlier ones, with those of its own that tighten them."""
    for name, value in own.items():
        with suppress(access.NotAllowed):
            earlier = access.tighten(earlier, {name: value})
    return earlier


def budget(left: Budget, own: Budget) -> Budget:
    return Budget(**{n: min(getattr(left, n), getattr(own, n)) for n in Budget.model_fields})
