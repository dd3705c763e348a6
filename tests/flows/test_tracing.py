"""Spans in a real Jaeger, from one process. `tests/processes` follows a trace across several."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider

from shunter.bus.message import Message
from shunter.contracts.codec import dumps
from tests.rig import embedded_only, quick_app, until


@pytest.fixture
def exporting(jaeger, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")


async def spans_of(jaeger, trace_id, count):
    async def arrived():
        spans = await asyncio.to_thread(jaeger.spans, trace_id)
        return spans if len(spans) >= count else None

    return await until(arrived)


@embedded_only
async def test_a_wait_resumes_in_its_trace_and_users_own_spans_nest_under_ours(
    exporting, jaeger, rig
):
    app, own = quick_app(), TracerProvider().get_tracer("the user's")
    app.field("card", pattern=r"\d{16}", sensitive=True)
    parents = []

    @app.tool
    def orders(card):
        with own.start_as_current_span("query") as span:
            parents.append(f"{span.parent.span_id:016x}")

    @app.agent(tools=["orders"], inputs=["card"])
    async def a(task):
        await task.call("orders", **task.inputs)
        return "done" if task.replies else task.ask("Sure?")

    await rig.serve(app)
    asked = await rig.client.run("secret words 4111111111111111", intent="a")
    await rig.client.answer(asked.request_id, asked.waits[0].wait_id, "secret reply")
    spans = await spans_of(jaeger, asked.trace_id, 12)
    names = {span.span_id: span.name for span in spans}
    assert sorted((span.name, names.get(span.parent_id)) for span in spans) == sorted(
        [
            ("request", None),
            ("wait needs_input", "request"),
            ("command answer", "request"),
            ("settle completed", "request"),
        ]
        + [("route a", "request"), ("invoke_agent a", "request"), ("validate accepted", "request")]
        * 2
        + [("execute_tool orders", "invoke_agent a")] * 2
    )
    assert [names[parent] for parent in parents] == ["execute_tool orders"]
    everything = dumps([span.attributes for span in spans])
    assert b"secret" not in everything
    assert b"4111111111111111" not in everything


@embedded_only
async def test_a_request_that_upstream_did_not_sample_has_no_spans_and_all_its_events(
    exporting, jaeger, rig
):
    app = quick_app()
    app.agent(name="a")(lambda task: "done")
    await rig.serve(app)
    trace_id = rig.settings.prefix[5:17].zfill(32)
    request = dumps({"request_id": "r-1", "text": "x", "intent": "a"})
    await rig.bus.publish([Message("requests", None, request, f"00-{trace_id}-{'b' * 16}-00")])
    assert (await rig.client.wait("r-1")).trace_id == trace_id
    await spans_of(jaeger, (await rig.client.run("x", intent="a")).trace_id, 5)
    assert jaeger.spans(trace_id) == []
    assert len(await rig.client.trace(trace_id)) == 6
