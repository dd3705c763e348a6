"""These fixtures give real servers. docs/contributing/testing.md says where each comes from."""

import contextlib
import os
import uuid

import pytest

from shunter.contracts.policy import DEFAULT_ENCODER
from tests.infrastructure import (
    LocalKafka,
    LocalPgBouncer,
    LocalPostgres,
    LocalStandby,
    Unavailable,
    WrongClock,
    choice,
    fresh_database,
    prometheus,
)
from tests.infrastructure.chromium import LocalChromium, axe_source
from tests.infrastructure.compose import compose_command
from tests.infrastructure.llama import LocalLlama
from tests.infrastructure.openid import LocalOpenIdProvider
from tests.rig import rig, settings  # noqa: F401 (fixtures)

pytest_plugins = ["tests.quick"]


@contextlib.contextmanager
def obtaining(what, config):
    """Skip the test if `what` cannot be had, or fail it in CI, where a skip would go unseen.

    Every fixture that needs more than Python gets it inside this block. That is how `make check`
    knows which tests to skip.
    """
    if config.getoption("quick"):
        pytest.skip(f"{what} is needed, so only `make test` runs this test")
    capture = config.pluginmanager.getplugin("capturemanager")
    try:
        # Captured, the notice of a six-minute build would show only after it, if at all.
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            yield
    except Unavailable as cause:
        reason = f"{what} is unavailable (see docs/contributing/testing.md): {cause}"
        if os.environ.get("CI", "").lower() == "true":
            raise pytest.fail.Exception(reason, pytrace=False) from None
        pytest.skip(reason)


def _serve(what, server, config):
    with contextlib.ExitStack() as running:
        with obtaining(what, config):
            handle = running.enter_context(server)
        yield handle


@contextlib.contextmanager
def _without_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("SHUNTER_", "OTEL_")) and not name.startswith("SHUNTER_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def _clean_session_environment():
    """Fixtures of wider scope start before `_clean_environment`, and need the same shelter."""
    with _without_settings():
        yield


@pytest.fixture(autouse=True)
def _clean_environment():
    """Keep a developer's own broker, ledger and collector out of the tests."""
    with _without_settings():
        yield


@pytest.fixture(scope="session")
def kafka(pytestconfig):
    """The "host:port" of a broker that all tests share. Name topics and groups with `prefix`."""
    yield from _serve("Kafka", choice.kafka_address(), pytestconfig)


@pytest.fixture
def prefix():
    """A topic prefix of this test's own, ending in a dot."""
    return f"test-{uuid.uuid4().hex[:12]}."


@pytest.fixture(scope="session")
def postgres_server(pytestconfig):
    """The URL of the shared server, for `fresh_database` in a fixture of wider scope."""
    yield from _serve("PostgreSQL", choice.postgres_url(), pytestconfig)


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database of this test's own."""
    with fresh_database(postgres_server) as url:
        yield url


@pytest.fixture(scope="session")
def jaeger(pytestconfig):
    """A `Jaeger`: export to `.otlp`, and read back with `.spans` and `.find`."""
    yield from _serve("Jaeger", choice.jaeger_client(), pytestconfig)


@pytest.fixture(scope="session")
def compose(pytestconfig):
    """The start of an argv that runs Docker Compose."""
    with obtaining("Docker Compose", pytestconfig):
        return compose_command()


@pytest.fixture(scope="session")
def chromium(pytestconfig):
    """A running `LocalChromium`. Tests use it through `page` in gateway/console/browser.py."""
    yield from _serve("Chromium", LocalChromium(), pytestconfig)


@pytest.fixture(scope="session")
def axe(pytestconfig):
    with obtaining("axe-core", pytestconfig):
        return axe_source()


@pytest.fixture(scope="module")
def llama(pytestconfig):
    """A running `LocalLlama`: a real OpenAI-compatible server, for chat and embeddings."""
    yield from _serve("A local model server", LocalLlama(), pytestconfig)


@pytest.fixture(scope="module")
def openid(pytestconfig):
    """A running `LocalOpenIdProvider`."""
    yield from _serve("An OpenID provider", LocalOpenIdProvider(), pytestconfig)


@pytest.fixture(scope="module")
def s3(pytestconfig):
    """A running `LocalS3`. Its `environment()` has Shunter keep files there."""
    from tests.infrastructure.s3 import LocalS3  # boto3 is slow to import.

    yield from _serve("An S3 server", LocalS3(), pytestconfig)


@pytest.fixture
def own_kafka(pytestconfig):
    """A running `LocalKafka` that this test may kill, pause and start again."""
    yield from _serve("A local Kafka", LocalKafka(light=True), pytestconfig)


@pytest.fixture
def own_postgres(pytestconfig):
    """A running `LocalPostgres` that this test may kill, pause and start again."""
    yield from _serve("A local PostgreSQL", LocalPostgres(light=True), pytestconfig)


@pytest.fixture
def standby(own_postgres, pytestconfig):
    """A synchronous `LocalStandby` of `own_postgres`."""
    yield from _serve("A standby", LocalStandby(own_postgres, light=True), pytestconfig)


@pytest.fixture
def wrong_clock(pytestconfig):
    """Makes a `WrongClock` for a process. Ask for it first, so that it outlasts the process."""
    with obtaining("libfaketime", pytestconfig):
        WrongClock.library()
    with contextlib.ExitStack() as clocks:
        yield lambda *args, **how: clocks.enter_context(WrongClock(*args, **how))


@pytest.fixture
def pgbouncer(postgres, pytestconfig):
    """A `LocalPgBouncer` in transaction mode, in front of the database `postgres`."""
    yield from _serve("PgBouncer", LocalPgBouncer(postgres), pytestconfig)


@pytest.fixture(scope="session")
def default_encoder(pytestconfig):
    """The name of the default encoder, whose files have been downloaded."""
    with obtaining("The encoder", pytestconfig):
        from shunter.classifier.model_files import find_model

        try:
            find_model(DEFAULT_ENCODER)
        except Exception as error:  # The hub's errors share no narrower base.
            raise Unavailable(str(error)) from error
    return DEFAULT_ENCODER


@pytest.fixture
def promtool(pytestconfig):
    with obtaining("promtool", pytestconfig):
        return prometheus.promtool()
