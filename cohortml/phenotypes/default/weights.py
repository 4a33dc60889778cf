"""How much each mention counts: by what it says, who says it, and what is said later.

The constants are beliefs about clinical notes in general. They make a model that works before it
has seen a label; labels then correct it, concept by concept and source by source.
"""

from dataclasses import dataclass

import numpy as np

from cohortml.phenotypes.default.reading import SURE, ChartText, Source
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.text.mentions.status import Context, Status

# How far a mention asserts its concept. A defect that was repaired, or has gone, is still a case.
_ASSERTION = {
    Context.FINDING: 1.0,
    Context.REPAIRED: 1.3,
    Context.RESOLVED: 0.9,
    Context.PROBABLE: 0.55,
    Context.POSSIBLE: 0.3,
    Context.NEGATED: -0.8,
    Context.RETRACTED: -1.0,
}
ASSERTION = np.array([_ASSERTION.get(context, 0.0) for context in Context])
# By Size: what it does to an assertion.
SIZE_FACTOR = np.array([1.0, 0.6, 0.9, 1.4])
# By Source.
RELIABILITY = np.array([1.0, 0.8, 0.4, 0.2, 0.1])
CONCLUSION_BONUS = 1.5
# What a mention keeps of its weight once a reliable later note has spoken of the same class.
KEPT_WHEN_SUPERSEDED = 0.4
# What it keeps when the chart shows that its term names something else.
KEPT_WHEN_EXPLAINED = 0.2


@dataclass(frozen=True)
class WeightedMentions:
    """One entry for each mention of some charts."""

    chart: np.ndarray
    # In `ChartText.all_mentions`.
    row: np.ndarray
    # Counts the notes that have a mention, through all the charts.
    note: np.ndarray
    concept: np.ndarray
    status: np.ndarray
    context: np.ndarray
    size: np.ndarray
    source: np.ndarray
    # Of its source alone.
    reliability: Floats
    # Lower if the chart explains it away, and 0 for a mention that says nothing of the patient.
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
    chart, row, concept, status, context, size, is_acquired, source, in_conclusion, note, age = (
        text.mentions(
            *("concept", "status", "context", "size", "is_acquired"),
            *("source", "in_conclusion", "note", "age_days"),
        )
    )
    concepts, pointing = phenotype.concepts.values(), pointers(phenotype)
    trust = RELIABILITY[source] * np.where(in_conclusion, CONCLUSION_BONUS, 1)
    # A list repeats a code's title for anyone, but names a repair only for those who had one.
    trust = np.maximum(trust, RELIABILITY[Source.GENERALIST] * (status == Status.REPAIRED))
    reliability = trust.copy()
    trust *= (text.all_mentions["confidence"].to_numpy()[row] / SURE).clip(max=1) ** 2
    trust[(status == Status.UNCERTAIN) & (ASSERTION[context] == 0)] = 0

    counts_acquired = np.array([own.acquired_counts for own in concepts], bool)[concept]
    is_acquired = is_acquired & (status <= Status.REPAIRED) & ~counts_acquired
    normal_until = np.array([own.normal_until_days for own in concepts])[concept]
    has_passed = (normal_until > 0) & (context == Context.RESOLVED)
    is_explained = _explained(
        phenotype, len(text), chart, concept, status, source, is_acquired | has_passed
    )
    is_explained |= age < normal_until
    is_explained &= (normal_until == 0) | (context != Context.REPAIRED)
    trust[is_explained & (ASSERTION[context] > 0)] *= KEPT_WHEN_EXPLAINED
    trust[is_acquired] = 0

    forces = ASSERTION[:, None] * pointing[:, None, :]
    # Denying a concept does not argue for the class that it points away from.
    denials_count = np.array([own.denial_counts for own in concepts], bool)
    denials = forces[:, ASSERTION < 0].clip(max=0)
    forces[:, ASSERTION < 0] = denials * denials_count[:, None, None]
    force = forces[concept, context] * trust[:, None]
    force = np.where(force > 0, force * SIZE_FACTOR[size, None], force)

    opens_note = (np.diff(note, prepend=-1) != 0) | (np.diff(chart, prepend=-1) != 0)
    firsts, note = np.flatnonzero(opens_note), np.cumsum(opens_note) - 1
    so_far = np.add.reduceat(np.abs(force), firsts).clip(max=1).cumsum(axis=0)
    later = so_far[note[np.searchsorted(chart, chart, "right") - 1]] - so_far[note]
    bears_on = (pointing != 0) | ~pointing.any(axis=1, keepdims=True)
    recency = KEPT_WHEN_SUPERSEDED ** (later * bears_on[concept]).max(axis=1)
    return WeightedMentions(
        chart, row, note, concept, status, context, size, source, reliability, trust, force, recency
    )


def _explained(
    phenotype: Phenotype,
    charts: int,
    chart: np.ndarray,
    concept: np.ndarray,
    status: np.ndarray,
    source: np.ndarray,
    is_spurious: np.ndarray,
) -> np.ndarray:
    """Whether a mention's chart shows elsewhere that its term names something else."""

    def in_chart(chosen: np.ndarray) -> np.ndarray:
        has = np.zeros((charts, len(phenotype.concepts)), bool)
        has[chart[chosen], concept[chosen]] = True
        return has

    names = list(phenotype.concepts)
    explains = [name in own.explained_by for name in names for own in phenotype.concepts.values()]
    stated = in_chart((status <= Status.REPAIRED) & (source <= Source.GENERALIST))
    explained = in_chart(is_spurious) | stated @ np.reshape(explains, (len(names),) * 2).astype(
        bool
    )
    # A specialist's "ASD" is the heart's, even for a child who also has autism.
    has_other_sense = in_chart(status == Status.OTHER_MEANING)[chart, concept]
    found: np.ndarray = explained[chart, concept] | has_other_sense & (source > Source.SPECIALIST)
    return found
