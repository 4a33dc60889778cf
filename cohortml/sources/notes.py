"""What happens to notes between reading and landing, whatever the source."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.runtime.errors import DataError
from cohortml.sources.attachments import with_attachment_text
from cohortml.sources.definition import SourceTable
from cohortml.sources.note_lines import join_lines
from cohortml.sources.plain_text import plain_notes
from cohortml.sources.settings import SourceSettings


def as_plain_notes(
    batches: Iterator[pa.RecordBatch],
    name: str,
    table: SourceTable,
    settings: SourceSettings,
    scratch: Path,
) -> Iterator[pa.RecordBatch]:
    """One row for each note, with its plain text. Pieces are joined first, as markup spans them."""
    tallies = []
    for batch in join_lines(batches, table, scratch) if table.of_kind("line") else batches:
        for note in set(table.of_kind("note")) & set(batch.schema.names):
            for resources in table.of_kind("json"):
                batch = with_attachment_text(batch, resources, note)
            plain = plain_notes(batch[note], settings.max_note_characters)
            batch = batch.set_column(batch.schema.get_field_index(note), note, plain)
        for patient in table.of_kind("patient")[:1]:
            counts = batch[patient].drop_null().value_counts()
            tallies.append(pa.RecordBatch.from_struct_array(counts))
        yield batch
    if tallies:
        totals = pa.Table.from_batches(tallies).group_by("values").aggregate([("counts", "sum")])
        most, limit = pc.max(totals["counts_sum"]).as_py() or 0, settings.max_notes_per_patient
        if most > limit:
            raise DataError(
                f"{name}: one patient has {most:,} notes, past the limit of {limit:,}. Look "
                "for a placeholder id, or raise max_notes_per_patient under [source]."
            )
