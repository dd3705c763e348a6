"""Whether a remote agent does what its card claims. Only the catalog's own samples are sent."""

import asyncio
import uuid
from contextlib import suppress

from shunter.adapters.a2a import cards, messages
from shunter.adapters.a2a.peer import Peer
from shunter.adapters.a2a.standing import Silent, Standing
from shunter.contracts.base import clip
from shunter.contracts.catalog import Agent
from shunter.errors import BadArguments, Unavailable
from shunter.policy import schemas

Finding = tuple[bool, str]

_PAUSE_SECONDS = 0.2
_FAULTS = (Unavailable, BadArguments, Silent)


async def examine(agent: Agent) -> list[Finding]:
    assert agent.a2a is not None
    async with Peer.opened(agent.a2a) as peer:
        try:
            card = await peer.read_card()
        except Unavailable as error:
            return [(False, str(error))]
        problems = cards.problems(card, agent.a2a, agent.capabilities)
        interface = cards.interface_of(card, agent.a2a)
        if problems or interface is None:
            return [(False, problem) for problem in problems]
        speaks = f"{interface.protocol_binding} {interface.protocol_version}"
        findings = [(True, f"its card fits; it speaks {speaks} at {interface.url}")]
        for capability, sample in agent.a2a.probes.items():
            good, how = await _probe(peer, agent, capability, sample)
            findings.append((good, f"{capability}: {clip(how, 200)}"))
        return findings


async def _probe(peer: Peer, agent: Agent, capability: str, sample: str) -> Finding:
    skill = cards.skill_for(card := await peer.read_card(), peer.remote, capability)
    if skill is None or capability not in agent.capabilities:
        return False, "it has a probe, but is not one of the agent's capabilities"
    message = messages.saying(sample, {}, cards.input_modes(card, skill))
    message.message_id = uuid.uuid4().hex
    message.metadata.update({"shunter": {"skills": [skill.id], "constraints": {"read_only": True}}})
    standing = Standing("working")
    try:
        async with asyncio.timeout(agent.timeout):
            standing = await peer.send(message, agent.timeout)
            while standing.state == "working":
                await asyncio.sleep(_PAUSE_SECONDS)
                standing = await peer.get(str(standing.task_id))
    except TimeoutError:
        return False, f"no answer within {agent.timeout:g} s"
    except _FAULTS as error:
        return False, str(error)
    finally:
        if standing.open and standing.task_id:
            with suppress(*_FAULTS):
                await peer.cancel(standing.task_id)
    if standing.state == "asking":
        return True, f"it asked: {standing.text}"
    if standing.state != "completed":
        return False, f"its task is {standing.state}: {standing.text}"
    if not standing.text.strip():
        return False, "its answer is empty"
    schema = agent.capabilities[capability].output_schema
    value = standing.text if standing.output is None else standing.output
    if schema is not None and (problem := schemas.violation(schema, value)):
        return False, f"its answer does not fit output_schema: {problem}"
    return True, f"it answered: {standing.text}"
