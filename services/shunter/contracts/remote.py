"""The catalog's entry for a remote agent that speaks A2A."""

from shunter.contracts.section import Section


class Remote(Section):
    url: str
