"""The geometry of the report's plots, which a template draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

Point = tuple[float, float | None]

WIDTH, HEIGHT = 320, 250
LEFT, RIGHT, TOP, BOTTOM = 48, 308, 16, 208


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def share_axis(title: str) -> Axis:
    return Axis(title, 0, 1, [(quarter / 4, f"{quarter / 4:.0%}") for quarter in range(5)])


def count_axis(title: str, largest: float, least_step: float = 1) -> Axis:
    rough = max(largest / 5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    ticks = [step * number for number in range(max(math.ceil(largest / step), 1) + 1)]
    return Axis(title, 0, ticks[-1], [(tick, f"{tick:,.10g}") for tick in ticks])


def year_axis(title: str, years: Sequence[int]) -> Axis:
    """A year runs from its number to the next, so that a date has its true place."""
    first, last = min(years), max(years)
    shown = range(last, first - 1, -math.ceil((last - first + 1) / 6))
    return Axis(title, first, last + 1, [(year + 0.5, str(year)) for year in shown])


@dataclass(frozen=True)
class Series:
    # `coded`, `classified` or `corrected`: it chooses the colour.
    kind: str
    # Joined by a line.
    points: Sequence[Point] = ()
    dots: bool = False
    # x, y, radius.
    bubbles: Sequence[tuple[float, float, float]] = ()
    # x, low, high.
    intervals: Sequence[tuple[float, float, float]] = ()


@dataclass(frozen=True)
class Plot:
    title: str
    across: Axis
    up: Axis
    series: Sequence[Series]
    note: str = ""
    diagonal: bool = False
    # Vertical lines, each with a short label.
    marks: Sequence[tuple[float, str]] = ()

    @property
    def is_blank(self) -> bool:
        return not any(series.points or series.bubbles for series in self.series)

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.across.share(value), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * self.up.share(value), 1)

    def path(self, points: Sequence[Point]) -> str:
        """A line that breaks where a value is missing."""
        runs = groupby(points, key=lambda point: point[1] is not None)
        return " ".join(
            "M" + "L".join(f"{self.x(x)},{self.y(y or 0)}" for x, y in run)
            for present, run in runs
            if present
        )
