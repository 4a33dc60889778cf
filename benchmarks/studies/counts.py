"""The headline interval, and yearly and site counts, over many simulated reviews of 200 charts.

python -m benchmarks.studies.counts [REVIEWS [RETRAINED]]
"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.studies.hospital import MEMBERS, PHENOTYPE, Hospital, hospital, trained
from cohortml.estimation.cases import Cases
from cohortml.estimation.counts import checked
from cohortml.estimation.small_area import indicator
from cohortml.estimation.strata import groups
from cohortml.estimation.totals import Corrector, Review, Totals
from cohortml.phenotypes.model import Labels

ORDINARY = {"undecided": 0.1, "growth": 0.06}
REVIEWS: dict[str, dict[str, float]] = {
    "Every chart decided": {},
    "10% undecided": {"undecided": 0.1},
    "And 6% more candidates since the draw": ORDINARY,
    "And cases three times as likely to be undecided": ORDINARY | {"case_ratio": 3},
    "10% undecided, and 24% more candidates": {"undecided": 0.1, "growth": 0.24},
}
Replicate = Callable[[np.random.Generator], tuple[Hospital, Review]]


def headline(replicate: Replicate, repeats: int) -> str:
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        site, review = replicate(rng)
        totals = Corrector(site.probabilities, MEMBERS, review).totals(np.arange(len(site.truth)))
        assert totals is not None
        found.append([*(part[0] for part in totals), (site.truth == 0).sum()])
    value, low, high, _, _, least, most, _, cases = np.transpose(found)
    covered = np.mean((low <= cases) & (cases <= high))
    widths = f"{np.mean(high - low):.0f} | {covered:.1%} | {np.mean(most - least):.0f}"
    return f"{np.mean(value - cases):+.0f} | {widths}"


def errors(site: Hospital, review: Review, members: list[np.ndarray]) -> np.ndarray:
    """Each cell's count and limits as `case_counts` gives them, less its true cases."""
    cases, found = Cases(PHENOTYPE, site.cohort, site.probabilities, review), []
    assert cases.corrected is not None
    modelled = cases.corrected.counts(indicator(members, len(site.truth)))
    for at, rows in enumerate(members):
        totals, direct = Totals._make(part[at] for part in modelled), cases.direct.totals(rows)
        totals = checked(totals, direct) if direct else totals
        found.append([part[0] - (site.truth[rows] == 0).sum() for part in totals[:3]])
    return np.transpose(found)


def cells(replicate: Replicate, repeats: int) -> str:
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        site, review = replicate(rng)
        years = [np.flatnonzero(site.years == year) for year in np.unique(site.years)]
        found.append(errors(site, review, [*years, *groups(site.cohort["site"]).values()]))
    figures = []
    for error, low, high in np.split(np.swapaxes(found, 0, 1), [len(years)], axis=2):
        covered = ((low <= 1e-9) & (high >= -1e-9)).mean(axis=0)
        figures += [f"{np.sqrt(np.mean(error**2)):.1f}", f"{np.mean(high - low):.1f}"]
        figures.append(f"{covered.mean():.1%} ({covered.min():.1%})")
    return " | ".join(figures)


def fixed(site: Hospital, **review: float) -> Replicate:
    return lambda rng: (site, site.review(rng, **review))


def with_targeted(site: Hospital, labels: int = 400) -> Replicate:
    """After the sample, the closest calls are read too."""

    def replicate(rng: np.random.Generator) -> tuple[Hospital, Review]:
        review = site.review(rng)
        rest = np.flatnonzero(review.weights == 0)
        chosen = rest[np.argsort(site.probabilities[rest].max(axis=1))[:labels]]
        review.classes[chosen] = site.truth[chosen]
        return site, review

    return replicate


def broken(site: Hospital, where: np.ndarray, how: str) -> Replicate:
    return fixed(site.broken(where, how, np.random.default_rng(0)))


def retrained(site: Hospital, repeats: int) -> Callable[[], Replicate]:
    """The model learns from the very charts that correct it. Gives the same ones to each table."""
    rng, replicates = np.random.default_rng(1), []
    for _ in range(repeats):
        review = site.review(rng, **ORDINARY)
        rows = np.flatnonzero(review.known)
        scores = trained(rows, Labels(site.truth[rows], review.weights[rows])).probabilities
        replicates.append((replace(site, probabilities=scores), review))
    return lambda: lambda _, each=iter(replicates): next(each)  # noqa: B008


def main(repeats: int = 500, retrainings: int = 10) -> None:
    site = hospital()
    again = retrained(site, retrainings)
    name_again = f"10% undecided, 6% more, retrained ({retrainings} reviews)"
    print(f"{(site.truth == 0).sum()} cases among {len(site.truth)} candidates.\n")
    print("| Review | Mean error | Width | Coverage | Width of the bounds |\n|---|--:|--:|--:|--:|")
    for name, review in REVIEWS.items():
        print(f"| {name} | {headline(fixed(site, **review), repeats)} |", flush=True)
    print(f"| Every chart decided, and 400 targeted | {headline(with_targeted(site), repeats)} |")
    print(f"| {name_again} | {headline(again(), retrainings)} |")

    print("\n| Review | Year: RMSE | Width | Coverage (lowest) | Site: RMSE | Width | Coverage |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    late, there = site.years >= 2022, np.asarray(site.cohort["site"]) == "Community Hospital"
    for name, replicate in {
        "Every chart decided": fixed(site),
        "10% undecided, 6% more candidates": fixed(site, **ORDINARY),
        "From 2022, the scores are noise": broken(site, late, "blind"),
        "From 2022, the odds are 20 times too low": broken(site, late, "misses"),
        "At one site, the scores are noise": broken(site, there, "blind"),
        "At one site, the odds are 20 times too low": broken(site, there, "misses"),
    }.items():
        print(f"| {name} | {cells(replicate, repeats)} |", flush=True)
    print(f"| {name_again} | {cells(again(), retrainings)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
