"""The router's consumers classify texts in threads, and then decide in the ledger.

`RequestConsumer` admits new requests. `RoutingConsumer` finds the next agent for one under way.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from shunter.catalog.code_loader import CodeLoader
from shunter.catalog.guards import Guards
from shunter.contracts import topics
from shunter.contracts.codec import Unreadable, digest
from shunter.contracts.packet import MAIN, Goal, Packet
from shunter.contracts.request import Request
from shunter.contracts.verdict import End, Verdict, review
from shunter.core.dead_letters import CRASHED
from shunter.core.edits import Edit, edit_of
from shunter.core.last_release import UPGRADING
from shunter.core.message import Delivery
from shunter.core.rules.attachments import MISSING
from shunter.core.screening import Screening
from shunter.ledger.sessions import Session
from shunter.ledger.store import Decided
from shunter.ledger.tenant_standings import Admitting
from shunter.router import admission, sessions
from shunter.router.admission import Admission, Arrival, Refusal
from shunter.router.intent_detection import IntentDetector
from shunter.router.judge_calls import JudgeCalls, with_catalog_of
from shunter.router.remote_encoder import EncoderAway, TextRefused
from shunter.router.request_formats import RequestParser, trace_of
from shunter.router.schema_registry.decoding import RecordDecoder
from shunter.runtime.consumer import Consumer, GuardedConsumer
from shunter.runtime.outbox import Outbox
from shunter.system.outage_retry import OutageRetry

# The batch is smaller than other services', so that a backlog of new requests gives way to those
# that are under way. An agent has this many slots by default, so a whole batch can start at once.
_AT_ONCE = 100

Detector = Callable[[], IntentDetector]
"""This returns the intent detector that was fitted to the catalog in force."""


class RequestConsumer(GuardedConsumer[Request]):
    role = "router"
    topic = topics.REQUESTS.name
    takes_new_work = True
    upstream = RequestParser()

    def __init__(self, outbox: Outbox, code: CodeLoader, detector: Detector) -> None:
        super().__init__(outbox.view)
        self._ledger, self._outbox, self._detector = outbox.ledger, outbox, detector
        self._code = code
        self._judge_calls = JudgeCalls(outbox)
        self._decoder = RecordDecoder(lambda: self.view.catalog.policy.schema_registry)

    @property
    def is_busy(self) -> bool:
        return self._decoder.is_waiting

    async def room(self) -> int:
        return _AT_ONCE

    async def prepare(self, batch: list[Delivery]) -> list[Delivery]:
        return (
            await self._decoder.decode(batch) if self.view.catalog.policy.schema_registry else batch
        )

    def parse(self, delivery: Delivery) -> Request:
        return self.upstream.read(delivery, self.view.catalog.policy.ignore_fields)

    def lane(self, record: Request) -> str:
        return record.tenant

    def order_keys(self, delivery: Delivery, record: Request | Unreadable) -> list[Hashable]:
        """Keep a session's turns in order, and let the first of two requests with one id count."""
        request = record if isinstance(record, Request) else self.upstream.identify(delivery)
        if request is None:
            return []
        keys: list[Hashable] = [("request", request.tenant, _id_of(delivery, request))]
        return keys + [("session", request.tenant, request.session_id)] * bool(request.session_id)

    async def screen(self, delivery: Delivery, record: Request) -> Screening:
        question = None
        if record.session_id:
            session = await self._ledger.session((record.tenant, record.session_id))
            question = sessions.open_question(session.turns)
        guards = Guards(self.view.catalog.policy, self._code)
        return await guards.screen_request(record, _id_of(delivery, record), question)

    def rounds(
        self, batch: Sequence[tuple[Delivery, Request]]
    ) -> list[Sequence[tuple[Delivery, Request]]]:
        """Split the batch, so that a session's second request finds its first in the ledger."""
        turns: Counter[tuple[str, str | None]] = Counter()
        rounds = defaultdict(list)
        for delivery, request in batch:
            session = (request.tenant, request.session_id)
            rounds[turns[session]].append((delivery, request))
            turns[session] += request.session_id is not None
        return list(rounds.values())

    async def decide(self, batch: Sequence[tuple[Delivery, Request]]) -> Decided:
        detector, ledger, began = self._detector(), self._ledger, self.view.clock()
        ctx = with_catalog_of(detector, self.ctx)
        arrivals = [self._arrival(delivery, r, r.fingerprint()) for delivery, r in batch]
        requests = [arrival.request for arrival in arrivals]
        retried = await ledger.read({(r.tenant, r.retries) for r in requests if r.retries})

        def read(arrival: Arrival) -> Goal:
            request = arrival.request
            if arrival.stop and not request.intent:
                return Goal()
            if original := retried.get((request.tenant, request.retries or "")):
                return detector.read(request, original.packet.history)
            # What its session makes of a text is decided under the session's lock.
            if request.session_id or self.view.fleet.upgrading:  # Small talk is off in an upgrade.
                return detector.read_alone(request)
            return detector.read(request)

        readings = [partial(read, arrival) for arrival in arrivals]
        named = all(request.intent or request.plan for request in requests)
        goals = [reading() for reading in readings] if named else await _read(readings)
        admitting = Admitting(ledger, (request.tenant for request in requests))
        admissions: list[Admission] = []
        for arrival, goal in zip(arrivals, goals, strict=True):
            refusal = await self._too_new(arrival) if self.view.fleet.upgrading else None
            if arrival.request.attachments and not refusal:
                refusal = await self._keep_files(arrival)
            if refusal or isinstance(goal, TextRefused):
                refusal = refusal or _for_a_person(arrival, str(goal))
                admissions.append(Admission(arrival, Goal(), refusal=refusal))
            else:
                parent = await self._parent_of(arrival.request)
                admissions.append(Admission(arrival, goal, parent, began, admitting.standings))

        def edits(connection: Any) -> list[Edit]:
            wanted = {key for each in admissions if (key := each.session_key)}
            known = ledger.sessions.lock(connection, wanted)
            found = []
            for each in admissions:
                past = known.get(each.session_key or ("", ""), Session())
                found += replace(each, turn=past.next_turn, session=past.turns).edits()
            return found

        limited = admitting if detector.catalog.policy.tenants else None
        decided = await self._outbox.shortcuts.change(edits, ctx, limited, from_callers=True)
        self._judge_calls.begin(decided, detector)
        return decided

    async def _too_new(self, arrival: Arrival) -> Refusal | None:
        """Return the refusal of a request that has to wait until the upgrade is finished."""
        if why := await self._ledger.database.refusal_of(arrival.request):
            return Refusal(UPGRADING, why, End(status="rejected", reason=UPGRADING, detail=why))
        return None

    async def _keep_files(self, arrival: Arrival) -> Refusal | None:
        """Store a request's attachments. Return its refusal if it refers to bytes that it lacks."""
        files = arrival.request.attachments
        if detail := await self._ledger.files.receive(arrival.key, files, self.view.clock):
            return Refusal(MISSING, detail, End(status="rejected", reason=MISSING, detail=detail))
        return None

    async def _parent_of(self, request: Request) -> Packet | None:
        if request.parent is None:
            return None
        key, step = (request.tenant, request.parent), request.parent_branch
        packet = partial(self._ledger.packet, key)
        parent = (step and await packet(step)) or await packet(MAIN)
        if parent and parent.request.session_id and not parent.tentative:
            # An agent must not get a child to do what the caller's later message keeps it from.
            if entry := (await self._ledger.read([key])).get(key):
                is_held = entry.later.holds(parent.branch) if entry.later else False
                return parent.but(tentative=is_held or entry.packet.tentative)
        return parent

    async def close(self) -> None:
        await self._judge_calls.close()

    async def refuse(self, batch: Sequence[tuple[Delivery, Unreadable]]) -> Decided:
        edits: list[Edit] = []
        nameless = []
        for delivery, error in batch:
            if (named := self.upstream.identify(delivery)) is None:
                nameless.append((delivery, error))
                continue
            arrival = self._arrival(delivery, named, digest((delivery.value or b"").hex()))
            end = End(status="rejected", reason=error.cause, detail=error.detail)
            reject = partial(admission.reject, arrival, error.cause, error.detail, end)
            edits.append((arrival.key, reject))
        decided = await self._ledger.change(edits, self.ctx, from_callers=True)
        unnamed = await super().refuse(nameless)
        return replace(decided, messages=[*decided.messages, *unnamed.messages])

    async def abandon(self, delivery: Delivery, record: Request, detail: str) -> Decided:
        if self.view.catalog.policy.guards and delivery.screening is None:
            # A guard may be what kills the router, so a replay must not take the text past it.
            delivery = delivery._replace(screening=Screening.failed(record.text, detail))
        arrival = self._arrival(delivery, record, record.fingerprint())
        await self._keep_files(arrival)
        hold = partial(admission.reject, arrival, *_for_a_person(arrival, detail))
        return await self._ledger.change([(arrival.key, hold)], self.ctx, from_callers=True)

    def _arrival(self, delivery: Delivery, request: Request, fingerprint: str) -> Arrival:
        """`fingerprint` is of the request as it was sent, whatever the guards made of it."""
        place, request_id = delivery.place, _id_of(delivery, request)
        if ignored := request.ignored_fields:
            request = request.but(ignored_fields=())
        if delivery.screening:
            request = delivery.screening.applied_to(request)
        tracing = self._outbox.tracing
        trace, upstream = tracing.begin(*trace_of(delivery), place, request.tenant, request_id)
        if tracing.is_on and trace.sampled:
            trace = trace.but(began=delivery.sent_by(self.view.clock()), upstream=upstream)
        return Arrival(delivery, request, request_id, fingerprint, trace, upstream, ignored)


def _id_of(delivery: Delivery, request: Request) -> str:
    return request.request_id or f"r-{delivery.place[:20]}"


def _for_a_person(arrival: Arrival, detail: str) -> Refusal:
    """Dead-letter a request that cannot be routed, and have it wait for a person."""
    return Refusal(CRASHED, detail, arrival.stop or review(CRASHED, detail))


class RoutingConsumer(Consumer[Verdict]):
    role = "router"
    topic = topics.ROUTING.name
    record_type = Verdict

    def __init__(self, outbox: Outbox, detector: Detector) -> None:
        super().__init__(outbox.view)
        self._shortcuts, self._detector = outbox.shortcuts, detector
        self._judge_calls = JudgeCalls(outbox)

    async def close(self) -> None:
        await self._judge_calls.close()

    async def decide(self, batch: Sequence[tuple[Delivery, Verdict]]) -> Decided:
        detector = self._detector()
        packets = enumerate(verdict.packet for _, verdict in batch)
        unread = {
            n: packet for n, packet in packets if packet.goal.intent is None or packet.gathering
        }
        found = await _read([partial(detector.read_again, packet) for packet in unread.values()])
        goals: dict[int, Goal] = {}
        for number, goal in zip(unread, found, strict=True):
            if isinstance(goal, TextRefused):
                raise goal  # the loop gives up on its packet alone
            goals[number] = goal
        edits = [
            edit_of(verdict.packet, partial(admission.reroute, verdict, goals.get(n)))
            for n, (_, verdict) in enumerate(batch)
        ]
        decided = await self._shortcuts.change(edits, with_catalog_of(detector, self.ctx))
        self._judge_calls.begin(decided, detector)
        return decided


async def _read(readings: Sequence[Callable[[], Goal]]) -> Sequence[Goal | TextRefused]:
    """Classify in threads. If a remote encoder is away, wait for it and blame no request."""
    retrying = OutageRetry("The encoder", lambda error: isinstance(error, EncoderAway), waits=True)

    def attempt(reading: Callable[[], Goal]) -> Goal | TextRefused:
        try:
            return reading()
        except TextRefused as refusal:  # raising it would embed the whole batch again
            return refusal

    async def read(part: Sequence[Callable[[], Goal]]) -> list[Goal | TextRefused]:
        return await retrying(lambda: asyncio.to_thread(lambda: list(map(attempt, part))))

    # There are two threads, so that one is in the encoder while the other waits for the GIL.
    halves = readings[: len(readings) // 2], readings[len(readings) // 2 :]
    found = await asyncio.gather(*map(read, filter(None, halves)))
    return [goal for half in found for goal in half]
