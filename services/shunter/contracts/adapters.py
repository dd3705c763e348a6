"""The catalog's agents and tools that are not Python functions."""

from shunter.contracts.policy import Endpoint
from shunter.contracts.section import Section


class Llm(Endpoint):
    instructions: str = ""


class Http(Section):
    url: str


class Mcp(Section):
    url: str
