"""The candidates' notes in blocks, so that a few can be found and read without the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from cohortml.databases.sql import read_sql
from cohortml.diagnostics.counting import open_duckdb
from cohortml.diagnostics.word_index import NOTE_BITS, index_words
from cohortml.runtime.threads import in_threads

_PLACES = pa.schema(
    {"patient_id": pa.string(), "_file": pa.string(), "_line": pa.int64(), "note": pa.int64()}
)


@dataclass(frozen=True)
class IndexedNotes:
    """A note's number is that of its block, with its row in the lowest NOTE_BITS."""

    folder: Path

    def write(self, texts: Iterable[pa.RecordBatch], valid: Path) -> None:
        """`texts` are TEXTS, and `valid` holds those of their notes that count."""

        def write_block(item: tuple[int, pa.RecordBatch]) -> None:
            block, notes = item
            # Not compressed, which would cost more time than finding the mentions of most terms.
            write_batch(notes.select(["text"]), self.folder / f"{block}.text")
            write_batch(index_words(notes["text"]), self.folder / f"{block}.words")
            numbers = pa.array((block << NOTE_BITS) + np.arange(len(notes)))
            places = notes.append_column("note", numbers).select(_PLACES.names)
            write_batch(places, self.folder / f"{block}.places")

        most = 1 << NOTE_BITS
        blocks = (batch[at : at + most] for batch in texts for at in range(0, len(batch), most))
        list(in_threads(write_block, enumerate(blocks)))
        with open_duckdb(self.folder) as db:
            db.register("valid", ds.dataset(valid))
            db.register("places", batches_in(self.folder, "places", _PLACES))
            rows = db.sql(read_sql("diagnostics/notes")).to_arrow_reader(1 << 17)
            with pa.ipc.new_file(str(self.folder / "valid"), rows.schema) as file:
                for batch in rows:
                    file.write_batch(batch)
        for path in self.folder.glob("*.places"):
            path.unlink()

    @property
    def blocks(self) -> range:
        return range(len(list(self.folder.glob("*.text"))))

    @property
    def valid(self) -> ds.Dataset:
        """The `note`, `patient_id`, `occurred_at` and `site` of each note that counts."""
        return ds.dataset(self.folder / "valid", format="ipc")

    def texts(self, block: int) -> pa.StringArray:
        return read_batch(self.folder / f"{block}.text")["text"]

    def index(self, block: int) -> pa.RecordBatch:
        return read_batch(self.folder / f"{block}.words")


def read_batch(path: Path) -> pa.RecordBatch:
    """Only the parts that are then used come from the disk."""
    return pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)


def write_batch(rows: pa.RecordBatch, path: Path) -> None:
    with pa.ipc.new_file(str(path), rows.schema) as file:
        file.write_batch(rows)


def batches_in(folder: Path, suffix: str, schema: pa.Schema) -> ds.Dataset:
    return ds.dataset([str(path) for path in folder.glob(f"*.{suffix}")], schema, "ipc")
