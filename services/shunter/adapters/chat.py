"""One request to an OpenAI-compatible API, and what its answer or its failure means."""

import re
from collections.abc import Callable
from typing import Any

import openai
from pydantic import Field

from shunter.adapters import model_client, web
from shunter.adapters.connections import Connections
from shunter.contracts.access import Access
from shunter.contracts.adapters import Llm
from shunter.contracts.base import Written
from shunter.contracts.codec import digest, dumps, parse
from shunter.contracts.policy import Endpoint
from shunter.errors import Unavailable

_PATH = "/chat/completions"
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
    llm: Llm,
    body: dict[str, Any],
    connections: Connections,
    seconds: float,
    show: Callable[[str], None] | None = None,
) -> Completion:
    """With `show`, the answer is streamed, and its text given to that as it comes."""
    client = await connections.keep(
        ("llm", digest(llm.model_dump(include={"url", *Access.model_fields}))),
        lambda: model_client.async_client(
            Endpoint(url=llm.url, model=llm.model), web.patience(seconds), **web.options(llm)
        ),
    )
    try:
        text = await (
            _stream(client, body, show) if show else client.post(_PATH, body=body, cast_to=str)
        )
        answer = parse(web.scrubbed(text, [llm.api_key_env]).encode())
        choice = answer["choices"][0]
        # A budget has to hold with a server that does not count.
        usage = answer.get("usage") or {
            "prompt_tokens": len(dumps(body)) // _BYTES_A_TOKEN,
            "completion_tokens": len(dumps(choice)) // _BYTES_A_TOKEN,
        }
        return Completion.model_validate(choice | {"usage": usage, "raw": choice["message"]})
    except openai.APIStatusError as error:
        # Its code says what was wrong. Its message may repeat the key or the caller's text.
        codes = [c for c in map(str, (error.code, error.type)) if re.fullmatch("[a-z_]+", c)]
        how = " ".join([f"the model {llm.model}: HTTP {error.status_code}", *codes[:1]])
        if error.status_code in (400, 413, 422):
            raise Rejected(how) from None
        raise Unavailable(how, retry_after=web.retry_after(error.response)) from None
    except openai.APIError as error:
        raise Unavailable(f"the model {llm.model}: {web.cause(error.__cause__ or error)}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unavailable(f"the model {llm.model}: its answer is not a chat completion") from None


async def _stream(
    client: openai.AsyncOpenAI, body: dict[str, Any], show: Callable[[str], None]
) -> str:
    """The completion as it would have come whole."""
    body = {"stream_options": {"include_usage": True}} | body | {"stream": True}
    chunks = await client.post(
        _PATH, body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[Any]
    )
    message: dict[str, Any] = {}
    calls: dict[Any, dict[str, Any]] = {}
    ending = usage = None
    async with chunks:
        async for chunk in chunks:
            usage = chunk.get("usage") or usage
            for choice in (chunk.get("choices") or [])[:1]:
                delta = choice.get("delta") or {}
                for call in delta.pop("tool_calls", None) or ():
                    _grow(calls.setdefault(call.pop("index", len(calls)), {}), call)
                _grow(message, delta)
                if delta.get("content"):
                    show(delta["content"])
                ending = choice.get("finish_reason") or ending
    choice = {"message": message | {"tool_calls": [*calls.values()]}, "finish_reason": ending}
    # A stream that merely stops would pass half an answer for the whole.
    return dumps({"choices": [choice] if ending else [], "usage": usage}).decode()


def _grow(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, piece in delta.items():
        if isinstance(piece, dict):
            _grow(whole.setdefault(key, {}), piece)
        elif isinstance(piece, str) and key not in ("role", "id", "type", "name"):
            whole[key] = whole.get(key, "") + piece
        elif piece:
            whole[key] = piece
