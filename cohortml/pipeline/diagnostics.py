"""How one definition meets the source."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_schema

from cohortml.diagnostics.codes import code_diagnostics
from cohortml.diagnostics.corpus import Corpus
from cohortml.diagnostics.counting import Row
from cohortml.diagnostics.findings import Diagnostics
from cohortml.diagnostics.phrases import Suggestion, suggest_phrases
from cohortml.diagnostics.terms import Batches, term_diagnostics
from cohortml.engine.queries import materialise
from cohortml.pipeline.candidates import Candidates
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.runtime.threads import in_threads
from cohortml.sources.layouts import read_texts
from cohortml.warehouse.connect import Result

# Phrases are chosen in the driver, from this many charts. Their counts are of all candidates.
MOST_CHARTS = 1500
# More text than this is worth starting Spark for.
_MOST_BYTES_IN_DRIVER = 2 << 30


@stage("{cohort.phenotype.name}: diagnosing codes, criteria and terms")
def diagnose_definition(cohort: CandidateCohort) -> Diagnostics:
    phenotype, found = cohort.phenotype, cohort.candidates
    suggestions, shifted = _suggestions(cohort), found.extract.summary.shifted_dates
    texts = partial(_map_texts, found)
    terms = term_diagnostics(phenotype, suggestions, texts, found.found / "notes", shifted)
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


def _map_texts(found: Candidates, work: Callable[[Batches], Batches], schema: pa.Schema) -> Path:
    ids, workspace = found.rows["patient_id"], found.extract.workspace
    shutil.rmtree(folder := found.folder / "hits", ignore_errors=True)
    if found.store.sizes(ids).sum() > _MOST_BYTES_IN_DRIVER:
        texts = read_texts(workspace.spark, found.extract.texts)
        texts = texts.join(found.frame, "patient_id", "semi")
        materialise(texts.mapInArrow(work, from_arrow_schema(schema)), folder)
        return folder
    folder.mkdir(parents=True)
    batches = found.store.texts_of(ids.combine_chunks())
    with pq.ParquetWriter(folder / "hits.parquet", schema) as file:
        for rows in in_threads(
            lambda batch: pa.Table.from_batches(work(iter([batch])), schema), batches
        ):
            file.write_table(rows)
    return folder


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
