"""This module seals Shunter's own records, to tell them from others on an internal topic.

The fence stops a packet that was altered, but it cannot tell who put a verdict beside a genuine
packet. So each internal record is sealed for its topic. A copy of a sealed record is still sealed,
and it is the fence that stops such a copy.

With no encryption, the seal is a keyed hash in a header. Its key is kept in the ledger, which every
process can reach and which has to be trusted anyway. With encryption, the value is encrypted, which
also authenticates it. Only heartbeats are then still signed, with a key that is derived from the
current one: they hold no caller's data, and a process with other keys must be able to read them.

The embedded bus seals nothing, because its records are in the ledger.
"""

import hmac
import secrets
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Self

from shunter.ledger.database import Database
from shunter.ledger.key_rows import SIGNING_KEY_ROW
from shunter.ledger.tables import identity
from shunter.system.keyring import CLEAR

HEADER = "shunter-seal"


@dataclass(frozen=True)
class Signer:
    database: Database
    ledgers_key: bytes | None = field(repr=False)
    """This signs until encryption begins, and what it signed is accepted until it is retired."""

    @classmethod
    async def from_ledger(cls, database: Database) -> Self:
        """Return this ledger's signer. With no encryption, the first to ask creates its key."""
        keys = database.keys
        if keys.current and (CLEAR not in keys.listed or keys.is_retired(CLEAR)):
            return cls(database, None)
        keep_first = database.upsert(identity, name=identity.c.name).returning(identity.c.name)
        row = {"row": SIGNING_KEY_ROW, "name": secrets.token_hex(32)}
        stored = await database.write(lambda connection: connection.scalar(keep_first, row))
        return cls(database, bytes.fromhex(stored))

    def seal(
        self, topic: str, value: bytes | None, *, encrypt: bool
    ) -> tuple[bytes | None, bytes | None]:
        """Return the value to publish, and its signature if it needs one."""
        current = self.database.keys.current
        if current and encrypt and value:
            return current.encrypt(value, topic.encode()), None
        key = current.signing_key if current else self.ledgers_key
        return value, key and _sign(key, topic, value)

    def decrypt(self, topic: str, value: bytes) -> bytes | None:
        """Return what a genuine encrypted record holds. This raises as `Keyring.key_of` does."""
        keys = self.database.keys
        key = keys.key_of(value)
        return key.decrypt(value, topic.encode()) if key and not keys.is_retired(key.id) else None

    def verify(self, topic: str, value: bytes | None, signature: bytes) -> bool:
        keys = self.database.keys
        for key_id in (CLEAR, *keys.given):
            key = self.ledgers_key if key_id == CLEAR else keys.given[key_id].signing_key
            if key and hmac.compare_digest(_sign(key, topic, value), signature):
                return not keys.is_retired(key_id)
        keys.is_watched = True  # The others may have begun to use a key that this process lacks.
        return False


def _sign(key: bytes, topic: str, value: bytes | None) -> bytes:
    signed = f"{topic} ".encode() + (value or b"")
    return blake2b(signed, key=key, digest_size=16).hexdigest().encode()
