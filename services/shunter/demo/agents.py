"""These are the demo's agents. A real agent would call a model where these follow a few rules."""

import asyncio

from shunter import Move, Task
from shunter.demo import shop


def say(task: Task, english: str, chinese: str) -> str:
    return chinese if task.language == "zh" else english


def not_found(task: Task) -> str:
    order_id = task.inputs["order_id"]
    return say(task, f"I can't find order {order_id}.", f"没有找到订单{order_id}。")


async def shipping(task: Task) -> str | Move:
    order_id = task.inputs["order_id"]
    if await asyncio.to_thread(shop.quirk, order_id) == "agent guesses":
        return "It was delivered this morning."  # Invented, as a model's answer might be.
    order = await task.call("orders", order_id=order_id)
    if order is None:
        return not_found(task)
    if order["status"] == "lost":
        return task.handoff("refunds", reason="the carrier lost it", facts={"parcel": "lost"})
    if order["status"] == "disputed":
        return task.handoff("tech_support", reason="the app shows the wrong status")
    days = (await task.call("carrier", order_id=order_id))["days"]
    return say(
        task,
        f"Order {order_id} is in {order['city']}, and arrives in {days} days.",
        f"订单{order_id}已到{order['city']}，预计{days}天后送达。",
    )


def shipping_backup(task: Task) -> str:
    order = task.call_sync("orders", order_id=task.inputs["order_id"])
    if order is None:
        return not_found(task)
    return say(
        task,
        f"Order {order['id']} was last seen in {order['city']}.",
        f"订单{order['id']}最近一次出现在{order['city']}。",
    )


async def refunds(task: Task) -> str:
    order = await task.call("orders", order_id=task.inputs["order_id"])
    if order is None or order["customer"] != task.inputs["customer_id"]:
        return not_found(task)
    paid = await task.call("pay", order_id=order["id"], amount=order["price"])
    sorry = (
        say(task, "Your parcel was lost. ", "您的包裹已丢失。") if "parcel" in task.facts else ""
    )
    if paid is None:  # Its reply was lost, and a person has said that the payment took place.
        price = order["price"]
        return sorry + say(task, f"We have refunded £{price}.", f"已退款{price}英镑。")
    return sorry + say(
        task,
        f"We have refunded £{paid['amount']}; your receipt is {paid['receipt']}.",
        f"已退款{paid['amount']}英镑，凭证号{paid['receipt']}。",
    )


async def refunds_readonly(task: Task) -> str:
    order = await task.call("orders", order_id=task.inputs["order_id"])
    if order is None or order["customer"] != task.inputs["customer_id"]:
        return not_found(task)
    return say(
        task,
        f"You are owed £{order['price']}, but we can't pay it just now. Please try again later.",
        f"应退您{order['price']}英镑，但暂时无法付款，请稍后再试。",
    )


async def tech_support(task: Task) -> str | Move:
    if "wrong status" in task.reason:
        return task.handoff("shipping", reason="the app only shows what the carrier says")
    advice = await task.call("manual", text=task.text)
    return say(task, advice["en"], advice["zh"])
