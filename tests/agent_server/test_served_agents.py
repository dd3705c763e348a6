"""These tests run one function in a worker and behind a real server, and expect the same."""

import asyncio
import itertools
import socket
import uuid
from contextlib import AsyncExitStack
from functools import partial

import httpx
import pytest
import uvicorn

from shunter import BadArguments, Denied, File, Unavailable
from shunter.agent_server import app as endpoint
from shunter.agent_server.server import serve
from shunter.contracts.access import Access
from shunter.contracts.turn import View
from shunter.errors import ShunterError
from tests.rig import quick_app, until

KEY = "a-key-of-some-length"


@pytest.fixture
async def serving(monkeypatch):
    """This serves a function, on replicas that take the turns in rotation, and gives the URL."""
    monkeypatch.setenv("TEAM_KEY", KEY)

    async def start(function, replicas=1, key="TEAM_KEY", timeout=600):
        access = Access(api_key_env=key)
        apps = [endpoint.create_app(function, access, timeout) for _ in range(replicas)]
        for app in apps:
            await stack.enter_async_context(app.router.lifespan_context(app))
        rotation = itertools.cycle(apps)

        async def balance(scope, receive, send):
            await next(rotation)(scope, receive, send)

        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(balance, lifespan="off", log_config=None))
        running = asyncio.create_task(server.serve([listener]))
        stack.push_async_callback(asyncio.wait, [running])
        stack.callback(setattr, server, "should_exit", True)
        await until(lambda: server.started)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture(params=["worker", "served", "two replicas"])
def desk(request, serving):
    """This builds an app whose agent `team` is the function, run in one of the three ways."""

    async def build(function, policy=None, **settings):
        app = quick_app(retries=0, **policy or {})
        app.paid = []
        app.intent("work", examples=["do the work"], attachments="text/plain")

        @app.tool
        async def look(n: int):
            return {"n": n}

        @app.tool(side_effect=True, approval=[{"when": {"amount": {"over": 100}}}])
        async def pay(amount: int, idempotency_key):
            app.paid.append(amount)
            return {"paid": amount}

        @app.agent(examples=["ask the expert"])
        async def expert(task):
            return f"expert: {task.text} {task.facts.get('clue')}"

        settings |= {"capabilities": "work", "hands_off_to": "expert", "plans": True}
        app.agent(name="team", **settings)(function)
        if request.param != "worker":
            url = await serving(function, 1 if request.param == "served" else 2)
            app._data["agents"]["team"] |= {"run": None, "http": {"url": url}}
            app._data["agents"]["team"]["http"]["api_key_env"] = "TEAM_KEY"
        return app

    build.way = request.param
    return build


def wait_of(result):
    return result.request_id, result.waits[0].wait_id


async def reports_of(client, request_id):
    return [e.data for e in await client.trace(request_id) if e.type == "reported"]


async def test_a_sync_function_calls_asks_sleeps_waits_and_pays_once(desk):
    def team(task):
        task.spend(tokens=3)
        with pytest.raises(BadArguments):
            task.call_sync("look", n="many")
        n = task.call_sync("look", n=7)["n"]
        if not task.replies:
            return task.ask("How much?", facts={"clue": n})
        paid = task.call_sync("pay", amount=int(task.replies[0]))
        task.sleep_sync(0.01)
        signal = task.wait_for_sync("go", key=n)
        advice = task.consult_sync("expert", "well?")
        return {"answer": advice, "seen": [paid, signal, task.capabilities]}

    app = await desk(team, tools=["look", "pay"])
    async with app.serving() as client:
        await client.signal("go", key=7, data={"at": "LHR"})
        asked = await client.run("do the work")
        assert asked.answer == "How much?"
        waiting = await client.answer(*wait_of(asked), "500")
        assert (waiting.status, app.paid) == ("needs_approval", [])
        await client.approve(*wait_of(waiting), by="ann")
        done = await client.wait(asked.request_id, final=True)
        first, *_ = await until(partial(reports_of, client, asked.request_id))
    assert (done.status, done.answer, app.paid) == ("completed", "expert: well? 7", [500])
    assert done.output["seen"] == [{"paid": 500}, {"at": "LHR"}, ["work"]]
    assert first["tokens"] == (9 if desk.way == "two replicas" else 3)


async def test_an_async_function_has_every_way_to_end(desk):
    async def team(task):
        match task.text:
            case "files":
                shout = task.attachments[0].data.upper()
                return task.answer("Here.", files=[File(name="b.txt", data=shout)])
            case "handoff":
                return task.handoff("expert", facts={"clue": 1})
            case "plan":
                return task.plan([{"id": "one", "intent": "expert", "text": "planned"}])
            case "deny":
                raise Denied("no")
            case "down":
                raise Unavailable("later")
            case "nothing":
                return None
        return getattr(task, task.text)("why")

    async with (await desk(team)).serving() as client:

        async def end(text, **more):
            return await client.run(text, intent="work", **more)

        files = await end("files", attachments=[File(name="a.txt", data=b"hi")])
        assert files.files[0].stored == File(name="b", data=b"HI").stored
        assert (await end("handoff")).answer == "expert: handoff 1"
        assert "expert: planned" in (await end("plan")).answer
        assert (await end("abort")).reason == "aborted"
        assert (await end("escalate")).reason == "escalated"
        reasons = {"decline": "declined", "deny": "permission_denied"}
        for text, reason in (
            reasons | {"down": "unavailable", "nothing": "invalid_output"}
        ).items():
            request_id = (await end(text)).request_id
            first, *_ = await until(partial(reports_of, client, request_id))
            assert first["reason"] == reason


async def test_the_function_starts_once_unless_its_turns_change_replica(desk):
    starts = []

    async def team(task):
        starts.append(task.request_id)
        return await asyncio.gather(*(task.call("look", n=n) for n in (1, 2, 1)))

    async with (await desk(team, tools="look")).serving() as client:
        assert (await client.run("do the work")).output == [{"n": 1}, {"n": 2}, {"n": 1}]
    assert len(starts) == (4 if desk.way == "two replicas" else 1)


async def test_an_argument_that_is_made_up_pays_once(desk):
    amounts = itertools.count(1)

    async def team(task):
        return await task.call("pay", amount=next(amounts))

    app = await desk(team, tools="pay")
    app._data["tools"]["pay"]["distinct_by"] = "amount"
    async with app.serving() as client:
        result = await client.run("do the work", intent="work")
    assert app.paid == [1]
    assert (result.status == "completed") == (desk.way != "two replicas")


async def test_what_was_shortened_can_be_recalled(desk):
    async def team(task):
        if not task.replies:
            return task.ask("One?", facts={"long": "many words " * 500})
        if len(task.replies) == 1:
            return task.ask("Two?", facts={"latest": 1})
        return [len(task.facts["long"]) < 5500, len(task.recall("long"))]

    async with (await desk(team, context_tokens=200)).serving() as client:
        asked = await client.answer(*wait_of(await client.run("do the work")), "a")
        assert (await client.answer(*wait_of(asked), "b")).output == [True, 5500]


async def test_a_served_shadow_is_held_back_like_any_other(serving):
    app, paid = quick_app(), []

    @app.tool(side_effect=True)
    async def pay(amount: int, idempotency_key):
        paid.append(amount)

    @app.agent(examples=["pay me"], tools="pay")
    async def old(task):
        await task.call("pay", amount=1)
        return "Paid."

    async def new(task):
        await old(task)
        await task.call("pay", amount=2)

    app._data["agents"]["new"] = {"shadow_of": "old", "http": await serving(new, key=None)}
    async with app.serving() as client:
        result = await client.run("pay me", intent="old")

        async def compared():
            return [e.data for e in await client.trace(result.request_id) if e.type == "shadowed"]

        [event] = await until(compared)
    assert (paid, event["shadow"]["effects"]) == ([1], ['pay {"amount":1}', 'pay {"amount":2}'])


def turn():
    lists = ("unresolved", "questions", "replies", "failures", "history", "earlier")
    task = dict.fromkeys(View.model_fields, "") | {name: [] for name in lists}
    task |= {"inputs": {}, "facts": {}, "constraints": {}, "attempt": 1, "remaining": None}
    task |= {"edits": [], "attachments": [], "request_id": uuid.uuid4().hex}
    empty = {name: [] for name in ("tools", "plans_with", "calls", "consultations", "shortened")}
    return empty | {"agent": "a", "task": task, "hands_off_to": {}, "output_schema": None}


async def test_only_a_turn_with_the_key_reaches_the_function(serving, monkeypatch):
    seen = []
    monkeypatch.setattr(endpoint, "TURN_BYTES", 2000)

    async def team(task):
        seen.append(task)
        return "ok"

    keyed, open_ = await serving(team), await serving(team, key=None)
    key = {"Authorization": f"Bearer {KEY}"}
    as_json = key | {"Content-Type": "application/json"}
    async with httpx.AsyncClient(timeout=None) as http:
        for status, url, sent in [
            (401, keyed, {"json": turn()}),
            (401, keyed, {"json": turn(), "headers": {"Authorization": "Bearer é".encode()}}),
            (421, open_, {"json": turn(), "headers": {"Host": "other.example"}}),
            (415, open_, {"content": "{}"}),
            (400, keyed, {"content": "{", "headers": as_json}),
            (400, keyed, {"json": turn() | {"task": 1}, "headers": key}),
            (413, keyed, {"json": turn() | {"state": "x" * 2000}, "headers": key}),
        ]:
            assert ((await http.post(url, **sent)).status_code, seen) == (status, [])
        assert (await http.post(keyed, json=turn(), headers=key)).json()["text"] == "ok"
        assert (await http.post(open_, json=turn())).json()["text"] == "ok"


async def test_a_function_is_stopped_when_nobody_will_come_back_for_it(serving):
    began, ended = asyncio.Event(), []

    async def hangs(task):
        try:
            began.set()
            await asyncio.Future()
        finally:
            ended.append("hangs")

    def calls(task):
        try:
            task.call_sync("look")
        finally:
            ended.append("calls")

    async with httpx.AsyncClient(timeout=None) as http:
        posting = asyncio.create_task(http.post(await serving(hangs, key=None), json=turn()))
        await began.wait()
        posting.cancel()
        await until(lambda: ended == ["hangs"])
        await http.post(await serving(calls, key=None, timeout=0.2), json=turn())
        await until(lambda: ended == ["hangs", "calls"])


@pytest.mark.parametrize(
    ("name", "host", "key", "message"),
    [
        ("json:dumps", "agents.invalid", None, "needs a key"),
        ("json:dumps", "127.0.0.1", "UNSET_KEY", "UNSET_KEY is not set"),
        ("json:dumps", "127.0.0.1", "sk-123", "the name of an environment variable"),
        ("json:absent", "127.0.0.1", None, "cannot be loaded"),
        ("os:getcwd", "127.0.0.1", None, "must take one argument"),
    ],
)
def test_a_mistake_is_refused_before_the_port_is_opened(name, host, key, message):
    with pytest.raises(ShunterError, match=message):
        serve(name, host, 0, key, None, 1)
