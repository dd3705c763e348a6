"""These tests run the examples in the guides for teams that share a deployment."""

from tests.cli.commands import shunter
from tests.docs.examples import follow, section
from tests.infrastructure.process import free_ports


def test_a_shared_catalog_is_compared_applied_and_rolled_back(tmp_path):
    follow(section("how-to/share-a-catalog.md"), tmp_path)
    stale = shunter("catalog", "apply", "catalog.yaml", "--if-version=none", cwd=tmp_path, code=1)
    assert "which ann applied" in stale.stderr
    assert "+ agents.backup" in shunter("catalog", "diff", "2", cwd=tmp_path).stdout


def test_a_served_agent_answers_a_worker(tmp_path):
    [port] = free_ports(1)
    follow(section("how-to/serve-an-agent-apart.md"), tmp_path, {"8710": str(port)})


def test_a_shadow_is_compared_with_its_agent(tmp_path):
    follow(section("how-to/try-a-new-version.md"), tmp_path)
