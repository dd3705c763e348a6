"""An erasure takes exactly the person's requests, and names those that it is unsure of."""

import pytest

from shunter import Refused
from shunter.testing import Harness
from tests.operations.erasure.desk import desk


@pytest.fixture
def shop():
    with Harness(desk()[0]) as harness:
        yield harness


def preview(shop, **person):
    report = shop.erase(dry_run=True, **person)
    return [{each.request_id: each.why for each in some} for some in (report.requests, report.left)]


def test_a_value_matches_as_a_whole_whether_it_is_a_number_or_a_text(shop):
    same = {"int": 7, "text": "7", "float": 7.0, "listed": ["6", 7]}
    other = {"longer": 77, "padded": "07", "negative": -7, "fraction": 7.5, "nested": {"n": 7}}
    for name, value in (same | other).items():
        shop.run("x", intent="echo", request_id=name, context={"number": value})
    shop.run("x", intent="echo", request_id="true", context={"number": True})
    shop.run("x", intent="echo", request_id="another field", context={"amount": 7})
    shop.run("x", intent="echo", request_id="text", context={"number": "7"}, tenant="acme")
    for value in (7, "7"):
        assert preview(shop, field={"number": value})[0] == dict.fromkeys(same, "field")
    assert preview(shop, field={"number": 1})[0] == preview(shop, field={"number": "True"})[0] == {}

    shop.erase(field={"number": 7})
    assert preview(shop, field={"number": 7}, tenant="acme")[0] == {"text": "field"}
    assert preview(shop, field={"number": 77})[0] == {"longer": "field"}


def test_a_field_counts_wherever_it_came_from_unless_the_context_says_otherwise(shop):
    def run(name, text, intent="account", **fields):
        return shop.run(text, intent=intent, request_id=name, **fields)

    run("text", "I am c-7")
    shop.answer(run("reply", "Look me up"), "c-7")
    run(
        "step",
        "go",
        None,
        plan={"steps": [{"intent": "account", "facts": {"customer_id": "c-7"}}]},
    )
    run("longer", "I am c-70")
    run("neighbour", "My neighbour is c-7", context={"customer_id": "c-8"})
    run("both", "Compare c-7 with c-8", "echo")
    assert preview(shop, field={"customer_id": "c-7"}) == [
        dict.fromkeys(("text", "reply", "step"), "field"),
        dict.fromkeys(("neighbour", "both"), "mentions"),
    ]

    run("argument", "O1", "refunds")
    run("adopter", "O1", "refunds", context={"order": "O2"})
    assert preview(shop, field={"order": "O1"}) == [{"argument": "field"}, {"adopter": "adopted"}]


def test_case_counts_unless_the_field_is_of_a_kind_that_ignores_it(shop):
    shop.run("Write to Ann@Example.com", intent="echo", request_id="a", context={"login": "Ann"})
    assert preview(shop, field={"email": "ann@example.COM"})[0] == {"a": "field"}
    assert preview(shop, field={"login": "ann"}) == [{}, {"a": "mentions"}]


def test_a_session_goes_whole_unless_another_person_has_a_turn_in_it(shop):
    turns = {"own": (None, "c-7", None), "shared": ("c-7", None, "c-8")}
    for session, customers in turns.items():
        for turn, customer in enumerate(customers):
            fields = {"session_id": session, "context": {"customer_id": customer}}
            shop.run(f"words {turn}", intent="echo", request_id=f"{session}{turn}", **fields)
    chosen, left = preview(shop, field={"customer_id": "c-7"})
    assert {*chosen} - {"shared1"} == {"own0", "own1", "own2", "shared0"}
    assert left == {"shared2": "shares_session"}
    assert {*preview(shop, session_id="shared")[0]} == {"shared0", "shared1", "shared2"}
    assert preview(shop, session_id="shared", tenant="acme") == [{}, {}]


def test_one_turn_is_erased_from_the_history_of_the_later_ones(shop):
    for name in ("secret", "plain"):
        shop.run(f"{name} words", intent="echo", request_id=name, session_id="s")

    def history():
        reading = shop._with_client(lambda client: client._ledger.read([("default", "plain")]))
        return [turn.text for turn in reading["default", "plain"].packet.history]

    assert history() == ["secret words"]
    report = shop.erase(request_id="secret")
    assert [(each.request_id, each.why) for each in report.left] == [("plain", "shares_session")]
    assert history() == []
    assert "secret" not in str(shop.session("s"))


def test_children_retries_and_continuations_follow_but_a_parent_does_not(shop):
    shop.run("a.text", intent="delegates", request_id="parent")
    shop.advance(1)
    assert preview(shop, request_id="parent") == [{"parent": "named", "txet.a": "child"}, {}]
    assert preview(shop, request_id="txet.a") == [{"txet.a": "named"}, {"parent": "parent"}]

    retry = shop.retry(shop.run("no", intent="fails", request_id="first")).request_id
    assert preview(shop, request_id=retry)[0] == {retry: "named", "first": "same_work"}

    shop.run("go", intent="asks", request_id="asked", session_id="s")
    shop.run("that one", request_id="reply", session_id="s")
    assert preview(shop, request_id="asked")[0] == {"asked": "named", "reply": "same_work"}

    assert shop.erase(request_id="misspelt").is_empty
    assert shop.run("x", intent="echo", request_id="misspelt").status == "completed"


def test_an_erasure_that_does_not_clearly_name_one_person_is_refused(shop):
    cases = [
        ({}, "exactly one"),
        ({"tenant": "acme"}, "exactly one"),
        ({"session_id": "s", "request_id": "r"}, "exactly one"),
        ({"session_id": ""}, "session_id"),
        ({"field": {"a": 1, "b": 2}}, "one field"),
        ({"field": "customer_id=c-7"}, "field"),
        *(
            ({"field": {"a": value}}, "a text or a whole number")
            for value in (None, True, [1], 1.5)
        ),
        *(({"field": {"a": value}}, "empty, or begins") for value in ("", " c-7")),
        ({"field": {"a": "x" * 501}}, "over 500"),
        ({"request_id": "r", "dryrun": True}, "dryrun"),
        ({"request_id": "r", "dry_run": "no"}, "dry_run"),
    ]
    for fields, cause in cases:
        with pytest.raises(Refused, match=cause):
            shop.erase(**fields)
