"""This module has the judge write further examples, for a person to accept or drop."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass, field

from shunter.adapters.models.call import call_model
from shunter.adapters.models.errors import ModelError
from shunter.adapters.models.messages import Message, Prompt
from shunter.adapters.models.reply_text import json_in
from shunter.contracts.catalog import Catalog
from shunter.contracts.policy import Judge
from shunter.contracts.request import Request
from shunter.core.language.text import WORD, normalise
from shunter.errors import ShunterError
from shunter.evaluation.example_proposals import MAX_LENGTH, without_values
from shunter.evaluation.scoring import detector_for, progress

_INSTRUCTIONS = """You write examples for a classifier of customers' chat messages.
The user gives you one intent as JSON, with the names of the other intents, and a count.
Write that many new messages that clearly have this intent and none of the others.
Write as real customers do: use other words than the examples, and include fragments, messages of
one or two words, typos, and words of another language in Latin letters where that is natural.
Use the languages of the examples. Use no names, numbers or addresses.
Answer only with JSON: {"messages": ["...", "..."]}"""
_SHOWN_EXAMPLES = 20
_SHOWN_RIVALS = 100
_SECONDS = 60  # Writing takes longer than the judge's usual choice among five.


@dataclass
class Written:
    examples: dict[str, list[str]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """This counts the messages that were dropped, by their cause."""
    failures: dict[str, str] = field(default_factory=dict)
    """This has the cause for each intent for which the judge gave no messages."""


def write_examples(catalog: Catalog, count: int) -> Written:
    """Ask the judge for `count` messages for each intent, and keep those that teach something."""
    if (judge := catalog.policy.judge) is None:
        raise ShunterError("--generate needs a model to write with. Set policy.judge.")
    detector, _ = detector_for(catalog)
    known = {normalise(text) for intent in catalog.intents.values() for text in intent.examples}
    written = Written()
    for name in progress(list(catalog.intents), "writing"):
        try:
            messages = asyncio.run(_ask(judge, _prompt(name, catalog, count)))
        except (ModelError, ValueError) as error:
            written.failures[name] = str(error)
            continue
        for text in (without_values(message, catalog) for message in messages[:count]):
            if len(text) > MAX_LENGTH or not text.isprintable() or not WORD.search(text):
                written.left_out["too long, or has no words"] += 1
            elif normalise(text) in known:
                written.left_out["already an example"] += 1
            elif taken := detector.read(Request(text=text)).intent:
                cause = "routed rightly by now" if taken == name else "routed to another intent"
                written.left_out[cause] += 1
            else:
                known.add(normalise(text))
                written.examples.setdefault(name, []).append(text)
    if written.failures and len(written.failures) == len(catalog.intents):
        raise ShunterError(f"The judge wrote nothing: {next(iter(written.failures.values()))}")
    return written


def _prompt(name: str, catalog: Catalog, count: int) -> Prompt:
    intent = catalog.intents[name]
    about = {
        "intent": name,
        "description": intent.description,
        "examples": intent.examples[:_SHOWN_EXAMPLES],
        "other_intents": [other for other in catalog.intents if other != name][:_SHOWN_RIVALS],
        "count": count,
    }
    asked = Message(role="user", text=json.dumps(about, ensure_ascii=False))
    return Prompt([Message(role="system", text=_INSTRUCTIONS), asked])


async def _ask(judge: Judge, prompt: Prompt) -> list[str]:
    seconds = max(judge.timeout, _SECONDS)
    try:
        async with asyncio.timeout(seconds):
            reply = await call_model(judge, prompt, seconds)
    except TimeoutError:
        raise ValueError(f"it did not answer in {seconds:g} s") from None
    answer = json_in(reply.message.text)
    messages = answer.get("messages") if isinstance(answer, dict) else None
    if reply.finish != "stop" or not isinstance(messages, list):
        raise ValueError("its answer was not a whole JSON object with `messages`")
    return [message for message in messages if isinstance(message, str)]
