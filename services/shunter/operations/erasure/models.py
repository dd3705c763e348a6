"""This module defines what an operator asks to have erased, and the report of an erasure."""

from typing import Any, Self

from pydantic import StrictBool, field_validator, model_validator

from shunter.contracts import limits
from shunter.contracts.base import Id, Model
from shunter.contracts.request import DEFAULT_TENANT
from shunter.core.personal_data import Doubt, Link, Obstacle
from shunter.operations.operator_input import OperatorInput


class Erasure(OperatorInput):
    """This names a person in exactly one way: by `field`, `session_id` or `request_id`."""

    field: dict[Id, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """One field with the person's value, as in `{"customer_id": "c-7"}`."""
    session_id: Id | None = None
    """The session whose turns are erased."""
    request_id: Id | None = None
    """The request that is erased."""
    tenant: Id = DEFAULT_TENANT
    """The tenant. No other tenant's requests are read."""
    cancel: StrictBool = False
    """Whether to cancel open requests first, which undoes their side effects that have an undo."""
    dry_run: StrictBool = False
    """Whether only to say what would be erased."""

    @field_validator("field")
    @classmethod
    def _is_one_value(cls, field: dict[str, Any]) -> dict[str, Any]:
        if len(field) > 1:
            raise ValueError(f"expected one field, and got {len(field)}; erase by each in turn")
        for value in field.values():
            if type(value) not in (str, int):
                raise ValueError("expected a text or a whole number as its value")
            if not (text := str(value)) or text != text.strip():
                raise ValueError("the value is empty, or begins or ends with a space")
            if len(text) > limits.ERASED_VALUE_CHARACTERS:
                raise ValueError(f"the value has over {limits.ERASED_VALUE_CHARACTERS} characters")
        return field

    @model_validator(mode="after")
    def _names_a_person(self) -> Self:
        if sum(map(bool, (self.field, self.session_id, self.request_id))) != 1:
            raise ValueError("give exactly one of a field, a session and a request")
        return self


class ErasedRequest(Model):
    """This is one of the person's requests."""

    request_id: str
    """The id of the request."""
    why: Link
    """Why it is taken to be theirs."""
    obstacle: Obstacle | None = None
    """In a dry run, what keeps it from being erased now."""


class LeftRequest(Model):
    """This is a request that stays, although it may hold some of the person's data."""

    request_id: str
    """The id of the request."""
    why: Doubt
    """Why it may hold some."""


class ErasureReport(Model):
    """This says what an erasure has removed, or would remove, and what it cannot reach."""

    dry_run: bool
    """Whether nothing was changed."""
    requests: list[ErasedRequest]
    """The person's requests, each with its texts, fields, side effects, calls and events."""
    cancelled: int = 0
    """How many of those were cancelled first."""
    files: int
    """How many files they had."""
    signals: int
    """How many signals had the person's field, or had woken their requests."""
    earlier_effects: int
    """How many results of `once_per` side effects had outlasted the person's requests."""
    records: int
    """How many of their records were on the embedded bus."""
    left: list[LeftRequest]
    """The requests that an operator should look at."""
    not_reached: list[str]
    """Where else the person's data may be, as sentences."""

    @property
    def is_empty(self) -> bool:
        return not (self.requests or self.signals or self.earlier_effects or self.records)
