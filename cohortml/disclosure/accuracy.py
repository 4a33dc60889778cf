"""The released tables that judge a phenotype's model. `tables` has the rows about it."""

import math
from collections.abc import Iterator

from cohortml.disclosure.counts import ENDS, HIDDEN, Corrections
from cohortml.disclosure.rounding import BASE, REACH, Estimate, Rounding, most_hidden
from cohortml.models.names import CODE_RULE
from cohortml.report.results import Row, Tables, first, where

_SHARES = {
    "ppv": ("tp", "fp"),
    "sensitivity": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "npv": ("tn", "fn"),
}
# The middle of a wider range would be quoted as a figure that it is far from.
WIDEST_KAPPA_RANGE, WIDEST_SHARE_RANGE = 0.2, 0.1


def ppv_report(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    for row in tables["ppv_report"]:
        n = rounding.show(row["n"])
        if not n and row["stratifier"] != "all":
            continue
        counts = {cell: rounding.show_part(row[cell], n) for cell in ("tp", "fp", "fn", "tn")}
        shares = {
            name: rounding.share(
                Estimate(*(row[name + end] if n else None for end in ENDS)), row[hits], row[misses]
            )
            for name, (hits, misses) in _SHARES.items()
        }
        smoothed = {
            name: share
            for name in ("ppv", "sensitivity")
            if n
            and shares[name].value is None
            and (share := _smoothed(tables, row, name, rounding))
        }
        shares |= smoothed
        shares["f1"] = Estimate(*map(_harmonic_mean, shares["ppv"], shares["sensitivity"]))
        figures = {
            name + end: part
            for name, share in shares.items()
            for end, part in zip(ENDS, share, strict=True)
        }
        reason = HIDDEN if None in figures.values() else None
        yield (
            row
            | counts
            | figures
            | {"n": n, "reason": reason, "smoothed": " ".join(smoothed) or None}
        )


def _smoothed(tables: Tables, row: Row, name: str, rounding: Rounding) -> Estimate | None:
    """The small-area model's figure for the whole cohort, from its rounded estimates of patients.

    Not without a model's probabilities, since it would then count charts after all.
    """
    is_rule = row["model"] == CODE_RULE
    if (row["stratifier"], row["reference"]) != ("all", "review") or is_rule == row["is_current"]:
        return None
    column = "rule_label" if is_rule else "model_label"
    found = first(tables["smoothed_accuracy"], label=row["label"], classified_by=column)
    if found.get(name) is None or Corrections(tables, rounding).are_scaled:
        return None
    hits, misses = (rounding.show(found[cell]) for cell in _SHARES[name])
    if not hits:
        return None
    fewest, most = rounding.bounds(misses)
    # In points. A fine limit would tell a hidden number of errors.
    step = 1 if misses else BASE
    low = min(found[f"{name}_low"], (hits - REACH) / (hits - REACH + most))
    high = max(found[f"{name}_high"], (hits + REACH) / (hits + REACH + fewest))
    top = min(step * math.ceil(100 * high / step), 100)
    limits = step * math.floor(100 * low / step) / 100, top / 100
    if not misses:
        whole = first(tables["case_counts"], label=row["label"], stratifier="all", year=None)
        fewest, most = _hidden_half(found[_SHARES[name][1]], rounding)
        # With most of the cohort reviewed, the estimate is nearly a count.
        if whole["reviewed"] > whole["candidates"] / 2 or most - fewest > WIDEST_SHARE_RANGE * hits:
            return Estimate(None, *limits)
    return Estimate(round(hits / (hits + (fewest + most) / 2), 2), *limits)


def _hidden_half(count: float, rounding: Rounding) -> tuple[int, int]:
    """The half of the hidden range in which a count lies."""
    most = most_hidden(rounding.redact_up_to)
    return (0, most // 2) if round(count) <= most // 2 else (most // 2 + 1, most)


def _harmonic_mean(one: float | None, other: float | None) -> float | None:
    if one is None or other is None:
        return None
    return round(2 * one * other / (one + other), 2) if one + other else 0.0


def confusion_matrix(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Every pair of classes has a row whatever its count, so a row's presence says nothing."""
    for row in tables["confusion_matrix"]:
        n = rounding.show(row["n"])
        # From the rounded charts, at a coarse weight: the exact product would give the count back.
        weight = n and row["weighted"] and float(f"{row['weighted'] / row['n']:.2g}")
        yield row | {"n": n, "weighted": n and weight and BASE * round(n * weight / BASE)}


def model_curves(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """Each step of a curve is a patient, so only points that split the charts coarsely are kept.

    A curve with no such point keeps one row, for its summary.
    """
    current = where(tables["model_curves"], is_current=True)
    # Those whose charts `ppv_report` counts.
    curves = where(current, basis="sample") or where(current, reference="codes")
    for start in where(curves, point=1):
        same = {"model": start["model"], "label": start["label"]}
        whole = first(tables["ppv_report"], stratifier="all", **same)
        cases = rounding.show(whole["tp"] + whole["fn"])
        others = rounding.show(whole["tn"] + whole["fp"])
        if not cases or not others:
            continue
        rows = sorted(where(curves, curve=start["curve"], **same), key=lambda row: row["point"])
        if start["curve"] == "calibration":
            points = list(_large_bins(rows, rounding))
        else:
            points = list(_large_steps(rows, cases, others, rounding))
        summary = round(start["summary"], 2)
        for point, place in enumerate(points or [{"x": None, "y": None}], start=1):
            yield start | place | {"point": point, "summary": summary}


def _large_bins(rows: list[Row], rounding: Rounding) -> Iterator[Row]:
    for row in rows:
        hits, misses = (rounding.show(share * row["n"]) for share in (row["y"], 1 - row["y"]))
        if hits and misses:
            yield {"x": round(row["x"], 1), "y": round(hits / (hits + misses), 2)}


def _large_steps(rows: list[Row], cases: int, others: int, rounding: Rounding) -> Iterator[Row]:
    passed = 0
    for row in rows:
        x, y, is_roc = row["x"], row["y"], row["curve"] == "roc"
        found = cases * (y if is_roc else x)
        wrong = others * x if is_roc else found * (1 - y) / (y or 1)
        tp, fp = (BASE * round(count / BASE) for count in (found, wrong))
        if all(map(rounding.show, (tp, fp, cases - tp, others - fp, tp + fp - passed))):
            passed = tp + fp
            x, y = (fp / others, tp / cases) if is_roc else (tp / cases, tp / (tp + fp))
            yield {"x": round(x, 2), "y": round(y, 2)}


def review_samples(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """By origin: a sample's name is free text, and its undecided charts are few."""
    for origin in {row["origin"] for row in tables["review_samples"]}:
        rows = where(tables["review_samples"], origin=origin)
        if charts := rounding.show(sum(row["charts"] for row in rows)):
            yield rows[0] | {"charts": charts}


def review_agreement(tables: Tables, rounding: Rounding) -> Iterator[Row]:
    """With few disagreements, kappa tells only which half of the hidden range they are in."""
    for row in tables["review_agreement"]:
        agreed = row["agreement"] * row["charts"]
        same, different = rounding.show(agreed), rounding.show(row["charts"] - agreed)
        released = row | dict.fromkeys(("agreement", "kappa", "kappa_least", "kappa_most"))
        released["charts"] = charts = rounding.show(row["charts"])
        if not charts:
            continue
        if same and row["kappa"] is not None:
            # With no disagreement at all, kappa says nothing of chance; a half is the usual case.
            chance = (
                round((1 - row["agreement"]) / (1 - row["kappa"]), 1) if row["kappa"] < 1 else 0.5
            )
            fewest, most = _hidden_half(row["charts"] - agreed, rounding)
            if different:
                released["agreement"] = round(same / (same + different), 2)
                released["kappa"] = _kappa(different / (same + different), chance)
            else:
                if most - fewest <= WIDEST_KAPPA_RANGE * charts * chance:
                    released["kappa"] = _kappa((fewest + most) / 2 / charts, chance)
                released["kappa_least"] = _kappa(most / charts, chance)
                released["kappa_most"] = _kappa(fewest / charts, chance)
        yield released


def _kappa(discord: float, by_chance: float) -> float | None:
    return round(max(1 - discord / by_chance, -1), 2) if by_chance else None
