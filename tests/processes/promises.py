"""Judging a run from outside: by the topics, and by the bank's own records."""

from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    sent: list[str]
    """Request ids. A request that pays uses its id as its order."""
    results: list[dict]
    """The whole topic, repeats included, like `letters`."""
    letters: list[dict]
    payments: list[dict]
    waiting: set[str]
    """The ids that `shunter waiting` lists."""
    events: list[dict]

    @classmethod
    def of(cls, deployment, sent):
        upstream = deployment.upstream
        return cls(
            sent=list(sent),
            waiting=set(deployment.waiting()),
            results=list(upstream.everything("results")),
            letters=list(upstream.everything("dead-letters")),
            payments=deployment.payments,
            events=list({event["id"]: event for event in upstream.everything("events")}.values()),
        )

    @property
    def latest(self):
        in_order = sorted(self.results, key=lambda result: result["sequence"])
        return {result["request_id"]: result for result in in_order}


def breaches(evidence):
    """A sentence for each broken promise."""
    return [*_endings(evidence), *_payments(evidence), *_joins(evidence), *_letters(evidence)]


def _endings(evidence):
    distinct = defaultdict(list)
    for result in evidence.results:
        if result not in distinct[result["request_id"]]:
            distinct[result["request_id"]].append(result)
    latest = evidence.latest
    for request_id in evidence.sent:
        results = distinct[request_id]
        finals = [result for result in results if result["final"]]
        if not finals and not (results and request_id in evidence.waiting):
            yield f"{request_id} is lost: it has not ended, and does not wait for a person"
        elif len(finals) > 1:
            yield f"{request_id} has {len(finals)} different final results"
        elif len({result["sequence"] for result in results}) < len(results):
            yield f"{request_id} has different results under one sequence"
        elif finals and not latest[request_id]["final"]:
            yield f"{request_id} went on after its final result"


def _payments(evidence):
    for order, times in Counter(payment["order"] for payment in evidence.payments).items():
        if times > 1:
            yield f"{order} was paid {times} times"
    made = {(payment["order"], payment["key"]) for payment in evidence.payments}
    listed = {
        (request_id, effect["key"]): effect["status"]
        for request_id, result in evidence.latest.items()
        for effect in result.get("effects", [])
    }
    for order, key in sorted(made):
        if listed.get((order, key)) not in ("done", "unknown"):
            yield f"{order} was paid, and its latest result does not say so"
    for (order, key), status in listed.items():
        if status == "done" and (order, key) not in made:
            yield f"{order} is said to be paid, and the bank has no such payment"


def _joins(evidence):
    forks, joins = Counter(), Counter()
    for event in evidence.events:
        if event["type"] == "forked":
            forks[event["request_id"], event["branch"]] += 1
        elif event["type"] == "joined" and "child" in event["data"]:
            joins[event["request_id"], event["data"]["child"]] += 1
    latest = evidence.latest
    for step in forks | joins:
        ended = latest.get(step[0], {}).get("final")
        if forks[step] != 1 or joins[step] not in ((1,) if ended else (0, 1)):
            yield f"{' '.join(step)} was opened {forks[step]} times, and joined {joins[step]} times"
    for request_id, result in latest.items():
        if result.get("steps") and result["reason"] == "answered":
            *before, _ = (step["id"] for step in result["steps"])
            if sorted(result["answer"].split()) != sorted(before):
                yield f"the last step of {request_id} did not get all the others' results"


def _letters(evidence):
    for letter in evidence.letters:
        # A service that raises gives the same cause, and that would be a bug.
        if letter["cause"] != "crashed" or " died " not in letter["detail"]:
            yield f"{letter.get('request_id')} was dead-lettered: {letter['detail']}"
