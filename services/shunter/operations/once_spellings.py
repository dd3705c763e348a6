"""This module gives `once_per` claims the names that the last release looks for, in a downgrade.

This version takes "o1001" and "O1001" for one order, and names the claim in upper case. The last
release looks only for the name as the call spelt it, and would otherwise pay again.
"""

from collections.abc import Collection
from functools import partial
from itertools import product

from sqlalchemy import Connection, select, union, update

from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.core.ledger_entry import Claim, Entry
from shunter.ledger import lasting_claims
from shunter.ledger.store import Ledger
from shunter.ledger.tables import claims, requests, usage
from shunter.worker.effect_keys import once_as_spelt


def respelt(entry: Entry, catalog: Catalog | None) -> Entry:
    """Return the entry with the `once_per` names that the last release would have given."""
    tenant = entry.packet.request.tenant
    for claim in entry.claims:
        if claim.once and catalog and (tool := catalog.tools.get(claim.tool)) and tool.once_per:
            once = once_as_spelt(tenant, claim.tool, tool, claim.arguments)
            entry = entry if once == claim.once else entry.with_claim(claim.but(once=once))
    return entry


async def respell_lasting(ledger: Ledger, catalog: Catalog) -> None:
    """Do the same for the claims whose requests retention has removed."""
    served = union(select(usage.c.tenant), select(requests.c.tenant))
    tenants = await ledger.database.read(lambda connection: connection.scalars(served).all())

    def rename(stored: str, claim: Claim, connection: Connection) -> None:
        name = ledger.key(str(claim.once))
        values = {"request": f"once:{name}", "once": name, "claim": encode(claim)}
        connection.execute(update(claims).filter_by(once=stored).values(values))

    async for page in lasting_claims.kept_whole(ledger, catalog):
        for stored, claim, _ in page:
            if once := _other_name(claim, catalog, tenants):
                await ledger.database.write(partial(rename, stored, claim.but(once=once)))


def _other_name(claim: Claim, catalog: Catalog, tenants: Collection[str]) -> str | None:
    """Such a claim does not say whose it is, so each tenant is tried."""
    if (tool := catalog.tools.get(claim.tool)) is None:
        return None
    texts = {n: v for n in tool.once_per if isinstance(v := claim.arguments.get(n), str)}
    _as_spelt, *folded = product(*(dict.fromkeys([v, v.upper()]) for v in texts.values()))
    for values, tenant in product(folded, tenants):
        arguments = claim.arguments | dict(zip(texts, values, strict=True))
        if claim.once == once_as_spelt(tenant, claim.tool, tool, arguments):
            return once_as_spelt(tenant, claim.tool, tool, claim.arguments)
    return None
