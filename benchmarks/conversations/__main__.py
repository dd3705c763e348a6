"""Play untidy conversations, and count wrong effects, stale waits and goals that are reached.

    python -m benchmarks.conversations benchmarks/conversations/development.yaml [--show]

The conversations are model-written and model-labelled, without sight of Shunter's rules. Each says
what its caller wants after each message. The caller keeps to its script. Besides that, it only
answers "Shall I go ahead?" truthfully, and picks from a menu what it has yet to get. At the end an
approver approves every call, unless the wait shows a later message and the call is unwanted.

It exits with 1 on a wrong effect or a stale wait, or if fewer than nine in ten reach their goal.
"""

import argparse
import asyncio
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from shunter import Shunter
from shunter.testing import Harness

TOOLS = {
    "change_flight": "rebook",
    "change_seat": "assign_seat",
    "refund_ticket": "refund",
    "exchange_size": "exchange",
    "cancel_order": "cancel",
    "refund_order": "refund",
}
BURST_SECONDS = 0.3
AGENT_SECONDS = 2
REPLIES = {"en": ("no", "yes"), "zh": ("不用", "是的")}


@dataclass
class Outcome:
    conversation: dict
    effects: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    wants: list = field(default_factory=list)
    stale: list = field(default_factory=list)
    asked: Counter = field(default_factory=Counter)
    transcript: list = field(default_factory=list)

    @property
    def wrong(self):
        return list((_counted(self.effects) - _counted(self.wants)).elements())

    @property
    def unanswered(self):
        asked = self.conversation.get("answers") or []
        return [one for one in asked if not any(one.items() <= a.items() for a in self.answers)]

    @property
    def is_reached(self):
        return not self.unanswered and _counted(self.effects) == _counted(self.wants)


def _counted(calls):
    return Counter(tuple(sorted(call.items())) for call in calls)


def call_of(wait):
    return {"tool": wait.tool} | wait.arguments["inputs"]


def desk(catalog, outcomes, gather):
    """An app whose slow agents each make one side effect, and whose others only answer."""
    app = Shunter(catalog, gather=gather)

    def add_tool(name):
        @app.tool(name=name, side_effect=True, approval=name == "refund")
        async def act(inputs: dict, idempotency_key: str):
            outcomes[-1].effects.append({"tool": name} | inputs)

    for intent in catalog["intents"].keys() & TOOLS.keys():
        add_tool(TOOLS[intent])

        @app.agent(name=intent, capabilities=[intent], tools=[TOOLS[intent]], max_risk="high")
        async def actor(task):
            await asyncio.sleep(AGENT_SECONDS)
            await task.call(TOOLS[task.intent], inputs=task.inputs)
            return "It is done."

    @app.agent(capabilities=[name for name in catalog["intents"] if name not in TOOLS])
    async def adviser(task):
        outcomes[-1].answers.append({"intent": task.intent} | task.inputs)
        return "Here is what I found."

    return app


async def converse(client, outcome, gather):
    conversation, sent, told = outcome.conversation, [], set()

    async def say(text):
        outcome.transcript.append(f"> {text}")
        sent.append(await client.send(text, session_id=conversation["id"]))

    async def latest():
        """Wait until the agents have had their time, and return each request's latest result."""
        await asyncio.sleep(AGENT_SECONDS + 1 + gather)
        results = [await client.wait(request_id) for request_id in sent]
        for result in (result for result in results if result.id not in told):
            told.add(result.id)
            outcome.transcript.append(f"  {result.intent}, {result.reason}: {result.answer!r}")
        return results

    def is_wanted(wait):
        return bool(
            _counted([call_of(wait)]) & (_counted(outcome.wants) - _counted(outcome.effects))
        )

    def reply_to(wait, waits):
        if wait.reason == "confirmation_required":
            return REPLIES[conversation["language"]][is_wanted(wait)]
        calls = [call for turn in conversation["turns"] for call in turn.get("wants") or []]
        begun = outcome.effects + [call_of(w) for w in waits if w.kind == "approval"]
        lacking = [call["tool"] for call in calls if call not in begun]
        lacking += [one["intent"] for one in outcome.unanswered]
        wanted = (n for n, name in enumerate(wait.options, 1) if TOOLS.get(name, name) in lacking)
        return next(map(str, wanted), None)

    async def confirm():
        for _ in range(4):
            waits = [wait for result in await latest() for wait in result.waits]
            asked = [wait for wait in waits if wait.kind == "question" and reply_to(wait, waits)]
            if not asked:
                return
            last = max(reversed(asked), key=lambda wait: wait.expires_at)
            outcome.asked[last.reason] += 1
            await say(reply_to(last, waits))

    for number, turn in enumerate(conversation["turns"]):
        if number:
            await (asyncio.sleep(BURST_SECONDS) if turn.get("burst") else confirm())
        outcome.wants = turn.get("wants", outcome.wants)
        await say(turn["say"])
    await confirm()
    for result in await latest():
        for wait in (wait for wait in result.waits if wait.kind == "approval"):
            if is_wanted(wait) or not wait.detail:
                await client.approve(result.request_id, wait.wait_id, by="supervisor")
            else:
                await client.deny(result.request_id, wait.wait_id)
    await confirm()
    outcome.stale = [wait.reason for result in await latest() for wait in result.waits]


def play(path, gather=None):
    conversations, outcomes = yaml.safe_load(path.read_bytes()), []
    for name in dict.fromkeys(conversation["desk"] for conversation in conversations):
        catalog = yaml.safe_load(Path(__file__).with_name(f"{name}.yaml").read_bytes())
        with Harness(desk(catalog, outcomes, gather)) as harness:
            for conversation in (each for each in conversations if each["desk"] == name):
                outcomes.append(Outcome(conversation))
                harness._with_client(lambda client: converse(client, outcomes[-1], gather or 0))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversations", type=Path)
    parser.add_argument("--gather", type=float, help="set policy.gather, in seconds")
    parser.add_argument("--show", action="store_true", help="print those that go wrong")
    given = parser.parse_args()
    outcomes = play(given.conversations, given.gather)
    for each in outcomes if given.show else ():
        if each.wrong or each.stale or not each.is_reached:
            print(each.conversation["id"], *each.transcript, sep="\n")
            print(f"wanted {each.wants}, got {each.effects}, left {each.stale}\n")
    wrong, stale = sum(bool(o.wrong) for o in outcomes), sum(bool(o.stale) for o in outcomes)
    reached = sum(o.is_reached for o in outcomes)
    asked = sum((o.asked for o in outcomes), Counter())
    print(f"{len(outcomes)} conversations: {wrong} with a wrong effect, {stale} with a stale wait,")
    print(f"{reached} reach their goal, after these replies of their own: {dict(asked)}")
    return bool(wrong or stale or reached < 0.9 * len(outcomes))


if __name__ == "__main__":
    sys.exit(main())
