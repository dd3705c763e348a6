"""An agent with no code: a model in a bounded loop, whose tool calls go through `task.call`."""

from typing import Any

from pydantic import ValidationError

from shunter.adapters import chat, prompt, seat
from shunter.adapters.connections import Connections
from shunter.adapters.tools import json_or_text, objection
from shunter.contracts.adapters import Llm
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import dumps, explain
from shunter.contracts.turn import ConsultMove, Interim, RecallMove, Reply, Turn
from shunter.errors import BadArguments, ShunterError
from shunter.worker.task import Move, Task


async def run(
    llm: Llm,
    catalog: Catalog,
    name: str,
    connections: Connections,
    describe: seat.Describe,
    task: Task,
) -> object:
    talk = _Talk(llm, catalog, task, await seat.first_turn(catalog, name, task, describe))
    seconds, show = catalog.agents[name].timeout, task.progress if llm.stream else None
    for _ in range(llm.max_turns):
        task.spend()  # which ends the run if nothing is left to spend
        try:
            said = await chat.complete(llm, talk.request(), connections, seconds, show)
        except chat.Rejected as error:
            return seat.failure("capability", "model_rejected", str(error))
        read, written = said.usage.prompt_tokens, said.usage.completion_tokens
        cost = (read * llm.input_price + written * llm.output_price) / 1e6
        task.spend(tokens=read + written, cost=cost)
        if said.message.refusal or said.finish_reason == "content_filter":
            return seat.failure("capability", "model_refused", said.message.refusal or "filtered")
        if said.finish_reason == "length":  # not even its calls are whole
            return seat.failure("quality", "cut_off", "the model ran out of tokens in mid-reply")
        if not said.message.tool_calls:
            return talk.answer(said.message.content)
        if ended := await talk.hear(said):
            return ended
    return seat.failure("quality", "too_many_turns", f"no answer in {llm.max_turns} turns")


class _Talk:
    def __init__(self, llm: Llm, catalog: Catalog, task: Task, turn: Turn) -> None:
        self._llm, self._catalog, self._task, self._turn = llm, catalog, task, turn
        self._functions = prompt.functions(catalog, turn)
        instructions = llm.instructions or catalog.agents[turn.agent].description
        self._messages = prompt.opening(instructions, turn, self._functions)
        self._has_evidence = not turn.tools or any(call.error is None for call in turn.calls)

    def request(self) -> dict[str, Any]:
        body = {
            "model": self._llm.model,
            "messages": self._messages,
            "tools": prompt.declared(self._functions),
        }
        # Text would only be refused. Every other way out is a function, so none is closed.
        if not self._has_evidence or "answer" in self._functions:
            body["tool_choice"] = "required"
        return body | self._llm.parameters

    def answer(self, content: str) -> object:
        """Not every server holds a model to `tool_choice`, so output may come as JSON in text."""
        output = json_or_text(content) if self._turn.output_schema else None
        return output if isinstance(output, dict | list) else content.strip()

    async def hear(self, said: chat.Completion) -> Move | None:
        """Make the calls, in order. A mistake goes back to the model, which may mend it."""
        message = {key: value for key, value in said.raw.items() if value is not None}
        self._messages.append(message | {"role": "assistant"})
        calls = said.message.tool_calls
        for call, echo in zip(calls, message["tool_calls"], strict=True):
            given = call.function.arguments
            arguments = json_or_text(given or "{}") if isinstance(given, str) else given
            reply = await self._make(call.function.name, arguments, alone=len(calls) == 1)
            if isinstance(reply, Move):
                return reply
            # Servers refuse a conversation whose calls lack an id, or arguments in JSON.
            echo["id"] = call.id or f"call{len(self._messages):05}"
            whole = arguments if isinstance(arguments, dict) else {}
            echo["function"]["arguments"] = dumps(whole).decode()
            self._messages.append({"role": "tool", "tool_call_id": echo["id"], "content": reply})
        return None

    async def _make(self, name: str, arguments: Any, *, alone: bool) -> Move | str:
        if (function := self._functions.get(name)) is None:
            return prompt.refusal(f"there is no such function; use {', '.join(self._functions)}")
        if not isinstance(arguments, dict):
            return prompt.refusal("the arguments must be a JSON object")
        vouched = function.vouched | (prompt.trusted(self._catalog) & arguments.keys())
        arguments = {n: value for n, value in arguments.items() if n not in vouched}
        if problem := objection(function.parameters, arguments):
            return prompt.refusal(problem)
        if function.tool is None:
            if not alone:  # it was written without the other calls' results
                return prompt.refusal(f"call {name} alone, once you have read the other results")
            return await self._move(
                name, {n: arguments.get(n) for n in function.parameters["properties"]}
            )
        if unseen := vouched - set(self._task.inputs):
            raise ShunterError(
                f"{function.tool} takes {min(unseen)}, which only the context may give. "
                f"List it in the inputs of {self._turn.agent}."
            )
        arguments |= {n: self._task.inputs[n] for n in vouched}
        outcome = await seat.attempt(self._task, function.tool, arguments)
        self._has_evidence |= outcome.error is None
        return prompt.told(outcome.result, outcome.error)

    async def _move(self, name: str, arguments: dict[str, Any]) -> Move | str:
        if name == "answer" and not isinstance(arguments["output"], dict | list):
            arguments = {"text": str(arguments["output"])}
        try:
            match move := Reply.model_validate(arguments | {"type": name}).root:
                case ConsultMove(to=to, text=text, inputs=inputs):
                    advice = await seat.consult(self._task, to, text, inputs)
                    return prompt.told(advice.result, advice.error)
                case RecallMove():
                    return prompt.told(self._task.recall(move.name))
            assert not isinstance(move, Interim)
            return seat.ending(self._task, move)
        except ValidationError as error:
            return prompt.refusal(explain(error))
        except BadArguments as error:
            return prompt.refusal(str(error))
