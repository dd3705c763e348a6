"""What is wrong with a catalog beyond its shape. Errors refuse it whole; warnings do not."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from shunter.catalog.files import Location
from shunter.contracts import limits
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.policy import access, patterns, plans

_EMPTY_WORDS = re.compile(
    "an?|about|all|and|any(thing)?|else|everything|for|general|handles?|helps?|issues?|misc|of|or"
    "|others?|problems?|questions?|requests?|stuff|tasks?|the|things?|to|users?|various|with"
    "|处理|其他|其它|各种|问题|请求|一般|用户|相关|事情"
)


@dataclass(frozen=True)
class Problem:
    location: Location
    message: str
    error: bool = True


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def problems(catalog: Catalog) -> list[Problem]:
    found = [*_intents(catalog), *_fields(catalog), *_agents(catalog), *_ladder(catalog)]
    found += _sources(catalog)
    if (size := len(encode(catalog))) > limits.RECORD_BYTES:
        found.append(
            Problem([], f"it takes {size:,} bytes, and a record holds {limits.RECORD_BYTES:,}")
        )
    return found


def _pattern(location: Location, pattern: str) -> Iterator[Problem]:
    try:
        patterns.compiled(pattern)
    except ValueError as error:
        yield Problem(location, f"{error} (patterns are RE2: no look-around or back-references)")


def _intents(catalog: Catalog) -> Iterator[Problem]:
    for name, intent in catalog.intents.items():
        here = ["intents", name]
        for rule in intent.rules:
            yield from _pattern([*here, "rules"], rule)
        if not (intent.examples or intent.description or intent.rules):
            yield Problem(
                here, "with no examples or description, only its name can match", error=False
            )
        elif not intent.examples and not intent.rules and _is_vague(intent.description):
            yield Problem(
                [*here, "description"],
                "it is too vague to route by; say what callers want, or add examples",
                error=False,
            )
        for later in intent.before:
            if later not in catalog.intents:
                yield Problem(
                    [*here, "before"],
                    f"there is no intent {later}{did_you_mean(later, catalog.intents)}",
                )
            elif name in catalog.intents[later].before:
                yield Problem(
                    [*here, "before"], f"{name} and {later} cannot each come before the other"
                )
        servers = [agent for agent in catalog.agents if catalog.serves(agent, name)]
        if intent.plan:
            yield from (Problem([*here, "plan"], problem) for problem in _template(catalog, name))
        if intent.review or intent.plan:
            continue
        if not servers:
            needs = " and ".join(catalog.requires(name))
            message = f"no agent has {needs}, so its requests go to review"
            spare = catalog.capability_intents.keys() - {
                capability for other in catalog.intents for capability in catalog.requires(other)
            }
            for close in get_close_matches(needs, spare, n=1, cutoff=0.8):
                message += f"; is the capability {close} meant to be that?"
            yield Problem(here, message, error=False)
        elif not any(access.cleared(catalog, agent, name) for agent in servers):
            message = f"its risk is {intent.risk}; set max_risk: {intent.risk} on {servers[0]}"
            yield Problem(here, message, error=False)


def _template(catalog: Catalog, name: str) -> Iterator[str]:
    intent = catalog.intents[name]
    assert intent.plan is not None
    if any(step.work == name for step in intent.plan.steps):
        yield f"{name} cannot be a step of its own plan"
    yield from plans.problems(intent.plan, catalog, intent.inputs)


def _sources(catalog: Catalog) -> Iterator[Problem]:
    readers = {source.topic: name for name, source in catalog.sources.items()}
    for name, source in catalog.sources.items():
        here = ["sources", name]
        if source.reply_to in readers:
            message = f"the source {readers[source.reply_to]} would read each reply as a request"
            yield Problem([*here, "reply_to"], message)
        if source.intent is None:
            continue
        if source.intent not in catalog.intents:
            hint = did_you_mean(source.intent, catalog.intents)
            yield Problem([*here, "intent"], f"there is no intent {source.intent}{hint}")
        elif lacking := set(catalog.intents[source.intent].permissions) - set(source.permissions):
            message = f"{source.intent} needs {min(lacking)}, so every request would be refused"
            yield Problem([*here, "permissions"], message, error=False)


def _is_vague(description: str) -> bool:
    """Fewer than two words, or four Chinese characters, that say what it is about."""
    words = re.findall(r"[\u3400-\u9fff]{2}|[^\W\u3400-\u9fff]+", description.lower())
    return len({word for word in words if not _EMPTY_WORDS.fullmatch(word)}) < 2


def _handoff_inputs(catalog: Catalog, sender: str, target: str) -> list[str]:
    """Inputs of the target that the sender is not given and that the caller cannot be asked for."""
    has = _given(catalog, sender)
    needs = _given(catalog, target) if target in catalog.agents else catalog.intent(target).inputs
    return [n for n in dict.fromkeys(needs) if n not in has and catalog.known_fields[n].owed]


def _given(catalog: Catalog, agent: str) -> list[str]:
    """An agent's own inputs, and those of the intents that it serves."""
    own = catalog.inputs_for(agent, list(catalog.agents[agent].capabilities))
    served = [intent for name, intent in catalog.intents.items() if catalog.serves(agent, name)]
    return own + [field for intent in served for field in intent.inputs]


def _fields(catalog: Catalog) -> Iterator[Problem]:
    for name, field in catalog.fields.items():
        if field.pattern:
            yield from _pattern(["fields", name, "pattern"], field.pattern)
        if field.public and field.sensitive:
            yield Problem(["fields", name], "a field cannot be both public and sensitive")


def _agents(catalog: Catalog) -> Iterator[Problem]:
    for name, agent in catalog.agents.items():
        here = ["agents", name]
        works = [*catalog.intents, *catalog.capability_intents]
        for work in [] if isinstance(agent.plans, bool) else agent.plans:
            if work not in works:
                message = f"{work} is no intent or capability{did_you_mean(work, works)}"
                yield Problem([*here, "plans"], message)
        targets = [*catalog.agents, *works]
        for target in agent.hands_off_to:
            if target == name:
                yield Problem([*here, "hands_off_to"], "an agent cannot hand off to itself")
            elif target not in targets:
                hint = did_you_mean(target, targets)
                message = f"{target} is no agent, intent or capability{hint}"
                yield Problem([*here, "hands_off_to"], message)
            else:
                for field in _handoff_inputs(catalog, name, target):
                    message = f"{target} needs {field}, which {name} is not given; "
                    message += "hand it off as a fact, or give the field an `ask`"
                    yield Problem([*here, "hands_off_to"], message, error=False)
        for tool in sorted(catalog.tools_for(name, list(agent.capabilities)) - set(catalog.tools)):
            message = f"the tool {tool} is not declared{did_you_mean(tool, catalog.tools)}"
            yield Problem([*here, "tools"], message, error=False)
        for title, capability in agent.capabilities.items():
            there = [*here, "capabilities", title]
            if foreign := set(capability.required_tools) - catalog.tools_for(name, [title]):
                yield Problem([*there, "required_tools"], f"{min(foreign)} is not among its tools")
            for key in ("input_schema", "output_schema"):
                if (schema := getattr(capability, key)) is not None:
                    yield from schema_problems([*there, key], schema)


def schema_problems(location: Location, schema: dict[str, Any]) -> Iterator[Problem]:
    from jsonschema import Draft202012Validator, SchemaError  # slow to import

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        yield Problem(location, f"not a JSON Schema: {error.message}")


def _ladder(catalog: Catalog) -> Iterator[Problem]:
    """No rung may have a side effect or a permission that the one above it lacks."""
    policy = catalog.policy
    held = {capability for agent in catalog.agents.values() for capability in agent.capabilities}
    for capability in dict.fromkeys([*policy.stand_ins, *policy.stand_ins.values()]):
        if capability not in held:
            message = f"no agent has {capability}{did_you_mean(capability, held)}"
            yield Problem(["policy", "stand_ins"], message)
    if policy.unsure == "catch_all" and not policy.catch_all:
        yield Problem(["policy", "unsure"], "name the agent in policy.catch_all")
    if policy.catch_all and policy.catch_all not in catalog.agents:
        message = (
            f"there is no agent {policy.catch_all}{did_you_mean(policy.catch_all, catalog.agents)}"
        )
        yield Problem(["policy", "catch_all"], message)
        return

    found: dict[str, Problem] = {}
    for intent in catalog.intents:
        rungs = [
            [(agent, wanted) for agent in agents]
            for wanted, agents in access.ladder(catalog, intent)
        ]
        for depth, rung in enumerate(rungs):
            last = bool(policy.catch_all) and depth == len(rungs) - 1
            where = ["policy", "catch_all" if last else "stand_ins"]
            for agent, wanted in rung:
                powers = access.powers(catalog, agent, wanted)
                for above, theirs in (place for higher in rungs[: depth + 1] for place in higher):
                    if more := powers - access.powers(catalog, above, theirs):
                        peers = (above, theirs) in rung
                        message = (
                            f"{agent} cannot take over from {above}: it has {min(more)}, "
                            "and falling back never raises risk"
                        )
                        found[message] = Problem(
                            ["agents", agent] if peers else where, message, not peers
                        )
                if depth and not last and not access.cleared(catalog, agent, intent):
                    risk = catalog.intents[intent].risk
                    message = f"it cannot stand in for {intent} unless it has max_risk: {risk}"
                    found[message + agent] = Problem(["agents", agent], message, error=False)
    yield from found.values()
