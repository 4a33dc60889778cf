"""What do second readings and adjudication do for the counts when reviewers err?

python -m benchmarks.studies.second_reading [REVIEWS]

Every reading, the adjudicator's too, is wrong with the same chance, independently of the others.
"""

import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks.studies.hospital import MEMBERS, PHENOTYPE, hospital
from cohortml.estimation.totals import Corrector
from cohortml.review.answers import Answer
from cohortml.review.ledger import Ledger
from cohortml.review.samples import Sample, Tie

CHARTS, ERROR = 600, 0.05
CLASSES = PHENOTYPE.classes


def read(truth, rng):
    return (truth + (rng.random(len(truth)) < ERROR) * rng.integers(1, 3, len(truth))) % 3


def read_again(rows, first, truth, predicted, rng):
    """The classes once every reading that the ledger asks for is done, and how many there were."""
    drawn = {"patient_id": list(map(str, rows)), "position": np.arange(len(rows)) + 1}
    members = pa.table(drawn | {"readings": [1] * len(rows)})
    sample = Sample(f"s{rng.integers(10**9)}", PHENOTYPE.name, "random", 0, members)
    ties = {(sample.sample_id, str(row)): Tie(prediction=CLASSES[predicted[row]]) for row in rows}
    answers, classes = [], dict(zip(rows, first, strict=True))
    while (ledger := Ledger([sample], tuple(answers), ties)).due:
        for chart, reading in ledger.due.items():
            patient = ledger.asked[chart][1]
            label = CLASSES[classes[int(patient)]]
            answers.append(Answer(patient, label, sample.sample_id, reading, reading))
        classes = read(truth, rng)
    return [CLASSES.index(ledger.charts[str(row)].verdict) for row in rows], len(answers)


def replicate(site, rng):
    """For one reading and for the default: each class's error, whether it covers, readings."""
    review = site.review(rng, CHARTS)
    rows = np.flatnonzero(review.weights > 0)
    first = read(site.truth[rows], rng)
    again = read_again(rows, first, site.truth, site.probabilities.argmax(axis=1), rng)
    cases, found = np.bincount(site.truth), []
    for classes, readings in ((first, len(rows)), again):
        labelled = review.classes.copy()
        labelled[rows] = classes
        corrector = Corrector(site.probabilities, MEMBERS, replace(review, classes=labelled))
        value, low, high = (part[:3] for part in corrector.totals(np.arange(len(labelled)))[:3])
        found.append([*(value / cases - 1), *((low <= cases) & (cases <= high)), readings])
    return found


def main(repeats=500):
    site, rng = hospital(), np.random.default_rng(0)
    print(f"{CHARTS} of {len(site.truth)} simulated candidates; {ERROR:.0%} of readings wrong.\n")
    columns = " | ".join(f"{name}: bias (coverage)" for name in CLASSES)
    print(f"| Review | Readings | {columns} |\n|---|--:|--:|--:|--:|")
    found = np.mean([replicate(site, rng) for _ in range(repeats)], axis=0)
    for name, row in zip(("One reading", "The default"), found, strict=True):
        figures = " | ".join(f"{row[at]:+.1%} ({row[at + 3]:.1%})" for at in range(3))
        print(f"| {name} | {row[6]:.0f} | {figures} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
