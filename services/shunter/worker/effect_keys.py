"""This module decides which calls are the same side effect.

Within a request the idempotency key decides, and across requests the tool's `once_per` does.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from shunter.contracts.catalog import Catalog, FieldKind, Tool
from shunter.contracts.codec import digest
from shunter.contracts.packet import Packet
from shunter.core.ledger_entry import Claim
from shunter.core.rules import field_kinds, patterns
from shunter.core.rules.consent import with_whole_floats_as_ints

_LETTERS = 8  # with up to this many letters, every mix of upper and lower case is looked up


Foldable = Mapping[str, FieldKind | None]
"""These are the arguments that have several spellings: those of a kind, or else of either case."""


def foldable(packet: Packet, catalog: Catalog, tool: Tool, arguments: dict[str, Any]) -> Foldable:
    """Return the arguments that identify the side effect and whose spelling makes no difference.

    Those are the ones that hold a field of a ready-made kind, or one whose pattern ignores case. An
    argument holds a field if it has that field's name or its value.
    """
    return {
        name: pattern if isinstance(pattern, FieldKind) else None
        for name in dict.fromkeys([*tool.once_per, *tool.distinct_by])
        if isinstance(value := arguments.get(name), str)
        for field, pattern in catalog.patterns.items()
        if field == name
        or (field in packet.facts and str(packet.facts[field].value).upper() == value.upper())
        if isinstance(pattern, FieldKind) or patterns.ignores_case(pattern)
        if patterns.only_value(pattern, value) == value
    }


def folded(arguments: dict[str, Any], names: Foldable) -> dict[str, Any]:
    """Spell the named arguments as their kind does, or in upper case like most identifiers."""

    def fold(value: str, kind: FieldKind | None) -> str:
        return (field_kinds.canonical(kind, value) or value) if kind else value.upper()

    texts = {n: v for n, v in arguments.items() if n in names and isinstance(v, str)}
    return arguments | {name: fold(value, names[name]) for name, value in texts.items()}


def key_for(
    packet: Packet,
    name: str,
    tool: Tool,
    arguments: dict[str, Any],
    foldable: Foldable,
    claims: Sequence[Claim],
    *,
    as_spelt: bool = False,
) -> str:
    """Return the call's idempotency key.

    It is the same after a retry, a change of agent or a wait, and in a request that continues this
    one. Only once the effect has been undone is there a new key, since a provider would ignore a
    second call with the old one.

    `as_spelt` makes a new key as release 0.1.0 does, so that its workers find the claim too.
    """

    def key(given: dict[str, Any]) -> str:
        return digest(packet.first_key, name, _values(given, tool.distinct_by))

    wanted = key(folded(arguments, foldable))
    # Release 0.1.0 made a key of the arguments as they were spelt.
    own = (claim for claim in claims if claim.tool == name)
    earlier = (claim.key for claim in own if key(folded(claim.arguments, foldable)) == wanted)
    found = next(earlier, key(arguments) if as_spelt else wanted) if foldable else wanted
    while any(claim.key == found and claim.state == "undone" for claim in claims):
        found = digest(found, "again")
    return found


def once_for(
    packet: Packet, name: str, tool: Tool, arguments: dict[str, Any], foldable: Foldable
) -> list[str]:
    """Return the name that the call claims under `once_per`, then those of its other spellings.

    Release 0.1.0 stored a hash of the value as it was spelt, which can be found only by spelling
    the value the same way.
    """
    if not tool.once_per:
        return []
    names = [each for each in tool.once_per if each in foldable and not foldable[each]]
    arguments = folded(arguments, foldable) | {each: arguments[each] for each in names}
    few = sum(letter.isalpha() for each in names for letter in arguments[each]) <= _LETTERS
    spellings = product(*(_spellings(arguments[each], every=few) for each in names))
    return [
        once_as_spelt(packet.request.tenant, name, tool, arguments | spelt)
        for spelt in (dict(zip(names, values, strict=True)) for values in spellings)
    ]


def once_as_spelt(tenant: str, name: str, tool: Tool, arguments: dict[str, Any]) -> str:
    """Return the only `once_per` name that release 0.1.0 looks for."""
    return digest(tenant, name, _values(arguments, tool.once_per))


def _spellings(value: str, *, every: bool) -> list[str]:
    found = [value.upper(), value, value.lower(), value.capitalize(), value.title()]
    if every:
        found += map("".join, product(*(sorted({c.upper(), c.lower()}) for c in value)))
    return list(dict.fromkeys(found))


def _values(arguments: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Return the named arguments with numbers as text, so that 1001 and "1001" are one order."""
    picked = {name: arguments.get(name) for name in names}
    return {
        n: str(with_whole_floats_as_ints(v)) if type(v) in (int, float) else v
        for n, v in picked.items()
    }
