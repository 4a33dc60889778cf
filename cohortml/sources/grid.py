"""Rows of cells as people lay them out, in a text file or on a sheet."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from cohortml.errors import DataError
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import LINE, bind, name_key

HEADER_SEARCH_ROWS = 50
# A comment, a rule under the header, a total, or a SQL client's count of rows.
ASIDE = re.compile(r"\s*(#\s|-{3,}\W|-{3,}$|(grand )?totals?\b|\(\d+ rows?\b|\d+ rows? )", re.I)


def header_score(cells: Iterable[str], table: SourceTable) -> int:
    """How many of the table's column names a row holds. The header is the first with the most."""
    return len(
        {name_key(cell) for cell in cells if len(cell) < 200} & set(map(name_key, table.columns))
    )


def no_header(where: str, table: SourceTable) -> DataError:
    required = [name for name, column in table.columns.items() if column.required]
    return DataError(
        f"{where}: no header in the first {HEADER_SEARCH_ROWS} lines. "
        f"Add a line that names the columns{', at least ' * bool(required)}{', '.join(required)}."
    )


class Header:
    def __init__(self, cells: Sequence[str], table: SourceTable, where: str) -> None:
        self.cells = list(cells)
        self.positions = bind(cells, table, where)

    def is_aside(self, cells: Sequence[str]) -> bool:
        """Whether a row is no record: empty, a remark, or the header again in joined files."""
        filled = [cell for cell in cells if cell.strip()]
        if not filled or list(cells) == self.cells:
            return True
        return cells[0] is filled[0] and bool(ASIDE.match(filled[0]))

    def batch(self, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> pa.RecordBatch:
        columns = {
            name: pa.array([row[at] if at < len(row) else None for row in rows], pa.string())
            for name, at in self.positions.items()
        }
        return pa.record_batch({**columns, LINE: pa.array(lines, pa.int64())})
