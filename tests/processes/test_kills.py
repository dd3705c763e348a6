"""SIGKILL, at any moment, loses nothing."""

import json
from collections import Counter
from functools import partial
from itertools import count

from tests.processes import desk
from tests.processes.deployment import ROLES
from tests.processes.promises import Evidence, breaches

TEXTS = ("hello", "stumble", "take a moment", "hello")  # a stumble needs the fallback


def test_killing_each_role_in_mid_traffic_leaves_every_request_one_final_result(
    kafka, postgres, deploy
):
    # Retries come in bursts after a restart, and an open circuit is not what is tested here.
    deployment = deploy(kafka, postgres, desk.catalog(circuit={"failures": 100}))
    nodes = deployment.serve(*ROLES)
    upstream, numbers, sent = deployment.upstream, count(), []

    def send_some():
        for text in TEXTS:
            sent.append(upstream.send(f"r-{next(numbers)}", text, intent="chat"))

    def is_busy(role, since):
        """Whether the role has worked on a recent request, with more on their way to it."""
        send_some()
        recent = set(sent[since:])
        events = upstream.arrived("events")
        return any(e["service"] == role and e["request_id"] in recent for e in events)

    # From the end of the flow to its start. A dead member's partitions lie idle until its session
    # lapses, so in any other order the roles behind it would be killed with nothing in hand.
    for node in reversed(nodes):
        deployment.until(partial(is_busy, node.name, len(sent)))
        send_some()
        node.kill()
        node.start()
    send_some()

    results = deployment.results(sent, final=True)
    assert {result["status"] for result in results} == {"completed"}
    # Once they are healthy they have their partitions back, and with them what is to be repeated.
    deployment.until_healthy(*nodes)
    for request_id, text in zip(sent, TEXTS, strict=False):
        upstream.send(request_id, text, intent="chat")
    deployment.until(lambda: all(_copies(upstream)[i] > 1 for i in sent[: len(TEXTS)]))
    evidence = Evidence.of(deployment, sent)
    assert breaches(evidence) == []
    assert evidence.letters == []


def _copies(upstream):
    return Counter(result["request_id"] for result in upstream.arrived("results"))


def test_waits_survive_the_death_of_every_role_the_broker_and_the_database(
    own_kafka, own_postgres, deploy
):
    deployment = deploy(own_kafka.address, own_postgres.url)
    deployment.open_bank()
    (node,) = deployment.serve(None)
    upstream = deployment.upstream
    ids = [
        upstream.send("question", "ask", intent="chat"),
        upstream.send("approval", "needs approval", **desk.refund("approval")),
        upstream.send("review", "escalate", intent="chat"),
    ]
    question, approval, review = before = deployment.results(ids)
    assert [r["status"] for r in before] == ["needs_input", "needs_approval", "needs_review"]

    for process in (node, own_kafka, own_postgres):
        process.kill()
    for process in (node, own_postgres, own_kafka):
        process.start()

    assert {i: r["id"] for i, r in deployment.waiting().items()} == {
        r["request_id"]: r["id"] for r in before
    }
    upstream.command("answer", question, text="the blue one")
    upstream.command("approve", approval, by="ada")
    upstream.command("resolve", review, text="Dealt with.")
    after = deployment.results(ids, final=True)
    assert [r["answer"] for r in after] == ["You said the blue one", "Paid.", "Dealt with."]
    assert [r["trace_id"] for r in after] == [r["trace_id"] for r in before]
    assert len(deployment.payments) == 1
    assert breaches(Evidence.of(deployment, ids)) == []


def test_a_killed_embedded_server_resumes_the_requests_that_it_had_accepted(deploy, tmp_path):
    deployment = deploy("", f"sqlite:///{tmp_path}/ledger.db", desk.catalog(lease=2))
    (node,) = deployment.serve(None)

    def send(request_id, text, *options):
        return deployment.shunter("send", text, "--id", request_id, "--intent", "chat", *options)

    send("running", "wait to be released", "--no-wait")
    deployment.until(lambda: deployment.starts("running"))
    node.kill()
    send("unread", "hello", "--no-wait")
    (tmp_path / "released").touch()
    node.start()

    # Not by sending them again, which might be what got them moving.
    def status(request_id):
        return json.loads(deployment.shunter("trace", request_id, "--json")[0])["status"]

    deployment.until(lambda: len(deployment.starts("running")) == 2 and deployment.starts("unread"))
    deployment.until(lambda: status("running") == status("unread") == "completed")
    assert deployment.starts("unread") == [node.pid]
