"""This module brings a ledger that has gone back in time up to date with the topics.

The steps are:

1. Mark the ledger as behind, if no service has yet. From then on, none uses it.
2. Put in place the journal's newest copy of each request that the ledger lacks.
3. Get every unfinished request moving again.
4. Rebuild from the public topics whatever the journal does not cover.
5. Erase again whoever has been erased since.
6. Add the lost events to the index, unless that has a database of its own.
7. Move the checkpoint, which lets the services go on.

Each step may be repeated, so a recovery that was interrupted is simply run again.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from shunter.bus.interface import History
from shunter.contracts.journal import Erased, JournalRecord
from shunter.core.decision import Decision, DecisionContext
from shunter.core.ledger_entry import Entry, Key
from shunter.core.rules.attachments import has_stored_files
from shunter.errors import ShunterError
from shunter.keeper import indexer
from shunter.ledger import checkpoint, recovery_writes, snapshots
from shunter.ledger.index.store import Index
from shunter.ledger.recovery_writes import PAGE, Rewrite
from shunter.ledger.store import Ledger
from shunter.operations.erasure.procedure import erase_again
from shunter.operations.recovery import decisions, public_records
from shunter.operations.recovery.public_records import UNKNOWN_PAST, Traces
from shunter.runtime.journal_check import EVENTS, JOURNAL, RESULTS, JournalCheck, in_batches
from shunter.system.batch_isolation import describe_failure, isolate_failures

_EXPIRED = (
    "the journal no longer has all that happened since this copy of the ledger was made. Requests "
    "of that time are unknown, and their ids and `once_per` side effects could run again"
)


@dataclass
class Recovered:
    """This says what a recovery did, or what it would do."""

    was_behind: bool = False
    ended: int = 0
    waiting: int = 0
    under_way: int = 0
    """How many requests go on from their last known step."""
    effects: int = 0
    """How many side effects the rebuilt requests are known to have made."""
    erased: int = 0
    """How many requests had been erased since, and stay so."""
    unknown_effects: list[str] = field(default_factory=list)
    not_recovered: list[str] = field(default_factory=list)


async def recover(
    history: History, ledger: Ledger, ctx: Callable[[], DecisionContext], *, dry_run: bool = False
) -> Recovered:
    while True:
        standing = await checkpoint.read(ledger)
        check = await JournalCheck.begin(history, ledger, standing)
        if not standing.checkpoint.behind and not await check.loss():
            return Recovered()
        if standing.checkpoint.behind or dry_run:
            break
        await checkpoint.replace(ledger, standing, check.failed())
    report = await _Recovery(check, ledger, ctx, dry_run).run()
    if not dry_run:
        if await ledger.index_database.refresh() is None:
            unindexed = check.standing.checkpoint.offsets.get(EVENTS, {})
            kept = await history.extent(EVENTS)
            offsets = {p: kept[p][max(0, unindexed.get(p, 0) - kept[p].start) :] for p in kept}
            await indexer.add_all(history.scan(EVENTS, offsets), Index(ledger))
        is_stored = await checkpoint.replace(ledger, standing, check.passed({}, recovered=True))
        if not is_stored and (await checkpoint.read(ledger)).checkpoint.behind:
            raise ShunterError("The database was replaced during the recovery. Run it again.")
    return report


class _Recovery:
    def __init__(
        self, check: JournalCheck, ledger: Ledger, ctx: Callable[[], DecisionContext], dry_run: bool
    ) -> None:
        self._check, self._ledger, self._ctx, self._dry_run = check, ledger, ctx, dry_run
        self._report = Recovered(was_behind=True)
        self._rebuilt: dict[Key, int] = {}
        """For each request that was taken from the journal, the sequence of its result."""
        self._unusable: set[str] = set()
        """The ledger's keys of the requests whose newest copy could not be read or stored."""
        self._moving: set[Key] = set()
        self._erasures: dict[str, Erased] = {}

    async def run(self) -> Recovered:
        check = self._check
        published: set[str] = set()
        newer: dict[Key, Traces] = {}
        async for batch in in_batches(check.results(check.unchecked(RESULTS))):
            for result in await check.lost_among(batch):
                published.add(result.id)
                traces = newer.setdefault((result.tenant, result.request_id), Traces(result))
                if traces.result and traces.result.sequence < result.sequence:
                    traces.result = result
        await self._apply_journal(published)
        unjournalled = {
            key: traces
            for key, traces in newer.items()
            if traces.result and traces.result.sequence > self._rebuilt.get(key, 0)
        }
        if unjournalled or self._unusable or check.standing.checkpoint.epoch == 0:
            await public_records.add_events(check, unjournalled, self._rebuilt)
        await self._resume(unjournalled)
        if unjournalled:  # This comes last, since it removes the signs that `_resume` goes by.
            await self._apply_public_records(unjournalled)
        erasures = list(self._erasures.values())
        self._report.erased = len({key for each in erasures for key in each.requests})
        if erasures and not self._dry_run:  # Only now are their `once_per` keys all known.
            await erase_again(self._ledger, erasures)
        self._report.under_way = len(self._moving)
        return self._report

    async def _whole_records(self) -> AsyncIterator[Sequence[JournalRecord]]:
        """Yield the parts of each record. Nothing was done on the strength of an incomplete one."""
        partial_records: defaultdict[str, dict[int, JournalRecord]] = defaultdict(dict)
        async for record in self._check.records():
            partial_records[record.id][record.part] = record
            if len(partial_records[record.id]) == record.parts:
                yield [part for _, part in sorted(partial_records.pop(record.id).items())]

    async def _apply_journal(self, published: set[str]) -> None:
        """Read the journal twice, so that only the newest copies are ever written."""
        ledger, lost = self._ledger, dict[str, int]()
        async for records in in_batches(self._whole_records(), PAGE):
            newest: dict[str, int] = {}
            for name, revision in (pair for r in records for pair in r[0].revisions.items()):
                newest[name] = max(revision, newest.get(name, 0), lost.get(name, 0))
            lost |= await checkpoint.lacking(ledger, newest)
        outdated = dict(lost)
        rewrites: dict[Key, Rewrite] = {}
        async for parts in self._whole_records():
            if parts[0].erased:
                self._erasures[parts[0].id] = parts[0].erased
                continue
            if parts[0].signal:
                if not self._dry_run:
                    await recovery_writes.add_signal(ledger, parts[0].signal)
                continue
            try:
                entries = snapshots.entries_in(parts)
            except Exception:  # What is left in `lost` is reported below.
                continue
            if not self._dry_run:
                await recovery_writes.add_side_rows(ledger, entries)
            for key, entry in entries.items():
                if lost.get(ledger.key(*key)) == entry.revision:
                    del lost[ledger.key(*key)]
                    if ledger.files.bucket and not self._dry_run and has_stored_files(entry):
                        await ledger.files.find_again(key, entry.packet.files_from, self._ctx().now)
                    self._rebuilt[key] = entry.result.sequence if entry.result else 0
                    rewrites[key] = partial(decisions.from_snapshot, entry, published, self._ctx())
            if len(rewrites) >= PAGE:
                self._count(await self._rewrite(rewrites, outdated))
                rewrites = {}
        self._count(await self._rewrite(rewrites, outdated))
        if lost:
            self._unusable |= lost.keys()
            self._report.not_recovered.append(
                f"this version cannot read the journal's copies of {len(lost)} of the requests"
            )

    async def _apply_public_records(self, found: dict[Key, Traces]) -> None:
        await public_records.add_requests(self._check, found)
        keys, ctx = list(found), self._ctx()
        for page in (keys[start : start + PAGE] for start in range(0, len(keys), PAGE)):
            rewrites = {k: partial(public_records.rebuild, k, found[k], ctx) for k in page}
            self._count(await self._rewrite(rewrites))
        for key, traces in found.items():
            self._report.not_recovered += [f"{_name(key)}: {gap}" for gap in traces.gaps]

    async def _resume(self, unjournalled: Mapping[Key, Traces]) -> None:
        """Resume each unfinished request, unless it may have done what nothing records."""
        if has_expired := self._check.has_expired(JOURNAL):
            self._report.not_recovered.append(_EXPIRED)
        stopped: set[Key] = set()

        def decide(key: Key, entry: Entry | None) -> Decision:
            ctx = self._ctx()
            resumed = decisions.resume(entry, ctx)
            # A request that the journal has ever seen would have left a copy there before paying.
            is_unseen = bool(unjournalled and resumed.entry and not resumed.entry.revision)
            is_unknown = has_expired or is_unseen or self._ledger.key(*key) in self._unusable
            if key in self._rebuilt or not is_unknown:
                return resumed
            stopped.add(key)
            return decisions.send_to_review(UNKNOWN_PAST, entry, ctx)

        async for page in recovery_writes.unfinished(self._ledger):
            # In a dry run the ledger still has the entries that would have been replaced.
            done = [k for k in page if k in unjournalled or (self._dry_run and k in self._rebuilt)]
            rewrites = {key: partial(decide, key) for key in page if key not in done}
            self._moving |= (await self._rewrite(rewrites)).keys() - stopped
        self._report.waiting += len(stopped)
        self._report.not_recovered += [
            f"{_name(key)}: what it did since the copy is unknown, so it now waits for a review"
            for key in sorted(stopped)
        ]

    async def _rewrite(
        self, rewrites: Mapping[Key, Rewrite], outdated: Mapping[str, int] | None = None
    ) -> dict[Key, Entry]:
        async def write(keys: Sequence[Key]) -> dict[Key, Entry]:
            some, now = {key: rewrites[key] for key in keys}, self._ctx().now
            entries, clashes = await recovery_writes.rewrite(
                self._ledger, some, outdated or {}, now, dry_run=self._dry_run
            )
            self._report.not_recovered += [
                f"{_name(key)}: another request holds the `once_per` key of its {claim.tool}"
                for key, claim in clashes
            ]
            return entries

        written, failed = await isolate_failures(list(rewrites), write) if rewrites else ([], [])
        for key, error in failed:
            if isinstance(error, ShunterError) and error.__cause__:  # The ledger is away.
                raise error
            self._rebuilt.pop(key, None)
            self._unusable.add(self._ledger.key(*key))
            self._report.not_recovered.append(f"{_name(key)}: {describe_failure('it', error)}")
        return {key: entry for entries in written for key, entry in entries.items()}

    def _count(self, entries: Mapping[Key, Entry]) -> None:
        report = self._report
        for key, entry in entries.items():
            if entry.state not in ("open", "closing"):
                report.ended += 1
            elif entry.waiting:
                report.waiting += 1
            else:
                self._moving.add(key)
            report.effects += sum(not claim.made_by for claim in entry.claims_in("done"))
            report.unknown_effects += [
                f"{_name(key)}: {claim.tool}, with the key {claim.key}"
                for claim in entry.claims_in("started", "unknown")
            ]


def _name(key: Key) -> str:
    return f"{key[1]} of the tenant {key[0]}"
