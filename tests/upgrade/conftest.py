import asyncio
import os

import pytest

from shunter.contracts.heartbeat import Heartbeat
from shunter.core import last_release
from shunter.core.message import Message
from shunter.runtime.background_tasks import cancel_and_wait
from shunter.server import upgrade
from tests.conftest import obtaining
from tests.infrastructure import commits
from tests.processes.conftest import deploy  # noqa: F401 (a fixture)
from tests.processes.program import ROOT


@pytest.fixture(scope="session")
def released_code(pytestconfig):
    """The environment in which `shunter` and `python` are those of the last release."""
    with obtaining("The last release", pytestconfig):
        return {"PYTHONPATH": os.pathsep.join([str(commits.source(commits.RELEASE)), str(ROOT)])}


class OldProcess:
    """This sends heartbeats as the last release does. `test_rolling.py` runs the real thing."""

    def __init__(self, rig):
        self._rig = rig
        self._beating = asyncio.create_task(self._keep_beating())

    async def beat(self, roles):
        beat = Heartbeat(process="old-1", at=self._rig.ledger.database.clock(), roles=roles)
        await self._rig.bus.publish([Message.of(beat)])

    async def _keep_beating(self):
        while True:
            await self.beat(["fallback"])
            await asyncio.sleep(0.1)

    async def stop(self):
        await cancel_and_wait([self._beating])
        await self.beat([])

    async def finish_upgrade(self):
        await self.stop()
        await upgrade.finish(self._rig.bus, self._rig.ledger, self._rig.ledger.database.clock, 15)


@pytest.fixture
def _brief_listening(monkeypatch):
    """A process that has said that it is stopping is believed at once."""
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)


@pytest.fixture
async def old(rig, _brief_listening):
    """Put the rig's ledger in mid-upgrade, with one process of the last release still running."""
    await rig.ledger.database.admit_code_since(last_release.REVISION)
    rig.client = await rig.another_client()
    process = OldProcess(rig)
    await process.beat(["fallback"])
    yield process
    await process.stop()
