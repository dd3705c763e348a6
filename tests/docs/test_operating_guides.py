"""These tests run the examples in the guides to deploying and operating Shunter."""

import contextlib
import re
import shlex

import httpx
import pytest
import yaml

from shunter.contracts.command import Command
from shunter.contracts.request import Request
from shunter.gateway.settings import AccessFile
from tests.conftest import obtaining
from tests.docs.examples import section
from tests.docs.terminal import Terminal
from tests.infrastructure.process import wait_until
from tests.infrastructure.secured import PASSWORD, SecuredKafka


@pytest.fixture
def terminal(default_encoder, tmp_path):
    """Ask for it after the servers, so that its processes end first."""
    with Terminal(tmp_path) as opened:
        yield opened


# The guides that need no server but Shunter's own, with the sections that continue the opening.
GUIDES = {
    "encrypt-data": ["Rotate the key"],
    "erase-a-person": [],
    "limit-retention": ["Expire by dropping partitions"],
    "monitor": ["Rates"],
    "move-the-event-index": [],
    "replay-requests": [],
    "report-usage": [],
    "respond-to-an-alert": ["Status", "Draining an agent"],
    "serve-over-http": ["Answering a question", "Following a request", "Authentication"],
    "trace-a-request": ["What models and tools were given"],
    "use-managed-kafka": [],
}


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_works_in_an_empty_folder(guide, terminal):
    terminal.follow(f"how-to/{guide}.md", *GUIDES[guide])


def test_the_console_has_the_pages_that_the_guide_opens(terminal):
    terminal.follow("how-to/use-the-console.md", "The event index")
    request, waiting = re.findall(r":8700(/.*?)>", section("how-to/use-the-console.md"))
    with httpx.Client(base_url=f"http://127.0.0.1:{terminal.port}") as browser:
        assert wait_until(lambda: "arrives tomorrow" in browser.get(request).text)
        assert wait_until(lambda: "Which order is it?" in browser.get(waiting).text)


def test_a_backup_is_restored_and_recovered(kafka, prefix, postgres, terminal):
    server, _, database = postgres.partition("?")[0].rpartition("/")
    servers = {
        "localhost:9092": f"{kafka} SHUNTER_PREFIX={prefix}",
        "postgresql://shunter:shunter@localhost:5432": shlex.quote(server),
        "DATABASE=shunter": f"DATABASE={database}",
    }
    terminal.follow("how-to/back-up-the-ledger.md", "Back up", "Restore", replace=servers)


def test_three_processes_serve_a_request_on_kafka_and_postgresql(kafka, prefix, postgres, terminal):
    servers = {
        "localhost:9092": f"{kafka} SHUNTER_PREFIX={prefix}",
        "postgresql://shunter:shunter@localhost:5432/shunter": shlex.quote(postgres),
    }
    terminal.follow("how-to/deploy.md", "Changing the catalog", replace=servers)


@pytest.fixture
def broker(pytestconfig):
    with contextlib.ExitStack() as running:
        with obtaining("A local Kafka", pytestconfig):
            server = running.enter_context(SecuredKafka())
        server.add_users(["admin"])
        yield server


def test_the_commands_log_in_to_a_secured_kafka(broker, terminal):
    (broker.folder / "password").write_text(PASSWORD)
    cluster = {
        "kafka.example.com:9093": broker.sasl,
        "/run/secrets/kafka-password": str(broker.folder / "password"),
        "/run/secrets/kafka-ca.pem": str(broker.folder / "ca.pem"),
    }
    printed = terminal.follow("how-to/secure-a-deployment.md", replace=cluster)
    assert "created shunter.requests" in printed


@pytest.mark.parametrize(
    ("page", "heading", "model"),
    [
        ("reference/records-and-topics.md", None, Request),
        ("reference/records-and-topics.md", "Commands", Command),
        ("how-to/serve-over-http.md", "Tokens from an identity provider", AccessFile),
    ],
)
def test_an_example_that_no_command_reads_is_valid(page, heading, model):
    shown = re.search(r"```(?:json|yaml)\n(.*?)```", section(page, heading), re.S)[1]
    assert not model.model_validate(yaml.safe_load(shown)).model_extra
