"""This module defines what one transaction knows of signals, in the form that decisions see.

The SQL that loads and stores it is in `ledger/signals.py`.
"""

from collections import Counter
from dataclasses import dataclass, field

from shunter.contracts.codec import digest
from shunter.contracts.signal import Signal
from shunter.core.ledger_entry import Key


class Outdated(Exception):
    """A wait has ended before its request could be locked. The transaction begins again."""


@dataclass
class Mailbox:
    """A mailbox holds as much as a batch of signals, or of new waits, needs to know."""

    kept: dict[str, list[Signal]] = field(default_factory=dict)
    """The unclaimed signals at each address, the oldest first."""
    waiting: dict[str, list[tuple[Key, str]]] = field(default_factory=dict)
    """The requests and branches that wait at each address, the oldest first."""
    known: dict[tuple[str, str], str] = field(default_factory=dict)
    """The content of each signal that has come before, by its address and its id."""
    unclaimed: Counter[str] = field(default_factory=Counter)
    """How many unclaimed signals each tenant has."""
    to_keep: list[Signal] = field(default_factory=list)
    """The new signals that no request waits for. The ledger stores them."""


def content_of(signal: Signal) -> str:
    """Return the hash that tells a repeat from another signal with the same id."""
    return digest(signal.data)


def is_repeat(signal: Signal, known: str | None) -> bool:
    """Return whether the signal is the one that is known. An erasure leaves an empty hash."""
    return known in ("", content_of(signal))
