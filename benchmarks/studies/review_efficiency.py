"""How many charts does `default` save? The model learns from the very charts that correct it.

python -m benchmarks.studies.review_efficiency [REVIEWS [SEED]]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.studies.coverage import MEMBERS, PHENOTYPE, plain_width
from cohortml.estimation.totals import Corrector, Review
from cohortml.phenotypes.catalogue import make_model
from cohortml.phenotypes.crossfit import CrossFit, Folds
from cohortml.phenotypes.model import Labels
from cohortml.phenotypes.settings import PhenotypeSettings
from cohortml.review.weights import Round, design_weights
from cohortml.simulation.hospital import simulate
from tests.charts import load_charts, load_labels


def review(charts, truth, size, rng):
    """The first class's limits from one simple random sample, with no other labels."""
    drawn, everyone = rng.choice(len(truth), size, replace=False), np.ones(len(truth), bool)
    design = design_weights([Round(everyone * size / len(truth), ~everyone, drawn)], everyone)
    folds = Folds(charts.take(drawn), Labels(truth[drawn], design.weights[drawn]))
    model = CrossFit.fit(lambda: make_model("default", PHENOTYPE, PhenotypeSettings()), folds)
    sample = Review(np.where(design.weights > 0, truth, -1), *design)
    corrector = Corrector(model.predict(charts).probabilities, MEMBERS, sample)
    totals = corrector.totals(np.arange(len(truth)))
    return totals.corrected_low[0], totals.corrected_high[0]


def main(repeats=20, seed=0):
    with TemporaryDirectory() as folder:
        simulate(Path(folder), patients=6000, seed=seed)
        charts = load_charts(folder, PHENOTYPE)
        rows, labels = load_labels(Path(folder, "truth/labels.csv"), PHENOTYPE, charts)
    assert len(rows) == len(charts)
    cases, rng = (labels.classes == 0).sum(), np.random.default_rng(seed)
    plain = {n: plain_width(cases / len(rows), n, len(rows)) for n in range(50, len(rows), 10)}
    print(f"{cases} cases among {len(rows)} candidates.\n")
    print("| Charts | Width | Plain width | Plain charts for that width | Covered |")
    print("|---|---|---|---|---|")
    for size in (100, 200, 400):
        low, high = np.transpose(
            [review(charts, labels.classes, size, rng) for _ in range(repeats)]
        )
        width = (high - low).mean()
        needed = min(n for n in plain if plain[n] <= width)
        covered = ((low <= cases) & (cases <= high)).sum()
        figures = f"{width:.0f} | {plain[size]:.0f} | {needed} | {covered} of {repeats}"
        print(f"| {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
