"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from cohortml.runtime.errors import DataError
from cohortml.sources.cells import numeric_codes
from cohortml.sources.definition import SourceTable
from cohortml.sources.grid import HEADER_SEARCH_ROWS, Header, header_score, no_header
from cohortml.sources.settings import SourceSettings

_BATCH_ROWS = 20_000
# Excel keeps 15 digits of a number.
_EXACT = 10**15


def read_workbook(
    path: Path, name: str, table: SourceTable, settings: SourceSettings, unread: list[str]
) -> Iterator[pa.RecordBatch]:
    # openpyxl's warnings quote cells.
    warnings.filterwarnings("ignore", module="openpyxl")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheet, header_row, cells = _find_header(book, name, table)
        header = Header(cells, table, f"{name}, line {header_row}", unread)
        codes = [column for column in header.positions if table.kind_of(column) == "code"]
        rows: list[list[str]] = []
        lines: list[int] = []
        body = sheet.iter_rows(min_row=header_row + 1, values_only=True)
        for line, values in enumerate(body, header_row + 1):
            cells = [_text(value) for value in values]
            if header.is_aside(cells):
                continue
            for column in () if settings.allow_numeric_codes else codes:
                at = header.positions[column]
                if at < len(values) and isinstance(values[at], int | float):
                    raise numeric_codes(f"{name}, line {line}, column {column}")
            rows.append(cells)
            lines.append(line)
            if len(rows) == _BATCH_ROWS:
                yield header.batch(rows, lines)
                rows, lines = [], []
        yield header.batch(rows, lines)


def _find_header(book: Any, name: str, table: SourceTable) -> tuple[Any, int, list[str]]:
    best = []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            # Some writers state a wrong size, and rows beyond it would be lost.
            sheet.reset_dimensions()
            rows = islice(sheet.iter_rows(values_only=True), HEADER_SEARCH_ROWS)
            top = [[_text(value) for value in row] for row in rows]
            scores = [header_score(cells, table) for cells in top]
            if any(scores):
                at = scores.index(max(scores))
                best.append((scores[at], sheet, at + 1, top[at]))
    if not best:
        raise no_header(name, table)
    best.sort(key=lambda entry: -entry[0])
    if len(best) > 1 and best[0][0] == best[1][0]:
        raise DataError(
            f"{name}: more than one sheet has this table's header. Keep one, or save each as a "
            "file in a folder named after the table."
        )
    return best[0][1:]


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, int | float) and abs(value) >= _EXACT:
        return f"{value:E}"
    return "" if value is None else str(value)
