"""The agents and tools that catalog.yaml names. Each may be sync or async."""

from shunter import Move, Task

ORDERS = {"O1001": {"status": "shipped", "arrives": "tomorrow"}}


def find_order(order_id: str) -> dict[str, str] | None:
    return ORDERS.get(order_id)


async def shipping(task: Task) -> str | Move:
    order = await task.call("orders", order_id=task.inputs["order_id"])
    if order is None:
        return task.escalate("no such order")
    return f"It has been {order['status']}, and arrives {order['arrives']}."


def front_desk(task: Task) -> str:
    return "我们每天9点到18点营业。" if task.language == "zh" else "We are open every day, 9 to 6."
