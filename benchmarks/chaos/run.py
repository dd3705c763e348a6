"""Carrying a plan out, and gathering the evidence once everything has come back."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from benchmarks.chaos import plan
from tests.processes import bank, desk
from tests.processes.deployment import Deployment
from tests.processes.promises import Evidence, breaches
from tests.servers import LocalKafka, LocalPostgres
from tests.servers.process import LocalServer, wait_until

log = logging.getLogger(__name__)

LEASE_SECONDS = 5
PARTITIONS = 6


@dataclass(frozen=True)
class Trial:
    seed: int = 1
    requests: int = 10_000
    faults: int = 60
    seconds: float = 480
    """Over which the requests are sent and the faults begin."""
    patience: float = 150
    """For the last results after the last fault. A request that has none by then is lost."""
    roles: tuple[str, ...] = (
        *("router", "router", "worker", "worker", "worker"),
        *("validator", "fallback", "keeper", "keeper"),
    )
    misdeclare: bool = False
    """Tell Shunter that the bank deduplicates, which it does not."""


@dataclass(frozen=True)
class Outcome:
    evidence: Evidence
    breaches: list[str]
    faults: list[plan.Fault]
    events: Counter[str]
    seconds: float
    recovery_seconds: float
    """From the end of the last fault and of the traffic, until every request had a result."""


def run(trial: Trial, kafka: LocalKafka, postgres: LocalPostgres, folder: Path) -> Outcome:
    """The processes' logs are left in `folder`."""
    catalog = desk.catalog(lease=LEASE_SECONDS, backoff=0.5)
    catalog["tools"]["pay"]["deduplicates"] = trial.misdeclare
    where = {"kafka": kafka.address, "ledger": postgres.url, "partitions": PARTITIONS}
    with Deployment(folder, catalog, **where) as deployment:
        deployment.open_bank()
        deployment.shunter("topics", "apply", deployment.catalog)
        nodes = {f"{n.name}-{i}": n for i, n in enumerate(deployment.serve(*trial.roles), 1)}
        targets: dict[str, LocalServer] = {**nodes, "kafka": kafka, "postgres": postgres}
        sendings = plan.traffic(trial.seed, trial.requests, trial.seconds)
        faults = plan.faults(trial.seed, trial.faults, trial.seconds, list(targets), LEASE_SECONDS)
        sent = list(dict.fromkeys(sending.request_id for sending in sendings))
        upstream = deployment.upstream

        began = time.monotonic()
        try:
            deaths = _wreak(deployment, sendings, faults, targets)
            upstream.flush()
            calm = time.monotonic()
            wait_until(lambda: len(upstream.latest()) == len(sent), seconds=trial.patience)
            answered = time.monotonic()
            # Whatever a restarted process is going to repeat, or the bank to pay late, counts too.
            for node in nodes.values():
                node.forget_health()
            alive = [node for node in nodes.values() if node.exit_code is None]
            wait_until(lambda: all(node.healthy for node in alive), seconds=trial.patience)
            time.sleep(bank.PATIENCE_SECONDS + 1)
            unwell = [f"{name} did not recover" for name, n in nodes.items() if not n.healthy]
            evidence = Evidence.of(deployment, sent)
        finally:
            for name, node in nodes.items():
                (folder / f"{name}.log").write_text(node.output)
    return Outcome(
        evidence,
        breaches(evidence) + deaths + unwell,
        faults,
        Counter(event["type"] for event in evidence.events),
        seconds=answered - began,
        recovery_seconds=answered - calm,
    )


def _wreak(
    deployment: Deployment,
    sendings: list[plan.Sending],
    faults: list[plan.Fault],
    targets: dict[str, LocalServer],
) -> list[str]:
    """Send the traffic while a thread for each target harms it. Returns who died unharmed."""
    began, abandoned = time.monotonic(), Event()

    def reach(seconds: float) -> bool:
        return not abandoned.wait(began + seconds - time.monotonic())

    with ThreadPoolExecutor(len(targets)) as threads:
        harming = [
            threads.submit(_harm, target, [f for f in faults if f.target == name], reach)
            for name, target in targets.items()
        ]
        try:
            for sending in sendings:
                reach(sending.at)
                deployment.upstream.send(sending.request_id, sending.text, **sending.fields)
            return [death for each in harming for death in each.result()]
        finally:
            abandoned.set()


def _harm(
    target: LocalServer, faults: list[plan.Fault], reach: Callable[[float], bool]
) -> list[str]:
    deaths = []
    for fault in faults:
        if not reach(fault.at):
            break
        # A supervisor would hide this, but no fault here is a reason for a service to exit.
        if (code := getattr(target, "exit_code", None)) is not None:
            deaths.append(f"{fault.target} exited by itself, with code {code}")
            target.start()
        log.info("%s %s for %.1f s", fault.kind, fault.target, fault.seconds)
        harm, mend = (
            (target.kill, target.start) if fault.kind == "kill" else (target.pause, target.resume)
        )
        harm()
        time.sleep(fault.seconds)
        mend()
    return deaths
