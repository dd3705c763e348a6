"""The shop's tools, and the two things that any framework needs from a task: tools and a prompt."""

import json
import os

from shunter import Task

MODEL = os.environ.get("MODEL", "gpt-4.1-mini")
INSTRUCTIONS = "Look the order up. If it is lost, refund its price and give the receipt."

payments = {}


def orders(order_id: str) -> dict:
    return {"status": "lost", "price": 35}


def pay(order_id: str, amount: int, idempotency_key: str) -> dict:
    return payments.setdefault(idempotency_key, {"receipt": "R-5001"})


def tools(task: Task) -> list:
    """Each goes through `task.call`, which is what makes it evidence."""

    async def orders(order_id: str) -> dict:
        """Look up an order."""
        return await task.call("orders", order_id=order_id)

    async def pay(order_id: str, amount: int) -> dict:
        """Refund an order."""
        return await task.call("pay", order_id=order_id, amount=amount)

    return [orders, pay]


async def prompt(task: Task) -> str:
    """After an approval the agent runs again from the top, so tell it what it has done."""
    done = [
        {"tool": tool, "arguments": arguments, "result": await task.call(tool, **arguments)}
        for tool, arguments in task.earlier_calls
    ]
    return json.dumps({"request": task.text, "facts": task.facts, "already_done": done})
