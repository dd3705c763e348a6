"""The last release's own code serves under load, and is replaced one process at a time."""

import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
import pytest

from tests.docs.examples import follow, section
from tests.processes import desk
from tests.processes.upstream import Upstream

PAGE = "how-to/upgrade.md"
GROUPS = ("router,fallback", "worker,gateway", "validator,keeper")
MOST_IN_THE_BACKGROUND = 2000


def catalog(**policy):
    data = desk.catalog(lease=30, circuit={"failures": 100}, **policy)
    data["fields"] = {"order": {"pattern": r"(?i)o\d+"}}
    data["tools"]["pay"] |= {"once_per": ["order"], "distinct_by": ["order"]}
    data["agents"]["adviser"]["concurrency"] = 1  # After the upgrade, its tasks would be held.
    return data


class Callers:
    def __init__(self, deployment, first=1):
        self.deployment, self.upstream = deployment, deployment.upstream
        self.sent, self.orders, self._numbers = [], set(), count(first)
        self.continued = []  # These end as cancelled, since the reply takes each one over.

    def send(self, text, upstream=None, **fields):
        fields = {"intent": "chat"} | fields
        self.sent.append(
            (upstream or self.upstream).send(f"r-{next(self._numbers)}", text, **fields)
        )
        return self.sent[-1]

    def pay(self, text="pay", upstream=None, order=None):
        self.orders.add(order := order or f"o{next(self._numbers)}")
        return self.send(text, upstream, **desk.refund(order))

    def post(self, gateway, **fields):
        url = re.findall(r"Listening on (http://[\d.:]+)", gateway.output)[-1]
        body = {"request_id": f"r-{next(self._numbers)}", "text": "hello", "intent": "chat"}
        response = httpx.post(
            f"{url}/v1/requests", json=body | fields, timeout=120, trust_env=False
        )
        if response.is_success:
            self.sent.append(body["request_id"])
        return response

    def wave(self, *gateways):
        """Send requests of every kind, and wait until all have been served."""
        session, result = {"session_id": f"s-{next(self._numbers)}"}, self.deployment.result
        question, approval = self.send("ask", **session), self.pay("needs approval")
        ids = [self.pay() for _ in range(4)] + [self.send("stumble"), self.send("consult")]
        ids += [self.send("take a moment", intent="advice") for _ in range(3)]
        ids += [self.send("hello", priority=1, sent_by="maria", extra=1) for _ in range(3)]
        ids += [self.post(gateway).raise_for_status().json()["request_id"] for gateway in gateways]
        assert result(question)["status"] == "needs_input"
        self.continued.append(question)
        ids += [self.send("the red one", **session), approval]
        self.upstream.command("approve", result(approval), by="ops", permissions=["pay"], extra=1)
        ended = self.deployment.results(ids, final=True)
        assert {each["status"] for each in ended} == {"completed"}, ended
        assert ended[-2]["answer"] == "You said the red one"
        again = [self.pay(order=each["effects"][0]["arguments"]["order"]) for each in ended[:4]]
        assert all(each["effects"][0]["made_by"] for each in self.deployment.results(again))


@contextmanager
def background_load(callers, kafka, prefix):
    """Keep a few requests under way all the time, at whatever pace the machine can serve them."""
    stop, busy = threading.Event(), Callers(callers.deployment, first=1_000_000)

    def keep_sending(upstream):
        while not stop.wait(0.5) and len(busy.sent) < MOST_IN_THE_BACKGROUND:
            if len(busy.sent) - len(upstream.latest().keys() & busy.sent) < 12:
                busy.send("hello", upstream)
                busy.pay(upstream=upstream)

    with Upstream(kafka, prefix) as upstream, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending, upstream)
        try:
            yield
        finally:
            stop.set()
        sending.result()
        upstream.flush()
    callers.sent += busy.sent
    callers.orders |= busy.orders


@pytest.mark.timeout(1500)
def test_an_upgrade_under_load_and_the_way_back(released_code, kafka, postgres, deploy, prefix):
    deployment = deploy(kafka, postgres, catalog())

    def serve(*roles, code=()):
        nodes = deployment.launch(*roles, environment={"SHUNTER_PORT": "0", **dict(code)})
        deployment.until_healthy(*nodes)
        return nodes

    def follow_guide(heading):
        text = section(PAGE, heading).replace("catalog.yaml", deployment.catalog.name)
        follow(text, deployment.folder, **deployment.settings)

    def stop(*nodes):
        for node in nodes:
            node.terminate()
        deployment.until(lambda: all(node.exit_code is not None for node in nodes))
        assert [node.exit_code for node in nodes] == [0] * len(nodes)

    def refusal(*command):
        ran = deployment.attempt(*command)
        assert ran.returncode == 1, ran.stdout
        return ran.stderr

    old_router, old_worker, old_keeper = serve(*GROUPS, code=released_code)
    deployment.open_bank()
    callers, upstream = Callers(deployment), deployment.upstream
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    from_before = callers.pay("needs approval")
    with background_load(callers, kafka, prefix):
        deployment.result(from_before)
        follow_guide("Migrate the ledger")
        stop(old_router)
        old_router.start()  # It restarts in mid-upgrade, on the migrated ledger.
        deployment.until_healthy(old_router)

        # The chart's jobs do this too. The old processes go on with a catalog that new code wrote.
        changed = deployment.folder / "changed.json"
        changed.write_text(json.dumps(catalog(outage="1h")))
        assert "sets policy.outage" in refusal("catalog", "apply", changed)
        changed.write_text(json.dumps(catalog(ignore_fields=["sent_by"], max_questions=4)))
        deployment.shunter("catalog", "apply", changed)
        deployment.until(lambda: " is in force" in old_keeper.output)

        new = serve(GROUPS[0])
        stop(old_router)
        callers.wave(old_worker)
        new += serve(GROUPS[1])
        callers.wave(old_worker, new[1])
        assert "shunter upgrade finish" in callers.post(new[1], not_before=later).text
        new += serve(GROUPS[2])
        stop(old_keeper)
        callers.wave(old_worker, new[1])
        assert f"-{old_worker.pid}-" in refusal("upgrade", "finish")
        stop(old_worker)
        upstream.command("approve", deployment.result(from_before), by="ops")
        deployment.results([from_before], final=True)
        assert not any(
            e["type"] == "delayed" and "limit" in e["data"] for e in upstream.everything("events")
        )
        follow_guide("Finish the upgrade")
    deployment.results(callers.sent, final=True)
    workers = {pid for request_id in callers.sent for pid in deployment.starts(request_id)}
    assert workers == {old_worker.pid, new[1].pid}

    old_router.start()
    deployment.until(lambda: old_router.exit_code is not None)
    assert "is at revision 0002" in old_router.output

    # The way back, with two requests open that the last release can finish, and one that it cannot.
    timer = callers.send("hello", not_before=later)
    question, approval, paid = callers.send("ask"), callers.pay("needs approval"), callers.pay()
    assert deployment.results([timer, question, approval, paid])[0]["status"] == "pending"
    said = refusal("upgrade", "revert")
    assert f"Open requests with a timer: {timer}." in said
    assert f"-{new[0].pid}-" in said
    upstream.command("cancel", deployment.result(timer))
    deployment.result(timer, final=True)
    stop(*new)
    follow_guide("Go back to 0.1.0")

    [back] = serve(",".join(GROUPS), code=released_code)
    upstream.command("answer", deployment.result(question), text="the blue one")
    upstream.command("approve", deployment.result(approval), by="ops")
    again = callers.pay(order=deployment.result(paid)["effects"][0]["arguments"]["order"])
    ended = deployment.results([question, approval, again], final=True)
    assert {result["status"] for result in ended} == {"completed"}

    # In this second upgrade, each role runs in both versions at once.
    callers.wave(back, *serve(",".join(GROUPS)))
    stop(back)
    deployment.shunter("upgrade", "finish")
    deployment.results([callers.pay(), callers.send("hello")], final=True)

    ended = deployment.results(callers.sent, final=True)
    others = {r["request_id"]: r["status"] for r in ended if r["status"] != "completed"}
    assert others == dict.fromkeys([*callers.continued, timer], "cancelled")
    finals = {(r["request_id"], r["id"]) for r in upstream.everything("results") if r["final"]}
    assert sorted(request_id for request_id, _ in finals) == sorted(callers.sent)
    assert Counter(payment["order"] for payment in deployment.payments) == Counter(callers.orders)
    assert upstream.everything("dead-letters") == []
