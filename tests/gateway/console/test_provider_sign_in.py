"""Signing in at a real OpenID provider, with the access file that the guide shows."""

import json
import re
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import jwt
import pytest
import yaml
from playwright.async_api import expect
from pydantic import ValidationError

from shunter.errors import ShunterError
from shunter.gateway import authentication
from shunter.gateway.settings import AccessFile, SignIn
from tests.gateway.console.browser import check
from tests.gateway.console.desk import CUSTOMER, desk_app, indexed, words_of
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, kafka_only

GUIDE = Path(__file__).parents[3] / "docs/how-to/sign-in-with-a-provider.md"


def documented(issuer="https://id.example.com", **sign_in):
    example = re.search(r"```yaml\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    [entry] = yaml.safe_load(example.replace("https://id.example.com", issuer))["jwt"]
    return entry | {"sign_in": entry["sign_in"] | sign_in}


@pytest.fixture
async def replicas(rig, openid, monkeypatch):
    """Starts two gateways. The provider sends people back to the second, wherever they began."""
    async with AsyncExitStack() as stack:
        nodes = [await rig.serve(desk_app()), await rig.serve(desk_app(), "gateway")]

        async def start(*, public=False, **sign_in):
            # A gateway's address is known only once it has read its access file.
            back = SimpleNamespace(url=None)
            monkeypatch.setattr(SignIn, "redirect_url", property(lambda _: back.url))
            monkeypatch.setenv("CONSOLE_SECRET", secret := "a secret+with/odd:signs")
            client_id = f"console-{time.monotonic_ns()}"
            own = {"client_id": client_id, "console_url": "http://127.0.0.1"}
            own |= {"client_secret_env": None} if public else {}
            entry = documented(openid.url, **own | sign_in)
            entry |= {"audience": client_id} if sign_in.get("token") == "id" else {}
            gateways = [await stack.enter_async_context(gateway_on(n, jwt=[entry])) for n in nodes]
            back.url = f"{gateways[1].url}/sign-in/Acme/callback"
            openid.register(client_id, None if public else secret, back.url)
            return gateways

        yield start


@pytest.fixture
async def browser():
    async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
        yield http


async def way_back(browser, gateway, name, then="/waiting"):
    """Log in at the provider, and return the address to which it sends the browser."""
    for cookie in ("_session", "_session.legacy"):  # The provider is to ask who it is each time.
        browser.cookies.delete(cookie)
    answer = await browser.get(f"{gateway.url}/sign-in/Acme", params={"then": then})
    while "/callback" not in (address := answer.next_request.url).path:
        at_form = address.path.startswith("/interaction/")
        answer = await (
            browser.post(address, data={"name": name}) if at_form else browser.get(address)
        )
    return address


@kafka_only
async def test_a_person_signs_in_across_two_replicas_approves_and_signs_out(rig, page, replicas):
    first, second = await replicas()
    refund = await rig.client.run("refund order O1002", request_id="r", tenant="acme", **CUSTOMER)
    await indexed(rig.ledger, refund)

    await page.goto(f"{first.url}/request?id=r&tenant=acme")
    await check(page)
    await page.get_by_role("link", name="Continue with Acme").click()
    await page.get_by_label("Your name").fill("maria")
    await page.get_by_role("button", name="Log in").click()
    await expect(page).to_have_url(f"{second.url}/request?id=r&tenant=acme")
    [cookie] = await page.context.cookies([first.url, f"{first.url}/sign-in/Acme/callback"])
    assert cookie["httpOnly"]

    await page.goto(f"{first.url}/request?id=r&tenant=acme")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#status")).to_have_text("completed")
    assert (await rig.ledger.result(("acme", "r"))).effects[0].approved_by == "maria"
    copy = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert (await second.get("/", headers=copy)).status_code == 200
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("link", name="Continue with Acme")).to_be_visible()
    assert (await second.get("/", headers=copy)).status_code == 401


@embedded_only
async def test_only_the_answer_to_this_browsers_own_attempt_signs_it_in(replicas, browser):
    first, second = await replicas()

    async def refused(address, status, words, by=browser):
        page = await by.get(address)
        assert (page.status_code, words in words_of(page)) == (status, True), words_of(page)
        assert "shunter_ticket" not in by.cookies

    async def with_another(part):
        address = await way_back(browser, first, "maria")
        [cookie] = [c for c in browser.cookies.jar if address.params["state"] in c.name]
        attempt = json.loads(urlsafe_b64decode(cookie.value.strip('"'))) | {part: "x" * 43}
        cookie.value = urlsafe_b64encode(json.dumps(attempt).encode()).decode()
        return address

    await refused(await way_back(browser, first, ""), 401, "not signed you in: access_denied")
    await refused(await way_back(browser, first, "nobody"), 403, "needs the permission")
    await refused(await with_another("state"), 401, "has not begun that sign-in")
    await refused(await with_another("nonce"), 401, "ID token is not for this sign-in")
    await refused(await with_another("code_verifier"), 401, "provider refused this sign-in")
    address = await way_back(browser, first, "maria")
    await refused(address.copy_set_param("iss", second.url), 401, "Another provider")
    await refused(f"{first.url}/sign-in/Other", 404, "no provider of that name")

    one_tab = await way_back(browser, first, "audrey")
    other_tab = await way_back(browser, first, "audrey", then="//localhost:1")
    await refused(one_tab, 401, "has not begun that sign-in", by=second.http)
    assert (await browser.get(one_tab)).headers["location"] == "/waiting"
    assert (await browser.get(other_tab)).headers["location"] == "/"
    assert (await browser.get(one_tab)).status_code == 401
    assert (await browser.get(f"{first.url}/waiting")).status_code == 200
    assert (await browser.post(f"{first.url}/actions/drain")).status_code == 403


@embedded_only
async def test_a_sign_in_outlasts_its_token_only_as_the_file_says(replicas, browser, monkeypatch):
    async def status_after(gateway, minutes):
        class Later(datetime):
            @classmethod
            def now(cls, tz):
                return datetime.now(tz) + timedelta(minutes=minutes)

        clock = SimpleNamespace(time=lambda: time.time() + 60 * minutes, monotonic=time.monotonic)
        with monkeypatch.context() as patch:
            patch.setattr(jwt.api_jwt, "datetime", Later)
            patch.setattr(authentication, "time", clock)
            return (await browser.get(gateway.url)).status_code

    # The provider's access tokens last ten minutes, and its ID tokens an hour.
    by_id_token = {"token": "id", "scopes": ["roles"], "parameters": {}, "public": True}
    for options, ends in (({}, 480), ({"lasts": None}, 10), (by_id_token | {"lasts": None}, 60)):
        gateway, _ = await replicas(**options)
        await browser.get(await way_back(browser, gateway, "maria"))
        assert [await status_after(gateway, m) for m in (ends / 2, ends + 2)] == [200, 401]
        ticket = browser.cookies["shunter_ticket"].partition("~")[0]
        longer = {"Cookie": f"shunter_ticket={ticket}~{time.time() + 1e6:.0f}"}
        assert (await gateway.get("/", headers=longer)).status_code == 401


@embedded_only
async def test_a_provider_that_is_set_up_wrongly_is_explained(
    rig, replicas, openid, browser, caplog
):
    gateway, _ = await replicas(parameters={})
    page = await browser.get(await way_back(browser, gateway, "maria"))
    assert "access token is no JWT" in words_of(page)

    async with gateway_on(gateway.node, jwt=[documented(f"{openid.url}/")]) as misnamed:
        page = await misnamed.get("/sign-in/Acme")
    assert (page.status_code, "Acme cannot be used" in words_of(page)) == (503, True)
    assert f"it calls itself {openid.url};" in caplog.text


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (documented() | {"operators": False}, "needs operators: true"),
        (documented() | {"issuer": "acme"}, "the provider's https URL"),
        (documented(console_url="http://shunter.example.com"), "must be https"),
        (documented(console_url="https://example.com/shunter"), "only a scheme and a host"),
        (documented(parameters={"state": "fixed"}), "sets state itself"),
        (documented(token="id"), "audience must be sign_in.client_id"),
        (documented(lasts="13h"), "at most 12h"),
    ],
)
def test_a_sign_in_that_cannot_work_is_refused_at_start_up(entry, words):
    with pytest.raises(ValidationError, match=words):
        AccessFile(jwt=[entry])


def test_the_clients_secret_is_needed_at_start_up(monkeypatch):
    monkeypatch.delenv("CONSOLE_SECRET", raising=False)
    file = AccessFile(jwt=[documented()])
    assert file.jwt[0].sign_in.redirect_url in GUIDE.read_text()
    with pytest.raises(ShunterError, match="CONSOLE_SECRET is not set"):
        authentication.Authenticator(file)
