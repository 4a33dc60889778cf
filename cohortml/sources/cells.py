"""Every cell of every source becomes plain text here, in one spelling."""

import re
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from cohortml.errors import DataError
from cohortml.sources.dates import map_distinct, orders_shown, read_dates
from cohortml.sources.definition import Kind, SourceTable
from cohortml.sources.parts import LINE, Part
from cohortml.sources.settings import SourceSettings
from cohortml.sources.text_files import too_long

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0", "1,0", "-1"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0", "0,0"), "false"),
}
_DATES: tuple[Kind, ...] = ("date", "birth_date")
_HOW_TO_WRITE = {
    "date": "a date. Write 2020-03-25, not a count of days or seconds",
    "birth_date": "a date of birth. Write 1985-03-25, with all four digits of the year",
    "boolean": "true or false. Write true/false, yes/no or 1/0",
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
        self._understood: set[str] = set()
        self._first_puzzle: dict[str, int] = {}

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._part.batches():
            columns, filled = {}, pa.repeat(False, len(batch))
            for name in batch.schema.names[:-1]:
                columns[name] = self._clean(name, self._text(name, batch[name]), batch[LINE])
                filled = pc.or_(filled, columns[name].is_valid())
            cleaned = pa.record_batch({**columns, LINE: batch[LINE]})
            yield cleaned.filter(filled) if filled.false_count else cleaned
        if problems := [
            f"{self._where(name, line)}: no cell reads as {_HOW_TO_WRITE[self._kind(name)]}."
            for name, line in self._first_puzzle.items()
            if name not in self._understood
        ]:
            raise DataError("\n".join(problems))

    def _kind(self, name: str) -> Kind:
        return self._table.columns[name].kind if name in self._table.columns else "text"

    def _where(self, name: str, line: int | None = None) -> str:
        return f"{self._part.name}{f', line {line}' if line else ''}, column {name}"

    def _text(self, name: str, cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        kind = cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            refused = self._kind(name) == "code" and not self._settings.allow_numeric_codes
            if refused and cells.null_count < len(cells):
                raise numeric_codes(self._where(name))
        try:
            cells = pc.utf8_trim_whitespace(_as_text(cells))
        except pa.ArrowException:
            if self._table.undeclared:
                return pa.nulls(len(cells), pa.string())
            raise DataError(
                f"{self._where(name)}: cannot be read as text. Export it as text."
            ) from None
        missing = pc.is_in(cells, self._missing) if self._may_be_missing(cells) else None
        return pc.if_else(missing, None, cells) if missing and missing.true_count else cells

    def _may_be_missing(self, cells: pa.Array) -> bool:
        """Spares hashing a batch of long notes."""
        shortest = pc.min(pc.binary_length(cells)).as_py() or 0
        return shortest <= pc.max(pc.binary_length(self._missing)).as_py()

    def _clean(self, name: str, cells: pa.Array, lines: pa.Array) -> pa.Array:
        kind = self._kind(name)
        if kind in ("id", "patient", "concept"):
            return self._ids(name, cells, lines)
        if kind == "note":
            limit = self._settings.max_note_characters
            # Bytes are at hand, and are never fewer than characters.
            if (pc.max(pc.binary_length(cells)).as_py() or 0) > limit:
                for line in lines.filter(pc.greater(pc.utf8_length(cells), limit)):
                    raise too_long(self._part.name, line.as_py(), self._settings)
            return cells
        if kind in ("integer", "number"):
            return map_distinct(
                cells, lambda text: self._number(name, text, cells, lines), pa.string()
            )
        if kind == "boolean":
            read = map_distinct(cells, lambda text: _BOOLEANS.get(text.lower()), pa.string())
        elif kind in _DATES:
            short_years = kind == "date" and not self._shifted
            read = read_dates(
                cells, lambda: self._date_order, short_years, self._settings.time_zone
            )
        else:
            return cells
        if read.null_count < len(read):
            self._understood.add(name)
        elif cells.null_count < len(cells):
            self._first_puzzle.setdefault(name, lines.filter(cells.is_valid())[0].as_py())
        return read if read.null_count == cells.null_count else pc.coalesce(read, cells)

    def _ids(self, name: str, cells: pa.Array, lines: pa.Array) -> pa.Array:
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return cells
        for line in lines.filter(
            pc.match_substring_regex(cells, r"^-?\d\.\d+[eE]\+\d+$")
        ).drop_null():
            raise DataError(
                f"{self._where(name, line.as_py())}: an id was stored as a number and has lost "
                "digits. Export the column again, as text."
            )
        # pandas writes 12.0 for 12 in a column that has a gap, and the joins would miss.
        return pc.replace_substring_regex(cells, r"^(-?\d+)\.0+$", r"\1")

    def _number(self, name: str, text: str, cells: pa.Array, lines: pa.Array) -> str:
        plain = re.sub(r"[\s'’]", "", text).removeprefix("+")
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", plain) and name == "persons":
            line = lines[pc.index(cells, text).as_py()].as_py()
            raise DataError(
                f"{self._where(name, line)}: the point could mark thousands or decimals. "
                "Write whole numbers without separators."
            )
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", plain):
            plain = plain.replace(",", "")
        elif re.fullmatch(r"[1-9]\d{0,2}((\.\d{3}){2,}|(\.\d{3})+,\d+)", plain):
            plain = plain.replace(".", "")
        try:
            number = float(plain.removesuffix("%").replace(",", "."))
        except ValueError:
            return text
        return f"{number / 100 if plain.endswith('%') else number:.15g}"

    @cached_property
    def _date_order(self) -> str:
        """The setting, or what the part's own dates prove, at the cost of reading it again."""
        if self._settings.date_order:
            return self._settings.date_order
        shown = orders_shown(
            self._text(name, batch[name])
            for batch in self._part.batches()
            for name in self._table.of_kind(*_DATES)
            if name in batch.schema.names
        )
        if len(shown) == 1:
            return shown.pop()
        cause = (
            "some dates have the day first and some the month"
            if shown
            else ("its dates could have the day or the month first, as 03/04/2020 could")
        )
        raise DataError(
            f'{self._part.name}: {cause}. Set date_order = "month_first" or "day_first" under '
            "[source], or write dates as 2020-03-04."
        )


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp("s", cells.type.tz), safe=False)
    elif pa.types.is_floating(cells.type):
        # Arrow would write a long whole number with an exponent.
        whole = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 2.0**53))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(cells), None, cells).cast(pa.string()))
    return cells.cast(pa.string())
