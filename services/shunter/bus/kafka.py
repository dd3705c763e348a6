"""The Kafka bus.

FastStream builds the consumers. It is given no handlers, because its acknowledgement modes commit
whole partitions or none, and its parser drops records whose headers are not text. The producer is
aiokafka's own, because it has to be replaced after a failure.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError, KafkaError, MessageSizeTooLargeError
from faststream import AckPolicy
from faststream.kafka import KafkaBroker
from faststream.kafka.security import parse_security

from shunter.bus import kafka_groups, kafka_mends, kafka_topics
from shunter.bus.interface import Lag
from shunter.bus.kafka_admin import Admin
from shunter.bus.kafka_batches import Batcher, Outgoing
from shunter.bus.kafka_readers import IDLE_FETCH_MS, KafkaReader, KafkaSubscription, stop
from shunter.bus.message import Message
from shunter.bus.seal import HEADER, Seal
from shunter.bus.security import Unwelcome, uses_tokens, why_not
from shunter.contracts.source import Start
from shunter.contracts.topics import Topic, in_full, is_foreign, is_sealed
from shunter.errors import ShunterError
from shunter.patience import Patience

T = TypeVar("T")

_REQUEST_SECONDS = 20  # above the rebalance timeout, which a join may take all of
SESSION_SECONDS = 10
# aiokafka retries a send for ever, so a wedged producer is noticed only by the time that it takes.
_SEND_SECONDS = 30
_OURS = ""


class KafkaBus:
    def __init__(
        self,
        servers: str,
        prefix: str,
        *,
        partitions: int | None = None,
        waits: bool = True,
        login: Mapping[str, Any] | None = None,
        seal: Seal | None = None,
    ) -> None:
        """`login` comes from `security.login`. With no `seal`, none is made or checked."""
        kafka_mends.heed_errors_of_offset_fetches()
        self._name = f"Kafka at {servers}"
        self._servers = [server.strip() for server in servers.split(",")]
        self._prefix = prefix
        self._full = partial(in_full, prefix)
        self._partitions = partitions
        self._waits = waits
        self._seal = seal
        self._found: set[str] = set()
        plain: dict[str, Any] = {
            "bootstrap_servers": self._servers,
            "client_id": "shunter",
            "request_timeout_ms": _REQUEST_SECONDS * 1000,
        }
        given = dict(login or {})
        self._broker = KafkaBroker(
            **plain, **given, consumer_only=True, allow_auto_create_topics=False, logger=None
        )
        self._login = parse_security(given.pop("security", None)) | given
        self._connection = plain | self._login
        self._welcomed = False
        self._patience: dict[str, Patience] = {}
        self._connecting = asyncio.Lock()
        self._batchers: dict[str, Batcher] = {}
        self._admin: Admin | None = None
        self._scout: AIOKafkaConsumer | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    async def ensure(self, topics: Sequence[Topic]) -> list[str]:
        async def create() -> list[str]:
            admin = await self._connected_admin()
            return await kafka_topics.create(admin, topics, self._prefix, self._partitions)

        return await self._patiently(create)

    async def missing(self, topics: Sequence[Topic]) -> list[str]:
        return await self._patiently(partial(self._missing, [topic.name for topic in topics]))

    async def differences(self, topics: Sequence[Topic]) -> list[str]:
        """Where existing topics are set up in a way that would lose records."""

        async def compare() -> list[str]:
            return await kafka_topics.compare(await self._connected_admin(), topics, self._prefix)

        return await self._patiently(compare)

    async def publish(self, messages: Sequence[Message]) -> None:
        by_topic = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message)
        for lane in dict.fromkeys(map(_lane, by_topic)):
            records = {}
            for topic in (topic for topic in by_topic if _lane(topic) == lane):
                # A send to a missing topic says so only after a long wait, or creates it.
                if topic not in self._found and (lane != _OURS or not self._waits):
                    await self._patiently(partial(self._require, topic), topic)
                records[self._full(topic)] = self._outgoing(topic, by_topic[topic])
            await self._patiently(partial(self._send, lane, records), lane)

    async def _send(self, lane: str, by_topic: Mapping[str, Sequence[Outgoing]]) -> None:
        batcher = await self._connected_batcher(lane)
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await batcher.send(by_topic)
        except (KafkaError, TimeoutError):
            # A failed batch has used up sequence numbers, which can wedge an idempotent producer.
            if self._batchers.get(lane) is batcher:
                del self._batchers[lane]
                # It can stop only when the broker is back. Cut short, it would stay connected.
                self._stopping.add(stopping := asyncio.create_task(stop(batcher.producer, None)))
                stopping.add_done_callback(self._stopping.discard)
            raise

    def _outgoing(self, topic: str, messages: Sequence[Message]) -> list[Outgoing]:
        name, seal, records = self._full(topic), self._seal_on(topic), []
        for _, key, value, traceparent, others, ours in messages:
            headers = [(header, text.encode()) for header, text in others.items()] if others else []
            if traceparent:
                headers.append(("traceparent", traceparent.encode()))
            if ours and seal:
                headers.append((HEADER, seal.of(name, value)))
            records.append((None if key is None else key.encode(), value, headers))
        return records

    def _seal_on(self, topic: str) -> Seal | None:
        return self._seal if is_sealed(topic) else None

    async def begin(self, topic: str, group: str, start: Start) -> None:
        async def place() -> None:
            await self._require(topic)
            admin, name = await self._connected_admin(), self._prefix + group
            if partitions := await kafka_groups.unread(admin, self._full(topic), name):
                consumer = await self._consumer(name)
                try:
                    await kafka_groups.place(consumer, partitions, start)
                finally:
                    await stop(consumer)

        await self._patiently(place, topic)

    async def lags(self, groups: Mapping[str, str]) -> dict[str, Lag]:
        async def measure() -> dict[str, Lag]:
            admin, scout = await self._connected_admin(), await self._connected_scout()
            known = await admin.partitions(map(self._full, groups))
            return {
                topic: await kafka_groups.lag(admin, scout, partitions, self._prefix + group)
                for topic, group in groups.items()
                if (partitions := known.get(self._full(topic)))
            }

        return await self._patiently(measure)

    async def subscribe(self, topic: str, group: str) -> KafkaSubscription:
        name = self._prefix + group

        async def strikes(partitions: Collection[int]) -> dict[int, int]:
            async def fetch() -> dict[int, int]:
                admin = await self._connected_admin()
                return await kafka_groups.strikes(admin, self._full(topic), partitions, name)

            return await self._patiently(fetch)

        subscriber = await self._patiently(partial(self._start, topic, name), topic)
        return KafkaSubscription(subscriber, self._full(topic), self._seal_on(topic), strikes)

    async def read(self, topic: str, *, from_start: bool) -> KafkaReader:
        async def open_reader() -> KafkaReader:
            await self._require(topic)
            subscriber = await self._start(topic, None)
            reader = KafkaReader(subscriber, self._full(topic), self._seal_on(topic))
            try:
                await reader.open(from_start)
            except BaseException:
                await reader.close()
                raise
            return reader

        return await self._patiently(open_reader, topic)

    async def _missing(self, topics: Sequence[str]) -> list[str]:
        names = [self._full(topic) for topic in topics]
        existing = await (await self._connected_admin()).partitions(names)
        return [name for name in names if name not in existing]

    async def _require(self, topic: str) -> None:
        if not await self._missing([topic]):
            self._found.add(topic)
        elif is_foreign(topic):  # its owners may yet create it, so a service waits
            raise Unwelcome("there is no such topic, or this user's ACLs hide it")
        else:
            raise ShunterError(
                f"Kafka has no topic {self._full(topic)}. "
                "Check --prefix and this user's ACLs, or run: shunter topics apply CATALOG"
            )

    async def _patiently(self, attempt: Callable[[], Awaitable[T]], topic: str = _OURS) -> T:
        if (lane := _lane(topic)) not in self._patience:
            what = f"The topic {self._full(lane)} of {self._name}" if lane else self._name
            self._patience[lane] = Patience(what, _away, waits=self._waits)
        return await self._patience[lane](attempt)

    async def _start(self, topic: str, group: str | None) -> Any:
        await self._broker.connect()
        subscriber = self._broker.subscriber(
            self._full(topic),
            group_id=group,
            ack_policy=AckPolicy.MANUAL if group else AckPolicy.ACK_FIRST,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            fetch_max_wait_ms=IDLE_FETCH_MS,
            max_partition_fetch_bytes=256 * 1024,  # a larger record still comes, alone
            no_reply=True,
            persistent=False,
        )
        return await self._started(subscriber, partial(stop, subscriber))

    async def _consumer(self, group: str | None) -> AIOKafkaConsumer:
        """One that fetches nothing, and is only asked about offsets."""
        consumer = AIOKafkaConsumer(
            **self._connection,
            group_id=group,
            enable_auto_commit=False,
            isolation_level="read_committed",
        )
        return await self._started(consumer, partial(stop, consumer))

    async def _connected_scout(self) -> AIOKafkaConsumer:
        async with self._connecting:
            if self._scout is None:
                self._scout = await self._consumer(None)
            return self._scout

    async def _connected_batcher(self, lane: str) -> Batcher:
        async with self._connecting:
            if lane not in self._batchers:
                producer = AIOKafkaProducer(
                    **self._connection,
                    acks="all",
                    enable_idempotence=True,
                    max_batch_size=262144,
                )
                await self._started(producer, partial(stop, producer))
                self._batchers[lane] = Batcher(producer)
            return self._batchers[lane]

    async def _connected_admin(self) -> Admin:
        async with self._connecting:
            if self._admin is None:
                admin = Admin(**self._connection)
                self._admin = await self._started(admin, admin.close)
            return self._admin

    async def _started(self, client: Any, undo: Callable[[], Awaitable[None]]) -> Any:
        try:
            if uses_tokens(self._login):
                await self._check_login(Unwelcome)
            try:
                await client.start()
            except KafkaConnectionError:
                await self._check_login(Exception)
                raise
        except BaseException:
            await undo()
            raise
        self._welcomed = True
        return client

    async def _check_login(self, counts: type[Exception]) -> None:
        """A login that has never worked is a wrong setting. One that has may work again."""
        cause = await why_not(self._servers, self._login)
        if isinstance(cause, Unwelcome) and not self._welcomed:
            raise ShunterError(f"{self._name} cannot be used: {cause}")
        if isinstance(cause, counts):
            raise cause

    async def close(self) -> None:
        for stopping in self._stopping:
            stopping.cancel()
        clients = [batcher.producer for batcher in self._batchers.values()]
        await asyncio.gather(*map(stop, filter(None, [*clients, self._scout])))
        if self._admin is not None:
            await self._admin.close()


def _lane(topic: str) -> str:
    """Each foreign topic has a producer and a warning of its own, so its faults stay its own."""
    return topic if is_foreign(topic) else _OURS


def _away(error: BaseException) -> bool:
    too_large = isinstance(error, MessageSizeTooLargeError)
    return isinstance(error, KafkaError | OSError) and not too_large
