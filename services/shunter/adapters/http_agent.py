"""An agent in any language: each turn is posted as JSON, and the reply is its next move."""

from contextlib import suppress

import httpx2
from pydantic import ValidationError

from shunter.adapters import seat, web
from shunter.adapters.connections import Connections
from shunter.contracts.adapters import Http
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import Unreadable, encode, explain, parse
from shunter.contracts.turn import CallMove, ConsultMove, Interim, RecallMove, Reply, Turn
from shunter.errors import Denied, Unavailable
from shunter.worker.task import Move, Task


async def run(
    http: Http,
    catalog: Catalog,
    name: str,
    connections: Connections,
    describe: seat.Describe,
    task: Task,
) -> Move:
    """The runtime bounds the loop, as it does any agent's: by its calls, time and budget."""
    turn = await seat.first_turn(catalog, name, task, describe)
    while True:
        task.spend()  # which ends the run if nothing is left to spend
        text = await _post(http, turn, connections, catalog.agents[name].timeout)
        try:
            move = Reply.model_validate(parse(text.encode())).root
        except Unreadable:
            return seat.failure("quality", "invalid_output", "its reply is not a JSON object")
        except ValidationError as error:
            detail = f"its reply is not a move: {explain(error)}"
            return seat.failure("quality", "invalid_output", detail)
        task.spend(tokens=move.tokens, cost=move.cost)
        if not isinstance(move, Interim):
            return seat.ending(task, move)
        task.note(**move.facts)
        if (following := await _next_turn(turn, move, task)) is None:
            detail = f"its {move.type} move asks for what the turn has, or what does not exist"
            return seat.failure("quality", "invalid_output", detail)
        turn = following.but(state=move.state)


async def _next_turn(turn: Turn, move: Interim, task: Task) -> Turn | None:
    """None where it would hold nothing new, so that the agent could go round for ever."""
    match move:
        case CallMove(tool=tool, arguments=arguments):
            return turn.but(calls=[*turn.calls, await seat.attempt(task, tool, arguments)])
        case ConsultMove(to=to, text=text, inputs=inputs):
            if (advice := await seat.consult(task, to, text, inputs)) not in turn.consultations:
                return turn.but(consultations=[*turn.consultations, advice])
        case RecallMove(name=name) if name not in turn.recalled:
            with suppress(KeyError):
                return turn.but(recalled=turn.recalled | {name: task.recall(name)})
    return None


async def _post(http: Http, turn: Turn, connections: Connections, seconds: float) -> str:
    try:
        response = await web.send(
            connections,
            http,
            "POST",
            http.url,
            content=encode(turn),
            headers={"Content-Type": "application/json", "Accept": "application/json"},
            timeout=web.patience(seconds),
        )
    except httpx2.HTTPError as error:
        raise Unavailable(f"its endpoint: {web.cause(error)}") from None
    if response.status_code == 403:
        raise Denied("its endpoint: HTTP 403")
    if not response.is_success:
        delay = web.retry_after(response)
        raise Unavailable(f"its endpoint: HTTP {response.status_code}", retry_after=delay)
    return web.scrubbed(response.text, [http.api_key_env])
