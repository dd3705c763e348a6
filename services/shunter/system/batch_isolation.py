"""This module works through a batch so that an item that raises does not spoil the others."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from shunter.core.last_release import TooNew
from shunter.core.transitions import IllegalTransition
from shunter.errors import LedgerUnusable, StatementRefused

Item = TypeVar("Item")
T = TypeVar("T")


async def isolate_failures(
    items: Sequence[Item], attempt: Callable[[Sequence[Item]], Awaitable[T]]
) -> tuple[list[T], list[tuple[Item, Exception]]]:
    """Return what the good attempts gave, and each item that raised alone, with its error.

    A batch that raises is tried again in halves, in order, so a failed attempt must be harmless.
    """
    if not items:
        return [], []
    try:
        return [await attempt(items)], []
    except LedgerUnusable:
        raise
    except Exception as error:
        if len(items) == 1:
            return [], [(items[0], error)]
    first = await isolate_failures(items[: len(items) // 2], attempt)
    second = await isolate_failures(items[len(items) // 2 :], attempt)
    return first[0] + second[0], first[1] + second[1]


def describe_failure(who: str, error: BaseException) -> str:
    """Say who raised what, leaving out any message that might quote a caller's data."""
    detail = f"{who} raised {type(error).__name__}"
    return (
        f"{detail}: {error}"
        if isinstance(error, StatementRefused | IllegalTransition | TooNew)
        else detail
    )
