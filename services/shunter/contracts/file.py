"""This module defines a file, which is attached to a caller's message or to an agent's answer.

A reference to stored bytes names no request. It is always looked up in the request that holds it,
so no reference can reach another request's file.
"""

import binascii
import hashlib
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from mimetypes import MimeTypes
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from shunter.contracts import limits
from shunter.contracts.base import Carried
from shunter.contracts.broken_unicode import well_formed
from shunter.contracts.catalog_section import listed
from shunter.contracts.codec import explain

ONLY_FILES = "(attachment)"
"""The text of a message that has attachments and no words."""
ANY_BYTES = "application/octet-stream"
STORED = "^[0-9a-f]{64}$"

_WORD = r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}"
_KIND = re.compile(rf"{_WORD}/{_WORD}", re.IGNORECASE | re.ASCII)
_CHARSET = re.compile(r'; *charset="?([\w-]{1,40})', re.IGNORECASE | re.ASCII)
_PARAMETER_CHARACTERS = 100
_URL = re.compile(r"(https?|s3|gs)://[^/?#\s]\S*", re.IGNORECASE | re.ASCII)
# Python's own table lacks these in some of the versions that Shunter supports.
_OFFICE = "application/vnd.openxmlformats-officedocument."
_SUFFIXES = {
    ".docx": _OFFICE + "wordprocessingml.document",
    ".md": "text/markdown",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".xlsx": _OFFICE + "spreadsheetml.sheet",
}


class TooLarge(ValueError):
    """A file, or the files of one message, pass their limit in bytes."""


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        try:  # Mail breaks base64 into lines, and its APIs use the alphabet for URLs.
            digits = value.encode("ascii").translate(bytes.maketrans(b"-_", b"+/"), b" \t\r\n")
            value = binascii.a2b_base64(digits + b"=" * (-len(digits) % 4), strict_mode=True)
        except ValueError:
            raise ValueError("expected base64, or bytes in Python") from None
    if not isinstance(value, bytes | bytearray | memoryview):
        raise ValueError("expected base64, or bytes in Python")
    _check_size(len(data := bytes(value)))
    return data


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise TooLarge(f"the file has {size:,} bytes, over {limits.FILE_BYTES:,}")


def _name(name: str) -> str:
    if not name.strip() or re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError("must not be blank, or contain control characters")
    return name


def _media_type(text: str) -> str:
    if not text:
        return text
    kind, semicolon, parameters = text.strip().partition(";")
    if not (_KIND.fullmatch(kind.strip()) and parameters.isprintable()):
        raise ValueError("expected a media type such as application/pdf")
    # Mail repeats the file's name as a parameter, which may be long or in any script.
    if len(parameters) > _PARAMETER_CHARACTERS or not parameters.isascii():
        charset = _CHARSET.search(text)
        semicolon, parameters = (";", f" charset={charset[1]}") if charset else ("", "")
    return kind.strip().lower() + semicolon + parameters


def _url(url: str) -> str:
    if not (_URL.fullmatch(url) and url.isprintable()):
        raise ValueError("expected an https, http, s3 or gs URL; give bytes as data")
    return url


def _is_none(value: Any) -> bool:
    return value is None


class File(Carried):
    """A file is attached to a request, a reply or an answer. Give it either `data` or a `url`."""

    name: str = Field(max_length=limits.FILE_NAME_CHARACTERS)
    """The sender's name for the file, such as `receipt.pdf`. Never use it as a path."""
    media_type: str = ""
    """The type that the sender states, such as `application/pdf`, or else that of the name."""
    url: str | None = Field(default=None, max_length=limits.URL_CHARACTERS, exclude_if=_is_none)
    """Where the file is, if its bytes were not sent. Shunter passes it on, and never fetches it."""
    data: bytes | None = Field(default=None, exclude_if=_is_none, repr=False)
    """The file's bytes, which are base64 in JSON. A result has `stored` in their place."""
    stored: str | None = Field(default=None, pattern=STORED, exclude_if=_is_none)
    """The key of the bytes among their request's files, which is their SHA-256. Shunter sets it."""
    size: int | None = Field(default=None, ge=0, exclude_if=_is_none)
    """How many bytes the file has, unless it has a `url`. Shunter sets it."""

    _check_name = field_validator("name")(_name)
    _check_media_type = field_validator("media_type")(_media_type)
    _check_url = field_validator("url")(_url)
    _decode_data = field_validator("data", mode="before", json_schema_input_type=str)(_bytes)

    @field_serializer("data", when_used="json-unless-none")
    def _encode_data(self, data: bytes) -> str:
        return b64encode(data).decode()

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        """Avro and Protobuf cannot leave a field out, so a blank one means "not given"."""
        if not isinstance(given, dict):
            return given
        kept = {name: value for name, value in given.items() if value not in (None, "")}
        return kept | {"data": b""} if given.get("data") == "" and "url" not in kept else kept

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        has_bytes = self.data is not None or (self.stored is not None and self.size is not None)
        if has_bytes == (self.url is not None):
            raise ValueError("give either url or data")
        derived: dict[str, Any] = {"media_type": self.media_type or media_type_of(self.name)}
        if self.data is not None:
            derived |= {"stored": hashlib.sha256(self.data).hexdigest(), "size": len(self.data)}
        elif self.url:
            derived |= {"stored": None, "size": None}
        self.__dict__.update(derived)
        return self

    @property
    def kind(self) -> str:
        """The media type without its parameters, such as `text/plain`."""
        return self.media_type.partition(";")[0]


def reference(file: File) -> File:
    """Return the file without its bytes, and without any field that this version does not know."""
    copy = file.but(data=None)
    object.__setattr__(copy, "__pydantic_extra__", {})
    return copy


def references(files: Iterable[File]) -> list[File]:
    return [reference(file) for file in files]


def names_of(files: Iterable[File]) -> str:
    """Return the text of an answer that has only files."""
    return ", ".join(file.name for file in files)


def _within_limit(files: list[File]) -> list[File]:
    if (size := sum(file.size or 0 for file in files)) > limits.MESSAGE_FILE_BYTES:
        raise TooLarge(f"the files have {size:,} bytes, over {limits.MESSAGE_FILE_BYTES:,}")
    return files


Files = Annotated[list[File], Field(max_length=limits.FILES), AfterValidator(_within_limit)]
"""The files of one message or one answer."""


def files_from(given: Any) -> list[File]:
    """Return what users' code gave as files: each is a `File`, a dict of its fields or a path.

    Raise ValueError if one is not valid, or if they pass a limit.
    """
    items = [given] if isinstance(given, File | Mapping | os.PathLike | str | bytes) else given
    if not isinstance(items, Iterable):
        raise ValueError(f"expected a list of files, not {type(items).__name__}")
    files: list[File] = []
    for item in items:
        if len(files) == limits.FILES:
            raise ValueError(f"there may be {limits.FILES} files")
        try:
            files.append(File.model_validate(_fields_of(item)))
        except ValueError as error:
            raise _naming(f"file {len(files) + 1}", error) from None
        _within_limit(files)
    return files


def _naming(place: str, error: ValueError) -> ValueError:
    causes, why = [error], str(error)
    if isinstance(error, ValidationError):
        causes, why = (
            [each.get("ctx", {}).get("error", error) for each in error.errors()],
            explain(error),
        )
    return (TooLarge if TooLarge in map(type, causes) else ValueError)(f"{place}: {why}")


def _fields_of(item: Any) -> dict[str, Any]:
    if isinstance(item, os.PathLike):
        path = Path(item)
        try:
            _check_size(path.stat().st_size)
            with path.open("rb") as opened:  # A pipe has no size, and may never end.
                return {"name": well_formed(path.name), "data": opened.read(limits.FILE_BYTES + 1)}
        except OSError as error:
            raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    if isinstance(item, File):
        item = vars(item) | (item.model_extra or {})
    if not isinstance(item, Mapping):
        raise ValueError(f"expected a File, a dict or a pathlib.Path, not {type(item).__name__}")
    if unknown := [str(name) for name in item if name not in File.model_fields]:
        raise ValueError(f"a file has no field {unknown[0][:50]}")
    if item.get("stored") and item.get("data") is None and not item.get("url"):
        raise ValueError("give either url or data; a stored file belongs to its own request")
    return dict(item)


def with_stand_in_text(fields: Any) -> Any:
    """Give `ONLY_FILES` as the text of a message's fields, if they have attachments and no text."""
    if isinstance(fields, dict) and fields.get("attachments"):
        text = fields.get("text")
        if text is None or (isinstance(text, str) and not text.strip()):
            return fields | {"text": ONLY_FILES}
    return fields


def media_type_of(name: str) -> str:
    """Return the media type that a name's suffix stands for. It is the same on every machine."""
    suffix = name[name.rfind(".") :].lower()
    return _SUFFIXES.get(suffix) or _known_types().get(suffix, ANY_BYTES)


@cache
def _known_types() -> dict[str, str]:
    return MimeTypes().types_map[True]


def _range(text: str) -> str:
    if not re.fullmatch(rf"\*/\*|{_WORD}/(\*|{_WORD})", text := text.strip().lower()):
        raise ValueError("expected a media type such as application/pdf, image/* or */*")
    return text


MediaTypes = Annotated[list[Annotated[str, BeforeValidator(str), AfterValidator(_range)]], listed]


def is_among(kind: str, media_types: Sequence[str]) -> bool:
    """Return whether a media type without parameters is one of those that a catalog lists."""
    return any(each in (kind, "*/*", f"{kind.partition('/')[0]}/*") for each in media_types)
