"""Copying one file or database table to Parquet, as text. Memory stays flat however large it is."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.runtime.cache import key_of
from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.runtime.threads import in_threads, while_wanted
from cohortml.runtime.tracking import Tracker, tracked_by
from cohortml.sources.cells import Cleaner
from cohortml.sources.definition import SourceTable
from cohortml.sources.named_rows import NamedRows
from cohortml.sources.notes import as_plain_notes
from cohortml.sources.parts import LINE, Part
from cohortml.sources.settings import SourceSettings
from cohortml.sources.stamps import stamps

FILE = "_file"


@dataclass
class Copied:
    """What came of a part. It can be stored and sent as JSON."""

    rows: int = 0
    # Further rows, which were dropped because no definition names them.
    unnamed: int = 0
    # The columns that were read, and the headings that were not.
    columns: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    # Whether its notes are in numbered lines, which are left as written until they are joined.
    in_pieces: bool = False
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass
class _Listener(Tracker):
    heard: list[str]

    def info(self, message: str) -> None:
        self.heard.append(message)


@dataclass(frozen=True)
class PartCopy:
    """It needs nothing of any other part, and so can run in a thread or an executor."""

    part: Part
    table: SourceTable
    settings: SourceSettings
    shifted: bool
    # Whose rows are needed, in ascending order, and which drugs and results. None stands for all.
    patients: pa.Array | None
    named: NamedRows | None
    target: Path

    def key(self, chosen: str) -> str | None:
        """Of all that the copy depends on. `chosen` stands for `patients` and `named`."""
        if self.part.file is None:
            return None
        # The year settles a date's century.
        given = self.target.parent.name, self.table, self.settings, self.shifted, date.today().year
        return key_of(self.part.name, stamps(self.part.file), given, chosen)

    def __call__(self) -> Copied:
        copied = Copied()
        with tracked_by(_Listener(copied.remarks)):
            try:
                copied.rows = write_batches(self._plain_rows(copied), self.target)
            except DataError as error:
                copied.problems = str(error).splitlines()
        copied.unread = list(self.part.unread)
        return copied

    def attempt(self) -> Copied | None:
        """None for a range that cannot be had from here, since there are other ways to its rows."""
        try:
            return self()
        except UnavailableError:
            if not self.part.is_range:
                raise
        return None

    def _rows(self, copied: Copied) -> Iterator[pa.RecordBatch]:
        table, numbers = self.table, self.table.of_kind("line")

        def chosen(batch: pa.RecordBatch) -> pa.RecordBatch:
            rows = self.named.of(table, batch) if self.named else batch
            copied.unnamed += len(batch) - len(rows)
            return rows

        for batch in Cleaner(self.part, table, self.settings, self.shifted).batches(chosen):
            copied.columns = batch.schema.names[:-1]
            copied.in_pieces = not set(numbers).isdisjoint(copied.columns)
            if self.patients is not None:
                batch = _of_patients(batch, table, self.patients)
            columns = copied.columns if table.undeclared else list(table.columns)
            yield _with_all(columns, _stacked(batch, table), self.part.name)

    def _plain_rows(self, copied: Copied) -> Iterator[pa.RecordBatch]:
        def plain(batch: pa.RecordBatch) -> pa.RecordBatch:
            if copied.in_pieces:
                return batch
            batch = batch.drop_columns(self.table.of_kind("line"))
            return as_plain_notes(batch, self.table, self.settings)

        rows = while_wanted(self._rows(copied))
        # Searching notes for markup takes as long as reading them.
        return in_threads(plain, rows) if self.table.of_kind("note") else rows


def write_batches(batches: Iterable[pa.RecordBatch], path: Path) -> int:
    """Each batch of a few megabytes is a row group, which is what Spark splits a file by."""
    rows = 0
    try:
        # One batch is compressed and written while the next is read.
        with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
            writer, writing = None, pool.submit(lambda: None)
            for batch in filter(len, batches):
                writer = writer or stack.enter_context(_writer(path, batch.schema))
                writing.result()
                writing, rows = pool.submit(writer.write_batch, batch), rows + len(batch)
            writing.result()
    except OSError as error:
        raise UnavailableError(
            f"Cannot write the source's copy in {path.parent}: {error}"
        ) from None
    return rows


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Notes are read again by every job, and LZ4 unpacks three times as fast as Snappy.
    # Spark can fail on a dictionary in LZ4 (parquet-java issue 3478).
    codecs = {name: "snappy" if name == FILE else "lz4" for name in schema.names}
    return pq.ParquetWriter(
        path, schema, compression=codecs, use_dictionary=[FILE], write_statistics=False
    )


def _of_patients(batch: pa.RecordBatch, table: SourceTable, patients: pa.Array) -> pa.RecordBatch:
    ids = batch[table.of_kind("patient")[0]]
    # `is_in` would hash all the patients again for every batch.
    wanted = pc.less(*(pc.search_sorted(patients, ids, side) for side in ("left", "right")))
    if set(table.of_kind("line")) & set(batch.schema.names):
        # A line that names nobody may be part of a needed note, so validation must see it.
        wanted = pc.or_kleene(wanted, ids.is_null())
    return batch if wanted.true_count == len(batch) else batch.filter(wanted)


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
