"""Putting charts together from their codes, their notes and the notes' text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortml.phenotypes.charts import CODE, NOTE

# A note's text is found by these.
PLACE = ("patient_id", "_file", "_line")
_CODE_ORDER = ("coded_on", "system", "code", "value", "unit")
_NOTE_ORDER = ("written_at", "note_id", "note_type", "specialty", "encounter_type", "text_hash")


def assemble(patients: pa.Table, codes: pa.Table, notes: pa.Table, texts: pa.Table) -> pa.Table:
    """`patients`, with the `codes` and `notes` of the CHART schema. Others' rows are ignored."""
    ids = patients["patient_id"].combine_chunks()
    codes, code_starts = _by_patient(codes, ids, _CODE_ORDER)
    notes, note_starts = _by_patient(notes, ids, _NOTE_ORDER)
    text = texts["text"].take(pc.index_in(_places(notes), _places(texts)))
    notes = notes.append_column("text", text)
    notes = notes.append_column("written_on", notes["written_at"].cast(pa.date32()))
    return patients.append_column("codes", _lists(codes, code_starts, CODE)).append_column(
        "notes", _lists(notes, note_starts, NOTE)
    )


def _by_patient(
    rows: pa.Table, ids: pa.Array, order: tuple[str, ...]
) -> tuple[pa.Table, np.ndarray]:
    rows = rows.append_column("owner", pc.index_in(rows["patient_id"], ids))
    rows = rows.filter(pc.field("owner").is_valid())
    # The stubs do not know that a key can say where its NULLs go.
    keys: list[Any] = [(name, "ascending", "at_start") for name in ("owner", *order)]
    rows = rows.sort_by(keys)
    return rows, np.searchsorted(rows["owner"].to_numpy(), np.arange(len(ids) + 1))


def _places(rows: pa.Table) -> pa.ChunkedArray:
    parts = (rows[name].cast(pa.string()) for name in PLACE)
    return pc.binary_join_element_wise(*parts, "\0", null_handling="replace")


def _lists(rows: pa.Table, starts: np.ndarray, entry: pa.StructType) -> pa.ListArray:
    columns = [rows[field.name].cast(field.type).combine_chunks() for field in entry]
    entries = pa.StructArray.from_arrays(columns, fields=list(entry))
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), entries)
