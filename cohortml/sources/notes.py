"""What happens to notes between reading and landing, whatever the source."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.runtime.errors import DataError
from cohortml.sources.attachments import with_attachment_text
from cohortml.sources.definition import SourceTable
from cohortml.sources.plain_text import plain_notes
from cohortml.sources.settings import SourceSettings


def as_plain_notes(
    batch: pa.RecordBatch, table: SourceTable, settings: SourceSettings
) -> pa.RecordBatch:
    """Each note as plain text. Its pieces must have been joined, since markup spans them."""
    for note in set(table.of_kind("note")) & set(batch.schema.names):
        for resources in table.of_kind("json"):
            batch = with_attachment_text(batch, resources, note)
        plain = plain_notes(batch[note], settings.max_note_characters)
        batch = batch.set_column(batch.schema.get_field_index(note), note, plain)
    return batch


def check_notes_per_patient(
    name: str, patients: Iterable[pa.RecordBatch], settings: SourceSettings
) -> None:
    counts = (batch[0].drop_null().value_counts() for batch in patients if batch.num_columns)
    if tallies := list(map(pa.RecordBatch.from_struct_array, counts)):
        totals = pa.Table.from_batches(tallies).group_by("values").aggregate([("counts", "sum")])
        most, limit = pc.max(totals["counts_sum"]).as_py() or 0, settings.max_notes_per_patient
        if most > limit:
            raise DataError(
                f"{name}: one patient has {most:,} notes, past the limit of {limit:,}. Look "
                "for a placeholder id, or raise max_notes_per_patient under [source]."
            )
