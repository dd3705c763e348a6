"""From an agent card to catalog entries. A card is a claim, so it grants the agent nothing."""

import re
from typing import Any

from a2a.types import AgentCard
from pydantic import ValidationError

from shunter.adapters.a2a import cards
from shunter.adapters.a2a.peer import Peer
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import explain
from shunter.contracts.remote import Remote
from shunter.errors import ShunterError, Unavailable


async def catalog_from(
    url: str, name: str | None, api_key_env: str | None
) -> tuple[dict[str, Any], list[str]]:
    """A whole catalog, and whatever would keep it from working."""
    try:
        remote = Remote(url=url, api_key_env=api_key_env)
        async with Peer.opened(remote) as peer:
            card = await peer.read_card()
        entries = _entries(card, remote, name or _plain(card.name).lower() or "remote")
        [agent] = Catalog.model_validate(entries).agents.values()
    except ValidationError as error:
        raise ShunterError(f"That makes no catalog: {explain(error)}") from None
    except Unavailable as error:
        raise ShunterError(f"Nothing was imported: {error}.") from None
    assert agent.a2a is not None
    return entries, cards.problems(card, agent.a2a, agent.capabilities)


def _entries(card: AgentCard, remote: Remote, name: str) -> dict[str, Any]:
    if not card.skills:
        raise ShunterError("The card lists no skills, so there is nothing to route to.")
    intents: dict[str, Any] = {}
    renamed: dict[str, str] = {}
    for skill in card.skills:
        intent = _plain(skill.id) or "skill"
        while intent in intents:
            intent += "_"
        examples = [example for example in skill.examples if example.strip()]
        intents[intent] = {"description": skill.description or skill.name or skill.id}
        intents[intent] |= {"examples": examples} if examples else {}
        renamed |= {intent: skill.id} if intent != skill.id else {}
    a2a = remote.model_dump(exclude_defaults=True) | ({"skills": renamed} if renamed else {})
    wanted = (
        cards.header_for(card.security_schemes[scheme])
        for way in card.security_requirements[:1]
        for scheme in way.schemes
    )
    if remote.api_key_env and (header := next(wanted, None)) not in (None, "Authorization"):
        a2a["api_key_header"] = header
    agent = {
        "description": card.description,
        "a2a": a2a if len(a2a) > 1 else remote.url,
        "capabilities": list(intents),
    }
    return {"intents": intents, "agents": {name: agent}}


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:100]
