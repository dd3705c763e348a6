"""This module lists the signed-in browsers in the ledger, so a sign-out holds on every replica.

A sign-in rests on a signed token: the identity provider's, or one that an API key signs. The
browser's cookie holds a *ticket*, which is that token with random text in place of its signature.
The ledger holds the signature until the sign-out. Neither half is a credential without the other.
The whole token is verified at every call, so a ticket never outlives its key. It outlives its token
only if a provider's `sign_in.lasts` says so. Its end is then written in it, where it cannot be
changed, because the ledger knows a ticket by a hash of the whole.
"""

import secrets
import time
from contextlib import AbstractAsyncContextManager

from sqlalchemy import Connection, bindparam, delete, select

from shunter.contracts import limits
from shunter.gateway import service
from shunter.gateway.callers import TICKET_SECONDS, Caller
from shunter.gateway.problems import Problem
from shunter.ledger.store import Ledger
from shunter.ledger.tables import sign_ins

_TICKET_CHARACTERS = 4050  # A browser drops a larger cookie, and says nothing.
_SIGNATURE = select(sign_ins.c.signature).where(
    sign_ins.c.ticket == bindparam("ticket"), sign_ins.c.at > bindparam("oldest")
)


class SignIns:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def _now(self) -> float:
        return self._ledger.database.clock().timestamp()

    async def begin(self, caller: Caller, token: str, lasts: float | None = None) -> str:
        """Store a sign-in and return its ticket.

        This also removes all expired sign-ins, and the caller's oldest if it has too many.
        """
        claims, _, signature = token.rpartition(".")
        end = "" if lasts is None else f"~{time.time() + lasts:.0f}"
        ticket, now = f"{claims}.{secrets.token_urlsafe()}{end}", self._now()
        if len(ticket) > _TICKET_CHARACTERS:
            detail = "The token is too large for a cookie. Have the provider give it fewer claims."
            raise Problem("too_large", detail)
        owner = self._ledger.key(caller.tenant, caller.name)
        row = {"ticket": self._ledger.key(ticket), "caller": owner, "signature": signature}
        own = select(sign_ins.c.ticket).filter_by(caller=owner)
        surplus = own.order_by(sign_ins.c.at.desc()).offset(limits.SIGN_INS)

        def work(connection: Connection) -> None:
            connection.execute(self._ledger.database.upsert(sign_ins), row | {"at": now})
            connection.execute(delete(sign_ins).where(sign_ins.c.at <= now - TICKET_SECONDS))
            connection.execute(delete(sign_ins).where(sign_ins.c.ticket.in_(surplus)))

        async with _ledger_timeout("you are not signed in"):
            await self._ledger.database.write(work)
        return ticket

    async def token_for(self, ticket: str) -> tuple[str, float | None]:
        """Return the whole token, which has yet to be verified, and any end that the ticket has.

        A sign-in that has been ended is refused.
        """
        given = {"ticket": self._ledger.key(ticket), "oldest": self._now() - TICKET_SECONDS}
        async with _ledger_timeout("your sign-in cannot be checked"):
            signature = await self._ledger.database.read(lambda c: c.scalar(_SIGNATURE, given))
        if signature is None:
            raise Problem("unauthenticated", "This sign-in has ended. Sign in again.")
        claims, _, own = ticket.rpartition(".")
        end = own.partition("~")[2]
        return f"{claims}.{signature}", float(end) if end else None

    async def end(self, ticket: str) -> None:
        remove = delete(sign_ins).filter_by(ticket=self._ledger.key(ticket))
        async with _ledger_timeout("you are still signed in"):
            await self._ledger.database.write(lambda c: c.execute(remove).rowcount)


def _ledger_timeout(consequence: str) -> AbstractAsyncContextManager[None]:
    detail = f"The ledger does not answer, so {consequence}. Try again, or run: shunter doctor"
    return service.outage_timeout(detail)
