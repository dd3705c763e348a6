"""What a seed decides: each request, and each fault. Times are seconds from the start."""

import random
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, Literal

from tests.processes import bank, desk


@dataclass(frozen=True)
class Sending:
    at: float
    request_id: str
    text: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Fault:
    at: float
    target: str
    kind: Literal["kill", "pause"]
    seconds: float
    """Until the target is started again, or resumed."""


def traffic(seed: int, requests: int, seconds: float) -> list[Sending]:
    """Every fifth request pays. One in fifty is sent again later, as an unsure caller would."""
    chance = random.Random(f"traffic {seed}")
    sendings = []
    for number in range(requests):
        request_id, at = f"r-{number}", seconds * number / requests
        text, fields = _refund(request_id, chance) if number % 5 == 0 else _chat(chance)
        sendings.append(Sending(at, request_id, text, fields))
        if chance.random() < 0.02:
            again = min(seconds, at + chance.uniform(0, 20))
            sendings.append(Sending(again, request_id, text, fields))
    return sorted(sendings, key=lambda sending: sending.at)


def _refund(order: str, chance: random.Random) -> tuple[str, dict[str, Any]]:
    trouble = chance.choice(bank.TROUBLES) if chance.random() < 0.1 else "none"
    fields = desk.refund(order, trouble)
    if chance.random() < 0.25:
        return "plan", {"context": fields["context"], "plan": desk.PLAN}
    if chance.random() < 0.2:
        return "hand off", fields | {"intent": "chat"}
    return "pay", fields


def _chat(chance: random.Random) -> tuple[str, dict[str, Any]]:
    texts = {"hello": 65, "take a moment": 23, "stumble": 5, "consult": 5, "ask": 2}
    (text,) = chance.choices(list(texts), list(texts.values()))
    return text, {"intent": "chat"}


def faults(seed: int, count: int, seconds: float, targets: list[str], lease: float) -> list[Fault]:
    """Every target is both killed and paused before any has the same fault twice.

    Faults on different targets may overlap. A pause always outlasts the lease.
    """
    chance = random.Random(f"faults {seed}")
    rounds: list[tuple[str, Literal["kill", "pause"]]] = []
    for kinds in islice(cycle([("kill", "pause"), ("pause", "kill")]), count):
        order = [(target, kinds[n % 2]) for n, target in enumerate(targets)]
        rounds += chance.sample(order, len(order))
    return [
        Fault(
            at=seconds * (number + chance.random()) / count,
            target=target,
            kind=kind,
            seconds=chance.uniform(0, 3) if kind == "kill" else lease * chance.uniform(1.2, 2.5),
        )
        for number, (target, kind) in enumerate(rounds[:count])
    ]
