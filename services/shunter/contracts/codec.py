"""Records to bytes and back, and the hashes that ids are derived from."""

import hashlib
import re
from typing import Any, TypeVar, cast

import orjson
from pydantic import ValidationError
from pydantic.config import ExtraValues
from pydantic_core import from_json, to_json

from shunter.contracts import limits
from shunter.contracts.base import Carried, Model, Record, check_json, clip, schema_of

R = TypeVar("R", bound=Record)


class Unreadable(ValueError):
    """A value that is not the record that it should be. `cause` is a stable code."""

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
    """orjson stops at 64 bits, and order numbers do not."""
    if isinstance(value, dict):
        return {key: _spell_out_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_out_integers(item) for item in value]
    return orjson.Fragment(str(value)) if type(value) is int else value


def encode(model: Model) -> bytes:
    if not (isinstance(model, Carried) and isinstance(model, Record)):
        return model.__pydantic_serializer__.to_json(model)
    try:
        encoded: bytes = object.__getattribute__(model, "__encoded__")
    except AttributeError:
        encoded = model.__pydantic_serializer__.to_json(model, exclude_defaults=True)
        remember(model, encoded)
    return encoded


def remember(record: Carried, encoded: bytes) -> None:
    """Have `encode` give these bytes, which are those that the record was read from."""
    object.__setattr__(record, "__encoded__", encoded)


def plain(value: Any) -> Any:
    """What users' code gave us, as JSON would return it. Raises ValueError if it cannot be."""
    return check_json(from_json(to_json(value, inf_nan_mode="null")))


def digest(*parts: Any) -> str:
    """32 hex digits that depend on the parts alone, and not on the order of their keys."""
    return hashlib.blake2b(dumps(parts, sort=True), digest_size=16).hexdigest()


def fraction(*parts: Any) -> float:
    """A number in [0, 1) that looks random and repeats, for jitter and traffic shares."""
    return int(digest(*parts)[:8], 16) / 2**32


def parse(value: bytes | None) -> dict[str, Any]:
    """Read a JSON object, with pydantic's parser because orjson's rounds long integers."""
    if value is None:
        raise Unreadable("null_value", "the record has no value; expected a JSON object")
    # A Schema Registry's serializer writes a zero, which no JSON starts with, and a 4-byte id.
    framed = value.startswith(b"\0")
    try:
        data = from_json(value[5 * framed :].removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        cause = "it is framed for a Schema Registry, as Avro and Protobuf are" if framed else error
        raise Unreadable("not_json", f"expected a JSON object in UTF-8: {cause}") from None
    if not isinstance(data, dict):
        raise Unreadable("invalid", 'expected a JSON object, such as {"text": "..."}')
    return data


def decode(kind: type[R], value: bytes | None, limit: int = limits.RECORD_BYTES) -> R:
    if value is not None and len(value) > limit:
        raise Unreadable("too_large", f"the record has {len(value):,} bytes, over {limit:,}")
    return validate(kind, parse(value))


def validate(kind: type[R], data: dict[str, Any]) -> R:
    """Check the schema's name and major version, then the fields. No name means the current one."""
    expected = schema_of(kind)
    found = data.get("schema")
    if found not in (expected, None) and not re.fullmatch(rf"{expected}\.\d+", str(found)):
        raise Unreadable(
            "unknown_schema", f"the schema is {clip(str(found), 80)}; expected {expected}"
        )
    # Only the catalog forbids unknown fields, and only in the files that people write.
    extra: ExtraValues | None = "ignore" if kind.model_config.get("extra") == "forbid" else None
    try:
        return cast(R, kind.__pydantic_validator__.validate_python(data, extra=extra))
    except ValidationError as error:
        raise Unreadable("invalid", explain(error)) from None


def explain(error: ValidationError) -> str:
    """Name each bad field and what is wrong with it, without repeating its value."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc']))}: {item['msg'].removeprefix('Value error, ')}".strip(
            ": "
        )
        for item in error.errors()
    )
