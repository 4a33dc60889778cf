"""The `query` command."""

import json
import math
import sys
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import typer

app = typer.Typer()


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


# A file of SQL often opens with "--", which is a comment and no option.
@app.command(context_settings={"ignore_unknown_options": True})
def query(
    context: typer.Context,
    sql: Annotated[str, typer.Argument(help="One statement, or - to read it from standard input.")],
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
) -> None:
    """Read the warehouse with SQL."""
    from cohortml.api.project import open_project
    from cohortml.flows.cli.tables import print_table
    from cohortml.report.spreadsheet import write_csv

    result = open_project(context.obj).query_arrow(sys.stdin.read() if sql == "-" else sql)
    if output is Format.CSV:
        write_csv(result, sys.stdout)
        return
    names = result.schema.names
    batches = ([c.to_pylist() for c in batch.columns] for batch in result.to_batches(10_000))
    rows = (row for columns in batches for row in zip(*columns, strict=True))
    if output is Format.TABLE:
        print_table(names, list(rows))
        return
    print("[", end="")
    for number, row in enumerate(rows):
        record = dict(zip(names, map(_plain, row), strict=True))
        print(",\n" if number else "\n", json.dumps(record, default=str), end="")
    print("\n]")


def _plain(value: object) -> object:
    """Sums arrive as decimals, and JSON has neither those nor NaN."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
