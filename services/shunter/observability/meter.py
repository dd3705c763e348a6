"""This module counts the events and dead letters that one process publishes, for Prometheus."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from prometheus_client import Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family

from shunter.contracts.catalog import Catalog
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.topics import SERVICES
from shunter.observability import metrics, rates
from shunter.observability.metrics import Metric

_OTHER = "(other)"
_DERIVED = (metrics.RATE_PART, metrics.RATE_WHOLE, metrics.EXPIRED)


class Meter:
    """Holds the counters and histograms of one process. It is a Prometheus collector."""

    def __init__(self) -> None:
        self._tallies: defaultdict[str, float] = defaultdict(float)
        self._instruments: dict[Metric, Counter | Histogram] = {
            m: Histogram(m.name, m.help, m.labels, registry=None, buckets=m.buckets)
            if m.kind == "histogram"
            else Counter(m.name, m.help, m.labels, registry=None)
            for m in metrics.ALL
            if m.kind != "gauge" and m not in _DERIVED
        }
        self._series = cache(self._look_up)
        # Create these series at 0, because Prometheus sees no increase in one that first appears at
        # 1.
        for service in SERVICES:
            self._series(metrics.DEAD_LETTERS, service)

    def _look_up(self, metric: Metric, *labels: str) -> Any:
        instrument = self._instruments[metric]
        return instrument.labels(*labels) if labels else instrument

    def dead_letter(self, letter: DeadLetter) -> None:
        self._series(metrics.DEAD_LETTERS, letter.service).inc()

    def event(self, event: Event, catalog: Catalog) -> None:
        """Add an event to every metric that it counts towards."""
        for tally, amount in rates.amounts(event).items():
            self._tallies[tally] += amount
        data, series = event.data, self._series
        agent = _known(data.get("agent"), catalog.agents)
        match event.type:
            case "received":
                series(metrics.REQUESTS).inc()
            case "routed" if data.get("outcome") != "gather":  # Its intent is still open.
                intent = _known(data.get("intent"), catalog.intents)
                series(metrics.ROUTES, intent, data["layer"]).inc()
                # A text that the judge has been asked about was counted on its way there.
                is_first = data.get("step", "first") == "first" and not data.get("judge")
                if is_first and data["layer"] == "classifier" and not data.get("remark"):
                    series(metrics.CLASSIFIED, "sure" if data.get("intent") else "unsure").inc()
            case "started" if "queued" in data:
                series(metrics.QUEUE_SECONDS, agent).observe(data["queued"])
            case "tool_called" if not data.get("replayed"):
                tool = _known(data["tool"], catalog.tools)
                outcome = "ok" if data["ok"] else data.get("failure_kind", "failed")
                series(metrics.TOOL_CALLS, tool, outcome).inc()
                series(metrics.TOOL_SECONDS, tool).observe(event.seconds or 0)
                if "limit" in data:
                    series(metrics.TOOL_WAIT_SECONDS, tool, data["limit"]).observe(data["waited"])
            case "delayed" if data.get("shed"):
                series(metrics.SHED, agent).inc()
            case "reported":
                series(metrics.RUN_SECONDS, agent).observe(event.seconds or 0)
                for metric, name in ((metrics.TOKENS, "tokens"), (metrics.COST, "cost")):
                    if data.get(name, 0) > 0:
                        series(metric, agent).inc(data[name])
            case "validated":
                series(metrics.RUNS, agent, data.get("failure_kind", "accepted")).inc()
            case "overdue" if data.get("reason") in ("worker_lost", "blocked_worker", "held_up"):
                series(metrics.RUNS, agent, "runtime").inc()
            case "fell_back":
                series(metrics.FALLBACKS, data["failure_kind"], data["outcome"]).inc()
            case "waited" | "settled" if not data.get("again"):
                series(metrics.RESULTS, data["status"], data["reason"]).inc()
                for effect in data.get("effects", ()):
                    if effect["status"] == "undone":
                        series(metrics.UNDONE, _known(effect["tool"], catalog.tools)).inc()
        if event.service == "router" and event.seconds is not None:
            series(metrics.ROUTING_SECONDS).observe(event.seconds)

    def collect(self) -> Iterator[Family]:
        for instrument in self._instruments.values():
            yield from instrument.collect()
        yield family(metrics.RATE_PART, {(r.name,): self._tallies[r.part] for r in rates.RATES})
        yield family(metrics.RATE_WHOLE, {(r.name,): self._tallies[r.whole] for r in rates.RATES})


def family(metric: Metric, values: Mapping[Any, float]) -> Family:
    """Build a metric family for one scrape, from the metric's value for each tuple of labels."""
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    made = kind(metric.name, metric.help, labels=metric.labels)
    for labels, value in values.items():
        made.add_metric(labels, value)
    return made


class Families:
    """A Prometheus collector that returns metric families which were built beforehand."""

    def __init__(self, families: Iterable[Family]) -> None:
        self._families = families

    def collect(self) -> Iterable[Family]:
        return self._families


def _known(name: str | None, names: Collection[str]) -> str:
    """Return the name if the catalog has it, and otherwise `(other)`, to keep the labels few."""
    return name if name is not None and name in names else _OTHER
