"""Shunter and its baselines as processes, each on topics of its own, warm and ready."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks import peers
from benchmarks.speed import programs
from benchmarks.speed.driver import PARTITIONS, TEXT, Driver
from benchmarks.speed.servers import deployment, new_prefix
from tests.infrastructure import Jaeger, commits, fresh_database
from tests.infrastructure.process import wait_until
from tests.processes.deployment import Deployment
from tests.processes.program import ROOT, Program

_INDEXED = "FROM shunter_summaries WHERE prefix = (SELECT min(prefix) FROM shunter_summaries)"


class Drained(NamedTuple):
    rate: float
    """Requests a second."""
    cpu: float
    """The subject's own milliseconds for each request."""
    database_cpu: float
    memory: float
    """Megabytes resident at the end."""


class Subject:
    def __init__(self, processes, driver, jaeger: Jaeger | None = None):
        self.processes, self.driver, self._jaeger = processes, driver, jaeger

    def cpu(self):
        return sum(sum(psutil.Process(p.pid).cpu_times()[:2]) for p in self.processes)

    def database_cpu(self):
        return 0

    def memory(self):
        return {p.name: psutil.Process(p.pid).memory_info().rss / 1e6 for p in self.processes}

    def drain(self, texts, intent="track"):
        """Publish while it is frozen, and time it from the thaw until it has nothing left to do."""
        texts = [TEXT] * texts if isinstance(texts, int) else texts
        for process in self.processes:
            process.pause()
        names = self._publish(texts, intent)
        used, by_database = self.cpu(), self.database_cpu()
        for process in self.processes:
            process.resume()
        began = time.perf_counter()
        results = self._collect(len(texts))
        self._finish(len(texts))
        if self._jaeger:
            last = json.loads(results[-1])["request_id"]
            assert wait_until(lambda: len(self._jaeger.spans(last)) >= self.spans)
        seconds, used = time.perf_counter() - began, self.cpu() - used
        costs = (1000 * s / len(texts) for s in (used, self.database_cpu() - by_database))
        self._check(names, results, intent)
        return Drained(len(texts) / seconds, *costs, sum(self.memory().values()))

    spans = 12
    """In a whole trace."""

    def _publish(self, texts, intent):
        return self.driver.publish(texts, intent)

    def _collect(self, number):
        return self.driver.collect(number)

    def _finish(self, number):
        """Wait for any work that is left once the results are out."""

    def _check(self, names, results, intent):
        assert {json.loads(result)["request_id"] for result in results} == set(names)
        for name in names[:: len(names) // 20 + 1] if self._jaeger else []:
            assert wait_until(lambda: len(self._jaeger.spans(name)) >= self.spans), name  # noqa: B023


class Shunter(Subject):
    spans = 5

    def __init__(self, processes, driver, jaeger, ledger, folder):
        super().__init__(processes, driver, jaeger)
        self.ledger, self.folder = ledger, folder

    def admit(self, texts, **fields):
        """Publish requests, wait until the event index has them all, and return their ids."""
        wanted = self._count("shunter_summaries") + len(texts)
        names = self.driver.publish(texts, **fields)
        while self._count("shunter_summaries") < wanted:
            assert all(process.exit_code is None for process in self.processes)
            time.sleep(0.5)
        return names

    def requests(self):
        return self._count("shunter_requests")

    def open_requests(self):
        return self._count("shunter_requests WHERE state = 'open'")

    def _count(self, rows):
        return self.ledger.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    def database_cpu(self):
        """Of all of the server's processes, if it is on this machine."""
        found = psutil.process_iter(["name", "cpu_times"])
        return sum(sum(p.info["cpu_times"][:4]) for p in found if p.info["name"] == "postgres")

    def connections_cpu(self):
        """Return the seconds that each of PostgreSQL's processes for this ledger has used."""
        query = """
            SELECT pid FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend'"""
        pids = [pid for (pid,) in self.ledger.execute(query) if pid != self.ledger.info.backend_pid]
        return {pid: sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids}

    def _publish(self, texts, intent):
        self._indexed_until = self.ledger.execute(f"SELECT max(changed) {_INDEXED}").fetchone()[0]
        return super()._publish(texts, intent)

    def _finish(self, number):
        """Wait until the event index has these requests. No older row is read, as that is timed."""
        query = f"SELECT count(*) >= %s {_INDEXED} AND changed > %s AND status <> 'in_progress'"
        given = [number, self._indexed_until or 0]
        assert wait_until(lambda: self.ledger.execute(query, given).fetchone()[0], seconds=600)

    def await_index(self):
        """Wait until the event index has caught up."""
        query = """
            SELECT (SELECT count(*) FROM shunter_requests)
                 = (SELECT count(*) FROM shunter_summaries WHERE status <> 'in_progress')"""
        assert wait_until(lambda: self.ledger.execute(query).fetchone()[0], seconds=600)

    def _check(self, names, results, intent):
        super()._check(names, results, intent)
        good = {"completed"} if intent else {"completed", "needs_input"}
        assert {json.loads(result)["status"] for result in results} <= good

    def stored(self):
        """Bytes of ledger for each request, with indexes, once dead rows have been cleared."""
        self.ledger.execute("VACUUM FULL")
        query = """
            SELECT sum(pg_total_relation_size(relid)) / (SELECT count(*) FROM shunter_requests)
            FROM pg_stat_user_tables"""
        return float(self.ledger.execute(query).fetchone()[0])


class Calfkit(Subject):
    def __init__(self, processes, driver, sender):
        super().__init__(processes, driver)
        self._sender = sender

    def _publish(self, texts, intent):
        self._sender.send_signal(signal.SIGCONT)
        print(len(texts), file=self._sender.stdin, flush=True)
        assert self._sender.stdout.readline() == "sent\n"
        self._sender.send_signal(signal.SIGSTOP)  # or it would parse the replies, and take a core

    def _collect(self, number):
        """Its inbox also gets a record for each step."""
        return self.driver.collect(number, lambda m: dict(m.headers())["x-calf-wire"] != b"step")

    def _check(self, names, results, intent):
        assert all(b"It arrives tomorrow." in result for result in results)


class Stage:
    """The servers, on which each method starts a subject for the length of a `with` block."""

    def __init__(self, kafka, postgres):
        self.kafka, self._postgres = kafka, postgres
        self._admin = AdminClient({"bootstrap.servers": kafka})

    def warm_up(self):
        """The broker is several times slower until the JVM has compiled its paths."""
        with self.baseline("relay") as relay, self.baseline("pipeline") as pipeline:
            relay.drain(30_000)
            pipeline.drain(5000)

    @contextmanager
    def baseline(self, name, jaeger=None):
        prefix = new_prefix()
        argv = ["python", "-m", f"{programs.__name__}.{name}", self.kafka, prefix]
        with (
            self._topics(prefix, programs.HOPS) as driver,
            Program(name, argv, _tracing(jaeger)) as process,
        ):
            driver.collect(len(driver.publish([TEXT] * 50)))
            yield Subject([process], driver, jaeger)

    @contextmanager
    def dbos(self):
        prefix, script = new_prefix(), Path(programs.__file__).with_name("workflows.py")
        alone = {"PYTHONPATH": str(peers.packages(peers.DBOS))}
        with (
            fresh_database(self._postgres) as database,
            self._topics(prefix, ["requests", "results"]) as driver,
            Program(
                "dbos", [sys.executable, "-S", script, self.kafka, prefix, database], alone
            ) as p,
        ):
            driver.collect(len(driver.publish([TEXT] * 50)))
            yield Subject([p], driver)

    @contextmanager
    def calfkit(self):
        prefix = new_prefix()
        script = Path(programs.__file__).with_name("calf.py")
        alone = {"PYTHONPATH": str(peers.packages(peers.CALFKIT))}

        def argv(job):
            return [sys.executable, "-S", script, job, self.kafka, prefix]

        with ExitStack() as stack:
            driver = stack.enter_context(self._topics(prefix, ["requests", "results"]))
            process = stack.enter_context(Program("calfkit", argv("serve"), alone))
            assert wait_until(lambda: any("-back" in name for name in self._topics_of(prefix)))
            pipes = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.DEVNULL,
            }
            sender = stack.enter_context(
                subprocess.Popen(argv("send"), env=alone, text=True, **pipes)
            )
            stack.callback(sender.kill)
            subject = Calfkit([process], driver, sender)
            subject._publish([TEXT] * 50, None)
            subject._collect(50)
            yield subject

    @contextmanager
    def shunter(
        self, catalog, roles=(None,), jaeger=None, *, text=TEXT, commit=None, environment=()
    ):
        """`shunter serve`, once for each of `roles`. None is all of them.

        It is warmed up with requests that have this `text`. With `commit`, that commit's code runs.
        """
        source = {"PYTHONPATH": f"{commits.source(commit)}{os.pathsep}{ROOT}"} if commit else {}
        with ExitStack() as stack:
            where = stack.enter_context(deployment(self.kafka, self._postgres))
            folder = Path(stack.enter_context(TemporaryDirectory()))
            driver = stack.enter_context(self._topics(where.prefix, ["results"]))
            fleet = Deployment(
                folder,
                catalog,
                kafka=self.kafka,
                ledger=where.ledger,
                prefix=where.prefix,
                partitions=PARTITIONS,
                environment=_tracing(jaeger) | source | dict(environment),
            )
            nodes = stack.enter_context(fleet).serve(*roles)
            ledger = stack.enter_context(psycopg.connect(where.ledger, autocommit=True))
            driver.collect(len(driver.publish([text] * 50, next(iter(catalog["intents"])))))
            yield Shunter(nodes, driver, jaeger, ledger, folder)

    @contextmanager
    def _topics(self, prefix, names):
        """With a driver. Afterwards all under the prefix are deleted, to free the broker."""
        wanted = [NewTopic(prefix + name, PARTITIONS, 1) for name in names]
        for created in self._admin.create_topics(wanted).values():
            created.result()
        try:
            with closing(Driver(self.kafka, prefix)) as driver:
                yield driver
        finally:
            for deleted in self._admin.delete_topics(self._topics_of(prefix)).values():
                deleted.result()

    def stored(self, shunter):
        """Bytes on one replica for each request. A broker sends its batches as it stores them."""
        prefix, received = shunter.driver.prefix, []
        names = set(self._topics_of(prefix)) - {prefix + "workers", prefix + "catalog"}
        known = self._admin.list_topics().topics
        parts = [TopicPartition(n, p, OFFSET_BEGINNING) for n in names for p in known[n].partitions]
        settings = {
            "bootstrap.servers": self.kafka,
            "group.id": prefix + "sizes",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "statistics.interval.ms": 100,
            "stats_cb": lambda text: received.append(json.loads(text)["rx_bytes"]),
        }
        with closing(Consumer(settings)) as consumer:
            consumer.assign(parts)
            ends = set()
            while len(ends) < len(parts):
                ends |= {
                    (m.topic(), m.partition()) for m in consumer.consume(10_000, 1) if m.error()
                }
            received.clear()
            while not received:
                consumer.poll(0.1)
        return received[-1] / shunter.requests()

    def _topics_of(self, prefix):
        return [name for name in self._admin.list_topics().topics if prefix.rstrip(".") in name]


def _tracing(jaeger):
    """With a short delay, so that the wait for the last spans hardly counts."""
    delay = {"OTEL_BSP_SCHEDULE_DELAY": "100"}
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.otlp} | delay if jaeger else {}
