"""Tracing. A span is an event shown another way, so the waterfall and `shunter trace` agree.

Span ids are derived along with the events, before anything is published. Every service's span is a
child of the request's root, or of its step in a plan, so a killed process orphans nothing.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from opentelemetry import context, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from shunter.contracts.codec import digest, dumps
from shunter.contracts.event import Event
from shunter.contracts.packet import Trace
from shunter.errors import ShunterError

_W3C = TraceContextTextMapPropagator()
_SCOPE = InstrumentationScope("shunter")
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_FAILED, _UNSET = trace.Status(trace.StatusCode.ERROR), trace.Status()
_NAMES = {
    "received": "request",
    "routed": "route {outcome}",
    "tool_called": "execute_tool {tool}",
    "reported": "invoke_agent {agent}",
    "validated": "validate {outcome}",
    "fell_back": "fallback {outcome}",
    "delayed": "backoff",
    "overdue": "overdue {outcome}",
    "looked_up": "reconcile {tool}",
    "planned": "plan {source}",
    "forked": "step {step}",
    "joined": "join {step}",
    "compressed": "compress context",
    "waited": "wait {status}",
    "commanded": "command {command}",
    "settled": "settle {status}",
}
# Callers' words stay on the `events` topic, which has ACLs. Jaeger seldom does.
_NOT_IN_SPANS = {
    "text",
    "answer",
    "question",
    "fields",
    "judge",
    "outcome",
    "note",
    "detail",
    "error",
}


class _Resource(Resource):
    def __hash__(self) -> int:
        """The exporter asks for each span, and the SDK's own would write JSON to answer."""
        return hash(self.attributes["shunter.role"])


class Telemetry:
    """Exports nothing unless it is given a processor."""

    def __init__(self, processor: SpanProcessor | None = None) -> None:
        self._processor = processor
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler
        self._console = os.environ.get("SHUNTER_CONSOLE_URL", "").rstrip("/")
        self._resources: dict[str, Resource] = {}

    @classmethod
    def from_environment(cls) -> "Telemetry":
        exporter = _exporter()
        if exporter is None:
            return cls()
        # The default queue of 2,048 is less than a second of a backlog's spans.
        size = int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE", 65536))
        delay = float(os.environ.get("OTEL_BSP_SCHEDULE_DELAY", 1000))
        return cls(BatchSpanProcessor(exporter, max_queue_size=size, schedule_delay_millis=delay))

    def export_agents_spans(self) -> None:
        """Also export what agents' own instrumentation records, unless they have set that up."""
        if self._processor and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            provider = TracerProvider(resource=self._resource("worker"), shutdown_on_exit=False)
            provider.add_span_processor(self._processor)
            trace.set_tracer_provider(provider)

    def begin(
        self, traceparent: str | None, state: str | None, *seed: Any
    ) -> tuple[Trace, str | None]:
        """A request's trace, and the upstream span that it continues if there is one."""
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

    def record(self, event: Event, began: datetime, ended: datetime, source: str | None) -> None:
        if not self._processor or event.type not in _NAMES or event.traceparent.endswith("00"):
            return
        start, end = began.timestamp(), ended.timestamp()
        if event.seconds is not None:
            start, end = event.at.timestamp() - event.seconds, event.at.timestamp()
        failed = "failure_kind" in event.data or event.data.get("status") == "failed"
        self._processor.on_end(
            ReadableSpan(
                name=_NAMES[event.type].format_map(event.data),
                context=_context(event.trace_id, event.traceparent.split("-")[2]),
                parent=_context(event.trace_id, event.parent_span_id)
                if event.parent_span_id
                else None,
                resource=self._resource(event.service),
                attributes=_attributes(event, source) | self._link(event),
                kind=trace.SpanKind.CONSUMER if source else trace.SpanKind.INTERNAL,
                status=_FAILED if failed else _UNSET,
                start_time=int(start * 1e9),
                end_time=int(end * 1e9),
                instrumentation_scope=_SCOPE,
            )
        )

    def _link(self, event: Event) -> dict[str, str]:
        """Jaeger shows an attribute that is a URL as a link."""
        if not self._console or event.type != "received":
            return {}
        query = urlencode({"id": event.request_id, "tenant": event.tenant})
        return {"shunter.console": f"{self._console}/request?{query}"}

    def _resource(self, role: str) -> Resource:
        if role not in self._resources:
            resource = Resource.create()
            if str(resource.attributes["service.name"]).startswith("unknown_service"):
                resource = resource.merge(Resource({"service.name": f"shunter-{role}"}))
            about = {**resource.attributes, "shunter.role": role}
            self._resources[role] = _Resource(about, resource.schema_url)
        return self._resources[role]

    def close(self) -> None:
        """Blocks until the spans in hand are exported, or the exporter gives up."""
        if self._processor:
            self._processor.shutdown()


@contextmanager
def inside(request: Trace, span_id: str) -> Iterator[None]:
    """Make a span current, so that spans which users' code opens hang from it."""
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


def _attributes(event: Event, source: str | None) -> dict[str, Any]:
    attributes = {
        "shunter.why": event.summary,
        "shunter.request_id": event.request_id,
        "shunter.tenant": event.tenant,
    }
    for name, value in event.data.items():
        if name not in _NOT_IN_SPANS:
            kind = type(value)
            simple = kind in (str, float, bool) or (kind is int and abs(value) < 2**63)
            attributes[f"shunter.{name}"] = value if simple else dumps(value).decode()
    if event.type == "reported":
        attributes["gen_ai.operation.name"] = "invoke_agent"
        attributes["gen_ai.agent.name"] = event.data["agent"]
    elif event.type == "tool_called":
        attributes["gen_ai.operation.name"] = "execute_tool"
        attributes["gen_ai.tool.name"] = event.data["tool"]
    elif source:
        attributes["messaging.operation.type"] = "process"
        attributes["messaging.destination.name"] = source
    return attributes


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
