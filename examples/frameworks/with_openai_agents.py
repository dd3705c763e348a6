"""The shop's agent on the OpenAI Agents SDK."""

from agents import Agent, OpenAIProvider, RunConfig, RunHooks, Runner, UserError, function_tool
from openai import AsyncOpenAI
from storefront import INSTRUCTIONS, MODEL, prompt, tools

from shunter import Task


async def refunds(task: Task) -> str:
    class Meter(RunHooks):
        async def on_llm_end(self, context, agent, response):
            task.spend(tokens=response.usage.total_tokens)

    # By default the SDK hides a tool's failure from the runtime, and sends its traces to OpenAI.
    wrapped = [function_tool(tool, failure_error_function=None) for tool in tools(task)]
    agent = Agent(name="refunds", instructions=INSTRUCTIONS, model=MODEL, tools=wrapped)
    # The SDK's shared client would keep connections of an event loop that a test has closed.
    async with AsyncOpenAI() as client:
        provider = OpenAIProvider(openai_client=client, use_responses=False)
        config = RunConfig(model_provider=provider, tracing_disabled=True)
        try:
            result = await Runner.run(agent, await prompt(task), run_config=config, hooks=Meter())
        except UserError as error:  # its wrapper around what a tool raised
            raise error.__cause__ or error from None
    return result.final_output
