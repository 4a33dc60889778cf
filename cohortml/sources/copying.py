"""Copying one table to Parquet, as text. Memory stays flat however large it is."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources.cells import Cleaner
from cohortml.sources.definition import SourceTable
from cohortml.sources.named_rows import NamedRows
from cohortml.sources.needed_notes import NeededNotes
from cohortml.sources.notes import as_plain_notes
from cohortml.sources.parts import LINE, Part, Source
from cohortml.sources.settings import SourceSettings

FILE = "_file"


@dataclass
class LandedTable:
    """`path` is None for a table without rows. `columns` come before `_file` and `_line`."""

    columns: list[str]
    path: Path | None = None
    rows: int = 0
    # Further rows, which were dropped because no definition names them.
    unnamed: int = 0
    # Optional columns that no part has.
    absent: list[str] = field(default_factory=list)
    # Headings that some part has, and the layout does not read.
    unread: list[str] = field(default_factory=list)


@dataclass
class Copier:
    settings: SourceSettings
    shifted: bool
    folder: Path
    needed: NeededNotes | None
    named: NamedRows | None
    problems: list[str] = field(default_factory=list)

    def copy(self, source: Source, name: str, table: SourceTable) -> LandedTable | None:
        if table.only_named and self.named and self.named.wanted.is_empty:
            return LandedTable(list(table.columns))
        is_notes = bool(table.of_kind("note") and table.of_kind("patient"))
        patients = self.needed.patients() if self.needed and is_notes else None
        try:
            parts = source.parts(name, table, patients)
        except DataError as error:
            self.problems += str(error).splitlines()
            return None
        if not parts and table.required:
            self.problems.append(f"The required table {name} is missing. {source.how_to_add(name)}")
        if not parts and table.undeclared:
            return None
        declared = [] if table.undeclared else list(table.columns)
        landed = LandedTable(declared, absent=list(declared))
        batches = self._rows(parts, table, landed, patients)
        if table.of_kind("note"):
            batches = as_plain_notes(batches, name, table, self.settings, self.folder)
        try:
            self._write(batches, self.folder / f"{name}.parquet", landed)
        except DataError as error:
            self.problems.append(str(error))
        # Line numbers end with the joining, and an attachment's text is in no column of the source.
        landed.columns = [c for c in landed.columns if c not in table.of_kind("line")]
        made = table.of_kind("line") + table.of_kind("note") * bool(table.of_kind("json"))
        landed.absent = [c for c in landed.absent if c not in made]
        landed.unread = list(dict.fromkeys(heading for part in parts for heading in part.unread))
        return landed

    def _rows(
        self, parts: list[Part], table: SourceTable, landed: LandedTable, patients: pa.Array | None
    ) -> Iterator[pa.RecordBatch]:
        def chosen(batch: pa.RecordBatch) -> pa.RecordBatch:
            rows = self.named.of(table, batch) if self.named and table.only_named else batch
            landed.unnamed += len(batch) - len(rows)
            return rows

        for part in parts:
            try:
                for batch in Cleaner(part, table, self.settings, self.shifted).batches(chosen):
                    # An undeclared table has the columns of its first part.
                    landed.columns = landed.columns or batch.schema.names[:-1]
                    landed.absent = [c for c in landed.absent if c not in batch.schema.names]
                    if patients is not None:
                        batch = _of_patients(batch, table, patients)
                    whole = _with_all(landed.columns, _stacked(batch, table), part.name)
                    if self.needed and not table.of_kind("note"):
                        self.needed.watch(table, whole)
                    if self.named:
                        self.named.watch(table, whole)
                    yield whole
            except DataError as error:
                self.problems += str(error).splitlines()

    def _write(self, batches: Iterator[pa.RecordBatch], path: Path, landed: LandedTable) -> None:
        """Each batch of a few megabytes is a row group, which is what Spark splits a file by."""
        try:
            # One batch is compressed and written while the next is read.
            with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
                writer, writing = None, pool.submit(lambda: None)
                for batch in filter(len, batches):
                    writer = writer or stack.enter_context(
                        pq.ParquetWriter(
                            path, batch.schema, use_dictionary=[FILE], write_statistics=False
                        )
                    )
                    writing.result()
                    writing = pool.submit(writer.write_batch, batch)
                    landed.path, landed.rows = path, landed.rows + len(batch)
                writing.result()
        except OSError as error:
            raise UnavailableError(
                f"Cannot write the source's copy in {self.folder}: {error}"
            ) from None


def _of_patients(batch: pa.RecordBatch, table: SourceTable, patients: pa.Array) -> pa.RecordBatch:
    ids = batch[table.of_kind("patient")[0]]
    wanted = pc.is_in(ids, patients)
    if set(table.of_kind("line")) & set(batch.schema.names):
        # A line that names nobody may be part of a needed note, so validation must see it.
        wanted = pc.or_(wanted, ids.is_null())
    return batch.filter(wanted)


def _stacked(batch: pa.RecordBatch, table: SourceTable) -> pa.RecordBatch:
    """A row for each filled cell of a numbered column, such as DX1 and DX2."""
    further = [name for name in batch.schema.names if "#" in name]
    if not further or table.undeclared:
        return batch
    name = further[0].partition("#")[0]
    rest = batch.drop_columns([name, *further])
    rows = (rest.add_column(0, name, batch[column]) for column in [name, *further])
    return pa.concat_batches([each.filter(each[name].is_valid()) for each in rows])  # type: ignore[attr-defined]


def _with_all(columns: list[str], batch: pa.RecordBatch, file: str) -> pa.RecordBatch:
    present, absent = batch.schema.names, pa.nulls(len(batch), pa.string())
    cells = {name: batch[name] if name in present else absent for name in columns}
    return pa.record_batch({**cells, FILE: pa.repeat(file, len(batch)), LINE: batch[LINE]})
