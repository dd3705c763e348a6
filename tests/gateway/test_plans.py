"""A request with several branches, over HTTP."""

from tests.gateway.desk import on
from tests.gateway.rig import gateway_on
from tests.rig import embedded_only, quick_app

REQUESTS, COMMANDS = "/v1/requests", "/v1/commands"


async def test_each_of_two_waits_is_settled_by_its_own_command(rig):
    app = quick_app()
    app.agent(name="asks")(lambda task: task.replies[0] if task.replies else task.ask("Which?"))
    request = {"text": "go", "request_id": "r", "plan": [{"intent": "asks", "for_each": [1, 2]}]}
    async with gateway_on(await rig.serve(app)) as gateway:
        asked = (await gateway.post(REQUESTS, request)).json()
        while len(asked["waits"]) < 2:
            asked = (await gateway.get(f"{REQUESTS}/r")).json()
        first = on(asked, "answer", text="one")
        left = (await gateway.post(COMMANDS, first)).json()
        assert left["waits"] == asked["waits"][1:]
        assert (await gateway.post(COMMANDS, first | {"text": "other"})).status_code == 409
        await gateway.post(COMMANDS, on(left, "answer", text="two"))
        done = (await gateway.post(COMMANDS, first)).json()
    assert (done["status"], sorted(done["answer"].split())) == ("completed", ["one", "two"])


@embedded_only
async def test_an_answer_too_large_for_a_record_is_given_whole(rig):
    app, long = quick_app(), "word " * 100_000 + "end"
    app.agent(name="writer")(lambda task: long)
    async with gateway_on(await rig.serve(app)) as gateway:
        result = (await gateway.post(REQUESTS, {"text": "go", "intent": "writer"})).json()
    assert (result["answer"] == long, result["stored"]) == (True, None)
