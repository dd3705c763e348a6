"""The catalog's entry for a topic that exists already, whose JSON cannot be changed."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from shunter.contracts.base import Id
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.section import Names, Section, listed


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError("expected a topic's whole name, of A-Z, a-z, 0-9, dots, _ and -")
    return name


def steps(path: str) -> list[str]:
    """A path's keys, which are joined by dots. A backslash keeps a dot in its key."""
    return [step.replace(r"\.", ".") for step in re.split(r"(?<!\\)\.", path)]


def _path(path: str) -> str:
    if "" in steps(path) or steps(path)[0] == "$" or re.search(r"\[\d*\]", path):
        raise ValueError("expected keys and list positions joined by dots, such as items.0.sku")
    if path.startswith("$") and not re.fullmatch(r"\$key|\$(header|event)\..+", path):
        raise ValueError("a path that starts with $ is $key, $header.NAME or $event.NAME")
    return path


def _start(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    try:
        return read(value)
    except ValidationError:
        raise ValueError(
            "expected end, beginning, or a time with its zone, such as 2026-01-05T09:00:00Z"
        ) from None


TopicName = Annotated[str, AfterValidator(_topic)]
Path = Annotated[str, AfterValidator(_path)]
Start = Literal["end", "beginning"] | AwareDatetime
Scalar = bool | int | float | str


class Source(Section):
    topic: TopicName
    """Its whole name: the prefix is not added."""
    text: Annotated[list[Path], Field(min_length=1), listed] = ["text"]
    """Several paths give a line each."""
    request_id: Path | None = None
    session_id: Path | None = None
    correlation_id: Path | None = None
    language: Path | None = None
    context: dict[Id, Path] = {}
    """Fields that the topic's writers vouch for."""
    where: dict[Path, Scalar | list[Scalar]] = {}
    """A record is passed over unless each path has its value, or one of its values."""
    tenant: Id = DEFAULT_TENANT
    permissions: Names = []
    intent: Id | None = None
    can_answer: bool = True
    reply_to: TopicName | None = None
    """A topic that exists too, which gets a copy of each result."""
    start: Annotated[Start, WrapValidator(_start)] = "end"
    """Where to begin, the first time only."""

    @model_validator(mode="after")
    def _reads_no_replies(self) -> Self:
        if self.reply_to == self.topic:
            raise ValueError("each reply would be read as a request; give reply_to another topic")
        return self
