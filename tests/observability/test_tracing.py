"""Spans in a real Jaeger, from one process. `tests/processes` follows a trace across several."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from shunter.contracts.codec import dumps
from shunter.core.message import Message
from tests.adapters.desk import app_with
from tests.rig import embedded_only, quick_app, until


@pytest.fixture
def exporting(jaeger, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp)
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")


async def spans_of(jaeger, trace_id, last="request"):
    """Return a trace's spans once the one with this name has arrived."""

    async def arrived():
        spans = await asyncio.to_thread(jaeger.spans, trace_id)
        return spans if last in [span.name for span in spans] else None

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
    meanwhile = await spans_of(jaeger, asked.trace_id, "wait needs_input")
    assert "request" not in [span.name for span in meanwhile]
    assert jaeger.find("shunter-router", **{"shunter.request_id": asked.request_id})
    await rig.client.answer(asked.request_id, asked.waits[0].wait_id, "secret reply")
    spans = [s for s in await spans_of(jaeger, asked.trace_id) if not s.name.startswith("queue")]
    names = {span.span_id: span.name for span in spans}
    assert sorted((span.name, names.get(span.parent_id)) for span in spans) == sorted(
        [
            ("request", None),
            ("wait needs_input", "request"),
            ("await question", "request"),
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
    await spans_of(jaeger, (await rig.client.run("x", intent="a")).trace_id)
    assert jaeger.spans(trace_id) == []
    assert len(await rig.client.trace(trace_id)) == 6


async def test_a_request_that_timed_out_twice_is_found_by_its_duration_and_only_the_agent_is_red(
    exporting, jaeger, rig
):
    app = quick_app(backoff="200ms", shortcuts=False)

    @app.agent(timeout="300ms")
    async def slow(task):
        return "done" if task.attempt == 3 else await asyncio.sleep(60)

    await rig.serve(app)
    result = await rig.client.run("x", intent="slow")
    spans = await spans_of(jaeger, result.trace_id)
    [root] = [span for span in spans if span.parent_id is None]
    assert root.name == "request"
    assert all(root.start <= span.start <= span.end <= root.end for span in spans)
    assert jaeger.find("shunter-router", "900ms", **{"shunter.request_id": result.request_id})

    red = [(span.name, span.attributes["error.type"]) for span in spans if span.error]
    assert red == [("invoke_agent slow", "timeout")] * 2
    assert sum("error.type" in span.attributes for span in spans) == 2
    backoffs = [span for span in spans if span.name == "backoff"]
    assert [s.end - s.start >= s.attributes["shunter.delay"] * 0.999e9 for s in backoffs] == [
        True,
        True,
    ]
    validated = next(span.attributes for span in spans if span.name == "validate failed")
    assert {name: value for name, value in validated.items() if name.startswith("messaging")} == {
        "messaging.system": (system := "kafka" if rig.settings.kafka else "shunter_embedded"),
        "messaging.system.name": system,
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": f"{rig.settings.prefix}reports",
    }


@embedded_only
async def test_a_real_models_call_is_a_span_by_the_conventions(exporting, jaeger, llama, rig):
    prices = {"input_price": 2, "output_price": 10}
    llm = {"url": llama.url, "model": llama.model, "parameters": {"max_tokens": 3}} | prices
    await rig.serve(app_with({"llm": llm}))
    held = await rig.client.run("Tell a secret story", intent="work")
    spans = await spans_of(jaeger, held.trace_id, "wait needs_review")
    [run] = [span for span in spans if span.name == "invoke_agent clerk"]
    [chat] = [span for span in spans if span.name == f"chat {llama.model}"]
    assert (chat.parent_id, chat.error) == (run.span_id, False)
    assert run.start <= chat.start < chat.end <= run.end

    told = chat.attributes
    read, written = told["gen_ai.usage.input_tokens"], told["gen_ai.usage.output_tokens"]
    assert (read > 10, written, read + written) == (True, 3, run.attributes["shunter.tokens"])
    assert told["gen_ai.usage.cost"] == pytest.approx((2 * read + 10 * written) / 1e6)
    assert told["gen_ai.response.finish_reasons"] == ["length"]
    assert (told["gen_ai.operation.name"], told["gen_ai.provider.name"]) == ("chat", "openai")
    assert told["gen_ai.request.model"] == llama.model
    assert told["gen_ai.response.id"].startswith("chatcmpl-")
    assert f"//{told['server.address']}:{told['server.port']}/" in llama.url
    ours = {name for name in told if name.startswith("gen_ai.")} - {"gen_ai.usage.cost"}
    assert ours <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert "secret" not in repr(spans)
