"""Copying a source to Parquet, as text. Memory stays flat however large the source is."""

import os
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cohortml.records.event_filter import EventFilter
from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.sources.cells import Cleaner
from cohortml.sources.definition import Layout, SourceTable, load_layout
from cohortml.sources.folder import FolderSource
from cohortml.sources.named_rows import NamedRows
from cohortml.sources.needed_notes import NeededNotes
from cohortml.sources.parts import LINE, Part, Source
from cohortml.sources.settings import PASSWORD_VARIABLE, SourceSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FILE = "_file"
_MOST_PROBLEMS = 40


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


@dataclass(frozen=True)
class Landed:
    layout: Layout
    shifted_dates: bool
    time_zone: str
    tables: dict[str, LandedTable] = field(default_factory=dict)


def land(
    settings: SourceSettings,
    project_dir: Path,
    folder: Path,
    *,
    password: str | None = None,
    spark: "Callable[[], SparkSession] | None" = None,
    note_codes: Collection[str] | None = None,
    wanted: EventFilter | None = None,
) -> Landed:
    """Copy what the layout reads into `folder`, or raise one error that lists every problem.

    `spark` is called only for JDBC and catalog sources. Given `note_codes`, notes may be limited
    to labelled patients and those with a code that starts with one of them. Given `wanted`, other
    medications and measurements may be left out.
    """
    layout = load_layout(settings.layout, project_dir, settings.attributes)
    shifted = layout.shifted_dates if settings.shifted_dates is None else settings.shifted_dates
    landed = Landed(layout, shifted, settings.time_zone)
    needed = NeededNotes(note_codes) if note_codes is not None and layout.filter_notes else None
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    copier = _Copier(
        settings, shifted, folder.absolute(), needed, NamedRows(wanted) if wanted else None
    )
    password = password or os.environ.get(PASSWORD_VARIABLE)
    with _open(settings, layout, project_dir, folder, password, spark) as source:
        # Notes last, when it is known whose are needed.
        for name, table in sorted(layout.tables.items(), key=lambda t: bool(t[1].of_kind("note"))):
            if copied := copier.copy(source, name, table):
                landed.tables[name] = copied
    if problems := copier.problems:
        shown = problems[:_MOST_PROBLEMS]
        shown += [f"and {len(problems) - len(shown)} more"] * (len(problems) > len(shown))
        raise DataError("\n  ".join(["The source cannot be read as it is:", *shown]))
    return landed


def _open(
    settings: SourceSettings,
    layout: Layout,
    project_dir: Path,
    folder: Path,
    password: str | None,
    spark: "Callable[[], SparkSession] | None",
) -> AbstractContextManager[Source]:
    if settings.kind == "folder":
        root = project_dir / Path(settings.location).expanduser()
        return nullcontext(FolderSource(root, layout, settings))
    if settings.kind == "postgres":
        from cohortml.sources.postgres import open_postgres

        return open_postgres(settings, password)

    from cohortml.sources.through_spark import open_through_spark

    if spark is None:
        raise ValueError(f"a {settings.kind} source is read through Spark: pass `spark`")
    return open_through_spark(spark(), settings, project_dir, folder, password)


@dataclass
class _Copier:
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
        if is_notes:
            batches = self._within_limit(batches, name, table.of_kind("patient")[0])
        self._write(batches, self.folder / f"{name}.parquet", landed)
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
                        batch = batch.filter(pc.is_in(batch[table.of_kind("patient")[0]], patients))
                    whole = _with_all(landed.columns, batch, part.name)
                    if self.needed and not table.of_kind("note"):
                        self.needed.watch(table, whole)
                    if self.named:
                        self.named.watch(table, whole)
                    yield whole
            except DataError as error:
                self.problems += str(error).splitlines()

    def _within_limit(
        self, batches: Iterator[pa.RecordBatch], name: str, column: str
    ) -> Iterator[pa.RecordBatch]:
        tallies = []
        for batch in batches:
            tallies.append(
                pa.RecordBatch.from_struct_array(batch[column].drop_null().value_counts())
            )
            yield batch
        if tallies:
            totals = (
                pa.Table.from_batches(tallies).group_by("values").aggregate([("counts", "sum")])
            )
            most, limit = (
                pc.max(totals["counts_sum"]).as_py() or 0,
                self.settings.max_notes_per_patient,
            )
            if most > limit:
                self.problems.append(
                    f"{name}: one patient has {most:,} notes, past the limit of {limit:,}. Look "
                    "for a placeholder id, or raise max_notes_per_patient under [source]."
                )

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


def _with_all(columns: list[str], batch: pa.RecordBatch, file: str) -> pa.RecordBatch:
    present, absent = batch.schema.names, pa.nulls(len(batch), pa.string())
    cells = {name: batch[name] if name in present else absent for name in columns}
    return pa.record_batch({**cells, FILE: pa.repeat(file, len(batch)), LINE: batch[LINE]})
