"""The parts of the policy that are for whoever is on call: healthy ranges and retention."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from shunter.contracts.base import YEAR, Duration
from shunter.contracts.section import Section

_DAY = 86400
# The `dead-letters` topic keeps a record for 14 days, and one may be replayed from there.
_LEAST_ID_DAYS = 15


class Range(Section):
    """Either end may be left open."""

    min: Annotated[float, Field(ge=0)] | None = None
    max: Annotated[float, Field(ge=0)] | None = None

    def holds(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class Healthy(Section):
    """Where each rate should stay. A share is written as a fraction: 90% is 0.9."""

    first_hop: Range = Range(min=0.9)
    execution: Range = Range(min=0.95)
    end_to_end: Range = Range(min=0.9)
    no_evidence: Range = Range(max=0.05)
    questions: Range = Range(max=0.3)
    reroutes: Range = Range(max=0.3)
    loops: Range = Range(max=0.02)
    compression: Range = Range(max=0.2)
    routing_time: Range = Range(max=0.5)
    """In seconds."""
    cost: Range = Range()


class Retention(Section):
    requests: Duration = 30 * _DAY
    """How long a request stays in the ledger after it has ended."""
    ids: Duration = YEAR
    """How long after that end its id is refused, and the age at which any request's record is."""

    @model_validator(mode="before")
    @classmethod
    def _duration_alone(cls, data: Any) -> Any:
        return {"requests": data} if isinstance(data, str | int | float) else data

    @model_validator(mode="after")
    def _ids_outlast_records(self) -> Self:
        if self.ids < max(self.requests, _LEAST_ID_DAYS * _DAY):
            raise ValueError(
                f"ids must be at least {_LEAST_ID_DAYS}d, and no less than requests, "
                "or a replayed record could run again"
            )
        return self
