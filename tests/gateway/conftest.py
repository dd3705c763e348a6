from contextlib import AsyncExitStack

import pytest

from tests.gateway.desk import KEYS, desk
from tests.gateway.rig import gateway_on


@pytest.fixture
async def shop(rig):
    """A gateway with `KEYS` in front of the desk. `await shop.replica()` starts another."""
    app, seen = desk()
    async with AsyncExitStack() as stack:

        async def replica():
            node = await rig.serve(app, "gateway")
            return await stack.enter_async_context(gateway_on(node, KEYS))

        gateway = await stack.enter_async_context(gateway_on(await rig.serve(app), KEYS))
        gateway.seen, gateway.replica = seen, replica
        yield gateway
