"""Asking a model about a request that the classifier is unsure of: one call, under a time limit."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

from shunter.adapters.model_client import async_client
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Goal, Packet, Turn
from shunter.contracts.policy import Judge
from shunter.errors import ShunterError
from shunter.policy.masking import Mask
from shunter.router import endpoints
from shunter.router.shortlist import Opinion, Shortlist

_MAX_TOKENS = 400


async def consult(packet: Packet, catalog: Catalog) -> Opinion:
    """What the judge makes of a request, shown without its sensitive fields."""
    text = Mask(packet, catalog).text(packet.text)
    return await second_opinion(catalog, text, packet.goal, packet.history)


async def second_opinion(
    catalog: Catalog, text: str, goal: Goal, history: Sequence[Turn]
) -> Opinion:
    """What the judge makes of `text`, which is masked already, among the intents in `goal.scores`.

    Never raises, retries or outlasts `policy.judge.timeout`. Call `check_endpoint` at start-up, or
    the first call blocks its loop for an import.
    """
    if (judge := catalog.policy.judge) is None:
        return Opinion(None, 0, "not asked: no judge")
    try:
        async with asyncio.timeout(judge.timeout):
            shortlist = Shortlist(catalog, text, goal, history)
            if not shortlist.intents:
                return Opinion(None, 0, "not asked: no shortlist")
            completion = await _ask(judge, shortlist)
        return _read(completion, shortlist)
    except TimeoutError:
        return Opinion(None, 0, f"slow: no answer in {judge.timeout:g} s")
    except json.JSONDecodeError:
        return Opinion(None, 0, "nonsense: no message in the answer")
    except (ShunterError, ImportError):
        return Opinion(None, 0, "down: its key or the models extra is missing")
    except Exception as error:  # whatever it was, the request has a verdict without the judge
        return Opinion(None, 0, f"down: {endpoints.cause(error)}")


async def _ask(judge: Judge, shortlist: Shortlist) -> Any:
    body = {
        "model": judge.model,
        "messages": shortlist.messages(),
        "temperature": 0,
        "max_tokens": _MAX_TOKENS,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "opinion", "strict": True, "schema": shortlist.schema()},
        },
    }
    # A client for each call costs a handshake. A kept one would belong to one event loop, with
    # nobody to close it when that ends. Its own limit is longer, so that ours always comes first.
    async with async_client(judge, judge.timeout + 1) as client:
        return await client.post("/chat/completions", body=body, cast_to=object)


def _read(completion: Any, shortlist: Shortlist) -> Opinion:
    match completion:
        case {"choices": [{"finish_reason": "length"}, *_]}:
            return Opinion(None, 0, "nonsense: cut off")
        case {"choices": [{"message": {"content": str(content)}}, *_]}:
            return shortlist.opinion(content)
    return Opinion(None, 0, "nonsense: no message in the answer")
