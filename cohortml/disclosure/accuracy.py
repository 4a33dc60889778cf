"""The released tables that judge a phenotype's model."""

from collections import Counter
from collections.abc import Iterator

from cohortml.disclosure.counts import HIDDEN
from cohortml.disclosure.figures import Figures, shown
from cohortml.disclosure.rounding import Share, nearest
from cohortml.report.results import Row, first, where

_SHARES = {
    "ppv": ("tp", "fp"),
    "sensitivity": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "npv": ("tn", "fn"),
}
_ENDS = ("", "_low", "_high")


def ppv_report(figures: Figures) -> Iterator[Row]:
    for row in figures.tables["ppv_report"]:
        counts = figures.counts("ppv_report", row)
        if not counts["n"].shown:
            continue
        shares = {
            name: figures.rounding.share(
                Share(*(row[name + end] for end in _ENDS)), counts[hits], counts[misses]
            )
            for name, (hits, misses) in _SHARES.items()
        }
        shares["f1"] = Share(*map(_harmonic_mean, shares["ppv"], shares["sensitivity"]))
        columns = {
            name + end: part
            for name, share in shares.items()
            for end, part in zip(_ENDS, share, strict=True)
        }
        reason = HIDDEN if None in columns.values() else None
        yield row | shown(counts) | columns | {"reason": reason}


def _harmonic_mean(one: float | None, other: float | None) -> float | None:
    if one is None or other is None:
        return None
    return round(2 * one * other / (one + other), 2) if one + other else 0.0


def confusion_matrix(figures: Figures) -> Iterator[Row]:
    """Every pair of classes has a row whatever its count, so a row's presence says nothing."""
    for row in figures.tables["confusion_matrix"]:
        yield row | shown(figures.counts("confusion_matrix", row))


def model_curves(figures: Figures) -> Iterator[Row]:
    """Each step of a curve is a patient, so only points that split the charts coarsely are kept.

    A curve with no such point keeps one row, for its summary.
    """
    curves = where(figures.tables["model_curves"], is_current=True, basis="sample")
    for start in where(curves, point=1):
        same = {"model": start["model"], "label": start["label"]}
        whole = first(figures.tables["ppv_report"], stratifier="all", **same)
        n = shown(figures.counts("ppv_report", whole))
        cases, others = ((n[a] or 0) + (n[b] or 0) for a, b in (("tp", "fn"), ("tn", "fp")))
        if not cases or not others:
            continue
        rows = sorted(where(curves, curve=start["curve"], **same), key=lambda row: row["point"])
        points = list(_coarse_points(figures, rows, cases, others)) or [(None, None)]
        for point, (x, y) in enumerate(points, start=1):
            yield start | {"point": point, "x": x, "y": y, "summary": round(start["summary"], 2)}


def _coarse_points(
    figures: Figures, rows: list[Row], cases: int, others: int
) -> Iterator[tuple[float | None, float | None]]:
    show, passed = figures.rounding.show, 0
    for row in rows:
        x, y = row["x"], row["y"]
        if row["curve"] == "calibration":
            hits, misses = show(y * row["n"]), show((1 - y) * row["n"])
            if hits and misses:
                yield round(x, 1), round(hits / (hits + misses), 2)
            continue
        is_roc = row["curve"] == "roc"
        tp = nearest(cases * (y if is_roc else x))
        fp = nearest(others * x if is_roc else cases * x * (1 - y) / y if y else 0)
        if all(map(show, (tp, fp, cases - tp, others - fp, tp + fp - passed))):
            passed = tp + fp
            x, y = (fp / others, tp / cases) if is_roc else (tp / cases, tp / (tp + fp))
            yield round(x, 2), round(y, 2)


def review_samples(figures: Figures) -> Iterator[Row]:
    """By origin: a sample's name is free text, and its unread charts are few."""
    rows = figures.tables["review_samples"]
    charts: Counter[str] = Counter()
    for row in rows:
        charts[row["origin"]] += row["charts"]
    for origin, count in charts.items():
        if rounded := figures.rounding.show(count):
            yield rows[0] | {"origin": origin, "charts": rounded}


def review_agreement(figures: Figures) -> Iterator[Row]:
    show = figures.rounding.show
    for row in figures.tables["review_agreement"]:
        agreed = row["agreement"] * row["charts"]
        same, different = show(agreed), show(row["charts"] - agreed)
        released = row | {"charts": show(row["charts"]), "agreement": None, "kappa": None}
        if same and different and row["kappa"] is not None:
            discord = different / (same + different)
            chance_discord = round((1 - row["agreement"]) / (1 - row["kappa"]), 1)
            released["agreement"] = round(1 - discord, 2)
            released["kappa"] = round(1 - discord / chance_discord, 2) if chance_discord else None
        if released["charts"]:
            yield released
