"""The shop's agent on LangGraph."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from storefront import INSTRUCTIONS, MODEL, prompt, tools

from shunter import Task


async def refunds(task: Task) -> str:
    model = ChatOpenAI(model=MODEL).bind_tools(tools(task))

    async def think(state: MessagesState) -> dict:
        reply = await model.ainvoke([("system", INSTRUCTIONS), *state["messages"]])
        task.spend(tokens=reply.usage_metadata["total_tokens"])
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools(task)))
    graph.add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edges("think", tools_condition)
    state = await graph.compile().ainvoke({"messages": [("user", await prompt(task))]})
    return state["messages"][-1].text
