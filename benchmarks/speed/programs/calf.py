"""calfkit: one scripted agent hands off to another, which answers.

Its requests are envelopes that only its own client writes. So `send` is a second process, which
reads a count from each line of its input, sends that many, and prints a line.
"""

import asyncio
import sys

from calfkit import Agent, Client, Handoff, ProvisioningConfig, Worker
from calfkit._vendor.pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from calfkit._vendor.pydantic_ai.models.function import FunctionModel

CONCURRENCY = 100  # as a Shunter agent has by default


def scripted(part):
    async def reply(messages, info):
        return ModelResponse(parts=[part()])

    return FunctionModel(reply)


async def main(job, kafka, prefix):
    names = [prefix.replace(".", "-") + name for name in ("front", "back")]
    client = Client.connect(
        kafka,
        inbox_topic=prefix + ("results" if job == "send" else "requests"),
        provisioning=ProvisioningConfig(enabled=True, num_partitions=6),
        enable_idempotence=True,
        acks="all",
        logger=None,
    )
    await (send(client, names[0]) if job == "send" else serve(client, *names))


async def serve(client, front, back):
    handoff = {"name": back, "message": "yours"}
    agents = [
        Agent(
            front,
            model_client=scripted(lambda: ToolCallPart("handoff_to_agent", handoff)),
            peers=[Handoff(back)],
        ),
        Agent(back, model_client=scripted(lambda: TextPart("It arrives tomorrow."))),
    ]
    earliest = {"auto_offset_reset": "earliest"}
    await Worker(client, agents, CONCURRENCY, extra_subscribe_kwargs=earliest).run()


async def send(client, agent):
    while line := await asyncio.to_thread(sys.stdin.readline):
        asks = (client.agent(agent).send("Where is my parcel?") for _ in range(int(line)))
        await asyncio.gather(*asks)
        print("sent", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
