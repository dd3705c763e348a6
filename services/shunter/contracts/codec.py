"""This module turns records into JSON bytes and back, and makes the hashes that ids come from."""

import hashlib
import json
import re
from typing import Any, NoReturn, TypeVar, cast

import orjson
from pydantic import ValidationError
from pydantic.config import ExtraValues
from pydantic_core import from_json

from shunter.contracts import limits
from shunter.contracts.base import IN_A_PACKET, Carried, Model, Record, clip, schema_of
from shunter.contracts.broken_unicode import marked, well_formed

R = TypeVar("R", bound=Record)

SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[\[\]{}]', re.DOTALL)
_PARSER_NESTING = 200  # pydantic's parser goes no deeper


class Unreadable(ValueError):
    """A value cannot be read as the expected record. `cause` is the code for its dead letter."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause
        self.detail = clip(detail)


def dumps(value: Any, *, sort: bool = False) -> bytes:
    option = orjson.OPT_UTC_Z | (orjson.OPT_SORT_KEYS if sort else 0)
    try:
        return orjson.dumps(value, option=option)
    except orjson.JSONEncodeError:
        return orjson.dumps(_spell_out_integers(value), option=option)


def _spell_out_integers(value: Any) -> Any:
    """Write each integer as raw digits. orjson stops at 64 bits, and ids can be longer."""
    if isinstance(value, dict):
        return {key: _spell_out_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_out_integers(item) for item in value]
    return orjson.Fragment(str(value)) if type(value) is int else value


def encode(model: Model) -> bytes:
    """Return a model as JSON. A `Carried` record leaves out its defaults, and is
    encoded only once.
    """
    if not (isinstance(model, Carried) and isinstance(model, Record)):
        return model.__pydantic_serializer__.to_json(model)
    try:
        encoded: bytes = object.__getattribute__(model, "__encoded__")
    except AttributeError:
        encoded = model.__pydantic_serializer__.to_json(model, exclude_defaults=True)
        remember(model, encoded)
    return encoded


def remember(record: Carried, encoded: bytes) -> None:
    """Make `encode` return these bytes for the record, which must have been read from them."""
    object.__setattr__(record, "__encoded__", encoded)


def digest(*parts: Any) -> str:
    """Return a hash of the parts as 32 hex digits, whatever the order of a dict's keys."""
    return hashlib.blake2b(dumps(parts, sort=True), digest_size=16).hexdigest()


def fraction(*parts: Any) -> float:
    """Return a number in [0, 1) that looks random, but is always the same for the same parts.

    It gives jitter and traffic shares to decisions, which must come out the same when repeated.
    """
    return int(digest(*parts)[:8], 16) / 2**32


def loads(value: bytes) -> Any:
    """Parse JSON, or raise ValueError. A string with a lone surrogate becomes `Repaired`."""
    try:
        return from_json(value, allow_inf_nan=False)  # orjson's parser rounds long integers
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep() from None
        if not (SURROGATE_ESCAPE.search(value) or b"NaN" in value or b"Infinity" in value):
            raise
    # Only the standard library's parser, which is slower, reads a lone surrogate and names NaN.
    try:
        return _repaired(json.loads(value.decode(), parse_constant=_refuse_constant))
    except RecursionError:
        raise _too_deep() from None


def _too_deep() -> ValueError:
    return ValueError(f"it is nested more than {limits.NESTING} levels deep")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number; write null or a number")


def _repaired(value: Any, depth: int = 0) -> Any:
    if depth > _PARSER_NESTING:
        raise _too_deep()
    if isinstance(value, list):
        return [_repaired(item, depth + 1) for item in value]
    if isinstance(value, dict):
        repaired = {well_formed(key): _repaired(item, depth + 1) for key, item in value.items()}
        if len(repaired) < len(value):
            raise ValueError("two keys differ only in half a character (a lone surrogate)")
        return repaired
    return marked(value) if isinstance(value, str) else value


def parse(value: bytes | None) -> dict[str, Any]:
    """Parse a record's value as a JSON object, or raise `Unreadable`."""
    if value is None:
        raise Unreadable("null_value", "the record has no value; expected a JSON object")
    try:
        data = loads(_unframed(value))
    except ValueError as error:
        framed = value.startswith(b"\0")
        cause = "it is framed like Avro or Protobuf, which need policy.schema_registry"
        cause = cause if framed else str(error)
        raise Unreadable("not_json", f"expected a JSON object in UTF-8: {cause}") from None
    if not isinstance(data, dict):
        raise Unreadable("invalid", 'expected a JSON object, such as {"text": "..."}')
    return data


def skim(value: bytes | None) -> dict[str, Any]:
    """Read what can be read of an object that `parse` refuses, only to learn who sent it.

    Whatever is nested too deeply is read as null, and so is every number that is out of range. A
    string with bytes that are not UTF-8 becomes `Repaired`. Broken syntax still raises
    `Unreadable`, because the part that is lost may have named the tenant.
    """
    try:
        return parse(value)
    except Unreadable as refusal:
        text = _shallow(_unframed(value or b"").decode(errors="surrogateescape"))
        try:
            data = json.loads(text, strict=False, parse_int=_integer, object_hook=_keys_escaped)
        except ValueError:
            raise refusal from None
        if not isinstance(data, dict):
            raise
        return cast(dict[str, Any], _repaired(data))


def _unframed(value: bytes) -> bytes:
    """Remove a Schema Registry's header and a byte order mark, if the value has them."""
    # A Schema Registry's serializer writes a zero, which no JSON starts with, and a 4-byte id.
    return value[5 * value.startswith(b"\0") :].removeprefix(b"\xef\xbb\xbf")


def _shallow(text: str) -> str:
    """Replace each list and object that is past the limit on nesting with null."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
            if depth == limits.NESTING + 1:
                kept += [text[start : token.start()], "null"]
                start = len(text)
        elif token[0] in ("]", "}"):
            depth -= 1
            if depth == limits.NESTING:
                start = token.end()
    return "".join([*kept, text[start:]])


def _integer(digits: str) -> int | None:
    return int(digits) if len(digits) <= limits.INTEGER_DIGITS else None


def _keys_escaped(found: dict[str, Any]) -> dict[str, Any]:
    """Keep apart the keys that would be the same once repaired."""
    return {key.encode(errors="backslashreplace").decode(): item for key, item in found.items()}


def decode(kind: type[R], value: bytes | None, limit: int = limits.RECORD_BYTES) -> R:
    """Read a record of the given class from bytes, or raise `Unreadable`."""
    if value is not None and len(value) > limit:
        raise Unreadable("too_large", f"the record has {len(value):,} bytes, over {limit:,}")
    return validate(kind, parse(value))


def validate(kind: type[R], data: dict[str, Any]) -> R:
    """Build a record from parsed JSON, or raise `Unreadable`.

    The schema's name and major version are checked first, and then the fields. Data that names no
    schema is taken to have the current one.
    """
    expected = schema_of(kind)
    found = data.get("schema")
    if found not in (expected, None) and not re.fullmatch(rf"{expected}\.\d+", str(found)):
        detail = f"the schema is {clip(str(found), 80)}; expected {expected}"
        raise Unreadable("unknown_schema", detail)
    # Only the catalog forbids unknown fields, and only in the files that people write.
    extra: ExtraValues | None = "ignore" if kind.model_config.get("extra") == "forbid" else None
    context = IN_A_PACKET if issubclass(kind, Carried) else None
    try:
        record: R = kind.__pydantic_validator__.validate_python(data, extra=extra, context=context)
    except ValidationError as error:
        raise Unreadable("invalid", explain(error)) from None
    return record.received()


def explain(error: ValidationError) -> str:
    """Name each bad field and what is wrong with it, without repeating its value."""
    faults = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()]
    lines = (f"{place}: {message.removeprefix('Value error, ')}" for place, message in faults)
    return "; ".join(line.strip(": ") for line in lines)
