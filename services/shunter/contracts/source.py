"""The catalog's entry for a topic that exists already, whose JSON cannot be changed."""

from shunter.contracts.section import Section


class Source(Section):
    topic: str
