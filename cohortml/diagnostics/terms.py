"""The rows of `term_diagnostics`: each term's hits in the candidates' notes, by status."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.databases.sql import read_sql
from cohortml.diagnostics.counting import Row, counting_in_duckdb, open_duckdb
from cohortml.diagnostics.hits import HITS, quotes, write_hits
from cohortml.diagnostics.indexed_notes import IndexedNotes, batches_in
from cohortml.diagnostics.phrases import Suggestion
from cohortml.diagnostics.reading import Reading
from cohortml.phenotypes.concepts import Concept
from cohortml.phenotypes.definition import Phenotype
from cohortml.phenotypes.scanning import term_concepts
from cohortml.text.mentions.status import Status
from cohortml.text.mentions.terms import spell_out

# A concept's name, or None for a suggestion, and a pattern.
Term = tuple[str | None, str]
_COUNTS = pa.schema(
    {"term": pa.int32(), "status": pa.uint8(), "year": pa.int64(), "site": pa.string()}
    | {"patients": pa.int64(), "records": pa.int64(), "digest": pa.uint64()}
    | {"examples": pa.list_(pa.list_(pa.int64()))}
)


def term_diagnostics(
    phenotype: Phenotype,
    suggestions: Sequence[Suggestion],
    notes: IndexedNotes,
    shifted_dates: bool,
    folder: Path,
    earlier: Path | None,
) -> list[Row]:
    """A row for all years and sites of one status also has `examples`, which quote notes.

    What this leaves in `folder` is the `earlier` of the next draft on those notes.
    """
    terms = term_concepts(phenotype)
    about: dict[Term, Row] = {
        (name, term): {"kind": "term", "concept": name, "term": term} for name, term in terms
    }
    for rank, one in enumerate(suggestions, 1):
        row = {"kind": "suggested", "term": one.phrase, "rank": rank, "reason": one.reason}
        about.setdefault((None, one.phrase), row)
    were = json.loads((earlier / "terms").read_bytes()) if earlier else []
    ids = _numbered(list(about), {(name, term): number for name, term, number in were})
    (folder / "terms").write_text(json.dumps([(*term, ids[term]) for term in about]))
    reading = Reading(
        {ids[term]: concept for term, concept in terms.items()},
        {ids[term]: Concept(terms=term[1:]) for term in about if term[0] is None},
    )
    write_hits(reading, notes, folder, earlier)

    counts: dict[int, list[Row]] = defaultdict(list)
    statuses = {status: status.name.lower() for status in Status}
    for own in _quoted(_counts(notes, shifted_dates, folder, earlier), notes):
        counts[own["term"]].append(own | {"status": statuses.get(own["status"])})
    # One that is only ever a piece of longer ones, as "swelling" of "leg swelling", says nothing.
    about = {term: one for term, one in about.items() if term[0] or ids[term] in counts}
    nothing = {"status": None, "year": None, "site": None, "patients": 0, "records": 0}
    rows = [row | one for term, one in about.items() for row in counts.get(ids[term], [nothing])]
    return sorted(rows, key=lambda row: -row["patients"])


def _numbered(terms: Sequence[Term], earlier: Mapping[Term, int]) -> dict[Term, int]:
    """A term that was edited or moved keeps its id, and with it the hits of its other phrases.

    Only time depends on the choice.
    """
    ids = {term: earlier[term] for term in terms if term in earlier}
    free = {p: earlier[term] for term in earlier if term not in ids for p in spell_out(term[1])}
    unused = count(max(earlier.values(), default=-1) + 1)
    for term in (term for term in terms if term not in ids):
        shared = Counter(free[phrase] for phrase in spell_out(term[1]) if phrase in free)
        heirs = (number for number, _ in shared.most_common() if number not in ids.values())
        ids[term] = next(heirs, next(unused))
    return ids


def _counts(
    notes: IndexedNotes, shifted_dates: bool, folder: Path, earlier: Path | None
) -> list[Row]:
    counted = counting_in_duckdb("from uncounted", shifted_dates)
    with open_duckdb(folder) as db:
        db.register("notes", notes.valid)
        db.register("hits", batches_in(folder, "hits", HITS))
        known = pq.read_table(earlier / "counts") if earlier else _COUNTS.empty_table()
        db.register("earlier", known)
        counts = pa.table(db.sql(read_sql("diagnostics/hits").replace("{counted}", counted)))
    pq.write_table(counts := counts.cast(_COUNTS), folder / "counts")
    return list(counts.drop_columns("digest").to_pylist())


def _quoted(rows: list[Row], notes: IndexedNotes) -> list[Row]:
    """With text in place of the hits in `examples`."""
    hits = sorted(tuple(hit) for row in rows for hit in row["examples"])
    texts = dict(zip(hits, quotes(hits, notes), strict=True))
    for row in rows:
        row["examples"] = sorted({texts[tuple(hit)] for hit in row["examples"]})
    return rows
