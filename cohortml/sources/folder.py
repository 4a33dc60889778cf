"""A folder of files as a source."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.runtime.progress import say
from cohortml.sources.definition import Layout, SourceTable
from cohortml.sources.file_formats import FORMS, READABLE, is_delta, read_file
from cohortml.sources.parts import Part, name_key
from cohortml.sources.resources import ResourceFile, resource_file
from cohortml.sources.settings import SourceSettings
from cohortml.sources.stamps import stamps

# What lies beside a table without being one.
_COMPANION = re.compile(
    r"^([._]|~\$|readme|thumbs\.db|desktop\.ini)|\.(md|sql|crc|md5|sha\d+|log|bak)$|_\$folder\$$",
    re.I,
)


@contextmanager
def open_folder(root: Path, layout: Layout, settings: SourceSettings) -> Iterator["FolderSource"]:
    """Refuses what was read if an export was under way: it could be half old and half new."""
    source = FolderSource(root, layout, settings)
    before = source.stamps()
    yield source
    after = source.stamps()
    if changed := sorted(name for name in before | after if before.get(name) != after.get(name)):
        raise UnavailableError(
            f"{changed[0]} changed while the source was being read. "
            "Run again when the export has ended."
        )


@contextmanager
def opening(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(
            f"Cannot open the source folder {root}: {error.strerror}. "
            "Check `location` under [source]."
        ) from None


class FolderSource:
    def __init__(self, root: Path, layout: Layout, settings: SourceSettings) -> None:
        self._root, self._settings = root, settings
        with opening(root):
            top = _entries(root)
            inner = [path for path in top if path.name.lower() in layout.folders and path.is_dir()]
            self._entries = [p for p in top if p not in inner] + [
                p for f in inner for p in _entries(f)
            ]
        self._tables = {name_key(name): table for name, table in layout.tables.items()}
        self._of_json = {key for key, table in self._tables.items() if table.of_kind("json")}

    @cached_property
    def _resources(self) -> dict[Path, ResourceFile]:
        """Of a FHIR export: the files of resources, at the top or in a table's folder."""
        files = [
            file
            for path in self._entries * bool(self._of_json)
            for file in (_files(path) if _table_of(path) in self._of_json else [path])
        ]
        sought = {key for key in self._of_json if not self._tables[key].only_named}
        known = (resource_file(file, self._name(file), sought, self._settings) for file in files)
        found = {file.path: file for file in known if file}
        # A layout whose tables are not named after resource types goes by the files' names.
        return found if any(map(self._is_read, found.values())) else {}

    def _is_read(self, file: ResourceFile) -> bool:
        return not self._of_json.isdisjoint(file.types)

    @cached_property
    def _unread(self) -> list[Path]:
        unnamed = [path for path in self._entries if _table_of(path) not in self._tables]
        return [path for path in unnamed if path not in self._resources]

    def stamps(self) -> dict[str, object]:
        """Of the tables' files. A Delta table is read at one version, whatever is added to it."""
        with opening(self._root):
            files = [f for path in self._entries if path not in self._unread for f in _files(path)]
        # Without the time of the last change of status, which a backup can move.
        return {self._name(f): [s[:-1] for s in stamps(f)] for f in files if not is_delta(f)}

    def unread_files(self) -> list[str]:
        others = [path for path, file in self._resources.items() if not self._is_read(file)]
        return [self._name(path) + "/" * path.is_dir() for path in sorted(self._unread + others)]

    def how_to_add(self, name: str) -> str:
        what = f"an .ndjson file of {name} resources" if name in self._of_json else name + FORMS
        return f"Put {what} in {self._root}, or check `layout` under [source]."

    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        parts = [
            Part(
                file.name,
                partial(file.read, name_key(name), table.of_kind("json")[0]),
                [],
                file.path,
            )
            for file in self._resources.values()
            if name_key(name) in self._of_json & set(file.types)
        ]
        for file in self._named_after(name, table, warn=not parts):
            where, unread = self._name(file), list[str]()
            read = partial(read_file, file, where, table, self._settings, unread)
            parts.append(Part(where, read, unread, file))
        return parts

    def _named_after(self, name: str, table: SourceTable, warn: bool) -> list[Path]:
        named = [path for path in self._entries if _table_of(path) == name_key(name)]
        found = [path for path in named if path not in self._resources]
        usable = [path for path in found if path.is_dir() or READABLE.search(path.name)]
        if len({re.sub(r"\d", "", self._name(path)) for path in usable}) > 1:
            raise DataError(
                f"{' and '.join(map(self._name, usable))} each claim to be the table {name}. "
                "Keep one, or put the parts of one table in a folder of that name."
            )
        if strays := [self._name(p) for p in self._unread if self._may_be_part(p, name, table)]:
            raise DataError(
                f"{', '.join(strays)}: named like the table {name}, but would not be read. Put all "
                f"its parts in a folder called {name}, and move any other copy out of the source."
            )
        if warn and not found and not table.undeclared:
            others = {_table_of(path): self._name(path) for path in self._unread}
            for close in get_close_matches(name_key(name), others, n=1, cutoff=0.88):
                say(f"{others[close]} is not read. If it is the table {name}, rename it.")
        for path in filter(_keeps_old_rows, found):
            raise DataError(
                f"{self._name(path)}: an Iceberg or Hudi table, whose files hold deleted rows. "
                'Read it through Spark, with location = "catalog:DATABASE", or export it.'
            )
        return [f for path in usable or found for f in _files(path) if f not in self._resources]

    def _may_be_part(self, path: Path, name: str, table: SourceTable) -> bool:
        """codes_2.csv could be more codes or the same ones again, and either guess miscounts."""
        before, named, after = _table_of(path).partition(name_key(name))
        files = [f for f in _files(path) if READABLE.search(f.name) or is_delta(f)] if named else []
        files = [file for file in files if file.stat().st_size]
        if not files or (before + after).isdigit():
            return bool(files)
        # Otherwise only its columns can tell it from another table, such as OMOP's note_nlp.
        # A table that is not about patients, such as its vocabulary, often has a local namesake.
        if not table.of_kind("patient"):
            return False
        with suppress(DataError), closing(read_file(files[0], name, table, self._settings)) as rows:
            return next(rows, None) is not None
        return False

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _COMPANION.search(path.name))


def _files(path: Path) -> list[Path]:
    if not path.is_dir() or is_delta(path):
        return [path]
    return [file for entry in _entries(path) for file in _files(entry)]


def _keeps_old_rows(folder: Path) -> bool:
    return (folder / ".hoodie").exists() or any(folder.glob("metadata/*.metadata.json"))


def _table_of(path: Path) -> str:
    """Numbers between dots count parts, as in Patient.000.ndjson and 1.Patient.ndjson."""
    pieces = [piece for piece in READABLE.sub("", path.name).split(".") if not piece.isdigit()]
    return name_key("".join(pieces if READABLE.search(path.name) else pieces[:1]))
