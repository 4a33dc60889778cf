"""A folder of files as a source."""

import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from urllib.parse import unquote
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from cohortml.runtime.errors import DataError, UnavailableError
from cohortml.runtime.progress import say
from cohortml.sources.definition import Layout, SourceTable
from cohortml.sources.delimited import read_delimited
from cohortml.sources.parts import Part, bind, name_key, numbered
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import BLOCK, read_ndjson

_READABLE = re.compile(r"\.(?:(csv|tsv|txt|ndjson)(?:\.gz)?|(parquet|xlsx))$", re.I)
_FORMS = ".csv, .tsv, .csv.gz, .parquet or .xlsx"
# What lies beside a table without being one.
_COMPANION = re.compile(
    r"^([._]|~\$|readme|thumbs\.db|desktop\.ini)|\.(md|sql|crc|md5|sha\d+|log|bak)$", re.I
)
# openpyxl raises KeyError for a missing member, and its XML parser a SyntaxError.
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    BadZipFile,
    KeyError,
    SyntaxError,
    ValueError,
    pa.ArrowException,
)


class FolderSource:
    def __init__(self, root: Path, layout: Layout, settings: SourceSettings) -> None:
        self._root, self._settings = root, settings
        try:
            top = _entries(root)
            inner = [path for path in top if path.name.lower() in layout.folders and path.is_dir()]
            self._entries = [p for p in top if p not in inner] + [
                p for f in inner for p in _entries(f)
            ]
        except OSError as error:
            raise UnavailableError(
                f"Cannot open the source folder {root}: {error.strerror}. "
                "Check `location` under [source]."
            ) from None
        read = set(map(name_key, layout.tables))
        self._unread = [path for path in self._entries if _table_of(path) not in read]

    def how_to_add(self, name: str) -> str:
        return f"Put {name}{_FORMS} in {self._root}, or check `layout` under [source]."

    def parts(self, name: str, table: SourceTable, patients: pa.Array | None) -> list[Part]:
        found = [path for path in self._entries if _table_of(path) == name_key(name)]
        usable = [path for path in found if path.is_dir() or _READABLE.search(path.name)]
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
        if not found and not table.undeclared:
            others = {_table_of(path): self._name(path) for path in self._unread}
            for close in get_close_matches(name_key(name), others, n=1, cutoff=0.88):
                say(f"{others[close]} is not read. If it is the table {name}, rename it.")
        files = {self._name(file): file for path in usable or found for file in _files(path)}
        return [
            Part(n, partial(read_file, file, n, table, self._settings)) for n, file in files.items()
        ]

    def _may_be_part(self, path: Path, name: str, table: SourceTable) -> bool:
        """codes_2.csv could be more codes or the same ones again, and either guess miscounts."""
        before, named, after = _table_of(path).partition(name_key(name))
        files = [file for file in _files(path) if _READABLE.search(file.name)] if named else []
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


def read_file(
    path: Path, name: str, table: SourceTable, settings: SourceSettings
) -> Generator[pa.RecordBatch, None, None]:
    """The table's columns that the file has, then `_line`. Messages call the file `name`."""
    form = _READABLE.search(path.name)
    extension = (form[1] or form[2]).lower() if form else None
    if extension is None or (extension == "ndjson" and not table.of_kind("json")):
        raise DataError(f"{name}: not a kind of file that can be read. Save it as {_FORMS}.")
    try:
        if extension == "parquet":
            yield from numbered(parquet_batches(path, name, table))
        elif extension == "xlsx":
            from cohortml.sources.workbook import read_workbook  # openpyxl is slow to import

            yield from read_workbook(path, name, table, settings)
        elif extension == "ndjson":
            yield from read_ndjson(path, name, table.of_kind("json")[0], settings)
        else:
            yield from read_delimited(path, name, table, settings)
    except (PermissionError, FileNotFoundError) as error:
        raise DataError(f"{name}: cannot be opened ({error.strerror}).") from None
    except _DAMAGE:
        # The libraries' own messages can quote the content.
        raise DataError(
            f"{name}: damaged, cut off, or not what its name says. Export it again."
        ) from None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _COMPANION.search(path.name))


def _files(path: Path) -> list[Path]:
    return [file for entry in _entries(path) for file in _files(entry)] if path.is_dir() else [path]


def _table_of(path: Path) -> str:
    """Numbers between dots count parts, as in Patient.000.ndjson and 1.Patient.ndjson."""
    pieces = [piece for piece in _READABLE.sub("", path.name).split(".") if not piece.isdigit()]
    return name_key("".join(pieces if _READABLE.search(path.name) else pieces[:1]))


def parquet_batches(path: Path, name: str, table: SourceTable) -> Iterator[pa.RecordBatch]:
    # A partitioned table keeps some of its columns in folder names, as in site=North/.
    partitions = dict(part.split("=", 1) for part in name.split("/")[:-1] if "=" in part)
    with pq.ParquetFile(
        path, coerce_int96_timestamp_unit="us", buffer_size=BLOCK, pre_buffer=False
    ) as file:
        stored = file.schema_arrow.names
        found = stored + [key for key in partitions if key not in stored]
        bound = {column: found[at] for column, at in bind(found, table, name).items()}
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((g.total_byte_size // (g.num_rows + 1) for g in groups), default=0)
        # Sizes in the file are after encoding, so repeated notes would look small.
        rows = min(BLOCK // (row_bytes + 1) + 1, 1 << (13 if table.of_kind("note") else 17))
        for batch in file.iter_batches(rows, columns=[h for h in bound.values() if h in stored]):
            yield pa.record_batch(
                {
                    column: batch[heading]
                    if heading in stored
                    else _partition(partitions[heading], len(batch))
                    for column, heading in bound.items()
                }
            )


def _partition(value: str, rows: int) -> pa.Array:
    return pa.repeat("" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), rows)
