"""`shunter status` and `shunter doctor`."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shunter.contracts.catalog import Catalog
from shunter.monitoring.doctor import examine
from shunter.settings import Settings
from tests.monitoring.desk import command, wedging
from tests.rig import embedded_only, kafka_only, quick_app, until
from tests.servers.process import HOST, free_ports
from tests.surface.commands import lines_of


def catalog(agent=None, **policy):
    return Catalog.model_validate(
        {
            "intents": {"help": {"examples": ["help me"]}},
            "agents": {"helper": {"capabilities": ["help"]} | (agent or {"run": "desk:helper"})},
            "policy": {"encoder": "none"} | policy,
        }
    )


async def faults(settings, given=None):
    """By check, each problem's detail with its fix."""
    found = {}
    async for finding in examine(settings, given):
        assert bool(finding.fix) == (finding.level in ("warning", "problem")), finding
        if finding.level == "problem":
            found[finding.check] = (
                f"{found.get(finding.check, '')}{finding.detail}: {finding.fix}\n"
            )
    return found


@kafka_only
async def test_status_and_doctor_tell_of_a_fleet_in_trouble(rig):
    with wedging(lease="4s") as (app, _):
        app.agent(name="shipping")(lambda task: "tomorrow")
        app.agent(name="absent")(lambda task: "here")
        app.agent(name="asks")(lambda task: task.ask("Which?"))
        node = await rig.serve(
            app, "router,validator,fallback,keeper,worker:refunds,worker:shipping,worker:asks"
        )
        await rig.client.send("go", intent="refunds")
        await rig.client.run("go", intent="shipping")
        await rig.client.run("go", intent="asks")
        await command(rig.settings, "agent", "drain", "asks")
        await until(lambda: not node.host.fleet.beats[node.host.name].agents["refunds"].queueing)

        [state] = lines_of(await command(rig.settings, "status", "--json"))
        agents = {agent.pop("name"): agent for agent in state["agents"]}
        assert (agents["shipping"]["success"], agents["refunds"]["lag"]) == (1, 1)
        assert (state["open"], state["waiting"], state["vacant_roles"]) == (2, 1, [])
        rows = (await command(rig.settings, "status")).stdout.splitlines()
        states = dict(row.split()[:2] for row in rows if row.split(" ")[0] in agents)
        assert states == {"refunds": "stuck", "shipping": "ok", "absent": "no", "asks": "drained"}

        said = (await command(rig.settings, "doctor", code=1)).stdout
        assert "every slot of refunds" in said
        assert "shunter serve CATALOG --only worker:absent" in said
        assert "shunter agent restore asks" in said


async def test_a_sound_deployment_passes_and_a_missing_role_is_named(rig):
    app = quick_app()
    app.agent(name="echo")(lambda task: "echo")
    await rig.serve(app, "router,worker,keeper")
    assert await faults(rig.settings) == {
        "workers": "no process is validator,fallback: "
        "Run: shunter serve CATALOG --only validator,fallback\n"
    }
    await rig.serve(app, "validator,fallback")
    assert await faults(rig.settings) == {}


@kafka_only
async def test_a_wrong_prefix_ledger_or_broker_is_named(rig, tmp_path):
    app = quick_app()
    app.agent(name="echo")(lambda task: "echo")
    await rig.serve(app)
    good, [closed] = rig.settings, free_ports(1)

    elsewhere = good.model_copy(update={"prefix": f"{good.prefix}typo."})
    for _ in range(2):  # the first look has created nothing
        assert "none has the prefix" in (await faults(elsewhere))["topics"]
    (tmp_path / "other.db").touch()
    found = await faults(good.model_copy(update={"ledger": f"sqlite:///{tmp_path}/other.db"}))
    assert "has another ledger" in found["workers"]
    found = await faults(
        Settings(kafka=f"{HOST}:{closed}", ledger=f"postgresql://{HOST}:{closed}/x")
    )
    assert set(found) == {"kafka", "ledger"}


@contextmanager
def keyed_server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["Authorization"] == "Bearer right" else 401)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://{HOST}:{server.server_port}/v1"
        server.shutdown()


@embedded_only
async def test_a_model_that_cannot_be_used_is_named(rig, monkeypatch, tmp_path):
    async def fault(given):
        return (await faults(rig.settings, given)).get("model")

    assert "could not be loaded" in await fault(catalog(encoder=str(tmp_path)))
    with keyed_server() as url:
        model = {"url": url, "model": "any", "api_key_env": "MODEL_KEY"}
        assert "MODEL_KEY is not set" in await fault(catalog(judge=model))
        monkeypatch.setenv("MODEL_KEY", "wrong")
        assert "agents.helper.llm answers with HTTP 401" in await fault(catalog({"llm": model}))
        monkeypatch.setenv("MODEL_KEY", "right")
        assert await fault(catalog({"llm": model}, judge=model)) is None
    assert "policy.judge does not answer" in await fault(catalog(judge=model))


@embedded_only
async def test_tracing_is_tried_on_the_collector(rig, jaeger, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", jaeger.otlp)
    assert "tracing" not in await faults(rig.settings)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{HOST}:{free_ports(1)[0]}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    assert "does not take an export" in (await faults(rig.settings))["tracing"]
