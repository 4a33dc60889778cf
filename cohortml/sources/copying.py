"""Copying tables to Parquet: files and ranges side by side, and no file that is as it was."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.runtime.cache import key_of, link
from cohortml.runtime.errors import DataError
from cohortml.runtime.parquet import files_in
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

    @property
    def files(self) -> list[Path]:
        """Those that came of an unchanged file are hard links to the earlier landing's."""
        return files_in(self.path) if self.path else []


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
    _keys: dict[Path, str | None] = field(default_factory=dict)

    def copy(self, source: Source, tables: Mapping[str, SourceTable]) -> dict[str, LandedTable]:
        """None of these tables may decide which rows of another are needed."""
        planned = {name: self._plan(source, name, table) for name, table in tables.items()}
        copies = [copy for own in planned.values() for copy in own or ()]
        done = self._of_files([copy for copy in copies if copy.part.file])
        for copy in copies:
            if not copy.part.file:
                done |= self._in_ranges(copy) or {copy.target: copy()}
        landed = {
            name: self._finish(
                name, tables[name], {f: done[f] for f in sorted(done) if f.parent.name == name}
            )
            for name, own in planned.items()
            if own is not None
        }
        (self.folder / _INDEX).write_text(json.dumps(self._index))
        return landed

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

    def _of_files(self, copies: list[PartCopy]) -> dict[Path, Copied]:
        # A table's parts are all limited to the same rows.
        chosen = {f: _chosen_by(c) for f, c in {c.target.parent: c for c in copies}.items()}
        keys = {c.target: c.key(chosen[c.target.parent]) for c in copies}
        done = {file: kept for file, key in keys.items() if (kept := self._reused(key, file))}
        self.unchanged += len(done)
        done |= self._side_by_side([copy for copy in copies if copy.target not in done])
        for file, key in keys.items():
            self._remember(key, file, done[file])
        self._keys |= keys
        return done

    def _in_ranges(self, copy: PartCopy) -> dict[Path, Copied] | None:
        """None if the table must be read in one piece."""
        ranges = [
            replace(copy, part=part, target=copy.target.with_stem(f"{copy.target.stem}-{n:03}"))
            for n, part in enumerate(copy.part.ranges)
        ]
        done = self._side_by_side(ranges)
        if len(done) < len(ranges):
            say(f"{copy.part.name} could not be read in ranges, and is read in one piece.")
        # Whether a problem is one, and at which row it starts, is judged by the whole table.
        elif not any(copied.problems for copied in done.values()):
            return done
        for each in ranges:
            each.target.unlink(missing_ok=True)
        return None

    def _side_by_side(self, copies: list[PartCopy]) -> dict[Path, Copied]:
        """In the executors, and what they cannot reach in threads."""
        done: dict[Path, Copied] = {}
        if self.elsewhere and len(copies) > 1:
            done = {c.target: r for c, r in zip(copies, self.elsewhere(copies), strict=True) if r}
        left = [copy for copy in copies if copy.target not in done]
        results = zip(left, in_threads(PartCopy.attempt, left), strict=True)
        return done | {copy.target: copied for copy, copied in results if copied}

    @cached_property
    def _earlier_index(self) -> dict[str, tuple[str, dict]]:
        return json.loads((self.earlier / _INDEX).read_bytes()) if self.earlier else {}

    def _reused(self, key: str | None, target: Path) -> Copied | None:
        if not (self.earlier and key and key in self._earlier_index):
            return None
        file, fields = self._earlier_index[key]
        if (copied := Copied(**fields)).rows:
            link(self.earlier / file, target)
        return copied

    def _remember(self, key: str | None, target: Path, copied: Copied) -> None:
        if key:
            path = _kept_as(target, copied).relative_to(self.folder)
            self._index[key] = str(path), asdict(copied)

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
                keys = [self._keys.get(file) for file, part in parts.items() if part.in_pieces]
                landed.rows += self._join(table, pieces, key_of(keys) if all(keys) else None)
            self._watch(name, table, files_in(folder))
        except DataError as error:
            self.problems.append(str(error))
        landed.path = folder if landed.rows else None
        return landed

    def _join(self, table: SourceTable, pieces: list[Path], key: str | None) -> int:
        target = pieces[0].with_name("joined.parquet")
        if (joined := self._reused(key, target)) is None:
            whole = join_lines(_batches(pieces), table, self.folder)
            plain = (as_plain_notes(batch, table, self.settings) for batch in whole)
            joined = Copied(write_batches(plain, target))
        self._remember(key, target, joined)
        return joined.rows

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
