"""ROC, precision-recall and calibration plots."""

from cohortml.report.plots import Plot, Series, share_axis
from cohortml.report.results import Row, where

# Title, the axes, and the name of the summary.
_CURVES = {
    "roc": ("ROC", "False positive rate", "Sensitivity", "area"),
    "pr": ("Precision–recall", "Sensitivity", "PPV", "average"),
    "calibration": ("Calibration", "Predicted probability", "Observed share", "mean error"),
}


def curve_plots(curves: list[Row], label: str, rule: Row, coarse: bool) -> list[Plot]:
    """The current model's curves for `label`. `rule` is the code-only rule's row of `ppv_report`.

    A release's curves are `coarse`: their few points are drawn as points.
    """
    specificity = rule.get("specificity")
    of_rule = {
        "roc": (None if specificity is None else 1 - specificity, rule.get("sensitivity")),
        "pr": (rule.get("sensitivity"), rule.get("ppv")),
    }
    plots = []
    for curve, (title, across, up, summary) in _CURVES.items():
        rows = where(curves, is_current=True, label=label, curve=curve)
        if not rows:
            continue
        rows.sort(key=lambda row: row["point"])
        series = [_series(rows, apart=coarse or curve == "calibration")]
        x, y = of_rule.get(curve, (None, None))
        if x is not None and y is not None:
            series.append(Series("coded", bubbles=[(x, y, 5)]))
        note = f"{summary} {rows[0]['summary']:.2f}"
        plots.append(Plot(title, share_axis(across), share_axis(up), series, note, curve != "pr"))
    return plots


def _series(rows: list[Row], apart: bool) -> Series:
    placed = [row for row in rows if row["x"] is not None]
    if not apart:
        return Series("classified", [(row["x"], row["y"]) for row in placed])
    # By area, so that a bin of three charts does not look like a finding. A release has no sizes.
    largest = max(row.get("n") or 1 for row in rows)
    radii = [1.5 + 7 * (row["n"] / largest) ** 0.5 if "n" in row else 4 for row in placed]
    bubbles = [(row["x"], row["y"], round(r, 1)) for row, r in zip(placed, radii, strict=True)]
    return Series("classified", bubbles=bubbles)
