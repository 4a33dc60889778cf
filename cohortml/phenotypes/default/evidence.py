"""The few passages and codes that most support or contradict each patient's label.

They come from the definition, not from a model's weights, so they serve any model, and none.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.cascade.code_counts import CodeCounts, code_sets
from cohortml.phenotypes.charts import Charts
from cohortml.phenotypes.default.reading import chart_text
from cohortml.phenotypes.default.weights import WeightedMentions, pointers, weight_mentions
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.model import Floats
from cohortml.records.codes import dotted
from cohortml.text.mentions.status import Status

MOST_SUPPORTING, MOST_CONTRADICTING = 3, 2
# Beside a mention that bears on the label itself: one for another class, one against another
# class, and one that explains why a term does not count.
FOR_ANOTHER, AGAINST_ANOTHER, EXPLAINS = 0.5, 0.2, 0.05
# A superseded finding is still what a reviewer most needs to weigh.
LEAST_RECENCY = 0.5
# Of the chart's strongest passage. A weaker one would only cost the reviewer time.
LEAST_SHARE = 0.1
CHARACTERS_BEFORE, LONGEST_PASSAGE = 110, 280
EVIDENCE = pa.schema(
    {"patient_id": pa.string(), "rank": pa.int32()}
    | dict.fromkeys(
        ("note_id", "passage", "concept", "status", "system", "code", "direction"), pa.string()
    )
)


def find_evidence(phenotype: Phenotype, charts: Charts, labels: np.ndarray) -> pa.Table:
    """Rows of `cohort_evidence`, given each chart's class index: passages, then codes."""
    parts = [_passages(phenotype, charts, labels), _codes(phenotype, charts, labels)]
    rows = pa.concat_tables(parts, promote_options="default").sort_by("chart")
    chart = rows["chart"].to_numpy()
    added = {
        "patient_id": charts.patients["patient_id"].take(chart),
        "rank": _places(chart) + 1,
        "direction": pc.if_else(rows["supports"], "supports", "contradicts"),
    }
    return pa.table(
        [added[name] if name in added else rows[name] for name in EVIDENCE.names], EVIDENCE
    )


def _places(groups: np.ndarray) -> np.ndarray:
    """How many entries of the same group come before each."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int32)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _support(phenotype: Phenotype, found: WeightedMentions, label: np.ndarray) -> Floats:
    """How much each mention supports (+) or contradicts (-) its chart's label."""
    own, others = found.force[np.arange(len(label)), label], found.force.sum(axis=1)
    support = np.where(own != 0, own, -others * np.where(others > 0, FOR_ANOTHER, AGAINST_ANOTHER))
    pointing = pointers(phenotype)[found.concept]
    is_not_theirs = (found.status >= Status.SOMEONE_ELSE) & (pointing.argmax(axis=1) != label)
    # When nothing more definite is said, the class that takes everyone else is left.
    is_left = label == phenotype.classes.index(phenotype.rule[-1].label)
    is_vague = (found.status == Status.AFFIRMED) & is_left
    explains = np.where(pointing.any(axis=1), is_not_theirs, is_vague)
    support = np.where(explains, EXPLAINS * found.trust, support)
    # Rounded, since the last digits depend on the other charts in the batch, and would break ties.
    return np.round(support * (LEAST_RECENCY + (1 - LEAST_RECENCY) * found.recency), 6)


def _passages(phenotype: Phenotype, charts: Charts, labels: np.ndarray) -> pa.Table:
    text = chart_text(phenotype, charts, needs_words=False)
    found = weight_mentions(phenotype, text)
    support = _support(phenotype, found, labels[found.chart])
    best = np.lexsort((-found.row, -np.abs(support), found.chart))
    strongest = np.zeros(len(charts))
    np.maximum.at(strongest, found.chart, np.abs(support))
    best = best[np.abs(support[best]) > LEAST_SHARE * strongest[found.chart[best]]]
    # One passage for each thing said, and no sentence twice.
    said = (found.chart * len(phenotype.concepts) + found.concept) * len(Status) + found.status
    best = best[_places(said[best]) == 0]
    sentences = text.all_mentions["sentence"].take(found.row[best]).combine_chunks()
    wording = np.asarray(sentences.dictionary_encode().indices, np.int64)
    best = best[_places(wording * len(charts) + found.chart[best]) == 0]
    supports = support[best] > 0
    most = np.where(supports, MOST_SUPPORTING, MOST_CONTRADICTING)
    best = best[_places(2 * found.chart[best] + supports) < most]
    best = best[np.argsort(support[best] < 0, kind="stable")]

    rows = text.all_mentions.take(found.row[best])
    passages = map(_passage, rows["sentence"].to_pylist(), rows["place"].to_pylist())
    return pa.table(
        {
            "chart": found.chart[best],
            "supports": support[best] > 0,
            "note_id": rows["note_id"],
            "passage": pa.array(passages, pa.string()),
            "concept": pa.array(phenotype.concepts, pa.string()).take(found.concept[best]),
            "status": pa.array([status.name.lower() for status in Status]).take(found.status[best]),
        }
    )


def _passage(sentence: str, place: int) -> str:
    """The sentence as written or, of a long one, the whole words around the mention."""
    if len(sentence) <= LONGEST_PASSAGE:
        return sentence
    term = len(sentence.encode()[:place].decode())
    start = (
        sentence.find(" ", term - CHARACTERS_BEFORE, term) + 1 if term > CHARACTERS_BEFORE else 0
    )
    passage = sentence[max(start, term - CHARACTERS_BEFORE) :]
    return (
        passage if len(passage) <= LONGEST_PASSAGE else passage[:LONGEST_PASSAGE].rsplit(" ", 1)[0]
    )


def _codes(phenotype: Phenotype, charts: Charts, labels: np.ndarray) -> pa.Table:
    """Of the codes that the definition ties to a class: the commonest on each side."""
    counts = CodeCounts.of(charts, code_sets(phenotype))
    classes_of: dict[str, set[str]] = {}
    for clause in phenotype.rule + phenotype.labels.from_codes:
        parts = [one for _, one in clause.walk(with_none=False) if not one.compares_values]
        ranges = [own for one in parts if one.codes for own in phenotype.code_sets[one.codes]]
        for name in counts.names:
            system, _, code = name.partition(" ")
            if code.isalnum() and any(own.holds(system, code) for own in ranges):
                classes_of.setdefault(name, set()).add(clause.label)
    names = sorted(classes_of)
    gives = np.array([c in classes_of[name] for name in names for c in phenotype.classes], bool)
    held = counts.select(names).tocoo()
    order = np.lexsort((held.col, -held.data, held.row))
    chart, column = held.row[order].astype(np.intp), held.col[order]
    supports = gives[column * len(phenotype.classes) + labels[chart]]
    first = _places(2 * chart + supports) == 0
    codes = [name.split(" ") for name in names]
    return pa.table(
        {
            "chart": chart[first],
            "supports": supports[first],
            "system": pa.array([system for system, _ in codes], pa.string()).take(column[first]),
            "code": pa.array([dotted(*code) for code in codes], pa.string()).take(column[first]),
        }
    )
