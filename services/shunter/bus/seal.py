"""Telling Shunter's own records from whatever else is written to an internal topic.

The fence stops a packet that was altered, but cannot tell who put a verdict beside a genuine one.
So each internal record carries a keyed hash of its topic and value. The key is kept in the ledger,
which every process can reach and which has to be trusted anyway. A copy of a sealed record is
still sealed, and is the fence's to stop.

The embedded bus needs none of this, since whoever can write to it can write to the ledger.
"""

import hmac
import secrets
from dataclasses import dataclass, field
from hashlib import blake2b

from shunter.ledger.database import Database
from shunter.ledger.tables import identity

HEADER = "shunter-seal"
_ROW = 2  # the first holds the ledger's name, which is no secret


@dataclass(frozen=True)
class Seal:
    key: bytes = field(repr=False)

    @classmethod
    async def kept_in(cls, database: Database) -> "Seal":
        """The first process to ask makes the key."""
        keep = database.upsert(identity, name=identity.c.name).returning(identity.c.name)
        row = {"row": _ROW, "name": secrets.token_hex(32)}
        return cls(bytes.fromhex(await database.write(lambda c: c.scalar(keep, row))))

    def of(self, topic: str, value: bytes | None) -> bytes:
        sealed = f"{topic} ".encode() + (value or b"")
        return blake2b(sealed, key=self.key, digest_size=16).hexdigest().encode()

    def fits(self, topic: str, value: bytes | None, found: bytes) -> bool:
        return hmac.compare_digest(self.of(topic, value), found)
