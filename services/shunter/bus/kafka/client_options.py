"""This module says which settings users may pass to the Kafka clients, and which client gets each.

Users write Kafka's dotted names. aiokafka's arguments are the same words with underscores.
"""

from collections.abc import Mapping
from typing import Any, Literal

Client = Literal["all", "consumer", "producer"]

SESSION_SECONDS = 10
_REQUEST_SECONDS = 20

_POSITIVE = range(1, 2**31)
# Each setting has the clients that take it, and its values. None stands for any text.
_ALLOWED: dict[str, tuple[Client, range | tuple[str, ...] | None]] = {
    "client.id": ("all", None),
    "connections.max.idle.ms": ("all", _POSITIVE),
    "metadata.max.age.ms": ("all", _POSITIVE),
    "request.timeout.ms": ("all", _POSITIVE),
    "retry.backoff.ms": ("all", _POSITIVE),
    "client.rack": ("consumer", None),
    "fetch.max.bytes": ("consumer", _POSITIVE),
    "fetch.min.bytes": ("consumer", _POSITIVE),
    "heartbeat.interval.ms": ("consumer", _POSITIVE),
    "max.partition.fetch.bytes": ("consumer", _POSITIVE),
    "max.poll.interval.ms": ("consumer", range(30_000, 2**31)),
    "rebalance.timeout.ms": ("consumer", _POSITIVE),
    "session.timeout.ms": ("consumer", _POSITIVE),
    "batch.size": ("producer", range(1, 1_000_001)),  # a topic refuses a larger batch
    "compression.type": ("producer", ("none", "gzip", "snappy", "lz4", "zstd")),
    "linger.ms": ("producer", range(5001)),
}
_DEFAULTS: dict[str, Any] = {
    "client.id": "shunter",
    "request.timeout.ms": _REQUEST_SECONDS * 1000,
    "session.timeout.ms": SESSION_SECONDS * 1000,
    "heartbeat.interval.ms": 1000,
    "max.partition.fetch.bytes": 256 * 1024,  # a larger record still comes, alone
    "batch.size": 256 * 1024,
    "compression.type": "gzip",  # Others read these topics too, and every client has this codec.
}
# Each of these reasons is for the settings whose names begin with one of its words.
_OWNED = {
    ("acks", "enable.idempotence", "retries", "max.in.flight"): (
        "a record must be on every in-sync replica, in order, before its cause is committed"
    ),
    ("enable.auto.", "auto.commit."): "an offset is committed only once its record is served",
    ("auto.offset.reset",): "a group must not skip records. A source has the key `start`",
    ("isolation.level",): "a request from an aborted transaction must not run",
    ("check.crcs",): "a damaged record must not be served",
    ("group.", "partition.assignment"): "Shunter manages its groups, named after SHUNTER_PREFIX",
    ("transaction",): "Shunter publishes through its outbox, and uses no transactions",
    ("partitioner", "key.", "value."): "every process must write and place records alike",
    ("allow.auto.create",): "a topic that the broker made by itself would have the wrong settings",
    ("max.request.size", "max.poll.records", "fetch.max.wait"): "Shunter does its own batching",
    ("bootstrap.",): "the brokers are in SHUNTER_KAFKA",
    ("security.", "sasl.", "ssl."): "logging in has its own SHUNTER_KAFKA_* variables",
}


def pairs(text: str | None) -> dict[str, str]:
    """Read `name=value` pairs with commas between them. An error never quotes a value."""
    found = {}
    for pair in filter(str.strip, (text or "").split(",")):
        name, _, value = map(str.strip, pair.partition("="))
        if not (name and value):
            raise ValueError("expected NAME=VALUE, with commas between the pairs")
        if name in found:
            raise ValueError(f"{name} is repeated")
        found[name] = value
    return found


class ClientOptions:
    def __init__(self, text: str | None = None) -> None:
        """Read the user's settings. Raise `ValueError`, with the reason, if one is not allowed."""
        given = {name.replace("_", "."): value for name, value in pairs(text).items()}
        values = dict(_DEFAULTS)
        values.update({name: _checked(name, value) for name, value in given.items()})
        session = values["session.timeout.ms"]
        rebalance = values.get("rebalance.timeout.ms", session)
        if "request.timeout.ms" not in given:
            values["request.timeout.ms"] = max(values["request.timeout.ms"], rebalance + 10_000)
        if values["request.timeout.ms"] <= rebalance:
            raise ValueError(
                f"request.timeout.ms must be over {rebalance}, since joining a group may take all "
                "of rebalance.timeout.ms, which by default is session.timeout.ms"
            )
        if values["heartbeat.interval.ms"] >= session:
            raise ValueError("heartbeat.interval.ms must be less than session.timeout.ms")
        if values.get("compression.type") == "none":
            del values["compression.type"]
        self._values: Mapping[str, Any] = values

    def of(self, client: Client) -> dict[str, Any]:
        """Return aiokafka's arguments that only this kind of client takes, or that all take."""
        return {
            "max_batch_size" if name == "batch.size" else name.replace(".", "_"): value
            for name, value in self._values.items()
            if _ALLOWED[name][0] == client
        }


def _checked(name: str, value: str) -> int | str:
    if name not in _ALLOWED:
        for beginnings, reason in _OWNED.items():
            if name.startswith(beginnings):
                raise ValueError(f"{name} cannot be set, because {reason}")
        raise ValueError(f"the Kafka client has no setting {name}. It has {', '.join(_ALLOWED)}")
    allowed = _ALLOWED[name][1]
    if isinstance(allowed, range):
        if not (value.isdecimal() and int(value) in allowed):
            raise ValueError(f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}")
        return int(value)
    if allowed and value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}")
    return value
