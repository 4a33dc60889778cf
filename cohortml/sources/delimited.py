"""CSV and its kin, a block of whole lines at a time.

Arrow parses a block that is proved regular. Arrow would swallow rows after an unclosed quote and
cannot name a line, so any other block goes through the standard library's strict reader.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cohortml.runtime.errors import DataError
from cohortml.sources import text_files
from cohortml.sources.definition import SourceTable
from cohortml.sources.grid import ASIDE, HEADER_SEARCH_ROWS, Header, header_score, no_header
from cohortml.sources.parts import LINE
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import lines_of, open_text, too_long

SEPARATORS = ",\t;|"


def read_delimited(
    path: Path, name: str, table: SourceTable, settings: SourceSettings
) -> Iterator[pa.RecordBatch]:
    csv.field_size_limit(max(csv.field_size_limit(), text_files.LONGEST_ROW))
    with open_text(path, name, settings) as file:
        yield from _Reader(file, name, table, settings).batches()


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True))


class _Reader:
    def __init__(
        self, file: IO[str], name: str, table: SourceTable, settings: SourceSettings
    ) -> None:
        self._file, self._name = file, name
        top = list(islice(lines_of(file, name, 1), HEADER_SEARCH_ROWS))
        choices = [
            (at, sep) for at, text in enumerate(top) if len(text) < 1 << 16 for sep in SEPARATORS
        ]
        scores = [header_score(_split(top[at], sep), table) for at, sep in choices]
        if not any(scores):
            raise no_header(name, table)
        at, self._separator = choices[scores.index(max(scores))]
        cells = _split(top[at], self._separator)
        self._header = Header(cells, table, f"{name}, line {at + 1}")
        self._header_line = top[at].lstrip("\ufeff")
        self._quotes = not (
            self._separator == "\t" and (table.unquoted_tabs or settings.unquoted_tabs)
        )
        self._unread = "".join(top[at + 1 :])
        self._line = at + 2

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield self._header.batch([], [])
        while block := self._next_block():
            batch = self._parse_regular(block)
            yield self._parse_strictly(block) if batch is None else batch

    def _next_block(self) -> str:
        """Whole lines, and whole quoted cells too unless a quote is astray."""
        pieces, self._unread = [self._unread, self._file.read(text_files.BLOCK)], ""
        quotes, room = sum(piece.count('"') for piece in pieces), text_files.BLOCK
        line = self._line + sum(piece.count("\n") for piece in pieces)
        for text in lines_of(self._file, self._name, line):
            pieces.append(text)
            quotes, room = quotes + text.count('"'), room - len(text)
            if quotes % 2 == 0 or room < 0 or not self._quotes:
                break
        return "".join(pieces)

    def _parse_regular(self, block: str) -> pa.RecordBatch | None:
        last_line = block[-1000:].rstrip().rpartition("\n")[2]
        if ASIDE.match(block) or ASIDE.match(last_line) or self._header_line in block:
            return None
        data = (block if block.endswith("\n") else block + "\n").encode()
        has_quotes = self._quotes and '"' in block
        if has_quotes and not self._quotes_are_regular(data):
            return None
        names = [str(position) for position in range(len(self._header.cells))]
        try:
            rows = (
                pyarrow.csv.read_csv(
                    pa.BufferReader(data),
                    pyarrow.csv.ReadOptions(
                        use_threads=False, block_size=len(data) + 1, column_names=names
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._separator,
                        quote_char='"' if has_quotes else False,
                        newlines_in_values=has_quotes,
                        ignore_empty_lines=False,
                    ),
                    pyarrow.csv.ConvertOptions(
                        check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                    ),
                )
                .combine_chunks()
                .to_batches()[0]
            )
        except pa.ArrowInvalid:
            return None
        heights = np.ones(len(rows), np.int64)
        if has_quotes:
            for column in rows.columns:
                heights += pc.count_substring(column, "\n").to_numpy()
        lines = self._line + np.cumsum(heights) - heights
        self._line += int(heights.sum())
        columns = {name: rows[at] for name, at in self._header.positions.items()}
        return pa.record_batch({**columns, LINE: lines})

    def _quotes_are_regular(self, data: bytes) -> bool:
        ends = f"{self._separator}\n"
        grammar = rf'\A(?:(?:"(?:[^"]|"")*"|[^"{ends}]*)[{ends}])*\z'
        return pc.match_substring_regex(pa.scalar(data, pa.binary()), grammar).as_py()

    def _parse_strictly(self, block: str) -> pa.RecordBatch:
        first, own = self._line, io.StringIO(block).readlines()
        reader = csv.reader(
            chain(own, lines_of(self._file, self._name, first + len(own))),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        rows, lines = [], []
        while reader.line_num < len(own):
            try:
                cells = next(reader)
            except csv.Error as error:
                if "field limit" in str(error):
                    raise too_long(self._name, self._line) from None
                raise self._broken_quote() from None
            if not self._header.is_aside(cells):
                self._check_width(cells)
                rows.append(cells)
                lines.append(self._line)
            self._line = first + reader.line_num
        return self._header.batch(rows, lines)

    def _broken_quote(self) -> DataError:
        unquoted = " If no cell is quoted, set unquoted_tabs = true under [source]."
        return DataError(
            f"{self._name}, line {self._line}: a quoted cell is not closed, or holds a lone quote. "
            'Close it, and write each quote inside it twice ("").'
            + unquoted
            * (self._separator == "\t")
        )

    def _check_width(self, cells: list[str]) -> None:
        """Some writers leave out empty cells at the end of a row, and some add them."""
        width, cut_short = (
            len(self._header.cells),
            len(cells) <= max(self._header.required, default=0),
        )
        if cut_short or any(cell.strip() for cell in cells[width:]):
            raise DataError(
                f"{self._name}, line {self._line}: {len(cells)} cell{'s' * (len(cells) > 1)} "
                f"where the header has {width}. Quote every cell that holds a separator or a line "
                "break, and check that the file is not cut off."
            )
