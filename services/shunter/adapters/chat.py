"""One request to an OpenAI-compatible API, and what its answer or its failure means."""

import re
from typing import Any

import openai
from pydantic import Field, ValidationError

from shunter.adapters import model_client, web
from shunter.adapters.connections import Connections
from shunter.contracts.adapters import Llm
from shunter.contracts.base import Written
from shunter.contracts.codec import Unreadable, digest, dumps, parse
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError, Unavailable

_BYTES_A_TOKEN = 4


class Rejected(Exception):
    """The server will not take this request, however often it is sent."""


class _Function(Written):
    name: str
    arguments: str | dict[str, Any] = "{}"


class FunctionCall(Written):
    id: str = ""
    function: _Function


class _Message(Written):
    content: str = ""
    refusal: str = ""
    tool_calls: tuple[FunctionCall, ...] = ()


class _Usage(Written):
    prompt_tokens: int = Field(default=0, ge=0)
    completion_tokens: int = Field(default=0, ge=0)


class Completion(Written):
    message: _Message
    finish_reason: str = ""
    usage: _Usage
    raw: dict[str, Any]
    """The message as it came. Some providers need their own fields sent back."""


async def complete(
    llm: Llm, body: dict[str, Any], connections: Connections, seconds: float
) -> Completion:
    client = await connections.keep(
        (
            "llm",
            digest(llm.model_dump(include={"url", "api_key_env", "api_key_header", "headers"})),
        ),
        lambda: model_client.async_client(
            Endpoint(url=llm.url, model=llm.model), web.patience(seconds), **web.options(llm)
        ),
    )
    try:
        text = await client.post("/chat/completions", body=body, cast_to=str)
    except openai.APIStatusError as error:
        # Its code says what was wrong. Its message may repeat the key or the caller's text.
        code = next((c for c in (error.code, error.type) if re.fullmatch("[a-z_]+", c or "")), "")
        how = f"the model {llm.model}: HTTP {error.status_code} {code}".strip()
        if error.status_code in (400, 413, 422):
            raise Rejected(how) from None
        raise Unavailable(how, retry_after=web.retry_after(error.response)) from None
    except openai.APIError as error:
        below = error.__cause__ or error
        how = str(below) if isinstance(below, ShunterError) else web.cause(below)
        raise Unavailable(f"the model {llm.model}: {how}") from None
    try:
        answer = parse(web.scrubbed(text, [llm.api_key_env]).encode())
        choice = answer["choices"][0]
        # A budget has to hold with a server that does not count.
        usage = answer.get("usage") or {
            "prompt_tokens": len(dumps(body)) // _BYTES_A_TOKEN,
            "completion_tokens": len(dumps(choice)) // _BYTES_A_TOKEN,
        }
        return Completion.model_validate(choice | {"usage": usage, "raw": choice["message"]})
    except (Unreadable, ValidationError, LookupError, TypeError):
        raise Unavailable(f"the model {llm.model}: its answer is not a chat completion") from None
