"""Classifying one phenotype's candidates, in Spark's executors."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from cohortml.drift.baseline import Baseline
from cohortml.engine.queries import materialise
from cohortml.engine.scoring import Scoring, remember, score_changed
from cohortml.phenotypes.candidates import chart_rows
from cohortml.phenotypes.scorer import SCORE, ChartScorer
from cohortml.phenotypes.trained import left_to_rule
from cohortml.pipeline.candidates import look_up
from cohortml.pipeline.labels import CandidateCohort
from cohortml.pipeline.stage import stage
from cohortml.registry.versions import Version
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
        # False where the code-only rule stood in for a model.
        ("modelled", pa.bool_()),
    ]
)
# A chart is scored again when any of these changes.
_INPUTS = ("index_date", "site", "age_days", "rule_label", "reviewed_label", "records_hash")


@dataclass(frozen=True)
class Classification:
    # The candidates' columns, then those of CLASSIFIED.
    rows: pa.Table
    # Parquet, with the columns of `cohort_evidence`.
    evidence: Path
    # The model, and what its training left. Without one, the code-only rule classified.
    version: Version | None
    hides_codes: bool
    baseline: Baseline | None


@stage("{cohort.phenotype.name}: classifying {cohort.candidates.rows.num_rows:,} candidates")
def classify(
    cohort: CandidateCohort, version: Version | None, cache: Path, update_cache: bool
) -> Classification:
    """`cache` holds the last run's scores, which unchanged charts keep."""
    phenotype, name, candidates = cohort.phenotype, cohort.phenotype.name, cohort.candidates
    state = version.state() if version else None
    reviewed = cohort.reference.labels.select(["patient_id", "label"])
    reviewed = reviewed.rename_columns({"label": "reviewed_label"})
    frame = candidates.frame.join(candidates.in_spark(reviewed), "patient_id", "left")
    frame = frame.select("patient_id", *_INPUTS)
    model = version and f"{version.version} {version.created_at}"
    scorer = partial(ChartScorer, phenotype, state)
    folder, evidence = candidates.folder / "scores", candidates.folder / "evidence"
    scores = score_changed(
        frame,
        lambda changed: chart_rows(
            phenotype, frame.join(changed, "patient_id", "semi"), candidates.records
        ),
        Scoring("patient_id", scorer, SCORE, f"{phenotype.digest} {model}"),
        folder,
        cache / name,
    )
    passages = scores.select(F.lit(name).alias("phenotype"), "patient_id", F.inline("evidence"))
    materialise(passages, evidence)

    narrow = pq.read_table(folder, columns=[c for c in scores.columns if c != "evidence"])
    if unchanged := len(narrow) - (pc.sum(narrow["fresh"]).as_py() or 0):
        say(f"{name}: {unchanged:,} unchanged charts kept their scores.")
    if update_cache:
        remember(folder, cache / name)

    rows, hides_codes = candidates.rows, bool(state and state["hides_codes"])
    narrow = look_up(rows["patient_id"], narrow)
    reviewed_label = look_up(rows["patient_id"], reviewed)["reviewed_label"]
    outdated = look_up(rows["patient_id"], cohort.reference.labels)["outdated"]
    by_rule = left_to_rule(hides_codes, rows["note_count"]) if state else True
    columns = {column: narrow[column] for column in narrow.column_names} | {
        "reviewed_label": reviewed_label,
        "review_outdated": outdated.fill_null(False),
        "label": pc.coalesce(reviewed_label, narrow["model_label"]),
        "in_frame": pa.array(cohort.reference.in_frame, pa.bool_()),
        "modelled": pa.array(~np.full(len(rows), by_rule)),
    }
    for field in CLASSIFIED:
        rows = rows.append_column(field, columns[field.name].cast(field.type))
    baseline = Baseline.from_state(state["baseline"]) if state else None
    return Classification(rows, evidence, version, hides_codes, baseline)
