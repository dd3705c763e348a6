"""This module starts requests' traces, and exports their spans through OpenTelemetry.

Span ids are derived along with the events, before anything is published. Every service's span is a
child of the request's root span, or of its step's span in a plan, so no process has to hold a span
open. `event_spans.py` and `branch_spans.py` say which spans there are.
"""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from opentelemetry import context, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from shunter.contracts.codec import digest
from shunter.contracts.packet import Trace
from shunter.errors import ShunterError
from shunter.observability.event_spans import Span

_W3C = TraceContextTextMapPropagator()
_SCOPE = InstrumentationScope("shunter")
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_FAILED, _UNSET = trace.Status(trace.StatusCode.ERROR), trace.Status()
_LINKED = ("request", "route ")  # The root is missing until the request has ended.


class _Resource(Resource):
    def __hash__(self) -> int:
        """Hash cheaply. The exporter calls this for each span, and the SDK's own writes JSON."""
        return hash(self.attributes["shunter.role"])


class Tracing:
    """This class starts traces and exports spans. With no processor, it exports nothing."""

    def __init__(self, processor: SpanProcessor | None = None, *, kafka: bool = False) -> None:
        self._processor = processor
        self._system = "kafka" if kafka else "shunter_embedded"
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._console = os.environ.get("SHUNTER_CONSOLE_URL", "").rstrip("/")
        self._resources: dict[str, Resource] = {}

    @classmethod
    def from_environment(cls, *, kafka: bool) -> "Tracing":
        """Set up the export as the standard `OTEL_*` environment variables say."""
        exporter = _exporter()
        if exporter is None:
            return cls()
        # While a backlog is drained, the default queue of 2,048 spans fills in less than a second.
        size = _batch_setting("MAX_QUEUE_SIZE", 65536)
        processor = BatchSpanProcessor(
            exporter,
            max_queue_size=size,
            schedule_delay_millis=_batch_setting("SCHEDULE_DELAY", 1000),
            max_export_batch_size=min(size, _batch_setting("MAX_EXPORT_BATCH_SIZE", 512)),
            export_timeout_millis=_batch_setting("EXPORT_TIMEOUT", 30000),
        )
        return cls(processor, kafka=kafka)

    @property
    def is_on(self) -> bool:
        return self._processor is not None

    def export_agents_spans(self) -> None:
        """Also export the spans of agents' own code, unless it has its own tracer provider."""
        if self._processor and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            provider = TracerProvider(resource=self._resource("worker"), shutdown_on_exit=False)
            provider.add_span_processor(self._processor)
            trace.set_tracer_provider(provider)

    def begin(
        self, traceparent: str | None, state: str | None, *seed: Any
    ) -> tuple[Trace, str | None]:
        """Return a new request's trace, and the id of the upstream span that it continues, if any.

        New ids are derived from `seed`, so a request that is read twice gets the same ones.
        """
        carrier = {"traceparent": traceparent or "", "tracestate": (state or "")[:512]}
        upstream = _W3C.extract(carrier)
        parent = trace.get_current_span(upstream).get_span_context()
        trace_id = parent.trace_id or int(digest(*seed), 16)
        sampling = self._sampler.should_sample(upstream, trace_id, "request")
        begun = Trace(
            trace_id=f"{trace_id:032x}",
            span_id=digest("root", *seed)[:16],
            sampled=sampling.decision is Decision.RECORD_AND_SAMPLE,
            state=parent.trace_state.to_header(),
        )
        return begun, f"{parent.span_id:016x}" if parent.is_valid else None

    def messaging(self, topic: str | None) -> dict[str, str]:
        """Return the attributes of a span that handles a record of this topic."""
        if topic is None:
            return {}
        return {
            "messaging.system": self._system,
            "messaging.system.name": self._system,  # The latest conventions have renamed it.
            "messaging.operation.name": "process",
            "messaging.operation.type": "process",
            "messaging.destination.name": topic,
        }

    def export(self, spans: Iterable[Span]) -> None:
        """Queue spans for export. This does not wait for the exporter."""
        assert self._processor
        for span in spans:
            attributes = span.attributes
            if self._console and span.name.startswith(_LINKED):  # Jaeger makes a URL clickable.
                ids = {
                    "id": attributes["shunter.request_id"],
                    "tenant": attributes["shunter.tenant"],
                }
                attributes["shunter.console"] = f"{self._console}/request?{urlencode(ids)}"
            readable = ReadableSpan(
                name=span.name,
                context=_context(span.trace_id, span.span_id),
                parent=_context(span.trace_id, span.parent_id) if span.parent_id else None,
                resource=self._resource(span.role),
                attributes=attributes,
                kind=span.kind,
                status=_FAILED if "error.type" in attributes else _UNSET,
                start_time=int(span.start * 1e9),
                # The two times may come from two machines' clocks.
                end_time=int(max(span.start, span.end) * 1e9),
                instrumentation_scope=_SCOPE,
            )
            self._processor.on_end(readable)

    def _resource(self, role: str) -> Resource:
        if role not in self._resources:
            resource = Resource.create()
            if str(resource.attributes["service.name"]).startswith("unknown_service"):
                resource = resource.merge(Resource({"service.name": f"shunter-{role}"}))
            about = {**resource.attributes, "shunter.role": role}
            self._resources[role] = _Resource(about, resource.schema_url)
        return self._resources[role]

    def close(self) -> None:
        """Block until the queued spans are exported, or the exporter gives up."""
        if self._processor:
            self._processor.shutdown()


@contextmanager
def inside(request: Trace, span_id: str) -> Iterator[None]:
    """Make a span current, so that the spans which users' code opens become its children."""
    state = trace.TraceState.from_header([request.state]) if request.state else None
    flags = trace.TraceFlags(int(request.sampled))
    current = trace.SpanContext(int(request.trace_id, 16), int(span_id, 16), True, flags, state)
    span = trace.NonRecordingSpan(current)
    token = context.attach(trace.set_span_in_context(span, context.Context()))
    try:
        yield
    finally:
        context.detach(token)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")


def _context(trace_id: str, span_id: str) -> trace.SpanContext:
    return trace.SpanContext(int(trace_id, 16), int(span_id, 16), False, _SAMPLED)


def _batch_setting(name: str, default: int) -> int:
    """Return an `OTEL_BSP_*` variable. The specification says that an empty one is unset."""
    given = os.environ.get(f"OTEL_BSP_{name}", "").strip()
    try:
        number = math.ceil(float(given or default))
    except (ValueError, OverflowError):
        number = -1
    if number < 0 or (number == 0 and name != "EXPORT_TIMEOUT"):
        raise ShunterError(f"OTEL_BSP_{name} is {given}; expected a number above 0.")
    return number


def _exporter() -> SpanExporter | None:
    def setting(name: str) -> str:
        general = os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
        return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or general

    kind = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if setting("ENDPOINT") else "none")
    if kind == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if kind != "otlp":
        raise ShunterError(f"OTEL_TRACES_EXPORTER is {kind}; expected otlp or none.")
    if setting("PROTOCOL") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

        return grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

    return http.OTLPSpanExporter()
