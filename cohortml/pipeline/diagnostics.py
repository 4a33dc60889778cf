"""How one definition meets the source."""

from pathlib import Path

import numpy as np
import pyarrow.dataset

from cohortml.diagnostics.codes import code_diagnostics
from cohortml.diagnostics.corpus import Corpus
from cohortml.diagnostics.findings import Diagnostics
from cohortml.diagnostics.phrases import Suggestion, suggest_phrases
from cohortml.diagnostics.terms import term_diagnostics
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.warehouse.connect import Result

# Phrases are chosen in the driver, from this many charts. Their counts are of all candidates.
MOST_CHARTS = 1500


@stage("{cohort.phenotype.name}: diagnosing codes, criteria and terms")
def diagnose_definition(cohort: CandidateCohort) -> Diagnostics:
    phenotype, found = cohort.phenotype, cohort.candidates
    codes = code_diagnostics(phenotype, found.events, found.frame, found.records)
    suggestions, folder = _suggestions(cohort), found.folder / "hits"
    terms = term_diagnostics(phenotype, suggestions, found.frame, found.records, folder)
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


def _suggestions(cohort: CandidateCohort) -> list[Suggestion]:
    """From the labelled charts, and then from a random sample of the others."""
    phenotype, rows = cohort.phenotype, cohort.candidates.rows
    given = cohort.reference.labels.select(["patient_id", "label"]).drop_null().to_pydict()
    labels = dict(zip(*given.values(), strict=True))
    with_notes = np.asarray(rows["patient_id"])[np.asarray(rows["note_count"]) > 0]
    shuffled = np.random.default_rng(0).permutation(with_notes).tolist()
    if not (chosen := sorted(shuffled, key=lambda patient: patient not in labels)[:MOST_CHARTS]):
        return []
    charts = pyarrow.dataset.dataset(cohort.candidates.write_charts(chosen, "sample"))
    batches = charts.to_batches(["patient_id", "notes"], batch_size=16, use_threads=False)
    return suggest_phrases(
        phenotype, Corpus.of(tuple(phenotype.concepts.values()), batches), labels
    )
