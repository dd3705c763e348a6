"""This module holds the base of requests and commands, to which a later version may add fields."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from pydantic import (
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticUseDefault, to_json

from shunter.contracts.base import IN_A_PACKET, Written, check_json


def _default_if_stored(value: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    try:
        return read(value)
    except ValidationError:
        if info.context is IN_A_PACKET:  # An earlier version kept it as an unknown field.
            raise PydanticUseDefault from None
        raise


NEW_FIELD = WrapValidator(_default_if_stored)
"""This marks a field that a producer may have been sending, with a meaning of its own, while
Shunter did not know it. On a topic, such a field is ignored if its value does not fit.
"""


class Extensible(Written):
    """A model that keeps the fields that this version does not know, for a later version to find.

    Nothing has checked or masked those fields. Call `without_unknown` before you show such a model
    to an agent, hash it, or publish it for somebody who may not write to the topic.
    """

    model_config = ConfigDict(extra="allow")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Refuse to give an unknown field as an attribute, since the sender named it."""
            raise AttributeError(f"{type(self).__name__} has no attribute {name}")

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is type(self)
            and self.__dict__ == other.__dict__
            and self.unknown == other.unknown
        )

    @property
    def unknown(self) -> dict[str, Any]:
        """Return the unknown fields at this level, by name."""
        return self.__pydantic_extra__ or {}

    @classmethod
    @cache
    def new_fields(cls) -> dict[str, TypeAdapter[Any]]:
        """Return each field that is marked as `NEW_FIELD`, with its type."""
        return {
            name: TypeAdapter(field.rebuild_annotation())
            for name, field in cls.model_fields.items()
            if NEW_FIELD in field.metadata
        }

    @classmethod
    def unusable(cls, data: dict[str, Any], ignored: Collection[str] = ()) -> list[str]:
        """Return the new fields in a record's data that do not fit, or that are to be ignored."""
        found = []
        for name, kind in cls.new_fields().items():
            if (value := data.get(name)) is not None:
                with suppress(ValidationError):
                    is_default = kind.validate_python(value) == cls.model_fields[name].default
                    if is_default or name not in ignored:
                        continue
                # With no text there is nothing to go on with, so the error names the attachments.
                if name != "attachments" or name in ignored or data.get("text"):
                    found.append(name)
        return found

    def without_unknown(self) -> Self:
        """Drop the unknown fields. A subclass also drops those of the models that it holds."""
        return self.trimmed(0)

    def trimmed(self, room: int) -> Self:
        """Keep the unknown fields at this level that fit in `room` bytes and can be stored."""
        if not self.__pydantic_extra__:
            return self
        kept = {}
        for name, value in self.__pydantic_extra__.items():
            # `schema_` is unknown on the wire, but it is a field's name in Python.
            if room > 0 and name not in type(self).__pydantic_fields__:
                with suppress(ValueError):
                    if (size := len(to_json({name: check_json(value)}))) <= room:
                        kept[name] = value
                        room -= size
        copy = self.model_copy()
        object.__setattr__(copy, "__pydantic_extra__", kept)
        return copy
