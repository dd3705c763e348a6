"""The shop's agent on Pydantic AI."""

from pydantic_ai import Agent
from storefront import INSTRUCTIONS, MODEL, prompt, tools

from shunter import Task


async def refunds(task: Task) -> str:
    agent = Agent(f"openai-chat:{MODEL}", instructions=INSTRUCTIONS, tools=tools(task))
    async with agent.iter(await prompt(task)) as run:
        async for node in run:
            if Agent.is_call_tools_node(node):  # the model has just answered
                task.spend(tokens=node.model_response.usage.total_tokens)
    return run.result.output
