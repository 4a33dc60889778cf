"""CSV and its kin, a block of whole lines at a time.

Arrow parses a block that is proved regular. Arrow would swallow rows after an unclosed quote and
cannot name a line, so any other block goes through the standard library's strict reader.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cohortml.runtime.errors import DataError
from cohortml.sources import text_files
from cohortml.sources.definition import SourceTable
from cohortml.sources.grid import ASIDE, HEADER_SEARCH_ROWS, Header, find_header
from cohortml.sources.parts import LINE
from cohortml.sources.row_checks import RowChecks
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import lines_of, open_text, too_long

Quoting = Literal["doubled", "backslash", "none"]
_BACKSLASH_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.S)


def read_delimited(
    path: Path, name: str, table: SourceTable, settings: SourceSettings, unread: list[str]
) -> Iterator[pa.RecordBatch]:
    """Quotes are doubled as a rule. A block that disproves it shows how else they are meant."""
    csv.field_size_limit(max(csv.field_size_limit(), text_files.LONGEST_ROW))
    with open_text(path, name, settings) as file:
        reader = _Reader(file, name, table, settings, unread, "doubled")
        try:
            yield from reader.batches()
            return
        except DataError as error:
            if reader.other_quoting is None:
                raise
            first_error = error
    with open_text(path, name, settings) as file:
        try:
            for batch in _Reader(
                file, name, table, settings, unread, reader.other_quoting
            ).batches():
                yield batch.filter(pc.greater_equal(batch[LINE], reader.given_until))
        except DataError:
            raise first_error from None


class _Reader:
    def __init__(
        self,
        file: IO[str],
        name: str,
        table: SourceTable,
        settings: SourceSettings,
        unread: list[str],
        quoting: Quoting,
    ) -> None:
        self._file, self._name, self._table = file, name, table
        top = list(islice(lines_of(file, name, 1), HEADER_SEARCH_ROWS))
        at, self._separator, cells = find_header(top, name, table)
        self._header = Header(cells, table, f"{name}, line {at + 1}", unread)
        self._checks = RowChecks(self._header, table, name)
        self._header_line = top[at].lstrip("\ufeff")
        # The space at which a note was cut into pieces belongs to it.
        whole_notes = self._header.positions.keys().isdisjoint(table.of_kind("line"))
        self._padded = whole_notes or f"{self._separator} " in self._header_line
        told = self._separator == "\t" and (table.unquoted_tabs or settings.unquoted_tabs)
        self._quoting, self._quotes = quoting, not told and quoting != "none"
        self._waiting = "".join(top[at + 1 :])
        self._line = self.given_until = at + 2
        # How the block in hand may be meant, should it fail.
        self.other_quoting: Quoting | None = None

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield self._header.batch([], [])
        while block := self._next_block():
            batch = self._parse_regular(block)
            if batch is None:
                batch = self._parse_strictly(block)
            if self._quoting == "none":
                self._check_quotes_are_in_notes(batch)
            self.given_until, self.other_quoting = self._line, None
            yield batch

    def _next_block(self) -> str:
        """Whole lines, and whole quoted cells too unless a quote is astray."""
        start, self._waiting = self._waiting + self._file.read(text_files.BLOCK), ""
        rest = lines_of(self._file, self._name, self._line + start.count("\n"))
        pieces, escaped = [start + next(rest, "")], self._quoting == "backslash"
        room = text_files.LONGEST_ROW if escaped else text_files.BLOCK

        def quotes_in(text: str) -> int:
            return (re.sub(r"\\.", "", text) if escaped else text).count('"')

        quotes = quotes_in(pieces[0]) if self._quotes else 0
        while quotes % 2 and room > 0 and (text := next(rest, "")):
            pieces.append(text)
            quotes, room = quotes + quotes_in(text), room - len(text)
        block = "".join(pieces)
        return _BACKSLASH_QUOTED.sub(_doubled, block) if escaped else block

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
        if not self._checks.passes(rows, self._line, last_line):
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
        first, own, last_line = self._line, io.StringIO(block).readlines(), ""
        if '\\"' in block:
            self.other_quoting = "backslash"
        elif '"' in block and self._table.of_kind("note") and self._separator not in ",;":
            self.other_quoting = "none"

        def lines() -> Iterator[str]:
            nonlocal last_line
            for text in chain(own, lines_of(self._file, self._name, first + len(own))):
                yield (last_line := text)

        reader = csv.reader(
            lines(),
            delimiter=self._separator,
            quoting=csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE,
            skipinitialspace=self._padded,
            strict=True,
        )
        rows, numbers = [], []
        while reader.line_num < len(own):
            try:
                cells = next(reader)
            except csv.Error as error:
                if "field limit" in str(error):
                    raise too_long(self._name, self._line) from None
                raise self._broken_quote() from None
            if self._checks.is_record(cells, self._line, last_line):
                rows.append(cells)
                numbers.append(self._line)
            self._line = first + reader.line_num
        return self._header.batch(rows, numbers)

    def _check_quotes_are_in_notes(self, batch: pa.RecordBatch) -> None:
        for name in self._header.positions.keys() - self._table.of_kind("note"):
            if pc.starts_with(batch[name], '"').true_count:
                raise self._broken_quote()

    def _broken_quote(self) -> DataError:
        unquoted = " If no cell is quoted, set unquoted_tabs = true under [source]."
        return DataError(
            f"{self._name}, line {self._line}: a quoted cell is not closed, or holds a lone quote. "
            'Close it, and write each quote inside it twice ("").'
            + unquoted
            * (self._separator == "\t")
        )


def _doubled(cell: re.Match[str]) -> str:
    """Spark and MySQL put a backslash before a quote, and before a backslash."""
    plain = re.sub(r'\\(["\\])', r"\1", cell[1])
    return '"' + plain.replace('"', '""') + '"'
