"""Who is calling. All of it comes from the credential, and none from what the caller sends."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from shunter.contracts.codec import digest
from shunter.contracts.request import DEFAULT_TENANT
from shunter.gateway.problems import Problem

APPROVE = "shunter:approve"
"""Approve, deny, resolve and reassign, and read what a wait says for its reviewer."""
VOUCH = "shunter:vouch"
"""Give fields that are `from: context`, and name a `parent`, whose fields a request inherits."""
OPERATE = "shunter:operate"
"""Act in every tenant, and read the console and the metrics."""
OWN_PERMISSIONS = frozenset({APPROVE, VOUCH, OPERATE})

TICKET_SECONDS = 12 * 3600
"""How long a browser stays signed in."""


@dataclass(frozen=True)
class Caller:
    name: str
    tenant: str = DEFAULT_TENANT
    permissions: frozenset[str] = frozenset()
    context: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the credential binds. Such a caller sees only the requests that have them."""
    expires: float | None = None
    """When the credential does, in seconds since the epoch."""

    @property
    def owner(self) -> str:
        """The same for all callers that are bound alike, and empty for one that is not bound."""
        return digest(dict(self.context)) if self.context else ""

    def may(self, permission: str) -> bool:
        return permission in self.permissions

    def require(self, permission: str, to: str) -> None:
        if not self.may(permission):
            raise Problem("forbidden", f"To {to}, a credential needs the permission {permission}.")

    def within(self, tenant: str | None) -> Self:
        """This caller, acting in a tenant that it names."""
        if tenant is None or tenant == self.tenant:
            return self
        self.require(OPERATE, "act in another tenant")
        if "\0" in tenant:
            raise Problem("invalid", "tenant: must not contain control characters")
        return replace(self, tenant=tenant)

    def sees(self, context: Mapping[str, Any]) -> bool:
        """Whether a request of its tenant, with this context, is one that it may know of."""
        return all(context.get(name) == value for name, value in self.context.items())


LOCAL = Caller("local", permissions=OWN_PERMISSIONS)
"""Whoever reaches an open gateway. Only a credential gives the catalog's own permissions."""
