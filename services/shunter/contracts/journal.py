"""This module defines the journal's record, from which a restored ledger is brought up to date."""

from typing import Any

from shunter.contracts.base import Model, Record, tag


class Erased(Model):
    """This says what an erasure has removed. It holds only the keys of the ledger's rows."""

    until: float
    """When the requests' ids may be used again, in seconds since 1970."""
    requests: list[str] = []
    """The requests that were erased."""
    quoting: list[str] = []
    """The requests that stay, but no longer quote earlier turns."""
    signals: list[str] = []
    """The signals whose data was erased."""
    once_keys: list[str] = []
    """The side effects whose results were erased, after retention had removed their requests."""


class JournalRecord(Record):
    """A journal record holds copies of the requests that one transaction of the ledger changed.

    It is published after the commit, and before anything that must not happen twice.
    """

    schema_: str = tag("journal")
    id: str
    """A hash of the content. The parts of one record share it."""
    revisions: dict[str, int]
    """For each request, by its key in the ledger, the revision that the copy has."""
    data: str
    """The copies, compressed with zlib and written in base64. Only Shunter can read them."""
    part: int = 0
    """Which part of `data` this is, from 0, if it is too large for one record."""
    parts: int = 1
    """How many parts there are."""
    signal: dict[str, Any] | None = None
    """In place of copies, the ledger's row of a signal that no request has consumed yet."""
    erased: Erased | None = None
    """In place of copies, what an erasure has removed, which a recovery removes again."""
