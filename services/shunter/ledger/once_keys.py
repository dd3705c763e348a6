"""This module keeps a `once_per` side effect from being made again after its request is gone.

The effect's row is found by a keyed hash, so the arguments need not be stored. After retention the
row also has:

- the claim, with hashes in place of its arguments. It is encrypted with a key that follows from the
  `once_per` values, so only a call that repeats those can read the result.
- keyed hashes of its owners: its request, its session and its fields. An erasure finds it by these,
  and removes both them and the claim.

`once` is always the hash in a claim's column of that name.
"""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, select

from shunter.contracts.codec import encode, parse
from shunter.core.ledger_entry import Claim
from shunter.core.rules.consent import argument_hashes
from shunter.ledger import hash_key
from shunter.ledger.batches import among
from shunter.ledger.tables import once_keys

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


@dataclass(frozen=True)
class Hasher:
    secret: bytes = field(repr=False)

    def key(self, once: str) -> str:
        return self._hash(once, b"once", 16).hex()

    def tags(self, owners: Iterable[str]) -> set[str]:
        return {self._hash(owner, b"owner", 12).hex() for owner in owners}

    def erased_row(self, prefix: str, once: str, *, undoes: bool) -> dict[str, Any]:
        """Return the row that says only that the effect was made."""
        row = {"key": self.key(once), "prefix": prefix, "undoes": undoes}
        return row | {"owners": None, "claim": None}

    def row(self, prefix: str, once: str, claim: Claim, owners: Iterable[str]) -> dict[str, Any]:
        """Return the row from which a later call gets the effect's result."""
        approvals = tuple(approval.but(before={}, after={}) for approval in claim.approvals)
        hashed = {"arguments": argument_hashes(claim.arguments), "approvals": approvals}
        kept, nonce = claim.but(**hashed, once=None, remains="result"), os.urandom(_NONCE_BYTES)
        return self.erased_row(prefix, once, undoes=bool(claim.undoes)) | {
            "owners": " ".join(sorted(self.tags(owners))),
            "claim": nonce + self._cipher(once).encrypt(nonce, encode(kept), None),
        }

    def open(self, once: str, sealed: bytes) -> Claim:
        opened = self._cipher(once).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        return Claim.model_validate(parse(opened))

    def _cipher(self, once: str) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # It is slow to import.

        return AESGCM(self._hash(once, b"claim", 32))

    def _hash(self, text: str, purpose: bytes, size: int) -> bytes:
        return blake2b(text.encode(), key=self.secret, person=purpose, digest_size=size).digest()


def find(connection: Connection, once: Collection[str]) -> Claim | None:
    """Return what remains of the claim that held one of these, if its request is gone."""
    if (secret := hash_key.read(connection)) is None:
        return None
    hasher = Hasher(secret)
    named = {hasher.key(each): each for each in once}
    query = select(once_keys).where(among(connection.dialect, once_keys.c.key))
    if (row := connection.execute(query, {"among": list(named)}).first()) is None:
        return None
    if row.claim is not None:
        return hasher.open(named[row.key], row.claim)
    erased = Claim(key="", tool="", agent="", arguments={}, holder="", state="done")
    return erased.but(remains="nothing", undoes="(erased)" if row.undoes else None)
