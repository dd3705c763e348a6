"""`once_per` holds after an erasure and after retention, although the arguments are gone."""

from datetime import timedelta

import pytest

from shunter import Refused, ShunterError
from shunter.contracts.codec import digest
from shunter.core import last_release
from shunter.keeper.retention import purge_expired
from shunter.ledger import purge
from shunter.ledger.erasure import removal
from shunter.operations.downgrade import downgrade
from shunter.server import upgrade
from shunter.system.clock import wall_clock
from tests.operations.erasure.desk import desk, settle, words_of
from tests.operations.erasure.dump import found
from tests.operations.test_retention import forget_after, later
from tests.rig import embedded_only

ANN = {"customer_id": "annabel.customer"}


def traces_of(rig, order):
    """Return her words, and the hashes by which a guess of the order could be confirmed."""
    once = digest("default", "pay", {"order": order})
    return words_of("annabel") | {once, rig.ledger.key(once)}


async def refusal_of(rig, text):
    result = await rig.client.run(text, intent="refunds")
    assert result.status != "completed"
    return " ".join(event.summary for event in await rig.client.trace(result.request_id))


async def test_an_erased_side_effect_is_not_made_again_and_cannot_be_guessed(rig):
    app, seen = desk()
    node = await rig.serve(app)
    await rig.client.run("annabel.order", intent="refunds", context=ANN)
    await settle(rig, node)
    traces = traces_of(rig, "annabel.order")
    assert len(await found(rig, traces)) == 5
    await rig.client.erase(field=ANN)
    assert await found(rig, traces) == set()

    assert "ran for a request that was erased" in await refusal_of(rig, "annabel.order")
    assert (await rig.client.run("annabel.order", intent="refunds", tenant="acme")).final
    assert (await rig.client.run("bernard.order", intent="refunds")).status == "completed"
    assert seen.paid == ["annabel.order", "annabel.order", "bernard.order"]


@embedded_only
@pytest.mark.parametrize("person", [{"field": ANN}, {"session_id": "s"}, {"request_id": "r"}])
async def test_after_retention_only_the_same_call_gets_the_result_until_it_is_erased(rig, person):
    app, seen = desk()
    node = await rig.serve(app)
    fields = {"intent": "refunds", "context": ANN, "session_id": "s", "request_id": "r"}
    for tenant in ("default", "acme"):
        await rig.client.run("annabel.order", tenant=tenant, **fields)
    await settle(rig, node)
    await forget_after(node, 31)
    await removal.compact(rig.ledger)
    assert await found(rig, traces_of(rig, "annabel.order")) == set()

    again = await rig.client.run("annabel.order", intent="refunds")
    assert (again.answer, again.effects[0].made_by) == ("annabel.receipt", "r")
    assert again.effects[0].arguments == {"order": "annabel.order", "amount": 1}
    assert "already had other arguments" in await refusal_of(rig, "annabel.order 2")

    assert (await rig.client.erase(**person)).earlier_effects == 1
    assert "was erased" in await refusal_of(rig, "annabel.order")
    theirs = await rig.client.run("annabel.order", intent="refunds", tenant="acme")
    assert (theirs.answer, len(seen.paid)) == ("annabel.receipt", 2)


@embedded_only
async def test_after_retention_another_spelling_of_the_value_still_gets_the_result(rig):
    app, seen = desk()
    app.field("order", pattern=r"(?i)o\d+")
    node = await rig.serve(app)
    await rig.client.run("o1", intent="refunds")
    await forget_after(node, 31)
    assert ((await rig.client.run("O1", intent="refunds")).answer, seen.paid) == ("o1", ["o1"])


@embedded_only
async def test_claims_that_the_last_release_kept_whole_are_erased_or_hashed(rig):
    app, seen = desk()
    node = await rig.serve(app)
    for name in ("annabel", "bernard"):
        await rig.client.run(f"{name}.order", intent="refunds")
    await settle(rig, node)
    tomorrow = wall_clock() + timedelta(days=1)
    await purge.purge_requests(rig.ledger, tomorrow, 100)
    await purge.purge_records(rig.ledger, tomorrow)

    person = {"field": {"order": "annabel.order"}}
    assert (await rig.client.erase(**person, dry_run=True)).earlier_effects == 1
    assert (await rig.client.erase(**person)).earlier_effects == 1
    words = traces_of(rig, "annabel.order") | {"bernard.order"}
    assert await found(rig, words) == {"bernard.order"}
    await forget_after(node, 0)
    await removal.compact(rig.ledger)
    assert await found(rig, words) == set()

    assert (await rig.client.run("bernard.order", intent="refunds")).answer == "bernard.receipt"
    assert "was erased" in await refusal_of(rig, "annabel.order")
    assert len(seen.paid) == 2


@embedded_only
async def test_the_way_back_is_refused_while_a_reindex_would_undo_an_erasure(rig, monkeypatch):
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)
    async with rig.node(desk()[0]):
        await rig.client.run("annabel.text", intent="echo", context=ANN)
        await rig.client.erase(field=ANN)
    with pytest.raises(ShunterError, match="An erasure, which its reindex would undo"):
        await downgrade(rig.bus, rig.ledger, dry_run=True, forget_ended=False, all_prefixes=False)


@embedded_only
async def test_nothing_is_hashed_or_erased_while_the_last_release_may_come_back(rig, monkeypatch):
    monkeypatch.setattr(upgrade, "_LISTEN_SECONDS", 0)
    async with rig.node(desk()[0]) as node:
        await rig.client.run("annabel.order", intent="refunds", context=ANN)
        await settle(rig, node)
    ledger, words = rig.ledger, {"annabel.order"}

    async def stays_after(days):
        await purge_expired(later(node.view, days), ledger)
        await removal.compact(ledger)
        return bool(await found(rig, words))

    await ledger.database.admit_code_since(last_release.REVISION)
    with pytest.raises(Refused, match="Erasing a person cannot be used while the upgrade"):
        await (await rig.another_client()).erase(field=ANN)
    assert await stays_after(31)
    await upgrade.finish(rig.bus, ledger, later(node.view, 31).clock, lease=1)
    assert (await stays_after(37), await stays_after(39)) == (True, False)
    with pytest.raises(ShunterError, match="Hashed `once_per` side effects"):
        await downgrade(rig.bus, ledger, dry_run=True, forget_ended=False, all_prefixes=False)
