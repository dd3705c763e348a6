"""This module holds the console's read-only pages. None reads more rows as the ledger grows."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

from fastapi import APIRouter, Request, Response

from shunter.contracts.catalog import Catalog
from shunter.contracts.file import File
from shunter.contracts.operations import Range
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.result import Result
from shunter.core.dead_letters import obstacle_to_replay
from shunter.core.ledger_entry import Entry
from shunter.core.rules.attachments import describe
from shunter.core.rules.masking import Mask
from shunter.gateway import downloads, views
from shunter.gateway.console import (
    dead_letter_cache,
    graph_layout,
    rate_causes,
    request_search,
    timeline,
)
from shunter.gateway.console.case_file import open_case
from shunter.gateway.console.charts import WINDOWS, Plot, Window
from shunter.gateway.console.effects import effects_of
from shunter.gateway.console.hop_grouping import hops_of
from shunter.gateway.console.pauses import pauses_of
from shunter.gateway.console.rendering import Console, Form, ForOperators, redirect, render
from shunter.gateway.problems import Problem
from shunter.ledger import drained_agents, held_queues, replayed_letters
from shunter.ledger.index import writer
from shunter.ledger.index.search import Search
from shunter.ledger.index.summary import IN_PROGRESS, WAITS
from shunter.observability import rates
from shunter.server import agent_states

router = APIRouter(route_class=ForOperators)

_ROWS = 50


@router.get("/")
async def overview(request: Request, console: Console, given: Form) -> Response:
    window, tenant = _window(given), given.get("tenant")
    starts = window.starts(console.view.clock())
    series = await console.index.series(starts[0], window.step, tenant)
    steps: list[Mapping[str, float]] = [series.get(start, {}) for start in starts]
    totals = {name: sum(step.get(name, 0) for step in steps) for name in rates.TALLIES}
    ranges = console.view.catalog.policy.healthy
    plots = [
        (rate, Plot.of([*map(rate.of, steps)], rate.healthy(ranges), share=rate.unit == "share"))
        for rate in rates.RATES
    ]
    ill = {
        rate.name
        for rate in rates.RATES
        if (value := rate.of(totals)) is not None and not rate.healthy(ranges).holds(value)
    }
    by_agent = {}
    if ill & rate_causes.BY_AGENT:
        by_agent = await console.index.by_agent(starts[0], window.step, tenant)
    recent = [letter for letter in console.dead_letters.latest if letter.at >= starts[0]]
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
        causes={name: rate_causes.causes_of(name, by_agent) for name in ill},
        waiting=await console.index.count(Search(tenant=tenant, statuses=WAITS)),
        letters=sum(tenant in (None, letter.tenant) for letter in recent),
    )


@router.get("/requests")
async def requests(request: Request, console: Console, given: Form) -> Response:
    catalog, after = console.view.catalog, given.get("after")
    filters = request_search.filters_in(given, catalog.agents, catalog.intents)
    if request.state.caller.own_tenant_only:
        filters["tenant"] = given["tenant"]  # With its spaces stripped, it might be another's.

    find = partial(request_search.find, console.index, limit=_ROWS, after=after)
    (page, reached), wanted = await find(filters), filters.get("id")
    if wanted and not after and filters.keys() <= {"id", "tenant"}:
        if len(page.requests) == 1 and (only := page.requests[0]).session_id != wanted:
            return redirect("/request", id=only.request_id, tenant=only.tenant)
        if page.next:  # A long session must not hide an older request that has the same id.
            search = Search(tenant=filters.get("tenant"), request_id=wanted)
            own = (await console.index.search(search)).requests
            page.requests[:0] = [each for each in own if each not in page.requests]
    meant = request_search.where_the_agent_failed(filters)
    if meant and not page.requests and (found := (await find(meant))[0]).requests:
        page, filters = found, meant
    return render(
        request,
        "requests",
        page=page,
        given=filters,
        meant=meant,
        reached=reached,
        after=after,
        statuses=request_search.STATUSES,
    )


@router.get("/request")
async def one_request(request: Request, console: Console, given: Form) -> Response:
    key = (given.get("tenant", DEFAULT_TENANT), given.get("id", ""))
    summary = await console.index.summary(key)
    if summary is None:
        raise Problem(
            "not_found",
            f"The tenant {key[0]} has no request with that id. It may not have reached a router "
            "yet, have been refused as a dead letter, or have outlived policy.retention.",
        )
    events = [e for _, e in await console.index.events(key) if e.trace_id == summary.trace_id]
    entry = (await console.ledger.read([key])).get(key)
    current = entry and views.current_status(entry, request.state.caller)
    if isinstance(current, Result) and "whole" in given:
        current = await console.ledger.whole(current)
    hops = hops_of(events, console.view.clock())
    status = current.status if current else summary.status
    # The ledger is ahead of the index, whose last events may be on their way.
    moving = status == IN_PROGRESS or status != summary.status
    case = None
    if entry and isinstance(current, Result) and current.waits:
        ctx = console.view.ctx("gateway")
        case = await open_case(entry, current, request.state.caller, console.ledger, ctx)
    return render(
        request,
        "request",
        case=case,
        effects=effects_of(entry, console.view.catalog) if entry and not case else [],
        pauses=pauses_of(events, has_ended=summary.final),
        summary=summary,
        status=status,
        result=current if isinstance(current, Result) else None,
        attachments=_listed(entry, entry.attachments, console) if entry else [],
        files=_listed(entry, entry.result.files, console) if entry and entry.result else [],
        live=1 if moving else 0,
        whole="whole" in given,
        hops=hops,
        bars=timeline.bars(hops),
        troubles=[h for h in hops if h.kind != "end" and h.outcome[1] in ("bad", "wait")][-3:],
        spent={name: sum(hop.total(name) for hop in hops) for name in ("tokens", "cost")},
        drawing=graph_layout.layered({hop.number: hop.sources for hop in hops}),
        marks=[event for event in events if event.type == "marked"],
        trace_url=console.trace_url(summary.trace_id),
    )


@router.get("/agents")
async def agents(request: Request, console: Console, given: Form) -> Response:
    view, window = console.view, _window(given)
    catalog, now = view.catalog, view.clock()
    sums = await console.index.by_agent(window.starts(now)[0], window.step)
    drained, lags = await drained_agents.drained(console.ledger), await console.lags()
    held = await held_queues.count_held(console.ledger)
    return render(
        request,
        "agents",
        window=window,
        windows=WINDOWS,
        agents={
            s.name: s for s in agent_states.agents(catalog, view.fleet, lags, drained, now, held)
        },
        sums=sums,
        since=window.starts(now)[0],
        failed_runs=rate_causes.failed_runs,
        execution=next(rate for rate in rates.RATES if rate.name == "execution"),
        drained=drained,
        traffic=graph_layout.traffic([*catalog.serving], _flows(catalog, sums)),
    )


@router.get("/dead-letters")
async def dead_letters(request: Request, console: Console, given: Form) -> Response:
    kept, cause = console.dead_letters.latest, given.get("cause")
    latest = [letter for letter in kept if given.get("tenant") in (None, letter.tenant)]
    chosen = [letter for letter in latest if cause in (None, letter.cause)]
    start = next((n for n, letter in enumerate(chosen) if letter.id == given.get("from")), 0)
    letters, prefix = chosen[start : start + _ROWS], console.ledger.prefix
    return render(
        request,
        "dead_letters",
        letters=[(letter, obstacle_to_replay(letter, prefix)) for letter in letters],
        replays=await replayed_letters.replays_of(console.ledger, [each.id for each in letters]),
        older=chosen[start + _ROWS : start + _ROWS + 1],
        causes=Counter(letter.cause for letter in latest).most_common(),
        cause=cause,
        full=len(kept) == dead_letter_cache.KEPT,
        replayed=given.get("replayed"),
    )


@router.get("/try")
async def blank_trial(request: Request) -> Response:
    return render(request, "try", given={}, decision=None, fault=None)


def _listed(entry: Entry, files: list[File], console: Console) -> list[tuple[str, str, str]]:
    """Return each file's description, and its path at the gateway or else its URL."""
    mask, key = Mask(entry.packet, console.view.catalog), entry.packet.key
    return [
        (
            mask.text(describe(f)),
            downloads.path_of(key, f) if f.stored else "",
            mask.text(f.url or ""),
        )
        for f in files
    ]


def _flows(catalog: Catalog, sums: Mapping[str, Mapping[str, float]]) -> list[graph_layout.Flow]:
    """Return the counted flows of tasks between agents, and those that the catalog allows."""
    tasks = {
        ("handoff", sender, to): 0
        for sender, agent in catalog.serving.items()
        for name in agent.hands_off_to
        for to in ([name] if name in catalog.agents else catalog.agents)
        if to != sender and (to == name or catalog.serves(to, name))
    }
    for sender, counts in sums.items():
        for name, amount in counts.items():
            step, _, to = name.partition(":")
            # The sums over all agents are stored with no sender. Of those, only the first hops are
            # flows, because a new request has no sender.
            if step in writer.EDGES and (step == "first") == (sender == writer.ALL):
                tasks[step, sender, to] = int(amount)
    return [graph_layout.Flow(*edge, count) for edge, count in sorted(tasks.items())]


def _window(given: dict[str, str]) -> Window:
    return WINDOWS.get(given.get("last", ""), WINDOWS["1h"])
