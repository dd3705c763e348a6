"""One process's unreliable line to the real ledger database."""

import asyncio
from functools import partial

from shunter.system.keyring import Keyring
from shunter.system.outage_retry import OutageRetry

_READ_WEIGHT = 0.1  # most reads are sweeps that find nothing


class Line:
    upgrading = False

    def __init__(self, sim, process):
        self._sim, self._process = sim, process
        self._retrying = OutageRetry("The ledger", _away, waits=True)
        self.upsert, self.dialect = sim.database.upsert, sim.database.dialect
        self.compressed, self.writes = sim.database.compressed, 0
        self.keys = Keyring()  # A seed's key belongs to the real database, and never changes.

    async def is_upgrading(self):
        return self.upgrading

    async def read(self, work):
        return await self._retrying(partial(self._read, work))

    async def write(self, work, *, urgent=False):
        try:
            return await self._retrying(partial(self._write, work))
        finally:
            self.writes += 1

    async def _read(self, work):
        await self._reach("before a ledger read", _READ_WEIGHT)
        found = await self._sim.database.read(work)
        await self._process.step("after a ledger read", _READ_WEIGHT)
        return found

    async def _write(self, work):
        await asyncio.sleep(self._sim.latency())
        await self._reach("before a transaction", 1)
        answer = await self._sim.database.write(work)
        await self._process.step("after a transaction")
        if self._sim.chance.of("lost acknowledgement"):
            self._sim.note(None, f"{self._process.name} does not hear that it committed")
            # The second try may come after other processes have moved the request on.
            await asyncio.sleep(self._sim.chance.choice((0, 0, 0.05, 0.5)))
            raise ConnectionError("committed, but the connection broke")
        return answer

    async def _reach(self, where, weight):
        await self._process.step(where, weight)
        if self._process.lacks("ledger"):
            raise ConnectionError("the ledger is away")


def _away(error):
    return isinstance(error, ConnectionError)
