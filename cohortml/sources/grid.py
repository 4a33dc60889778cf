"""Rows of cells as people lay them out, in a text file or on a sheet."""

import csv
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from cohortml.runtime.errors import DataError
from cohortml.sources.definition import SourceTable
from cohortml.sources.parts import LINE, bind, name_key

HEADER_SEARCH_ROWS = 50
_SEPARATORS = ",\t;|^~\x01\x1f"
# What SQL clients print after the rows.
CLIENT_FOOTER = r"completion time: \d|elapsed: \d|SQL> "
# A comment, a rule under the header, a total, a count of rows, or a footer.
ASIDE = re.compile(rf"\s*(#\s|---|```|(grand )?totals?\b|\(?\d+ rows?\b|{CLIENT_FOOTER})", re.I)


def header_score(cells: Iterable[str], table: SourceTable) -> int:
    """How many of the table's column names a row holds. The header is the first with the most."""
    return len(
        {name_key(cell) for cell in cells if len(cell) < 200} & set(map(name_key, table.columns))
    )


def find_header(top: Sequence[str], where: str, table: SourceTable) -> tuple[int, str, list[str]]:
    """Among a text file's first lines: the header's position, its separator and its cells."""
    choices = [
        (at, sep, next(csv.reader([text.lstrip("\ufeff")], delimiter=sep, skipinitialspace=True)))
        for at, text in enumerate(top)
        if len(text) < 1 << 16
        for sep in _SEPARATORS
    ]
    scores = [header_score(cells, table) for *_, cells in choices]
    if not any(scores):
        raise no_header(where, table)
    return choices[scores.index(max(scores))]


def no_header(where: str, table: SourceTable) -> DataError:
    required = [name for name, column in table.columns.items() if column.required]
    return DataError(
        f"{where}: no header in the first {HEADER_SEARCH_ROWS} lines. "
        f"Add a line that names the columns{', at least ' * bool(required)}{', '.join(required)}. "
        "If there is one, its separator is not known: use a comma, tab, semicolon, pipe or caret."
    )


class Header:
    def __init__(
        self, cells: Sequence[str], table: SourceTable, where: str, unread: list[str]
    ) -> None:
        self.cells = list(cells)
        self.positions = bind(cells, table, where, unread)
        self.required = [
            self.positions[name]
            for name, column in table.columns.items()
            if column.required and name in self.positions
        ]

    def is_repeated(self, cells: Sequence[str]) -> bool:
        return [cells[0].lstrip("\ufeff"), *cells[1:]] == self.cells

    def is_aside(self, cells: Sequence[str]) -> bool:
        """Whether a row is no record: empty, a remark, or the header again in joined files."""
        filled = {at for at, cell in enumerate(cells) if cell.strip(" \t\0\x1a")}
        if not filled or self.is_repeated(cells):
            return True
        if not ASIDE.match(cells[0]):
            return False
        # A note in the first column can start like a remark, so a whole record is never one.
        is_rule = not "".join(cells).strip("- ")
        return is_rule or filled == {0} or not filled.issuperset(self.required)

    def batch(self, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> pa.RecordBatch:
        columns = {
            name: pa.array([row[at] if at < len(row) else None for row in rows], pa.string())
            for name, at in self.positions.items()
        }
        return pa.record_batch({**columns, LINE: pa.array(lines, pa.int64())})
