"""This module implements the bus on Kafka. It owns the clients, and retries through outages.

FastStream turns the security settings into the clients' options, and builds, starts and stops the
consumers that read records. Its other parts would change what Shunter guarantees, or would need
more code than they replace:

Its subscribers get no handlers. Its acknowledgement commits the position of every assigned
partition, while a service has to commit only up to its first unfinished record. Its parser also
fails on a header that is null or is not text.

Its producer and admin client are not used. The broker object makes one of each, together, while
Shunter needs a producer for each fault domain and has to replace one after a failure. Its
`publish_batch` sends a whole batch to one partition with one set of headers.

Its application lifecycle is not used. It starts and stops all subscribers together, and waits
without limit for a consumer to leave its group, while a service finishes its work before it leaves,
and has to stop even when the broker is down.

Its AsyncAPI generator is not used. It describes the handlers and publishers of a broker object, and
there are none. `contracts/export.py` writes the document from the list of topics instead.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import (
    InvalidTimestampError,
    KafkaConnectionError,
    KafkaError,
    MessageSizeTooLargeError,
)
from faststream import AckPolicy
from faststream.kafka import KafkaBroker
from faststream.kafka.security import parse_security

from shunter.bus.expired_records import ExpiredRecords
from shunter.bus.interface import Lag
from shunter.bus.kafka import group_offsets, topic_setup, workarounds
from shunter.bus.kafka.admin import Admin
from shunter.bus.kafka.client_options import ClientOptions
from shunter.bus.kafka.consumers import IDLE_FETCH_MS, KafkaReader, KafkaSubscription
from shunter.bus.kafka.producer import Batcher, Outgoing
from shunter.bus.kafka.security import LoginRefused, diagnose_connection, uses_tokens
from shunter.bus.kafka.topic_specs import TopicOverrides, TopicSpec
from shunter.bus.kafka.workarounds import stop
from shunter.bus.signing import HEADER, Signer
from shunter.contracts.source import Start
from shunter.contracts.topics import WORKERS, Topic, in_full, is_foreign, is_signed
from shunter.core.message import Delivery, Message
from shunter.errors import ShunterError
from shunter.system.clock import Clock, wall_clock
from shunter.system.outage_retry import OutageRetry

T = TypeVar("T")

log = logging.getLogger(__name__)

# Consumers look for new partitions this often. Producers take five minutes, and so come later.
_CONSUMER_METADATA_MS = 30_000
_OWN_TOPICS = ""  # the fault domain of all of Shunter's own topics
_NO_TIMESTAMP = -1
_METADATA_TRIES = 40


class KafkaBus:
    def __init__(
        self,
        servers: str,
        prefix: str,
        *,
        partitions: int | None = None,
        overrides: TopicOverrides | None = None,
        creates_topics: bool = True,
        options: ClientOptions | None = None,
        waits: bool = True,
        login: Mapping[str, Any] | None = None,
        signer: Signer | None = None,
        clock: Clock = wall_clock,
    ) -> None:
        """Prepare the bus. Each client connects when it is first needed.

        With `waits`, a call waits out an outage, and without it the call raises `ShunterError`.
        `login` is what `security.login` returns. Without a `signer`, no signature is made or
        checked. The `clock` gives records their timestamps.
        """
        self._name = f"Kafka at {servers}"
        self._servers = [server.strip() for server in servers.split(",")]
        self._prefix = prefix
        self._full_name = partial(in_full, prefix)
        self._spec = partial(
            (overrides or TopicOverrides()).spec, prefix=prefix, partitions=partitions
        )
        self._creates_topics = creates_topics
        self._options = options or ClientOptions()
        self._waits = waits
        self._signer = signer
        self._clock = clock
        self._unstamped: set[str] = set()
        """The fault domains in which a broker has refused a timestamp."""
        self._known_topics: set[str] = set()
        self._expired = ExpiredRecords()
        plain: dict[str, Any] = {"bootstrap_servers": self._servers} | self._options.of("all")
        # aiokafka retries a send for ever, so only a timeout reveals a producer that is stuck.
        self._send_seconds = plain["request_timeout_ms"] / 1000 + 10
        given = dict(login or {})
        consuming: dict[str, Any] = {"metadata_max_age_ms": _CONSUMER_METADATA_MS, **plain}
        self._broker = KafkaBroker(
            **consuming,
            **given,
            consumer_only=True,
            allow_auto_create_topics=False,
            logger=None,
        )
        self._login = parse_security(given.pop("security", None)) | given
        self._connection = plain | self._login
        self._has_connected = False
        self._retries: dict[str, OutageRetry] = {}
        self._connecting = asyncio.Lock()
        self._batchers: dict[str, Batcher] = {}
        self._admin: Admin | None = None
        self._offset_finder: AIOKafkaConsumer | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    async def ensure(self, topics: Sequence[Topic]) -> list[str]:
        return await self._with_admin(topic_setup.create, self._specs(topics), self._creates_topics)

    async def missing(self, topics: Sequence[Topic]) -> list[str]:
        """Return the full names of the topics that do not exist, or that this user may not see."""
        return await self._retrying(partial(self._missing, [topic.name for topic in topics]))

    async def differences(self, topics: Sequence[Topic]) -> list[str]:
        """Describe each setting of the existing topics that would lose records."""
        return await self._with_admin(topic_setup.compare, self._specs(topics))

    async def weaknesses(self, topics: Sequence[Topic]) -> list[str]:
        """Describe what else is amiss with the existing topics, such as too few replicas."""
        return await self._with_admin(topic_setup.weaknesses, self._specs(topics))

    def _specs(self, topics: Sequence[Topic]) -> list[TopicSpec]:
        return [self._spec(topic) for topic in topics]

    async def publish(self, messages: Sequence[Message]) -> None:
        by_topic = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message)
        for domain in dict.fromkeys(map(_fault_domain, by_topic)):
            records = {}
            for topic in (topic for topic in by_topic if _fault_domain(topic) == domain):
                # A send to a missing topic fails only after a long wait, or creates the topic.
                if topic not in self._known_topics and (domain != _OWN_TOPICS or not self._waits):
                    await self._retrying(partial(self._require, topic), topic)
                records[self._full_name(topic)] = self._outgoing(topic, by_topic[topic])
            await self._retrying(partial(self._send, domain, records), domain)

    async def _send(self, domain: str, by_topic: Mapping[str, Sequence[Outgoing]]) -> None:
        batcher, stamped = await self._connected_batcher(domain), domain not in self._unstamped
        try:
            async with asyncio.timeout(self._send_seconds):
                await batcher.send(by_topic)
        except (KafkaError, TimeoutError) as error:
            # A failed batch has used up sequence numbers, which can leave an idempotent producer
            # stuck for good. So the next attempt gets a new producer.
            if self._batchers.get(domain) is batcher:
                del self._batchers[domain]
                # The old one can stop only when the broker is back. If that were cut short by a
                # timeout, it would stay connected.
                self._stopping.add(stopping := asyncio.create_task(stop(batcher.producer, None)))
                stopping.add_done_callback(self._stopping.discard)
            if not (stamped and isinstance(error, InvalidTimestampError)):
                raise
            if domain not in self._unstamped:
                self._unstamped.add(domain)
                log.warning(
                    "%s refuses records with the time %s, so they are now sent with none. "
                    "Correct whichever clock is wrong, and restart this process.",
                    self._name,
                    f"{self._clock():%F %T} UTC",
                )
            await self._send(domain, by_topic)

    def _timestamp(self, domain: str) -> int:
        return _NO_TIMESTAMP if domain in self._unstamped else int(self._clock().timestamp() * 1000)

    def _outgoing(self, topic: str, messages: Sequence[Message]) -> list[Outgoing]:
        name, signer, records = self._full_name(topic), self._signer_for(topic), []
        for _, key, value, traceparent, others, ours in messages:
            headers = [(header, text.encode()) for header, text in others.items()] if others else []
            if traceparent:
                headers.append(("traceparent", traceparent.encode()))
            if ours and signer:
                value, signature = signer.seal(name, value, encrypt=topic != WORKERS.name)
                headers += [(HEADER, signature)] if signature else []
            records.append((None if key is None else key.encode(), value, headers))
        return records

    def _signer_for(self, topic: str) -> Signer | None:
        return self._signer if is_signed(topic) else None

    async def begin(self, topic: str, group: str, start: Start) -> None:
        async def commit_start() -> None:
            await self._require(topic)
            admin, name = await self._connected_admin(), self._prefix + group
            full_name = self._full_name(topic)
            if partitions := await group_offsets.partitions_to_place(admin, full_name, name):
                consumer = await self._offsets_consumer(name)
                try:
                    await group_offsets.commit_start(consumer, partitions, start)
                finally:
                    await stop(consumer)

        await self._retrying(commit_start, topic)

    async def lags(self, groups: Mapping[str, str]) -> dict[str, Lag]:
        async def measure() -> dict[str, Lag]:
            admin, finder = await self._connected_admin(), await self._connected_offset_finder()
            known = await admin.partitions(map(self._full_name, groups))
            measuring = {
                topic: group_offsets.lag(admin, finder, partitions, self._prefix + group)
                for topic, group in groups.items()
                if (partitions := known.get(self._full_name(topic)))
            }
            # They run at once, since aiokafka pauses 0.1 s whenever it first meets a topic.
            tasks = {topic: asyncio.create_task(work) for topic, work in measuring.items()}
            await asyncio.gather(*tasks.values(), return_exceptions=True)
            return {topic: task.result() for topic, task in tasks.items()}

        return await self._retrying(measure)

    def expired(self) -> Mapping[str, int]:
        return self._expired

    async def subscribe(self, topic: str, group: str) -> KafkaSubscription:
        name, full_name = self._prefix + group, self._full_name(topic)
        crashes = partial(self._with_admin, group_offsets.crash_counts, full_name, name)
        subscriber = await self._retrying(partial(self._start_subscriber, topic, name), topic)
        return KafkaSubscription(subscriber, full_name, self._signer_for(topic), crashes)

    async def read(
        self, topic: str, *, from_start: bool, unserved_by: str | None = None
    ) -> KafkaReader:
        async def open_reader() -> KafkaReader:
            await self._require(topic)
            subscriber = await self._start_subscriber(topic, None)
            reader = KafkaReader(subscriber, self._full_name(topic), self._signer_for(topic))
            try:
                await reader.open(from_start)
                if unserved_by:
                    await reader.pass_over(
                        await self._connected_admin(), self._prefix + unserved_by
                    )
            except BaseException:
                await reader.close()
                raise
            return reader

        return await self._retrying(open_reader, topic)

    async def extent(self, topic: str, *, unserved_by: str | None = None) -> dict[int, range]:
        async def measure() -> dict[int, range]:
            if topic not in self._known_topics:
                await self._require(topic)
            admin, finder = await self._connected_admin(), await self._connected_offset_finder()
            group = unserved_by and self._prefix + unserved_by
            return await group_offsets.extent(admin, finder, self._full_name(topic), group)

        return await self._retrying(measure)

    async def scan(
        self, topic: str, offsets: Mapping[int, range]
    ) -> AsyncGenerator[Delivery, None]:
        if not any(offsets.values()):
            return
        reader = await self.read(topic, from_start=True)
        try:
            reader.narrow(offsets)
            async for delivery in reader.backlog():
                if delivery.offset in offsets.get(delivery.partition, ()):
                    yield delivery
        finally:
            await reader.close()

    async def _missing(self, topics: Sequence[str]) -> list[str]:
        names = [self._full_name(topic) for topic in topics]
        existing = await (await self._connected_admin()).partitions(names)
        return [name for name in names if name not in existing]

    async def _turns_up(self, topic: str) -> bool:
        """Ask again for a while, since a broker may not yet know a topic that another has shown."""
        if is_foreign(topic) or (await (await self._connected_admin()).brokers([]))[0] == 1:
            return False
        for _ in range(_METADATA_TRIES):
            await asyncio.sleep(0.25)
            if not await self._missing([topic]):
                return True
        return False

    async def _require(self, topic: str) -> None:
        """Raise unless the topic exists. For a foreign topic, the error counts as an outage."""
        if not await self._missing([topic]) or await self._turns_up(topic):
            self._known_topics.add(topic)
        elif is_foreign(topic):  # its owners may yet create it, so a service waits
            raise LoginRefused("there is no such topic, or this user's ACLs hide it")
        else:
            raise ShunterError(
                f"Kafka has no topic {self._full_name(topic)}. "
                "Check --prefix and this user's ACLs, or run: shunter topics apply CATALOG"
            )

    async def _retrying(self, attempt: Callable[[], Awaitable[T]], topic: str = _OWN_TOPICS) -> T:
        """Call `attempt`, and handle an outage as one of the topic's fault domain."""
        if (domain := _fault_domain(topic)) not in self._retries:
            what = f"The topic {self._full_name(domain)} of {self._name}" if domain else self._name
            self._retries[domain] = OutageRetry(what, _is_outage, waits=self._waits)
        return await self._retries[domain](attempt)

    async def _with_admin(self, call: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        async def attempt() -> T:
            return await call(await self._connected_admin(), *arguments)

        return await self._retrying(attempt)

    async def _start_subscriber(self, topic: str, group: str | None) -> Any:
        await self._broker.connect()
        subscriber: Any = self._broker.subscriber(
            self._full_name(topic),
            group_id=group,
            ack_policy=AckPolicy.MANUAL if group else AckPolicy.ACK_FIRST,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=IDLE_FETCH_MS,
            listener=workarounds.RaiseOffsetFetchErrors(lambda: subscriber.consumer),
            no_reply=True,
            persistent=False,
            **self._options.of("consumer"),
        )
        await self._started(subscriber, partial(stop, subscriber))
        workarounds.accept_any_header_name(subscriber.consumer)
        if group:
            workarounds.report_resets(subscriber.consumer, partial(self._note_reset, topic, group))
        else:
            workarounds.keep_positions(subscriber.consumer)
        return subscriber

    def _note_reset(
        self, topic: str, group: str, where: TopicPartition, old: int, new: int
    ) -> None:
        place = f"{where.topic}[{where.partition}]"
        if new > old:
            self._expired.report(topic, place, group, range(old, new))
        else:
            message = (
                "%s ends before the offset %d of the group %s, so it was truncated or made again. "
                "The group goes on from offset %d."
            )
            log.error(message, place, old, group, new)

    async def _offsets_consumer(self, group: str | None) -> AIOKafkaConsumer:
        """Start a consumer that fetches no records, and only looks up or commits offsets."""
        consumer = AIOKafkaConsumer(
            **self._connection,
            group_id=group,
            enable_auto_commit=False,
            isolation_level="read_committed",
        )
        return await self._started(consumer, partial(stop, consumer))

    async def _connected_offset_finder(self) -> AIOKafkaConsumer:
        async with self._connecting:
            if self._offset_finder is None:
                self._offset_finder = await self._offsets_consumer(None)
            return self._offset_finder

    async def _connected_batcher(self, domain: str) -> Batcher:
        async with self._connecting:
            if domain not in self._batchers:
                producer = AIOKafkaProducer(
                    **self._connection,
                    acks="all",
                    enable_idempotence=True,
                    **self._options.of("producer"),
                )
                await self._started(producer, partial(stop, producer))
                self._batchers[domain] = Batcher(producer, partial(self._timestamp, domain))
            return self._batchers[domain]

    async def _connected_admin(self) -> Admin:
        async with self._connecting:
            if self._admin is None:
                admin = Admin(**self._connection)
                self._admin = await self._started(admin, admin.close)
            return self._admin

    async def _started(self, client: Any, clean_up: Callable[[], Awaitable[None]]) -> Any:
        """Start a client and return it. If that fails, clean up, and say why if it can be found."""
        try:
            if uses_tokens(self._login):
                await self._check_login(LoginRefused)
            try:
                await client.start()
            except KafkaConnectionError as error:
                await self._check_login(Exception)
                if "Unable to bootstrap" in str(error):  # aiokafka adds tuples of addresses
                    raise ConnectionError("no broker answers there") from error
                raise
        except BaseException:
            await clean_up()
            raise
        self._has_connected = True
        return client

    async def _check_login(self, raises: type[Exception]) -> None:
        """Try a connection, and raise the cause of its failure if that is of the type `raises`.

        If no client has connected yet, a refused login is a wrong setting, and is fatal. Once a
        login has worked it may work again, so a refusal counts as an outage.
        """
        cause = await diagnose_connection(self._servers, self._login)
        if isinstance(cause, LoginRefused) and not self._has_connected:
            raise ShunterError(f"{self._name} cannot be used: {cause}")
        if isinstance(cause, raises):
            raise cause

    async def close(self) -> None:
        for stopping in self._stopping:
            stopping.cancel()
        clients = [batcher.producer for batcher in self._batchers.values()]
        await asyncio.gather(*map(stop, filter(None, [*clients, self._offset_finder])))
        if self._admin is not None:
            await self._admin.close()


def _fault_domain(topic: str) -> str:
    """Return the name of the group of topics that share a producer and an outage warning.

    Shunter's own topics are one such group. Each foreign topic, which belongs to another system, is
    a group by itself, so that its faults hold up nothing else.
    """
    return topic if is_foreign(topic) else _OWN_TOPICS


def _is_outage(error: BaseException) -> bool:
    too_large = isinstance(error, MessageSizeTooLargeError)
    return isinstance(error, KafkaError | OSError) and not too_large
