"""This module turns an event into spans, so that a trace viewer and `shunter trace` agree.

Their names and attributes follow OpenTelemetry's conventions for messaging and for generative AI.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from opentelemetry.trace import SpanKind

from shunter.contracts.codec import dumps
from shunter.contracts.event import Event
from shunter.observability.model_calls import describe_call

# The spans of `received` and `forked` last as long as their branches: see `branch_spans.py`.
_NAMES = {
    "routed": "route {outcome}",
    "tool_called": "execute_tool {tool}",
    "reported": "invoke_agent {agent}",
    "validated": "validate {outcome}",
    "fell_back": "fallback {outcome}",
    "overdue": "overdue {outcome}",
    "looked_up": "reconcile {tool}",
    "undoing": "undo {tool}",
    "planned": "plan {source}",
    "joined": "join {step}",
    "compressed": "compress context",
    "waited": "wait {status}",
    "escalated": "escalate approval",
    "commanded": "command {command}",
    "interrupted": "interrupt {outcome}",
    "woke": "wake {kind}",
    "settled": "settle {status}",
    "shadowed": "shadow {agent}",
}
# These keys can hold callers' words. Those stay on the `events` topic, because that has ACLs and a
# trace store seldom does.
_NOT_IN_SPANS = {
    "text",
    "answer",
    "question",
    "fields",
    "judge",
    "unexplained",
    "outcome",
    "note",
    "before",
    "after",
    "detail",
    "error",
    "real",
    "shadow",
    "model_calls",  # Each has a span of its own.
}
_CALL_ATTRIBUTES = {
    "provider": "gen_ai.provider.name",
    "model": "gen_ai.request.model",
    "response_model": "gen_ai.response.model",
    "response_id": "gen_ai.response.id",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cost": "gen_ai.usage.cost",  # The conventions have no cost yet. Langfuse reads this name.
    "host": "server.address",
    "port": "server.port",
    "error": "error.type",
    "purpose": "shunter.purpose",
}


class Span(NamedTuple):
    """A span is ready to export. Its times are seconds since the epoch."""

    name: str
    role: str
    trace_id: str
    span_id: str
    parent_id: str | None
    start: float
    end: float
    attributes: dict[str, Any]
    """The span is marked as failed if these have an `error.type`."""
    kind: SpanKind = SpanKind.INTERNAL


def spans_of_event(
    event: Event, began: datetime, ended: datetime, messaging: Mapping[str, str]
) -> Iterator[Span]:
    """Yield an event's spans, if its trace is sampled.

    Its own span runs from `began` to `ended`, unless the event has a duration. `messaging` has the
    attributes of the topic whose record was being handled, if there was one.
    """
    if event.type not in _NAMES or event.traceparent.endswith("00"):
        return
    start, end, data = began.timestamp(), ended.timestamp(), event.data
    if event.seconds is not None:
        start, end = event.at.timestamp() - event.seconds, event.at.timestamp()
    attributes = attributes_of(event.summary, event.tenant, event.request_id, data)
    if event.type == "reported":
        attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": data["agent"]}
    elif event.type == "tool_called":
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": data["tool"]}
    attributes.update(messaging)
    if _is_failure(event):
        attributes["error.type"] = data.get("reason") or data.get("failure_kind") or "_OTHER"
    span = Span(
        _NAMES[event.type].format_map(data),
        event.service,
        event.trace_id,
        event.traceparent.split("-")[2],
        event.parent_span_id,
        start,
        end,
        attributes,
        SpanKind.CONSUMER if messaging else SpanKind.INTERNAL,
    )
    yield span
    for call in data.get("model_calls", ()):
        yield _model_call(call, event, span)


def _model_call(call: dict[str, Any], event: Event, parent: Span) -> Span:
    attributes = attributes_of(describe_call(call), event.tenant, event.request_id, {})
    attributes["gen_ai.operation.name"] = "chat"
    attributes |= {name: call[key] for key, name in _CALL_ATTRIBUTES.items() if key in call}
    if "finish_reason" in call:
        attributes["gen_ai.response.finish_reasons"] = (call["finish_reason"],)
    return parent._replace(
        name=f"chat {call['model']}",
        span_id=call["span_id"],
        parent_id=parent.span_id,
        start=call["began"],
        end=call["began"] + call["seconds"],
        attributes=attributes,
        kind=SpanKind.CLIENT,
    )


def _is_failure(event: Event) -> bool:
    """Return whether the event tells of a new failure, and does not merely deal with a known one.

    A refused report is new, since the agent's own span shows no fault.
    """
    if event.type == "validated":
        return bool(event.data["outcome"] == "refused")
    if event.type == "fell_back":
        return False
    return "failure_kind" in event.data or event.data.get("status") == "failed"


def attributes_of(
    why: str, tenant: str, request_id: str, data: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the attributes that every span has, with those of `data` that a span may show."""
    attributes: dict[str, Any] = {
        "shunter.why": why,
        "shunter.request_id": request_id,
        "shunter.tenant": tenant,
    }
    for name, value in data.items():
        if name not in _NOT_IN_SPANS and value is not None:
            kind = type(value)
            simple = kind in (str, float, bool) or (kind is int and abs(value) < 2**63)
            attributes[f"shunter.{name}"] = value if simple else dumps(value).decode()
    return attributes
