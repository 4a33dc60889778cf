"""The model that needs no labels: the definition's concepts, adjudicated as a reviewer would."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cohortml.phenotypes.charts import Charts, Rows
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.default.weights import WeightedMentions, weight_mentions
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats, Prediction
from cohortml.text.mentions.status import Context, Status

# Mentions add up as a norm of this order, so that many weak ones do not outvote a strong one.
NORM = 6
# Trust is relative to the best source on that class, and on any class, but to this at least.
LEAST_BEST_TRUST = 0.3
# What a mention keeps when a later one, at least as strong, says the opposite.
KEPT_WHEN_CONTRADICTED = 0.4
# What a denial keeps beside a repair, or beside a finding in the same note: "left effusion, none
# on the right".
KEPT_BESIDE_FINDING = 0.4
# Evidence of 1 is a plain statement by the chart's best source. A class has even odds at
# THRESHOLD, and its log odds approach CONFIDENCE either way.
THRESHOLD, STEEPNESS, CONFIDENCE = 0.42, 3.0, 4.0


def has_label_free_model(phenotype: Phenotype) -> bool:
    return any(concept.points_to for concept in phenotype.concepts.values())


def beyond_concepts(phenotype: Phenotype, classes: Rows, rule: Rows) -> NDArray[np.bool_]:
    """Where the notes found nothing, and the code-only rule gives a class that has no concept."""
    unclaimed, rest = _unclaimed(phenotype)
    return np.asarray((classes == rest) & (rule != rest) & np.isin(rule, unclaimed))


def _unclaimed(phenotype: Phenotype) -> tuple[list[int], int]:
    """The classes that no concept points to, and the class of a chart without evidence."""
    claimed = {concept.points_to for concept in phenotype.concepts.values()}
    unclaimed = [index for index, name in enumerate(phenotype.classes) if name not in claimed]
    last = phenotype.classes.index(phenotype.rule[-1].label)
    return unclaimed, last if last in unclaimed or not unclaimed else unclaimed[-1]


def predict_label_free(phenotype: Phenotype, charts: Charts) -> Prediction:
    found = weight_mentions(phenotype, chart_text(phenotype, charts, needs_words=False))
    scores = label_free_scores(phenotype, class_evidence(phenotype, found, len(charts)))
    probabilities = special.softmax(scores, axis=1)
    return Prediction(probabilities, probabilities)


def class_evidence(phenotype: Phenotype, found: WeightedMentions, charts: int) -> Floats:
    """Charts by classes: the best evidence for the class, less the best against it."""
    best = _greatest(found.reliability[:, None] * (found.force != 0), found.chart)
    best = best.clip(LEAST_BEST_TRUST)
    best = np.sqrt(best * best.max(axis=1, keepdims=True))
    force = found.force / best[found.chart]
    pro, con = force.clip(0), (-force).clip(0)

    is_gone = (found.status == Status.REPAIRED)[:, None]
    is_denial = (found.context == Context.NEGATED)[:, None]
    is_finding = (found.context == Context.FINDING)[:, None]
    explained = np.maximum(
        _greatest(pro * is_gone, found.chart)[found.chart],
        _greatest(pro * is_finding, found.note)[found.note],
    )
    # "The ASD proved to be a secundum defect" refines a diagnosis, and withdraws nothing.
    is_refined = (found.context == Context.RETRACTED) & (np.roll(found.note, -1) == found.note)
    is_refined = is_refined[:, None] & (np.roll(pro * is_finding, -1, axis=0) >= con)
    # Once a finding has gone by itself, normal anatomy is what one expects.
    resolved = _greatest(pro * (found.context == Context.RESOLVED)[:, None], found.chart)
    is_expected = is_denial & (explained >= con) | (resolved[found.chart] >= con)
    con = np.where(is_expected, KEPT_BESIDE_FINDING * con, con) * ~is_refined
    kept_pro, kept_con = (
        KEPT_WHEN_CONTRADICTED ** (_later(other, found) / own.clip(1e-9)).clip(max=1)
        for own, other in ((pro, con), (con, pro))
    )
    pro, con = (
        _reduced(np.add, own**NORM, found.chart, charts) ** (1 / NORM)
        for own in (pro * np.where(is_gone, 1, kept_pro), con * kept_con)
    )
    balance: Floats = pro - con
    return balance


def label_free_scores(phenotype: Phenotype, evidence: Floats) -> Floats:
    """Centred log probabilities. A chart without evidence goes to a class that needs none."""
    # The other classes' log odds are against that one.
    unclaimed, rest = _unclaimed(phenotype)
    scores = CONFIDENCE * np.tanh(STEEPNESS * (evidence - THRESHOLD)) + evidence.clip(0, 2)
    # Silence says little against a class that no concept could have spoken for.
    scores[:, unclaimed] = evidence[:, [rest]].clip(-1, 0) + evidence[:, unclaimed] - 1
    scores[:, rest] = baseline = outranked = evidence[:, rest].clip(-1, 2)
    for index in map(phenotype.classes.index, reversed(phenotype.precedence)):
        if index != rest:
            # Its odds hold against all the classes after it together.
            scores[:, index] += outranked - baseline
            outranked = np.logaddexp(outranked, scores[:, index])
    centred: Floats = scores - scores.mean(axis=1, keepdims=True)
    return centred


def _reduced(how: np.ufunc, values: Floats, groups: np.ndarray, count: int) -> Floats:
    """A row for each group, given rows in the order of their groups."""
    firsts, reduced = (
        np.flatnonzero(np.diff(groups, prepend=-1)),
        np.zeros((count, values.shape[1])),
    )
    reduced[groups[firsts]] = how.reduceat(values, firsts)
    return reduced


def _greatest(values: Floats, groups: np.ndarray) -> Floats:
    return _reduced(np.maximum, values, groups, groups.max(initial=0) + 1)


def _later(values: Floats, found: WeightedMentions) -> Floats:
    """For each mention, the greatest of the values in its chart's later notes."""
    by_note = _greatest(values, found.note)
    chart = np.zeros(len(by_note), np.intp)
    chart[found.note] = found.chart
    later, step = np.zeros_like(by_note), 1
    later[:-1] = by_note[1:] * (chart[:-1] == chart[1:])[:, None]
    # Each pass doubles how far ahead a note sees.
    while (same := chart[:-step] == chart[step:]).any():
        later[:-step] = np.maximum(later[:-step], later[step:] * same[:, None])
        step *= 2
    return later[found.note]
