"""This module holds the work behind `shunter index move`."""

from shunter.bus.interface import Bus
from shunter.errors import ShunterError
from shunter.ledger import key_rows
from shunter.ledger.erasure.removal import compact
from shunter.ledger.index import move
from shunter.ledger.index_database import VARIABLE
from shunter.ledger.store import Ledger
from shunter.operations.status import policy_in_force
from shunter.server.startup import INDEX_USERS
from shunter.server.upgrade import listed, running


async def move_index(bus: Bus, ledger: Ledger, *, back: bool, all_prefixes: bool) -> int | None:
    """Move the event index, and return how many requests it has, or None if it is there already."""
    database, index = ledger.database, ledger.index_database
    pairing = await index.refresh()
    if not (pairing and pairing.moving) and index.is_apart != back:
        await index.current()  # This checks that the setting names the database that it is in.
        return None
    if index.url is None:
        raise ShunterError(f"Set {VARIABLE} to the URL of the index's own database.")
    await database.refuse_if_upgrading("An event index in a database of its own")
    others = sorted(await database.read(key_rows.deployments) - {ledger.swept_by})
    if others and not all_prefixes:
        raise ShunterError(
            f"The ledger has also served the deployment {listed(others)}, whose index moves too. "
            f"Once its keepers and gateways have {VARIABLE} and are stopped, give --all-prefixes."
        )
    lease = (await policy_in_force(bus)).lease
    if users := await running(bus, database.clock, lease, lambda b: bool(INDEX_USERS & {*b.roles})):
        raise ShunterError(
            f"Nothing was moved. First stop every keeper and gateway: {listed(users)}. "
            "Routers and workers may go on."
        )
    moved = await move.move(ledger, back=back)
    await compact(ledger)  # An SQLite file's free pages would hold what a later erasure must reach.
    return moved
