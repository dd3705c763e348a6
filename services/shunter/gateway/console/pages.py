"""The pages that only look. None reads more of the ledger as the ledger grows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from shunter import rates
from shunter.contracts.catalog import Catalog
from shunter.contracts.operations import Range
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.result import Result
from shunter.gateway import views
from shunter.gateway.console import graphs, letters, timeline
from shunter.gateway.console.charts import WINDOWS, Plot, Window
from shunter.gateway.console.hops import hops_of
from shunter.gateway.console.rendering import AtDesk, ForOperators, Given, render, see
from shunter.gateway.problems import Problem
from shunter.index import writing
from shunter.index.search import Search
from shunter.index.summary import ENDINGS, IN_PROGRESS, WAITS
from shunter.ledger import drains
from shunter.monitoring import survey

router = APIRouter(route_class=ForOperators)

_ROWS = 50
_WAITS = 10  # each has several forms, which a browser is slow to lay out


@router.get("/")
async def overview(request: Request, desk: AtDesk, given: Given) -> Response:
    window, tenant = _window(given), given.get("tenant")
    starts = window.starts(desk.host.clock())
    series = await desk.index.series(starts[0], window.step, tenant)
    steps: list[Mapping[str, float]] = [series.get(start, {}) for start in starts]
    totals = {name: sum(step.get(name, 0) for step in steps) for name in rates.TALLIES}
    plots = [
        (rate, Plot.of([*map(rate.of, steps)], healthy, share=rate.unit == "share"))
        for rate in rates.RATES
        for healthy in [rate.healthy(desk.host.catalog.policy.healthy)]
    ]
    return render(
        request,
        "overview",
        window=window,
        windows=WINDOWS,
        tenant=tenant,
        starts=starts,
        totals=totals,
        volume=Plot.of([step.get(rates.VOLUME, 0) for step in steps], Range()),
        plots=plots,
        waiting=await desk.index.count(Search(tenant=tenant, statuses=WAITS)),
        letters=sum(
            letter.at >= starts[0] and tenant in (None, letter.tenant)
            for letter in desk.letters.latest
        ),
    )


@router.get("/requests")
async def requests(request: Request, desk: AtDesk, given: Given) -> Response:
    status, after = given.get("status"), given.pop("after", None)
    search = Search(
        tenant=given.get("tenant"),
        agent=given.get("agent"),
        reason=given.get("reason"),
        statuses=WAITS if status == "waiting" else [status] if status else (),
        since=_time(given.get("since")),
        until=_time(given.get("until")),
    )
    searches = [search]
    if wanted := given.get("id", "").strip():
        searches = [
            replace(search, request_id=wanted),
            replace(search, trace_id=wanted.lower()),
            replace(search, session_id=wanted),
        ]
    for search in searches:
        if (page := await desk.index.search(search, limit=_ROWS, after=after)).requests:
            break
    if [*given] == ["id"] and len(page.requests) == 1 and not (after or search.session_id):
        return see("/request", id=page.requests[0].request_id, tenant=page.requests[0].tenant)
    statuses = (*ENDINGS, "waiting", *WAITS, IN_PROGRESS)
    return render(request, "requests", page=page, given=given, after=after, statuses=statuses)


@router.get("/request")
async def one_request(request: Request, desk: AtDesk, given: Given) -> Response:
    key = (given.get("tenant", DEFAULT_TENANT), given.get("id", ""))
    summary = await desk.index.summary(key)
    if summary is None:
        raise Problem(
            "not_found",
            f"The tenant {key[0]} has no request with that id. It may not have reached a router "
            "yet, have been refused as a dead letter, or have outlived policy.retention.",
        )
    events = [e for _, e in await desk.index.events(key) if e.trace_id == summary.trace_id]
    entry = (await desk.host.ledger.read([key])).get(key)
    standing = entry and views.standing(entry, request.state.caller)
    hops = hops_of(events, desk.host.clock())
    status = standing.status if standing else summary.status
    # The ledger is ahead of the index, whose last events may be on their way.
    moving = status == IN_PROGRESS or status != summary.status
    return render(
        request,
        "request",
        summary=summary,
        status=status,
        result=standing if isinstance(standing, Result) else None,
        live=1 if moving else 0,
        hops=hops,
        bars=timeline.bars(hops),
        troubles=[h for h in hops if h.kind != "end" and h.outcome[1] in ("bad", "wait")][-3:],
        spent={name: sum(hop.total(name) for hop in hops) for name in ("tokens", "cost")},
        drawing=graphs.layered({hop.number: hop.sources for hop in hops}),
        marks=[event for event in events if event.type == "marked"],
        trace_url=desk.trace_url(summary.trace_id),
    )


@router.get("/waiting")
async def waiting(request: Request, desk: AtDesk, given: Given) -> Response:
    tenant, status = given.get("tenant"), given.get("status")
    search = Search(tenant=tenant, statuses=[status] if status in WAITS else WAITS)
    page = await desk.index.search(
        search, limit=_WAITS, after=given.get("after"), oldest_first=True
    )
    entries = await desk.host.ledger.read([(s.tenant, s.request_id) for s in page.requests])
    standings = {key: views.standing(e, request.state.caller) for key, e in entries.items()}
    waits = [
        (summary, result)
        for summary in page.requests
        if isinstance(result := standings.get((summary.tenant, summary.request_id)), Result)
        and result.waits
    ]
    counts = {
        kind: await desk.index.count(Search(tenant=tenant, statuses=[kind])) for kind in WAITS
    }
    return render(
        request, "waiting", waits=waits, next=page.next, counts=counts, status=status, tenant=tenant
    )


@router.get("/agents")
async def agents(request: Request, desk: AtDesk, given: Given) -> Response:
    host, window = desk.host, _window(given)
    catalog, now = host.catalog, host.clock()
    sums = await desk.index.by_agent(window.starts(now)[0], window.step)
    drained, lags = await drains.drained(host.ledger), await desk.lags()
    return render(
        request,
        "agents",
        window=window,
        windows=WINDOWS,
        agents={s.name: s for s in survey.agents(catalog, host.fleet, lags, drained, now)},
        sums=sums,
        execution=next(rate for rate in rates.RATES if rate.name == "execution"),
        drained=drained,
        traffic=graphs.traffic([*catalog.agents], _flows(catalog, sums)),
    )


@router.get("/dead-letters")
async def dead_letters(request: Request, desk: AtDesk, given: Given) -> Response:
    latest, cause = desk.letters.latest, given.get("cause")
    chosen = [letter for letter in latest if cause in (None, letter.cause)]
    start = next((n for n, letter in enumerate(chosen) if letter.id == given.get("from")), 0)
    return render(
        request,
        "dead_letters",
        letters=chosen[start : start + _ROWS],
        older=chosen[start + _ROWS : start + _ROWS + 1],
        causes=Counter(letter.cause for letter in latest).most_common(),
        cause=cause,
        full=len(latest) == letters.KEPT,
        replayed=given.get("replayed"),
    )


@router.get("/try")
async def blank_trial(request: Request) -> Response:
    return render(request, "try", given={}, decision=None, fault=None)


def _flows(catalog: Catalog, sums: Mapping[str, Mapping[str, float]]) -> list[graphs.Flow]:
    """Those that were counted, and those that the catalog allows."""
    tasks = {
        ("handoff", sender, to): 0
        for sender, agent in catalog.agents.items()
        for name in agent.hands_off_to
        for to in ([name] if name in catalog.agents else catalog.agents)
        if to != sender and (to == name or catalog.serves(to, name))
    }
    for sender, counts in sums.items():
        for name, amount in counts.items():
            step, _, to = name.partition(":")
            # Under no sender are the sums of all, of which only new requests have none.
            if step in writing.EDGES and (step == "first") == (sender == writing.ALL):
                tasks[step, sender, to] = int(amount)
    return [graphs.Flow(*edge, count) for edge, count in sorted(tasks.items())]


def _window(given: dict[str, str]) -> Window:
    return WINDOWS.get(given.get("last", ""), WINDOWS["1h"])


def _time(text: str | None) -> datetime | None:
    try:
        at = datetime.fromisoformat(text) if text else None
    except ValueError:
        raise Problem("invalid", "Write a time as 2026-03-02T03:15, in UTC.") from None
    return at and at.replace(tzinfo=at.tzinfo or UTC)
