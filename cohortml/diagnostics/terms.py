"""The rows of `term_diagnostics`: each term's hits in the candidates' notes, by status."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cohortml.diagnostics.counting import Row, count_patients
from cohortml.diagnostics.phrases import Suggestion
from cohortml.engine.queries import materialise
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import scan_notes, term_concepts
from cohortml.quality.validated import Records
from cohortml.text.mentions.status import Status

EXAMPLES, CHARACTERS_AROUND = 2, 90
_HIT = (
    "patient_id string, occurred_at timestamp, site string, term int, status string, example string"
)


def term_diagnostics(
    phenotype: Phenotype,
    suggestions: Sequence[Suggestion],
    candidates: DataFrame,
    records: Records,
    folder: Path,
) -> list[Row]:
    """A row for all years and sites of one status also has `examples`, which quote notes."""
    terms = term_concepts(phenotype)
    concepts = (*terms.values(), *(Concept(terms=(one.phrase,)) for one in suggestions))
    about: list[Row] = [{"kind": "term", "concept": name, "term": term} for name, term in terms]
    about += [
        {"kind": "suggested", "term": one.phrase, "rank": rank, "reason": one.reason}
        for rank, one in enumerate(suggestions, 1)
    ]
    notes = records.with_text(records.note_index.join(candidates, "patient_id", "semi"))
    notes = notes.select("patient_id", F.col("written_at").alias("occurred_at"), "site", "text")
    hits = materialise(notes.mapInArrow(partial(_hits, concepts, len(terms)), _HIT), folder)

    each_and_all = hits.withColumn("status", F.expr("explode(array(status, null))"))
    each_and_all = each_and_all.withColumn("subject", F.struct("term", "status"))
    counts = count_patients(each_and_all, records.shifted_dates)
    # The least of each of two hashes: an arbitrary choice, but the same one each time.
    picks = [F.min_by("example", F.xxhash64("example", F.lit(n))) for n in range(EXAMPLES)]
    chosen = hits.groupBy("term", "status").agg(F.array_distinct(F.array(*picks))).collect()
    examples = {(term, status, None, None): texts for term, status, texts in chosen}
    for row in counts:
        row["examples"] = examples.get((row["term"], row["status"], row["year"], row["site"]), [])
    hit = {row["term"] for row in counts}
    nothing = {"status": None, "year": None, "site": None, "patients": 0, "records": 0}
    return [row | about[row["term"]] for row in counts] + [
        nothing | one for number, one in enumerate(about) if number not in hit
    ]


def _hits(
    concepts: tuple[Concept, ...], terms: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """The first `terms` concepts are looked for alone, so that no suggestion takes their hits."""
    statuses = pa.array([status.name.lower() for status in Status])
    for batch in batches:
        for first, stop in ((0, terms), (terms, len(concepts))):
            for notes, scan in scan_notes(concepts[:stop], [batch]) if first < stop else ():
                found = scan.mentions
                kept = np.flatnonzero(found.concept >= first)
                sentences = scan.sentences(found.sentence[kept]).to_pylist()
                added = {
                    "term": pa.array(found.concept[kept], pa.int32()),
                    "status": statuses.take(found.status[kept]),
                    "example": pa.array(map(_around, sentences, scan.place[kept]), pa.string()),
                }
                rows = notes.drop_columns("text").take(found.note[kept])
                yield pa.record_batch(
                    dict(zip(rows.column_names, rows.columns, strict=True)) | added
                )


def _around(sentence: str, place: int) -> str:
    start = max(0, place - CHARACTERS_AROUND)
    return sentence.encode()[start : place + CHARACTERS_AROUND].decode(errors="ignore")
