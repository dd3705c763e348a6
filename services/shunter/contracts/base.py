"""The base classes and value types of every contract."""

import math
import re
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


class Model(BaseModel):
    """Immutable, and deaf to fields that a later version added."""

    model_config = ConfigDict(
        frozen=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Pydantic copies a default of `[]` or `{}` with `deepcopy`, at ten times the cost."""
        for field in cls.model_fields.values():
            if field.default in ([], {}) and field.json_schema_extra is None:
                field.default_factory = type(field.default)
                field.json_schema_extra = {"default": field.default}

    def __eq__(self, other: object) -> bool:
        return self is other or super().__eq__(other)

    def but(self, **changes: Any) -> Self:
        """A request makes dozens of copies. Being immutable, they can share all but the values."""
        copy, put = object.__new__(type(self)), object.__setattr__
        put(copy, "__dict__", self.__dict__ | changes)
        put(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        put(copy, "__pydantic_extra__", self.__pydantic_extra__)
        put(copy, "__pydantic_private__", None)
        return copy


class Carried(Model):
    """Part of a packet. Unknown fields pass through, so that versions can run side by side.

    A packet is written without the fields that have their defaults, which is two thirds of it.
    So a default is part of the format, and changing one takes a new version.
    """

    __slots__ = ("__encoded__",)  # for the codec: one is stored, sent and compared as bytes
    model_config = ConfigDict(extra="allow")

    def __eq__(self, other: object) -> bool:
        """A fifth of the cost of pydantic's, which allows for what these never have."""
        return self is other or (
            type(other) is type(self)
            and self.__dict__ == other.__dict__
            and self.__pydantic_extra__ == other.__pydantic_extra__
        )


class Written(Model):
    """Written by people or by other programs, for whom null means "not given"."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data

    def but(self, **changes: Any) -> Self:
        """The changes count as given, and what was worked out from the old values goes."""
        copy = self.model_copy(update=changes)
        for cached in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[cached]
        return copy


class Record(Model):
    """A whole value on a topic."""

    schema_: str = Field(default="", alias="schema")


@cache
def schema_of(kind: type[Record]) -> str:
    """Such as `shunter.packet/1`."""
    field = kind.model_fields["schema_"]
    return str(field.get_default(call_default_factory=True, validated_data={}))


def always(value: str, about: dict[str, Any] | None = None, **options: Any) -> Any:
    """A default that is written out even where defaults are not, since readers go by it."""
    # Pydantic knows no default for a factory that takes the other fields.
    extra = {"default": value} | (about or {})
    return Field(default_factory=lambda _: value, json_schema_extra=extra, **options)


def tag(name: str, version: int = 1) -> Any:
    """The `schema` field of a record."""
    return always(
        f"shunter.{name}/{version}",
        {"pattern": rf"^shunter\.{name}/{version}(\.\d+)?$"},
        alias="schema",
        repr=False,
        description="The schema and its version.",
    )


def check_json(value: Any, depth: int = 0) -> Any:
    """Refuse what would not come back from a topic as it went in."""
    if isinstance(value, dict | list):
        if depth >= limits.NESTING:
            raise ValueError(f"nested more than {limits.NESTING} levels deep")
        for item in value.values() if isinstance(value, dict) else value:
            check_json(item, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    return value


def clip(text: str, length: int = limits.NOTE_CHARACTERS) -> str:
    """Shorten free text to a note that can always be encoded."""
    short = text
    if len(text) > length:
        # Not within a word: what was left of a card number would no longer be found and masked.
        short = re.sub(r"(?<![!-~])[!-~]{1,64}$", "", text[: length - 1]) + "…"
    return short if short.isascii() else short.encode(errors="replace").decode()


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
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    AfterValidator(_printable),
]
Text = Annotated[str, AfterValidator(_not_blank)]
Values = Annotated[dict[str, Any], AfterValidator(check_json)]
Role = Literal["router", "worker", "validator", "fallback", "keeper", "gateway"]
