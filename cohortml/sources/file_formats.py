"""Reading one file, in the format that its name or its first bytes give."""

import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote
from zipfile import BadZipFile

import pyarrow as pa

from cohortml.runtime.errors import DataError
from cohortml.sources.columnar import delta_batches, parquet_batches
from cohortml.sources.definition import SourceColumn, SourceTable
from cohortml.sources.delimited import read_delimited
from cohortml.sources.parts import name_key, numbered
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import read_ndjson

READABLE = re.compile(r"\.(?:(csv|tsv|psv|txt|dat|ndjson)(?:\.gz)?|(parquet|xlsx))$", re.I)
FORMS = ".csv, .tsv, .csv.gz, .parquet or .xlsx"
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


def is_delta(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


def read_file(
    path: Path,
    name: str,
    table: SourceTable,
    settings: SourceSettings,
    unread: list[str] | None = None,
) -> Generator[pa.RecordBatch, None, None]:
    """The table's columns that the file has, then `_line`.

    Messages call the file `name`. Its other headings are added to `unread`.
    """
    given = _partitions(name, table)
    optional = {c: SourceColumn(kind=table.kind_of(c), required=False) for c in given}
    table = table.model_copy(update={"columns": table.columns | optional})
    with naming_faults(name):
        for batch in _batches(path, name, table, settings, [] if unread is None else unread):
            for column, value in given.items():
                if column not in batch.schema.names:
                    batch = batch.add_column(0, column, pa.repeat(value, len(batch)))
            yield batch


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise DataError(f"{name}: cannot be opened ({error.strerror}).") from None
    except _DAMAGE:
        # The libraries' own messages can quote the content.
        raise DataError(
            f"{name}: damaged, cut off, or not what its name says. Export it again."
        ) from None


def _batches(
    path: Path, name: str, table: SourceTable, settings: SourceSettings, unread: list[str]
) -> Iterator[pa.RecordBatch]:
    if is_delta(path):
        return numbered(delta_batches(path, name, table, unread))
    with path.open("rb") as file:
        # Hive, Trino and Athena give their files no extension.
        is_parquet = (head := file.read(5)) == b"PAR1\x15"
    form = READABLE.search(path.name)
    extension = (form[1] or form[2]).lower() if form else None
    # NDJSON has no header, so a file of no resources has no bytes.
    if not head and extension != "ndjson":
        raise DataError(
            f"{name}: is empty (0 bytes), as a failed export leaves a file. Export it again, or "
            "remove it if it is meant to hold no rows."
        )
    if is_parquet or extension == "parquet":
        return numbered(parquet_batches(path, name, table, unread))
    if extension is None or (extension == "ndjson" and not table.of_kind("json")):
        raise DataError(f"{name}: not a kind of file that can be read. Save it as {FORMS}.")
    if extension == "xlsx":
        from cohortml.sources.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(path, name, table, settings, unread)
    if extension == "ndjson":
        return read_ndjson(path, name, table.of_kind("json")[0], settings)
    return read_delimited(path, name, table, settings, unread)


def _partitions(name: str, table: SourceTable) -> dict[str, str]:
    """A partitioned table keeps some of its columns in folder names, as in site=North/."""
    columns = {name_key(column): column for column in table.columns}
    pairs = (folder.split("=", 1) for folder in name.split("/")[:-1] if "=" in folder)
    return {
        columns[name_key(key)]: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
        if name_key(key) in columns
    }
