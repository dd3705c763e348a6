"""What counts as new is decided by a list of what the last release knows."""

import json
import subprocess

import pytest

from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import decode, encode, parse
from shunter.contracts.packet import Packet
from shunter.core import fence, last_release
from shunter.core.last_release_models import FIELDS, TABLES, VALUES
from shunter.core.ledger_entry import Branch, Claim, Entry
from tests.core.cases import NOW, context_of, packet_in
from tests.infrastructure import commits
from tests.infrastructure.programs import Unavailable
from tests.processes.program import environment
from tests.upgrade import released_models


def test_the_list_is_what_the_last_releases_own_code_knows(released_code):
    argv = ["python", "-m", released_models.__name__]
    printed = subprocess.run(argv, env=environment(**released_code), capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    (old, states, tables), new = json.loads(printed.stdout), released_models.shared_models(Claim)

    # A summariser was a plain `Endpoint` in that release.
    assert {
        model: set(fields) for model, fields in (old | {"ChatModel": old["Endpoint"]}).items()
    } == FIELDS
    gained = {
        f"{model}.{field}": set(values)
        for model, fields in old.items()
        for field, values in fields.items()
        if values and new[model][field] != values
    }
    assert gained | {"Branch.state": set(states)} == VALUES
    assert {name.removeprefix("shunter_") for name in tables} | {"version"} == TABLES


def test_a_commit_that_the_checkout_lacks_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(Unavailable, match="lacks the commit 0000000"):
        commits.source("0000000")


def catalog(**more):
    return Catalog.model_validate({"intents": {"chat": {}}} | more)


_PAY = {"run": "a:b", "side_effect": True}
_CHAT = {"run": "a:b", "capabilities": "chat"}
_JUDGE = {"url": "http://localhost", "model": "m"}


@pytest.mark.parametrize(
    ("given", "new"),
    [
        (
            {"policy": {"guards": "a:b", "outage": "1h", "lease": 5}},
            ["policy.outage", "policy.guards"],
        ),
        ({"tools": {"pay": _PAY | {"undo": "pay"}}}, ["tools.pay.undo"]),
        ({"tools": {"pay": _PAY | {"approval": [{"people": 2}]}}}, ["tools.pay.approval.0"]),
        ({"agents": {"a": {"capabilities": "chat", "rate": "5/s"}}}, ["agents.a.rate"]),
        ({"policy": {"judge": _JUDGE | {"api": "anthropic"}}}, ["policy.judge.api"]),
        (
            {"agents": {"a": _CHAT, "b": {"run": "a:b", "shadow_of": "a"}}},
            ["agents.b.shadow_of"],
        ),
        ({"intents": {"chat": {"confirm": "always"}}}, ["intents.chat.confirm"]),
        ({"tools": {"pay": _PAY | {"approval": True, "input_schema": {"undo": 1}}}}, []),
        ({"policy": {"takeover": "auto", "outage": None, "expiry": {"signal": "30d"}}}, []),
        ({"intents": {"chat": {"confirm": "when_doubted"}}}, []),
        ({"policy": {"small_talk": False, "takeover": "manual", "ignore_fields": "priority"}}, []),
    ],
)
def test_a_catalogs_new_keys_are_found_at_any_depth(given, new):
    assert last_release.new_keys(catalog(**given)) == new


def test_the_fence_admits_a_packet_that_has_lost_only_what_the_last_release_drops():
    stored = packet_in(context_of({"a": {}}), "r-1")
    stored = stored.but(request=stored.request.but(priority=1, sent_by="maria"))
    entry = Entry("f", Branch("reported", encode(stored), NOW, NOW))

    def relayed(**changes):
        data = parse(encode(stored))
        request = {n: v for n, v in data["request"].items() if n not in ("priority", "sent_by")}
        return decode(Packet, encode(Packet.model_validate(data | {"request": request | changes})))

    assert fence.admits(entry, relayed(), "reported")
    assert not fence.admits(entry, relayed(priority=2), "reported")
    assert not fence.admits(entry, relayed(permissions=["admin"]), "reported")
