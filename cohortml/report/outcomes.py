"""An outcome model's calibration plots, and its observed over expected by quarter."""

from dataclasses import replace

from cohortml.report.plots import Axis, Plot, Series, count_axis, year_axis
from cohortml.report.results import Row, where

# Observed over expected is drawn up to this, since a quarter with few events has no useful limit.
HIGHEST_RATIO = 3
QUARTERS_SHOWN = 20


def calibration_plots(curves: list[Row], views: dict[str, str]) -> list[Plot]:
    plots = []
    for view, title in views.items():
        if rows := where(curves, is_current=True, label=view, curve="calibration"):
            axis = _risk_axis(max(max(row["x"], row["y"]) for row in rows))
            series = Series("classified", bubbles=[(row["x"], row["y"], 3.5) for row in rows])
            up = replace(axis, title="Observed share")
            plots.append(Plot(title, axis, up, [series], diagonal=True))
    return plots


def _risk_axis(largest: float) -> Axis:
    """Only as long as is needed: a rare outcome's risks would all lie in the corner."""
    ticks = count_axis("", 100 * largest, least_step=0.01).ticks
    shares = [(value / 100, f"{text}%") for value, text in ticks]
    return Axis("Predicted risk", 0, shares[-1][0], shares)


def monitoring_plots(monitored: list[Row], views: dict[str, str]) -> list[Plot]:
    plots = []
    for view, title in views.items():
        rows = where(monitored, view_name=view, site="all")
        dated = {_middle(row["period"]): row for row in rows if row["period"] != "all"}
        if not (times := sorted(dated)[-QUARTERS_SHOWN:]):
            continue
        value, low, high = (
            [min(dated[time][f"observed_expected{end}"], HIGHEST_RATIO) for time in times]
            for end in ("", "_low", "_high")
        )
        across = year_axis("Quarter", [int(time) for time in times])
        series = [
            Series("coded", [(across.low, 1), (across.high, 1)]),
            Series(
                "classified",
                bubbles=[(time, ratio, 2.5) for time, ratio in zip(times, value, strict=True)],
                intervals=list(zip(times, low, high, strict=True)),
            ),
        ]
        up = count_axis("Observed / expected", max(*high, 1), least_step=0.1)
        note = f"cut off at {HIGHEST_RATIO}" if HIGHEST_RATIO in high else ""
        plots.append(Plot(title, across, up, series, note))
    return plots


def _middle(quarter: str) -> float:
    year, number = quarter.split("-Q")
    return int(year) + (int(number) - 0.5) / 4
