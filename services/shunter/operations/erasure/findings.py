"""This module gathers all that the ledger holds of one person. It changes nothing."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from shunter.contracts import topics
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, decode, skim
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.signal import Signal
from shunter.core.ledger_entry import Key
from shunter.core.message import Delivery
from shunter.core.personal_data import Choice, FieldMatcher, Lead, Obstacle, choose
from shunter.ledger import lasting_claims, purge
from shunter.ledger.erasure import search
from shunter.ledger.erasure.records import Relation
from shunter.ledger.store import Ledger
from shunter.operations.erasure.models import Erasure
from shunter.router.request_formats import RequestParser


@dataclass
class Findings:
    ledger: Ledger
    tenant: str
    matcher: FieldMatcher
    leads: dict[str, Lead]
    choice: Choice
    signals: set[str]
    owners: set[str]
    """The hashes by which `once_keys` knows the person."""

    @classmethod
    async def of(cls, ledger: Ledger, catalog: Catalog, erasure: Erasure) -> Self:
        tenant, named = erasure.tenant, erasure.request_id
        matcher = FieldMatcher(catalog, erasure.field)
        leads = await search.leads(ledger, tenant, matcher)
        if named and named not in leads and await purge.is_purged(ledger, (tenant, named)):
            leads[named] = Lead()  # Its events may still be on their topic.
        choice = choose(leads, named, erasure.session_id and ledger.key(tenant, erasure.session_id))
        signals = {ledger.key(*each) for name in choice.chosen for each in leads[name].signals}
        if erasure.field:
            signals.update(await search.unclaimed_signals(ledger, tenant, matcher))
        ids, owners = {*choice.chosen, *filter(None, [named])}, set(choice.sessions)
        for whose in (tenant, lasting_claims.ANY_TENANT):
            owners |= lasting_claims.owners(ledger, catalog, whose, erasure.field, ids)
        return cls(ledger, tenant, matcher, leads, choice, signals, owners)

    @property
    def keys(self) -> set[Key]:
        return {(self.tenant, name) for name in self.choice.chosen}

    @property
    def obstacles(self) -> dict[str, Obstacle]:
        found = {name: self.leads[name].obstacle for name in sorted(self.choice.chosen)}
        return {name: obstacle for name, obstacle in found.items() if obstacle}

    @property
    def states(self) -> dict[str, str | None]:
        """Return the state in which each of their requests was found, by its key in the ledger."""
        return {self._key(name): self.leads[name].state for name in self.choice.chosen}

    @property
    def turns(self) -> dict[str, set[str]]:
        """Return the keys of all the turns of each session in which they have one."""
        sessions = self.choice.sessions | {self.leads[n].session for n in self.choice.chosen}
        turns: defaultdict[str, set[str]] = defaultdict(set)
        for name, lead in self.leads.items():
            if lead.session and lead.session in sessions:
                turns[lead.session].add(self._key(name))
        return turns

    @property
    def quoting(self) -> list[str]:
        return [self._key(n) for n, doubt in self.choice.left.items() if doubt == "shares_session"]

    def _key(self, request_id: str) -> str:
        return self.ledger.key(self.tenant, request_id)

    def relation_to(self, delivery: Delivery) -> Relation:
        """Say whether a record on the embedded bus is the person's."""
        topic = delivery.topic.removeprefix(self.ledger.prefix)
        if self._is_chosen(purge.owner_of(delivery.value)):
            return "known"
        with suppress(Unreadable):
            if topic == topics.DEAD_LETTERS.name:
                letter = decode(DeadLetter, delivery.value)
                place = letter.origin.topic, 0, letter.origin.offset, letter.origin.timestamp
                return self.relation_to(Delivery(*place, None, letter.original))
            record = skim(delivery.value)
            if topic == topics.REQUESTS.name:
                with suppress(Unreadable):  # It may be in an envelope, or have no id.
                    request = RequestParser().read(delivery)
                    name = request.request_id or f"r-{delivery.place[:20]}"
                    if self._is_chosen((request.tenant, name)):
                        return "known"
                    return self._by_content(request.tenant, request.session_id, request.context)
            if topic == topics.COMMANDS.name and record.get("command") == "signal":
                signal = decode(Signal, delivery.value)
                key = self.ledger.key(signal.address, signal.signal_id or delivery.place)
                is_known = key in self.signals
                return "known" if is_known else self._by_content(signal.tenant, None, signal.data)
            tenant = record.get("tenant") or DEFAULT_TENANT
            return self._by_content(tenant, record.get("session_id"), record.get("context"))
        return None

    def _is_chosen(self, key: Key) -> bool:
        return key[0] == self.tenant and key[1] in self.choice.chosen

    def _by_content(self, tenant: object, session_id: object, fields: object) -> Relation:
        session = None if session_id is None else self.ledger.key(self.tenant, str(session_id))
        is_theirs = session in self.choice.sessions or self.matcher.is_in(fields)
        return "new" if is_theirs and str(tenant) == self.tenant else None
