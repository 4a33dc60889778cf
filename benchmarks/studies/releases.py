"""What a release keeps of a small review, and what five hospitals' releases pool to.

python -m benchmarks.studies.releases [REVIEWS]
"""

import sys

import numpy as np
import pyarrow as pa

from benchmarks.studies.hospital import CHARTS, PHENOTYPE, Hospital, hospital
from cohortml.disclosure import accuracy, counts, pooling
from cohortml.disclosure.rounding import Rounding
from cohortml.estimation.accuracy import ppv_rows
from cohortml.estimation.cases import Cases
from cohortml.estimation.counts import count_rows
from cohortml.estimation.smoothed import smoothed_rows
from cohortml.estimation.totals import Corrector, Review
from cohortml.report.results import Row, where

CLASSES = np.array(PHENOTYPE.classes)
HOSPITALS = 5


def fitted(site: Hospital, review: Review) -> Cases:
    called = CLASSES[site.probabilities.argmax(axis=1)]
    cohort = site.cohort.append_column("model_label", pa.array(called))
    cohort = cohort.append_column("rule_label", pa.repeat("asd", len(called)))
    return Cases(PHENOTYPE, cohort, site.probabilities, review)


def released(rows: list[Row], rng: np.random.Generator) -> list[Row]:
    rows = [
        {"phenotype": PHENOTYPE.name} | dict.fromkeys(("rate", "denominator")) | r for r in rows
    ]
    return list(counts.case_counts({"case_counts": rows}, Rounding(10, rng.bytes(32)), []))


def accuracy_release(site: Hospital, cases: Cases, rng: np.random.Generator) -> tuple[Row, Row]:
    """The model's row of `ppv_report` for `asd`, inside the institution and as it is released."""
    review, whole = cases.direct.review, cases.whole
    assert whole is not None
    rows = np.flatnonzero(review.weights)
    labels = pa.array(CLASSES[review.classes[rows]], mask=~review.known[rows])
    charts = pa.table(
        {"label": labels, "weight": review.weights[rows], "origin": ["random"] * len(rows)}
    )
    exact = ppv_rows(PHENOTYPE, charts, cases.cohort["model_label"].take(rows)).to_pylist()[0]
    exact |= {"model": "default", "is_current": True, "reference": "review"}
    count = {name: float(values[0]) for name, values in whole._asdict().items()}
    count |= {"label": "asd", "stratifier": "all", "year": None, "candidates": len(site.truth)}
    count |= {"reviewed": exact["n"], "classified": (site.probabilities.argmax(axis=1) == 0).sum()}
    tables = {"ppv_report": [exact], "case_counts": [count]}
    tables["smoothed_accuracy"] = smoothed_rows(cases)
    return exact, next(accuracy.ppv_report(tables, Rounding(10, rng.bytes(32))))


def one_hospital(site: Hospital, repeats: int, charts: int) -> str:
    rng = np.random.default_rng(0)
    called, true = site.probabilities.argmax(axis=1) == 0, site.truth == 0
    actual = {"ppv": true[called].mean(), "sensitivity": called[true].mean()}
    years, rows, clues = [], [], []
    for repeat in range(repeats):
        cases = fitted(site, site.review(rng, charts, undecided=0.1))
        exact, row = accuracy_release(site, cases, rng)
        rows.append(row)
        clues.append([1, row["ppv"] or 0, exact["tp"] + exact["fp"], exact["fp"]])
        if repeat % 25 == 0:
            yearly = where(released(count_rows(cases), rng), stratifier="all", label="asd")
            years += [r["corrected"] is not None for r in yearly if r["year"]]
    figures = [f"{len(true):,}", str(charts), f"{np.mean(years):.0%}"]
    for name, share in actual.items():
        value, low, high = (np.array([r[name + end] for r in rows], float) for end in counts.ENDS)
        figures.append(f"{share:.0%}: {np.mean(~np.isnan(value)):.0%}")
        covered = np.mean((low <= share) & (share <= high))
        figures.append(f"{100 * np.nanmean(high - low):.0f} ({covered:.1%})")
    # A reader who has all of these reviews to learn from, and knows the charts that were called.
    *known, errors = np.transpose(clues)
    design = np.column_stack([*known, known[1] * known[2]])
    right = np.mean(np.round(design @ np.linalg.lstsq(design, errors)[0]) == errors)
    blind = np.bincount(errors.astype(int)).max() / repeats
    return " | ".join([*figures, f"{right:.0%} ({blind:.0%})"])


def pooled(parts: list[Hospital], repeats: int, charts: int, **options: float) -> str:
    rng, found = np.random.default_rng(0), []
    cases = sum((part.truth == 0).sum() for part in parts)
    members = fitted(parts[0], parts[0].review(rng, charts)).members
    for _ in range(repeats):
        releases = {}
        for number, part in enumerate(parts):
            direct = Corrector(part.probabilities, members, part.review(rng, charts, **options))
            everyone = np.arange(len(part.truth))
            totals = direct.totals(everyone)
            assert totals is not None
            row = {name: float(values[0]) for name, values in totals._asdict().items()}
            row |= {"label": "asd", "is_class": True, "stratifier": "all", "stratum": "all"}
            row |= {
                "year": None,
                "year_basis": "index",
                "reason": None,
                "candidates": len(everyone),
            }
            row |= direct.tally(everyone) | dict.fromkeys(("coded", "classified", "confirmed"), 0)
            releases[str(number)] = {"case_counts": released([row], rng)}
        (total,) = pooling.pooled_counts(releases)
        found.append([total["corrected_low"] - cases, total["corrected_high"] - cases])
    low, high = np.transpose(found)
    return f"{cases} | {np.mean(high - low):.0f} | {np.mean((low <= 0) & (high >= 0)):.1%}"


def main(repeats: int = 500) -> None:
    site = hospital()
    order = np.random.default_rng(0).permutation(len(site.truth))
    fifths = [site.take(rows) for rows in np.array_split(order, HOSPITALS)]
    shares = "PPV: released | Width (coverage) | Sensitivity: released | Width (coverage)"
    print(f"| Candidates | Charts | Years kept | {shares} | False positives guessed (blind) |")
    for part, charts in ((site, CHARTS), (fifths[0], CHARTS), (fifths[0], 150)):
        print(f"| {one_hospital(part, repeats, charts)} |", flush=True)
    print("\n| Five hospitals | Cases | Width | Coverage |\n|---|--:|--:|--:|")
    print(f"| A fifth, and 40 charts each | {pooled(fifths, repeats, CHARTS // HOSPITALS)} |")
    print(f"| A fifth, and 200 charts each | {pooled(fifths, repeats, CHARTS)} |")
    skewed = pooled([site] * HOSPITALS, repeats, CHARTS, undecided=0.1, case_ratio=3)
    print(f"| The cohort and 200 charts each, 10% undecided, cases thrice as often | {skewed} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
