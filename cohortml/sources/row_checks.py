"""Telling the records of a text file from remarks, and from the pieces of an unquoted cell.

SQL Server's tools quote nothing, so a comma or a line break in a note looks like structure.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.runtime.errors import DataError
from cohortml.sources.definition import SourceTable
from cohortml.sources.grid import CLIENT_FOOTER, Header

# What may follow a note without being more of it: no words, or a client's footer.
_FOOTER = re.compile(
    r"[\W\d]*|\(?\d+ rows?(\(s\))?( affected| selected| returned)?\W*"
    rf"|({CLIENT_FOOTER}).*|(grand )?totals?[\W\d]*",
    re.I,
)
_PROSE = r"[A-Za-z]{2} +[A-Za-z]{2}"
_WORD = r"^ ?[A-Za-z]{3,}$"
_MEND = "Quote every cell that holds a separator or a line break"


class RowChecks:
    def __init__(self, header: Header, table: SourceTable, name: str) -> None:
        self._header, self._name, self._width = header, name, len(header.cells)
        self._note, self._patient, self._key = (
            next((header.positions[c] for c in table.of_kind(kind) if c in header.positions), None)
            for kind in ("note", "patient", "id")
        )
        # Whether the last record ended inside an unquoted note, which the next line may continue.
        self._in_note = False
        self._first: Sequence[str] = ()
        # The first line with each number of cells, of rows that are not short.
        self._widths: dict[int, int] = {}

    def passes(self, rows: pa.RecordBatch, line: int, last_line: str) -> bool:
        """Whether a block of rows as wide as the header needs no closer look."""
        self._first = self._first or _first_row(rows)
        if self._note is not None and self._patient is not None:
            prose = rows.filter(pc.match_substring_regex(rows[self._patient], _PROSE))
            after_comma = pc.match_substring_regex(rows[self._patient], r"^ \D+$").true_count
            if after_comma or (len(prose) and self._has_words_for_ids(_first_row(prose))):
                return False
            if self._note == self._width - 1 and re.search(r"\d", self._first[self._patient]):
                words = rows.filter(pc.match_substring_regex(rows[self._patient], _WORD))
                if any(map(self._is_list_of_words, zip(*words.to_pydict().values(), strict=True))):
                    return False
        self._check_width(self._width, line)
        self._in_note = self._note == self._width - 1 and not last_line.endswith('"')
        return True

    def is_record(self, cells: Sequence[str], line: int, last_line: str) -> bool:
        if self._header.is_aside(cells):
            is_more = self._in_note and not _FOOTER.fullmatch(" ".join(cells).strip())
            if is_more and not self._header.is_repeated(cells):
                raise self._continues_note(line)
            return False
        size, self._first = len(cells), self._first or cells
        # Some writers leave out empty cells at the end of a row, and some add them.
        if size <= max(self._header.required, default=0) or "".join(cells[self._width :]).strip():
            raise self._wrong_width(size, line)
        if size >= self._width:
            self._check_width(size, line)
        if size > self._width and self._note is not None and f"{cells[self._note]}, " in last_line:
            raise self._wrong_width(size, line)
        if self._in_note and (
            self._has_words_for_ids(cells)
            or self._is_list(cells, last_line)
            or self._is_list_of_words(cells)
        ):
            raise self._continues_note(line)
        self._in_note = (
            self._note is not None
            and self._note < size <= max(self._width - 1, self._note + 1)
            and not last_line.rstrip().endswith('"')
        )
        return True

    def _has_words_for_ids(self, cells: Sequence[str]) -> bool:
        """Where the first record has none. A short row is suspect already, so less will do."""
        signs = [(self._patient, _PROSE)]
        if len(cells) < self._width:
            signs += [(self._key, _PROSE), (self._patient, r"^\D*$")]
        return any(
            re.search(sign, cells[at]) and not re.search(sign, self._first[at])
            for at, sign in signs
            if at is not None and at < min(len(cells), len(self._first))
        )

    def _is_list(self, cells: Sequence[str], line: str) -> bool:
        """Whether a word follows a comma and a space where the first record has a number."""
        if self._patient is None or not re.search(r"\d", self._first[self._patient]):
            return False
        word = cells[self._patient]
        return bool(re.fullmatch(r"\D+", word)) and f", {word.strip()}," in line

    def _is_list_of_words(self, cells: Sequence[str]) -> bool:
        """As ASD,PFO,VSD is, where both ids of the first record have numbers."""
        return all(
            at is not None
            and re.search(r"\d", self._first[at])
            and re.match(_WORD, cells[at])
            and cells[at].strip().upper() not in ("NULL", "NAN", "NONE")
            for at in (self._key, self._patient)
        )

    def _check_width(self, size: int, line: int) -> None:
        """Empty cells added to some rows only were pushed out by a separator in an earlier cell."""
        self._widths.setdefault(size, line)
        if len(self._widths) > 1:
            raise self._wrong_width(*max(self._widths.items()))

    def _wrong_width(self, size: int, line: int) -> DataError:
        return DataError(
            f"{self._name}, line {line}: {size} cell{'s' * (size > 1)} where the header has "
            f"{self._width}. {_MEND}, and check that the file is not cut off."
        )

    def _continues_note(self, line: int) -> DataError:
        return DataError(
            f"{self._name}, line {line}: is no record, and may be more of the unquoted note "
            f"above it. {_MEND}, or remove the line if it is a remark."
        )


def _first_row(rows: pa.RecordBatch) -> list[str]:
    return [cells[0].as_py() for cells in rows.columns]
