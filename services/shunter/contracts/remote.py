"""This module defines a remote A2A agent's catalog entry, and what the ledger keeps of its task."""

from typing import Any

from pydantic import model_validator

from shunter.contracts.access import Access, Url
from shunter.contracts.base import Id, Model, Text


class Remote(Access):
    """A remote agent is a service that speaks the A2A protocol. A URL alone will do."""

    url: Url
    """The agent's URL. Tasks and the API key go to this host, whichever host its card names."""
    card: Url | None = None
    """The URL of the agent's card. By default it is `/.well-known/agent-card.json` under `url`."""
    side_effect: bool = True
    """Whether the agent may change something. Set it to false only if a task can safely be sent
    again, or to another agent.
    """
    skills: dict[Id, Text] = {}
    """The skill on the card that serves each capability, where their names differ."""
    probes: dict[Id, Text] = {}
    """For each capability, a harmless request that `shunter a2a check` sends to try it."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "string"}, handler(schema)]}


class RemoteTask(Model):
    """The state of a task at a remote agent. It is stored in the claim before anything is sent."""

    side_effect: bool
    number: int = 1
    """Starts at 1, and rises each time that the task is started afresh."""
    context_id: str
    """An id that Shunter makes up, so that it can find the task if `task_id` never arrives."""
    task_id: str | None = None
    open: bool = True
    """Whether the remote agent may still be working on the task."""
    question: str | None = None
    """A value that tells the remote agent's latest question from its others."""
    replies: int = 0
    """How many replies the caller had given when that question was asked."""
    attachments: int = 0
    """How many attachments the task had at that time. The reply brings any later ones."""
    answered: bool = False
    """Whether the reply to that question may have been sent already."""


def effect_of(agent: str) -> str:
    """Return the tool name under which a remote agent's task is listed as a side effect."""
    return f"a2a:{agent}"
