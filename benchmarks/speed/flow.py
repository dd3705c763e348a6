"""What happens when there is more work than room, with two routers and several workers."""

import time
from bisect import bisect_left
from collections import Counter
from contextlib import contextmanager
from statistics import quantiles

from benchmarks.speed.figures import Figure
from benchmarks.speed.programs import scarce

_SETTLING_SECONDS = 5
_WARM_UP = "0"


@contextmanager
def _serving(stage, catalog, workers=2):
    roles = ("router", "router", "validator,fallback,keeper", *["worker"] * workers)
    with stage.shunter(catalog, roles, text=_WARM_UP) as shunter:
        time.sleep(_SETTLING_SECONDS)  # The consumer groups share out their partitions.
        yield shunter


def _busiest_second(times):
    """Return the most of these sorted times that fall within any one second."""
    return max(bisect_left(times, start + 1) - index for index, start in enumerate(times))


def _tally(results):
    counts = Counter(f"{result['status']} ({result['reason']})" for result in results)
    return ", ".join(f"{number:,} {kind}" for kind, number in counts.most_common())


def _not_completed(what, results):
    number = sum(result["status"] != "completed" for result in results)
    return Figure(what, number, "", _tally(results), 0, at_most=True)


def overtaking(stage):
    seconds, kinds = 0.5, {"another tenant's": {"tenant": "other"}, "priority 1": {"priority": 1}}
    with _serving(stage, scarce.catalog(slots=5)) as shunter:
        shunter.admit([str(seconds)] * 11_500)  # At least 10,000 are still held at the end.
        sent = {kind: {} for kind in kinds}
        for _ in range(100):
            for kind, fields in kinds.items():
                sent[kind][shunter.driver.send(str(seconds), **fields)] = time.time()
                time.sleep(0.2)
        behind = shunter.open_requests()
        results = shunter.driver.results({name for names in sent.values() for name in names})
    for kind, times in sent.items():
        waits = [results[name]["output"]["began"] - at for name, at in times.items()]
        what = f"Wait at p99 behind 10,000, {kind}, beyond the agent's own time"
        source = f"{len(waits)} requests, {behind:,} open, an agent of {seconds} s"
        p99 = quantiles(waits, n=100, method="inclusive")[-1]
        yield Figure(what, p99 - seconds, " s", source, 1, at_most=True)


def shares(stage):
    weights = {"first": 1, "second": 1, "double": 2}
    tenants = {name: {"weight": weight} for name, weight in weights.items()}
    with _serving(stage, scarce.catalog(slots=5, tenants=tenants)) as shunter:
        for tenant in weights:
            shunter.admit(["0.2"] * 1500, tenant=tenant)
        shunter.driver.skip()
        served = Counter(result["tenant"] for result in shunter.driver.next_results(800))
    fair = {name: served.total() * w / sum(weights.values()) for name, w in weights.items()}
    error = max(abs(served[name] / share - 1) for name, share in fair.items())
    source = ", ".join(str(served[name]) for name in weights) + " served"
    what = "Weights 1, 1 and 2: the largest error in a share"
    yield Figure(what, 100 * error, "%", source, 10, at_most=True)


def tool_rate(stage):
    catalog = scarce.catalog("call_then_work", slots=100, tool={"rate": "20/s"})
    with _serving(stage, catalog, workers=3) as shunter:
        results = shunter.driver.results(shunter.driver.publish(["0"] * 600))
        times = [at for at, order in scarce.calls(shunter.folder) if order in results]
    what = "A tool limited to 20 a second, on three workers"
    yield Figure(f"{what}: its busiest second", _busiest_second(times), "", "", 22, at_most=True)
    yield Figure(f"{what}: its average", (len(times) - 1) / (times[-1] - times[0]), "", "", 18)
    yield _not_completed(f"{what}: requests that did not complete", results.values())


def outage(stage):
    catalog = scarce.catalog("call_then_work", slots=100, tool={"rate": "50/s"}, outage="1h")
    with _serving(stage, catalog) as shunter:
        down, send = shunter.folder / scarce.DOWN, shunter.driver.send_steadily
        names = send("0", 20, 5)
        down.touch()
        names += send("0", 20, 60)
        down.unlink()
        back = time.time()
        names += send("0", 20, 20)
        results = shunter.driver.results(names)
        times = [at for at, _ in scarce.calls(shunter.folder)]
    what = "A tool that is down for 60 s, under 20 requests a second"
    yield _not_completed(f"{what}: requests that did not complete", results.values())
    source = f"its limit is 50; all were done {times[-1] - back:.0f} s after it came back"
    yield Figure(
        f"{what}: its busiest second", _busiest_second(times), "", source, 55, at_most=True
    )


def overload(stage):
    """Each agent works for a second, in twenty slots, and is sent 60 requests a second.

    The second one pays first. That takes time too, so it can do somewhat fewer than 20 a second.
    """
    what = "Three times the capacity, with deadlines of 5 s"
    for run, whose, must in (("work", "useful work", 90), ("call_then_work", "if it pays", None)):
        with _serving(stage, scarce.catalog(run, slots=10, tool={"side_effect": True})) as shunter:
            began = time.time()
            names = shunter.driver.send_steadily("1", 60, 45, budget={"time": "5s"})
            results = shunter.driver.results(names)
            paid = {order for _, order in scarce.calls(shunter.folder) if order in results}
        done = {n: r["output"]["ended"] for n, r in results.items() if r["status"] == "completed"}
        rate = sum(began + 10 <= ended < began + 45 for ended in done.values()) / 35
        yield Figure(f"{what}: {whose}", 5 * rate, "%", _tally(results.values()), must)
    wasted = len(paid - done.keys())
    yield Figure(f"{what}: paid, and then failed", wasted, "", f"of {len(paid):,}")


def slots(stage):
    with _serving(stage, scarce.catalog(slots=50), workers=4) as shunter:
        results = shunter.driver.results(shunter.admit(["1"] * 6000)).values()
    yield _not_completed("Four workers on six partitions: requests that did not complete", results)
    runs = [result["output"] for result in results if result["status"] == "completed"]
    seconds = max(run["ended"] for run in runs) - min(run["began"] for run in runs)
    used = sum(run["ended"] - run["began"] for run in runs) / (200 * seconds)
    source = f"{len(runs) / seconds:.0f} a second, first and last runs included"
    yield Figure("Four workers on six partitions: slots in use", 100 * used, "%", source, 90)


def held(stage):
    """The cost is the processor time of Shunter and PostgreSQL, for each request that ends."""

    def measure(shunter, number):
        while (lacking := number + 300 - shunter.open_requests()) > 100:
            shunter.admit(["0.2"] * lacking)
        shunter.driver.skip()
        used = shunter.cpu() + shunter.database_cpu()
        ended = len(shunter.driver.next_results(600))
        used = shunter.cpu() + shunter.database_cpu() - used
        return 1000 * used / ended, sum(shunter.memory().values())

    with _serving(stage, scarce.catalog(slots=5)) as shunter:
        (few, small), (many, large) = measure(shunter, 1000), measure(shunter, 100_000)
    what = "With 100,000 held, against 1,000"
    source = f"{many:.1f} and {few:.1f} ms"
    yield Figure(f"{what}: the cost of a release", many / few, "×", source, 2, at_most=True)
    source = f"{large:.0f} and {small:.0f} MB"
    yield Figure(f"{what}: memory", large / small, "×", source, 1.2, at_most=True)


TRIALS = (overtaking, shares, tool_rate, outage, overload, slots, held)
