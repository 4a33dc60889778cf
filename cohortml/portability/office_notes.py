"""The paper's unit of text: a note from an office visit, of a patient who comes regularly."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.charts import CHART
from cohortml.phenotypes.crossfit import patient_keys
from cohortml.phenotypes.definition import Phenotype

LEAST_CHARACTERS = 101
# `unknown` counts throughout: a source that names no types or specialties still has visits.
VISIT_NOTES = ("progress", "consult", "history_physical", "letter", "unknown")


def office_notes(
    batches: Iterable[pa.RecordBatch], phenotype: Phenotype, min_visits: int
) -> pa.Table:
    """The charts of patients with enough visits, each cut to one such note and no codes.

    One note each, picked at random, keeps every fold, split and permutation by patient.
    """
    wanted = (
        pc.field("encounter_type").isin(["outpatient", "unknown"])
        & pc.field("note_type").isin(VISIT_NOTES)
        & (pc.utf8_length(pc.field("text")) >= LEAST_CHARACTERS)
    )
    if specialties := phenotype.specialists.specialties:
        wanted &= pc.field("specialty").isin([*specialties, "unknown"])
    charts = []
    for batch in batches:
        others = batch.drop_columns(["codes", "notes"]).to_pylist()
        keys = patient_keys([chart["patient_id"] for chart in others], salt="note")
        for chart, key, notes in zip(others, keys, batch["notes"], strict=True):
            visits = pa.Table.from_struct_array(notes.values).filter(wanted)
            if pc.count_distinct(visits["written_on"], "all").as_py() >= min_visits:
                note = visits.slice(int(key % np.uint64(len(visits))), 1).to_pylist()
                charts.append(chart | {"codes": [], "notes": note})
    return pa.Table.from_pylist(charts, CHART)
