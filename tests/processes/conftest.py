import contextlib

import pytest

from tests.processes import desk
from tests.processes.deployment import Deployment


@pytest.fixture
def deploy(tmp_path, prefix):
    """Makes a `Deployment` of the desk. Ask for it after the servers, so that it ends first."""
    with contextlib.ExitStack() as running:

        def make(kafka, ledger, catalog=None):
            deployment = running.enter_context(
                Deployment(
                    tmp_path, catalog or desk.catalog(), kafka=kafka, ledger=ledger, prefix=prefix
                )
            )
            running.callback(lambda: print(deployment.logs()))  # shown if the test fails
            return deployment

        yield make
