"""Whether a request costs more with a long history in the ledger, or with more replicas."""

import time
from collections import Counter
from contextlib import contextmanager
from statistics import median

import httpx
import psutil

from benchmarks.speed.figures import Figure
from benchmarks.speed.programs import desk
from benchmarks.speed.trials import BACKLOG, ROUNDS, in_turns, ratio
from tests.infrastructure.process import free_ports

HISTORY = 5_000_000
REPLICAS = 4
_ORIGINALS = 500
_SPAN_SECONDS = 6 * 86400  # Retention removes none of them during the trial.
_OPENINGS = 30
_IDLE_SECONDS = 10
_BUSY_ROLES = ("router", "worker", "validator", "keeper")  # No request here needs the fallback.
# In a copy, the first columns get the copy's number, and the second go back in time.
_COPIED = {
    "shunter_requests": (("key", "request_id"), ("changed_at",)),
    "shunter_branches": (("request",), ("since",)),
    "shunter_summaries": (("request_id", "trace_id"), ("began", "changed")),
    "shunter_events": (("request_id",), ()),
}
_INDEXES = """
    SELECT indexrelid::regclass::text, indisprimary, pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = %s::regclass"""


def history(stage, scale=1.0):
    """`scale` shrinks every number, to try the trial out."""
    ports, backlog = free_ports(2), max(50, int(BACKLOG * scale))
    with (
        stage.shunter(desk.named(), environment={"SHUNTER_PORT": str(ports[0])}) as full,
        stage.shunter(desk.named(), environment={"SHUNTER_PORT": str(ports[1])}) as empty,
    ):
        began = time.monotonic()
        stored, size = _fill(full, int(HISTORY * scale))
        what = f"With {stored:,} finished requests stored, against none"
        source = f"filled in {time.monotonic() - began:.0f} s"
        yield Figure(f"The ledger with {stored:,} finished requests", size / 1e9, " GB", source)
        empty.ledger.execute("ANALYZE")
        yield ratio(f"{what}: the drain", *in_turns((full, backlog), (empty, backlog)), 0.8)
        pages = zip(_pages(full), _pages(empty), strict=True)
        took = {name: _open(ports, (ours, theirs)) for (name, ours), (_, theirs) in pages}
        nothing = _open(ports, ["/requests?agent=nobody"] * 2, openings=1, must_answer=False)
    for name, (ours, theirs) in took.items():
        source = f"{1000 * ours:.1f} and {1000 * theirs:.1f} ms"
        yield Figure(f"The same: the speed of {name}", theirs / ours, "×", source, 0.8)
    what = "The same: a search by agent that matches nothing, and so reads every summary"
    yield Figure(what, 1000 * nothing[0], " ms", f"{1000 * nothing[1]:.0f} ms with none")


def _fill(shunter, number):
    """Copy real requests' rows, evenly over six days. Return the requests and bytes stored."""
    shunter.drain(_ORIGINALS - 50)  # It has been warmed up with 50.
    shunter.await_index()
    ledger, copies = shunter.ledger, max(1, number // _ORIGINALS - 1)
    with ledger.transaction():  # The services wait for its locks, as in an outage.
        ledger.execute(f"LOCK {', '.join(_COPIED)}")
        ledger.execute("SET LOCAL maintenance_work_mem = '512MB'")
        for table, (own, times) in _COPIED.items():
            age = f"({copies} + 1 - n) * {_SPAN_SECONDS / copies}"
            changes = {c: f"md5({c} || n)" for c in own} | {c: f"{c} - {age}" for c in times}
            with _unindexed(ledger, table):
                _copy(ledger, table, changes, f"generate_series(1, {copies})")
        ages = f"generate_series(width, {_SPAN_SECONDS}, width)"
        _copy(ledger, "shunter_counts", {"start": "start - n"}, ages, "ON CONFLICT DO NOTHING")
    ledger.execute("VACUUM ANALYZE")
    ledger.execute("CHECKPOINT")
    size = ledger.execute("SELECT pg_database_size(current_database())").fetchone()[0]
    return (copies + 1) * _ORIGINALS, size


def _copy(ledger, table, changes, numbers, clause=""):
    columns = [c.name for c in ledger.execute(f"SELECT * FROM {table} LIMIT 0").description]
    values = ", ".join(changes.get(name, f't."{name}"') for name in columns)
    ledger.execute(f"INSERT INTO {table} SELECT {values} FROM {table} t, {numbers} n {clause}")


@contextmanager
def _unindexed(ledger, table):
    """Building an index afterwards is many times faster than adding to it in random order."""
    indexes = ledger.execute(_INDEXES, [table]).fetchall()
    for name, is_primary, _ in indexes:
        drop = f"ALTER TABLE {table} DROP CONSTRAINT" if is_primary else "DROP INDEX"
        ledger.execute(f"{drop} {name}")
    yield
    for name, is_primary, definition in indexes:
        ledger.execute(definition)
        if is_primary:
            ledger.execute(f"ALTER TABLE {table} ADD PRIMARY KEY USING INDEX {name}")


def _pages(shunter):
    latest = "SELECT request_id FROM shunter_summaries ORDER BY prefix DESC, changed DESC LIMIT 1"
    [name] = shunter.ledger.execute(latest).fetchone()
    return {
        "the overview": "/",
        "the overview of a week": "/?last=7d",
        "the list of requests": "/requests",
        "the list of failed requests": "/requests?status=failed",
        "a search for an id": f"/requests?id={name}",
        "a request's page": f"/request?id={name}",
        "the waits": "/waiting",
        "the agents": "/agents",
    }.items()


def _open(ports, paths, openings=_OPENINGS, *, must_answer=True):
    """Return the median seconds that each console takes for its page. They take turns."""
    with httpx.Client(timeout=120, follow_redirects=True, trust_env=False) as browser:

        def seconds(port, path):
            began = time.perf_counter()
            page = browser.get(f"http://127.0.0.1:{port}{path}")
            assert page.is_success or not must_answer, (path, page.status_code)
            return time.perf_counter() - began

        rounds = [list(map(seconds, ports, paths)) for _ in range(openings)]
    return [median(each) for each in zip(*rounds, strict=True)]


def replicas(stage, scale=1.0):
    """Every replica gets as many requests as the single one does, so that batches are as full."""
    backlog, idle = max(50, int(BACKLOG * scale * 0.6)), max(1, _IDLE_SECONDS * scale)
    one, many = (_costs(stage, number, backlog * number, idle) for number in (1, REPLICAS))
    for role in one:
        what = f"Processor time for a request, {REPLICAS} replicas against one: {role}"
        source = f"{many[role]:.3f} and {one[role]:.3f} ms"
        yield Figure(what, many[role] / one[role], "×", source, 1.2, at_most=True)


def _costs(stage, number, backlog, idle_seconds):
    """Return each role's milliseconds for a request, less what it would have used while idle."""
    with stage.shunter(desk.named(), roles=(*_BUSY_ROLES * number, "fallback")) as shunter:

        def used():
            seconds = Counter()
            for process in shunter.processes:
                seconds[process.name] += sum(psutil.Process(process.pid).cpu_times()[:2])
            return seconds

        shunter.drain(backlog)  # The groups settle, and every replica warms up.
        before = used()
        time.sleep(idle_seconds)
        idle, rounds = used() - before, []
        for _ in range(ROUNDS):
            before, drained = used(), shunter.drain(backlog)
            busy, share = used() - before, backlog / drained.rate / idle_seconds
            costs = {r: 1000 * (busy[r] - idle[r] * share) / backlog for r in _BUSY_ROLES}
            rounds.append(costs | {"PostgreSQL": drained.database_cpu})
    return {role: median(each[role] for each in rounds) for role in rounds[0]}
