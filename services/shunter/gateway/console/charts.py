"""This module computes the coordinates of the overview's plots, for the template to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import ceil, floor, log10

from shunter.contracts.operations import Range

HEIGHT = 100
"""The height of the canvas. Its width is the number of steps, and both are stretched to fit."""


@dataclass(frozen=True)
class Window:
    name: str
    title: str
    step: int
    """The length of one step, in seconds."""
    steps: int

    def starts(self, now: datetime) -> list[datetime]:
        """Return the time at which each step starts. The last step is still under way."""
        last = datetime.fromtimestamp(now.timestamp() // self.step * self.step, UTC)
        return [last - timedelta(seconds=self.step * ago) for ago in reversed(range(self.steps))]


WINDOWS = {
    window.name: window
    for window in (
        Window("15m", "15 minutes", 60, 15),
        Window("1h", "hour", 60, 60),
        Window("6h", "6 hours", 300, 72),
        Window("2d", "2 days", 3600, 48),
        Window("7d", "7 days", 3 * 3600, 56),
        Window("30d", "30 days", 12 * 3600, 60),
    )
}


@dataclass(frozen=True)
class Plot:
    low: float
    high: float
    values: Sequence[float | None]
    healthy: Range

    @classmethod
    def of(cls, values: Sequence[float | None], healthy: Range, *, share: bool = False) -> "Plot":
        """Make a plot whose axis shows the healthy range, from 0 unless a share must be high."""
        shown = [v for v in (*values, healthy.min, healthy.max) if v is not None]
        tallest = max(shown, default=0)
        if share and healthy.min is not None and tallest <= 1:
            return cls(max(0, floor(min(shown) * 10 - 0.5) / 10), 1, values, healthy)
        return cls(0, _round_up(tallest * 1.1), values, healthy)

    def y(self, value: float) -> float:
        return round(HEIGHT * (self.high - value) / (self.high - self.low), 2)

    @property
    def band(self) -> tuple[float, float] | None:
        """Return the top and the bottom of the healthy range, or None if it has no limits."""
        low, high = self.healthy.min, self.healthy.max
        if low is None and high is None:
            return None
        return self.y(self.high if high is None else high), self.y(low or self.low)

    @property
    def line(self) -> str:
        """Return the SVG path of the values. It has a gap where there was nothing to measure."""
        points = [
            None if v is None else f"{x + 0.5} {self.y(v)}" for x, v in enumerate(self.values)
        ]
        runs = (run for known, run in groupby(points, bool) if known)
        return "".join(f"M{'L'.join(filter(None, run))}" for run in runs)

    def dots(self, *, healthy: bool) -> str:
        """Return an SVG path with a dot for each unhealthy value, or healthy one on no line."""
        around = [None, *self.values, None]
        return "".join(
            f"M{x + 0.5} {self.y(value)}h0"
            for x, value in enumerate(self.values)
            if value is not None and self.healthy.holds(value) == healthy
            if not healthy or around[x] is around[x + 2] is None
        )


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    unit = 10.0 ** floor(log10(value))
    return ceil(value / unit) * unit
