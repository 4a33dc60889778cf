"""What a release keeps of a review of 200 charts, and what five hospitals' releases pool to.

python -m benchmarks.studies.releases [REVIEWS]
"""

import sys

import numpy as np
import pyarrow as pa

from benchmarks.studies.hospital import CHARTS, PHENOTYPE, Hospital, hospital
from cohortml.disclosure import counts, pooling
from cohortml.disclosure.rounding import Rounding
from cohortml.estimation.cases import Cases
from cohortml.estimation.counts import count_rows
from cohortml.estimation.smoothed import smoothed_rows
from cohortml.estimation.totals import Corrector, Review
from cohortml.report.results import Row, first, where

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


def one_hospital(site: Hospital, repeats: int) -> None:
    rng, called, true = (
        np.random.default_rng(0),
        site.probabilities.argmax(axis=1) == 0,
        site.truth == 0,
    )
    actual = {"ppv": true[called].mean(), "sensitivity": called[true].mean()}
    shown, figures, charts = [], [], []
    for repeat in range(repeats):
        review = site.review(rng, undecided=0.1)
        cases = fitted(site, review)
        row = first(smoothed_rows(cases), label="asd", classified_by="model_label")
        figures.append([[row[n + end] - actual[n] for end in ("_low", "_high")] for n in actual])
        read = review.known & called
        charts.append([1, round(row["ppv"], 2), read.sum(), (read & ~true).sum()])
        if repeat % 10 == 0:
            yearly = where(released(count_rows(cases), rng), stratifier="all", is_class=True)
            shown += [(r["label"], r["corrected"] is not None) for r in yearly if r["year"]]
    for label in CLASSES:
        print(f"Years of {label} kept: {np.mean([s for c, s in shown if c == label]):.0%}")
    for name, (low, high) in zip(actual, np.transpose(figures, (1, 2, 0)), strict=True):
        covered = np.mean((low <= 0) & (high >= 0))
        print(f"Smoothed {name}: width {np.mean(high - low):.3f}, coverage {covered:.1%}")
    # A reader who has all of these reviews to learn from, and knows the charts that were called.
    *known, errors = np.transpose(charts)
    design = np.column_stack([*known, known[1] * known[2]])
    right = np.mean(np.round(design @ np.linalg.lstsq(design, errors)[0]) == errors)
    blind = np.bincount(errors.astype(int)).max() / repeats
    print(f"The hidden false positives are guessed {right:.0%} of the time, and {blind:.0%} blind")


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
    one_hospital(site, repeats)
    order = np.random.default_rng(0).permutation(len(site.truth))
    fifths = [site.take(rows) for rows in np.array_split(order, HOSPITALS)]
    print("\n| Five hospitals | Cases | Width | Coverage |\n|---|--:|--:|--:|")
    print(f"| A fifth, and 40 charts each | {pooled(fifths, repeats, CHARTS // HOSPITALS)} |")
    print(f"| A fifth, and 200 charts each | {pooled(fifths, repeats, CHARTS)} |")
    skewed = pooled([site] * HOSPITALS, repeats, CHARTS, undecided=0.1, case_ratio=3)
    print(f"| The cohort and 200 charts each, 10% undecided, cases thrice as often | {skewed} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
