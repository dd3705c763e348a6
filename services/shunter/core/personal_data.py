"""This module decides which of a tenant's requests are one person's. It does no I/O.

An erasure cannot be undone. So a request is chosen only for one of the reasons that are listed
here. Any other that may hold the person's data is left, and is named so that an operator can look.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from shunter.contracts.catalog import Catalog, FieldKind
from shunter.contracts.event import Event
from shunter.contracts.packet import Packet
from shunter.core.ledger_entry import Claim
from shunter.core.rules import field_kinds, patterns, pauses
from shunter.core.rules.consent import with_whole_floats_as_ints

Link = Literal["named", "field", "session", "child", "same_work"]
"""Why a request is the person's. `same_work` joins a request to its retry or its continuation."""
Doubt = Literal["shares_session", "parent", "other_value", "adopted", "mentions", "unreadable"]
"""Why a request that is left may hold the person's data."""
Obstacle = Literal["open", "unknown_effect", "unreadable"]
"""Why a request cannot be erased yet."""


def spellings(catalog: Catalog, name: str, value: Any) -> set[str]:
    """Return a field's value as texts. Two values are the same if they share one of these.

    As under `once_per`, 7 and "7" are the same. Case and layout count, unless the field's pattern
    says otherwise. A list has each of its values.
    """
    if isinstance(value, list):
        return {text for item in value for text in spellings(catalog, name, item)}
    if type(value) not in (str, int, float):
        return set()
    text, pattern = str(with_whole_floats_as_ints(value)), catalog.patterns.get(name)
    if isinstance(pattern, FieldKind):
        return {text, field_kinds.canonical(pattern, text) or text}
    return {text, text.upper()} if pattern and patterns.ignores_case(pattern) else {text}


def values_in(packets: Sequence[Packet], claims: Iterable[Claim]) -> dict[str, list[Any]]:
    """Return the values that a request has under each name. The main branch's packet comes first.

    The sender has vouched for the context, so a name that is there has no other value.
    """
    found: defaultdict[str, list[Any]] = defaultdict(list)
    sources: list[Mapping[str, Any]] = [claim.arguments for claim in claims]
    for packet in packets:
        sources += [packet.request.context, {name: f.value for name, f in packet.facts.items()}]
        plans = filter(None, [packet.request.plan, packet.plan])
        sources += [step.facts for plan in plans for step in plan.steps]
        waits = [packet.wait, *(ruling.wait for ruling in packet.rulings)]
        sources += [wait.arguments for wait in waits if wait and wait.arguments]
        sources += [c.arguments for step in packet.trail if step.report for c in step.report.calls]
    for name, value in (pair for source in sources for pair in source.items()):
        found[name].append(value)
    context = packets[0].request.context if packets else {}
    return found | {name: [value] for name, value in context.items() if value is not None}


@dataclass(slots=True)
class Lead:
    """A lead is the little that is kept of a request while all the others are read."""

    session: str | None = None
    """The ledger's hash of its session."""
    has_value: bool = False
    has_other_value: bool = False
    """Whether it has the field, but not with the person's value."""
    is_vouched: bool = False
    """Whether the field is in its context."""
    mentions: bool = False
    parent: str | None = None
    same_work: tuple[str, ...] = ()
    adopted_from: tuple[str, ...] = ()
    signals: tuple[tuple[str, str], ...] = ()
    """The address and the id of each signal that it has consumed."""
    state: str | None = None
    """The state of its row in the ledger, or None if only the index has it."""
    obstacle: Obstacle | None = None
    is_unreadable: bool = False


class FieldMatcher:
    """This recognises the value of the field that names a person. With no field, it finds none."""

    def __init__(self, catalog: Catalog, wanted: Mapping[str, Any]) -> None:
        self._catalog = catalog
        self.name, value = next(iter(wanted.items()), ("", None))
        self.texts = spellings(catalog, self.name, value)
        words = "|".join(map(re.escape, self.texts)) or "(?!)"
        self._word = re.compile(rf"(?<![\w-])(?:{words})(?![\w-])", re.ASCII | re.IGNORECASE)

    def is_in(self, data: Any) -> bool:
        """Return whether the data is an object in which the field has the person's value."""
        return isinstance(data, dict) and not self.texts.isdisjoint(self._of(data.get(self.name)))

    def _of(self, value: Any) -> set[str]:
        return spellings(self._catalog, self.name, value)

    def lead_of(self, packets: Sequence[Packet], claims: Sequence[Claim]) -> Lead:
        """Return the lead of a request. The main branch's packet comes first."""
        main, lead = packets[0], Lead()
        request = main.request
        if self.texts:
            self._compare(values_in(packets, claims).get(self.name, []), lead)
            lead.is_vouched = request.context.get(self.name) is not None
            lead.mentions = self._is_mentioned(
                [*map(_content, packets), *(c.result for c in claims)]
            )
        earlier = [each.request_id for each in (main.continues, main.first_try) if each]
        lead.parent = request.parent
        lead.same_work = tuple(filter(None, [*earlier, request.retries, *main.files_from]))
        lead.adopted_from = tuple(claim.made_by for claim in claims if claim.made_by)
        consumed = (signal for packet in packets for signal in pauses.consumed(packet))
        lead.signals = tuple((signal.address, str(signal.signal_id)) for signal in consumed)
        return lead

    def lead_of_events(self, events: Sequence[Event]) -> Lead:
        """Return the lead of a request of which only events are left. They lack its context."""
        first = next((event.data for event in events if event.type == "received"), {})
        earlier = filter(None, [first.get("retry_of"), first.get("continues")])
        lead = Lead(parent=first.get("parent"), same_work=tuple(earlier))
        if self.texts:
            parts = (part for event in events for part in event.data.values())
            values = [part.get(self.name) for part in parts if isinstance(part, dict)]
            if pattern := self._catalog.patterns.get(self.name):
                values.append(patterns.only_value(pattern, str(first.get("text", ""))))
            self._compare(values, lead)
            lead.mentions = self._is_mentioned([event.data for event in events])
        return lead

    def _compare(self, values: list[Any], lead: Lead) -> None:
        texts = self._of(values)
        lead.has_value = not texts.isdisjoint(self.texts)
        lead.has_other_value = bool(texts) and not lead.has_value

    def _is_mentioned(self, data: Any) -> bool:
        return any(map(self._word.search, _texts_in(data)))


def _content(packet: Packet) -> list[Any]:
    """Return what the caller, the agents and the tools of a branch have said."""
    reports = [step.report.model_dump() for step in packet.trail if step.report]
    replies = [ruling.command.text for ruling in packet.rulings]
    return [packet.text, packet.request.context, replies, reports]


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list | tuple):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts_in(item)


@dataclass
class Choice:
    chosen: dict[str, Link] = field(default_factory=dict)
    """The ids of the person's requests."""
    sessions: set[str] = field(default_factory=set)
    """The sessions that are the person's as a whole."""
    left: dict[str, Doubt] = field(default_factory=dict)


def choose(
    leads: Mapping[str, Lead], request_id: str | None = None, session: str | None = None
) -> Choice:
    """Choose the named request, the named session's turns, or else those that have the value.

    Then follow their children, retries and continuations. A field also takes in the other turns of
    a session, unless one of those has another value for it.
    """
    choice = Choice(sessions={session} if session else set())
    turns: defaultdict[str | None, list[str]] = defaultdict(list)
    linked: defaultdict[str, list[tuple[str, Link]]] = defaultdict(list)
    for name, lead in leads.items():
        if lead.session:
            turns[lead.session].append(name)
        if lead.parent:
            linked[lead.parent].append((name, "child"))
        for other in lead.same_work:
            linked[other].append((name, "same_work"))
            linked[name].append((other, "same_work"))
    mixed = {lead.session for lead in leads.values() if lead.has_other_value}
    todo: list[tuple[str, Link]] = [(n, "field") for n, lead in leads.items() if lead.has_value]
    todo += [(name, "session") for name in turns[session]]
    todo += [(request_id, "named")] if request_id else []
    seen, is_by_field = set[str](), not (request_id or session)
    for name, link in todo:  # The list grows as it is read.
        lead = leads.get(name, Lead())  # A request that is gone may have left a retry or a child.
        if name in seen or (lead.is_vouched and lead.has_other_value):
            continue
        seen.add(name)
        todo += linked[name]
        if name in leads:
            choice.chosen[name] = link
        is_own = is_by_field and lead.session not in mixed
        if is_own and lead.session and lead.session not in choice.sessions:
            choice.sessions.add(lead.session)
            todo += [(turn, "session") for turn in turns[lead.session]]
    choice.left = _left(leads, choice.chosen, reached={name for name, _ in todo})
    return choice


def _left(
    leads: Mapping[str, Lead], chosen: Collection[str], reached: set[str]
) -> dict[str, Doubt]:
    sessions = {leads[name].session for name in chosen} - {None}
    parents = {leads[name].parent for name in chosen}
    left = {}
    for name, lead in leads.items():
        doubts: dict[Doubt, bool] = {
            "shares_session": lead.session in sessions,
            "parent": name in parents,
            "other_value": name in reached,
            "adopted": any(maker in chosen for maker in lead.adopted_from),
            "mentions": lead.mentions,
            "unreadable": lead.is_unreadable,
        }
        if name not in chosen and (doubt := next((d for d in doubts if doubts[d]), None)):
            left[name] = doubt
    return left
