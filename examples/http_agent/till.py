"""The tools that the agent in refunds.mjs calls through Shunter."""

payments = {}


def orders(order_id: str) -> dict:
    return {"status": "lost", "price": 35}


def pay(order_id: str, amount: int, idempotency_key: str) -> dict:
    return payments.setdefault(idempotency_key, {"receipt": "R-5001"})
