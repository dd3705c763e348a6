"""This module defines the policy's parts for operators: healthy ranges, recording and retention."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from shunter.contracts.base import YEAR, Duration
from shunter.contracts.catalog_section import Section

_DAY = 86400
# The `dead-letters` topic keeps a record for 14 days, and one may be replayed from there.
_LEAST_ID_DAYS = 15
# A query of the event index looks into every partition.
_HOUR, _MOST_PARTITIONS = 3600, 32


class Range(Section):
    """A range has a lower limit, an upper limit, both or neither."""

    min: Annotated[float, Field(ge=0)] | None = None
    """The lowest value that is healthy. By default there is no lower limit."""
    max: Annotated[float, Field(ge=0)] | None = None
    """The highest value that is healthy. By default there is no upper limit."""

    def holds(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class Healthy(Section):
    """These are the ranges in which the rates should stay. Write a share as a fraction:
    90% is 0.9.
    """

    first_hop: Range = Range(min=0.9)
    """The range for the share of attempted requests that their first agent answered."""
    execution: Range = Range(min=0.95)
    """The range for the share of agents' runs whose report the validator accepted."""
    end_to_end: Range = Range(min=0.9)
    """The range for the share of ended requests that completed, leaving out cancelled ones."""
    no_evidence: Range = Range(max=0.05)
    """The range for the share of runs whose answer was refused because no tool call backed it."""
    questions: Range = Range(max=0.3)
    """The range for the number of questions to callers, per request."""
    reroutes: Range = Range(max=0.3)
    """The range for the number of tasks that were sent on to another agent, per request."""
    loops: Range = Range(max=0.02)
    """The range for the number of routes stopped for a loop or too many handoffs, per request."""
    compression: Range = Range(max=0.2)
    """The range for the number of times that an agent's context was shortened, per request."""
    routing_time: Range = Range(max=0.5)
    """The range for the mean time that the router takes to decide on a new request, in seconds."""
    cost: Range = Range()
    """The range for the cost that agents reported, per request."""


# YAML reads a bare `off` as false.
_Kept = Annotated[Literal["off", "masked"], BeforeValidator(lambda v: "off" if v is False else v)]


class Recording(Section):
    """These say which calls the ledger keeps in full, for as long as it keeps their request."""

    model_calls: _Kept = "off"
    """With `masked`, the prompts and replies of model agents, the judge and the summariser are
    kept, with sensitive fields masked.
    """
    tool_calls: _Kept = "off"
    """With `masked`, the arguments and results of tools are kept, with sensitive fields masked."""


class Retention(Section):
    """These say how long the ledger keeps what has ended. A duration alone sets `requests`."""

    requests: Duration = 30 * _DAY
    """How long a request stays in the ledger after it has ended."""
    ids: Duration = YEAR
    """How long after a request has ended its id is still refused, so that a replayed record cannot
    run again. A request whose record is older than this is refused too. It must be at least `15d`,
    and no less than `requests`.
    """
    signals: Duration = 7 * _DAY
    """How long a signal is kept for a request to claim it. After that it is dropped."""
    partition: Duration | None = None
    """On PostgreSQL, history is stored in table partitions that each cover this long, and expires
    when one is dropped. It must be whole hours, and `requests` must be 1 to 32 times as long.
    """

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

    @model_validator(mode="after")
    def _partitions_are_few(self) -> Self:
        if (each := self.partition) is None:
            return self
        if each % _HOUR or not each <= self.requests <= each * _MOST_PARTITIONS or not each:
            raise ValueError(
                "partition must be whole hours, no longer than requests, and at least "
                f"1/{_MOST_PARTITIONS} of that, such as 3d for 30d"
            )
        return self
