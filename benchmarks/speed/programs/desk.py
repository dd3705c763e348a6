"""Shunter's agents, and the catalogs that they serve."""

import asyncio


async def instant(task):
    return "It arrives tomorrow."


async def slow(task):
    await asyncio.sleep(1)
    return "It arrives tomorrow."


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
