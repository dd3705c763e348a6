"""This module converts the values that users' code gives Shunter to JSON data.

The types that are listed here convert without losing their value. Any other type is an error, so
that nothing reaches an agent or a tool as its `str()`, as null, or as the stars of a hidden secret.
"""

import math
import os
import re
import sys
from array import array
from collections import UserList, deque
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MappingView,
    Set,
    ValuesView,
)
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from io import IOBase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from itertools import islice
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, Secret, SecretBytes, SecretStr
from pydantic_core import to_json, to_jsonable_python

from shunter.contracts import limits
from shunter.contracts.broken_unicode import Repaired, well_formed

_TIMES = (date, time, timedelta)
_ADDRESSES = (AnyUrl, IPv4Address, IPv4Network, IPv6Address, IPv6Network)
# Pydantic writes each of these as text from which it can read the same value again.
_WRITTEN_AS_TEXT = (*_TIMES, *_ADDRESSES, Decimal, Fraction, UUID, complex)
_LAZY = (Iterator, range)
_ORDERED = (list, tuple, deque, array, UserList, KeysView, ValuesView, ItemsView)
_LONGEST_INTEGER = 10**limits.INTEGER_DIGITS
_STARS = str(SecretStr("secret"))


class NotData(ValueError):
    """A value cannot be converted. The message says what it is and where, and never quotes it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path: list[str | int] = []
        """The keys and positions that lead to the value."""

    def __str__(self) -> str:
        steps = [f"{step}"[:40] for step in self.path[:8]] + ["…"] * (len(self.path) > 8)
        return f"{'.'.join(steps) or 'the value'} {self.problem}"


def plain(value: Any, depth: int = 0) -> Any:
    """Return a copy of the value as JSON data, or raise `NotData`.

    It may run users' code, such as a generator or a serializer, and lets its exceptions through.
    """
    kind = type(value)
    if kind is str:
        return well_formed(value)
    if value is None or kind is bool:
        return value
    if kind is int:
        if abs(value) >= _LONGEST_INTEGER:
            raise NotData(f"is an integer of more than {limits.INTEGER_DIGITS:,} digits")
        return value
    if kind is float:
        if not math.isfinite(value):
            raise NotData(f"is the float {value}, which JSON cannot hold; give None or a number")
        return value
    if kind is not dict and kind is not list:
        return _converted(value, depth)
    if depth >= limits.NESTING:
        raise NotData(f"is nested more than {limits.NESTING} levels deep, or contains itself")
    if kind is list:
        return [_at(position, item, depth) for position, item in enumerate(value)]
    return _object(value.items(), depth)


def plain_fields(given: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields of a request or a command to JSON data.

    A text that had a lone surrogate is returned as `Repaired`, so that it is refused as an id.
    """
    converted: dict[str, Any] = plain(given)
    for name, value in given.items():
        if isinstance(value, str) and well_formed(value) is not value:
            converted[name] = Repaired(converted[name])
    return converted


def _at(step: str | int, value: Any, depth: int) -> Any:
    """Convert a container's item. If that fails, add its key or position to the error's path."""
    try:
        return plain(value, depth + 1)
    except NotData as error:
        error.path.insert(0, step)
        raise


def _object(items: Iterable[tuple[Any, Any]], depth: int) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for key, item in items:
        name = well_formed(key) if type(key) is str else _key(key)
        if name in converted:
            raise NotData("has two keys that are the same once they are text")
        converted[name] = _at(name, item, depth)
    return converted


def _key(key: Any) -> str:
    """Convert a key to text. A number or a boolean is spelt as JSON spells it."""
    try:
        name = plain(key)
    except NotData as error:
        raise NotData(f"has a key that {error.problem}") from None
    if name is None or isinstance(name, list | dict):
        raise NotData(f"has a key of type {_type_of(key)}; give text or a number")
    return name if isinstance(name, str) else to_json(name).decode()


def _converted(value: Any, depth: int) -> Any:
    """Convert a value whose type is not exactly one of JSON's."""
    if isinstance(value, Mapping) and depth < limits.NESTING:
        return _object(value.items(), depth)
    if isinstance(value, Set) and not isinstance(value, MappingView):
        # A set's order differs between processes, and would change an effect's idempotency key.
        items = plain(list(value), depth)
        try:
            return sorted(items)
        except TypeError:
            return sorted(items, key=to_json)
    return plain(_simpler(value), depth)


def _simpler(value: Any) -> Any:
    """Convert the value one step towards JSON data. The caller converts what it contains."""
    if isinstance(value, SecretStr | SecretBytes | Secret):
        raise NotData(f"is a {type(value).__name__}; to pass it on, give its get_secret_value()")
    if isinstance(value, Enum):
        return value.value
    # These methods give the value itself, whatever the subclass overrides.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            raise NotData("is bytes that are not UTF-8; decode them, or give base64") from None
    if isinstance(value, _WRITTEN_AS_TEXT):
        return _as_text(value)
    if isinstance(value, PurePath):
        return os.fsencode(value)
    if isinstance(value, re.Pattern) and re.compile(value.pattern).flags == value.flags:
        return value.pattern  # Flags that were given beside the text would be lost.
    if hasattr(type(value), "__pydantic_serializer__"):
        return _model(value)
    if is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _ORDERED):
        return list(value)
    if isinstance(value, _LAZY) and not isinstance(value, IOBase):
        items = list(islice(value, limits.ITERATOR_ITEMS + 1))
        if len(items) > limits.ITERATOR_ITEMS:
            raise NotData(f"is a {_type_of(value)} of more than {limits.ITERATOR_ITEMS:,} items")
        return items
    numpy = sys.modules.get("numpy")  # No value can be numpy's unless it has been imported.
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        return _from_numpy(value, numpy)
    raise _unknown(value)


def _as_text(value: Any) -> Any:
    if isinstance(value, Decimal) and not value.is_finite():
        raise NotData("is a Decimal that is not finite; give None or a number")
    # These are pandas' subclasses of the standard times, which pydantic would write wrongly.
    if value != value or getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise NotData(f"is a {_type_of(value)} that is undefined or finer than a microsecond")
    return to_jsonable_python(value)


def _from_numpy(value: Any, numpy: Any) -> Any:
    if isinstance(value, numpy.ndarray):
        # Other subclasses have more than their items, such as a mask or a unit.
        if type(value) not in (numpy.ndarray, numpy.recarray, numpy.matrix, numpy.memmap):
            raise _unknown(value)
        value = numpy.asarray(value)
        if value.dtype.kind in "biu" or value.dtype == float:
            return value.tolist()
        return list(value) if value.ndim else value[()]
    if value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if value.dtype.kind in "biu":
        return value.item()
    if value.dtype.kind == "f" and (float(value) == value or numpy.isnan(value)):
        # Widened bit by bit, the float32 19.99 would arrive as 19.989999771118164.
        narrow = value.dtype.itemsize < 8 and not value.is_integer()
        return float(numpy.format_float_scientific(value) if narrow else value)
    if value.dtype.kind in "Mm":
        # In a unit that is finer than Python's, `item` gives a bare count.
        fine = numpy.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as")
        same = value.astype(f"{value.dtype.kind}8[us]") if fine else value
        if same == value and isinstance(same.item(), _TIMES):
            return same.item()
    raise NotData(f"is a {_type_of(value)} that no Python value equals")


def _model(model: Any) -> Any:
    """Dump a pydantic model or dataclass, with its aliases and its own serializers.

    Pydantic's JSON has stars for a secret and null for NaN, while its Python dump lacks what the
    model does only for JSON. So both are made, and each part is taken from the right one.
    """
    dump = model.__pydantic_serializer__.to_python
    try:
        held = dump(model, by_alias=True, warnings=False)
    except TypeError:  # A set of models has no Python dump, because a dict cannot be in a set.
        held = dict(vars(model))
    try:
        written = dump(model, mode="json", by_alias=True, warnings=False, fallback=plain)
    except UnicodeEncodeError:  # A key holds half an emoji.
        return held
    except ValueError:
        plain(held)  # Where a value is at fault, this error says which.
        raise
    return _merged(held, written)


def _merged(held: Any, written: Any) -> Any:
    """Merge a model's Python dump, `held`, with its JSON dump, `written`.

    Each part comes from `held`, except where the model's own serializer wrote something else.
    """
    if isinstance(held, Iterator):  # Writing it has used it up, so its items cannot be checked.
        raise NotData("is a model that holds an iterator; give it a list")
    if isinstance(held, dict) and isinstance(written, dict) and len(held) == len(written):
        keys = map(_merged_key, held, written)
        return dict(zip(keys, map(_merged, held.values(), written.values()), strict=True))
    if isinstance(written, list) and isinstance(held, _ORDERED) and len(held) == len(written):
        return list(map(_merged, held, written))
    if held is written:
        return held
    with suppress(ValueError):
        usual = to_jsonable_python(held, inf_nan_mode="null", fallback=plain)
        if isinstance(held, Set) and isinstance(written, list):
            usual, written = sorted(usual, key=repr), sorted(written, key=repr)
        if repr(usual) == repr(written):  # Unlike ==, this tells True from 1.
            return held
    if _STARS in repr(written):
        plain(held)  # This raises if the stars stand for a secret.
    return written


def _merged_key(held: Any, written: str) -> Any:
    """Merge a key. Keep None and tuples, which pydantic makes text of, so that they are refused."""
    return held if held is None or isinstance(held, tuple) else _merged(held, written)


def _unknown(value: Any) -> NotData:
    return NotData(
        f"is of type {_type_of(value)}, which has no JSON form; "
        "convert it to a dict, a list, text or a number"
    )


def _type_of(value: Any) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
