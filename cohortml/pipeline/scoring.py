"""Classifying one phenotype's candidates."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.drift.baseline import Baseline
from cohortml.estimation.classes import class_indices
from cohortml.models.names import CODE_RULE
from cohortml.phenotypes.cohort import probability_matrix
from cohortml.phenotypes.default.label_free import has_label_free_model
from cohortml.phenotypes.model import Floats
from cohortml.phenotypes.scorer import SCORE, ChartScorer
from cohortml.pipeline.candidates import look_up
from cohortml.pipeline.chart_scores import SCORED, score_charts, write_evidence
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.registry.versions import Version
from cohortml.runtime.cache import Cache, key_of
from cohortml.runtime.progress import say

# What a classification adds to the candidates' own columns.
CLASSIFIED = pa.schema(
    [
        *(field for field in SCORE if field.name != "evidence"),
        ("reviewed_label", pa.string()),
        ("review_outdated", pa.bool_()),
        # The reviewed class if there is one, and otherwise the model's.
        ("label", pa.string()),
        # Whether a sample that is in use could have drawn the patient.
        ("in_frame", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class Classification:
    # The candidates' columns, then those of CLASSIFIED.
    rows: pa.Table
    # Parquet, with the columns of `cohort_evidence`.
    evidence: Path
    # The model, and what its training left. Without one, the concepts or the rule classified.
    version: Version | None
    hides_codes: bool
    baseline: Baseline | None


def reads_notes_untrained(cohort: CandidateCohort) -> bool:
    """Whether the definition's concepts classify for as long as no model is trained."""
    has_notes = pc.any(pc.greater(cohort.candidates.rows["note_count"], 0)).as_py()
    wanted = cohort.settings.model != CODE_RULE and has_label_free_model(cohort.phenotype)
    return bool(wanted and has_notes)


@stage("{cohort.phenotype.name}: classifying {cohort.candidates.rows.num_rows:,} candidates")
def classify(
    cohort: CandidateCohort, version: Version | None, cache: Path, update_cache: bool
) -> Classification:
    """`cache` holds the last run's scores, which unchanged charts keep."""
    phenotype, name, candidates = cohort.phenotype, cohort.phenotype.name, cohort.candidates
    state = version.state() if version else None
    reviewed = cohort.reference.labels.select(["patient_id", "label"])
    reviewed = reviewed.rename_columns({"label": "reviewed_label"})
    reviewed_label = look_up(candidates.rows["patient_id"], reviewed)["reviewed_label"]
    inputs = candidates.rows.append_column("reviewed_label", reviewed_label)
    by_notes = reads_notes_untrained(cohort)
    key = key_of(phenotype.digest, (version.version, version.created_at) if version else by_notes)
    folder, earlier = candidates.folder / "scores", candidates.folder / "earlier-scores"
    is_kept = Cache(cache).restore(name, earlier) == key
    scorer = partial(ChartScorer, phenotype, state, by_notes)
    score_charts(candidates, inputs, scorer, folder, earlier if is_kept else None)
    evidence = write_evidence(name, folder, candidates.folder / "evidence")

    narrow = pq.read_table(folder, columns=[c for c in SCORED.names if c != "evidence"])
    if unchanged := len(narrow) - (pc.sum(narrow["fresh"]).as_py() or 0):
        say(f"{name}: {unchanged:,} unchanged charts kept their scores.")
    if update_cache:
        Cache(cache).keep(name, key, folder)

    rows, hides_codes = candidates.rows, bool(state and state["hides_codes"])
    narrow = look_up(rows["patient_id"], narrow)
    outdated = look_up(rows["patient_id"], cohort.reference.labels)["outdated"]
    columns = {column: narrow[column] for column in narrow.column_names} | {
        "reviewed_label": reviewed_label,
        "review_outdated": outdated.fill_null(False),
        "label": pc.coalesce(reviewed_label, narrow["model_label"]),
        "in_frame": pa.array(cohort.reference.in_frame, pa.bool_()),
    }
    for field in CLASSIFIED:
        rows = rows.append_column(field, columns[field.name].cast(field.type))
    baseline = Baseline.from_state(state["baseline"]) if state else None
    return Classification(rows, evidence, version, hides_codes, baseline)


def untrained_probabilities(cohort: CandidateCohort, cache: Path) -> Floats:
    """For each candidate, by the concepts if they classify, and otherwise by the rule."""
    phenotype, rows = cohort.phenotype, cohort.candidates.rows
    if reads_notes_untrained(cohort):
        return probability_matrix(phenotype, classify(cohort, None, cache, False).rows)
    return np.eye(len(phenotype.classes))[class_indices(phenotype, rows["rule_label"])]
