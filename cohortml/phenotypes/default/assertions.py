"""What a chart's mentions say for and against each class.

The constants are beliefs about clinical notes in general. They make a model that works before it
has seen a label; labels then correct it, concept by concept and source by source.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.logistic import Features
from cohortml.phenotypes.default.reading import ChartText, Source, chart_text
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.text.mentions.status import Status

# By Status: how far a mention asserts its concept. A repaired defect is still a case.
ASSERTION = np.array([1.0, 1.3, 0.3, -0.7, 0.0, 0.0])
# By Source.
RELIABILITY = np.array([1.0, 0.8, 0.4, 0.15, 0.1])
CONCLUSION_BONUS = 1.5
# What a mention keeps of its weight once a reliable later note has spoken of the same class.
KEPT_WHEN_SUPERSEDED = 0.4
# Prior standard deviations, in log odds.
ASSERTION_PRIOR_SD, CONCEPT_PRIOR_SD = 1.0, 1.0
# The weight of mentions at which a concept's column reaches half of its greatest value.
HALF_SATURATION = 1.5


@dataclass(frozen=True)
class WeightedMentions:
    """One entry for each mention of some charts."""

    chart: np.ndarray
    # In `ChartText.all_mentions`.
    row: np.ndarray
    concept: np.ndarray
    status: np.ndarray
    source: np.ndarray
    trust: Floats
    # A column for each class: how hard the mention argues for (+) or against (-) it.
    force: Floats
    # From 1, when nothing later bears on the same classes, towards 0.
    recency: Floats


def pointers(phenotype: Phenotype) -> Floats:
    """Concepts by classes: the strength with which an assertion argues for (+) or against (-)."""
    rows = [
        concept.strength * ((name == concept.points_to) - (name == concept.points_away_from))
        for concept in phenotype.concepts.values()
        for name in phenotype.classes
    ]
    return np.reshape(rows, (-1, len(phenotype.classes)))


def weight_mentions(phenotype: Phenotype, text: ChartText) -> WeightedMentions:
    columns = ("concept", "status", "source", "in_conclusion", "note")
    chart, row, concept, status, source, in_conclusion, note = text.mentions(*columns)
    trust = RELIABILITY[source] * np.where(in_conclusion, CONCLUSION_BONUS, 1)
    pointing = pointers(phenotype)
    forces = ASSERTION[:, None] * pointing[:, None, :]
    # Denying a concept does not argue for the class that it points away from.
    denials_count = np.array([own.denial_counts for own in phenotype.concepts.values()], bool)
    forces[:, Status.NEGATED] = forces[:, Status.NEGATED].clip(max=0) * denials_count[:, None]
    force = forces[concept, status] * trust[:, None]

    opens_note = (np.diff(note, prepend=-1) != 0) | (np.diff(chart, prepend=-1) != 0)
    firsts, note = np.flatnonzero(opens_note), np.cumsum(opens_note) - 1
    so_far = np.add.reduceat(np.abs(force), firsts).clip(max=1).cumsum(axis=0)
    later = so_far[note[np.searchsorted(chart, chart, "right") - 1]] - so_far[note]
    bears_on = (pointing != 0) | ~pointing.any(axis=1, keepdims=True)
    recency = KEPT_WHEN_SUPERSEDED ** (later * bears_on[concept]).max(axis=1)
    return WeightedMentions(chart, row, concept, status, source, trust, force, recency)


def mention_features(phenotype: Phenotype, charts: Charts) -> Features:
    text = chart_text(phenotype, charts)
    found = weight_mentions(phenotype, text)
    shape = (len(text), len(phenotype.concepts), len(Status))
    cells = np.ravel_multi_index((found.chart, found.concept, found.status), shape)
    size = math.prod(shape)
    ever = np.bincount(cells, found.trust, size)
    lately = np.bincount(cells, found.trust * found.recency, size)
    counts = np.bincount(cells * len(Source) + found.source, minlength=size * len(Source))
    by_chart = sparse.csr_array(
        (np.ones(len(cells)), (found.chart, np.arange(len(cells)))), (len(text), len(cells))
    )
    classes = len(phenotype.classes)
    said = [f"{c}: {s.name.lower()}" for c, s in product(phenotype.concepts, Status)]
    where = [f"{name} ({source.name.lower()})" for name, source in product(said, Source)]
    return Features.join(
        [
            *_assertion_features(phenotype, by_chart, found.force, "notes"),
            *_assertion_features(
                phenotype, by_chart, found.force * found.recency[:, None], "latest notes"
            ),
            Features.of(said, _saturated(ever, len(text), len(said)), CONCEPT_PRIOR_SD, classes),
            Features.of(
                [f"{n}, lately" for n in said],
                _saturated(lately, len(text), len(said)),
                CONCEPT_PRIOR_SD,
                classes,
            ),
            Features.of(
                where, _saturated(counts, len(text), len(where)), CONCEPT_PRIOR_SD, classes
            ),
        ]
    )


def _assertion_features(
    phenotype: Phenotype, by_chart: sparse.csr_array, force: Floats, name: str
) -> list[Features]:
    """For each class: how much argues for it, how much against, and the balance of the two."""
    pro, con = by_chart @ force.clip(0), by_chart @ (-force).clip(0)
    own = np.eye(len(phenotype.classes))
    return [
        Features.of(
            [f"{name} {verb} {c}" for c in phenotype.classes],
            values,
            ASSERTION_PRIOR_SD,
            weight * own,
        )
        for verb, values, weight in [
            ("argue for", pro / (pro + 1), 1.3),
            ("insist on", np.log1p(pro), 0.65),
            ("argue against", con / (con + 1), -0.65),
            ("on balance favour", (pro - con) / (pro + con + 0.5), 1.3),
        ]
    ]


def _saturated(tallies: np.ndarray, rows: int, columns: int) -> sparse.csr_array:
    """From 0 towards 1: the tenth mention adds less than the first, however long the chart."""
    cells = np.flatnonzero(tallies > 0)
    values = tallies[cells] / (tallies[cells] + HALF_SATURATION)
    return sparse.csr_array((values, np.unravel_index(cells, (rows, columns))), (rows, columns))
