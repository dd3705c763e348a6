"""Requests as other systems write them: plain, in a CloudEvent, or in a source's own JSON.

A record is first opened to its data, then drafted as the fields of a request, and only then
checked. So a bad one can still be answered, if its draft says who sent it.
"""

from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from shunter.bus.message import CORRELATION, Delivery
from shunter.contracts import limits
from shunter.contracts.codec import Unreadable, digest, dumps, parse, validate
from shunter.contracts.request import Request, read_request
from shunter.contracts.source import Source, steps

_ATTRIBUTES = {"specversion", "id", "source", "type"}  # which every CloudEvent has
_IDS = ("request_id", "session_id", "correlation_id", "language")


class _Opened(NamedTuple):
    delivery: Delivery
    data: dict[str, Any]
    event: Mapping[str, Any]
    """A CloudEvent's attributes, in either mode. Empty for any other record."""

    def at(self, path: str) -> Any:
        """None where the path leads nowhere."""
        around = {"$key": self.delivery.key, "$header": self.delivery.headers, "$event": self.event}
        value: Any = around if path.startswith("$") else self.data
        for step in steps(path):
            if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                value = value.get(step) if isinstance(value, Mapping) else None
        return value


@dataclass(frozen=True)
class Upstream:
    """How one topic's records are read: those of `requests`, or of the source with this name."""

    name: str | None = None
    source: Source | None = None

    def wants(self, delivery: Delivery) -> bool:
        """What cannot be read is wanted, so that it is dead-lettered and not lost in silence."""
        if self.source is None:
            return True
        if delivery.value is None:  # on a compacted topic, a deletion
            return False
        if not self.source.where:
            return True
        try:
            opened = _open(delivery)
        except Unreadable:
            # Records of another kind may be told apart by their headers, and need not be JSON.
            opened = _Opened(delivery, {}, _binary_attributes(delivery))
            known = ("$key", "$header.", *(["$event."] if opened.event else []))
            where = {p: v for p, v in self.source.where.items() if p.startswith(known)}
            return _matches(opened, where)
        return _matches(opened, self.source.where)

    def read(self, delivery: Delivery) -> Request:
        """Raises `Unreadable`."""
        # A source's record may hold much that its request leaves out.
        size = len(delivery.value or b"")
        if self.source is None and size > limits.REQUEST_BYTES:
            detail = f"the record has {size:,} bytes, over {limits.REQUEST_BYTES:,}"
            raise Unreadable("too_large", detail)
        draft = self._draft(_open(delivery))
        if self.source is not None and not draft["text"]:
            paths = " or ".join(self.source.text)
            raise Unreadable("invalid", f"the source {self.name} found no text at {paths}")
        request = validate(Request, draft)
        # Numbers such as 1e15 grow when they are written out again, and paths may overlap.
        if self.source is not None or size > limits.REQUEST_BYTES // 8:
            read_request(dumps(draft))
        return request

    def identify(self, delivery: Delivery) -> Request | None:
        """Who a bad request is from, if somebody can be waiting for its result."""
        try:
            opened = _open(delivery)
        except Unreadable:
            if self.source is None:  # the tenant is unknown
                return None
            opened = _Opened(delivery, {}, _binary_attributes(delivery))
        draft = self._draft(opened)
        known = {name: draft.get(name) for name in ("request_id", "tenant", "source")}
        known["correlation_id"] = _as_id(draft["correlation_id"])
        if known["request_id"] is not None or known["correlation_id"]:
            with suppress(Unreadable):
                return validate(Request, known | {"text": "(unreadable)"})
        return None

    def _draft(self, opened: _Opened) -> dict[str, Any]:
        draft = _mapped(opened, self.source) if self.source else dict(opened.data)
        # Only the catalog says where a reply goes, whatever the record claims.
        draft["source"] = self.name
        event = opened.event
        if draft.get("request_id") is None and event:
            draft["request_id"] = f"ce-{digest(event['source'], event['id'])[:24]}"
        if draft.get("correlation_id") is None:
            given = (opened.delivery.headers.get(CORRELATION), event.get("correlationid"))
            draft["correlation_id"] = next(filter(_as_id, (*given, event.get("id"))), None)
        return draft


def trace_of(delivery: Delivery) -> tuple[str | None, str | None]:
    """The `traceparent` and `tracestate` of the record, or else of the CloudEvent in it."""
    if delivery.traceparent:
        return delivery.traceparent, delivery.tracestate
    event = _binary_attributes(delivery)
    if not event and b'"traceparent"' in (delivery.value or b""):
        with suppress(Unreadable):
            event = dict(_open(delivery).event)
    return str(event.get("traceparent", "")), str(event.get("tracestate", ""))


def _open(delivery: Delivery) -> _Opened:
    if event := _binary_attributes(delivery):
        return _Opened(delivery, _data(delivery.value, delivery.headers.get("content-type")), event)
    whole = parse(delivery.value)
    if not whole.keys() >= _ATTRIBUTES:
        return _Opened(delivery, whole, {})
    data = whole.get("data")
    if isinstance(encoded := whole.get("data_base64"), str):
        try:
            value = b64decode(encoded, validate=True)
        except ValueError:
            raise Unreadable("invalid", "the event's data_base64 is not base64") from None
        data = _data(value, whole.get("datacontenttype"))
    elif isinstance(data, str):
        data = _data(data.encode(), whole.get("datacontenttype"))
    # An event with no data may have all that a source needs in its attributes.
    return _Opened(delivery, data if isinstance(data, dict) else {}, whole)


def _binary_attributes(delivery: Delivery) -> dict[str, Any]:
    headers = delivery.headers
    if headers.get("content-type", "").lower().startswith("application/cloudevents"):
        return {}  # structured mode, in which attributes may be repeated as headers
    event = {name[3:]: value for name, value in headers.items() if name.startswith("ce_")}
    return event if event.keys() >= _ATTRIBUTES else {}


def _data(value: bytes | None, content_type: object) -> dict[str, Any]:
    if value is None or not str(content_type).lower().startswith("text/plain"):
        return parse(value)
    try:
        return {"text": value.decode()}
    except UnicodeDecodeError:
        raise Unreadable("invalid", "the event's text is not UTF-8") from None


def _mapped(opened: _Opened, source: Source) -> dict[str, Any]:
    lines = [opened.at(path) for path in source.text]
    context = {name: opened.at(path) for name, path in source.context.items()}
    return {
        "text": "\n".join(line for line in lines if isinstance(line, str) and line.strip()),
        "context": {name: value for name, value in context.items() if value is not None},
        **{name: _blank_as_none(opened.at(p)) for name in _IDS if (p := getattr(source, name))},
        **source.model_dump(include={"tenant", "permissions", "intent", "can_answer"}),
    }


def _matches(opened: _Opened, where: Mapping[str, Any]) -> bool:
    """Compared as text, since a header holds nothing else."""

    def spelt(value: Any) -> str:
        return value if isinstance(value, str) else dumps(value).decode()

    return all(
        spelt(opened.at(path)) in map(spelt, wanted if isinstance(wanted, list) else [wanted])
        for path, wanted in where.items()
    )


def _blank_as_none(value: Any) -> Any:
    """Protobuf's JSON and many others write an id that is not set as an empty string."""
    return None if value == "" else value


def _as_id(value: Any) -> str | None:
    """No header makes a request bad, so one that is no id is passed over."""
    text = str(value) if type(value) is int else value
    fits = isinstance(text, str) and len(text) <= limits.ID_CHARACTERS
    return text if fits and text.isprintable() and "\ufffd" not in text else None
