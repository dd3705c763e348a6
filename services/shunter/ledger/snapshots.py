"""This module decides which changes go into the journal, and writes and reads the copies there.

A snapshot is a copy of a whole entry, so it needs to know nothing about what the entry means. Each
raises the entry's revision. A ledger that lacks a revision which the journal has, has lost commits.
The ledger's epoch is in a revision's high bits, so that a restored ledger never uses one again.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, get_type_hints

import orjson
from pydantic import TypeAdapter

from shunter.contracts import limits
from shunter.contracts.base import IN_A_PACKET
from shunter.contracts.codec import digest, dumps, encode, loads
from shunter.contracts.journal import JournalRecord
from shunter.contracts.packet import MAIN
from shunter.core.ledger_entry import Branch, Entry, Key
from shunter.core.message import Message

EPOCH = "shunter.epoch"
"""Under this key, a connection's `info` has the ledger's epoch, if the ledger is journalled."""
EPOCH_BITS = 32
_PART_CHARACTERS = limits.RECORD_BYTES // 2
# These are written as the bytes that the ledger holds. Any other field is written as JSON.
_RAW = {"branch", "name", "others", "payloads", "held"}
_FIELDS: dict[type, list[str]] = {
    Entry: [name for name in Entry._fields if name not in _RAW],
    Branch: [f.name for f in fields(Branch) if f.init and f.name not in _RAW],
}


def is_milestone(before: Entry | None, after: Entry) -> bool:
    """Return whether a change is one that could not safely be made again if it were lost.

    The rest, such as a lease, a report or a retry, costs only another run of an agent.
    """
    return (
        before is None
        or before.state != after.state
        or before.result is not after.result
        or before.claims != after.claims
        or before.later != after.later
        or len(before.payloads) != len(after.payloads)
        or _waits(before) != _waits(after)
        or _has_consumed_a_signal(before, after)
    )


def _waits(entry: Entry) -> dict[str, Any]:
    return {name: branch.held for name, branch in entry.waiting.items()}


def _has_consumed_a_signal(before: Entry, after: Entry) -> bool:
    """A signal that came before its wait is consumed without any wait being opened."""
    known = before.branches
    return any(
        branch.packet.step.woke != known[name].packet.step.woke
        for name, branch in after.branches.items()
        if known.get(name, branch) is not branch and known[name].packet.trail
        if branch.packet.trail and branch.packet.step.woke
    )


def of_signal(row: Mapping[str, Any]) -> JournalRecord:
    """Return the record of a signal that is kept, which is all the state that no entry holds."""
    copy = {**row, "signal": row["signal"].decode()}
    return JournalRecord(id=row["key"], revisions={}, data="", signal=copy)


def next_revision(before: Entry | None, epoch: int) -> int:
    return max(before.revision if before else 0, epoch << EPOCH_BITS) + 1


def messages_for(
    before: Mapping[Key, Entry], after: Mapping[Key, Entry], key_in_ledger: Callable[..., str]
) -> list[Message]:
    """Return the journal's messages for these entries, with the payloads that are new."""
    lines = [line for key, entry in after.items() for line in _lines(key, before.get(key), entry)]
    packed = zlib.compress(b"\n".join(lines), 1)
    data = b64encode(packed).decode()
    revisions = {key_in_ledger(*key): entry.revision for key, entry in after.items()}
    starts = range(0, len(data), _PART_CHARACTERS)
    whole = JournalRecord(id=digest(revisions, zlib.crc32(packed)), revisions=revisions, data="")
    return [
        Message.of(whole.but(data=data[at : at + _PART_CHARACTERS], part=n, parts=len(starts)))
        for n, at in enumerate(starts)
    ]


def _lines(key: Key, before: Entry | None, entry: Entry) -> list[bytes]:
    """Return a line that says what follows, then the entry's, two for each branch, and payloads."""
    known = before.payloads if before else {}
    payloads = {name: value for name, value in entry.payloads.items() if name not in known}
    branches = entry.branches
    lines = [dumps([key, list(branches), list(payloads)]), _line_of(entry)]
    for branch in branches.values():
        held = branch.held
        lines += _line_of(branch), held if isinstance(held, bytes) else encode(held)
    return [*lines, *payloads.values()]


def _line_of(copied: Entry | Branch) -> bytes:
    """Leave out the defaults, so that an earlier version can read whatever uses no new field."""
    defaults = Entry._field_defaults if type(copied) is Entry else {}
    values = {
        name: value
        for name in _FIELDS[type(copied)]
        if (value := getattr(copied, name)) != defaults.get(name, MISSING)
    }
    return orjson.dumps(values, lambda model: orjson.Fragment(encode(model)))


def entries_in(parts: Sequence[JournalRecord]) -> dict[Key, Entry]:
    """Return the entries in all the parts of one record. Raise if this version cannot read them."""
    lines = iter(zlib.decompress(b64decode("".join(part.data for part in parts))).split(b"\n"))

    def read(kind: type) -> dict[str, Any]:
        return {
            name: _adapter(kind, name).validate_python(value, context=IN_A_PACKET)
            for name, value in loads(next(lines)).items()
        }

    entries = {}
    for head in lines:
        (tenant, request_id), names, payloads = loads(head)
        values = read(Entry)
        branches = {name: Branch(**read(Branch), held=next(lines)) for name in names}
        for branch in branches.values():
            branch.packet  # noqa: B018 (it parses the record)
        stored = {name: next(lines) for name in payloads}
        main = branches.pop(MAIN)
        entries[tenant, request_id] = Entry(branch=main, others=branches, payloads=stored, **values)
    return entries


@cache
def _adapter(kind: type, field: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(kind)[field])
