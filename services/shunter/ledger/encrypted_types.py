"""This module defines the types of the columns that hold callers' data or a secret.

They encrypt what is bound to a statement, and decrypt what it returns. So SQL cannot compare or
search such a column. A value that was stored in the clear is returned as it is. So is a damaged
one, whose reader then finds that it cannot be parsed.
"""

from base64 import b64decode, b64encode
from typing import Any

from sqlalchemy import Column, Dialect, Table
from sqlalchemy.types import LargeBinary, Text, TypeDecorator

from shunter.system.keyring import MARKER, Keyring

_PLACE = b"the ledger"  # No topic has a space in its name.
_TEXT_MARKER = b64encode(MARKER).decode()
_ATTRIBUTE = "shunter_keyring"
_NO_KEYS = Keyring()


def attach(dialect: Dialect, keys: Keyring) -> None:
    """Give an engine its keys. Its dialect is all that SQLAlchemy tells a type about it."""
    setattr(dialect, _ATTRIBUTE, keys)


def keys_of(dialect: Dialect) -> Keyring:
    return getattr(dialect, _ATTRIBUTE, _NO_KEYS)


def encrypt(keys: Keyring, value: bytes) -> bytes:
    return keys.current.encrypt(value, _PLACE) if keys.current and value else value


def decrypt(keys: Keyring, value: bytes) -> bytes:
    """Call this inside a transaction, which `Database` runs again if a key turns out to be new."""
    key = keys.key_of(value)
    return (key and key.decrypt(value, _PLACE)) or value


class EncryptedBytes(TypeDecorator[bytes]):
    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and encrypt(keys_of(dialect), value)

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        is_marked = isinstance(value, bytes) and value.startswith(MARKER)
        return decrypt(keys_of(dialect), value) if is_marked else value


class EncryptedText(TypeDecorator[str]):
    """An encrypted text is stored in base64."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value and (keys := keys_of(dialect)).current:
            return b64encode(encrypt(keys, value.encode())).decode()
        return value

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        if not (isinstance(value, str) and value.startswith(_TEXT_MARKER)):
            return value
        try:
            return decrypt(keys_of(dialect), b64decode(value, validate=True)).decode()
        except ValueError:  # Whatever is not decrypted begins with the marker, so it is not UTF-8.
            return value


def encrypted_columns(table: Table) -> list[Column[Any]]:
    return [c for c in table.c if isinstance(c.type, EncryptedBytes | EncryptedText)]
