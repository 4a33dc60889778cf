"""Streams rows into one file per native table."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from cohortml.records.schema import TABLES
from cohortml.runtime.errors import SettingsError

WRITERS = {"csv": pyarrow.csv.CSVWriter, "parquet": pyarrow.parquet.ParquetWriter}
BATCH_ROWS = 4096
TRUTH = "truth/labels"
COLUMNS = {
    "patients": "patient_id birth_date sex race ethnicity death_date",
    "encounters": "encounter_id patient_id started_at ended_at site encounter_type died",
    "codes": "patient_id code system encounter_id coded_at",
    "notes": "note_id patient_id text encounter_id written_at note_type specialty",
    "medications": "patient_id code system name encounter_id given_at",
    "measurements": "patient_id code system value unit encounter_id measured_at",
    "labels": "patient_id phenotype label origin",
    "denominators": "year kind persons site",
    TRUTH: "patient_id phenotype label decidable",
}
ARROW_TYPES = {
    "text": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("s"),
    "boolean": pa.bool_(),
    "integer": pa.int32(),
    "number": pa.float64(),
}
KINDS = {column.name: column.kind for table in TABLES.values() for column in table.columns}
KINDS |= {"decidable": "boolean", "value": "number"}


class TableFile:
    def __init__(self, folder: Path, table: str, file_format: str) -> None:
        self._schema = pa.schema(
            [(name, ARROW_TYPES[KINDS[name]]) for name in COLUMNS[table].split()]
        )
        self._writer = WRITERS[file_format](str(folder / f"{table}.{file_format}"), self._schema)
        self._rows: list[tuple[object, ...]] = []

    def add(self, rows: Iterable[tuple[object, ...]]) -> None:
        self._rows.extend(rows)
        if len(self._rows) >= BATCH_ROWS:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if self._rows:
            self._writer.write_table(
                pa.table(list(zip(*self._rows, strict=True)), schema=self._schema)
            )
            self._rows.clear()


def prepare(folder: Path) -> None:
    """Clears an earlier simulation out of the folder, and refuses to touch any other extract."""
    if (folder / f"{TRUTH}.csv").is_file():
        for table in COLUMNS:
            for file_format in WRITERS:
                (folder / f"{table}.{file_format}").unlink(missing_ok=True)
    for table in COLUMNS:
        for found in (*folder.glob(table), *folder.glob(f"{table}.*")):
            raise SettingsError(
                f"{found} exists and was not simulated. Simulate into a new or empty folder."
            )
    try:
        (folder / TRUTH).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot make the folder {folder}: {error.strerror}.") from error
