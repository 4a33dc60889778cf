"""CSV that a spreadsheet opens without running any of it."""

import re
from collections.abc import Iterable
from typing import TextIO

import pyarrow as pa

# Some spreadsheets trim a cell, or fold full-width signs, before they look for a formula.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# The `csv` module leaves a lone carriage return unquoted, and there a spreadsheet starts a row.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    if isinstance(value, str) and _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _line(values: Iterable[object]) -> str:
    # Readers skip a blank line, which would lose a row that is one NULL.
    return (",".join(map(_cell, values)) or '""') + "\n"


def write_csv(batches: pa.RecordBatchReader | pa.Table, file: TextIO) -> None:
    """Write a header and rows. Text that could be a formula gains a leading apostrophe.

    Numbers stay as they are, negative ones too, and NULL is an empty cell.
    """
    file.write(_line(batches.schema.names))
    for batch in batches.to_reader() if isinstance(batches, pa.Table) else batches:
        columns = (column.to_pylist() for column in batch.columns)
        file.writelines(map(_line, zip(*columns, strict=True)))
