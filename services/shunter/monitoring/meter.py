"""Counting what one process publishes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from prometheus_client import Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family

from shunter import rates
from shunter.contracts.catalog import Catalog
from shunter.contracts.dead_letter import DeadLetter
from shunter.contracts.event import Event
from shunter.contracts.topics import SERVICES
from shunter.monitoring import metrics
from shunter.monitoring.metrics import Metric

_OTHER = "(other)"
_DERIVED = (metrics.RATE_PART, metrics.RATE_WHOLE)


class Meter:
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
        # Prometheus sees no increase in a series that first appears at 1.
        for service in SERVICES:
            self._series(metrics.DEAD_LETTERS, service)

    def _look_up(self, metric: Metric, *labels: str) -> Any:
        instrument = self._instruments[metric]
        return instrument.labels(*labels) if labels else instrument

    def letter(self, letter: DeadLetter) -> None:
        self._series(metrics.DEAD_LETTERS, letter.service).inc()

    def event(self, event: Event, catalog: Catalog) -> None:
        for tally, amount in rates.amounts(event).items():
            self._tallies[tally] += amount
        data, series = event.data, self._series
        agent = _known(data.get("agent"), catalog.agents)
        match event.type:
            case "received":
                series(metrics.REQUESTS).inc()
            case "routed":
                intent = _known(data.get("intent"), catalog.intents)
                series(metrics.ROUTES, intent, data["layer"]).inc()
            case "started" if "queued" in data:
                series(metrics.QUEUE_SECONDS, agent).observe(data["queued"])
            case "tool_called" if not data.get("replayed"):
                tool = _known(data["tool"], catalog.tools)
                outcome = "ok" if data["ok"] else data.get("failure_kind", "failed")
                series(metrics.TOOL_CALLS, tool, outcome).inc()
                series(metrics.TOOL_SECONDS, tool).observe(event.seconds or 0)
            case "reported":
                series(metrics.RUN_SECONDS, agent).observe(event.seconds or 0)
                for metric, name in ((metrics.TOKENS, "tokens"), (metrics.COST, "cost")):
                    if data.get(name, 0) > 0:
                        series(metric, agent).inc(data[name])
            case "validated":
                series(metrics.RUNS, agent, data.get("failure_kind", "accepted")).inc()
            case "overdue" if data.get("reason") == "worker_lost":
                series(metrics.RUNS, agent, "runtime").inc()
            case "fell_back":
                series(metrics.FALLBACKS, data["failure_kind"], data["outcome"]).inc()
            case "waited" | "settled":
                series(metrics.RESULTS, data["status"], data["reason"]).inc()
        if event.service == "router" and event.seconds is not None:
            series(metrics.ROUTING_SECONDS).observe(event.seconds)

    def collect(self) -> Iterator[Family]:
        for instrument in self._instruments.values():
            yield from instrument.collect()
        yield family(metrics.RATE_PART, {(r.name,): self._tallies[r.part] for r in rates.RATES})
        yield family(metrics.RATE_WHOLE, {(r.name,): self._tallies[r.whole] for r in rates.RATES})


def family(metric: Metric, values: Mapping[Any, float]) -> Family:
    """A metric as it stands now, from its value for each tuple of labels."""
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    made = kind(metric.name, metric.help, labels=metric.labels)
    for labels, value in values.items():
        made.add_metric(labels, value)
    return made


class Families:
    """A collector of what has already been collected."""

    def __init__(self, families: Iterable[Family]) -> None:
        self._families = families

    def collect(self) -> Iterable[Family]:
        return self._families


def _known(name: str | None, names: Collection[str]) -> str:
    return name if name is not None and name in names else _OTHER
