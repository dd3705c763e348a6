"""A request that kills its process every time is set aside, and nothing else is."""

import json

import pytest

from tests.processes import desk
from tests.processes.deployment import ROLES
from tests.processes.promises import Evidence, breaches


@pytest.mark.parametrize("role", ["worker", "validator"])
def test_a_request_that_keeps_killing_a_role_waits_for_review_until_it_is_replayed(
    role, kafka, postgres, deploy
):
    # Each death costs a session timeout, so the test allows one fewer than the default.
    catalog = desk.catalog(max_crashes=2, validators=[f"{desk.__name__}:fragile_validator"])
    deployment = deploy(kafka, postgres, catalog)
    _, fragile = deployment.serve(",".join(other for other in ROLES if other != role), role)
    upstream = deployment.upstream

    before = [upstream.send(f"before-{n}", "hello", intent="chat") for n in range(5)]
    upstream.send("poison", f"kill the {role}", intent="chat")
    after = [upstream.send(f"after-{n}", "hello", intent="chat") for n in range(5)]

    poison, *others = deployment.results(["poison", *before, *after], restarting=[fragile])
    assert (poison["status"], poison["reason"]) == ("needs_review", "crashed")
    assert {result["status"] for result in others} == {"completed"}
    deployment.until(lambda: upstream.arrived("dead-letters"))
    letters = [json.loads(line) for line in deployment.shunter("dead-letters", "list", "--json")]
    assert {(letter["request_id"], letter["cause"]) for letter in letters} == {
        ("poison", "crashed")
    }

    (deployment.folder / "mended").touch()
    deployment.shunter("dead-letters", "replay", "poison")
    ended = deployment.result("poison", final=True, restarting=[fragile])
    assert ended["status"] == "completed"

    runs, copies = deployment.starts("poison"), upstream.everything("results").count(ended)
    deployment.shunter("dead-letters", "replay", "poison")
    deployment.until(lambda: upstream.arrived("results").count(ended) > copies)
    assert deployment.starts("poison") == runs
    assert breaches(Evidence.of(deployment, ["poison", *before, *after])) == []
