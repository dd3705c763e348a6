"""Over HTTP, who approves and what they hold come from the credential."""

import pytest

from tests.flows.test_approval_rules import refunds
from tests.gateway.desk import on, refusal
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only

pytestmark = embedded_only

APPROVER = ["shunter:approve", "shunter:operate"]
KEYS = {name: {"permissions": [*APPROVER, "finance"]} for name in ("rita", "ann", "bo", "cy")}
KEYS["sam"] = {"permissions": [*APPROVER, "supervisor"]}
REFUND = {"text": "refund", "intent": "refunds", "context": {"booking": "B1", "amount": 5000}}


@pytest.fixture
async def gateway(rig):
    async with gateway_on(await rig.serve(app := refunds()), KEYS) as gateway:
        gateway.paid = app.paid
        yield gateway


async def test_the_credential_says_who_asks_and_who_approves(gateway):
    async def approve(result, name, **fields):
        return await gateway.post("/v1/commands", on(result, "approve", **fields), name)

    forged = await gateway.post("/v1/requests", REFUND | {"sent_by": "x"}, "rita")
    assert refusal(forged) == (403, "forbidden")
    first = (await gateway.post("/v1/requests", REFUND | {"requested_by": "cy"}, "rita")).json()
    for name, reason in (("rita", "made the"), ("cy", "made the"), ("sam", "sam lacks")):
        assert reason in (await approve(first, name)).json()["detail"]
    for fields in ({"permissions": ["finance"]}, {"by": "ann"}):
        assert refusal(await approve(first, "sam", **fields)) == (403, "forbidden")
    second = (await approve(first, "ann", arguments={"amount": 4000})).json()
    assert (await approve(first, "ann", arguments={"amount": 4000})).json() == second
    assert refusal(await approve(first, "bo")) == (409, "already_decided")
    assert "already approved" in (await approve(second, "ann")).json()["detail"]
    assert (await approve(second, "bo")).json()["status"] == "completed"
    assert gateway.paid == [("B1", 4000)]


async def test_the_console_shows_the_rule_and_takes_an_edit(gateway):
    result = (await gateway.post("/v1/requests", REFUND, "rita")).json()
    path, request_id = "/actions/command", result["request_id"]
    form = on(result, "approve") | {"json.amount": "4000"}
    assert (await gateway.http.post(path, data=form, headers=gateway.headers("ann"))).is_redirect
    page = (await gateway.get("/request", "bo", id=request_id)).text
    assert "approved by ann, who edited amount from 5000 to 4000" in page
    assert "1 of 2 approvals" in page
    assert "It takes the permission finance." in page
    assert 'name="json.amount"' in page
    form = on((await gateway.get(f"/v1/requests/{request_id}", "bo")).json(), "approve")
    wrong = form | {"json.amount": "4,000"}
    page = await gateway.http.post(path, data=wrong, headers=gateway.headers("bo"))
    assert (page.is_client_error, "does not fit" in page.text, gateway.paid) == (True, True, [])


async def test_an_a2a_task_waits_for_every_approver_and_its_sender_is_none_of_them(gateway):
    parts = [{"text": "refund"}, {"data": REFUND["context"]}]
    message = {"messageId": "m", "role": "ROLE_USER", "parts": parts}
    message["metadata"] = {"shunter": {"skills": ["refunds"]}}
    version = {"A2A-Version": "1.0"}
    sent = await gateway.post("/a2a/message:send", {"message": message}, "rita", version)
    task, states = sent.json()["task"], []
    for name in ("rita", "ann", "bo"):
        [wait_id] = task["metadata"]["shunter"]["waitIds"]
        command = {"command": "approve", "request_id": task["id"], "wait_id": wait_id}
        counted = (await gateway.post("/v1/commands", command, name)).is_success
        task = (await gateway.get(f"/a2a/tasks/{task['id']}", "rita", version)).json()
        states.append((counted, task["status"]["state"].removeprefix("TASK_STATE_")))
    assert states == [(False, "AUTH_REQUIRED"), (True, "AUTH_REQUIRED"), (True, "COMPLETED")]
