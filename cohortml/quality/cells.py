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


def sql_type(column: Column) -> str:
    return "date" if column.kind == "date" else _TYPES.get(column.kind, "string")


def typed(rows: DataFrame, table: Table, documented: Mapping[str, str]) -> DataFrame:
    """Each column, with `<column>_written` and, where they apply, `_unreadable` or `_unmapped`.

    `documented` holds the SQL that gives each category's documented value, or NULL.
    A note's text is replaced by its hash, so that validation moves no text between executors.
    """
    read, settled = ["_file", "_line"], ["_file", "_line"]
    for column in table.columns:
        name = column.name
        if name == "text":
            read.append(r"if(text rlike '\\S', xxhash64(text), null) as text")
            read.append("octet_length(text) as text_bytes")
            settled += ["text", "text_bytes"]
            continue
        read.append(f"{name} as {name}_written")
        settled.append(f"{name}_written")
        value = name
        if column.kind != "text":
            read.append(f"try_cast({name} as {_TYPES[column.kind]}) as {name}")
            unreadable = f"{name} is null"
            if column.kind in ("date", "timestamp"):
                # Spark takes a bare number, such as a spreadsheet's 43831, for a year.
                unreadable += f" or year({name}) not between 1700 and 9999"
                # Databases write 9999-12-31 for "not yet".
                value = f"if(year({name}) between 1700 and 9998, {name}, null)"
                value = f"date({value})" if column.kind == "date" else value
                unreadable += f" or year({name}) = 9999" if column.required else ""
            settled.append(f"{name}_written is not null and ({unreadable}) as {name}_unreadable")
        elif name in SPELLINGS:
            read.append(f"{documented[name]} as {name}")
            settled.append(f"{name} is null as {name}_unmapped")
            value = f"coalesce({name}, '{unmapped_value(name)}')"
            if table.name == "denominators":
                # There, empty means everyone.
                value = f"if({name}_written is null, null, {value})"
        else:
            read.append(name)
        settled.append(f"{value} as {name}")
    return rows.selectExpr(*read).selectExpr(*settled)
