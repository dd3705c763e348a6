"""While Kafka or the ledger is away, services wait, and nothing is blamed for it."""

import time

from tests.processes import desk
from tests.processes.deployment import ALL_BUT_WORKERS
from tests.processes.promises import Evidence, breaches

# With no retries, one step that is wrongly taken from its worker would go to review.
CATALOG = desk.catalog(lease=5, pickup=5, retries=0)


def test_with_kafka_down_at_the_start_and_later_services_wait_and_blame_nothing(
    own_kafka, postgres, deploy
):
    _outlast(own_kafka, "Kafka at", deploy(own_kafka.address, postgres, CATALOG))


def test_with_the_ledger_down_at_the_start_and_later_services_wait_and_blame_nothing(
    kafka, own_postgres, deploy
):
    _outlast(own_postgres, "The ledger at", deploy(kafka, own_postgres.url, CATALOG))


def _outlast(server, complaint, deployment):
    server.kill()
    nodes = deployment.launch(ALL_BUT_WORKERS, "worker")
    deployment.until(lambda: all(complaint in node.output for node in nodes))
    assert not any(node.healthy for node in nodes)
    server.start()
    deployment.until_healthy(*nodes)

    upstream = deployment.upstream
    sent = [upstream.send("running", "wait to be released", intent="chat")]
    deployment.until(lambda: deployment.starts("running"))
    # More than the worker has slots for, so that some are still queued when the server goes.
    sent += [upstream.send(f"before-{n}", "take a moment", intent="chat") for n in range(300)]
    deployment.until(lambda: any(deployment.starts(request_id) for request_id in sent[1:20]))
    server.kill()
    sent += [upstream.send(f"during-{n}", "hello", intent="chat") for n in range(10)]
    # A rolling restart goes on regardless. The old worker cannot tell a dead broker that it leaves.
    old = nodes[1]
    old.terminate()
    deployment.until(lambda: "Draining" in old.output)
    nodes += deployment.launch("worker")
    time.sleep(CATALOG["policy"]["lease"] + 1)  # every lease lapses, and every task is overdue
    deployment.until(lambda: _fall_silent(nodes))
    server.start()

    deployment.results(sent[1:])
    (deployment.folder / "released").touch()
    results = deployment.results(sent)
    deployment.until(lambda: old.exit_code is not None)
    assert (old.exit_code, deployment.starts("running")) == (0, [old.pid])
    deployment.until_healthy(nodes[0], nodes[2])
    assert {(r["status"], r["reason"]) for r in results} == {("completed", "answered")}
    assert [e["summary"] for e in upstream.everything("events") if e["type"] == "overdue"] == []
    evidence = Evidence.of(deployment, sent)
    assert (breaches(evidence), evidence.letters) == ([], [])


def _fall_silent(nodes):
    """Whether none touches its health file, which a healthy one does every second."""
    for node in nodes:
        node.forget_health()
    time.sleep(1.5)
    return not any(node.healthy for node in nodes)
