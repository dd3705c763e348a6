"""Open each page of the console with a million events in the ledger.

    python -m benchmarks.console              # the embedded bus on SQLite
    python -m benchmarks.console --kafka      # Kafka and PostgreSQL, started here

The demo's desk serves each kind of request once. Those requests' events are then copied, under new
ids, tenants and times, and added by the index's own code. It exits with 1 if any opening of any
page takes 300 ms.
"""

import argparse
import asyncio
import os
import random
import shutil
import statistics
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from tempfile import TemporaryDirectory

from playwright.async_api import async_playwright

from shunter.cli.serve import collect_garbage_seldom
from shunter.contracts.codec import digest, encode
from shunter.core.decision import Decision
from shunter.core.message import Message
from shunter.demo import shop
from shunter.ledger.index.search import Search
from shunter.ledger.index.store import Index
from shunter.sdk.embedded import embedded
from shunter.server.settings import Settings
from tests.gateway.console.desk import CUSTOMER, TWENTY_STEPS, desk_app, indexed
from tests.gateway.rig import gateway_on
from tests.infrastructure import LocalKafka, LocalPostgres
from tests.rig import until

LIMIT_MS = 300
OPENINGS = 10
DAYS, TENANTS, LETTERS, BATCH = 7, 20, 1000, 500
# Each kind of request, with how many in a thousand are like it.
KINDS = [
    ("Where is my parcel O1001?", {}, 560),
    ("我的快递到哪了？O1002", {}, 250),
    ("my lamp won't turn on", {}, 100),
    ("订单发货了吗？O1005", {}, 45),
    ("Refund this order: O1001", {"permissions": []}, 15),
    ("Where is my parcel O1004?", {"budget": {"time": "1500ms"}}, 9),
    ("My package hasn't arrived: O1003", {}, 7),
    ("Has my order shipped?", {}, 7),
    ("track O1006", {}, 6),
    ("Check all of my orders", {"plan": TWENTY_STEPS, "request_id": "twenty-steps"}, 1),
]


async def fill(node, client, wanted):
    """Returns the events and requests that were added, and the seconds that the index took."""
    index, chance, originals = Index(node.ledger), random.Random(0), []
    for text, fields, _ in KINDS:
        result = await indexed(node.ledger, await client.run(text, **CUSTOMER | fields))
        key = (result.tenant, result.request_id)
        originals.append(
            (await client.trace(result.request_id), (await node.ledger.read([key]))[key])
        )

    span, weights = timedelta(days=DAYS), [weight for *_, weight in KINDS]
    start, batch, waiting, added, requests, seconds = node.view.clock() - span, [], [], 0, 0, 0.0
    while added < wanted:
        [(events, entry)] = chance.choices(originals, weights)
        requests += 1
        names = {"request_id": digest(requests), "tenant": f"shop-{chance.randrange(TENANTS)}"}
        shift = start + span * ((added + len(batch)) / wanted) - events[0].at
        for event in events:
            copy = event.but(**names, trace_id=digest("trace", requests), at=event.at + shift)
            if event.type == "received":
                copy = copy.but(data=event.data | {"session_id": f"s-{requests // 3}"})
            batch.append((copy, encode(copy)))
        if not entry.result.final:
            waiting += _waiting_copy(entry, names)
        if len(batch) >= BATCH:
            began = time.perf_counter()
            added += await index.add(batch)
            seconds += time.perf_counter() - began
            await node.ledger.change(waiting, lambda: node.view.ctx("keeper"))
            batch, waiting = [], []
    await node.bus.publish([Message("requests", None, b"not JSON")] * LETTERS)
    return added, requests, seconds


def _waiting_copy(entry, names):
    request = entry.packet.request.but(tenant=names["tenant"])
    packet = entry.packet.but(request_id=names["request_id"], request=request)
    copy = entry.with_branch(held=packet).but(result=entry.result.but(**names))
    opened = copy.with_branch(state="moving")  # no branch may begin by waiting
    return [(packet.key, lambda *_, e=e: Decision(entry=e)) for e in (opened, copy)]


async def pages(index):
    """Each page's path, with words that show that it is not empty."""
    old = Search(until=(await index.search(Search())).requests[0].changed - timedelta(days=3))
    page = await index.search(replace(old, statuses=["completed"]))
    one = page.requests[0]
    return {
        **{f"/?last={last}": "Execution success" for last in ("1h", "6h", "7d", "30d")},
        "/?last=7d&tenant=shop-3": "waiting for people",
        "/requests": "Older",
        f"/requests?after={page.next}": "Older",
        f"/requests?id={one.trace_id}": "Timeline",
        f"/requests?id={one.session_id}": one.request_id,
        "/requests?id=nothing": "No request matches",
        "/requests?status=failed": "deadline exceeded",
        "/requests?agent=refunds&tenant=shop-3": "shipping → refunds",
        "/requests?agent=nobody": "No request matches",
        "/requests?reason=nothing": "No request matches",
        "/requests?tenant=nobody": "No request matches",
        f"/requests?until={old.until:%FT%R}": "Older",
        f"/request?id={one.request_id}&tenant={one.tenant}": "Validator",
        "/request?id=twenty-steps": "20 steps",
        "/waiting": "Approve",
        **{f"/agents?last={last}": "new requests → shipping" for last in ("1h", "6h", "30d")},
        "/dead-letters": f"not json {LETTERS:,}",
        "/try": "Explain the route",
    }


async def measure(settings, wanted, screenshots):
    async with (
        embedded(desk_app()._project(), settings) as (node, client),
        gateway_on(node) as gateway,
        async_playwright() as playwright,
    ):
        events, requests, seconds = await fill(node, client, wanted)
        print(f"{events:,} events of {requests:,} requests, indexed at {events / seconds:,.0f}/s")

        async def all_refused():
            return f"not json {LETTERS:,}" in (await gateway.get("/dead-letters")).text

        await until(all_refused)
        collect_garbage_seldom()  # as `shunter serve` does
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = await playwright.chromium.launch(executable_path=program)
        tab = await browser.new_page(viewport={"width": 1340, "height": 600}, color_scheme="dark")
        await tab.goto(f"{gateway.url}/try")
        print(f"{'ms, of ' + str(OPENINGS) + ' openings':50} served  worst | loaded  worst")
        slowest = 0.0
        for number, (path, words) in enumerate((await pages(Index(node.ledger))).items()):
            served, loaded = [], []
            for _ in range(OPENINGS):
                response = await tab.goto(gateway.url + path)
                page = " ".join((await response.text()).split())
                assert response.ok and words in page, path  # noqa: PT018
                timing = await tab.evaluate(
                    "performance.getEntriesByType('navigation')[0].toJSON()"
                )
                served.append(timing["responseEnd"])
                loaded.append(timing["loadEventStart"])
            slowest = max(slowest, *loaded)
            figures = (f"{statistics.median(ms):6.0f} {max(ms):6.0f}" for ms in (served, loaded))
            print(f"{path[:48]:50} {' | '.join(figures)}", flush=True)
            if screenshots:
                await tab.screenshot(path=f"{screenshots}/{number}.png", full_page=True)
        await browser.close()
        return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kafka", action="store_true", help="Use Kafka and PostgreSQL.")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--screenshots", metavar="FOLDER", help="Keep a picture of each page.")
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        os.environ[shop.FILE_VARIABLE] = f"{folder}/shop.db"
        settings = Settings.embedded(f"sqlite:///{folder}/ledger.db")
        if given.kafka:
            kafka, postgres = map(stack.enter_context, (LocalKafka(), LocalPostgres()))
            settings = Settings(kafka=kafka.address, ledger=postgres.url)
        slowest = asyncio.run(measure(settings, given.events, given.screenshots))
    print(f"The slowest opening took {slowest:.0f} ms, against a limit of {LIMIT_MS}.")
    sys.exit(slowest >= LIMIT_MS)


if __name__ == "__main__":
    main()
