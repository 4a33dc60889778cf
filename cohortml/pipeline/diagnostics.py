"""How one definition meets the source."""

import json
import shutil
from pathlib import Path

import numpy as np

from cohortml.diagnostics.codes import code_diagnostics
from cohortml.diagnostics.corpus import Corpus
from cohortml.diagnostics.counting import Row
from cohortml.diagnostics.findings import Diagnostics
from cohortml.diagnostics.indexed_notes import IndexedNotes
from cohortml.diagnostics.phrases import Suggestion, suggest_phrases
from cohortml.diagnostics.terms import term_diagnostics
from cohortml.phenotypes.scanning import term_concepts
from cohortml.pipeline.candidates import Candidates
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.runtime.parquet import batches_of
from cohortml.warehouse.connect import Result

# Phrases are chosen in the driver, from this many charts. Their counts are of all candidates.
MOST_CHARTS = 1500


@stage("{cohort.phenotype.name}: diagnosing codes, criteria and terms")
def diagnose_definition(cohort: CandidateCohort) -> Diagnostics:
    phenotype, found = cohort.phenotype, cohort.candidates
    terms = _of_terms(found, _suggestions(cohort))
    codes = _of_codes(found)
    return Diagnostics(phenotype, len(found.rows), found.attrition, codes, terms)


def diagnostic_tables(found: Diagnostics) -> list[Result]:
    """The examples quote notes, and stay on the page."""
    name = found.phenotype.name
    terms = [{key: row[key] for key in row if key != "examples"} for row in found.terms]
    return [
        Result.of("code_diagnostics", found.codes, name, phenotype=name),
        Result.of("term_diagnostics", terms, name, phenotype=name),
    ]


@stage("Writing the page")
def write_page(found: Diagnostics, notes: list[str], folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"diagnose-{found.phenotype.name}.html"
    draft = path.with_suffix(".draft")
    draft.write_text(found.page(notes), encoding="utf-8")
    return draft.replace(path)


def _of_codes(found: Candidates) -> list[Row]:
    def build(folder: Path) -> None:
        rows = code_diagnostics(found.phenotype, found.events, found.frame, found.extract.records)
        (folder / "rows").write_text(json.dumps(rows))

    folder = found.extract.derived(f"codes.{found.phenotype.name}", build, found.criteria)
    return list(json.loads((folder / "rows").read_bytes()))


def _of_terms(found: Candidates, suggestions: list[Suggestion]) -> list[Row]:
    """It goes on from what the last draft left, if that had the same candidates."""
    extract, name, ids = found.extract, found.phenotype.name, found.rows["patient_id"]

    def build(folder: Path) -> None:
        IndexedNotes(folder).write(
            found.store.texts_of(ids.combine_chunks()), found.found / "notes"
        )

    notes = extract.derived(f"notes.{name}", build, ids.to_pylist())
    folder, earlier = found.folder / "hits", found.folder / "earlier-hits"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    goes_on = extract.cache.restore(f"hits.{name}", earlier) == notes.name
    rows = term_diagnostics(
        found.phenotype,
        suggestions,
        IndexedNotes(notes),
        extract.summary.shifted_dates,
        folder,
        earlier if goes_on else None,
    )
    extract.cache.keep(f"hits.{name}", notes.name, folder)
    return rows


def _suggestions(cohort: CandidateCohort) -> list[Suggestion]:
    """From the labelled charts, and then from a random sample of the others."""
    phenotype, rows = cohort.phenotype, cohort.candidates.rows
    given = cohort.reference.labels.select(["patient_id", "label"]).drop_null().to_pydict()
    labels = dict(zip(*given.values(), strict=True))
    with_notes = np.asarray(rows["patient_id"])[np.asarray(rows["note_count"]) > 0]
    shuffled = np.random.default_rng(0).permutation(with_notes).tolist()
    if not (chosen := sorted(shuffled, key=lambda patient: patient not in labels)[:MOST_CHARTS]):
        return []
    file = cohort.candidates.kept_charts(chosen, "sample")
    charts = batches_of([file], ["patient_id", "notes"], 32)
    # The concepts with which the hits are found, so that they are compiled once.
    corpus = Corpus.of(tuple(term_concepts(phenotype).values()), charts)
    return suggest_phrases(phenotype, corpus, labels)
