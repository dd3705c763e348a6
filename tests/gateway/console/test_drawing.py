from datetime import timedelta
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import settings as trying
from hypothesis import strategies as st

from shunter.contracts.operations import Range
from shunter.gateway.console import formatting, graph_layout, short_names, timeline
from shunter.gateway.console.charts import Plot
from shunter.gateway.console.hop_grouping import hops_of
from shunter.ledger.index.store import Index
from tests.gateway.console.desk import CUSTOMER, TWENTY_STEPS, desk_app, indexed, words_of
from tests.gateway.rig import gateway_on
from tests.ledger.test_index import NOW, event, story
from tests.rig import embedded_only, until


@given(st.lists(st.sets(st.integers(1, 4), max_size=3), min_size=1, max_size=40))
def test_no_box_overlaps_another_or_the_edge(backs):
    sources = {box: [box - n for n in back if n <= box] for box, back in enumerate(backs)}
    drawing = graph_layout.layered(sources)
    assert len(drawing.arrows) == sum(map(len, sources.values()))
    assert sorted(box for stage in drawing.stages for box in stage) == [*sources]
    for x, y in drawing.boxes.values():
        assert 0 <= x <= drawing.width - graph_layout.WIDTH
        assert 0 <= y <= drawing.height - graph_layout.HEIGHT
    for (x, y), (other_x, other_y) in combinations(drawing.boxes.values(), 2):
        assert abs(x - other_x) > graph_layout.WIDTH or abs(y - other_y) > graph_layout.HEIGHT


PARTS = st.text("ab_台", max_size=30)


@trying(deadline=None)
@given(PARTS, PARTS, PARTS, st.sets(st.tuples(st.sampled_from("xy"), st.integers(1, 9))))
def test_names_with_much_in_common_fit_and_are_told_apart(start, middle, end, differences):
    names = [f"{start}{letter}{middle}{number}{end}" for letter, number in differences]
    short = short_names.tell_apart(names, 21)
    assert len({*short.values()}) == len(names)
    for name, shown in short.items():
        assert short_names.width(shown) <= 21
        assert shown == name or short_names.width(name) > 21


def test_a_long_name_keeps_its_ends_and_the_place_where_it_differs():
    names = [f"check_the_warehouse_in_{city}_for_missing_parcels" for city in ("leeds", "york")]
    assert [*short_names.tell_apart([*names, "a" * 40 + "_end"], 21).values()] == [
        "check_…in_lee…arcels",
        "check_…in_yor…arcels",
        "aaaaaaaaaa…aaaaaa_end",
    ]


@embedded_only
async def test_a_plan_is_drawn_as_its_steps_depend_on_one_another(rig):
    async with gateway_on(await rig.serve(desk_app())) as g:
        result = await rig.client.run("check them", request_id="r", plan=TWENTY_STEPS, **CUSTOMER)
        await indexed(rig.ledger, result)
        assert "20 steps" in words_of(await g.get("/request", id="r"))
    hops = hops_of(await rig.client.trace("r"), NOW)

    def before(step):
        first = next(hop for hop in hops if hop.step == step)
        return {hops[n - 1].step or hops[n - 1].title for n in first.sources}

    for step in TWENTY_STEPS[:-1]:
        assert before(step["id"]) == set(step["after"] or ["Plan"]), step["id"]
    outcomes = [
        (hop.title, hop.outcome[0]) for hop in hops if hop.step in ("parcel_3", "only_if_lost")
    ]
    assert outcomes == [
        ("shipping", "no evidence"),
        ("shipping_backup", "answered"),
        ("", "skipped"),
    ]
    assert [hops[n - 1].step for n in hops[-1].sources] == ["last"]
    assert not any(hop.open for hop in hops)


@embedded_only
async def test_each_waiting_step_is_approved_by_itself(rig):
    plan = [
        {"id": f"refund_{n}", "intent": "refund", "facts": {"order_id": f"O100{n}"}} for n in (1, 2)
    ]
    async with gateway_on(await rig.serve(desk_app())) as g:
        await rig.client.send("refund both", request_id="r", plan=plan, **CUSTOMER)

        async def buttons(path, count):
            async def there():
                return (await g.get(path, id="r")).text.count(">Approve</button>") == count

            await until(there)

        for left in (2, 1):
            await buttons("/waiting", left)
            await buttons("/request", left)
            wait = (await rig.entry("r")).result.waits[0]
            form = {"command": "approve", "request_id": "r", "wait_id": wait.wait_id}
            assert (await g.http.post("/actions/command", data=form)).status_code == 303
        await indexed(rig.ledger, await rig.client.wait("r", final=True))
        assert (await Index(rig.ledger).summary(("default", "r"))).status == "completed"


def test_a_long_wait_for_a_person_does_not_hide_the_work():
    received, routed, waited = story("r", "needs_approval")
    report = event("r", "reported", 1, minute=1, action="proposal")
    hops = hops_of([received, routed, report, waited.but(at=report.at)], NOW + timedelta(days=3))
    assert [(hop.title, hop.open) for hop in hops] == [
        ("Request", False),
        ("shipping", False),
        ("Person", True),
    ]
    bars = timeline.bars(hops)
    assert bars[2][0].length == pytest.approx(5 * bars[3][0].length)
    assert formatting.duration(hops[2].seconds) == "3 d"


def test_a_plot_breaks_at_gaps_and_shows_lone_and_unhealthy_values():
    plot = Plot.of([1, 0.8, None, 0.95, None], Range(min=0.9), share=True)
    assert (plot.low, plot.high, plot.band) == (0.7, 1, (0, 33.33))
    assert plot.line == "M0.5 0.0L1.5 66.67M3.5 16.67"
    assert (plot.dots(healthy=True), plot.dots(healthy=False)) == ("M3.5 16.67h0", "M1.5 66.67h0")
