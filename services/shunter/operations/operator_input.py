"""This module holds the base of what an operator asks for, from Python, HTTP or a command."""

from typing import Any, Self

from pydantic import ConfigDict, ValidationError

from shunter.contracts.base import Model
from shunter.contracts.codec import explain
from shunter.errors import Refused


class OperatorInput(Model):
    """An unknown field is refused, since a misspelt one could widen what is acted on."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """Return the checked input, or raise `Refused`."""
        try:
            return cls.model_validate({name: v for name, v in fields.items() if v is not None})
        except ValidationError as error:
            raise Refused(explain(error)) from None
