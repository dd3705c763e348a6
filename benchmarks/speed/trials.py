"""The ratios that Shunter is tuned toward. Subjects take turns, and each figure is a median."""

import time
from statistics import median, quantiles

from benchmarks.routing.data import DEFAULT_ENCODER, load
from benchmarks.routing.speed import rates
from benchmarks.speed.figures import Figure
from benchmarks.speed.programs import desk
from benchmarks.speed.subjects import Drained, Shunter
from shunter.classifier.encoder import load_encoder
from tests.infrastructure import LocalJaeger
from tests.infrastructure.commits import RELEASE
from tests.processes.deployment import ROLES

ROUNDS = 3
BACKLOG = 5000


def in_turns(*backlogs):
    """Each is a subject and how many requests to give it, which is some seconds' worth."""
    rounds = [[subject.drain(size) for subject, size in backlogs] for _ in range(ROUNDS)]
    return [Drained(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def ratio(what, ours, theirs, must=None, aim=None):
    source = f"{ours.rate:,.0f} and {theirs.rate:,.0f} a second"
    return Figure(what, ours.rate / theirs.rate, "×", source, must, aim)


def drain(stage):
    with (
        stage.shunter(desk.named()) as shunter,
        stage.shunter(desk.named(), commit=RELEASE) as released,
        stage.baseline("pipeline") as faststream,
        stage.baseline("relay") as bare,
        stage.dbos() as workflows,
        stage.calfkit() as calfkit,
    ):
        ours, release, pipeline, relay, dbos, calf = in_turns(
            *((subject, BACKLOG) for subject in (shunter, released)),
            *((faststream, 1000), (bare, 30_000), (workflows, 500), (calfkit, 400)),
        )
        in_ledger, in_kafka = (
            [measure(subject) / 1000 for subject in (shunter, released)]
            for measure in (Shunter.stored, stage.stored)
        )
    yield ratio("Draining a backlog, against the release", ours, release, 2, 4)
    yield ratio("The same, against the pipeline", ours, pipeline, 5, 10)
    yield ratio("The same, against DBOS", ours, dbos)
    yield ratio("The same, against calfkit", ours, calf, 8, 20)
    yield ratio("The same, against the relay", ours, relay)
    others = {"the release": release, "the pipeline": pipeline, "DBOS": dbos, "calfkit": calf}
    costs = ", ".join(f"{name} {other.cpu:.1f}" for name, other in others.items())
    yield Figure("Shunter's processor time for a request", ours.cpu, " ms", costs)
    yield Figure(
        "PostgreSQL's", ours.database_cpu, " ms", f"the release {release.database_cpu:.2f}"
    )
    for what, (size, before), must, aim in (
        ("Ledger for a finished request, with the event index", in_ledger, 2.3, 1),
        ("Kafka for a request, as stored", in_kafka, 2.5, 1.5),
    ):
        yield Figure(what, size, " kB", f"the release {before:.1f}", must, aim)


def traced(stage):
    with (
        LocalJaeger() as jaeger,
        stage.shunter(desk.named(), jaeger=jaeger.client) as shunter,
        stage.baseline("pipeline", jaeger.client) as pipeline,
    ):
        drained = in_turns((shunter, 3000), (pipeline, 600))
    yield ratio("Draining against the pipeline, both tracing every request", *drained, 5, 8)


def tools(stage):
    catalog = desk.with_tools()
    with stage.shunter(catalog) as shunter, stage.shunter(catalog, commit=RELEASE) as released:
        drained = in_turns((shunter, 1500), (released, 1500))
    yield ratio("Draining with two reads and a side effect, against the release", *drained, 1.7, 3)


def latency(stage):
    with (
        stage.shunter(desk.named()) as shunter,
        stage.shunter(desk.named(), commit=RELEASE) as released,
        stage.baseline("relay") as relay,
        stage.dbos() as dbos,
    ):
        times = {shunter: [], released: [], relay: [], dbos: []}
        for _ in range(ROUNDS):
            for subject, took in times.items():
                took += subject.driver.pace(20, 15 if subject is shunter else 5)
    usual, p99 = 1000 * median(times[shunter]), 1000 * quantiles(times[shunter], n=100)[-1]
    for name, subject, *targets in (
        ("the release", released, 0.6, None, True),
        ("the relay", relay, 2, 1.2),
        ("DBOS", dbos, None, 1),
    ):
        theirs = 1000 * median(times[subject])
        what = f"Median latency at 20 a second, against {name}"
        yield Figure(what, usual / theirs, "×", f"{usual:.0f} and {theirs:.0f} ms", *targets)
    yield Figure("Its p99, against its own median", p99 / usual, "×", f"{p99:.0f} ms", 3, 2)


def slow(stage):
    with stage.shunter(desk.named("slow", concurrency=500)) as shunter:
        rate = shunter.drain(15_000).rate
    what = "A one-second agent with 500 slots, share of 500 a second"
    yield Figure(what, rate / 5, "%", f"{rate:.0f} a second, first and last steps included", 92, 98)


def idle(stage):
    with stage.shunter(desk.named()) as shunter:
        time.sleep(20)
        used = shunter.cpu()
        time.sleep(20)
        yield Figure("All roles idle, share of a core", 5 * (shunter.cpu() - used), "%", "", 2, 1)


def memory(stage):
    """With no encoder, after a backlog. The router with one is under `classified`."""
    with stage.shunter(desk.named(), roles=(*ROLES, "gateway")) as shunter:
        shunter.drain(BACKLOG)
        sizes = shunter.memory()
    each = ", ".join(f"{role} {size:.0f}" for role, size in sizes.items())
    yield Figure(
        "Memory of the largest role, no encoder", max(sizes.values()), " MB", each, 150, 100
    )


def classified(stage, data):
    examples, cases = load(data, "test")
    texts = list(dict.fromkeys(text for text, _ in cases))
    ours, theirs, bare = rates(examples, texts, load_encoder(DEFAULT_ENCODER)).values()
    what = f"Classifying among {len(examples)} intents, against semantic-router"
    source = f"{ours:.0f} and {theirs:.0f} a second; the encoder alone {bare:.0f}"
    yield Figure(what, ours / theirs, "×", source, 2, 4)
    with stage.shunter(desk.classified(examples)) as shunter:
        rate = shunter.drain(texts[::2], None).rate
    what = "Classified end to end, share of the classifier's rate"
    yield Figure(what, 100 * rate / ours, "%", f"{rate:.0f} a second", 70, 90)
    roles = ("router", "worker,validator,fallback,keeper")
    with stage.shunter(desk.classified(examples), roles) as shunter:
        shunter.drain(texts[::10], None)
        size = shunter.memory()["router"]
    yield Figure("Memory of a router with the encoder", size, " MB", "", 600, 400)
