"""This module decides which of the console's routes an operator may use."""

from shunter.gateway.callers import OPERATE, Caller
from shunter.gateway.problems import Problem

FOR_ONE_TENANT = frozenset(
    {
        "/",
        "/requests",
        "/request",
        "/waiting",
        "/dead-letters",
        "/calls",
        "/conversation",
        "/queues",
        "/tenants",
        "/retry",
        "/actions/session",
        "/actions/retry",
        "/actions/command",
        "/actions/many",
        "/actions/mark",
    }
)
"""The only routes that an operator who is bound to a tenant may use. Each keeps to
`given["tenant"]`, which `Form` sets for such an operator.
"""
_ONLY_FORMS = frozenset({"/try"})


def admit(caller: Caller, path: str) -> None:
    """Refuse an operator who may not use the route that has this path."""
    if path.startswith("/actions/") or path in _ONLY_FORMS:
        caller.require(OPERATE, "do this")
    if path not in FOR_ONE_TENANT:
        caller.require_all_tenants()


def may_use(caller: Caller, path: str) -> bool:
    """Return whether a page should offer the caller a link or a form that leads to this path."""
    try:
        admit(caller, path)
    except Problem:
        return False
    return True
