"""A desk with one of each thing that a caller can meet: a question, an approval and a review."""

import asyncio
from types import SimpleNamespace

from tests.rig import quick_app

CARD = "4111111111111111"
PARCEL = {"text": "where is O1001", "intent": "shipping"}
VAGUE = {"text": "where is it", "intent": "shipping"}
REFUND = {"text": "refund O1001", "intent": "refunds", "context": {"customer_id": "c-7"}}
COMPLAINT = {"text": "this will not do", "intent": "complaints"}
LETTER = {"text": f"write about {CARD}", "intent": "letters"}

KEYS = {
    "shop": {"tenant": "acme", "permissions": ["refunds:write", "shunter:vouch"]},
    "kiosk": {"tenant": "acme"},
    "maria": {"tenant": "acme", "permissions": ["shunter:approve"]},
    "omar": {"tenant": "acme", "permissions": ["shunter:approve"]},
    "ann": {"tenant": "acme", "context": {"customer_id": "c-1"}},
    "bob": {"tenant": "acme", "context": {"customer_id": "c-2"}},
    "rival": {"tenant": "globex", "permissions": ["shunter:approve", "shunter:vouch"]},
    "oncall": {"permissions": ["shunter:operate", "shunter:approve"]},
}


def desk():
    """The app, with what its agents saw and paid. The letter stops halfway until `go` is set."""
    app, seen = quick_app(), SimpleNamespace(tasks=[], paid=[], go=asyncio.Event())
    app.field("order_id", pattern=r"O\d{4}", ask="Which order is it?")
    app.field("customer_id", source="context")
    app.field("card", pattern=r"\d{16}", sensitive=True)

    @app.tool(side_effect=True, approval=True, permissions=["refunds:write"])
    def pay(order_id, idempotency_key):
        seen.paid.append(order_id)
        if order_id == "O9999":
            raise TimeoutError
        return {"paid": order_id}

    @app.agent(examples=["where is my parcel"], inputs=["order_id"])
    async def shipping(task):
        seen.tasks.append(task)
        return f"{task.inputs['order_id']} arrives tomorrow."

    @app.agent(
        examples=["I want my money back"],
        inputs=["order_id", "customer_id"],
        permissions=["refunds:write"],
        tools=["pay"],
    )
    async def refunds(task):
        await task.call("pay", order_id=task.inputs["order_id"])
        return f"Refunded {task.inputs['customer_id']}."

    @app.agent(examples=["I wish to complain"])
    async def complaints(task):
        return task.escalate("this customer is a known fraud", facts={"score": 97})

    @app.agent(examples=["write me a letter"], inputs=["card"])
    async def letters(task):
        task.progress(f"Your card {task.inputs['card'][:9]}")
        await seen.go.wait()
        task.progress(f"{task.inputs['card'][9:]} is ready.")
        return "Written."

    return app, seen


def on(result, command, **fields):
    """A command for the wait that a result shows."""
    wait = {"wait_id": result["waits"][0]["wait_id"]} if command != "cancel" else {}
    return {"command": command, "request_id": result["request_id"]} | wait | fields


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json", response.text
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]
