"""The rows of `term_diagnostics`: each term's hits in the candidates' notes, by status."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.dataset

from cohortml.databases.sql import read_sql
from cohortml.diagnostics.counting import Row, count_in_duckdb
from cohortml.diagnostics.phrases import Suggestion
from cohortml.phenotypes.chart_store import TEXTS
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import scan_notes, term_concepts
from cohortml.text.mentions.status import Status

Batches = Iterator[pa.RecordBatch]
EXAMPLES, CHARACTERS_AROUND = 2, 90
_HIT = TEXTS.remove(TEXTS.get_field_index("text"))
_HIT = pa.schema([*_HIT, ("term", pa.int32()), ("status", pa.string()), ("example", pa.string())])


def term_diagnostics(
    phenotype: Phenotype,
    suggestions: Sequence[Suggestion],
    texts: Callable[[Callable[[Batches], Batches], pa.Schema], Path],
    notes: Path,
    shifted_dates: bool,
) -> list[Row]:
    """A row for all years and sites of one status also has `examples`, which quote notes.

    `texts` applies a function to the candidates' TEXTS, and gives its results' Parquet folder.
    `notes` holds those of their notes that are valid.
    """
    terms = term_concepts(phenotype)
    concepts = (*terms.values(), *(Concept(terms=(one.phrase,)) for one in suggestions))
    about: list[Row] = [{"kind": "term", "concept": name, "term": term} for name, term in terms]
    about += [
        {"kind": "suggested", "term": one.phrase, "rank": rank, "reason": one.reason}
        for rank, one in enumerate(suggestions, 1)
    ]
    folder = texts(partial(_hits, concepts, len(terms)), _HIT)
    with duckdb.connect(
        config={"temp_directory": str(folder / ".spill"), "memory_limit": "1GB"}
    ) as db:
        db.register("found", pyarrow.dataset.dataset(folder, schema=_HIT))
        db.register("notes", pyarrow.dataset.dataset(notes))
        db.execute(read_sql("diagnostics/hits"))
        each_and_all = "select *, {'term': term, 'status': s} as subject"
        each_and_all += " from hits, unnest([status, null]) as statuses(s)"
        counts = count_in_duckdb(db, each_and_all, shifted_dates)
        # The least of each of two hashes: an arbitrary choice, but the same one each time.
        picks = ", ".join(f"arg_min(example, hash(example, {n}))" for n in range(EXAMPLES))
        query = f"select term, status, list_sort(list_distinct([{picks}])) from hits group by all"
        chosen = db.sql(query).fetchall()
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
                # A run of notes offers its first and last hit of each term and status as examples.
                kinds = found.concept[kept].astype(np.int64) * len(Status) + found.status[kept]
                firsts, lasts = (np.unique(k, return_index=True)[1] for k in (kinds, kinds[::-1]))
                shown = np.union1d(firsts, len(kept) - 1 - lasts)
                sentences = scan.sentences(found.sentence[kept[shown]]).to_pylist()
                examples = np.full(len(kept), None)
                examples[shown] = list(map(_around, sentences, scan.place[kept[shown]]))
                added = {
                    "term": pa.array(found.concept[kept], pa.int32()),
                    "status": statuses.take(found.status[kept]),
                    "example": pa.array(examples, pa.string()),
                }
                rows = notes.drop_columns("text").take(found.note[kept])
                yield pa.record_batch(
                    dict(zip(rows.column_names, rows.columns, strict=True)) | added
                )


def _around(sentence: str, place: int) -> str:
    start = max(0, place - CHARACTERS_AROUND)
    return sentence.encode()[start : place + CHARACTERS_AROUND].decode(errors="ignore")
