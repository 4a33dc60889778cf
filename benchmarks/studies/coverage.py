"""Do the 95% intervals cover the truth? Simulated reviews of one simulated cohort per model.

python -m benchmarks.studies.coverage [REVIEWS]
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from cohortml.estimation.accuracy import metric
from cohortml.estimation.classes import Indices, side_members
from cohortml.estimation.intervals import Floats
from cohortml.estimation.totals import Corrector, Review
from cohortml.phenotypes.definition import load_phenotype
from cohortml.review.frame import Frame, expected_errors
from cohortml.review.weights import Round, design_weights

PHENOTYPE = load_phenotype("chd-asd")
MEMBERS = side_members(PHENOTYPE)
CANDIDATES, TRAINING_LABELS, FEWEST_CHARTS = 5000, 300, 30
MODELS = ("good", "useless", "site-biased")
SITE_SHARES = (0.5, 0.35, 0.15)
CLASS_SHARES = np.array([[0.40, 0.20, 0.40], [0.25, 0.05, 0.70], [0.30, 0.03, 0.67]])


class Cohort(NamedTuple):
    truth: Indices
    probabilities: Floats
    subgroups: dict[str, Indices]
    frame: Frame


def simulate_cohort(model: str) -> Cohort:
    rng = np.random.default_rng(MODELS.index(model))
    size = CANDIDATES + TRAINING_LABELS
    sites = rng.choice(3, size, p=SITE_SHARES)
    truth = rng.multinomial(1, CLASS_SHARES[sites]).argmax(axis=1)
    # The useless model is as confident as the good one, about some other patient.
    seen = rng.permutation(truth) if model == "useless" else truth
    logits = 2.5 * rng.normal(2.5 * np.eye(3)[seen]) + np.log(CLASS_SHARES.mean(axis=0))
    if model == "site-biased":
        logits[:, 0] += np.array([0, -7, 5])[sites]
    probabilities = special.softmax(logits, axis=1)
    # The draw learns how good the model is from labelled patients who are not in the cohort.
    training = np.arange(size) >= CANDIDATES
    errors = expected_errors(probabilities, np.where(training, truth, -1), training * 1.0)
    truth, probabilities, sites = truth[~training], probabilities[~training], sites[~training]
    nobody = np.zeros(CANDIDATES, bool)
    frame = Frame(
        errors[~training],
        probabilities.argmax(axis=1).astype(str),
        has_notes=rng.random(CANDIDATES) < 0.9,
        sites=sites,
        earlier=nobody,
        used=nobody,
        labelled=nobody,
        in_frame=nobody,
    )
    columns = {
        "site": sites,
        "sex": rng.choice(2, CANDIDATES),
        "race": rng.choice(3, CANDIDATES, p=(0.58, 0.32, 0.10)),
    }
    subgroups = {"all": np.arange(CANDIDATES)} | {
        f"{name} {value}": np.flatnonzero(values == value)
        for name, values in columns.items()
        for value in np.unique(values)
    }
    return Cohort(truth, probabilities, subgroups, frame)


def reviews(cohort: Cohort, charts: int, design: str, repeats: int) -> Iterator[Review]:
    rng = np.random.default_rng(charts)
    strata = cohort.frame.allocate(charts)
    for _ in range(repeats):
        if design == "drawn":
            chance, drawn = cohort.frame.draw(strata, rng)
        else:
            chance = np.full(CANDIDATES, charts / CANDIDATES)
            drawn = rng.choice(CANDIDATES, charts, replace=False)
        round_ = Round(chance, cohort.frame.earlier, drawn)
        weights = design_weights([round_], np.ones(CANDIDATES, bool))
        yield Review(np.where(weights.weights > 0, cohort.truth, -1), *weights)


def study(model: str, charts: int, design: str, repeats: int) -> tuple[dict, float]:
    """Whether each interval covered, by (figure, subgroup, side); and the first class's mean
    width, as a share of Wilson's on a simple random sample of as many charts.
    """
    cohort = simulate_cohort(model)
    true, called = MEMBERS[cohort.truth].T, MEMBERS[cohort.probabilities.argmax(axis=1)].T
    actual = {}
    for name, rows in cohort.subgroups.items():
        hits, cases = (true & called)[:, rows].sum(axis=1), true[:, rows].sum(axis=1)
        actual[name] = cases, hits / called[:, rows].sum(axis=1), hits / cases
    covered, widths = defaultdict(list), []
    for review in reviews(cohort, charts, design, repeats):
        corrector = Corrector(cohort.probabilities, MEMBERS, review)
        for name, rows in cohort.subgroups.items():
            sample = rows[review.weights[rows] > 0]
            if len(sample) < FEWEST_CHARTS:
                continue
            totals = corrector.totals(rows)
            assert totals is not None
            if name == "all":
                widths.append(totals.corrected_high[0] - totals.corrected_low[0])
            for side, (cases, ppv, sensitivity) in enumerate(zip(*actual[name], strict=True)):
                low, high = totals.corrected_low[side], totals.corrected_high[side]
                covered["count", name, side].append(low <= cases <= high)
                arrays = true[side, sample], called[side, sample], review.weights[sample]
                for figure, value in (("ppv", ppv), ("sensitivity", sensitivity)):
                    # Without a denominator in the sample, the figure is NULL and claims nothing.
                    if found := metric(figure, *arrays, np.ones(len(sample), bool)):
                        covered[figure, name, side].append(found.low <= value <= found.high)
    return covered, np.mean(widths) / plain_width(true[0].mean(), charts, CANDIDATES)


def plain_width(share: float, charts: int, candidates: int) -> float:
    """Of Wilson's interval for a count from a simple random sample of a finite population."""
    size, z = charts / (1 - charts / candidates), stats.norm.ppf(0.975)
    seen = np.arange(charts + 1) / charts
    widths = 2 * z * np.sqrt(seen * (1 - seen) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    chances = stats.hypergeom.pmf(range(charts + 1), candidates, round(share * candidates), charts)
    return candidates * widths @ chances


def main(repeats: int = 1000) -> None:
    print("Coverage in percent: mean (lowest) over classes and subgroups.\n")
    print("| Model | Charts | Sample | Count | PPV | Sensitivity | Cells under 93% | Width |")
    print("|---|---|---|---|---|---|---|---|")
    for model in MODELS:
        for charts in (100, 400):
            for design in ("drawn", "simple"):
                covered, width = study(model, charts, design, repeats)
                # A subgroup that seldom reaches 30 charts has too few reviews to judge by.
                shares = {k: 100 * np.mean(v) for k, v in covered.items() if len(v) >= repeats / 2}
                cells = [model, charts, design]
                for figure in ("count", "ppv", "sensitivity"):
                    values = [share for key, share in shares.items() if key[0] == figure]
                    cells.append(f"{np.mean(values):.1f} ({min(values):.1f})")
                low = sum(share < 93 for share in shares.values())
                cells += [f"{low} of {len(shares)}", f"{width:.2f}"]
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
