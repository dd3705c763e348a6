"""What is turned away at the door, and what a refusal may say."""

import asyncio
import logging
import socket
import sys
from urllib.parse import urlsplit

import pytest

from shunter.errors import ShunterError
from shunter.gateway import middleware
from shunter.gateway.server import open_port
from shunter.gateway.settings import GatewaySettings
from tests.gateway.desk import CARD, KEYS, PARCEL, REFUND, desk, refusal
from tests.gateway.rig import gateway_on, key_of
from tests.rig import embedded_only, kafka_only, quick_app

REQUESTS = "/v1/requests"
JSON = {"Content-Type": "application/json"}


@embedded_only
async def test_an_open_gateway_serves_this_machine_and_no_web_page(rig):
    async with gateway_on(await rig.serve(desk()[0])) as gateway:
        for host in ("rebound.example", "127.0.0.1.example:80", "localhost.example", "[::1"):
            response = await gateway.get("/v1/waiting", headers={"Host": host})
            assert refusal(response) == (421, "wrong_host")
        for page in [
            {"Origin": "https://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
        ]:
            assert refusal(await gateway.post(REQUESTS, PARCEL, None, page)) == (403, "cross_site")
        form = await gateway.post(REQUESTS, PARCEL, None, {"Content-Type": "text/plain"})
        assert refusal(form) == (415, "not_json")
        claim = REFUND | {"permissions": ["refunds:write"]}
        assert refusal(await gateway.post(REQUESTS, claim)) == (403, "forbidden")
        assert await rig.records("requests") == []

        for own in ({"Origin": gateway.url}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}):
            assert (await gateway.post(REQUESTS, PARCEL, None, own)).status_code == 200


@embedded_only
async def test_bad_input_gets_one_shape_of_error_that_repeats_none_of_it(shop, rig, monkeypatch):
    async def endless():
        for _ in range(5):
            yield b" " * 65536

    def nested(depth):
        return b'{"text": "a", "context": {"a": ' + b"[" * depth + b"]" * depth + b"}}"

    headers = shop.headers("shop") | JSON
    for body, expected in [
        (f'{{"text": "{CARD}"'.encode(), (400, "malformed")),
        (b'{"text": "a", "request_id": "\\ud800"}', (422, "invalid")),
        (b'{"text": "a", "context": {"a": NaN}}', (400, "malformed")),
        (b"[]", (400, "malformed")),
        (nested(50_000), (400, "malformed")),
        (nested(40), (422, "invalid")),
        (f'{{"text": [{CARD}], "deadline": "{CARD}x"}}'.encode(), (422, "invalid")),
        (b'{"text": "a", "constraint": {"read_only": true}}', (422, "invalid")),
        (b'{"text": "a", "request_id": ".."}', (422, "invalid")),
        (b'{"text": "%s"}' % (b"a" * middleware.BODY_BYTES), (413, "too_large")),
        (b'{"text": "a", "context": {"a": [%s1]}}' % (b"1e15," * 40_000), (413, "too_large")),
        (endless(), (413, "too_large")),
    ]:
        response = await shop.http.post(REQUESTS, content=body, headers=headers)
        assert refusal(response) == expected, response.text
        assert CARD not in response.text
    for response, expected in [
        (await shop.get("/v1/waiting", "shop", limit=f"{CARD}x"), (422, "invalid")),
        (await shop.get(f"/{CARD}", "shop"), (404, "not_found")),
        (await shop.get("/v1/commands", "shop"), (405, "method_not_allowed")),
    ]:
        assert refusal(response) == expected
        assert CARD not in response.text
    assert await rig.records("requests") == []

    monkeypatch.setattr(middleware, "_BODY_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(shop.url).port)
    writer.write(b"POST /v1/requests HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
    assert b" 408 " in await reader.readline()
    writer.close()


@embedded_only
async def test_a_fault_of_our_own_shows_neither_the_callers_data_nor_its_key(shop, caplog):
    async def broken(caller, fields, **_):
        raise KeyError(fields["text"])

    shop.service.submit = broken
    with caplog.at_level(logging.DEBUG):
        response = await shop.post(REQUESTS, {"text": CARD}, "shop")

    assert refusal(response) == (500, "internal")
    assert "The gateway raised KeyError" in caplog.text
    for secret in (CARD, key_of("shop")):
        assert secret not in response.text + caplog.text


def test_a_gateway_without_authentication_refuses_any_address_but_loopback():
    with (
        pytest.raises(ShunterError, match="needs authentication"),
        open_port(GatewaySettings(host="0.0.0.0"), gateway=True),
    ):
        pass


def test_processes_that_are_given_no_port_never_clash_and_a_given_one_is_kept_to(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        usual = other.getsockname()[1]
        monkeypatch.setattr("shunter.gateway.server.DEFAULT_PORT", usual)
        with (
            open_port(GatewaySettings(), gateway=True) as second,
            open_port(GatewaySettings(), gateway=False) as worker,
        ):
            assert len({usual, urlsplit(second.url).port, urlsplit(worker.url).port}) == 3
        with (
            pytest.raises(ShunterError, match=f"Port {usual} .* Give another --port"),
            open_port(GatewaySettings(port=usual), gateway=True),
        ):
            pass


def test_the_variable_that_kubernetes_sets_for_a_service_called_shunter_is_no_port(monkeypatch):
    monkeypatch.setenv("SHUNTER_PORT", "tcp://10.0.0.1:80")
    assert GatewaySettings().port is None


@embedded_only
async def test_a_process_without_the_role_serves_only_metrics_and_health(rig):
    async with gateway_on(await rig.serve(desk()[0], "validator"), gateway=False) as port:
        paths = ("/metrics", "/healthz", "/readyz", "/", "/openapi.json", "/v1/waiting")
        assert [(await port.get(path)).status_code for path in paths] == [200] * 3 + [404] * 3


@kafka_only
@pytest.mark.timeout(1500)  # It makes some 2,000 calls, which take minutes on a busy machine.
async def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(rig, tmp_path):
    app = quick_app()

    @app.agent(examples=["hello"], rules=["(?s).*"])
    async def greeter(task):
        return "Hello."

    limits = {"rate": 10_000}
    more = ["shunter:vouch", "shunter:signal"]
    keys = {"oncall": {"permissions": [*KEYS["oncall"]["permissions"], *more]}}
    async with gateway_on(await rig.serve(app), keys, limits=limits) as gateway:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance"
        run = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{gateway.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {key_of('oncall')}"),
            *("--checks", f"{checks},response_schema_conformance,ignored_auth"),
            *("--max-examples", "20", "--generation-deterministic", "--no-color"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            report = (await run.communicate())[0].decode()
        finally:
            if run.returncode is None:
                run.kill()

    print(report)
    assert run.returncode == 0
    assert "Tested: 16" in report
    assert len(await rig.records("results")) > 5
