"""From a native table's text cells to typed and documented values.

Only `try_cast` is used: a failed cast would quote the cell in its error.
"""

from collections.abc import Mapping

from pyspark.sql import DataFrame

from cohortml.records.schema import Column, Table
from cohortml.records.values import SPELLINGS, unmapped_value

_TYPES = {
    "date": "timestamp",
    "timestamp": "timestamp",
    "boolean": "boolean",
    "integer": "int",
    "number": "double",
}
# What SAS, pandas, spreadsheets and people write for an empty cell, besides `missing_values`.
_MARKERS = "'.', '-', '--', '?', 'NaT', '<NA>', '(null)', '#NULL!', '#VALUE!', '#REF!'"
# These could be a site or an insurance, but are no date, number or truth value.
_TYPED_MARKERS = r"(?i)^(\\.[a-z_]|[0 :/.-]+|none|unk(nown)?|u|ni|missing|not \\w+|n\\.?/?a\\.?)$"
# The first and last days of SQL Server, MUMPS, Excel, Oracle and others, which stand for no date.
_NO_DAYS = (
    "0001-01-01 1753-01-01 1800-01-01 1840-12-31 1841-01-01 1858-11-17 1899-12-30 1899-12-31 "
    "1900-01-01 1900-01-02 1901-01-01 1904-01-01 2999-12-31 4712-12-31"
)
# Day zero of SAS and of Unix, on which living patients were born.
_NO_EVENT_DAYS = "1960-01-01 1969-12-31 1970-01-01"
# Shifted dates can fall on these.
_NO_REAL_DAYS = "2079-06-06 2099-12-31 2100-12-31"


def sql_type(column: Column) -> str:
    return "date" if column.kind == "date" else _TYPES.get(column.kind, "string")


def without_marker(column: str) -> str:
    return f"if({column} in ({_MARKERS}), null, {column})"


def typed(
    rows: DataFrame, table: Table, documented: Mapping[str, str], shifted_dates: bool
) -> DataFrame:
    """Each column, `<column>_written` and, where they apply, `_fault` or `_unmapped`.

    `documented` holds the SQL that gives each category's documented value, or NULL.
    A note's text is replaced by its hash, so that validation moves no text between executors.
    """
    read, settled, marked = ["_file", "_line"], ["_file", "_line"], ["false"]
    verdicts = []
    if "comparator" in table.column_names:
        rows = _with_comparator(rows)
    for column in table.columns:
        name = column.name
        if name == "text":
            # A pattern would copy the whole of every note.
            read.append(r"if(ascii(text) > 32 or text rlike '\\S', xxhash64(text), null) as text")
            read.append("octet_length(text) as text_bytes")
            settled += ["text", "text_bytes"]
            continue
        written, value = name, name
        if column.kind != "text":
            read.append(f"try_cast({name} as {_TYPES[column.kind]}) as {name}")
            verdicts.append(f"{_verdict(column, shifted_dates)} as {name}_fault")
            settled.append(f"{name}_fault")
            value = f"cast(if({name}_fault is null, {name}, null) as {sql_type(column)})"
        elif name in SPELLINGS:
            read.append(f"{documented[name]} as {name}")
            settled.append(f"{name} is null as {name}_unmapped")
            value = f"coalesce({name}, '{unmapped_value(name)}')"
            if table.name == "denominators":
                # There, empty means everyone.
                value = f"if({name}_written is null, null, {value})"
        else:
            if not column.required:
                marked.append(f"{name} in ({_MARKERS})")
                written = without_marker(name)
            read.append(f"{written} as {name}")
        read.append(f"{written} as {name}_written")
        settled += [f"{name}_written", f"{value} as {name}"]
    read.append(f"{' or '.join(marked)} as empty_marker")
    return rows.selectExpr(*read).selectExpr("*", *verdicts).selectExpr(*settled, "empty_marker")


def _with_comparator(rows: DataFrame) -> DataFrame:
    """A laboratory writes a result beyond its assay's range as "<15", in one cell or in two."""
    signs = "translate(concat_ws('', comparator, value), '≤≥ ', '<>')"
    return rows.selectExpr(
        "* except (value, comparator)",
        "regexp_replace(value, '^[<>≤≥]=? *', '') as value",
        f"nullif(regexp_extract({signs}, '^([<>])'), '') as comparator",
    )


def _verdict(column: Column, shifted_dates: bool) -> str:
    """SQL, over a cell and its cast, for 'unreadable', 'placeholder' or NULL."""
    name, written = column.name, f"{column.name}_written"
    cases = [
        f"when {written} is null then null",
        f"when {name} is null and ({written} in ({_MARKERS}) or {written} rlike '{_TYPED_MARKERS}')"
        " then 'placeholder'",
        f"when {name} is null then 'unreadable'",
    ]
    if column.kind in ("date", "timestamp"):
        days = _NO_DAYS.split()
        days += _NO_EVENT_DAYS.split() * (column.role != "birth_date")
        days += _NO_REAL_DAYS.split() * (not shifted_dates)
        listed = ", ".join(f"date'{day}'" for day in days)
        cases += [
            # Spark takes a time alone, such as 14:30, to be today's.
            f"when locate(':', {written}) between 1 and 4 then 'unreadable'",
            # Most dates lie here, and need no look at the calendar.
            f"when {name} between timestamp'1971-01-01' and timestamp'2079-01-01' then null",
            f"when year({name}) = 9999 or date({name}) in ({listed}) then 'placeholder'",
            # Spark takes a bare number, such as a spreadsheet's 43831, for a year.
            f"when year({name}) not between 1700 and 9999 then 'unreadable'",
        ]
    elif column.kind == "number":
        cases.append(f"when not abs({name}) < double('inf') then 'unreadable'")
    return f"case {' '.join(cases)} end"
