"""What a process checks before it joins others: the catalog, the ledger and the encoder."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime

from shunter.bus.interface import Bus
from shunter.bus.message import Delivery, Message
from shunter.catalog import check
from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode
from shunter.contracts.heartbeat import Heartbeat
from shunter.errors import ShunterError
from shunter.host import Host

log = logging.getLogger(__name__)

Listen = Callable[[], Awaitable[None]]
"""Hears the next heartbeats, or none within a second."""

_LISTEN_SECONDS = 3


async def publish_catalog(bus: Bus, catalog: Catalog) -> None:
    """Put a catalog in force. Its agents' topics come first, or a router would wait for them."""
    await bus.ensure(topics.needed_by(catalog))
    # Now, so that nothing is missed of what is written before a router has followed.
    for name, source in catalog.sources.items():
        group = topics.source_group(name, source)
        await bus.begin(topics.foreign(source.topic), group, source.start)
    await bus.publish([Message.of(catalog)])


def last_good_catalog(deliveries: list[Delivery]) -> Catalog | None:
    for delivery in reversed(deliveries):
        try:
            catalog = decode(Catalog, delivery.value)
            if errors := [problem for problem in check.problems(catalog) if problem.error]:
                raise Unreadable("invalid", errors[0].message)
        except Unreadable as error:
            log.error("Refusing the catalog at %s: %s", delivery.origin, error)
        else:
            return catalog
    return None


def heartbeats_in(deliveries: list[Delivery], now: datetime) -> list[Heartbeat]:
    """Each process's latest. One without the seal can only say that it has another ledger."""
    beats = []
    for delivery in {(d.key, d.forged): d for d in deliveries}.values():
        try:
            beat = decode(Heartbeat, delivery.value)
        except Unreadable as error:
            log.warning("Passing over the heartbeat at %s: %s", delivery.origin, error)
            continue
        if not delivery.forged:
            beats.append(beat)
        elif beat.at.tzinfo:
            name = f"{beat.process} (unsealed)"
            beats.append(Heartbeat(process=name, at=min(beat.at, now), ledger=beat.ledger))
    return beats


async def catalog_in_force(
    host: Host, published: Catalog | None, listen: Listen, *, alone: bool
) -> Catalog:
    """On Kafka it is the published one. A process that is `alone` brings its own."""
    own = host.catalog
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
        other := await _living(host, listen, lambda beat: bool(beat.roles))
    ):
        raise ShunterError(
            f"The process {other.process} is serving another catalog on this ledger. Use another "
            "--ledger, or put this catalog in force first: shunter catalog apply CATALOG"
        )
    await publish_catalog(host.bus, own)
    return own


async def check_replicas(host: Host, own: Heartbeat, listen: Listen) -> None:
    def other_ledger(beat: Heartbeat) -> bool:
        return bool(own.ledger and beat.ledger and own.ledger != beat.ledger)

    def other_weights(beat: Heartbeat) -> bool:
        ours, theirs = own.encoder, beat.encoder
        return bool(ours and theirs and ours[0] == theirs[0] and ours != theirs)

    if other := await _living(host, listen, other_ledger):
        raise ShunterError(
            f"The process {other.process} uses these topics with another ledger, so each would "
            "drop the other's work. Give every role the same --ledger, or use another --prefix."
        )
    if other := await _living(host, listen, other_weights):
        raise ShunterError(
            f"The router {other.process} has other weights for {host.catalog.policy.encoder_name}. "
            "Replicas must agree: give all of them one copy of the model."
        )


async def _living(
    host: Host, listen: Listen, objects: Callable[[Heartbeat], bool]
) -> Heartbeat | None:
    """A process to object to that is heard again, and so was not just killed."""
    suspects = {
        b.process: b.at for b in host.fleet.alive(host.catalog.policy, host.clock()) if objects(b)
    }
    loop = asyncio.get_running_loop()
    end = loop.time() + _LISTEN_SECONDS
    while suspects and loop.time() < end:
        await listen()
        for beat in host.fleet.beats.values():
            if beat.at > suspects.get(beat.process, beat.at) and objects(beat):
                return beat
    return None
