"""A sign-out ends its ticket everywhere, and no ticket outlives what it was made from."""

import asyncio
import hashlib
import time
from contextlib import asynccontextmanager

import jwt
import pytest
from sqlalchemy import select

from shunter.contracts import limits
from shunter.gateway import authentication, service, sign_ins
from shunter.ledger import tables
from tests.gateway import rig as gateways
from tests.gateway.desk import KEYS, LETTER, REFUND, desk, on, refusal
from tests.gateway.rig import gateway_on, key_of
from tests.gateway.test_authentication import provider, token  # noqa: F401 (a fixture)
from tests.rig import embedded_only, until

pytestmark = pytest.mark.slow  # Each test serves the whole console on loopback.

UNAUTHENTICATED = (401, "unauthenticated")


def cookie(ticket):
    return {"Cookie": f"shunter_ticket={ticket}"}


async def sign_in(gateway, credential, headers=None):
    response = await gateway.http.post("/sign-in", data={"key": credential}, headers=headers)
    gateway.http.cookies.clear()  # Each test sends the ticket that it means.
    return response.cookies.get("shunter_ticket")


async def sign_out(gateway, ticket):
    return await gateway.http.post("/sign-out", headers=cookie(ticket))


async def works(gateway, ticket):
    status = (await gateway.get("/v1/waiting", headers=cookie(ticket))).status_code
    return {200: True, 401: False}[status]


async def stored(rig):
    return await rig.ledger.database.read(lambda c: c.execute(select(tables.sign_ins)).all())


@asynccontextmanager
async def gateway_alone(rig, keys=None, **access):
    async with rig.node(desk()[0], "gateway") as node, gateway_on(node, keys, **access) as gateway:
        yield gateway


async def test_a_signed_out_ticket_approves_nothing_on_any_replica_or_after_a_restart(shop):
    other = await shop.replica()
    held = (await shop.post("/v1/requests", REFUND, "shop")).json()
    approval = on(held, "approve", tenant="acme")
    ticket, second_browser = [await sign_in(shop, key_of("oncall")) for _ in range(2)]
    assert await works(other, ticket)

    assert (await sign_out(shop, ticket)).status_code == 303

    for gateway in (shop, other, await shop.replica()):
        form = await gateway.http.post("/actions/command", data=approval, headers=cookie(ticket))
        assert (form.status_code, "Sign in" in form.text) == (401, True)
        for headers in (cookie(ticket), {"Authorization": f"Bearer {ticket}"}):
            response = await gateway.post("/v1/commands", approval, headers=headers)
            assert refusal(response) == UNAUTHENTICATED
    assert shop.seen.paid == []
    await other.post("/v1/commands", approval, headers=cookie(second_browser))
    assert shop.seen.paid == ["O1001"]


@embedded_only
async def test_a_ticket_makes_no_other_and_signing_in_again_ends_it(rig):
    async with gateway_alone(rig, KEYS) as gateway:
        first = await sign_in(gateway, key_of("oncall"))
        assert await sign_in(gateway, first) is None
        assert await sign_in(gateway, "a wrong key", cookie(first)) is None
        assert await works(gateway, first)

        second = await sign_in(gateway, key_of("maria"), cookie(first))

        assert [await works(gateway, ticket) for ticket in (first, second)] == [False, True]
        for nonsense in (first, "x", "a.b.c"):
            assert (await sign_out(gateway, nonsense)).status_code == 303
        assert len(await stored(rig)) == 1


@embedded_only
async def test_only_a_ticket_that_the_ledger_lists_is_taken_from_a_cookie(rig):
    """The release gave browsers a whole token, which nothing could end."""
    claims = {"iss": "shunter-gateway", "sub": "oncall", "exp": time.time() + 600}
    released = jwt.encode(claims, hashlib.sha256(key_of("oncall").encode()).digest())
    async with gateway_alone(rig, KEYS) as gateway:
        assert not await works(gateway, key_of("oncall"))
        assert not await works(gateway, released)
        as_bearer = await gateway.get(
            "/v1/waiting", headers={"Authorization": f"Bearer {released}"}
        )
        assert refusal(as_bearer) == UNAUTHENTICATED


@embedded_only
async def test_a_ticket_outlives_a_restart_but_not_its_key_or_its_permissions(rig, monkeypatch):
    async with gateway_alone(rig, KEYS) as gateway:
        ticket = await sign_in(gateway, key_of("oncall"))
    async with gateway_alone(rig, {"oncall": {}}) as demoted:
        assert await works(demoted, ticket)
        assert (await demoted.get("/waiting", headers=cookie(ticket))).status_code == 403
    async with gateway_alone(rig, {"maria": {}}) as removed:
        assert not await works(removed, ticket)
    monkeypatch.setattr(gateways, "key_of", lambda name: f"the-next-api-key-of-{name}")
    async with gateway_alone(rig, KEYS) as rotated:
        assert not await works(rotated, ticket)


@embedded_only
async def test_a_ticket_is_not_the_providers_token_and_ends_with_it(rig, provider, monkeypatch):  # noqa: F811
    async with gateway_alone(rig, jwt=[provider.entry]) as gateway:
        whole = token()
        left, kept = [await sign_in(gateway, whole) for _ in range(2)]
        assert whole not in kept
        assert whole not in str(await stored(rig))

        await sign_out(gateway, left)
        assert [await works(gateway, t) for t in (left, whole, kept)] == [False, False, True]
        as_bearer = await gateway.get("/v1/waiting", headers={"Authorization": f"Bearer {whole}"})
        assert as_bearer.status_code == 200

        with monkeypatch.context() as later:
            later.setattr(authentication, "SKEW_SECONDS", -601)  # The token has expired.
            assert not await works(gateway, kept)
        with monkeypatch.context() as later:
            later.setattr(sign_ins, "TICKET_SECONDS", 0)  # The token outlasts the sign-in.
            assert not await works(gateway, kept)
        assert await works(gateway, kept)
        provider.kids = ["ec"]  # The provider withdraws the key that signed it.
        monkeypatch.setattr(authentication, "_REFRESH_SECONDS", 0)
        monkeypatch.setattr(authentication, "_RETRY_SECONDS", 0)
        assert not await works(gateway, kept)


async def test_the_ledger_keeps_no_expired_sign_in_and_few_of_one_caller(rig, monkeypatch):
    monkeypatch.setattr(limits, "SIGN_INS", 2)
    async with gateway_alone(rig, KEYS) as gateway:
        names = ("maria", "oncall", "oncall", "oncall")
        tickets = [await sign_in(gateway, key_of(name)) for name in names]
        assert [await works(gateway, ticket) for ticket in tickets] == [True, False, True, True]

        age = tables.sign_ins.update().values(at=tables.sign_ins.c.at - sign_ins.TICKET_SECONDS)
        await rig.ledger.database.write(lambda c: c.execute(age).rowcount)
        await sign_in(gateway, key_of("omar"))
        assert len(await stored(rig)) == 1


@embedded_only
@pytest.mark.parametrize("face", ["events", "a2a"])
async def test_a_sign_out_on_one_replica_ends_a_stream_on_another(shop, face, caplog):
    other = await shop.replica()
    ticket = await sign_in(shop, key_of("kiosk"))
    name = (await shop.post("/v1/requests", LETTER, "kiosk", wait=0)).json()["request_id"]
    await until(lambda: shop.node.ledger.read([("acme", name)]))
    method, path = {
        "events": ("GET", f"/v1/requests/{name}/events"),
        "a2a": ("POST", f"/a2a/tasks/{name}:subscribe"),
    }[face]
    headers = cookie(ticket) | {"A2A-Version": "1.0"}

    async with other.http.stream(method, path, headers=headers) as response:
        pieces = response.aiter_text()
        assert "data:" in await anext(pieces)
        await sign_out(shop, ticket)
        shop.seen.go.set()
        rest = "".join([piece async for piece in pieces])

    assert "is ready" not in rest
    assert "Written" not in rest
    await until(lambda: not other.service.rate_limiter._held)
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@embedded_only
async def test_a_call_that_waits_across_a_sign_out_is_not_told_the_result(shop):
    ticket = await sign_in(shop, key_of("kiosk"))
    name = (await shop.post("/v1/requests", LETTER, "kiosk", wait=0)).json()["request_id"]
    waiting = asyncio.create_task(shop.get(f"/v1/requests/{name}", None, cookie(ticket), wait=60))
    await until(lambda: shop.service.rate_limiter._held)

    await sign_out(shop, ticket)
    shop.seen.go.set()

    assert refusal(await waiting) == UNAUTHENTICATED


@embedded_only
async def test_without_the_ledger_no_ticket_is_taken_and_no_sign_out_is_claimed(rig, monkeypatch):
    async with gateway_alone(rig, KEYS) as gateway:
        ticket = await sign_in(gateway, key_of("oncall"))
        with monkeypatch.context() as outage:
            outage.setattr(service, "OUTAGE_SECONDS", 0.05)
            outage.setattr(gateway.node.ledger, "database", _Silent(gateway.node.ledger.database))

            left = await sign_out(gateway, ticket)
            assert (left.status_code, "still signed in" in left.text) == (503, True)
            assert "set-cookie" not in left.headers
            assert (await gateway.get("/try", headers=cookie(ticket))).status_code == 503
            assert (await gateway.get("/try", "oncall")).status_code == 200
        assert await works(gateway, ticket)


class _Silent:
    """A database that gives no answer for longer than the gateway waits."""

    def __init__(self, database):
        self._database = database

    def __getattr__(self, name):
        return getattr(self._database, name)

    async def read(self, work, **options):
        await asyncio.sleep(5)
        return await self._database.read(work, **options)

    async def write(self, work, **options):
        await asyncio.sleep(5)
        return await self._database.write(work, **options)
