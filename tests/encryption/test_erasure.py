"""Searching, the console and erasing work on an encrypted ledger, before and after a rotation."""

from functools import partial

from shunter.keeper import indexer
from shunter.ledger.index.search import Search
from shunter.operations import keys
from tests.encryption.desk import NEW, OLD, columns_with, command, having, opened, serving
from tests.gateway.rig import gateway_on
from tests.operations.erasure.desk import desk, live, settle, words_of
from tests.operations.erasure.dump import found
from tests.operations.test_retention import forget_after
from tests.rig import embedded_only

ANN = {"customer_id": "annabel.customer"}
ONCALL = {"oncall": {"permissions": ["shunter:operate"]}}


async def test_a_person_is_found_shown_and_erased(settings):
    app, seen = desk()
    with having(OLD):
        async with (
            opened(settings, OLD) as rig,
            serving(settings, app, OLD) as node,
            gateway_on(node, ONCALL) as gateway,
        ):
            hers = await live(rig, "annabel")
            await rig.client.run("bernard.order", intent="refunds", request_id="his")
            index = await settle(rig, node)

            async def shown():
                pages = [
                    ("requests", {}),
                    ("requests", {"agent": "refunds", "status": "completed"}),
                    ("request", {"id": hers[0]}),
                    ("calls", {"id": hers[0]}),
                    ("conversation", {"id": "annabel.session"}),
                ]
                got = [await gateway.get(f"/{p}", "oncall", **query) for p, query in pages]
                return [any(w in page.text for w in ("l.order", "l.said")) for page in got]

            assert await shown() == [True] * 5
            assert columns_with(settings, "annabel.order") == set()
            # This searches every row as one who has the key reads it.
            assert await found(rig, words_of("annabel")) >= words_of("annabel") - {
                "annabel.refused"
            }

            erased = (await gateway.post("/v1/erasures", {"field": ANN}, "oncall")).json()
            assert sorted(each["request_id"] for each in erased["requests"]) == sorted(hers)
            await indexer.rebuild(rig.bus, rig.ledger, afresh=True)
            assert await shown() == [False] * 5
            assert await found(rig, words_of("annabel")) == set()
            [his] = (await index.search(Search(), limit=10)).requests
            assert (his.request_id, his.text) == ("his", "bernard.order")
            assert (await rig.client.run("annabel.order", intent="refunds")).status != "completed"
    assert seen.paid == ["annabel.order", "bernard.order"]


@embedded_only
async def test_once_per_holds_by_its_hashes_through_encryption_and_a_rotation(settings):
    app, seen = desk()
    async with opened(settings) as rig, serving(settings, app) as node:
        await rig.client.run("annabel.order", intent="refunds", context=ANN)
        await rig.client.run("bernard.order", intent="refunds")
        await settle(rig, node)
        await rig.client.erase(field=ANN)
        await forget_after(node, 31)
    for ring in ([OLD], [NEW, OLD]):
        await command(settings, ring, partial(keys.switch, force=True))
    await command(settings, [NEW, OLD], partial(keys.retire, settings=settings, force=False))

    async with opened(settings, NEW) as rig, serving(settings, app, NEW):
        his = await rig.client.run("bernard.order", intent="refunds")
        hers = await rig.client.run("annabel.order", intent="refunds")
    assert (his.answer, hers.status != "completed") == ("bernard.receipt", True)
    assert seen.paid == ["annabel.order", "bernard.order"]
