"""Replaying the ledger's requests, a page of the event index at a time."""

from collections import Counter
from dataclasses import dataclass, field

from shunter.history import path_of
from shunter.index.search import Search
from shunter.index.store import Index
from shunter.index.summary import Summary
from shunter.ledger.store import Ledger
from shunter.router.reading import Reader
from shunter.router.replaying import Change, NotReplayed, replay

_PAGE = 200


@dataclass
class Replay:
    replayed: int = 0
    changed: list[tuple[Summary, list[Change]]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    more: bool = False
    """There are older requests than the limit let in."""


async def replay_latest(ledger: Ledger, reader: Reader, search: Search, limit: int) -> Replay:
    """It writes nothing, and blocks its event loop while each text is read."""
    index, found, after = Index(ledger), Replay(), None
    while limit:
        page = await index.search(search, limit=min(_PAGE, limit), after=after)
        summaries = {(summary.tenant, summary.request_id): summary for summary in page.requests}
        entries = await ledger.read(summaries)
        for key, summary in summaries.items():
            try:
                if key not in entries:
                    raise NotReplayed("no longer in the ledger")
                events = path_of(event for _, event in await index.events(key))
                changes = replay(entries[key].packet, events, reader)
            except NotReplayed as why:
                found.skipped[str(why)] += 1
                continue
            found.replayed += 1
            if changes:
                found.changed.append((summary, changes))
        after, found.more = page.next, page.next is not None
        limit = limit - len(summaries) if after else 0
    return found
