"""Every cell of every source becomes plain text here, in one spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.records.values import SPELLINGS
from cohortml.runtime.errors import DataError
from cohortml.sources.dates import map_distinct, orders_shown, read_dates
from cohortml.sources.definition import Kind, SourceTable
from cohortml.sources.parts import LINE, PROCEDURE, Part
from cohortml.sources.settings import SourceSettings
from cohortml.sources.spellings import AMBIGUOUS_NUMBER, PADDING, read_boolean, read_number

_DATES: tuple[Kind, ...] = ("date", "birth_date")
_SET_ORDER = (
    'Set date_order = "month_first" or "day_first" under [source], or write dates as 2020-03-04.'
)
# Unread dates whose cause can be named. Validation would only count them.
_DATE_PUZZLES = {
    r"^-?\d{5,}([.,]\d+)?$": "dates are bare numbers, whose day zero differs from program to "
    "program. Format the column as dates, such as 2020-03-04, and export it again.",
    r"^(\d\d?[-/.]\d\d?|\d\d?[- ]?[A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)[-/. ]?\d\d\b": "years have "
    "two digits, which leaves the century or the order open. Write dates as 1985-03-04.",
    r"^\d\d?[-/.] ?\d\d?[-/.] ?\d{4}": "dates could have the day or the month first, as 03/04/2020 "
    f"could, or do not fit date_order. {_SET_ORDER}",
}


def numeric_codes(where: str) -> DataError:
    return DataError(
        f"{where}: codes are stored as numbers, which lose zeros (038.9 becomes 38.9, 745.10 "
        "becomes 745.1). Export them as text. If none can have lost a zero, set "
        "allow_numeric_codes = true under [source]."
    )


class Cleaner:
    """Cleans one part. A cell that cannot be understood is left for validation to count."""

    def __init__(self, part: Part, table: SourceTable, settings: SourceSettings, shifted: bool):
        self._part, self._table, self._settings, self._shifted = part, table, settings, shifted
        self._missing = pa.array(["", *settings.missing_values])
        self._longest_missing = max(map(len, ["", *settings.missing_values]))
        # Categories are often numbered. Other text may be a code, whose 745.0 is not 745.
        self._categories = () if table.undeclared else ("site", *SPELLINGS, *settings.attributes)
        self._dates_read: Counter[str] = Counter()
        self._puzzles: Counter[tuple[str, str]] = Counter()
        self._first_lines: dict[tuple[str, str], int] = {}

    def batches(
        self, chosen: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch
    ) -> Iterator[pa.RecordBatch]:
        """`chosen` picks the rows that are worth cleaning."""
        for batch in map(chosen, self._part.batches()):
            columns, filled = {}, pa.repeat(False, len(batch))
            in_pieces = not set(self._table.of_kind("line")).isdisjoint(batch.schema.names)
            for name in batch.schema.names[:-1]:
                text = self._text(name, batch[name], in_pieces)
                columns[name] = self._clean(name, text, batch[LINE])
                filled = pc.or_(filled, columns[name].is_valid())
                if PROCEDURE in name and not self._table.undeclared:
                    # A file of procedures alone has no column of diagnoses to stack them under.
                    columns.setdefault(name.partition("#")[0], pa.nulls(len(batch), pa.string()))
            cleaned = pa.record_batch({**columns, LINE: batch[LINE]})
            yield cleaned.filter(filled) if filled.false_count else cleaned
        # A few such cells are bad rows. When they are the rule, the export is at fault.
        if problems := [
            f"{self._where(name, self._first_lines[name, cause])}: {cause}"
            for (name, cause), count in self._puzzles.items()
            if count >= self._dates_read[name]
        ]:
            raise DataError("\n".join(problems))

    def _where(self, name: str, line: int | None = None) -> str:
        return f"{self._part.name}{f', line {line}' if line else ''}, column {name}"

    def _text(self, name: str, cells: pa.Array, in_pieces: bool = False) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()  # type: ignore[attr-defined]
        kind, stored = self._table.kind_of(name), cells.type
        numeric = (
            pa.types.is_integer(stored)
            or pa.types.is_floating(stored)
            or pa.types.is_decimal(stored)
        )
        if (
            numeric
            and kind == "code"
            and cells.null_count < len(cells)
            and not self._settings.allow_numeric_codes
        ):
            raise numeric_codes(self._where(name))
        try:
            cells = _as_text(cells)
        except pa.ArrowException:
            if self._table.undeclared:
                return pa.nulls(len(cells), pa.string())
            raise DataError(f"{self._where(name)}: is not text. Export it as UTF-8 text.") from None
        if pa.types.is_decimal(stored) and kind != "code":
            cells = _without_scale(cells)
        # The space at which a note was cut belongs to it.
        if not (in_pieces and kind == "note"):
            cells = pc.utf8_trim(cells, PADDING)
        as_written = self._table.undeclared or kind in ("note", "json", "id", "patient")
        if not as_written and pc.string_is_ascii(cells).false_count:
            # A no-break space or a full-width letter would make two sites of one.
            cells = map_distinct(cells, partial(unicodedata.normalize, "NFKC"), pa.string())
        # A marker is short, and looking one up would hash the whole of every note.
        starts = (
            cells
            if kind not in ("note", "json")
            else pc.utf8_slice_codeunits(cells, 0, self._longest_missing + 1)
        )
        missing = pc.is_in(starts, self._missing)
        return pc.if_else(missing, None, cells) if missing.true_count else cells

    def _clean(self, name: str, cells: pa.Array, lines: pa.Array) -> pa.Array:
        kind = self._table.kind_of(name)
        if kind in _DATES:
            return self._dates(name, cells, lines)
        if kind in ("id", "patient", "concept"):
            return self._ids(name, cells, lines)
        if kind == "code" and "#" in name:
            return map_distinct(cells, partial(_further_code, PROCEDURE in name), pa.string())
        if kind == "boolean":
            return map_distinct(cells, read_boolean, pa.string())
        if kind == "count" and (
            line := _first(lines, pc.match_substring_regex(cells, AMBIGUOUS_NUMBER))
        ):
            raise DataError(
                f"{self._where(name, line)}: the point could mark thousands or decimals. "
                "Write whole numbers, without separators."
            )
        if kind == "quantity":
            # A result of 7.2% is 7.2 in its unit, and no share.
            return map_distinct(cells, lambda text: read_number(text.rstrip("%")), pa.string())
        if kind in ("count", "number", "line"):
            return map_distinct(cells, read_number, pa.string())
        if kind == "text" and name in self._categories:
            return _without_scale(cells) if pc.ends_with(cells, ".0").true_count else cells
        return cells

    def _ids(self, name: str, cells: pa.Array, lines: pa.Array) -> pa.Array:
        if pc.match_substring(cells, "e+").true_count:
            cells = map_distinct(cells, _without_exponent, pa.string())
        if not (
            pc.match_substring(cells, ".").true_count or pc.starts_with(cells, "0E-").true_count
        ):
            return cells
        if line := _first(lines, pc.match_substring_regex(cells, r"^-?\d\.\d+[eE]\+\d+$")):
            raise DataError(
                f"{self._where(name, line)}: an id was stored as a number and has lost digits. "
                "Export the column again, as text."
            )
        return _without_scale(cells)

    def _dates(self, name: str, cells: pa.Array, lines: pa.Array) -> pa.Array:
        short_years = self._table.kind_of(name) == "date" and not self._shifted
        read = read_dates(cells, lambda: self._date_order, short_years, self._settings.time_zone)
        self._dates_read[name] += len(read) - read.null_count
        if read.null_count == cells.null_count:
            return read
        for pattern, cause in _DATE_PUZZLES.items():
            puzzling = pc.and_(read.is_null(), pc.match_substring_regex(cells, pattern))
            if line := _first(lines, puzzling):
                self._puzzles[name, cause] += puzzling.true_count
                self._first_lines.setdefault((name, cause), line)
        return pc.coalesce(read, cells)

    @cached_property
    def _date_order(self) -> str | None:
        """The setting, or what the part's own dates prove, at the cost of reading it again."""
        if self._settings.date_order:
            return self._settings.date_order
        if self._part.is_range:
            raise DataError(f"{self._part.name}: only the whole table can show its dates' order.")
        shown = orders_shown(
            self._text(name, batch[name])
            for batch in self._part.batches()
            for name in self._table.of_kind(*_DATES)
            if name in batch.schema.names
        )
        if len(shown) > 1:
            raise DataError(
                f"{self._part.name}: some dates have the day first and some the month. {_SET_ORDER}"
            )
        return next(iter(shown), None)


def _without_exponent(cell: str) -> str:
    """R writes 100000 as 1e+05, and loses no digit of a number below 1e+15."""
    return f"{float(cell):.0f}" if re.fullmatch(r"\d(\.\d{1,4})?e\+(0[5-9]|1[0-4])", cell) else cell


def _further_code(is_procedure: bool, cell: str) -> str | None:
    """A row's `system` is its diagnoses'. Without a prefix, the procedure 3552 would be 355.2."""
    if not any(map(str.isalnum, cell)):
        return None
    system = {3: "ICD9PROC", 4: "ICD9PROC", 5: "CPTHCPCS", 7: "ICD10PCS"}
    named = is_procedure and system.get(len(cell.replace(".", "")))
    return f"{named}:{cell}" if named else cell


def _without_scale(cells: pa.Array) -> pa.Array:
    """pandas writes 12.0 for 12, and a decimal column 0E-10 for 0. Joins would miss them."""
    return pc.replace_substring_regex(cells, r"^(-?\d+)\.0+$|^(0)E-\d+$", r"\1\2")


def _first(lines: pa.Array, chosen: pa.BooleanArray) -> int | None:
    return lines.filter(chosen)[0].as_py() if chosen.true_count else None


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp("s", cells.type.tz), safe=False)
    elif pa.types.is_floating(cells.type):
        # Arrow would write a long whole number with an exponent.
        whole = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 2.0**53))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    return cells.cast(pa.string())
