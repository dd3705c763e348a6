"""A remote agent that speaks A2A: its entry in the catalog, and what the ledger keeps of a task."""

from typing import Any

from pydantic import model_validator

from shunter.contracts.access import Access, Url
from shunter.contracts.base import Id, Model, Text


class Remote(Access):
    """Or its URL alone."""

    url: Url
    """Tasks and the key go to this host, whichever host the card names."""
    card: Url | None = None
    """Default: `/.well-known/agent-card.json` under `url`."""
    side_effect: bool = True
    """False if it changes nothing, so that a task may be sent again, or to another agent."""
    skills: dict[Id, Text] = {}
    """The card's skill for each capability that does not bear a skill's name."""
    probes: dict[Id, Text] = {}
    """For each capability, a harmless request that `shunter a2a check` sends."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string"}, handler(schema)]}


class RemoteTask(Model):
    """Part of a claim, and written before anything is sent."""

    side_effect: bool
    number: int = 1
    """One more each time that the task is begun anew."""
    context_id: str
    """Of our own making, so that the task can be found if its id never arrives."""
    task_id: str | None = None
    open: bool = True
    """The remote agent may still be at work on it."""
    question: str | None = None
    """Tells its latest question from any other."""
    replies: int = 0
    """How many replies the caller had given when that was asked."""
    answered: bool = False
    """The reply to it may have been sent."""


def effect_of(agent: str) -> str:
    """What stands in a tool's place, where a remote agent's task is listed as a side effect."""
    return f"a2a:{agent}"
