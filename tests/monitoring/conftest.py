import pytest

from tests.conftest import obtaining
from tests.servers import prometheus


@pytest.fixture
def promtool(pytestconfig):
    with obtaining("promtool", pytestconfig):
        return prometheus.promtool()
