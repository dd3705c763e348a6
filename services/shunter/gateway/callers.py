"""This module defines who is calling. All of it comes from the credential, and none
from the body.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from shunter.contracts.codec import digest
from shunter.contracts.request import DEFAULT_PRIORITY, DEFAULT_TENANT
from shunter.gateway.problems import Problem

APPROVE = "shunter:approve"
"""The permission to approve, deny, resolve and reassign, and to read a wait's detail and facts."""
VOUCH = "shunter:vouch"
"""The permission to give `from: context` fields, and to name a `parent` to inherit fields from."""
OPERATE = "shunter:operate"
"""The permission to act in every tenant, and to read the console and the metrics."""
READ = "shunter:read"
"""The permission to see what an operator sees. Without `OPERATE`, its holder can change nothing."""
SIGNAL = "shunter:signal"
"""The permission to send signals, which any request of the tenant may consume."""
OWN_PERMISSIONS = frozenset({APPROVE, VOUCH, OPERATE, READ, SIGNAL})

TICKET_SECONDS = 12 * 3600
"""How long a browser stays signed in."""


@dataclass(frozen=True)
class Caller:
    name: str
    tenant: str = DEFAULT_TENANT
    permissions: frozenset[str] = frozenset()
    context: Mapping[str, Any] = field(default_factory=dict)
    """The context fields that the credential sets. A caller that has any is called bound, and sees
    only the requests that have these values.
    """
    expires: float | None = None
    """When the credential expires, in seconds since the epoch."""
    highest_priority: int = DEFAULT_PRIORITY
    own_tenant_only: bool = False
    """Whether the caller stays in its tenant even if it is an operator."""

    @property
    def is_operator(self) -> bool:
        return self.may(OPERATE) or self.may(READ)

    @property
    def is_read_only(self) -> bool:
        return self.may(READ) and not self.may(OPERATE)

    @property
    def owner(self) -> str:
        """Return a hash of the caller's bound fields, or an empty string if it is not bound."""
        return digest(dict(self.context)) if self.context else ""

    def may(self, permission: str) -> bool:
        return permission in self.permissions

    def require(self, permission: str, to: str) -> None:
        if not self.may(permission):
            raise Problem("forbidden", f"To {to}, a credential needs the permission {permission}.")

    def require_operator(self, to: str) -> None:
        if not self.is_operator:
            detail = f"To {to}, a credential needs the permission {OPERATE}, or {READ} to look."
            raise Problem("forbidden", detail)

    def require_all_tenants(self) -> None:
        if self.own_tenant_only:
            detail = "This covers every tenant, and the credential is only for its own."
            raise Problem("forbidden", detail)

    def scope(self, tenant: str | None) -> str | None:
        """Return the tenant that an operator's list or total is to cover, or None for them all."""
        if self.context:
            raise Problem("forbidden", "A credential with a context cannot see everything.")
        return self.within(tenant).tenant if self.own_tenant_only else tenant

    def within(self, tenant: str | None) -> Self:
        """Return this caller acting in the given tenant. Only an operator may name another."""
        if tenant is None or tenant == self.tenant:
            return self
        self.require_operator("act in another tenant")
        if self.own_tenant_only:
            raise Problem("forbidden", "The credential is only for its own tenant.")
        if "\0" in tenant:
            raise Problem("invalid", "tenant: must not contain control characters")
        return replace(self, tenant=tenant)

    def sees(self, context: Mapping[str, Any]) -> bool:
        """Return whether the caller may know of a request in its tenant that has this context."""
        return all(context.get(name) == value for name, value in self.context.items())


LOCAL = Caller("local", permissions=OWN_PERMISSIONS - {READ}, highest_priority=1)
"""The caller of a gateway with no authentication. It holds none of the catalog's permissions."""
