"""What a chart's mentions say for and against each class.

The constants are beliefs about clinical notes in general. They make a model that works before it
has seen a label; labels then correct it, concept by concept and source by source.
"""

from itertools import product

import numpy as np

from cohortml.phenotypes.default.logistic import Features
from cohortml.phenotypes.default.reading import ChartText, Source
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.text.mentions.status import Status

# By Status: how far a mention asserts its concept. A repaired defect is still a case.
ASSERTION = np.array([1.0, 1.3, 0.3, -0.7, 0.0, 0.0])
# By Source.
RELIABILITY = np.array([1.0, 1.0, 0.35, 0.1])
CONCLUSION_BONUS = 1.5
# What a mention keeps of its weight each time a specialist writes again.
KEPT_WHEN_SUPERSEDED = 0.5
COLUMNS = ("concept", "status", "source", "in_conclusion", "superseded")


def pointers(phenotype: Phenotype) -> Floats:
    """Concepts by classes: the strength with which an assertion argues for (+) or against (-)."""
    rows = [
        concept.strength * ((name == concept.points_to) - (name == concept.points_away_from))
        for concept in phenotype.concepts.values()
        for name in phenotype.classes
    ]
    return np.reshape(rows, (-1, len(phenotype.classes)))


def credence(source: np.ndarray, in_conclusion: np.ndarray) -> Floats:
    return RELIABILITY[source] * np.where(in_conclusion, CONCLUSION_BONUS, 1)


def mention_features(phenotype: Phenotype, text: ChartText) -> Features:
    chart, _, concept, status, source, in_conclusion, superseded = text.mentions(*COLUMNS)
    shape = (len(text), len(phenotype.concepts), len(Status), len(Source))
    cells = np.ravel_multi_index((chart, concept, status, source), shape)

    def tally(weights: Floats | None) -> Floats:
        return np.bincount(cells, weights, minlength=np.prod(shape)).reshape(shape).astype(float)

    trust = credence(source, in_conclusion)
    counts, ever = tally(None), tally(trust).sum(axis=3)
    lately = tally(trust * KEPT_WHEN_SUPERSEDED**superseded).sum(axis=3)
    classes = len(phenotype.classes)
    said = [f"{c}: {s.name.lower()}" for c, s in product(phenotype.concepts, Status)]
    where = [f"{name} ({source.name.lower()})" for name, source in product(said, Source)]
    return Features.join(
        [
            *_stances(phenotype, ever, "notes"),
            *_stances(phenotype, lately, "latest notes"),
            Features.of(said, _saturated(ever, len(said)), SPREAD["said"], classes),
            Features.of(
                [f"{n}, lately" for n in said],
                _saturated(lately, len(said)),
                SPREAD["lately"],
                classes,
            ),
            Features.of(where, _saturated(counts, len(where)), SPREAD["where"], classes),
        ]
    )


SPREAD = dict(said=0.5, lately=0.5, where=0.5, stance=0.7, prior=1.0, half=1.5)


def _stances(phenotype: Phenotype, tallies: Floats, name: str) -> list[Features]:
    """For each class: how much argues for it, how much against, and the balance of the two."""
    force = ASSERTION[:, None] * pointers(phenotype)[:, None, :]
    # Denying a concept does not argue for the class that it points away from.
    force[:, Status.NEGATED] = force[:, Status.NEGATED].clip(max=0)
    pro, con = (np.tensordot(tallies, side.clip(0), 2) for side in (force, -force))
    own = np.eye(len(phenotype.classes))
    return [
        Features.of(
            [f"{name} {verb} {c}" for c in phenotype.classes],
            values,
            SPREAD["stance"],
            weight * own * SPREAD["prior"],
        )
        for verb, values, weight in [
            ("argue for", pro / (pro + 1), 1.0),
            ("insist on", np.log1p(pro), 0.5),
            ("argue against", con / (con + 1), -0.5),
            ("on balance favour", (pro - con) / (pro + con + 1), 1.0),
        ]
    ]


def _saturated(tallies: Floats, columns: int) -> Floats:
    """From 0 towards 1: the tenth mention adds less than the first, however long the chart."""
    return (tallies / (tallies + SPREAD["half"])).reshape(-1, columns) * 1.5
