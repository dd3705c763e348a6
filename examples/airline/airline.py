"""An airline's desk: three agents, and tools that stand in for the airline's own systems."""

from typing import Any

from shunter import BadArguments, Task

FARES = {"B1001": 150, "B1002": 500, "B1003": 3000}
CLOSED = {"B1003"}
"""The bookings whose next flight takes no more tickets."""
BOOKS: list[str] = []
"""All that the airline's systems have done, in order."""
PAYMENTS: dict[str, dict[str, int]] = {}
DESK: list[Any] = []
"""What the staff have been told."""


async def rebook(task: Task) -> Any:
    booking = task.inputs["booking"]
    fare = await task.call("fares", booking=booking)
    seat = await task.call("hold", booking=booking)
    if seat is None:  # Its reply was lost, and a person has said that it took place.
        return task.escalate("A seat is held, but its number is not known")
    await task.call("charge", booking=booking, amount=fare["difference"])
    try:
        await task.call("issue", booking=booking, seat=seat)
    except BadArguments:
        return task.abort("The flight has closed")
    return f"You are rebooked, in seat {seat}."


async def trace_bag(task: Task) -> Any:
    found = await task.wait_for("bag_traced", key=task.inputs["bag_tag"], timeout="3d")
    if found is None:
        return task.escalate("The bag was not traced in three days")
    await task.call("notify", text=f"Your bag is at {found['at']}, and on its way to you.")
    await task.sleep("24h")
    await task.call("notify", text="Has your bag arrived?")
    return f"Your bag was found at {found['at']}."


async def refund_ticket(task: Task) -> str:
    booking = task.inputs["booking"]
    fare = await task.call("fares", booking=booking)
    paid = await task.call("refund", booking=booking, amount=fare["paid"])
    if paid is None:
        return "We have refunded your ticket."
    return f"We have refunded {paid['amount']}."  # An approver may have lowered it.


def fares(booking: str) -> dict[str, int]:
    if booking not in FARES:
        raise BadArguments(f"there is no booking {booking}")
    return {"paid": FARES[booking], "difference": 80}


def hold(booking: str, idempotency_key: str) -> str:
    BOOKS.append("hold 12A")
    return "12A"


def release(booking: str, result: str, idempotency_key: str) -> None:
    BOOKS.append(f"release {result}")


def charge(booking: str, amount: int, idempotency_key: str) -> dict[str, int]:
    return _pay("charge", amount, idempotency_key)


def reverse_charge(booking: str, amount: int, idempotency_key: str) -> dict[str, int]:
    return _pay("reverse", amount, idempotency_key)


def refund(booking: str, amount: int, idempotency_key: str) -> dict[str, int]:
    return _pay("refund", amount, idempotency_key)


def find_payment(idempotency_key: str) -> dict[str, int] | None:
    return PAYMENTS.get(idempotency_key)


def issue(booking: str, seat: str, idempotency_key: str) -> None:
    if booking in CLOSED:
        raise BadArguments("the flight has closed")
    BOOKS.append(f"issue {seat}")


def notify(text: str, idempotency_key: str) -> None:
    BOOKS.append(text)


def tell_the_desk(notice: Any) -> None:
    DESK.append(notice)


def _pay(what: str, amount: int, key: str) -> dict[str, int]:
    if key not in PAYMENTS:
        PAYMENTS[key] = {"amount": amount}
        BOOKS.append(f"{what} {amount}")
    return PAYMENTS[key]
