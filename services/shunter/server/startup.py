"""This module checks the catalog, the ledger and the encoder before a process joins others."""

import asyncio
import logging
from collections.abc import Callable, Collection

from shunter.bus.interface import Bus
from shunter.catalog import checks
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.heartbeat import Heartbeat
from shunter.core.message import Delivery, Message
from shunter.errors import ShunterError
from shunter.ledger import catalog_history, index_pairing
from shunter.ledger.index_database import VARIABLE
from shunter.ledger.store import Ledger
from shunter.runtime.heartbeats import Heartbeats
from shunter.server.upgrade import check_catalog
from shunter.system.batch_isolation import describe_failure
from shunter.system.clock import wall_clock

log = logging.getLogger(__name__)

INDEX_USERS = {"keeper", "gateway"}
"""No other role reads or writes the event index."""
_LISTEN_SECONDS = 3


async def publish_catalog(bus: Bus, catalog: Catalog) -> None:
    """Put a catalog in force, without recording it in the history."""
    await prepare_for(bus, catalog)
    await bus.publish([Message.of(catalog)])


async def prepare_for(bus: Bus, catalog: Catalog) -> None:
    """Make a catalog's topics before it is published, or a router would wait for them."""
    await bus.ensure(topics.needed_by(catalog))
    await check_catalog(bus, wall_clock, catalog)
    # Now, so that nothing is missed of what is written before a router has followed.
    for name, source in catalog.sources.items():
        group = topics.source_group(name, source)
        await bus.begin(topics.foreign(source.topic), group, source.start)


def last_good_catalog(deliveries: list[Delivery]) -> Catalog | None:
    for delivery in reversed(deliveries):
        try:
            catalog = decode(Catalog, delivery.value)
            if errors := [problem for problem in checks.problems(catalog) if problem.error]:
                raise Unreadable("invalid", errors[0].message)
        except Unreadable as error:
            log.error("Refusing the catalog at %s: %s", delivery.origin, error)
        except Exception as error:
            log.error(
                "Refusing the catalog at %s: %s",
                delivery.origin,
                describe_failure("its check", error),
            )
        else:
            return catalog
    return None


async def catalog_in_force(
    heartbeats: Heartbeats, ledger: Ledger, published: Catalog | None, *, alone: bool
) -> Catalog:
    """Return the catalog to serve. It is the published one, unless this process is `alone`."""
    own = heartbeats.view.catalog
    if published is not None and published.version == own.version:
        return own
    if published is not None and not alone:
        log.warning(
            "The catalog in force (%s) is not this one (%s). "
            "To replace it: shunter catalog apply CATALOG",
            published.version,
            own.version,
        )
        return published
    if published is not None and (
        other := await _living(heartbeats, lambda beat: bool(beat.roles))
    ):
        raise ShunterError(
            f"The process {other.process} is serving another catalog on this ledger. Use another "
            "--ledger, or put this catalog in force first: shunter catalog apply CATALOG"
        )
    number = None
    await prepare_for(heartbeats.bus, own)
    while published is not None and number is None:  # The history keeps what this replaces.
        seen = await catalog_history.entries(ledger)
        number = await catalog_history.append(ledger, seen, published, own, "a starting process")
    await heartbeats.bus.publish([Message.of(own)])
    if number is not None:
        await catalog_history.mark_published(ledger, number)
    return own


async def check_index(ledger: Ledger, roles: Collection[str]) -> None:
    """Raise if these roles could never use the event index. Its own database may be away."""
    index = ledger.index_database
    if index.url:
        index.open()
        if not ledger.database.upgrading:
            await ledger.database.write(index_pairing.begin_if_new)
    pairing = await index.refresh()
    if INDEX_USERS.isdisjoint(roles):
        return
    if pairing:
        index.require(pairing)
    elif index.url:
        log.warning("%s has no effect until the event index is moved: shunter index move", VARIABLE)


async def check_replicas(heartbeats: Heartbeats) -> None:
    """Raise if a live process on these topics has another ledger, or other encoder weights."""
    own, view = heartbeats.compose(), heartbeats.view

    def other_ledger(beat: Heartbeat) -> bool:
        return bool(own.ledger and beat.ledger and own.ledger != beat.ledger)

    def other_weights(beat: Heartbeat) -> bool:
        ours, theirs = own.encoder, beat.encoder
        return bool(ours and theirs and ours[0] == theirs[0] and ours != theirs)

    if other := await _living(heartbeats, other_ledger):
        raise ShunterError(
            f"The process {other.process} uses these topics with another ledger, so each would "
            "drop the other's work. Give every role the same --ledger, or use another --prefix."
        )
    if other := await _living(heartbeats, other_weights):
        raise ShunterError(
            f"The router {other.process} has other weights for {view.catalog.policy.encoder_name}. "
            "Replicas must agree: give all of them one copy of the model."
        )


async def _living(
    heartbeats: Heartbeats, conflicts: Callable[[Heartbeat], bool]
) -> Heartbeat | None:
    """Return the heartbeat of a conflicting process that is heard again, and so is not dead."""
    view = heartbeats.view
    suspects = {
        b.process: b.at for b in view.fleet.alive(view.catalog.policy, view.clock()) if conflicts(b)
    }
    loop = asyncio.get_running_loop()
    end = loop.time() + _LISTEN_SECONDS
    while suspects and loop.time() < end:
        await heartbeats.listen()
        for beat in view.fleet.beats.values():
            if beat.at > suspects.get(beat.process, beat.at) and conflicts(beat):
                return beat
    return None
