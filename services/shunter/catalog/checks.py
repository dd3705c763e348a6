"""This module finds the mistakes in a catalog that its schema cannot, such as an unknown name.

One error refuses the whole catalog. A warning is shown, and the catalog is still used.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from shunter.catalog.files import Location
from shunter.contracts import limits
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import encode
from shunter.core.rules import handoffs, patterns, plans
from shunter.errors import did_you_mean

_FILLER_WORDS = re.compile(
    "an?|about|all|and|any(thing)?|else|everything|for|general|handles?|helps?|issues?|misc|of|or"
    "|others?|problems?|questions?|requests?|stuff|tasks?|the|things?|to|users?|various|with"
    "|处理|其他|其它|各种|问题|请求|一般|用户|相关|事情"
)

_WORD_BOUNDARY = re.compile(r"(?<!\\)(?:\\\\)*\\b")
_BEYOND_ASCII = re.compile(r"[^\W\x00-\x7f]|\\p|\\x\{")


@dataclass(frozen=True)
class Problem:
    """This is a mistake at one place in a catalog. If `error` is false, it is only a warning."""

    location: Location
    message: str
    error: bool = True


def problems(catalog: Catalog) -> list[Problem]:
    found = [*_intents(catalog), *_fields(catalog), *_agents(catalog), *_ladder(catalog)]
    found += _sources(catalog)
    if (size := len(encode(catalog))) > limits.RECORD_BYTES:
        message = f"it takes {size:,} bytes, and a record holds {limits.RECORD_BYTES:,}"
        found.append(Problem([], message))
    return found


def _there_is_no(kind: str, name: str, known: Collection[str]) -> str:
    return f"there is no {kind} {name}{did_you_mean(name, known)}"


def pattern_problems(location: Location, pattern: str) -> Iterator[Problem]:
    if _WORD_BOUNDARY.search(pattern) and _BEYOND_ASCII.search(pattern):
        message = (
            r"\b knows only ASCII words, and does not match beside Chinese or an accented letter; "
            "leave it out there"
        )
        yield Problem(location, message, error=False)
    try:
        patterns.compiled(pattern)
    except ValueError as error:
        yield Problem(location, f"{error} (patterns are RE2: no look-around or back-references)")


def _intents(catalog: Catalog) -> Iterator[Problem]:
    for name, intent in catalog.intents.items():
        here = ["intents", name]
        for rule in intent.rules:
            yield from pattern_problems([*here, "rules"], rule)
        if not (intent.examples or intent.description or intent.rules):
            message = "with no examples or description, only its name can match"
            yield Problem(here, message, error=False)
        elif not intent.examples and not intent.rules and _is_vague(intent.description):
            message = "it is too vague to route by; say what callers want, or add examples"
            yield Problem([*here, "description"], message, error=False)
        for later in intent.before:
            if later not in catalog.intents:
                yield Problem([*here, "before"], _there_is_no("intent", later, catalog.intents))
            elif name in catalog.intents[later].before:
                message = f"{name} and {later} cannot each come before the other"
                yield Problem([*here, "before"], message)
        servers = [agent for agent in catalog.agents if catalog.serves(agent, name)]
        if intent.risk != "high" and not intent.confirm and not intent.review:
            if actor := _unguarded_agent(catalog, name):
                message = (
                    f"it reaches a side effect through {actor}, which will run on any text that "
                    "raises no doubt; set risk: high, or confirm"
                )
                yield Problem(here, message, error=False)
        if intent.plan:
            yield from (Problem([*here, "plan"], problem) for problem in _plan(catalog, name))
        if intent.review or intent.plan:
            continue
        if not servers:
            needs = " and ".join(catalog.requires(name))
            message = f"no agent has {needs}, so its requests go to review"
            required = {needed for other in catalog.intents for needed in catalog.requires(other)}
            spare = catalog.capability_intents.keys() - required
            for close in get_close_matches(needs, spare, n=1, cutoff=0.8):
                message += f"; is the capability {close} meant to be that?"
            yield Problem(here, message, error=False)
        elif not any(handoffs.cleared(catalog, agent, name) for agent in servers):
            message = f"its risk is {intent.risk}; set max_risk: {intent.risk} on {servers[0]}"
            yield Problem(here, message, error=False)


def _unguarded_agent(catalog: Catalog, intent: str) -> str | None:
    """Return an agent that can make a side effect for the intent, or for a step of its plan.

    A step whose own intent has another rule for confirming is left out, since that rule guards it.
    """
    works = [intent]
    for work in works:  # The loop appends each plan's steps to this list.
        needs, plan = catalog.requires(work), catalog.intent(work).plan
        holders = catalog.agents_with(needs)
        acting = [agent for agent in holders if catalog.can_have_side_effect(agent, needs)]
        if acting and not plan:
            return acting[0]
        steps = [step.work for step in plan.steps if step.work] if plan else []
        unguarded = [name for name in steps if catalog.intent(name).confirms == "when_doubted"]
        works += [name for name in unguarded if name not in works]
    return None


def _plan(catalog: Catalog, name: str) -> Iterator[str]:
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
            yield Problem([*here, "intent"], _there_is_no("intent", source.intent, catalog.intents))
        elif lacking := set(catalog.intents[source.intent].permissions) - set(source.permissions):
            message = f"{source.intent} needs {min(lacking)}, so every request would be refused"
            yield Problem([*here, "permissions"], message, error=False)


def _is_vague(description: str) -> bool:
    """Return whether under two words say what it is about. Two Chinese characters make a word."""
    words = re.findall(r"[\u3400-\u9fff]{2}|[^\W\u3400-\u9fff]+", description.lower())
    return len({word for word in words if not _FILLER_WORDS.fullmatch(word)}) < 2


def _handoff_inputs(catalog: Catalog, sender: str, target: str) -> list[str]:
    """Return the target's inputs that the sender lacks and the caller cannot be asked for."""
    has = _inputs_of(catalog, sender)
    needs = (
        _inputs_of(catalog, target) if target in catalog.agents else catalog.intent(target).inputs
    )
    lacking = [name for name in dict.fromkeys(needs) if name not in has]
    return [name for name in lacking if catalog.known_fields[name].must_be_handed_over]


def _inputs_of(catalog: Catalog, agent: str) -> list[str]:
    """Return an agent's own inputs, and those of the intents that it serves."""
    own = catalog.inputs_for(agent, list(catalog.agents[agent].capabilities))
    served = [intent for name, intent in catalog.intents.items() if catalog.serves(agent, name)]
    return own + [field for intent in served for field in intent.inputs]


def _fields(catalog: Catalog) -> Iterator[Problem]:
    for name, field in catalog.fields.items():
        if field.pattern:
            yield from pattern_problems(["fields", name, "pattern"], field.pattern)
        if field.regions:
            from phonenumbers import SUPPORTED_REGIONS  # slow to import

            for region in (region for region in field.regions if region not in SUPPORTED_REGIONS):
                message = f"{region} is no region; expected a code in capitals, such as GB or CN"
                yield Problem(["fields", name, "regions"], message)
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
    """Check the order of fallback, in which risk may never rise.

    An agent that takes over may have no side effect or permission that the agents before it lack.
    """
    policy = catalog.policy
    held = {capability for agent in catalog.serving.values() for capability in agent.capabilities}
    for capability in dict.fromkeys([*policy.stand_ins, *policy.stand_ins.values()]):
        if capability not in held:
            message = f"no agent has {capability}{did_you_mean(capability, held)}"
            yield Problem(["policy", "stand_ins"], message)
    for kind, reaction in policy.small_talk or ():
        if reaction.intent and reaction.intent not in catalog.intents:
            message = _there_is_no("intent", reaction.intent, catalog.intents)
            yield Problem(["policy", "small_talk", kind, "intent"], message)
    if policy.unsure == "catch_all" and not policy.catch_all:
        yield Problem(["policy", "unsure"], "name the agent in policy.catch_all")
    if policy.catch_all and policy.catch_all not in catalog.agents:
        message = _there_is_no("agent", policy.catch_all, catalog.agents)
        yield Problem(["policy", "catch_all"], message)
        return

    found: dict[str, Problem] = {}
    for intent in catalog.intents:
        order = handoffs.ladder(catalog, intent)
        rungs = [[(agent, wanted) for agent in agents] for wanted, agents in order]
        for depth, rung in enumerate(rungs):
            last = bool(policy.catch_all) and depth == len(rungs) - 1
            where = ["policy", "catch_all" if last else "stand_ins"]
            for agent, wanted in rung:
                powers = handoffs.powers(catalog, agent, wanted)
                for above, theirs in (place for higher in rungs[: depth + 1] for place in higher):
                    if more := powers - handoffs.powers(catalog, above, theirs):
                        peers = (above, theirs) in rung
                        message = (
                            f"{agent} cannot take over from {above}: it has {min(more)}, "
                            "and falling back never raises risk"
                        )
                        location = ["agents", agent] if peers else where
                        found[message] = Problem(location, message, error=not peers)
                if depth and not last and not handoffs.cleared(catalog, agent, intent):
                    risk = catalog.intents[intent].risk
                    message = f"it cannot stand in for {intent} unless it has max_risk: {risk}"
                    found[message + agent] = Problem(["agents", agent], message, error=False)
    yield from found.values()
