"""This module holds the work behind `shunter keys`: the steps by which a key is rotated."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

from shunter.bus.kafka.topic_specs import TopicOverrides
from shunter.contracts import topics
from shunter.errors import ShunterError
from shunter.ledger import key_rows, reencryption
from shunter.ledger.database import KEYS_SECONDS, Database
from shunter.operations.status import catalog_in_force, fleet_on, policy_in_force
from shunter.server import encryption
from shunter.server.connections import Connections
from shunter.server.settings import Settings
from shunter.system.keyring import VARIABLE, Key, KeyUse


@dataclass(frozen=True)
class KeyStatus:
    id: str
    state: Literal["current", "replaced", "retired", "unused"]
    is_given: bool
    """Whether this command has the key."""
    lacking: list[str]
    """The live processes that do not have it."""
    may_retire_at: datetime | None = None
    """For a replaced key. It is None if a topic keeps its records for ever."""


@dataclass(frozen=True)
class KeysStatus:
    keys: list[KeyStatus]
    outdated: int | None
    """How many of the ledger's values the current key has not encrypted, if there is such a key."""


async def status(to: Connections, settings: Settings) -> KeysStatus:
    database, policy = to.ledger.database, await policy_in_force(to.bus)
    keys, wait = database.keys, await _topics_retention(to, settings)
    fleet, now = await fleet_on(to.bus, policy, database.clock)
    alive = [beat for beat in fleet.alive(policy, now) if beat.ledger]
    found = []
    for key_id in {**keys.listed, **keys.given}:
        lacking = sorted(beat.process for beat in alive if key_id not in beat.keys)
        describe = partial(KeyStatus, key_id, is_given=key_id in keys.given, lacking=lacking)
        if (use := keys.listed.get(key_id)) is None:
            found.append(describe("unused"))
        elif use.until is None or use.retired:
            found.append(describe("retired" if use.retired else "current"))
        else:
            found.append(describe("replaced", may_retire_at=_may_retire_at(use, wait)))
    if keys.current is None:
        return KeysStatus(found, None)
    outdated = [await reencryption.count_outdated(d, keys.current) for d in await _databases(to)]
    return KeysStatus(found, sum(outdated))


async def _databases(to: Connections) -> set[Database]:
    """Return the ledger's database, and the event index's if that is another."""
    return {to.ledger.database, await to.ledger.index_database.current()}


async def switch(to: Connections, *, force: bool) -> str:
    """Make the first of this command's keys current, and return its id."""
    keys = to.ledger.database.keys
    if (key_id := next(iter(keys.given), None)) is None:
        raise ShunterError(f"{VARIABLE} is not set. `shunter keys new` prints a key for it.")
    if keys.is_retired(key_id):
        raise ShunterError(f"The key {key_id} is retired. Put a new key first in {VARIABLE}.")
    if keys.current is not keys.given[key_id]:
        clock, lease = to.ledger.database.clock, (await policy_in_force(to.bus)).lease
        await encryption.make_current(to.bus, to.ledger, clock, lease, key_id, force=force)
    return key_id


async def reencrypt(to: Connections) -> tuple[int, int]:
    """Return how many of the ledger's values, and how many of a bucket's files, were rewritten."""
    database = to.ledger.database
    since = database.keys.listed[_current(to).id].since
    # A process goes on with the last key until it has heard of the switch.
    await asyncio.sleep(
        min(2 * KEYS_SECONDS, since + 2 * KEYS_SECONDS - database.clock().timestamp())
    )
    values = [await reencryption.reencrypt(each) for each in await _databases(to)]
    return sum(values), await to.ledger.files.reencrypt()


async def retire(to: Connections, settings: Settings, *, force: bool) -> list[str]:
    """Retire each replaced key whose records have left the topics, and return their ids."""
    database, _ = to.ledger.database, _current(to)
    replaced = [use for use in database.keys.listed.values() if use.until and not use.retired]
    if replaced and not force:
        wait = await _topics_retention(to, settings)
        times = {use: at for use in replaced if (at := _may_retire_at(use, wait))}
        if not (replaced := [use for use, at in times.items() if at <= database.clock()]):
            when = f"until {min(times.values()):%F %T} UTC" if times else "for ever"
            raise ShunterError(
                f"Nothing was retired, since Kafka's topics may need the old key {when}. "
                "If it has leaked, and must go now, give --force."
            )
    if replaced:
        await reencrypt(to)
        await database.write(partial(key_rows.retire, replaced=replaced))
    return [use.id for use in replaced]


def _current(to: Connections) -> Key:
    if (key := to.ledger.database.keys.current) is None:
        raise ShunterError(
            f"The ledger is not encrypted. Give every process {VARIABLE}, and see: "
            "shunter keys status"
        )
    return key


async def _topics_retention(to: Connections, settings: Settings) -> timedelta | None:
    """Return for how long Kafka keeps an internal record, or None if it may do so for ever."""
    served = await to.ledger.database.read(key_rows.deployments)
    if not settings.kafka and all(name.startswith("embedded:") for name in served):
        return timedelta(0)
    overrides, catalog = TopicOverrides.read(settings.topics_file), await catalog_in_force(to.bus)
    kept = [
        overrides.spec(topic, "").config(replicas=1).get("retention.ms", "")
        for topic in (topics.needed_by(catalog) if catalog else topics.FIXED)
        if topics.is_signed(topic.name)
    ]
    # Nobody knows what a broker's default is, and Kafka's largest number stands for no limit.
    is_known = all(each.isdecimal() and len(each) <= 13 for each in kept)
    return timedelta(milliseconds=max(map(int, kept))) if is_known else None


def _may_retire_at(use: KeyUse, wait: timedelta | None) -> datetime | None:
    return None if wait is None else datetime.fromtimestamp(use.until or 0, UTC) + wait
