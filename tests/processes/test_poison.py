"""A request that kills its process every time is set aside, and nothing else is."""

import json

from tests.processes import desk
from tests.processes.promises import Evidence, breaches


def test_requests_that_keep_killing_a_worker_and_a_validator_wait_for_review_until_replayed(
    kafka, postgres, deploy
):
    # Each death costs a session timeout. So both roles die side by side, and fewer times.
    catalog = desk.catalog(max_crashes=2, validators=[f"{desk.__name__}:fragile_validator"])
    deployment = deploy(kafka, postgres, catalog)
    _, *fragile = deployment.serve("router,fallback,keeper", "worker", "validator")
    upstream = deployment.upstream

    def send(name, text, times=1):
        return [upstream.send(f"{name}-{n}", text, intent="chat") for n in range(times)]

    poisons = send("validator-poison", "kill the validator")
    others = send("beside-its-report", "hello", 5)
    deployment.until(lambda: fragile[1].exit_code is not None)
    others += send("beside-its-agent", "take a moment", 5)
    poisons += send("worker-poison", "kill the worker")
    others += send("behind-it", "hello", 5)

    held = deployment.results(poisons, restarting=fragile)
    assert {(r["status"], r["reason"]) for r in held} == {("needs_review", "crashed")}
    assert {r["status"] for r in deployment.results(others, restarting=fragile)} == {"completed"}
    deployment.until(lambda: len({x["request_id"] for x in upstream.arrived("dead-letters")}) > 1)
    letters = map(json.loads, deployment.shunter("dead-letters", "list", "--json"))
    assert {x["request_id"]: x["cause"] for x in letters} == dict.fromkeys(poisons, "crashed")

    (deployment.folder / "mended").touch()
    deployment.shunter("dead-letters", "replay", *poisons)
    ended = deployment.results(poisons, final=True, restarting=fragile)
    assert {result["status"] for result in ended} == {"completed"}

    runs = [deployment.starts(poison) for poison in poisons]
    before = list(upstream.everything("results"))
    deployment.shunter("dead-letters", "replay", *poisons)
    deployment.until(
        lambda: all(upstream.arrived("results").count(r) > before.count(r) for r in ended)
    )
    assert [deployment.starts(poison) for poison in poisons] == runs
    assert breaches(Evidence.of(deployment, poisons + others)) == []
