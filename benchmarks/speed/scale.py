"""Whether a request costs more with a long history in the ledger, or with more replicas."""

import time
from collections import Counter
from contextlib import contextmanager
from statistics import median

import httpx
import psutil

from benchmarks.speed.figures import Figure
from benchmarks.speed.programs import desk
from benchmarks.speed.trials import ROUNDS
from tests.infrastructure.process import free_ports, wait_until

HISTORY = 5_000_000
REPLICAS = 4
_BACKLOG = 3000
_ORIGINALS, _FAILED = 500, 50
_SPAN_SECONDS = 6 * 86400  # Retention removes none of them during the trial.
_DRAINS = 7
_OPENINGS = 50
_IDLE_SECONDS = 10
_BUSY_ROLES = ("router", "worker", "validator", "keeper")  # No request here needs the fallback.
_DATABASE = "PostgreSQL"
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
_WITH_CHARTS = {"the overview": "/", "the overview of a week": "/?last=7d"}


def history(stage, scale=1.0):
    """`scale` shrinks every number, to try the trial out."""
    ports, backlog = free_ports(2), max(50, int(_BACKLOG * scale))
    with (
        stage.shunter(desk.named(), environment={"SHUNTER_PORT": str(ports[0])}) as full,
        stage.shunter(desk.named(), environment={"SHUNTER_PORT": str(ports[1])}) as empty,
    ):
        for shunter in (full, empty):
            _serve_originals(shunter)
        with _stopped(full, empty):
            began = time.monotonic()
            stored, size = _fill(full.ledger, int(HISTORY * scale))
            source = f"filled in {time.monotonic() - began:.0f} s"
            empty.ledger.execute("VACUUM ANALYZE")
        yield Figure(f"The ledger with {stored:,} finished requests", size / 1e9, " GB", source)

        what = f"With {stored:,} stored, against {_ORIGINALS}"
        pages = zip(_pages(full), _pages(empty), strict=True)
        for (name, ours), (_, theirs) in pages:
            yield _speed(f"{what}: the speed of {name}", _open(ports, (ours, theirs)))
            what = "The same"
        _fill_charts(empty.ledger)
        for name, path in _WITH_CHARTS.items():
            what = f"The same: {name}, when both have as many points to draw"
            yield _speed(what, _open(ports, [path] * 2))
        nothing = _open(ports, ["/requests?agent=nobody"] * 2, openings=3)
        what = "The same: a search by agent that matches nothing, and so reads as far as it may"
        yield Figure(what, 1000 * nothing[0], " ms", f"against {1000 * nothing[1]:.0f} ms")

        _warm_indexes(full.ledger)
        ours, theirs = _in_turns(_DRAINS, (full, backlog), (empty, backlog))
    source = f"{ours['rate']:,.0f} and {theirs['rate']:,.0f} a second"
    yield Figure("The same: the drain", ours["rate"] / theirs["rate"], "×", source, 0.8)
    for name, key in ("Shunter", full.processes[0].name), (_DATABASE, _DATABASE):
        what = f"The same: {name}'s processor time for a request"
        yield Figure(
            what, ours[key] / theirs[key], "×", f"{ours[key]:.3f} and {theirs[key]:.3f} ms"
        )


def _serve_originals(shunter):
    """Some are then listed as failed, since a query of the waits may have to pass over those."""
    shunter.drain(_ORIGINALS - shunter.requests())
    shunter.await_index()
    shunter.ledger.execute(f"""
        UPDATE shunter_summaries SET status = 'failed' WHERE request_id IN
        (SELECT request_id FROM shunter_summaries ORDER BY changed LIMIT {_FAILED})""")


@contextmanager
def _stopped(*subjects):
    processes = [process for subject in subjects for process in subject.processes]
    for process in processes:
        process.stop()
    yield
    for process in processes:
        process.start()
    for process in processes:
        assert wait_until(lambda: process.healthy), process.output  # noqa: B023


def _fill(ledger, number):
    """Copy real requests' rows, evenly over six days. Return the requests and bytes stored."""
    copies = max(1, number // _ORIGINALS - 1)
    ledger.execute("SET maintenance_work_mem = '1GB'")
    for table, (own, times) in _COPIED.items():
        age = f"({copies} + 1 - n) * {_SPAN_SECONDS / copies}"
        changes = {c: f"md5({c} || n)" for c in own} | {c: f"{c} - {age}" for c in times}
        with _unindexed(ledger, table):
            _copy(ledger, table, changes, f"generate_series(1, {copies})")
    _fill_charts(ledger)
    ledger.execute("VACUUM ANALYZE")
    ledger.execute("CHECKPOINT")
    size = ledger.execute("SELECT pg_database_size(current_database())").fetchone()[0]
    return (copies + 1) * _ORIGINALS, size


def _fill_charts(ledger):
    ages = f"generate_series(1, {_SPAN_SECONDS // 60})"
    clause = f"WHERE n * width <= {_SPAN_SECONDS} ON CONFLICT DO NOTHING"
    _copy(ledger, "shunter_counts", {"start": "start - n * width"}, ages, clause)
    ledger.execute("ANALYZE shunter_counts")


def _warm_indexes(ledger):
    """A server that had taken these requests itself would have their indexes in memory."""
    ledger.execute("CREATE EXTENSION pg_prewarm")
    ledger.execute("SELECT pg_prewarm(indexrelid) FROM pg_stat_user_indexes")


def _copy(ledger, table, changes, numbers, clause=""):
    """Add a copy of the table's rows for each number `n`, in that order, as time would have."""
    columns = [c.name for c in ledger.execute(f"SELECT * FROM {table} LIMIT 0").description]
    values = ", ".join(changes.get(name, f'"{name}"') for name in columns)
    ledger.execute(f"""
        WITH originals AS MATERIALIZED (TABLE {table}) INSERT INTO {table} SELECT {values}
        FROM {numbers} n, LATERAL (SELECT * FROM originals WHERE n > 0 OFFSET 0) copy {clause}""")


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
        **_WITH_CHARTS,
        "the list of requests": "/requests",
        "the list of failed requests": "/requests?status=failed",
        "a search for an id": f"/requests?id={name}",
        "a request's page": f"/request?id={name}",
        "the waits": "/waiting",
        "the agents": "/agents",
    }.items()


def _open(ports, paths, openings=_OPENINGS):
    """Return the median seconds that each console takes for its page. They take turns."""
    with httpx.Client(timeout=120, follow_redirects=True, trust_env=False) as browser:

        def seconds(port, path):
            began = time.perf_counter()
            page = browser.get(f"http://127.0.0.1:{port}{path}")
            assert page.is_success, (path, page.status_code)
            return time.perf_counter() - began

        rounds = [list(map(seconds, ports, paths)) for _ in range(openings)]
    return [median(each) for each in zip(*rounds, strict=True)]


def _speed(what, seconds):
    ours, theirs = seconds
    return Figure(what, theirs / ours, "×", f"{1000 * ours:.1f} and {1000 * theirs:.1f} ms", 0.8)


def replicas(stage, scale=1.0):
    """Every replica gets as many requests as the single one does, so that batches are as full."""
    backlog, idle = max(50, int(_BACKLOG * scale)), max(1, _IDLE_SECONDS * scale)
    with (
        stage.shunter(desk.named(), roles=(*_BUSY_ROLES, "fallback")) as single,
        stage.shunter(desk.named(), roles=(*_BUSY_ROLES * REPLICAS, "fallback")) as several,
    ):
        backlogs = (single, backlog), (several, backlog * REPLICAS)
        one, many = _in_turns(ROUNDS, *backlogs, idle_seconds=idle)
    for role in (*_BUSY_ROLES, _DATABASE):
        what = f"Processor time for a request, {REPLICAS} replicas against one: {role}"
        source = f"{many[role]:.3f} and {one[role]:.3f} ms"
        yield Figure(what, many[role] / one[role], "×", source, 1.2, at_most=True)


def _in_turns(rounds, *backlogs, idle_seconds=0):
    """Return each subject's median `rate`, and its milliseconds for a request by role.

    With `idle_seconds`, what a role would have used anyway is measured and taken off.
    """
    for subject, size in backlogs:
        subject.drain(max(50, size // 3))  # The groups settle, and every process warms up.
    before = [_used(subject) for subject, _ in backlogs]
    time.sleep(idle_seconds)
    idle = [_used_since(subject, used) for (subject, _), used in zip(backlogs, before, strict=True)]

    def drain(subject, size, idle):
        before, drained = _used(subject), subject.drain(size)
        share = size / drained.rate / idle_seconds if idle_seconds else 0
        busy = _used_since(subject, before)
        costs = {role: 1000 * (busy[role] - idle[role] * share) / size for role in busy}
        return costs | {"rate": drained.rate}

    turns = [(*backlog, each) for backlog, each in zip(backlogs, idle, strict=True)]
    runs = zip(*([drain(*turn) for turn in turns] for _ in range(rounds)), strict=True)
    return [{name: median(run[name] for run in each) for name in each[0]} for each in runs]


def _used(shunter):
    """Return the seconds that each process has used. Of PostgreSQL's, only this ledger's count."""
    own = {(p.name, p.pid): sum(psutil.Process(p.pid).cpu_times()[:2]) for p in shunter.processes}
    return own | {(_DATABASE, pid): seconds for pid, seconds in shunter.connections_cpu().items()}


def _used_since(shunter, before):
    by_role = Counter()
    for (role, pid), seconds in _used(shunter).items():
        by_role[role] += seconds - before.get((role, pid), 0)
    return by_role
