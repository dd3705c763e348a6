"""A backup from before an erasure is noticed, and its recovery erases the person again."""

import pytest

from shunter import Refused
from tests.operations.erasure.desk import settle
from tests.operations.erasure.dump import found
from tests.operations.recovery.shop import is_found_behind, shop_on
from tests.rig import until

ANN = {"customer_id": "annabel.customer"}
WORDS = {"annabel.customer", "annabel.before", "annabel.after", "annabel.waits", "annabel.signal"}


async def erase(rig, node):
    await settle(rig, node)
    await rig.client.erase(field=ANN, cancel=True)

    async def is_in_the_journal():
        return any(record.get("erased") for record in await rig.records("journal"))

    await until(is_in_the_journal)


async def test_a_recovery_brings_back_everybody_else(kafka, prefix, postgres, tmp_path):
    shop = shop_on(kafka, prefix, postgres, tmp_path)
    async with shop.opened() as rig, rig.node(shop.app) as node:
        run = rig.client.run
        await run("annabel.before", intent="refunds", context=ANN)
        await run("annabel.waits", intent="large_refunds", context=ANN)
        await shop.dump()
        await run("annabel.after", intent="refunds", context=ANN)
        await rig.client.signal("news", data=ANN | {"at": "annabel.signal"})
        his = await run("bernard.after", intent="refunds", request_id="his")
        await erase(rig, node)
    await shop.restore()

    async with shop.opened() as rig:
        assert "annabel.before" in await found(rig, WORDS)
        assert (await shop.recover()).erased == 3
        assert await found(rig, WORDS) == set()
        await rig.serve(shop.app)
        assert (await rig.entry("his")).result == his
        for order in ("annabel.before", "annabel.after"):
            assert (await rig.client.run(order, intent="refunds")).status != "completed"
            assert shop.paid[order] == 1


async def test_a_backup_that_lacks_only_the_erasure_stops_the_services(
    kafka, prefix, postgres, tmp_path
):
    shop = shop_on(kafka, prefix, postgres, tmp_path)
    async with shop.opened() as rig, rig.node(shop.app) as node:
        await rig.client.run("annabel.before", intent="chat", context=ANN)
        await settle(rig, node)
        await shop.dump()
        await erase(rig, node)
    await shop.restore()

    async with shop.opened() as rig:
        await is_found_behind(await rig.serve(shop.app))
        with pytest.raises(Refused, match="ledger recover"):
            await rig.client.erase(field=ANN)
        await shop.recover()
        assert await found(rig, WORDS) == set()
