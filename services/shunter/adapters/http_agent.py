"""This module runs an agent behind an HTTP endpoint, which can be written in any language.

Each turn is posted as JSON, and the response is the agent's next move.
"""

from contextlib import suppress

import httpx2
from pydantic import ValidationError

from shunter.adapters import agent_run, http_client
from shunter.adapters.connections import Connections
from shunter.adapters.http_client import RESPONSE_BYTES, ResponseTooLarge
from shunter.contracts import limits
from shunter.contracts.adapters import Http
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, encode, explain, parse
from shunter.contracts.turn import (
    CallMove,
    ConsultMove,
    Interim,
    RecallMove,
    Reply,
    SleepMove,
    Turn,
    WaitForMove,
)
from shunter.errors import Denied, Unavailable
from shunter.usercode.task import Move, Task


async def run(
    http: Http,
    catalog: Catalog,
    name: str,
    connections: Connections,
    describe: agent_run.Describe,
    task: Task,
) -> Move:
    """Post turns until the agent makes a final move.

    The loop has no limit of its own. The runtime limits its calls, time and budget as usual.
    """
    turn = await agent_run.first_turn(catalog, name, task, describe)
    while True:
        task.spend()  # This ends the run if the budget is used up.
        text = await _post(http, turn, connections, catalog.agents[name].timeout)
        try:
            move = Reply.model_validate(parse(text.encode())).root
        except Unreadable:
            return agent_run.failure("quality", "invalid_output", "its reply is not a JSON object")
        except ValidationError as error:
            detail = f"its reply is not a move: {explain(error)}"
            return agent_run.failure("quality", "invalid_output", detail)
        task.spend(tokens=move.tokens, cost=move.cost)
        if not isinstance(move, Interim):
            return agent_run.final_move(task, move)
        task.note(**move.facts)
        if (following := await _next_turn(turn, move, task)) is None:
            detail = f"its {move.type} move asks for what the turn has, or what does not exist"
            return agent_run.failure("quality", "invalid_output", detail)
        turn = following.but(state=move.state)


async def _next_turn(turn: Turn, move: Interim, task: Task) -> Turn | None:
    """Carry out a move, and return the turn that holds its result.

    Return None if that turn would hold nothing new, because the agent could then loop for ever.
    """
    match move:
        case CallMove(tool=tool, arguments=arguments):
            return turn.but(calls=[*turn.calls, await agent_run.call_tool(task, tool, arguments)])
        case ConsultMove(to=to, text=text, inputs=inputs):
            if (
                advice := await agent_run.consult(task, to, text, inputs)
            ) not in turn.consultations:
                return turn.but(consultations=[*turn.consultations, advice])
        case SleepMove() | WaitForMove():
            return turn.but(pauses=[*turn.pauses, await agent_run.pause(task, move)])
        case RecallMove(name=name) if name not in turn.recalled:
            with suppress(KeyError):
                return turn.but(recalled=turn.recalled | {name: task.recall(name)})
    return None


async def _post(http: Http, turn: Turn, connections: Connections, seconds: float) -> str:
    try:
        response = await http_client.send(
            connections,
            http,
            "POST",
            http.url,
            limits.WITH_FILES_BYTES,
            content=encode(turn),
            headers={"Content-Type": "application/json", "Accept": "application/json"},
            timeout=http_client.timeouts_for(seconds),
        )
        if response.is_success:
            # Only files may take an answer past the usual limit.
            if len(body := response.content) > RESPONSE_BYTES and b'"files"' not in body:
                raise ResponseTooLarge(f"its answer is over {RESPONSE_BYTES:,} bytes")
            return http_client.without_secrets(http_client.text_of(response), [http.api_key_env])
    except httpx2.HTTPError as error:
        raise Unavailable(f"its endpoint: {http_client.describe_error(error)}") from None
    if response.status_code == 403:
        raise Denied("its endpoint: HTTP 403")
    delay = http_client.retry_after(response)
    raise Unavailable(f"its endpoint: HTTP {response.status_code}", retry_after=delay)
