"""Between JSON data and the parts of A2A's messages, in both directions."""

from collections.abc import Iterable
from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict  # type: ignore[import-untyped]

TEXT, JSON = "text/plain", "application/json"


def exact(value: Any) -> Any:
    """Protobuf holds every number as a double, so a long order number travels as text."""
    if isinstance(value, dict):
        return {name: exact(item) for name, item in value.items()}
    if isinstance(value, list):
        return [exact(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def whole(value: Any) -> Any:
    """And order 1001 comes back as 1001.0."""
    if isinstance(value, dict):
        return {name: whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [whole(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


def data_part(value: Any) -> Part:
    part = Part(media_type=JSON)
    ParseDict(exact(value), part.data)
    return part


def text_in(parts: Iterable[Part], between: str = "\n") -> str:
    return between.join(part.text for part in parts if part.HasField("text"))


def data_in(parts: Iterable[Part]) -> list[Any]:
    """A file is given as the part that names or holds it. No URL is ever fetched."""
    return [
        whole(MessageToDict(part.data)) if part.HasField("data") else MessageToDict(part)
        for part in parts
        if part.WhichOneof("content") not in ("text", None)
    ]


def values_in(metadata: Any) -> dict[str, Any]:
    values: dict[str, Any] = whole(MessageToDict(metadata))
    return values
