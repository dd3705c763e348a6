"""This module holds a process's encryption keys, and encrypts and decrypts with them.

The environment gives the keys. The ledger says which of them is current, so that all processes
agree. An encrypted value is a marker, its key's id, a random nonce, and the output of
AES-256-GCM-SIV (RFC 8452). Plain GCM allows only 2**32 random nonces for a key, which heavy traffic
would use up in days.
"""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from shunter.errors import KeyMissing, ShunterError
from shunter.system.credentials import secret

VARIABLE = "SHUNTER_ENCRYPTION_KEYS"
CLEAR = "clear"
"""This stands for a key's id in the time before encryption began."""
MARKER = b64decode("/enc")
"""An encrypted value begins with this. No text in UTF-8 does."""

_KEY = re.compile(r"[A-Za-z0-9+/_-]{43}=?")
_KEY_BYTES, _ID_BYTES, _NONCE_BYTES = 32, 6, 12
_HEADER_BYTES = len(MARKER) + _ID_BYTES
_STRANGERS = 10_000


class KeyUse(NamedTuple):
    """This is the ledger's note of a key that it has used. It holds nothing secret."""

    id: str
    since: float
    until: float | None
    """When another key replaced it. It is None for the current key."""
    retired: bool


class KeyNotListed(Exception):
    """A value names a key that this process has not heard of. Only the ledger can say why."""

    def __init__(self, key_id: str) -> None:
        self.key_id = key_id


class Key:
    def __init__(self, material: bytes) -> None:
        # A process with no key does not pay for these imports.
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        def derive(purpose: bytes, size: int = _KEY_BYTES) -> bytes:
            return HKDF(SHA256(), size, salt=None, info=b"shunter " + purpose).derive(material)

        self.id = derive(b"id", _ID_BYTES).hex()
        self.header = MARKER + bytes.fromhex(self.id)
        self.signing_key = derive(b"signing")
        self._cipher, self._refusal = AESGCMSIV(derive(b"encryption")), InvalidTag

    def encrypt(self, value: bytes, place: bytes) -> bytes:
        """Encrypt a value that is not empty. It can be decrypted only for the same `place`."""
        nonce = os.urandom(_NONCE_BYTES)
        return self.header + nonce + self._cipher.encrypt(nonce, value, place)

    def decrypt(self, value: bytes, place: bytes) -> bytes | None:
        """Return None unless this key encrypted exactly this value for this place."""
        body = memoryview(value)[_HEADER_BYTES:]
        with suppress(self._refusal, ValueError):
            return self._cipher.decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], place)
        return None


class Keyring:
    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.given = {key.id: key for key in keys}
        """This process's keys, in the variable's order."""
        self.listed: dict[str, KeyUse] = {}
        """The keys that the ledger has used, as it last said."""
        self.current: Key | None = None
        self.is_watched = bool(keys)
        """Whether to keep reading the ledger's list. With no key, that waits for a sign of need."""
        self._strangers: set[str] = set()

    @classmethod
    def from_environment(cls) -> Self:
        """Read the keys, if any are set. No error quotes one."""
        if not _is_set(VARIABLE):
            if _is_set(misspelt := VARIABLE.removesuffix("S")):
                raise KeyMissing(f"{misspelt} is set, and has no effect. Name it {VARIABLE}.")
            return cls()
        try:
            texts = secret(VARIABLE).removeprefix("\ufeff").replace(",", " ").split()
        except ShunterError as error:
            raise KeyMissing(str(error)) from None
        for number, text in enumerate(texts or [""], 1):
            if not _KEY.fullmatch(text):
                raise KeyMissing(
                    f"Key {number} of {VARIABLE} is malformed. Expected {_KEY_BYTES} bytes in "
                    f"base64, which is 44 characters, and found {len(text)} characters. "
                    "`shunter keys new` prints a key."
                )
        return cls([Key(b64decode(text.rstrip("=") + "=", altchars="-_")) for text in texts])

    def follow(self, uses: Sequence[KeyUse]) -> None:
        """Take in what the ledger says, and raise if this process lacks its current key.

        A ledger that has gone back to before its encryption names none. The current key then stays.
        """
        self.listed = {use.id: use for use in uses}
        for use in uses:
            if use.until is None:
                self.require([use.id])
                self.current = self.given[use.id]

    @property
    def in_use(self) -> list[str]:
        """Return the ids of the keys that the ledger has used and not retired."""
        return [use.id for use in self.listed.values() if not use.retired and use.id != CLEAR]

    def is_retired(self, key_id: str) -> bool:
        return key_id in self.listed and self.listed[key_id].retired

    def require(self, key_ids: Collection[str]) -> None:
        if lacking := [key_id for key_id in key_ids if key_id not in self.given]:
            has = f"holds only {', '.join(self.given)}" if self.given else "is not set"
            raise KeyMissing(
                f"This deployment has data that is encrypted with the key {lacking[0]}, and "
                f"{VARIABLE} {has}. Give this process the same keys as the others."
            )

    def key_of(self, value: bytes) -> Key | None:
        """Return the key that a value names, or None if it only looks like one of ours.

        For an id that is new to this process, this raises `KeyNotListed`. The caller then reads
        the ledger's list again, calls `note_checked`, and asks once more.
        """
        if (key_id := key_id_in(value)) is None:
            return None
        if key := self.given.get(key_id):
            return key
        if key_id in self.in_use:
            self.require([key_id])
        if key_id not in self._strangers:
            raise KeyNotListed(key_id)
        return None

    def note_checked(self, key_id: str) -> None:
        if len(self._strangers) >= _STRANGERS:
            self._strangers.clear()
        self._strangers.add(key_id)


def key_id_in(value: bytes) -> str | None:
    """Return the id of the key that a value says it is encrypted with, if it says so."""
    if len(value) > _HEADER_BYTES and value.startswith(MARKER):
        return value[len(MARKER) : _HEADER_BYTES].hex()
    return None


def new_key() -> str:
    return b64encode(os.urandom(_KEY_BYTES)).decode()


def _is_set(name: str) -> bool:
    return bool(os.environ.get(name, "").strip() or os.environ.get(f"{name}_FILE"))
