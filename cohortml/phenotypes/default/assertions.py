"""Assertion features: what a chart's mentions say of each concept and of each class."""

import math
from itertools import product

import numpy as np
from scipy import sparse

from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.label_free import class_evidence, label_free_scores
from cohortml.phenotypes.default.priors import Features
from cohortml.phenotypes.default.reading import Source, chart_text
from cohortml.phenotypes.default.weights import WeightedMentions, weight_mentions
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.text.mentions.status import Context, Size, Status

# The label-free model is sharp, so the prior mixes it with smoother sums of the same mentions.
LABEL_FREE_PRIOR_MEAN = 0.6
# Prior standard deviations, in log odds.
ASSERTION_PRIOR_SD, CONCEPT_PRIOR_SD = 1.0, 1.0
LABEL_FREE_PRIOR_SD, DETAIL_PRIOR_SD = 0.1, 1.0
# The weight of mentions at which a concept's column reaches half of its greatest value.
HALF_SATURATION = 1.5
# What the statuses do not tell apart.
DETAILS = (Context.RESOLVED, Context.PROBABLE, Context.RETRACTED, *list(Size)[1:])


def mention_features(phenotype: Phenotype, charts: Charts) -> tuple[Features, Features]:
    """Counts of what is said, and the label-free model with the details that it weighs."""
    text = chart_text(phenotype, charts)
    found = weight_mentions(phenotype, text)
    return _counts(phenotype, found, len(text)), _label_free(phenotype, found, len(text))


def _label_free(phenotype: Phenotype, found: WeightedMentions, charts: int) -> Features:
    """Its scores have a positive prior mean, so that a fit starts from that model."""
    evidence, classes = class_evidence(phenotype, found, charts), len(phenotype.classes)
    is_asserted = found.status <= Status.REPAIRED
    cells = (found.chart * len(phenotype.concepts) + found.concept) * len(DETAILS)
    details = [f"{c}: {d.name.lower()}" for c, d in product(phenotype.concepts, DETAILS)]
    tallies = np.zeros(charts * len(details))
    for index, detail in enumerate(DETAILS):
        has = (
            found.context == detail
            if isinstance(detail, Context)
            else (found.size == detail) & is_asserted
        )
        tallies += np.bincount(cells[has] + index, found.trust[has], len(tallies))
    return Features.join(
        [
            Features.of(
                [f"the concepts alone give {name}" for name in phenotype.classes],
                label_free_scores(phenotype, evidence),
                LABEL_FREE_PRIOR_SD,
                LABEL_FREE_PRIOR_MEAN * np.eye(classes),
            ),
            Features.of(
                [f"the best evidence is for {name}" for name in phenotype.classes],
                np.tanh(evidence),
                ASSERTION_PRIOR_SD,
                classes,
            ),
            Features.of(
                details, _saturated(tallies, charts, len(details)), DETAIL_PRIOR_SD, classes
            ),
        ]
    )


def _counts(phenotype: Phenotype, found: WeightedMentions, charts: int) -> Features:
    shape = (charts, len(phenotype.concepts), len(Status))
    cells = np.ravel_multi_index((found.chart, found.concept, found.status), shape)
    size = math.prod(shape)
    ever = np.bincount(cells, found.trust, size)
    lately = np.bincount(cells, found.trust * found.recency, size)
    counts = np.bincount(cells * len(Source) + found.source, found.trust > 0, size * len(Source))
    by_chart = sparse.csr_array(
        (np.ones(len(cells)), (found.chart, np.arange(len(cells)))), (charts, len(cells))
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
            Features.of(said, _saturated(ever, charts, len(said)), CONCEPT_PRIOR_SD, classes),
            Features.of(
                [f"{n}, lately" for n in said],
                _saturated(lately, charts, len(said)),
                CONCEPT_PRIOR_SD,
                classes,
            ),
            Features.of(where, _saturated(counts, charts, len(where)), CONCEPT_PRIOR_SD, classes),
        ]
    )


def _assertion_features(
    phenotype: Phenotype, by_chart: sparse.csr_array, force: Floats, name: str
) -> list[Features]:
    """For each class: how much argues for it, how much against, and the balance of the two."""
    pro, con = by_chart @ force.clip(0), by_chart @ (-force).clip(0)
    return [
        Features.of(
            [f"{name} {verb} {c}" for c in phenotype.classes],
            values,
            ASSERTION_PRIOR_SD,
            mean * np.eye(len(phenotype.classes)),
        )
        for verb, values, mean in [
            ("argue for", pro / (pro + 1), 0.65),
            ("insist on", np.log1p(pro), 0.3),
            ("argue against", con / (con + 1), -0.3),
            ("on balance favour", (pro - con) / (pro + con + 0.5), 0.65),
        ]
    ]


def _saturated(tallies: np.ndarray, rows: int, columns: int) -> sparse.csr_array:
    """From 0 towards 1: the tenth mention adds less than the first, however long the chart."""
    cells = np.flatnonzero(tallies > 0)
    values = tallies[cells] / (tallies[cells] + HALF_SATURATION)
    return sparse.csr_array((values, np.unravel_index(cells, (rows, columns))), (rows, columns))
