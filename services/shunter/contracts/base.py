"""This module holds the base classes and the value types of every contract."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from shunter.contracts import limits
from shunter.contracts.broken_unicode import Repaired, well_formed


class Model(BaseModel):
    """The base of every contract. It is immutable, and ignores fields that a later version added.

    The docstring under a field becomes that field's description in the JSON Schema.
    """

    model_config = ConfigDict(
        frozen=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Turn defaults of `[]` and `{}` into factories.

        Pydantic would copy such a default with `deepcopy`, which costs ten times as much.
        """
        for field in cls.model_fields.values():
            if field.default in ([], {}) and field.json_schema_extra is None:
                field.default_factory = type(field.default)
                field.json_schema_extra = {"default": field.default}

    def __eq__(self, other: object) -> bool:
        return self is other or super().__eq__(other)

    def but(self, **changes: Any) -> Self:
        """Return a copy with these fields changed. The new values are not validated.

        A request makes dozens of copies, so this is written for speed. Models are immutable, so the
        copy can share everything but its dict of values.
        """
        values = self.__dict__ | changes
        if len(values) != len(self.__dict__):
            refuse_unknown_fields(type(self), changes)
        copy, put = object.__new__(type(self)), object.__setattr__
        put(copy, "__dict__", values)
        put(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        put(copy, "__pydantic_extra__", self.__pydantic_extra__)
        put(copy, "__pydantic_private__", None)
        return copy


def refuse_unknown_fields(kind: type[Model], names: Iterable[str]) -> None:
    """Raise TypeError if one of the names is not a field of that model."""
    for name in names:
        if name not in kind.__pydantic_fields__:
            raise TypeError(f"{kind.__name__} has no field {name}")


class Carried(Model):
    """The base of a packet and its parts.

    Unknown fields are kept and written out again, so that two versions can run side by side.

    A packet is written without the fields that have their defaults, which saves two thirds of its
    size. So a default is part of the format, and changing one needs a new schema version.
    """

    # The codec keeps the bytes here. Packets are stored, sent and compared as bytes.
    __slots__ = ("__encoded__",)
    model_config = ConfigDict(extra="allow")

    def __eq__(self, other: object) -> bool:
        """Compare at a fifth of pydantic's cost, by skipping what these models never have."""
        return self is other or (
            type(other) is type(self)
            and self.__dict__ == other.__dict__
            and self.__pydantic_extra__ == other.__pydantic_extra__
        )


IN_A_PACKET = object()
"""The validation context that the codec gives pydantic while it reads a `Carried` record."""


class Written(Model):
    """The base of what people and other programs write. For them, null means "not given"."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data

    def but(self, **changes: Any) -> Self:
        """Return a copy with these fields changed and marked as set, and nothing cached."""
        refuse_unknown_fields(type(self), changes)
        copy = self.model_copy(update=changes)
        for cached in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[cached]
        return copy


class Record(Model):
    """The base of every model that is the whole value of a record on a topic."""

    schema_: str = Field(default="", alias="schema")

    def received(self) -> Self:
        """Return what to keep of this record when it arrives by itself, and not inside a packet."""
        return self


@cache
def schema_of(kind: type[Record]) -> str:
    """Return the name and version of a record's schema, such as `shunter.packet/1`."""
    field = kind.model_fields["schema_"]
    return str(field.get_default(call_default_factory=True, validated_data={}))


def always(value: str, about: dict[str, Any] | None = None, **options: Any) -> Any:
    """Return a field whose default is written out even where other defaults are left out.

    It is for the fields that readers dispatch on, such as `type` and `schema`.
    """
    # Pydantic does not count the result of a factory that takes the other fields as a default.
    extra = {"default": value} | (about or {})
    return Field(default_factory=lambda _: value, json_schema_extra=extra, **options)


def tag(name: str, version: int = 1) -> Any:
    """Return the definition of a record's `schema` field."""
    return always(
        f"shunter.{name}/{version}",
        {"pattern": rf"^shunter\.{name}/{version}(\.\d+)?$"},
        alias="schema",
        repr=False,
        description="The schema and its version.",
    )


def check_json(value: Any, depth: int = 0) -> Any:
    """Return the value, or raise ValueError if it would not come back from a topic unchanged."""
    if isinstance(value, dict | list):
        if depth >= limits.NESTING:
            raise ValueError(f"nested more than {limits.NESTING} levels deep")
        for item in value.values() if isinstance(value, dict) else value:
            check_json(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    return value


def clip(text: str, length: int = limits.NOTE_CHARACTERS) -> str:
    """Shorten free text to at most `length` characters, and make sure that it can be encoded."""
    short = text
    if len(text) > length:
        # Never cut within a word: the rest of a card number would no longer be found and masked.
        short = re.sub(r"(?<![!-~])[!-~]{1,64}$", "", text[: length - 1]) + "…"
    return well_formed(short)


_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?"


def seconds(value: Any) -> Any:
    """Read a duration such as `30s`. A bare number is seconds."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        match = re.fullmatch(_DURATION, value.strip().lower())
        if match is None:
            raise ValueError("expected a duration such as 500ms, 30s, 5m, 2h or 1d")
        return float(match[1]) * _UNITS[match[2] or "s"]
    return value


def _as_id(value: Any) -> Any:
    if type(value) is Repaired:
        raise ValueError("must not contain half a character (a lone surrogate)")
    return str(value) if type(value) is int else value


def _printable(value: str) -> str:
    if not value.isprintable() and re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError("must not contain control characters")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be blank")
    return value


YEAR = 366 * 86400

Duration = Annotated[
    float,
    Field(gt=0, le=YEAR),
    BeforeValidator(seconds),
    WithJsonSchema({"type": ["number", "string"], "pattern": f"^{_DURATION}$"}),
]
Id = Annotated[
    str,
    Field(min_length=1, max_length=limits.ID_CHARACTERS),
    BeforeValidator(_as_id),
    AfterValidator(_printable),
]
Text = Annotated[str, AfterValidator(_not_blank)]
Values = Annotated[dict[str, Any], AfterValidator(check_json)]
Role = Literal["router", "worker", "validator", "fallback", "keeper", "gateway"]
