"""Shunter's agents, and the catalogs that they serve."""

import asyncio


async def instant(task):
    return "It arrives tomorrow."


async def slow(task):
    await asyncio.sleep(1)
    return "It arrives tomorrow."


async def read(key):
    return {"key": key, "state": "on its way"}


async def pay(key, idempotency_key):
    return {"receipt": key}


async def paying(task):
    await task.call("order", key=task.request_id)
    await task.call("parcel", key=task.request_id)
    await task.call("refund", key=task.request_id)
    return "It arrives tomorrow."


def with_tools():
    """For requests whose agent makes two reads and a side effect."""
    reading, effect = {"run": f"{__name__}:read"}, {"run": f"{__name__}:pay", "side_effect": True}
    tools = {"order": reading, "parcel": reading, "refund": effect}
    return named("paying", tools=list(tools)) | {"tools": tools}


def named(run="instant", agents=1, **more):
    """For requests that name their intent. All of the agents can serve it."""
    agent = {"run": f"{__name__}:{run}", "capabilities": ["track"], **more}
    return {
        "intents": {"track": {"description": "Find a parcel"}},
        "agents": {f"shipping{number}": agent for number in range(agents)},
        "policy": {"encoder": "none"},
    }


def classified(examples):
    """For requests that the default encoder has to read."""
    return {
        "intents": {name: {"examples": texts} for name, texts in examples.items()},
        "agents": {"desk": {"run": f"{__name__}:instant", "capabilities": list(examples)}},
    }
