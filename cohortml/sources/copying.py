"""Copying tables to Parquet: their files side by side, and none that is as it was last time."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.runtime.cache import link
from cohortml.runtime.errors import DataError
from cohortml.runtime.progress import say
from cohortml.runtime.threads import in_threads
from cohortml.sources.definition import SourceTable
from cohortml.sources.named_rows import NamedRows
from cohortml.sources.needed_notes import NeededNotes
from cohortml.sources.note_lines import join_lines
from cohortml.sources.notes import as_plain_notes, check_notes_per_patient
from cohortml.sources.part_copy import Copied, PartCopy, write_batches
from cohortml.sources.parts import Source
from cohortml.sources.settings import SourceSettings

# By each part's key, its file and what came of it.
_INDEX = "parts.json"
# Gives None for a part that it cannot reach.
Elsewhere = Callable[[Sequence[PartCopy]], Sequence[Copied | None]]


@dataclass
class LandedTable:
    """`path` is a folder, or None without rows. `columns` come before `_file` and `_line`."""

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
    # The folder of the last landing, and where files can be copied other than in this process.
    earlier: Path | None = None
    elsewhere: Elsewhere | None = None
    problems: list[str] = field(default_factory=list)
    unchanged: int = 0
    _index: dict[str, tuple[str, dict]] = field(default_factory=dict)

    def copy(self, source: Source, tables: Mapping[str, SourceTable]) -> dict[str, LandedTable]:
        """None of these tables may decide which rows of another are needed."""
        planned = {name: self._plan(source, name, table) for name, table in tables.items()}
        copies = [copy for own in planned.values() for copy in own or ()]
        done = dict(zip((copy.target for copy in copies), self._make(copies), strict=True))
        (self.folder / _INDEX).write_text(json.dumps(self._index))
        return {
            name: self._finish(name, tables[name], {c.target: done[c.target] for c in own})
            for name, own in planned.items()
            if own is not None
        }

    def _is_unopened(self, table: SourceTable) -> bool:
        return bool(table.only_named and self.named and self.named.wanted.is_empty)

    def _plan(self, source: Source, name: str, table: SourceTable) -> list[PartCopy] | None:
        if self._is_unopened(table):
            return []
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
        (folder := self.folder / name).mkdir(exist_ok=True)
        how = table, self.settings, self.shifted, patients, self.named if table.only_named else None
        return [PartCopy(part, *how, folder / f"{n:06}.parquet") for n, part in enumerate(parts)]

    def _make(self, copies: list[PartCopy]) -> list[Copied]:
        index = json.loads((self.earlier / _INDEX).read_bytes()) if self.earlier else {}
        # A table's parts are all limited to the same rows.
        chosen = {f: _chosen_by(c) for f, c in {c.target.parent: c for c in copies}.items()}
        keys, done = [c.key(chosen[c.target.parent]) for c in copies], dict[int, Copied]()
        for at, key in enumerate(keys):
            if self.earlier and key in index:
                done[at], self.unchanged = Copied(**index[key][1]), self.unchanged + 1
                if done[at].rows:
                    link(self.earlier / index[key][0], copies[at].target)
        files = [at for at, key in enumerate(keys) if key and at not in done]
        if self.elsewhere and len(files) > 1:
            results = zip(files, self.elsewhere([copies[at] for at in files]), strict=True)
            done |= {at: copied for at, copied in results if copied}
        files = [at for at in files if at not in done]
        done |= zip(files, in_threads(lambda at: copies[at](), files), strict=True)
        # A database's tables share one connection, and so one snapshot.
        done |= {at: copy() for at, copy in enumerate(copies) if at not in done}
        for at, key in enumerate(keys):
            if key:
                path = _kept_as(copies[at].target, done[at]).relative_to(self.folder)
                self._index[key] = str(path), asdict(done[at])
        return [done[at] for at in range(len(copies))]

    def _finish(self, name: str, table: SourceTable, parts: dict[Path, Copied]) -> LandedTable:
        if self._is_unopened(table):
            return LandedTable(list(table.columns))
        for part in parts.values():
            self.problems += part.problems
            for remark in part.remarks:
                say(remark)
        folder, read = self.folder / name, [p.columns for p in parts.values() if p.columns]
        # An undeclared table has the columns of its first part.
        columns = next(iter(read), []) if table.undeclared else list(table.columns)
        # Line numbers end with the joining, and an attachment's text is in no column of the source.
        made = table.of_kind("line") + table.of_kind("note") * bool(table.of_kind("json"))
        given = {*made, *(column for own in read for column in own)}
        landed = LandedTable(
            [column for column in columns if column not in table.of_kind("line")],
            rows=sum(part.rows for part in parts.values() if not part.in_pieces),
            unnamed=sum(part.unnamed for part in parts.values()),
            absent=[column for column in columns if column not in given],
            unread=list(dict.fromkeys(h for part in parts.values() for h in part.unread)),
        )
        if any(part.problems for part in parts.values()):
            return landed
        pieces = [f.rename(_kept_as(f, p)) for f, p in parts.items() if p.in_pieces and p.rows]
        try:
            if pieces:
                whole = join_lines(_batches(pieces), table, self.folder)
                plain = (as_plain_notes(batch, table, self.settings) for batch in whole)
                landed.rows += write_batches(plain, folder / "joined.parquet")
            self._watch(name, table, sorted(folder.glob("[!_]*")))
        except DataError as error:
            self.problems.append(str(error))
        landed.path = folder if landed.rows else None
        return landed

    def _watch(self, name: str, table: SourceTable, files: list[Path]) -> None:
        """What depends on all of a table's rows, from the few columns that it takes."""
        if table.of_kind("note"):
            for patient in table.of_kind("patient")[:1]:
                check_notes_per_patient(name, _batches(files, [patient]), self.settings)
        elif self.needed or (self.named and is_vocabulary(table)):
            columns = table.of_kind("patient", "code", "concept", "name")
            for batch in _batches(files, columns) if columns else ():
                if self.needed:
                    self.needed.watch(table, batch)
                if self.named:
                    self.named.watch(table, batch)


def is_vocabulary(table: SourceTable) -> bool:
    return bool(table.of_kind("concept")) and not table.of_kind("patient")


def _kept_as(target: Path, copied: Copied) -> Path:
    """Spark and Arrow pass over a file whose name starts with an underscore."""
    return target.with_name(f"_{target.name}") if copied.in_pieces else target


def _chosen_by(copy: PartCopy) -> str:
    named = copy.named and (sorted(copy.named.wanted.codes), sorted(copy.named.wanted.names))
    lists = copy.patients, copy.named.concepts if copy.named else None
    chosen = named, [None if each is None else each.sort().to_pylist() for each in lists]
    return hashlib.sha256(repr(chosen).encode()).hexdigest()


def _batches(files: list[Path], columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    for path in files:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group, columns).to_batches()
