from agents import Agent, OpenAIProvider, RunConfig, RunHooks, Runner, UserError, function_tool
from storefront import INSTRUCTIONS, MODEL, prompt, tools

from shunter import Task


async def refunds(task: Task) -> str:
    class Meter(RunHooks):
        async def on_llm_end(self, context, agent, response):
            task.spend(tokens=response.usage.total_tokens)

    # By default the SDK hides a tool's failure from the runtime, and sends its traces to OpenAI.
    wrapped = [function_tool(tool, failure_error_function=None) for tool in tools(task)]
    config = RunConfig(model_provider=OpenAIProvider(use_responses=False), tracing_disabled=True)
    agent = Agent(name="refunds", instructions=INSTRUCTIONS, model=MODEL, tools=wrapped)
    try:
        result = await Runner.run(agent, await prompt(task), run_config=config, hooks=Meter())
    except UserError as error:  # its wrapper around what a tool raised
        raise error.__cause__ or error from None
    return result.final_output
