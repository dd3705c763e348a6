"""This module builds the agent card. It is public, so it lists the intents, but no
agents or tools.
"""

from a2a import types

from shunter.adapters.a2a.cards import BINDINGS
from shunter.adapters.a2a.parts import JSON, TEXT
from shunter.contracts.catalog import Catalog

_EXAMPLES = 5


def card_of(catalog: Catalog, url: str, *, guarded: bool) -> types.AgentCard:
    """Build the card. With authentication it omits the examples, which may quote callers."""
    skills = [
        types.AgentSkill(
            id=name,
            name=intent.title if isinstance(intent.title, str) else name.replace("_", " "),
            description=intent.description or name.replace("_", " "),
            tags=[name],
            examples=[] if guarded else intent.examples[:_EXAMPLES],
            input_modes=_modes(catalog.attachments_of(name)) if catalog.media_types else [],
        )
        for name, intent in catalog.intents.items()
    ]
    card = types.AgentCard(
        name="Shunter",
        description="Routes each request to the agent that may and should handle it.",
        version=catalog.version,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
            for version in ("1.0", "0.3")
            for binding in BINDINGS
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        default_input_modes=_modes(catalog.media_types),
        default_output_modes=[TEXT, JSON, "*/*"],
        skills=skills,
    )
    if guarded:
        card.security_schemes["bearer"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes.get_or_create("bearer")
    return card


def _modes(media_types: list[str]) -> list[str]:
    return list(dict.fromkeys([TEXT, JSON, *media_types]))
