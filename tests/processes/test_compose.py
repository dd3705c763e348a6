"""docker-compose.yml without an engine: what it names is run as local processes."""

import contextlib
import json
import re
import secrets
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from confluent_kafka.admin import AdminClient

from tests.conftest import obtaining
from tests.infrastructure import LocalKafka, fresh_database
from tests.infrastructure.librdkafka import client_settings
from tests.infrastructure.process import HOST, free_ports, wait_until
from tests.processes.deployment import ROLES
from tests.processes.program import ROOT, Program, environment
from tests.processes.upstream import Upstream

ONE_SHOTS = ["key", "setup"]


def configured(compose, folder):
    """Check the file as if it lay in this folder, and so without a developer's own `.env`."""
    (folder / "services").symlink_to(ROOT / "services")
    argv = [*compose, "--file", ROOT / "docker-compose.yml", "--project-directory", folder]
    argv += ["config", "--format", "json"]
    checked = subprocess.run(argv, env=environment(), capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)


@pytest.fixture(scope="module")
def project(compose, tmp_path_factory):
    return configured(compose, tmp_path_factory.mktemp("compose"))


@pytest.fixture(scope="module")
def services(project):
    return project["services"]


@pytest.fixture(scope="module")
def stack(project, services, kafka, postgres_server, jaeger, default_encoder, tmp_path_factory):
    """The one-shots have run, and each role is a process whose health check has passed."""
    volumes, prefix = tmp_path_factory.mktemp("volumes"), f"test-{secrets.token_hex(6)}."
    with contextlib.ExitStack() as running:
        database = services["postgres"]["environment"]
        ledger = "postgresql://{POSTGRES_USER}:{POSTGRES_PASSWORD}@postgres:5432/{POSTGRES_DB}"
        addresses = {
            "kafka:19092": kafka,
            ledger.format_map(database): running.enter_context(fresh_database(postgres_server)),
            "http://jaeger:4318": jaeger.otlp,
            "0.0.0.0": HOST,
        }
        for config in services["gateway"]["configs"]:
            file = volumes / Path(config["target"]).name
            file.write_text(project["configs"][config["source"]]["content"])
            addresses[config["target"]] = str(file)
        ports = dict(zip(services, map(str, free_ports(len(services))), strict=True))

        def start(name):
            own = addresses | {"8700": ports[name]}
            program = as_local(name, services[name], own, volumes, prefix)
            return running.enter_context(program)

        for once in map(start, ONE_SHOTS):
            assert wait_until(lambda p=once: p.exit_code is not None)
            assert once.exit_code == 0, once.output
        roles = {name: start(name) for name in (*ROLES, "gateway")}
        for name, program in roles.items():
            wait_until(lambda p=program: p.exit_code is not None or "Serving" in p.output)
            assert wait_until(lambda n=name: healthy(services[n], roles[n])), program.output
        yield SimpleNamespace(roles=roles, upstream=running.enter_context(Upstream(kafka, prefix)))


def as_local(name, service, addresses, volumes, prefix):
    """The service's own command and environment, with this machine's addresses and paths."""
    paths = {}
    for volume in service["volumes"]:
        source = volumes / volume["source"]  # a bind mount's is absolute already
        source.mkdir(exist_ok=True)
        paths[volume["target"]] = str(source)

    def local(value):
        for inside, outside in paths.items():
            if value.startswith(f"{inside}/"):
                return outside + value.removeprefix(inside)
        return addresses.get(value, value)

    settings = {key: local(value) for key, value in service["environment"].items()}
    argv = [local(word) for word in service["command"]]
    return Program(name, argv, settings | {"SHUNTER_PREFIX": prefix})


def healthy(service, program):
    kind, *argv = service["healthcheck"]["test"]
    assert kind == "CMD"
    return subprocess.run(argv, env=program.environment, capture_output=True).returncode == 0


def answer(stack, request_id, text, **fields):
    stack.upstream.send(request_id, text, **fields)
    assert wait_until(lambda: request_id in stack.upstream.latest())
    return stack.upstream.latest()[request_id]


def test_every_role_can_be_scaled_and_starts_after_the_one_shot(services):
    for role in ROLES:
        assert not {"container_name", "ports"} & set(services[role])
        waits_for = services[role]["depends_on"]["setup"]["condition"]
        assert waits_for == "service_completed_successfully"


def test_every_lasting_service_has_a_health_check(services):
    assert [name for name, service in services.items() if "healthcheck" not in service] == ONE_SHOTS


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_users_keys_reach_every_role_and_the_gateways_keys_no_other(compose, tmp_path):
    (tmp_path / ".env").write_text(
        "MODEL_KEY='a$b #c'\nSHUNTER_PORT=1\nSHUNTER_ENCRYPTION_KEYS=a+/=,b+/=\n"
    )
    (tmp_path / "gateway.env").write_text("SHOP_KEY=the-shops\n")
    services = configured(compose, tmp_path)["services"]

    def given(name):
        return {s: v for s in services if (v := services[s].get("environment", {}).get(name))}

    # Compose prints a $ as it would have to be written in a file.
    assert given("MODEL_KEY") == dict.fromkeys([*ROLES, "gateway", *ONE_SHOTS], "a$$b #c")
    assert given("SHUNTER_ENCRYPTION_KEYS") == dict.fromkeys(given("MODEL_KEY"), "a+/=,b+/=")
    assert set(given("SHUNTER_PORT").values()) == {"8700"}
    assert given("SHOP_KEY") == {"gateway": "the-shops"}


def test_only_the_gateway_and_the_keys_maker_have_the_volume_with_the_operators_key(services):
    gateway = services["gateway"]
    key = Path(gateway["environment"]["OPERATOR_KEY_FILE"])
    [volume] = [v["source"] for v in gateway["volumes"] if key.is_relative_to(v["target"])]
    sources = {name: [v["source"] for v in s.get("volumes", [])] for name, s in services.items()}
    assert {name for name in services if volume in sources[name]} == {"gateway", "key"}


def test_the_brokers_settings_give_containers_and_the_host_a_listener_each(services, pytestconfig):
    ports = dict(zip(("19092", "9092", "9093"), free_ports(3), strict=True))
    settings = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"(kafka|127\.0\.0\.1)?:(\d+)", lambda found: f"{HOST}:{ports[found[2]]}", value
        )
        for key, value in services["kafka"]["environment"].items()
    }
    broker = LocalKafka(light=True, settings=settings | {"log.dirs": "data"})
    broker.address = f"{HOST}:{ports['9092']}"
    with contextlib.ExitStack() as running:
        with obtaining("A local Kafka", pytestconfig):
            running.enter_context(broker)
        for port in (ports["19092"], ports["9092"]):
            with AdminClient(client_settings(f"{HOST}:{port}")) as admin:
                cluster = admin.list_topics(timeout=60)
            assert [advertised.port for advertised in cluster.brokers.values()] == [port]


def test_the_commands_and_environment_that_it_names_get_a_request_answered(stack):
    result = answer(stack, "plain", "my parcel O1001 has not turned up")

    assert (result["status"], result["intent"]) == ("completed", "track_parcel")
    assert "Leeds" in result["answer"]


def test_the_gateway_answers_whoever_has_the_key_that_was_made_for_it(stack):
    settings = stack.roles["gateway"].environment
    key = Path(settings["OPERATOR_KEY_FILE"]).read_text()
    url = f"http://{HOST}:{settings['SHUNTER_PORT']}/v1/requests"

    def send(**headers):
        body = {"text": "my parcel O1001 has not turned up"}
        return httpx.post(url, json=body, headers=headers, timeout=60, trust_env=False)

    assert send().status_code == 401
    assert "Leeds" in send(authorization=f"Bearer {key}").json()["answer"]
    assert key not in stack.roles["gateway"].output


def test_a_plain_client_gets_a_result_and_one_trace_through_all_five_services(stack, jaeger):
    trace_id, upstream_span = secrets.token_hex(16), secrets.token_hex(8)
    request_id = f"traced-{trace_id}"
    headers = {"traceparent": f"00-{trace_id}-{upstream_span}-01"}

    # The carrier hangs on this order, so the first agent times out and fallback has work.
    result = answer(stack, request_id, "where is my parcel O1004", headers=headers)

    assert (result["status"], result["trace_id"]) == ("completed", trace_id)
    assert result["path"] == ["shipping", "shipping_backup"]

    def whole():
        """Each process exports in its own time. Every event but a start has a span."""
        events = [e for e in stack.upstream.arrived("events") if e["request_id"] == request_id]
        shown = {e["traceparent"].split("-")[2] for e in events if e["type"] != "started"}
        arrived = {span.span_id for span in jaeger.spans(trace_id)}
        return any(event["type"] == "settled" for event in events) and shown <= arrived

    stack.upstream.everything("events")
    assert wait_until(whole)
    spans = jaeger.spans(trace_id)
    assert {span.service for span in spans} == {f"shunter-{role}" for role in ROLES}
    own = {span.span_id for span in spans}
    outside = [(span.name, span.parent_id) for span in spans if span.parent_id not in own]
    assert outside == [("request", upstream_span)]

    routed = next(span.attributes for span in spans if span.name == "route shipping")
    assert (routed["shunter.intent"], routed["shunter.agent"]) == ("track_parcel", "shipping")
    assert 0.75 <= routed["shunter.confidence"] <= 1
    assert "best of 2" in routed["shunter.why"]
    runs = [
        (span.name, span.attributes["shunter.attempt"], span.attributes.get("shunter.failure_kind"))
        for span in spans
        if span.name.startswith("invoke_agent")
    ]
    assert runs == [
        ("invoke_agent shipping", 1, "runtime"),
        ("invoke_agent shipping", 2, "runtime"),
        ("invoke_agent shipping_backup", 1, None),
    ]
    assert jaeger.find("shunter-router", **{"shunter.request_id": request_id}) == [trace_id]


def test_the_health_check_fails_for_a_frozen_process_until_it_wakes(services, stack):
    fallback = stack.roles["fallback"]
    fallback.pause()
    try:
        assert not healthy(services["fallback"], fallback)
    finally:
        fallback.resume()
    assert wait_until(lambda: healthy(services["fallback"], fallback))
