"""This module defines `policy.tenants`: each tenant's share of the agents, and its limits."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from shunter.contracts.base import Duration
from shunter.contracts.catalog_section import Section
from shunter.contracts.rate import Rate

OTHER_TENANTS = "*"


class _Amounts(Section):
    @model_validator(mode="before")
    @classmethod
    def _has_whole_numbers(cls, data: Any) -> Any:
        """YAML reads `{cost: 5,000}` as a cost of 5, and an empty key that would be dropped."""
        if isinstance(data, dict) and any(str(key)[:1].isdigit() for key in data):
            raise ValueError("write a number without commas, such as 100000 or 0.5")
        return data


class TenantBudget(_Amounts):
    """This is what a tenant's requests may spend together. Once either amount is used up, its new
    requests are rejected with `tenant_budget` until the next period. Open ones go on.
    """

    cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """How much they may cost in one period, in the unit that the agents report."""
    tokens: Annotated[int, Field(ge=0)] | None = None
    """How many model tokens they may use in one period."""
    per: Duration = 86400
    """The length of a period. Periods follow each other, so that `1d` begins at midnight UTC."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.cost is None and self.tokens is None:
            raise ValueError("a tenant's budget needs cost or tokens")
        if self.per < 1:
            raise ValueError("a budget's period is at least a second")
        return self


class Tenant(_Amounts):
    """These are one tenant's share and limits. Those under `"*"` apply to each tenant that is not
    named, and a named tenant takes nothing from them.
    """

    weight: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """The tenant's share of a full agent, beside other tenants that wait at the same priority."""
    rate: Rate | None = None
    """How often the tenant's tasks may start, over all agents and workers, such as `50/s`. The
    others are held until their turn.
    """
    max_open: Annotated[int, Field(ge=0)] | None = None
    """How many of the tenant's requests may be open at once, counting those that wait. One more is
    rejected with `overloaded`.
    """
    budget: TenantBudget | None = None
    """What the tenant's requests may spend in each period."""


UNLIMITED = Tenant()
