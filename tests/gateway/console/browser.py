"""What the tests in a browser share: the fixture `page`, and `check`, which any page must pass.

To look at the pages that are checked, name a folder for their pictures in
SHUNTER_TEST_SCREENSHOTS.
"""

import os
import re
from itertools import count
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.gateway.rig import key_of

DESKTOP, TABLET, PHONE = 1280, 920, 390
PATIENCE_MS = 60_000  # The limit only ends a failing test.
_PICTURES = count(1)
_OVERFLOWS = Path(__file__).with_name("overflows.js").read_text()
_SERIOUS_FAULTS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((rule) => ["serious", "critical"].includes(rule.impact))
    .flatMap((rule) => rule.nodes.map((node) => `${node.html}: ${node.failureSummary}`))"""

both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])
"""Runs a test's clicks at each width. `check` needs no such mark, since it tries them itself."""

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def width():
    return DESKTOP


@pytest.fixture
async def page(chromium, axe, width):
    """A tab with cookies of its own. `page.complaints` collects the browser's errors."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium.url, timeout=PATIENCE_MS)
        context = await browser.new_context(viewport={"width": width, "height": 800})
        context.set_default_timeout(PATIENCE_MS)
        page = await context.new_page()
        page.axe, page.complaints = axe, []

        def note(line):
            # A refusal is a page with a status of 400 or more, which is no fault of the page.
            failed = line.text.startswith("Failed to load resource")
            if line.type == "error" and (not failed or "/static/" in line.location["url"]):
                page.complaints.append(line.text)

        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on("console", note)
        yield page
        await context.close()


async def sign_in(page, url, name):
    """Open `url`, and sign in with the key of a caller that was given to `gateway_on`."""
    await page.goto(url)
    await page.get_by_label("API key").fill(key_of(name))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


async def check(page):
    """Fail if the open page overflows sideways, has had an error, or has a fault that axe-core
    calls serious. It is tried wide and narrow, light and dark, with every `details` open.
    """
    await page.wait_for_load_state()
    before, faults = page.viewport_size, []
    await _photograph(page)
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(page.axe)
    shut = await page.evaluate_handle("[...document.querySelectorAll('details:not([open])')]")
    await shut.evaluate("all => all.forEach((details) => details.open = true)")
    for width, scheme in ((PHONE, "dark"), (TABLET, None), (DESKTOP, "light")):
        await page.set_viewport_size(before | {"width": width})
        found = await page.evaluate(_OVERFLOWS)
        if scheme:
            await page.emulate_media(color_scheme=scheme)
            found += await page.evaluate(_SERIOUS_FAULTS)
        faults += [f"At {width} px: {fault}" for fault in found[:20]]
    await shut.evaluate("all => all.forEach((details) => details.open = false)")
    await page.set_viewport_size(before)
    faults += page.complaints
    assert not faults, "\n".join([page.url, *faults])


async def _photograph(page):
    if not (folder := os.environ.get("SHUNTER_TEST_SCREENSHOTS")):
        return
    name = f"{next(_PICTURES):02}-" + re.sub(r"\W+", "-", await page.title())[:30]
    for width in (PHONE, DESKTOP):
        await page.set_viewport_size(page.viewport_size | {"width": width})
        for scheme in ("dark", "light"):
            await page.emulate_media(color_scheme=scheme)
            path = Path(folder, f"{name.strip('-')}-{width}-{scheme}.png")
            await page.screenshot(path=path, full_page=True, caret="initial")
